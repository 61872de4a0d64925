"""The latest values of a group's sensors, and the robust mean of each attribute."""

from statistics import median, median_high
from typing import Any, NamedTuple

from motewatch.stream.processor import State

ATTRIBUTES = 256
"""The most attributes in a group."""
STALE_PACES = 4.0
"""A value counts for this many of its sensor's periods, so that a few lost frames do no harm."""
SHORTEST_LIFE = 2.0
"""Seconds. Fast senders deliver in bursts, which are no silence."""
UNKNOWN_PACE = 3_600.0
"""The slowest usual period, taken for a sensor that has reported only once."""
MAD_TO_SIGMA = 1.4826
"""A Gaussian's standard deviation, in median deviations."""
FULL, NOTHING = 3.0, 6.0
"""Standard deviations up to which a value counts in full, and from which it counts for nothing.
Sound sensors differ by their calibration, and those errors cancel best with equal weights."""


class Sensor(NamedTuple):
    """The latest reading of one attribute of one node."""

    time: float
    heard: float
    """The site's elapsed time then."""
    pace: float
    """Its usual seconds between readings; 0 until known."""
    value: float | None
    """If it was faulty, what the detector expected instead."""
    faulty: bool


class Estimate(NamedTuple):
    time: float
    """Of the latest reading."""
    middle: float
    """The median time of the readings that went into it."""
    values: dict[str, dict[str, Any]]
    """Each attribute's `FusedValue`."""
    sensors: int
    """How many are reporting, faulty or not."""

    @property
    def features(self) -> dict[str, float]:
        return {name: fused["value"] for name, fused in self.values.items()}


class Sensors:
    """One group's sensors, by attribute and node."""

    def __init__(self) -> None:
        self.attributes: dict[str, dict[str, Sensor]] = {}

    def take(self, node: str, name: str, sensor: Sensor) -> bool:
        """False if there is no room for another attribute."""
        if name not in self.attributes:
            if len(self.attributes) >= ATTRIBUTES:
                return False
            self.attributes[name] = {}
        self.attributes[name][node] = sensor
        return True

    def fuse(self) -> Estimate:
        """What the sensors say as of the group's latest reading.

        A faulty sensor's place is taken by what was expected of it. Every sensor has its own bias,
        so the mean would otherwise jump whenever one dropped out.
        """
        latest = max(one.heard for sensors in self.attributes.values() for one in sensors.values())
        fused, times, dates = {}, [], []
        for name, sensors in self.attributes.items():
            healthy: list[float] = []
            expected: list[float] = []
            for time, heard, pace, value, faulty in sensors.values():
                age = latest - heard
                if age <= SHORTEST_LIFE or age <= STALE_PACES * (pace or UNKNOWN_PACE):
                    # Each node's own date, carried forward; the median outvotes a wrong clock.
                    dates.append(time + age)
                    times.append(time)
                    if value is not None:
                        (expected if faulty else healthy).append(value)
            if healthy:
                mean, spread = robust_mean(healthy + expected)
                alone = len(healthy) == 1
                fused[name] = {
                    "value": mean,
                    "spread": None if alone else spread,
                    "nodes": len(healthy),
                }
        return Estimate(median_high(dates), median_high(times), fused, len(times))

    def forget(self, node: str, name: str) -> bool:
        """Whether there was such a sensor."""
        if self.attributes.get(name, {}).pop(node, None) is None:
            return False
        if not self.attributes[name]:
            del self.attributes[name]
        return True

    def snapshot(self) -> State:
        listed = [
            [node, name, *sensor]
            for name, sensors in self.attributes.items()
            for node, sensor in sensors.items()
        ]
        return {"sensors": listed}

    def restore(self, state: State, members: frozenset[str] | None) -> None:
        """Fill a new `Sensors` with `members` alone, as the group may have changed; None is all."""
        for node, name, *sensor in state["sensors"]:
            if members is None or node in members:
                self.take(node, name, Sensor(*sensor))


def robust_mean(values: list[float]) -> tuple[float, float]:
    """The mean, in which values far from the median count less; and the spread around that.

    >>> value, spread = robust_mean([20.0, 20.2, 20.4, 85.0])
    >>> round(value, 1), round(spread, 1)
    (20.2, 0.3)
    """
    centre = median(values)
    spread = MAD_TO_SIGMA * median([abs(value - centre) for value in values])
    if not spread:
        return centre, 0.0
    shift = total = 0.0
    for value in values:
        if (distance := abs(value - centre) / spread) < NOTHING:
            weight = 1.0 if distance <= FULL else (NOTHING - distance) / (NOTHING - FULL)
            shift, total = shift + weight * (value - centre), total + weight
    return centre + shift / total, spread
