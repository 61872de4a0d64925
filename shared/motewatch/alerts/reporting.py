"""Silence of the nodes that send readings but no packets, of which the links job knows nothing."""

import math
from dataclasses import astuple, dataclass

from motewatch.alerts.ledger import Ledger, Trouble
from motewatch.alerts.network import CROWD, GATHER, NETWORK
from motewatch.alerts.timeline import Timeline
from motewatch.stream.processor import State

PERIODS = 8
"""Missed readings that make a node silent."""
KNOWN, REGULAR = 10, 4.0
"""A pace is known after this many gaps, if none of late was this many times their mean. A door's
sensor reports when the door opens, and its silence means nothing."""
MEMORY = 64
"""Gaps that the mean is taken over; the longest fades as slowly."""


@dataclass(slots=True)
class Pulse:
    """When a node last reported, and its gaps, in `Timeline.elapsed`."""

    heard: float
    gaps: int = 0
    mean: float = 0.0
    longest: float = 0.0

    @property
    def patience(self) -> float:
        regular = self.gaps >= KNOWN and self.longest <= REGULAR * self.mean
        return max(PERIODS * self.mean, GATHER) if regular else math.inf


class ReportingRules:
    """A node is missed while others go on. If all stop, that is one alert."""

    def __init__(self, timeline: Timeline, ledger: Ledger) -> None:
        self._timeline, self._ledger = timeline, ledger
        self._pulses: dict[str, Pulse] = {}
        self._linked: dict[str, None] = {}
        self._since = self._latest = 0.0
        """When readings last resumed after they could not reach us, and when the latest came."""

    def link(self, node: str) -> None:
        """The links job watches this node, and can tell why it is silent."""
        self._linked[node] = None
        self._pulses.pop(node, None)

    def hear(self, node: str) -> None:
        ledger, now = self._ledger, self._timeline.elapsed
        if ledger.holds("network_silent", NETWORK, "readings"):
            ledger.end("network_silent", NETWORK, "Readings are coming again", "readings")
            self._since = now
        self._latest = now
        if node in self._linked:
            return
        pulse = self._pulses.setdefault(node, Pulse(now))
        if (gap := now - pulse.heard) > pulse.patience:
            # An outage, or a slower pace from now on: learn it anew.
            pulse = self._pulses[node] = Pulse(now)
        elif gap:
            pulse.gaps += 1
            pulse.mean += (gap - pulse.mean) / min(pulse.gaps, MEMORY)
            pulse.longest = max(gap, pulse.longest * (1 - 1 / MEMORY))
        pulse.heard = now
        ledger.end("node_silent", node, f"{node} is reporting again")

    def tick(self) -> None:
        ledger, now = self._ledger, self._timeline.elapsed
        if ledger.holds("worker_offline", "outliers"):
            self._since = now
        for node, pulse in self._pulses.items():
            heard, patience = max(pulse.heard, self._since), pulse.patience
            if now - heard <= patience or ledger.holds("node_silent", node):
                continue
            if self._latest - heard > patience / 2 or len(self._pulses) < CROWD:
                message = f"{node} is silent; it reported every {round(pulse.mean, 1):g} s"
                ledger.report(Trouble("node_silent", node, message, "unknown"))
            elif not ledger.holds("network_silent", NETWORK, "readings"):
                message = "No node is sending readings any more"
                ledger.report(Trouble("network_silent", NETWORK, message, "unknown", "readings"))

    def forget(self, node: str) -> None:
        self._pulses.pop(node, None)
        self._linked.pop(node, None)

    def snapshot(self) -> State:
        pulses = {node: astuple(pulse) for node, pulse in self._pulses.items()}
        return {"pulses": pulses, "linked": self._linked, "times": [self._since, self._latest]}

    def restore(self, state: State) -> None:
        self._pulses = {node: Pulse(*fields) for node, fields in state["pulses"].items()}
        self._linked, (self._since, self._latest) = state["linked"], state["times"]
