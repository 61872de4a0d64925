"""The life of a fault: how it holds, how it ends, and when it becomes the new normal."""

import numpy as np

from motewatch.outliers import drift, history
from motewatch.outliers.records import FAULTS, KIN, MEMORY, NEVER, WARM_UP
from motewatch.outliers.verdicts import BIAS, DRIFT, EVENT, NOISE, SPIKE, STUCK
from motewatch.stream.compiling import Record, Records, jit

MODEST, GROSS = 4.0, 32.0
"""Surprises: a jump that may well be real, and one that hardly can be."""
HABIT = 2.5
"""Recent shifts that make a channel one that switches by nature."""


@jit(inline=True)
def steady(sensor: Record) -> bool:
    """Whether it has stayed about where a fault took it."""
    held = EVENT < sensor["kind"] < DRIFT and sensor["before"] != 0
    return bool(held and 0.5 < sensor["away"] / sensor["before"] < 4)


@jit(inline=True)
def natural(sensor: Record) -> bool:
    """Whether a jump has a shape that faults do not have."""
    stepwise, surprise = history.stepwise(sensor), sensor["surprise"]
    switched = sensor["steps"] == 0 and sensor["away"] == sensor["tried"]
    if stepwise and sensor["level"] == 0 and (surprise < GROSS or switched):
        return True  # It starts from rest, as rain and power do, or as a switch in any unit.
    if not steady(sensor):
        return False
    ramp = sensor["kind"] == SPIKE and sensor["away"] / sensor["before"] > 1.3
    modest = (ramp and surprise < 2 * MODEST) or (stepwise and surprise < MODEST)
    return bool(modest or history.one_way(sensor))


@jit(inline=True)
def rebase(sensor: Record, value: float) -> None:
    """Start again from a new level, to which the neighbours may still object."""
    sensor["level"] = sensor["smooth"] = sensor["trend"] = value
    sensor["away"], sensor["moving"], sensor["rebased"] = 0.0, 0, sensor["count"]


@jit(inline=True)
def settle(sensors: Records, row: int, value: float) -> None:
    """Make a new level the usual one in every respect."""
    sensor = sensors[row]
    rebase(sensor, value)
    drift.forgive(sensors, row)
    _widen_range(sensor, value)


@jit(inline=True)
def _widen_range(sensor: Record, value: float) -> None:
    if history.out_of_range(sensor, value) > 0.5:
        sensor["mean"] = value


@jit(inline=True)
def recover(sensors: Records, row: int, value: float) -> bool:
    """Take a jump as the end of a fault, if it undoes one that was accepted or went unseen."""
    sensor = sensors[row]
    was, away, trend = sensor["kind"], sensor["away"], sensor["trend"]
    undone = abs(away + sensor["accepted"]) < abs(away) / 4
    undone &= was <= EVENT or was == DRIFT
    homing = was != NOISE and drift.homing(sensor, value)
    # Much of a drift is learned before it shows, so its end is a larger step than was seen.
    mended = 1 / 4 < -sensor["drifted"] / away < 3 / 2
    mended &= homing or was == DRIFT or (was == SPIKE and steady(sensor))
    if homing and not mended:
        rebase(sensor, value)
    elif mended or undone:
        sensor["shift"] = away
        settle(sensors, row, value)
        _relapse(sensor)
    else:
        return False
    # The old trend lets it jump straight back, in case this was only a spike.
    sensor["trend"] = trend
    sensor["residual"] = sensor["unexplained"] = sensor["accepted"] = sensor["drifted"] = 0.0
    return True


@jit(inline=True)
def _relapse(sensor: Record) -> None:
    """Count a shift that lasted. When they keep coming, steps of that size are natural."""
    modest = MODEST * history.JUMP * history.grain(sensor)
    if sensor["age"] < WARM_UP // 2 or abs(sensor["shift"]) < modest:
        return
    sensor["relapses"] += 1
    if sensor["relapses"] > HABIT:
        sensor["peak"] = max(sensor["peak"], abs(sensor["shift"]))


@jit(inline=True)
def trust(sensor: Record, value: float, jumped: bool) -> None:
    """Learn from a value that is no fault, though it may have `jumped` or may end one."""
    change = sensor["away"]
    if jumped:
        sensor["accepted"] = sensor["shift"] = change
        sensor["age"] = 0
        if 0 < sensor["level"] < value:
            # Noise is often a share of the level.
            grown = min(sensor["step"] * value / sensor["level"], change / history.JUMP)
            sensor["quick"] = max(sensor["quick"], grown)
    elif EVENT < sensor["kind"] < DRIFT:
        if sensor["kind"] == BIAS:
            _relapse(sensor)
        sensor["shift"] = change = 0.0
    sensor["drifted"] *= 1 - 1 / (4 * MEMORY)
    history.learn(sensor, value, change)
    drift.learn(sensor)
    if history.awakened(sensor):
        _start_again(sensor)
        sensor["peak"], sensor["offset"], sensor["residual"] = 0.0, np.nan, 0.0
        sensor["longest"] = sensor["runs"] = 0.0
        for at in range(KIN):
            sensor["fits"][at]["count"], sensor["fits"][at]["error"] = 0, 0.0


@jit(inline=True)
def _start_again(sensor: Record) -> None:
    sensor["count"], sensor["rough"], sensor["surprise"] = -1, 0.0, 0.0
    sensor["woke"] = sensor["rebased"] = NEVER


@jit(inline=True)
def excuse(sensor: Record, value: float, renewed: int) -> None:
    """Count down the values for which a real event explains an odd level; then accept the level."""
    if renewed or not sensor["excused"]:
        sensor["excused"] = renewed
        return
    sensor["excused"] -= 1
    odd = max(abs(sensor["apart"]) / 2, 2 * history.out_of_range(sensor, value))
    if odd < 1 and sensor["moving"] == 0:
        sensor["excused"] = 0
    elif odd > 1 and sensor["excused"] == 0:
        sensor["offset"], sensor["residual"] = np.nan, 0.0
        _widen_range(sensor, value)


@jit(inline=True)
def outlasts(sensor: Record, kind: int, size: float, patience: int) -> bool:
    """Age a fault; say whether it has been steady for so long that it is the new normal."""
    if sensor["kind"] <= EVENT or (kind == DRIFT and abs(size) > 1.1 * abs(sensor["shift"])):
        sensor["age"], sensor["shift"] = 0, size
    elif kind == BIAS and sensor["age"] < WARM_UP // 2:
        sensor["shift"] = size
    sensor["age"] += 1
    if kind == DRIFT:
        sensor["drifted"] = size
    # The less likely it is to be real, the longer we wait.
    share = 3.0 if kind == NOISE else 1.0
    if kind == BIAS:
        share = 2.0 if sensor["surprise"] > GROSS else min(sensor["surprise"] / MODEST, 1.0) ** 2
    overdue = sensor["age"] > WARM_UP and sensor["age"] * sensor["pace"] > history.DAY
    return bool(kind != STUCK and (sensor["age"] > share * patience or overdue))


@jit(inline=True)
def accept(sensors: Records, row: int, kind: int, value: float) -> None:
    """Take a fault that has outlasted our patience as the new normal."""
    sensor = sensors[row]
    sensor["accepted"] = sensor["shift"]
    if kind == BIAS:
        sensor["relapses"] += HABIT * history.stepwise(sensor)
        _relapse(sensor)
    if kind == BIAS and sensor["surprise"] < MODEST / 2:
        rebase(sensor, value)
    else:
        settle(sensors, row, value)
    if kind == NOISE:
        _start_again(sensor)


@jit(inline=True)
def remember(sensor: Record, time: float, odds: float) -> None:
    """Add an outlier to the latest run of them, or begin a new run."""
    faults, sensor["tried"] = sensor["faults"], sensor["away"] + sensor["level"]
    if sensor["kind"] <= EVENT:
        for at in range(FAULTS - 1, 0, -1):
            faults[at] = faults[at - 1]
        faults[0]["since"], faults[0]["odds"] = time, 0.0
    faults[0]["until"], faults[0]["odds"] = time, max(odds, faults[0]["odds"])
