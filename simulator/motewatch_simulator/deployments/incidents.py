"""What goes wrong: the incidents that are planted at seeded times, and those that a user adds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motewatch_simulator.deployments.weather import HOUR
from motewatch_simulator.messages import IncidentKind
from motewatch_simulator.randomness import Flags, Floats, Ints

NETWORK = -1
"""In place of a node's number, for an incident of the whole network."""

RULES: dict[IncidentKind, str] = {
    "server_outage": "network_silent",
    "gateway_outage": "receiver_down",
    "antenna_loss": "receiver_degraded",
    "rejoin_loop": "rejoin_loop",
    "stuck_at_sf12": "high_spreading_factor",
    "sends_too_often": "sends_too_often",
    "dead": "node_silent",
    "unheard": "node_silent",
    "battery": "battery_low",
    "stuck": "sensor_faulty",
    "bias": "sensor_faulty",
    "drift": "sensor_faulty",
    "noise": "sensor_faulty",
    "spike": "sensor_faulty",
}
"""The alert that each kind of incident deserves."""

# Times within a round of the script, as shares of its length.
FIRST_START, LAST_START = 0.3, 0.75
"""Incidents start after the workers have learned what is usual, and early enough to be noticed."""
REPAIRS = 1.1
"""Lasting incidents are still open when their round ends, and are repaired early in the next."""
BATTERY_LIFE = 0.33
"""How long a failing battery takes to run flat. Some do so within their round, and some later."""


@dataclass(slots=True, eq=False)
class Incident:
    kind: IncidentKind
    node: int
    since: float
    until: float
    attribute: str | None = None
    size: float = 0.0
    """dB for an antenna, the seconds until a battery is flat, or a sensor's error in its unit."""
    held: float | None = None
    """The value that a stuck sensor repeats, once it has read it."""

    def covers(self, times: Floats) -> Flags:
        return (self.since <= times) & (times < self.until)


class Incidents:
    def __init__(self) -> None:
        self.all: list[Incident] = []

    def add(self, incident: Incident) -> None:
        self.all.append(incident)
        if incident.kind == "battery":
            flat = incident.since + incident.size
            self.all.append(Incident("dead", incident.node, flat, incident.until))

    def affecting(
        self, nodes: Ints, times: Floats, *kinds: str
    ) -> Iterator[tuple[Incident, Flags]]:
        """Each incident of these kinds, and which of the nodes it affects at their times."""
        first, last = times.min(initial=np.inf), times.max(initial=-np.inf)
        for incident in self.all:
            if incident.kind in kinds and incident.since <= last and first < incident.until:
                own = (nodes == incident.node) | (incident.node == NETWORK)
                if (affected := own & incident.covers(times)).any():
                    yield incident, affected

    def during(self, nodes: Ints, times: Floats, *kinds: str) -> Flags:
        """Whether each of the nodes has an incident of one of these kinds at its time."""
        found = np.zeros(np.broadcast_shapes(nodes.shape, times.shape), bool)
        for _, affected in self.affecting(nodes, times, *kinds):
            found |= affected
        return found

    def end(self, node: int, now: float, *kinds: str) -> None:
        """End a node's present incidents of these kinds. A new battery will not run flat."""
        for incident in [each for each in self.all if each.node == node and each.kind in kinds]:
            if incident.since <= now < incident.until:
                if incident.kind == "battery":
                    # `add` put the death that a flat battery brings right after it.
                    death = self.all[self.all.index(incident) + 1]
                    death.until = max(now, death.since)
                incident.until = now


class Round:
    """Plans one round of the script. No node has two incidents, and no two outages overlap."""

    OUTAGE_SLOTS = 4
    """The time for incidents is cut into this many parts, each with at most one outage."""

    def __init__(self, begin: float, length: float, random: np.random.Generator) -> None:
        self._begin, self._length, self._random = begin, length, random
        self._slots = random.permutation(self.OUTAGE_SLOTS).tolist()
        self.planned: list[Incident] = []

    def outage(self, kind: IncidentKind, candidates: Ints | None, hours: float) -> None:
        """Plan an outage of one of the candidates, or with None, of the whole network."""
        node = NETWORK if candidates is None else self._choose(candidates)
        if node is not None:
            width = (LAST_START - FIRST_START) * self._length / self.OUTAGE_SLOTS
            slot = self._begin + FIRST_START * self._length + self._slots.pop() * width
            since = round(slot + self._random.uniform(0, width - hours * HOUR))
            self.planned.append(Incident(kind, node, since, since + hours * HOUR))

    def plant(
        self,
        kind: IncidentKind,
        candidates: Ints,
        attribute: str | None = None,
        size: float = 0.0,
        lasts: float | None = None,
    ) -> None:
        """Plan an incident on a candidate. It `lasts` a share of the round, or until repaired."""
        if (node := self._choose(candidates)) is not None:
            start = self._random.uniform(FIRST_START, LAST_START)
            shares = start, REPAIRS if lasts is None else start + lasts
            since, until = (round(self._begin + share * self._length) for share in shares)
            size = round(BATTERY_LIFE * self._length) if kind == "battery" else size
            self.planned.append(Incident(kind, node, since, until, attribute, size))

    def _choose(self, candidates: Ints) -> int | None:
        free = np.setdiff1d(candidates, [incident.node for incident in self.planned])
        return int(self._random.choice(free)) if len(free) else None
