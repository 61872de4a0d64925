"""Which nodes are alike, and what they say a channel should read."""

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers.history import half_range, median, stepwise
from motewatch.outliers.records import MEMORY, NEIGHBOURS, TRACE, WARM_UP
from motewatch.outliers.verdicts import EVENT
from motewatch.stream.compiling import Record, Records, jit

SEEK_EVERY = 4
"""Values between tries for a better neighbour, once it has them all: a try is costly."""
ABSENT = 8.0
"""In a neighbour's own paces: a value older than this says nothing about the present."""
UNKNOWN, GONE = 1e300, 1e301
"""Distances to a channel with no trace yet, and to one that has fallen silent."""


@jit(inline=True)
def present(other: Record, now: float) -> bool:
    return bool(other["count"] >= WARM_UP and now - other["seen"] <= ABSENT * other["pace"])


@jit(inline=True)
def _distance(sensor: Record, other: Record, now: float) -> float:
    """The variance of the difference between two traces."""
    if not present(other, now):
        return GONE
    count, total, squares = 0, 0.0, 0.0
    for at in range(TRACE):
        difference = np.float64(sensor["trace"][at]) - other["trace"][at]
        if not np.isnan(difference):
            count, total, squares = count + 1, total + difference, squares + difference**2
    return float(squares - total**2 / count) / (count - 1) if count > 1 else UNKNOWN


@jit(inline=True)
def seek(sensors: Records, pool: Record, row: int, now: float) -> None:
    """Try one candidate against the least alike neighbour, at a cost that no site's size alters.

    Candidates are in turn the last to ask, a stranger, and a neighbour's neighbour (NN-descent).
    """
    sensor, near = sensors[row], sensors[row]["near"]
    sensor["trace"][int(pool["rounds"] * TRACE / MEMORY) % TRACE] = sensor["smooth"]
    if sensor["count"] % SEEK_EVERY and near[NEIGHBOURS - 1] >= 0:
        return
    # A multiplicative hash stands in for a generator, so that a replay draws the same.
    draw = (sensor["count"] * 0x9E3779B1 + row) * 0x2545F4914F6CDD1D >> 24 & 0xFFFFFFFFF
    candidate, friend, turn = pool["latest"], near[draw % NEIGHBOURS], (draw >> 6) % 3
    if turn == 1:
        candidate = pool["roster"][(draw >> 10) % len(pool["roster"])]
    elif turn == 2 and friend >= 0:
        candidate = sensors[friend]["near"][(draw >> 3) % NEIGHBOURS]
    pool["latest"] = pool["roster"][(draw >> 20) % len(pool["roster"])] = row
    if candidate < 0 or candidate == row:
        return
    for other in near:
        if other == candidate:
            return
    offered, farthest, place = _distance(sensor, sensors[candidate], now), -1.0, 0
    for at in range(NEIGHBOURS):
        distance = np.inf if near[at] < 0 else _distance(sensor, sensors[near[at]], now)
        if distance > farthest:
            farthest, place = distance, at
    if offered < min(farthest, GONE):
        near[place] = candidate


@jit(inline=True)
def consult(sensors: Records, sensor: Record, now: float, scratch: NDArray[np.float64]) -> None:
    """Note what the healthy neighbours read. It takes two to say that a third is wrong."""
    count, lively, longest, peaks = 0, 0, 0.0, scratch[NEIGHBOURS:]
    for row in sensor["near"]:
        other = sensors[row]
        if row >= 0 and other["kind"] <= EVENT and present(other, now):
            placed = not np.isnan(other["offset"])
            # At first nobody has an offset, and the plain levels must do.
            if placed or np.isnan(sensor["offset"]):
                scratch[count] = other["level"] - (other["offset"] if placed else 0.0)
                peaks[count] = other["peak"]
                count, longest = count + 1, max(longest, other["longest"])
                lively += not stepwise(other)
    sensor["field"], sensor["lively"] = np.nan, lively >= 2 and 3 * lively >= 2 * count
    sensor["their_peak"] *= 1 - 1 / (8 * MEMORY)
    if count >= 2:
        sensor["field"] = median(scratch, count)
        # It fades as slowly as the residual that it is held against.
        sensor["dissent"] = max(half_range(scratch, count), sensor["dissent"] * 7 / 8)
        # Of an odd number, so that it is one neighbour's peak and no mean of two.
        sensor["their_peak"] = median(peaks, count - 1 + count % 2)
        sensor["their_longest"] = longest
