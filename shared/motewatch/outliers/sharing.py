"""Whether a change is shared by other nodes, which makes it a real event and no fault."""

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers.history import LOUD, grain, median
from motewatch.outliers.neighbours import present
from motewatch.outliers.records import MOVERS
from motewatch.outliers.verdicts import BIAS, EVENT
from motewatch.stream.compiling import Record, Records, jit

FAST = 5.0
"""In mean distances from the trend: a change that others may share."""
TOGETHER, AT_ONCE = 20.0, 2.0
"""In paces: how close the starts of gradual changes, and of abrupt ones, are if one cause."""
SETTLING = 64.0
"""In paces: how long a first sign of drift must wait after a fast change. Drift is in no hurry."""
YOUNG = 4
"""Values for which a fault may still turn out to be the start of an event."""


@jit(inline=True)
def stir(sensor: Record, pool: Record, row: int, value: float, now: float) -> None:
    """Note whether it is changing much faster than it usually does, and since when."""
    away = value - sensor["trend"]
    speed, sign = abs(away) / (FAST * max(sensor["swing"], grain(sensor))), 1 if away > 0 else -1
    if speed > 1 and sensor["moving"] != sign:
        sensor["moving"], sensor["began"] = sign, now
        for at in range(MOVERS):
            if pool["movers"][at] == row:
                pool["movers"][at] = -1
        pool["movers"][pool["next"]] = row
        pool["next"] = (pool["next"] + 1) % MOVERS
    elif speed < 0.5:
        sensor["moving"] = 0


@jit(inline=True)
def undecided(sensors: Records, sensor: Record, now: float) -> bool:
    """Whether it or its witness began to move so lately that this may well be an event."""
    began = sensor["began"]
    if sensor["witness"] >= 0:
        began = max(began, sensors[sensor["witness"]]["began"])
    return bool(now - began < (TOGETHER if sensor["drifted"] else SETTLING) * sensor["pace"])


@jit(inline=True)
def notable(sensor: Record, value: float) -> bool:
    """Whether a shared change is worth reporting, beside what the attribute does every day."""
    return bool(abs(value - sensor["trend"]) > sensor["spread"] / 4)


@jit(inline=True)
def strength(sensor: Record, value: float, now: float) -> float:
    """How far a new, fast change has taken it, in ordinary steps, which makes units comparable."""
    if sensor["moving"] == 0 or now - sensor["began"] > TOGETHER * sensor["pace"]:
        return 0.0
    return float(abs(value - sensor["trend"]) / grain(sensor))


@jit(inline=True)
def swept(sensors: Records, sensor: Record, now: float) -> bool:
    """Whether most of its neighbours have just jumped the same way, and none the other."""
    count = alike = 0
    for row in sensor["near"]:
        other = sensors[row]
        if row >= 0 and present(other, now):
            count += 1
            if other["surprise"] > 0.3 and abs(other["change"]) > abs(other["away"]) / 4:
                alike += 1 if other["away"] * sensor["away"] > 0 else -2
    return alike >= 2 and 2 * alike >= count


@jit(inline=True)
def followed(sensors: Records, sensor: Record, now: float) -> bool:
    """Whether many neighbours have by now taken a step like its bias: the sun clears a ridge."""
    count = alike = 0
    for row in sensor["near"]:
        other = sensors[row]
        if row >= 0 and present(other, now):
            count += 1
            lasting = other["kind"] == BIAS or (other["kind"] <= EVENT and other["excused"] > 0)
            if lasting and abs(sensor["shift"]) < 4 * abs(other["shift"]):
                alike += 1 if other["shift"] * sensor["shift"] > 0 else -2
    return alike >= 3 and 3 * alike >= count


@jit(inline=True)
def restless(
    sensors: Records, sensor: Record, value: float, now: float, scratch: NDArray[np.float64]
) -> bool:
    """Whether its step is ordinary beside its sound neighbours', whose size it then learns."""
    count, step = 0, abs(value - sensor["last"])
    for row in sensor["near"]:
        other = sensors[row]
        if row >= 0 and other["kind"] <= EVENT and present(other, now):
            # Any one step may be small by chance.
            scratch[count] = max(abs(other["change"]), other["step"])
            count += 1
    theirs = median(scratch, count) if count >= 3 else 0.0
    if step >= LOUD * theirs:
        return False
    sensor["step"] = max(sensor["step"], min(theirs, step))
    return True


@jit(inline=True)
def _company(
    sensors: Records, row: int, others: NDArray[np.int32], abrupt: bool, now: float
) -> int:
    sensor, count = sensors[row], 0
    for at in others:
        other = sensors[at]
        if at < 0 or at == row or other["moving"] == 0 or not present(other, now):
            continue
        apart, pace = abs(other["began"] - sensor["began"]), max(sensor["pace"], other["pace"])
        alike = other["moving"] == sensor["moving"]
        if not abrupt:
            count += alike and apart <= TOGETHER * pace and other["kind"] <= EVENT
        elif apart <= AT_ONCE * pace and (other["kind"] == BIAS or other["kind"] <= EVENT):
            count += 1 if alike else -2
    return count


@jit(inline=True)
def shared(sensors: Records, pool: Record, row: int, abrupt: bool, now: float) -> bool:
    """Whether others began to move the same way at the same time.

    Two neighbours are enough, or one on a tiny site. Strangers must be more, the larger the site,
    to rule out chance; and far more for a jump, which is how most faults begin, unless some of
    them are already known to have jumped in an event.
    """
    sensor = sensors[row]
    if sensor["moving"] == 0 or (abrupt and now - sensor["began"] > YOUNG * sensor["pace"]):
        return False
    enough = 2 if pool["members"] > 3 else 1
    if _company(sensors, row, sensor["near"], abrupt, now) >= enough:
        return True
    enough = min(max(enough, pool["members"] // (3 if abrupt else 20)), MOVERS * 3 // 4)
    company = _company(sensors, row, pool["movers"], abrupt, now)
    return bool(company >= enough or (company >= 3 and _in_event(sensors, pool) >= 3))


@jit(inline=True)
def _in_event(sensors: Records, pool: Record) -> int:
    """How many of the last to move have jumped, and been believed."""
    count = 0
    for row in pool["movers"]:
        other = sensors[row]
        sudden = abs(other["level"] - other["trend"]) > abs(other["accepted"]) / 2 > 0
        count += row >= 0 and other["kind"] == EVENT and sudden
    return count
