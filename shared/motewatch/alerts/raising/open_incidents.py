"""A site's open incidents, and the alerts that are raised for them."""

from typing import Any

from pydantic import BaseModel
from xxhash import xxh3_64_hexdigest

from motewatch.alerts import incidents, wording
from motewatch.alerts.incidents import Directory, Key
from motewatch.alerts.messages import Alert, Incident, OpenAlert
from motewatch.alerts.raising.liveness import Liveness, WallClock
from motewatch.alerts.raising.pending import Pending
from motewatch.alerts.raising.silencing import Silencing
from motewatch.alerts.settings import AlertSettings
from motewatch.messages.outputs import Transition

SHORTEST_ALERT = 0.001
"""Seconds by which a clearing follows its raising at least, so that sorting keeps their order."""


class Case(BaseModel):
    """All that is known of one condition while it holds."""

    incident: Incident
    published: bool = False
    """Whether `incident` has been published as it stands."""
    transition: Transition
    """The latest one."""
    arrived_late: float | None = None
    """When its start arrived, if that was too late to be news. It then waits for a live site."""
    alert: OpenAlert | None = None
    raisings: int = 0
    lapses: float | None = None
    """Only for an alert carried over from format 1, which keeps its old words: the
    `WallClock.listened` at which it is closed, unless a transition confirms it first."""


class OpenIncidents:
    """Every incident is recorded. Its alert is raised only while it is current and not silenced."""

    def __init__(self, settings: AlertSettings, pending: Pending) -> None:
        self._settings, self._pending = settings, pending
        self.cases: dict[Key, Case] = {}
        self.directory, self.clock, self.liveness = Directory(), WallClock(), Liveness()
        self.silencing = Silencing(settings.muted, pending)

    def take(self, transition: Transition) -> None:
        case = self.cases.get(key := incidents.key_of(transition))
        if case and transition.active:
            case.transition, case.lapses = transition, None
            self._update(case, incidents.reworded(case.incident, transition, self.directory))
        elif case:
            case.transition = transition
            name = case.incident.name or transition.subject
            words = wording.RULES[transition.condition].ended.format(name=name)
            self._close(case, transition.since, words, resolved=True)
        elif transition.active and transition.condition not in self._settings.off:
            incident, now = incidents.opened(transition, self.directory), self.clock.now
            self.cases[key] = case = Case(incident=incident, transition=transition)
            if not self.liveness.is_current(transition.time, now, self._settings.max_age):
                case.arrived_late = now
            self._update(case, incident)

    def amend(self, incident: str, changes: dict[str, Any]) -> bool:
        """Set the fields that are the operator's. Return whether such an incident is open."""
        for case in self.cases.values():
            if case.incident.id == incident:
                self._update(case, case.incident.model_copy(update=changes))
                return True
        return False

    def rename(self, nodes: set[str]) -> None:
        """These nodes have a new name or group."""
        for case in self.cases.values():
            latest = case.transition
            concerned = not nodes.isdisjoint([latest.subject, *(latest.nodes or ())])
            if concerned and case.lapses is None:
                self._update(case, incidents.reworded(case.incident, latest, self.directory))

    def review(self) -> None:
        """Raise and clear what the time, the operator or the settings have changed."""
        self.silencing.expire(self.clock.now)
        for case in list(self.cases.values()):
            if (rule := case.incident.rule) in self._settings.off:
                self._close(case, self._site_time(case), f"The rule {rule} is switched off")
            elif case.lapses is not None and self.clock.listened >= case.lapses:
                self._close(case, self._site_time(case), f"No longer seen: {case.incident.message}")
            else:
                self._update(case, case.incident)

    def _update(self, case: Case, incident: Incident) -> None:
        """Publish the incident if it has changed, and make its alert match it."""
        affected = case.transition.nodes or []
        silenced = self.silencing.reason(incident, affected, self.directory.groups, self.clock.now)
        retired_at = self.silencing.retired_at(incident.subject)
        # Retiring a node ends its incident, and bringing it back into service opens it again.
        retirement_changed = (retired_at is None) != (incident.until is None)
        if retirement_changed or silenced != incident.silenced:
            incident = incidents.ended(incident, retired_at)
            incident.silenced = silenced
        changed = incident != case.incident or not case.published
        case.incident, case.published = incident, True
        if changed:
            self._pending.add(incident)
        if silenced:
            why = "retired" if retired_at is not None else silenced
            self._clear(case, f"Silenced ({why}): {incident.message}")
        elif case.alert and changed:
            self._publish_open_alert(case, case.alert.alert, case.alert.time)
        elif not case.alert and self.liveness.has_caught_up(incident.rule, case.arrived_late):
            case.raisings += 1
            name = xxh3_64_hexdigest(f"{incident.id} {case.raisings}".encode())
            alert = self._publish_open_alert(case, name, self._site_time(case))
            self._publish_event(alert, state="raised")

    def _close(self, case: Case, until: float, words: str, resolved: bool = False) -> None:
        del self.cases[incidents.key_of(case.transition)]
        self._pending.add(incidents.ended(case.incident, case.incident.until or until))
        self._clear(case, words, resolved)

    def _publish_open_alert(self, case: Case, name: str, time: float) -> OpenAlert:
        fields = case.incident.model_dump() | {"incident": case.incident.id, "time": time}
        case.alert = OpenAlert(alert=name, **fields)
        self._pending.add(case.alert)
        return case.alert

    def _clear(self, case: Case, words: str, resolved: bool = False) -> None:
        if alert := case.alert:
            time = max(self._site_time(case), alert.time + SHORTEST_ALERT)
            self._publish_event(alert, state="cleared", time=time, message=words, resolved=resolved)
            self._pending.add(alert, gone=True)
            case.alert = None

    def _publish_event(self, alert: OpenAlert, state: str, **changes: Any) -> None:
        fields = {"id": f"{alert.alert}-{state}", "state": state, "since": alert.time, **changes}
        self._pending.add(Alert(**alert.model_dump() | fields))

    def _site_time(self, case: Case) -> float:
        """The present by the site's clock, which runs ahead in a fast simulation."""
        return round(max(case.transition.time, self.clock.now - self.liveness.clock_error), 3)
