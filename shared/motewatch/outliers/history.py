"""Evidence from a channel's own history: jumps, noise, repeats and range.

Each test gives a surprise, where 1 is its threshold.
"""

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers.records import MEMORY, WARM_UP
from motewatch.outliers.verdicts import EVENT, SPIKE, STUCK
from motewatch.stream.compiling import Record, jit

JUMP = 8.0
"""In median steps: 5.4 σ if they are Gaussian. Heavier tails are learned as `peak`."""
LOUD = 5.0
"""In median steps: a step that may be noise."""
ROUGH = 4.0
"""Such steps, to and fro, that make noise."""
IMPROBABLE = 25.0
"""In nats: a run of repeats that is stuck. Repeats cluster, so this is far beyond chance."""
RANGE = 12.0
"""In mean distances from the long-term mean."""
AWAKE = 4
"""First steps, in quick succession, that no switch would take."""
DAY = 86_400.0


@jit(inline=True)
def median(values: NDArray[np.float64], count: int) -> float:
    """Of the first `count` values, which it sorts: by insertion, with no branch to mispredict."""
    for at in range(1, count):
        value = values[at]
        for to in range(at):
            values[to], value = min(values[to], value), max(values[to], value)
        values[at] = value
    return float(values[count // 2] + values[(count - 1) // 2]) / 2


@jit(inline=True)
def half_range(ordered: NDArray[np.float64], count: int) -> float:
    """Of the first `count` values; of six or more, without the two extremes."""
    return float(ordered[count - 1 - count // 6] - ordered[count // 6]) / 2


@jit(inline=True)
def wild(value: float, middle: float, spread: float) -> bool:
    """A sentinel such as 327.67 or -999 is far from a median for both its size and its spread."""
    return abs(value - middle) > max(30 * spread, max(2 * abs(middle), 1.0))


@jit(inline=True)
def _tame(sensor: Record, scratch: NDArray[np.float64]) -> None:
    """Drop the wild early values. On a steady channel they would be its only steps."""
    early = sensor["early"]
    for at in range(WARM_UP):
        scratch[at] = early[at]
    middle = median(scratch, len(early))
    for at in range(WARM_UP):
        scratch[at] = abs(early[at] - middle)
    spread = median(scratch, len(early))
    for at in range(WARM_UP):
        if wild(early[at], middle, spread):
            sensor["tried"], early[at] = early[at], middle


@jit(inline=True)
def warm(sensor: Record, value: float, scratch: NDArray[np.float64]) -> None:
    """Collect the first values; then start from their medians, which wild ones cannot move."""
    early = sensor["early"]
    early[sensor["count"]] = value
    if sensor["count"] < WARM_UP - 1:
        return
    _tame(sensor, scratch)
    steps, rises = 0, 0
    for at in range(1, WARM_UP):
        if early[at] != early[at - 1]:
            scratch[steps] = abs(early[at] - early[at - 1])
            steps, rises = steps + 1, rises + (early[at] > early[at - 1])
    sensor["steps"], sensor["repeats"] = steps, 1 - steps / (WARM_UP - 1)
    sensor["direction"] = (2 * rises - steps) / (steps + 1)
    usual = median(scratch, steps) if steps else 0.0
    # Each wild value spoils two steps. The lower quartile, half a Gaussian's median, bears more.
    sensor["step"] = sensor["quick"] = min(usual, 3 * scratch[steps // 4]) if steps else 0.0
    sensor["swing"] = sensor["spread"] = sensor["misfit"] = sensor["step"]
    if one_way(sensor):
        sensor["swing"] *= 16  # As far as its trend will lag.
    sensor["peak"] = _steepest(early)
    _place(sensor, scratch)


@jit(inline=True)
def _steepest(values: NDArray[np.float64]) -> float:
    """The largest step that is kept up three times running, as by a dawn and by no spike."""
    steepest = 0.0
    for at in range(3, len(values)):
        least, most = np.inf, -np.inf
        for to in range(at - 2, at + 1):
            step = values[to] - values[to - 1]
            least, most = min(least, step), max(most, step)
        steepest = max(steepest, least, -most)
    return steepest


@jit(inline=True)
def _place(sensor: Record, scratch: NDArray[np.float64]) -> None:
    """Find its first level. The median of the last five values bears two spikes, but on a slope it
    lags by two steps, so those are then taken if they are natural."""
    last = sensor["early"][-5:]
    for at in range(len(last)):
        scratch[at] = last[at]
    level = sensor["level"] = sensor["smooth"] = sensor["trend"] = median(scratch, len(last))
    sensor["mean"] = sensor["low"] = sensor["high"] = level
    for value in last[-2:]:
        if sensor["steps"] and abs(value - sensor["level"]) < jump_limit(sensor, 0.0):
            sensor["level"] = value


@jit(inline=True)
def stepwise(sensor: Record) -> bool:
    """Whether it mostly repeats itself, as coarse, cached and switched values do."""
    return bool(sensor["repeats"] > 0.5)


@jit(inline=True)
def one_way(sensor: Record) -> bool:
    """Whether it only rises or only falls, like a meter: then it has no range and no offset."""
    return bool(abs(sensor["direction"]) > 0.9)


@jit(inline=True)
def awakened(sensor: Record) -> bool:
    """Whether it had never changed and now keeps changing: its first value was a placeholder."""
    return bool(sensor["steps"] == AWAKE and sensor["count"] - sensor["woke"] < 2 * AWAKE)


@jit(inline=True)
def grain(sensor: Record) -> float:
    """The size of an ordinary step."""
    if sensor["steps"] == 0:
        # It has never changed. A switch that flips, or a setting that is altered, is no fault.
        return float(max(abs(sensor["level"]), 1.0)) / JUMP
    usual = max(sensor["step"], 0.75 * sensor["quick"]) * max(1 - sensor["repeats"], 0.25) ** 0.5
    # A few steps cannot show how heavy the tail is.
    return float(usual * (1 + WARM_UP / sensor["steps"]))


@jit(inline=True)
def peak(sensor: Record) -> float:
    return float(max(sensor["peak"], sensor["their_peak"]))


@jit(inline=True)
def jump_limit(sensor: Record, waited: float) -> float:
    """The largest natural step. It widens during a fast change, and after a gap."""
    limit = max(JUMP * grain(sensor), 2 * peak(sensor), sensor["spread"] / 16)
    if sensor["kind"] <= SPIKE:
        limit = max(limit, 1.25 * abs(sensor["level"] - sensor["trend"]))
    paces = waited / sensor["pace"] if sensor["pace"] > 0 else 1.0
    # Over a gap a level wanders like a random walk, and also follows its trend.
    wander = limit * max(paces, 1.0) ** 0.5
    return float(max(wander, abs(sensor["level"] - sensor["trend"]) * paces / 8, 1e-150))


@jit(inline=True)
def noise(sensor: Record, value: float, tolerance: float) -> float:
    """Large steps that keep turning back. A real change, however fast, keeps its direction."""
    usual = sensor["step"] * (1 + 8 / sensor["steps"]) if sensor["steps"] else grain(sensor)
    loud = max(LOUD * usual, peak(sensor) * (2 if stepwise(sensor) else 0.6))
    change = value - sensor["last"]
    size = abs(change) / (loud * tolerance)
    # Roughly the log-likelihood ratio of noise, with what a single spike can add kept small.
    gain = -2.5 if size < 0.15 else -1.25 if size < 0.4 else -0.1
    if size > 1:
        gain = 1.0 if change * sensor["change"] < 0 else 0.0
    sensor["rough"] = min(max(sensor["rough"] + gain, 0.0), 3 * ROUGH)
    return float(sensor["rough"]) / ROUGH


@jit(inline=True)
def outgrown(sensor: Record) -> bool:
    """Whether its steps may have been learned at a far lower level, as light's are before its first
    dawn. Noise is often a share of the level, so that ordinary steps would now be loud."""
    return bool(not _seasoned(sensor) and 0 < LOUD * sensor["low"] < sensor["level"])


@jit(inline=True)
def _seasoned(sensor: Record) -> bool:
    """Whether it has seen the daily cycle twice."""
    return bool(sensor["count"] * sensor["pace"] >= 2 * DAY)


@jit(inline=True)
def _at_rest(sensor: Record, value: float) -> bool:
    """Whether this is a natural end of its scale: darkness, calm, 100 %."""
    at_end = value <= sensor["low"] or value >= sensor["high"]
    return bool(value == 0 or (at_end and value == np.floor(value)))


@jit(inline=True)
def stuck(sensor: Record, value: float) -> float:
    """How improbable the run of repeats is that `value` continues."""
    if value != sensor["last"]:
        if sensor["kind"] != STUCK:
            sensor["longest"] = max(sensor["longest"] * (1 - 1 / (32 * MEMORY)), sensor["run"])
            sensor["runs"] += (sensor["run"] - sensor["runs"]) / 4
        sensor["run"], sensor["jumped"] = 0, sensor["surprise"] > 1 and sensor["kind"] != STUCK
        return 0.0
    sensor["run"] += 1
    chance = max(sensor["repeats"], sensor["runs"] / (sensor["runs"] + 1), 1 / 32)
    if sensor["steps"] == 0 and sensor["lively"] and value != 0:
        chance = 0.5  # It has never changed, so only its neighbours can say that it should.
    elif stepwise(sensor) or (_at_rest(sensor, value) and sensor["kind"] <= EVENT):
        return 0.0
    longest = max(sensor["longest"], sensor["their_longest"])
    surprise = sensor["run"] * min(-np.log(chance) / IMPROBABLE, 1 / (3 * longest + 1))
    return float(surprise) * (3 if sensor["jumped"] else 1)


@jit(inline=True)
def out_of_range(sensor: Record, value: float) -> float:
    """A range means little until it has seen the daily cycle twice."""
    if not _seasoned(sensor) or one_way(sensor):
        return 0.0
    spread = max(sensor["spread"], grain(sensor), peak(sensor))
    return float(abs(value - sensor["mean"]) / (RANGE * spread))


@jit(inline=True)
def _learn_step(sensor: Record, change: float) -> None:
    size = abs(change)
    # A step that is undone at once may have been a small spike.
    kept = min(abs(sensor["stride"]), abs(sensor["stride"] + change))
    sensor["peak"] *= 1 - 1 / min(sensor["count"], 8 * MEMORY)
    net = sensor["stride"] + change
    sensor["stride"] = net if abs(net) < size else change
    if size:
        sensor["quick"] = min(max(size, sensor["quick"] / 1.15), sensor["quick"] * 1.15)
    if sensor["rough"] >= 1:
        return
    if kept > sensor["peak"]:
        most = (3 if stepwise(sensor) else 1.25) * max(sensor["peak"], 4 * grain(sensor))
        if not (stepwise(sensor) or sensor["relapses"] > 1):
            # Without a ceiling, frequent spikes that came in pairs would in time hide all others.
            most = min(most, 1.5 * JUMP * grain(sensor))
        sensor["peak"] = max(sensor["peak"], min(kept, most))
    if size == 0:
        return
    if sensor["steps"] == 0:
        sensor["step"] = sensor["quick"] = size
        sensor["woke"] = sensor["count"]
    sensor["steps"] += 1
    sensor["direction"] += (change / size - sensor["direction"]) / min(sensor["steps"], MEMORY)
    # Noise may grow with the level, so keep up while that is on the move.
    hurried = abs(sensor["level"] - sensor["trend"]) > 4 * sensor["step"]
    factor = 1 + max(4 / sensor["steps"], (32 if hurried else 8) / MEMORY)
    # Equal factors up and down settle on the median.
    sensor["step"] = min(max(size, sensor["step"] / factor), sensor["step"] * factor)


@jit(inline=True)
def learn(sensor: Record, value: float, change: float) -> None:
    """Take a trusted value. Scales are winsorised, so that a fault's onset cannot inflate them."""
    _learn_step(sensor, change)
    count, usual = sensor["count"], grain(sensor) if sensor["steps"] else 0.0
    sensor["repeats"] += ((sensor["run"] > 0) - sensor["repeats"]) / min(count, 8 * MEMORY)
    swing = min(abs(value - sensor["trend"]), 3 * max(sensor["swing"], usual))
    sensor["swing"] += (swing - sensor["swing"]) / min(count, MEMORY)
    sensor["trend"] += (value - sensor["trend"]) / 16
    reach, slow = 4 * max(sensor["spread"], usual), 1 / min(count, 32 * MEMORY)
    away = min(max(value - sensor["mean"], -reach), reach)
    sensor["mean"] += away * slow
    sensor["spread"] += (abs(away) - sensor["spread"]) * slow
    sensor["low"], sensor["high"] = min(sensor["low"], value), max(sensor["high"], value)
    sensor["relapses"] *= 1 - 1 / (4 * MEMORY)
    sensor["level"] = value
