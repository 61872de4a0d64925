"""The default method's state, and what may be asked of it."""

from array import array
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from motewatch.messages.limits import LARGEST_VALUE
from motewatch.outliers.default import faults, judging, reference
from motewatch.outliers.default.records import Attribute, History, Sensor
from motewatch.outliers.default.thresholds import DAY, Thresholds
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import SPIKE, Line
from motewatch.stream.compiling import jit
from motewatch.stream.processor import State
from motewatch.stream.records import Record, Records
from motewatch.stream.table import Row, copy_fields

REFIT_SHARE = 0.25
"""References are fitted again when the site has aged by this share, and at least once a day."""


class DefaultMethod:
    """A record for each channel and each attribute's name, and the site's history."""

    def __init__(self, settings: OutlierSettings) -> None:
        self.sensors, self.attributes = Sensor.blank(), Attribute.blank()
        self.thresholds = Thresholds.blank()
        for name in "tolerance", "patience", "stuck":
            self.thresholds[name][0] = getattr(settings, name)
        self._history, self._fit_due = History.blank(), 0.0

    def judge(self, lines: Records[Line]) -> None:
        """Fill in the verdicts of these lines, and learn from them."""
        elapsed, start = lines["elapsed"].copy(), 0
        while start < len(lines):
            if elapsed[start] >= self._fit_due:
                self._fit(float(elapsed[start]))
            end = int(elapsed.searchsorted(self._fit_due))
            state = self.sensors, self.attributes, self._history, self.thresholds
            judging.judge(*state, lines[start:end])
            start = end

    def one(self, lines: Records[Line], values: "array[float]", now: float, learn: bool) -> float:
        """The highest score of a reading: a value or NaN for each of a node's reserved lines."""
        if learn and now >= self._fit_due:
            self._fit(now)
        state = self.sensors, self.attributes, self._history, self.thresholds
        return _one(*state, lines, values, now, learn)

    def reserve(self, channels: int, attributes: int) -> None:
        """Make room for this many channels and attributes' names."""
        self.sensors = _grown(self.sensors, Sensor, channels)
        self.attributes = _grown(self.attributes, Attribute, attributes)

    def is_faulty(self, channel: int, time: float) -> bool:
        """Whether a channel has a fault that had begun by `time`."""
        sensor = self.sensors.view(np.recarray)[channel]
        return bool(sensor.state >= SPIKE and time >= sensor.since - sensor.pace / 4)

    def accept(self, channel: int) -> State:
        """Take a channel's fault as the new normal. Returns what `reject` needs to undo that."""
        fields = "usual", "state", "shift", "offset", "former", "departure", "roughness"
        before = {field: self.sensors[field][[channel]] for field in fields}
        sensor = self.sensors.view(np.recarray)[channel]
        faults.accept(sensor, sensor.last)
        return before

    def reject(self, channel: int, accepted: State) -> None:
        """Undo `accept`. If the fault has gone since, the next values will end it."""
        for field, before in accepted.items():
            self.sensors[field][[channel]] = before

    def forget(self, channels: list[int], attributes: list[int]) -> None:
        """Blank these channels, whose rows will be used again. `attributes` has a row for each."""
        for channel, attribute in zip(channels, attributes, strict=True):
            self.attributes["members"][attribute] -= np.isfinite(self.sensors["born"][channel])
        self.sensors[channels] = Sensor.blank()
        for links in self.sensors["peers"]["channel"], self.attributes["movers"]:
            links[np.isin(links, channels)] = -1

    def snapshot(self) -> State:
        records = {"sensors": self.sensors, "attributes": self.attributes, "history": self._history}
        return records | {"fit_due": self._fit_due}

    def restore(self, state: State) -> None:
        self.sensors = Sensor.blank(len(state["sensors"]))
        self.attributes = Attribute.blank(len(state["attributes"]))
        copy_fields(self.sensors, state["sensors"])
        copy_fields(self.attributes, state["attributes"])
        copy_fields(self._history, state["history"])
        self._fit_due = state["fit_due"]

    def _fit(self, now: float) -> None:
        self._fit_due = now + min(max(REFIT_SHARE * now, 1.0), DAY)
        reference.fit(self.sensors, self._history[0], self.thresholds[0])


def _grown(rows: Records[Row], record: type[Record], needed: int) -> Records[Row]:
    """`rows`, or if they are too few, a copy with a quarter more than is needed."""
    if needed <= len(rows):
        return rows
    grown: NDArray[Any] = record.blank(needed + needed // 4)
    grown[: len(rows)] = rows
    return cast("Records[Row]", grown)


@jit(allocates=True)
def _one(
    sensors: Records[Sensor],
    attributes: Records[Attribute],
    history: Records[History],
    thresholds: Records[Thresholds],
    reserved: Records[Line],
    values: "array[float]",
    now: float,
    learn: bool,
) -> float:
    """Judge one reading. Unless it is to be learned, put back what judging it changed."""
    lines, size = reserved.copy(), 0
    for at in range(len(reserved)):
        if abs(values[at]) <= LARGEST_VALUE:
            lines[size] = reserved[at]
            lines[size].value, lines[size].time, lines[size].elapsed = values[at], now, now
            size += 1
    if learn:
        judging.judge(sensors, attributes, history, thresholds, lines[:size])
        return 0.0
    old_sensors, old_attributes = np.empty(size, sensors.dtype), np.empty(size, attributes.dtype)
    for at, line in enumerate(lines[:size]):
        old_sensors[at], old_attributes[at] = sensors[line.channel], attributes[line.attribute]
    judging.judge_reading(sensors, attributes, lines[:size], thresholds[0])
    score = 0.0
    for at, line in enumerate(lines[:size]):
        score = max(score, line.score)
        sensors[line.channel], attributes[line.attribute] = old_sensors[at], old_attributes[at]
    return score
