"""The default method's state, and what may be asked of it."""

from array import array
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from motewatch.messages.limits import LARGEST_VALUE
from motewatch.outliers.default import faults, judging
from motewatch.outliers.default.history import History
from motewatch.outliers.default.records import PEERS, Attribute, Sensor, Usual
from motewatch.outliers.default.thresholds import Thresholds
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import BIAS, SPIKE, Line
from motewatch.stream.compiling import jit
from motewatch.stream.processor import State
from motewatch.stream.records import Record, Records
from motewatch.stream.table import Row, copy_fields


class DefaultMethod:
    """A record for each channel and each attribute's name, and the site's history."""

    def __init__(self, settings: OutlierSettings) -> None:
        self.sensors, self.attributes = Sensor.blank(), Attribute.blank()
        self.thresholds = Thresholds.blank()
        for name in "tolerance", "patience", "stuck":
            self.thresholds[name][0] = getattr(settings, name)
        self._history, self._votes = History(), np.zeros(PEERS)

    def judge(self, lines: Records[Line]) -> None:
        """Fill in the verdicts of these lines, and learn from them."""
        elapsed, start = lines["elapsed"].copy(), 0
        while start < len(lines):
            self._catch_up(elapsed[start])
            end = int(elapsed.searchsorted(self._history.due))
            judging.judge(
                self.sensors, self.attributes, self.thresholds, lines[start:end], self._votes
            )
            start = end

    def one(self, lines: Records[Line], values: "array[float]", now: float, learn: bool) -> float:
        """The highest score of a reading: a value or NaN for each of a node's reserved lines."""
        if learn:
            self._catch_up(now)
        state = self.sensors, self.attributes, self.thresholds
        return _one(*state, self._votes, lines, values, now, learn)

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
        sensor = self.sensors.view(np.recarray)[channel]
        before = dict(zip(Usual.dtype.names or (), sensor.usual.tolist(), strict=True))
        shift, offset = float(sensor.shift) * (sensor.state in (SPIKE, BIAS)), float(sensor.offset)
        bursty = bool(sensor.reference.bursty)
        faults.accept(sensor, sensor.last)
        return {"usual": before, "shift": shift, "offset": offset, "bursty": bursty}

    def reject(self, channel: int, accepted: State) -> None:
        """Undo `accept`. If the fault is still there, the next values will show it again."""
        sensor = self.sensors.view(np.recarray)[channel]
        # Accepted noise may have been taken for bursts, and an accepted bias moved the range.
        sensor.reference.bursty = accepted["bursty"]
        for name in "lowest", "highest":
            sensor.usual[name] = accepted["usual"][name]
        if not accepted["shift"]:
            for name, value in accepted["usual"].items():
                sensor.usual[name] = value
            sensor.usual.level = sensor.usual.trend = sensor.last
        elif abs(sensor.last - sensor.former) > abs(accepted["shift"]) / 2:
            sensor.usual.level = sensor.usual.trend = sensor.last - accepted["shift"]
        sensor.offset, sensor.former = accepted["offset"], np.inf

    def forget(self, channels: list[int], attributes: list[int]) -> None:
        """Blank these channels, whose rows will be used again. `attributes` has a row for each."""
        for channel, attribute in zip(channels, attributes, strict=True):
            self.attributes["members"][attribute] -= np.isfinite(self.sensors["born"][channel])
        self.sensors[channels] = Sensor.blank()
        for links in self.sensors["reference"]["peers"]["channel"], self.attributes["movers"]:
            links[np.isin(links, channels)] = -1
        self._history.forget(channels)

    def snapshot(self) -> State:
        history = self._history.snapshot()
        return {"sensors": self.sensors, "attributes": self.attributes, "history": history}

    def restore(self, state: State) -> None:
        self.sensors = Sensor.blank(len(state["sensors"]))
        self.attributes = Attribute.blank(len(state["attributes"]))
        copy_fields(self.sensors, state["sensors"])
        copy_fields(self.attributes, state["attributes"])
        self._history.restore(state["history"])

    def _catch_up(self, now: float) -> None:
        if now >= self._history.due:
            self._history.sample(self.sensors, float(now), self.thresholds.view(np.recarray)[0])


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
    thresholds: Records[Thresholds],
    votes: NDArray[np.float64],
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
    old_sensors, old_attributes = np.empty(size, sensors.dtype), np.empty(size, attributes.dtype)
    for at in range(size):
        old_sensors[at], old_attributes[at] = (
            sensors[lines[at].channel],
            attributes[lines[at].attribute],
        )
    judging.judge(sensors, attributes, thresholds, lines[:size], votes)
    score = 0.0
    for at in range(size):
        score = max(score, lines[at].score)
        if not learn:
            sensors[lines[at].channel] = old_sensors[at]
            attributes[lines[at].attribute] = old_attributes[at]
    return score
