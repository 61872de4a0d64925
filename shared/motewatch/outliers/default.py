"""The default method: Bayes fusion of a channel's own history, its neighbours and its witness."""

from array import array

import numpy as np
from numpy.typing import NDArray

from motewatch.messages.rules import LARGEST_VALUE
from motewatch.outliers import evidence, faults, records
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import EVENT, NORMAL, STUCK
from motewatch.stream.compiling import Records, jit
from motewatch.stream.processor import State

STRICTEST, LAXEST = 0.5, 1000.0
"""How far marks can move a channel's thresholds. Any stricter, and natural steps are outliers."""


class DefaultMethod:
    """The state that `evidence.judge` works on: a record for each channel and each attribute."""

    def __init__(self, settings: OutlierSettings) -> None:
        self.sensors, self.pools = records.BLANK_SENSOR.copy(), records.BLANK_POOL.copy()
        self._options = np.array(
            [(settings.tolerance, settings.patience, settings.stuck)], records.OPTIONS
        )
        self._scratch = np.zeros(max(records.WARM_UP, 2 * records.NEIGHBOURS))

    def judge(self, lines: Records) -> None:
        self.reserve(lines)
        evidence.judge(self.sensors, self.pools, self._options, lines, self._scratch)

    def one(self, own: Records, values: "array[float]", now: float, learn: bool) -> float:
        """The highest score of a reading: a value or NaN for each of a node's reserved lines."""
        return _one(self.sensors, self.pools, self._options, self._scratch, own, values, now, learn)

    def reserve(self, lines: Records) -> None:
        """Make room for these lines' channels and attributes."""
        self.sensors = _holding(self.sensors, lines["channel"], records.BLANK_SENSOR)
        self.pools = _holding(self.pools, lines["attribute"], records.BLANK_POOL)

    def mark(self, channels: list[int], time: float, faulty: bool) -> None:
        """A wrong flag widens that channel's thresholds past it; a missed fault narrows them."""
        channels = [channel for channel in channels if channel < len(self.sensors)]
        flagged = {c: at for c in channels if (at := self._fault_at(c, time)) is not None}
        if not faulty:
            for channel, at in flagged.items():
                self._pardon(channel, at)
            return
        for channel in flagged or channels:
            sensor = self.sensors[channel]
            if sensor["tolerance"] > 1:
                sensor["tolerance"] = 1
            elif not flagged:
                sensor["tolerance"] = STRICTEST

    def forget(self, channels: list[int]) -> None:
        sensors, pools = self.sensors, self.pools
        rows = [row for row in channels if row < len(sensors) and sensors["attribute"][row] >= 0]
        np.subtract.at(pools["members"], sensors["attribute"][rows], 1)
        sensors[rows] = records.BLANK_SENSOR
        pools[pools["members"] == 0] = records.BLANK_POOL
        # Their rows will be used again, perhaps for another attribute.
        lost = np.isin(sensors["fits"]["other"], rows)
        sensors["fits"][lost] = records.BLANK_SENSOR["fits"][0, 0]
        for links in (
            sensors["near"],
            sensors["witness"],
            pools["latest"],
            pools["roster"],
            pools["movers"],
        ):
            links[np.isin(links, rows)] = -1

    def snapshot(self) -> State:
        return {"sensors": self.sensors, "pools": self.pools}

    def restore(self, state: State) -> None:
        """Records of another layout cannot be read, and are learned anew."""
        if (state["sensors"].dtype, state["pools"].dtype) == (records.SENSOR, records.POOL):
            self.sensors = state["sensors"].astype(records.SENSOR)
            self.pools = state["pools"].astype(records.POOL)

    def _fault_at(self, channel: int, time: float) -> int | None:
        """Which of its faults a mark means. One later than every reading means the latest."""
        sensor = self.sensors[channel]
        slack = sensor["pace"] / 4
        for at, (since, until, odds) in enumerate(sensor["faults"].tolist()):
            if odds and (since - slack <= time <= until + slack or time > sensor["time"]):
                return at
        return None

    def _pardon(self, channel: int, at: int) -> None:
        sensor = self.sensors[channel]
        fault = sensor["faults"][at]
        if fault["odds"] > 1:
            # Odds grow as the square of the surprise. Half as much again leaves it a margin.
            sensor["tolerance"] = min(sensor["tolerance"] * 1.5 * fault["odds"] ** 0.5, LAXEST)
            sensor["faults"]["odds"] = np.minimum(sensor["faults"]["odds"], 1)
        if at == 0 and sensor["kind"] > EVENT:
            if sensor["kind"] == STUCK:
                sensor["longest"] = sensor["run"]
            faults.settle(self.sensors, channel, sensor["last"])
            sensor["kind"], sensor["rough"] = NORMAL, 0


@jit(allocates=True)
def _one(
    sensors: Records,
    pools: Records,
    options: Records,
    scratch: NDArray[np.float64],
    own: Records,
    values: "array[float]",
    now: float,
    learn: bool,
) -> float:
    size, count, score = len(own), 0, 0.0
    lines = np.empty(size, own.dtype)
    # Judging also learns, so keep the few records that it can touch, to put them back.
    old_sensors, old_pools = np.empty(size, sensors.dtype), np.empty(size, pools.dtype)
    for at in range(size):
        if not learn:
            old_sensors[at] = sensors[own[at]["channel"]]
            old_pools[at] = pools[own[at]["attribute"]]
        if abs(values[at]) <= LARGEST_VALUE:
            lines[count] = own[at]
            lines[count]["value"] = values[at]
            lines[count]["time"] = lines[count]["elapsed"] = now
            count += 1
    evidence.judge(sensors, pools, options, lines[:count], scratch)
    for at in range(count):
        score = max(score, lines[at]["score"])
    for at in range(0 if learn else size):
        sensors[own[at]["channel"]] = old_sensors[at]
        pools[own[at]["attribute"]] = old_pools[at]
    return score


def _holding(rows: Records, wanted: NDArray[np.int64], blank: Records) -> Records:
    """`rows`, grown by a quarter more than is needed if they do not reach those `wanted`."""
    needed = int(wanted.max(initial=0)) + 1
    if needed <= len(rows):
        return rows
    return np.concatenate([rows, blank.repeat(needed + needed // 4 - len(rows))])
