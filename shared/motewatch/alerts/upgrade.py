"""Reading the alerts job's snapshots and alerts of format 1."""

from collections.abc import Iterable, Iterator

from motewatch.alerts import incidents
from motewatch.alerts.messages import Incident, OpenAlert
from motewatch.alerts.raising.open_incidents import Case
from motewatch.messages.outputs import Transition
from motewatch.stream.processor import State

CONFIRMED_WITHIN = 2 * 86_400.0
"""Seconds in which the other workers, some of which must learn anew, find what is still wrong."""


def from_format_1(state: State) -> State:
    """Its mutes and clock, and each of its open alerts as an incident with that same alert."""
    listened, now, ticked = state["timeline"]["clocks"]
    raised = [trouble for trouble in state["ledger"]["troubles"] if trouble["alert"]]
    return {
        "cases": [_case(trouble, listened + CONFIRMED_WITHIN).model_dump() for trouble in raised],
        "clock": {"now": now, "listened": listened, "ticked": ticked},
        "silencing": {"mutes": list(state["ledger"]["mutes"].values()), "windows": []},
    }


def past_incidents(alerts: Iterable[State]) -> Iterator[Incident]:
    """Each alert that was cleared as a closed incident, from the events in their order."""
    messages: dict[str, str] = {}
    for alert in alerts:
        message = messages.setdefault(alert["alert"], alert["message"])
        if alert["state"] == "cleared":
            _, incident = _opened(alert | {"message": message}, alert["since"])
            yield incidents.ended(incident, alert["time"])


def _opened(alert: State, since: float) -> tuple[Transition, Incident]:
    """An old alert's start, and an incident that keeps its words."""
    about = {name: alert.get(name) for name in ("subject", "detail", "cause", "nodes")}
    start = Transition(condition=alert["rule"], time=since, since=since, active=True, **about)
    incident = incidents.opened(start, incidents.Directory())
    incident.message = alert["message"]
    return start, incident


def _case(trouble: State, lapses: float) -> Case:
    start, incident = _opened(trouble, trouble["time"])
    alert = OpenAlert(alert=trouble["alert"], incident=incident.id, **incident.model_dump())
    return Case(incident=incident, transition=start, alert=alert, lapses=lapses)
