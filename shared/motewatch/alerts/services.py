"""Noticing that one of motewatch's own services is offline."""

from dataclasses import dataclass

from motewatch.alerts.raising.liveness import WallClock
from motewatch.messages.outputs import Status, Transition

WATCHED = ("links", "outliers", "positions", "fusion", "bridge", "gateway", "homeassistant")
"""A simulation is meant to end, and the alerts worker cannot report its own death."""


@dataclass
class Absence:
    """A service that has gone offline, and has not been online since."""

    since: float
    offline_seconds: float = 0.0
    counted_to: float | None = None
    """The `WallClock.listened` up to which they are counted. None while the service is starting."""


class ServiceWatch:
    """Time spent starting is excused, since compiling can take minutes. The seconds offline between
    two starts add up, so a service that keeps crashing as it starts is reported too.
    """

    def __init__(self, patience: float, absences: dict[str, Absence]) -> None:
        self._patience, self.absences = patience, absences

    def hear(self, status: Status, clock: WallClock) -> list[Transition]:
        service = status.service
        if status.state == "online":
            self.absences.pop(service, None)
            return [_transition(service, clock.now, clock.now, offline=False)]
        if status.state == "offline" and service in WATCHED:
            self.absences.setdefault(service, Absence(clock.now))
        if absence := self.absences.get(service):
            _count(absence, clock)
            absence.counted_to = clock.listened if status.state == "offline" else None
        return []

    def tick(self, clock: WallClock) -> list[Transition]:
        overdue = []
        for service, absence in list(self.absences.items()):
            _count(absence, clock)
            if absence.offline_seconds >= self._patience:
                del self.absences[service]
                overdue.append(_transition(service, clock.now, absence.since, offline=True))
        return overdue


def _count(absence: Absence, clock: WallClock) -> None:
    if absence.counted_to is not None:
        absence.offline_seconds += clock.listened - absence.counted_to
        absence.counted_to = clock.listened


def _transition(service: str, now: float, since: float, offline: bool) -> Transition:
    rule = "worker_offline"
    return Transition(time=now, since=since, subject=service, condition=rule, active=offline)
