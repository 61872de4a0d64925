"""The default method's kernel: weigh the evidence on each value, and name its fault."""

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers import drift, faults, history, neighbours, sharing
from motewatch.outliers.records import WARM_UP
from motewatch.outliers.verdicts import BIAS, DRIFT, EVENT, NOISE, NORMAL, SPIKE, STUCK
from motewatch.stream.compiling import Record, Records, jit

ABETTING = 0.6
"""The surprise from which a jump counts against the other values of its reading."""
VOUCHED = 3.0
"""How much larger a step may be when another attribute of the node confirms it."""
UNLIKELY = 0.5
"""The odds, or the surprise, that are left when there is a better explanation than a fault."""
"""What follows in a record is read only during its warm-up."""


@jit(inline=True)
def odds_of(surprise: float) -> float:
    """Of a fault, whose density is flat, against a Student-t with 4 degrees of freedom.

    A surprise of 1 is 8 of its scales, and the prior makes the odds even there. They are tempered
    (to the power 2/5), since neither successive values nor attributes are independent.
    """
    return (1 + 16 * surprise**2) / 17


@jit(inline=True)
def _abetting(sensor: Record) -> float:
    """The factor by which its jump raises the odds on the rest of its reading."""
    factor = odds_of(sensor["surprise"]) / odds_of(ABETTING)
    return max(factor, 1.0) if sensor["kind"] <= SPIKE else 1.0


@jit(inline=True)
def _jump(sensor: Record, fused: float) -> float:
    """The odds that it is not where it should be, given the fault that it had."""
    surprise = sensor["surprise"]
    if sensor["kind"] == BIAS:
        mended = abs(sensor["away"]) < abs(sensor["before"]) / 4
        return odds_of(0.0 if mended else 1.5 * surprise)
    if sensor["kind"] == NOISE or sensor["kind"] == STUCK:
        # The truth has wandered meanwhile.
        return odds_of(surprise / sensor["age"] ** 0.5)
    others = min(fused / _abetting(sensor), 1e3)
    return odds_of(surprise) * (others if surprise > ABETTING else 1.0)


@jit(inline=True)
def _judge(
    sensors: Records,
    pool: Record,
    options: Record,
    line: Record,
    fused: float,
    scratch: NDArray[np.float64],
) -> None:
    row, value, now = line["channel"], line["value"], line["elapsed"]
    sensor, tolerance = sensors[row], options["tolerance"] * sensors[row]["tolerance"]
    was, line["expected"] = sensor["kind"], sensor["level"]

    # A fault that is under way needs less evidence to go on than to begin.
    stuck = history.stuck(sensor, value) * options["stuck"] / tolerance
    noise = history.noise(sensor, value, tolerance * (VOUCHED if sensor["vouched"] else 1.0))
    if was == NOISE:
        noise *= 2
    elif (
        noise > 1
        and history.outgrown(sensor)
        and sharing.restless(sensors, sensor, value, now, scratch)
    ):
        noise = sensor["rough"] = 0.0
    jump, steady = _jump(sensor, fused), faults.steady(sensor)
    if jump > 1 and faults.recover(sensors, row, value):
        jump = UNLIKELY
    natural = jump > 1 and faults.natural(sensor)

    shared = jump > 1 and was <= SPIKE and sharing.swept(sensors, sensor, now)
    if jump <= 1 or steady or shared:
        sharing.stir(sensor, pool, row, value, now)
        if not shared and (was <= EVENT or sensor["age"] < sharing.YOUNG):
            shared = sharing.shared(sensors, pool, row, jump > 1 and not natural, now)

    lasting = jump > 1 and was == BIAS and sensor["age"] > WARM_UP // 2
    if lasting and sharing.followed(sensors, sensor, now):
        shared, sensor["peak"] = True, max(sensor["peak"], abs(sensor["away"]))

    slow = 0.0
    if jump <= 1 and max(noise, stuck) <= 1:
        if SPIKE < was < DRIFT:
            faults.rebase(sensor, value)
        slow = 0.0 if sensor["excused"] else history.out_of_range(sensor, value)
        slow = max(slow, drift.surprise(sensors, sensor, value, scratch)) / tolerance
        if shared or (was != DRIFT and sharing.undecided(sensors, sensor, now)):
            slow = min(slow, UNLIKELY)
        elif was == DRIFT:
            slow *= 1.25

    odds = max(
        UNLIKELY if jump > 1 and (shared or natural) else jump, odds_of(max(stuck, noise, slow))
    )
    if odds <= 1:
        kind = EVENT if shared and sharing.notable(sensor, value) else NORMAL
    elif max(stuck, noise) > 1:
        kind = STUCK if stuck > 1 else NOISE
        if kind == STUCK and sensor["steps"] == 0:
            line["expected"] = sensor["field"]  # It has no sound past to carry forward.
    elif jump > 1:
        kind = BIAS if steady else SPIKE
    else:
        kind, sensor["level"], line["expected"] = DRIFT, value, drift.expected(sensor, value)

    if kind <= EVENT:
        line["strength"] = sharing.strength(sensor, value, now)
        faults.trust(sensor, value, jump > 1)
        faults.excuse(sensor, value, options["patience"] if shared else 0)
        neighbours.seek(sensors, pool, row, now)
    elif faults.outlasts(sensor, kind, value - line["expected"], options["patience"]):
        faults.accept(sensors, row, kind, value)
        kind, odds = NORMAL, UNLIKELY
    else:
        faults.remember(sensor, line["time"], odds)
    sensor["kind"] = line["kind"] = kind
    line["score"] = odds / (1 + odds)


@jit(inline=True)
def _measure(
    sensors: Records, line: Record, tolerance: float, scratch: NDArray[np.float64]
) -> None:
    """Note how far a value is from where it should be."""
    sensor = sensors[line["channel"]]
    field = sensor["field"]
    neighbours.consult(sensors, sensor, line["elapsed"], scratch)
    if SPIKE < sensor["kind"] < DRIFT and not np.isnan(sensor["field"] - field):
        sensor["level"] += sensor["field"] - field
    limit = history.jump_limit(sensor, line["time"] - sensor["time"]) * tolerance
    sensor["before"] = sensor["last"] - sensor["level"]
    sensor["away"] = line["value"] - sensor["level"]
    sensor["surprise"] = min(abs(sensor["away"]) / (limit * sensor["tolerance"]), 1e5)


@jit()
def judge(
    sensors: Records,
    pools: Records,
    options: Records,
    lines: Records,
    scratch: NDArray[np.float64],
) -> None:
    """Fill in each line's verdict, and learn from it. A reading's lines are judged together."""
    start = end = 0
    while start < len(lines):
        while end < len(lines) and lines[end]["row"] == lines[start]["row"]:
            line = lines[end]
            sensor, end = sensors[line["channel"]], end + 1
            pools[line["attribute"]]["members"] += sensor["attribute"] < 0
            sensor["attribute"], sensor["pace"] = line["attribute"], line["pace"]
            if sensor["count"] >= WARM_UP:
                _measure(sensors, line, options[0]["tolerance"], scratch)
        fused = 1.0
        for at in range(start, end):
            sensor = sensors[lines[at]["channel"]]
            sensor["vouched"] = sensor["kind"] <= SPIKE and drift.vouched(sensors, sensor)
            sensor["surprise"] /= VOUCHED if sensor["vouched"] else 1.0
            fused = min(fused * _abetting(sensor), 1e100)
        for at in range(start, end):
            line = lines[at]
            sensor, pool = sensors[line["channel"]], pools[line["attribute"]]
            pool["rounds"] += 1 / pool["members"]
            if sensor["count"] >= WARM_UP:
                _judge(sensors, pool, options[0], line, fused, scratch)
            else:
                history.warm(sensor, line["value"], scratch)
                for other in range(start, end):
                    if other != at:
                        drift.adopt(sensor, lines[other]["channel"])
            sensor["change"], sensor["last"] = line["value"] - sensor["last"], line["value"]
            sensor["seen"], sensor["time"] = line["elapsed"], line["time"]
            sensor["count"] += 1
        start = end
