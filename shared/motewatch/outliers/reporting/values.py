"""A judged value as Python objects, and the words and fields that describe it."""

from math import isfinite
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from motewatch.outliers.verdicts import EVENT, KINDS

Report = dict[str, Any]
"""The fields of an `Outlier`."""

_REASONS = {
    "spike": "{attribute} jumped to {value}{band}.",
    "bias": "{attribute} jumped to {value} and has stayed there{band}.",
    "noise": "{attribute} is jumping up and down far more than it usually does.",
    "stuck": "{attribute} has repeated {value} for far longer than it usually does.",
    "drift": "{attribute} has drifted to {value}{band} from the time of day and similar sensors.",
    "event": "{attribute} went from {expected} to {value}, and changed at other nodes too.",
    "anomaly": "{attribute} read {value}, which is unlike this node's recent readings.",
}


class Value(NamedTuple):
    """A channel's names, and the fields of `verdicts.Line` that reports use."""

    node: str
    attribute: str
    channel: int
    time: float
    value: float
    expected: float
    band: float
    score: float
    kind: int
    elapsed: float
    pace: float
    strength: float

    def report(self) -> Report:
        sound = self.kind <= EVENT
        content = f"{self.node}\0{self.attribute}\0{self.time!r}\0{self.value!r}\0{sound}"
        names = "node", "time", "score", "attribute", "value"
        return {name: getattr(self, name) for name in names} | {
            "id": xxh3_64_hexdigest(content.encode()),
            "expected": known(self.expected),
            "expected_low": known(self.expected - self.band),
            "expected_high": known(self.expected + self.band),
            "kind": KINDS[self.kind],
            "nodes": None,
        }


def known(number: float) -> float | None:
    return number if isfinite(number) else None


def reason(report: Report) -> str:
    """Why a value was flagged.

    >>> reason({"kind": "spike", "attribute": "co2", "value": 5000.0, "expected": 612.0,
    ...         "expected_low": 480.25, "expected_high": 743.75})
    'co2 jumped to 5000, while 480.25 to 743.75 was expected.'
    """
    names = "value", "expected", "expected_low", "expected_high"
    words = {name: f"{report[name]:.5g}" for name in names if report.get(name) is not None}
    band = ", while {expected_low} to {expected_high} was expected"
    words["band"] = band.format_map(words) if "expected_low" in words else ""
    return _REASONS[report["kind"]].format(attribute=report["attribute"], **words)


class Deadline(NamedTuple):
    """A moment by the site's elapsed time, and by its idle time in case it falls silent."""

    elapsed: float
    idle: float

    def has_passed(self, elapsed: float, idle: float) -> bool:
        return self.elapsed < elapsed or self.idle <= idle


PAUSE = 2.0
"""Seconds of silence after which no report waits, if the site sends faster than its clocks run."""


def deadline(value: Value, paces: float, hold: float, idle: float) -> Deadline:
    """When to stop waiting for the next `paces` readings. `hold` is the most seconds to wait."""
    wait = min(paces * value.pace, hold)
    # A site that runs in real time is idle between its readings, and a replay is not.
    real = min(idle / max(value.elapsed, 1.0), 1.0)
    return Deadline(value.elapsed + wait, idle + min(PAUSE + wait * real, hold))
