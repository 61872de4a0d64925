"""The latest values of a group's sensors, and what those of each attribute say together."""

from collections.abc import Callable
from dataclasses import asdict
from statistics import median_high
from typing import Any, NamedTuple

from motewatch.fusion.consensus import Consensus, average
from motewatch.stream.processor import State

ATTRIBUTES = 256
"""The most attributes in a group."""
STALE_PACES = 4.0
"""A value counts for this many of its sensor's periods, so that a few lost frames do no harm."""
SHORTEST_LIFE = 2.0
"""A value counts for at least this many seconds, since fast senders deliver in bursts."""
UNKNOWN_PACE = 3_600.0
"""The slowest usual period, taken for a sensor that has reported only once."""
UNFUSED = ("cumulative", "switching")
"""The mean of several meters, batteries or switches measures nothing."""

Quantity = Callable[[str, str], str | None]
"""Gives the kind of quantity of a node's attribute."""


class Sensor(NamedTuple):
    """The latest reading of one attribute of one node."""

    time: float
    heard: float
    """The site's elapsed time at that reading."""
    pace: float
    """Its usual seconds between readings; 0 until known."""
    value: float
    faulty: bool


class Round(NamedTuple):
    """The sensors that are reporting, as of the group's latest reading."""

    time: float
    """The time of that reading."""
    middle: float
    """The median time of their readings."""
    values: dict[str, dict[str, float]]
    """By attribute and node, the values of the healthy ones."""
    sensors: int
    """How many there are, faulty or not."""


class Sensors:
    """One group's sensors, by attribute and node."""

    def __init__(self) -> None:
        self.attributes: dict[str, dict[str, Sensor]] = {}
        self._consensus: dict[str, Consensus] = {}

    def take(self, node: str, name: str, sensor: Sensor) -> bool:
        """False if there is no room for another attribute."""
        if name not in self.attributes:
            if len(self.attributes) >= ATTRIBUTES:
                return False
            self.attributes[name], self._consensus[name] = {}, Consensus()
        self.attributes[name][node] = sensor
        return True

    def reporting(self) -> Round:
        latest = max(one.heard for sensors in self.attributes.values() for one in sensors.values())
        values: dict[str, dict[str, float]] = {}
        times, dates = [], []
        for name, sensors in self.attributes.items():
            for node, (time, heard, pace, value, faulty) in sensors.items():
                age = latest - heard
                if age <= SHORTEST_LIFE or age <= STALE_PACES * (pace or UNKNOWN_PACE):
                    # Each node's own date, carried forward. The median outvotes a wrong clock.
                    dates.append(time + age)
                    times.append(time)
                    if not faulty:
                        values.setdefault(name, {})[node] = value
        return Round(median_high(dates), median_high(times), values, len(times))

    def learn(self, now: Round) -> None:
        """Learn each sensor's offset, and how well it keeps to it."""
        for name, values in now.values.items():
            self._consensus[name].learn(values)

    def features(self, now: Round) -> dict[str, float]:
        """The mean of every attribute, redundant or not. The group's state is read from these."""
        return {name: self._consensus[name].mean(values) for name, values in now.values.items()}

    def fuse(self, now: Round, declared: bool, quantity: Quantity) -> dict[str, dict[str, Any]]:
        """Each attribute's `FusedValue`. Sensors that were not `declared` redundant must agree."""
        fused = {}
        for name, given in now.values.items():
            consensus = self._consensus[name]
            values = {n: value for n, value in given.items() if quantity(n, name) not in UNFUSED}
            if 2 * len(values) < len(given) or set(values.values()) == {0, 1}:
                continue
            if chosen := values if declared else consensus.agreeing(values):
                fused[name] = {
                    "value": consensus.mean(chosen),
                    "spread": average(list(chosen.values()))[1] if len(chosen) > 1 else None,
                    "nodes": len(chosen),
                    "offsets": {node: consensus.offset(node) for node in chosen},
                }
        return fused

    def forget(self, node: str, name: str) -> bool:
        """Whether there was such a sensor."""
        if self.attributes.get(name, {}).pop(node, None) is None:
            return False
        self._consensus[name].records.pop(node, None)
        if not self.attributes[name]:
            del self.attributes[name], self._consensus[name]
        return True

    def snapshot(self) -> State:
        listed = [
            [node, name, *sensor]
            for name, sensors in self.attributes.items()
            for node, sensor in sensors.items()
        ]
        learned = {name: asdict(consensus) for name, consensus in self._consensus.items()}
        return {"sensors": listed, "consensus": learned}

    def restore(self, state: State, members: frozenset[str] | None) -> None:
        """Fill a new `Sensors` with `members` alone, as the group may have changed; None is all."""
        for node, name, *sensor in state["sensors"]:
            if members is None or node in members:
                self.take(node, name, Sensor(*sensor))
        # Format 1 has learned no offsets.
        for name, fields in state.get("consensus", {}).items():
            if name in self.attributes:
                records = {n: r for n, r in fields["records"].items() if n in self.attributes[name]}
                self._consensus[name] = Consensus(**fields | {"records": records})
