"""Evidence of slow faults: a channel that leaves its neighbours, and its node's other attributes.

Places differ too, so neighbours alone show only a gross drift. But a real change moves every
attribute that usually moves with this one. The closest of those is its witness.
"""

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers.history import (
    DAY,
    grain,
    half_range,
    median,
    one_way,
    out_of_range,
    peak,
    stepwise,
)
from motewatch.outliers.records import MEMORY, WARM_UP
from motewatch.outliers.verdicts import DRIFT, EVENT
from motewatch.stream.compiling import Record, Records, jit

APART = 10.0
"""In mean distances from the neighbours."""
RELATED, CLOSE = 0.75, 0.9
"""The share of its variance that a witness must explain to vouch for it, and to accuse it."""
UNEXPLAINED = 5.0
"""In mean distances from what the witness implies."""


@jit(inline=True)
def adopt(sensor: Record, row: int) -> None:
    """Take another channel of its node as a possible witness, if there is room."""
    for fit in sensor["fits"]:
        if fit["other"] < 0 or fit["other"] == row:
            fit["other"] = row
            return


@jit(inline=True)
def vouched(sensors: Records, sensor: Record) -> bool:
    """Whether its witness has just moved as it would if this move were real."""
    implied = sensor["slope"] * sensors[sensor["witness"]]["away"]
    return bool(
        sensor["witness"] >= 0 and abs(sensor["away"] - implied) < abs(sensor["away"]) * 0.6
    )


@jit(inline=True)
def homing(sensor: Record, value: float) -> bool:
    """Whether a jump to `value` takes it back to its neighbours or its witness, from far off."""
    home, away = sensor["field"] + sensor["offset"], sensor["away"]
    if abs(away) > 3 * sensor["misfit"] and abs(value - home) < abs(sensor["level"] - home) / 2:
        return True
    return bool(abs(away + sensor["unexplained"]) < abs(away) / 1.5)


@jit(inline=True)
def _slope(fit: Record) -> float:
    return float(fit["covariance"] / (fit["other_variance"] + 1e-300))


@jit(inline=True)
def _error(fit: Record, sensor: Record, other: Record) -> float:
    implied = fit["mean"] + _slope(fit) * (other["smooth"] - fit["other_mean"])
    return float(sensor["smooth"] - implied)


@jit(inline=True)
def _update(fit: Record, sensor: Record, other: Record) -> None:
    count = fit["count"] = min(fit["count"] + 1, 8 * MEMORY)
    if count > WARM_UP:
        size = min(abs(_error(fit, sensor, other)), 3 * max(fit["error"], grain(sensor)))
        fit["error"] += (size - fit["error"]) / count
    # A drift must not be learned while it is still too small to be sure of.
    rate = 1 / (count * max(sensor["parted"] / 2, 1.0) ** 2)
    own, theirs = sensor["smooth"] - fit["mean"], other["smooth"] - fit["other_mean"]
    fit["mean"] += own * rate
    fit["other_mean"] += theirs * rate
    fit["variance"] = (1 - rate) * (fit["variance"] + rate * own**2)
    fit["other_variance"] = (1 - rate) * (fit["other_variance"] + rate * theirs**2)
    fit["covariance"] = (1 - rate) * (fit["covariance"] + rate * own * theirs)


@jit(inline=True)
def _regress(sensors: Records, sensor: Record) -> float:
    """Choose the witness and note its error. Return the error that all related channels find."""
    best, witness, least, close = np.inf, -1, np.inf, False
    sensor["error"] = np.nan
    for fit in sensor["fits"]:
        other = sensors[fit["other"]]
        if fit["other"] < 0 or other["count"] < WARM_UP:
            continue
        sound, explained = other["kind"] <= EVENT, _slope(fit) * fit["covariance"]
        if fit["count"] > 4 * WARM_UP and explained > RELATED * fit["variance"]:
            error = _error(fit, sensor, other) if sound else np.nan
            least = min(least, max(abs(error), 2 * fit["error"])) if sound else least
            rank = fit["error"] * (0.8 if fit["other"] == sensor["witness"] else 1.0)
            if rank < best:
                best, witness = rank, fit["other"]
                sensor["slope"], sensor["error"], sensor["loose"] = _slope(fit), error, fit["error"]
                close = fit["count"] > MEMORY and explained > CLOSE * fit["variance"]
        if sound and sensor["kind"] <= EVENT:
            _update(fit, sensor, other)
    sensor["witness"] = witness
    return float(least) if close and not stepwise(sensor) else 0.0


@jit(inline=True)
def _compare(sensors: Records, sensor: Record, scratch: NDArray[np.float64]) -> None:
    """Note the witness's error, less what the neighbours' share (batteries run down alike)."""
    most = _regress(sensors, sensor)
    count, attribute = 0, sensors[sensor["witness"]]["attribute"]
    for row in sensor["near"]:
        other = sensors[row]
        alike = row >= 0 and sensors[other["witness"]]["attribute"] == attribute
        if alike and other["kind"] <= EVENT and not np.isnan(other["error"]):
            scratch[count] = other["error"]
            count += 1
    sensor["unexplained"] = sensor["parted"] = 0.0
    if count >= 3 and not np.isnan(sensor["error"]):
        common = median(scratch, count)
        sensor["unexplained"] = sensor["error"] - common
        usual = max(sensor["loose"], grain(sensor), peak(sensor) / 4)
        usual = max(usual, half_range(scratch, count), abs(common) / 2)
        sensor["parted"] = min(abs(sensor["unexplained"]), 1.5 * most) / usual


@jit(inline=True)
def surprise(sensors: Records, sensor: Record, value: float, scratch: NDArray[np.float64]) -> float:
    """Take a value that is neither a jump nor noise; return the evidence that it has drifted."""
    sensor["smooth"] += (value - sensor["smooth"]) / 8
    _compare(sensors, sensor, scratch)
    if np.isnan(sensor["field"]):
        return 0.0
    if np.isnan(sensor["offset"]):
        sensor["offset"] = value - sensor["field"]
    sensor["residual"] += (value - sensor["offset"] - sensor["field"] - sensor["residual"]) / 8
    steps = max(grain(sensor), peak(sensor) * (1.0 if stepwise(sensor) else 0.25))
    sensor["apart"] = sensor["residual"] / max(sensor["misfit"], sensor["dissent"], steps)
    if one_way(sensor):
        return 0.0
    others = 0.0
    for fit in sensor["fits"]:
        others = max(others, abs(sensors[fit["other"]]["apart"]) if fit["other"] >= 0 else 0.0)
    # Until two days have shown how far apart places can be, ask for up to twice as much.
    doubt = max(2 - sensor["count"] * sensor["pace"] / (2 * DAY), 1.0)
    alone = abs(sensor["apart"]) / (APART * doubt * max(others / 2, 1.0))
    # A witness that has stayed with its own neighbours is evidence too.
    alone *= 1.5 if sensor["witness"] >= 0 else 1.0
    parted = sensor["parted"] / UNEXPLAINED
    if sensor["kind"] != DRIFT:
        # Of two that part, the one that has also left its neighbours is to blame.
        rival = max(abs(sensors[sensor["witness"]]["apart"]), 1.0)
        parted = min(parted, sensor["apart"] * np.sign(sensor["unexplained"]) / rival)
        # Two running means lag alike only once both have run for a while.
        parted *= sensor["count"] - sensor["rebased"] > 2 * WARM_UP
    evidence = max(0.0 if sensor["excused"] else alone, parted)
    return float(evidence / (1 + MEMORY / 4 / sensor["count"]))


@jit(inline=True)
def expected(sensor: Record, value: float) -> float:
    """What it would read had it not drifted."""
    home = sensor["field"] + sensor["offset"]
    if np.isnan(home) or out_of_range(sensor, value) > 0.5:
        return float(sensor["mean"])
    return float(value - sensor["unexplained"] if sensor["parted"] > UNEXPLAINED / 2 else home)


@jit(inline=True)
def learn(sensor: Record) -> None:
    rate, usual = 1 / min(sensor["count"], 8 * MEMORY), grain(sensor)
    if not np.isnan(sensor["field"] + sensor["offset"]) and not sensor["excused"]:
        rate /= max(abs(sensor["apart"]) / 4, 1.0) ** 2
        size = min(abs(sensor["residual"]), 2.5 * max(sensor["misfit"], sensor["dissent"], usual))
        sensor["misfit"] += (size - sensor["misfit"]) * rate
        sensor["offset"] += sensor["residual"] * rate


@jit(inline=True)
def forgive(sensors: Records, row: int) -> None:
    """Take its present distance from its neighbours and its witnesses as the usual one."""
    sensor = sensors[row]
    sensor["offset"], sensor["residual"], sensor["unexplained"] = np.nan, 0.0, 0.0
    for fit in sensor["fits"]:
        if fit["other"] >= 0:
            other = sensors[fit["other"]]
            moved = _error(fit, sensor, other)
            fit["mean"] += moved
            for back in other["fits"]:
                if back["other"] == row:
                    back["other_mean"] += moved
