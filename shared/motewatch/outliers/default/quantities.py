"""Learning what is usual for a channel, and from that, what kind of quantity it measures."""

from motewatch.outliers.default.records import Attribute, Sensor, Usual
from motewatch.outliers.default.thresholds import DAY, HOUR, Thresholds
from motewatch.stream.compiling import jit

QUANTITIES = ("constant", "angle", "cumulative", "switching", "bursty", "smooth")
CONSTANT, ANGLE, CUMULATIVE, SWITCHING, BURSTY, SMOOTH = range(len(QUANTITIES))

FULL_TURN, WRAP = 360.0, 60.0  # In degrees. `WRAP` is the largest step that shows an angle.
FIRST_CHANGES = 4  # The median step starts as the least of these, as a wild value spoils two.
TREND_MEMORY, STEP_MEMORY = 16, 512  # Readings over which the trend and the steps are averaged.


@jit(inline=True)
def classify(sensor: Sensor, rules: Thresholds) -> int:
    """The kind of quantity. Only a smooth one gets every test."""
    usual, reference = sensor.usual, sensor.reference
    if sensor.battery:
        return CUMULATIVE
    if usual.changes < FIRST_CHANGES:
        return SWITCHING if usual.lowest == 0 < usual.highest else CONSTANT
    if usual.wraps and usual.lowest >= 0 and usual.highest <= FULL_TURN:
        return ANGLE
    fills = usual.climb > rules.filling and sensor.seen - sensor.born > DAY
    if fills or abs(usual.direction) > rules.one_way:
        return CUMULATIVE
    if 2 * usual.step >= usual.highest > usual.lowest >= 0:
        return SWITCHING
    if reference.bursty or usual.switched > 1 / 3 or usual.dropouts > rules.habit:
        return BURSTY
    # Until the shape of its days is known, resting at zero or for long spells is the only sign.
    rests = abs(usual.lowest) < rules.rest_share * usual.highest
    rests |= usual.repeats > 1 / 2 and sensor.pace > (1 - usual.repeats) * HOUR / 6
    return BURSTY if rests and not reference.shaped else SMOOTH


@jit(inline=True)
def presume_bursty(sensor: Sensor, named: Attribute, value: float, rules: Thresholds) -> None:
    """Take a channel for bursty in its first days if several others of its name are.

    A few hours of daylight look smooth, and a site's lamps would all be faults on its first day.
    """
    named.count += 1
    weight = max(1 / named.count, min(sensor.pace / DAY, 1.0) / named.members)
    named.bursty += ((sensor.quantity == BURSTY or value == 0) - named.bursty) * weight
    several = named.bursty > max(rules.bursty_kin, 1 / named.members)
    if several and sensor.quantity == SMOOTH and sensor.seen - sensor.born < rules.seasoned:
        sensor.quantity = BURSTY


@jit(inline=True)
def passes_north(sensor: Sensor, value: float, rules: Thresholds) -> bool:
    """Whether a step across nearly a whole turn is an ordinary one the short way round."""
    usual, short_way = sensor.usual, FULL_TURN - abs(value - sensor.last)
    within = min(value, usual.lowest) >= 0 and max(value, usual.highest) <= FULL_TURN
    # A step to or from exactly zero is more often something that is switched.
    within &= usual.wraps or value * sensor.last != 0 or short_way < WRAP / 4
    return (
        within and usual.step < WRAP and 0 <= short_way < min(WRAP, rules.jump_steps * usual.step)
    )


@jit(inline=True)
def learn(sensor: Sensor, value: float, rules: Thresholds) -> None:
    """Take a trusted value."""
    usual, change = sensor.usual, value - sensor.usual.level if sensor.count else 0.0
    usual.wraps |= sensor.count > 0 and passes_north(sensor, value, rules)
    usual.repeats += ((change == 0) - usual.repeats) / min(sensor.count + 1, 8 * STEP_MEMORY)
    if value:
        usual.nearest_zero = min(usual.nearest_zero, abs(value))
    # Switching off and on says nothing about how it moves while it is on.
    if change and value and usual.level:
        if sensor.quantity == CONSTANT and usual.changes == 0 and sensor.count >= rules.warm_up:
            sensor.count = 0  # What it read until now may have been a placeholder.
        _learn_median_step(usual, change)
    if sensor.count < rules.warm_up:
        usual.trend = usual.lowest = usual.highest = value
        usual.swing, usual.stride = usual.step, 0.0
    # The swing is winsorised, so that one real event does not hide the next.
    swing = min(abs(value - usual.trend), 3 * max(usual.swing, usual.step))
    usual.swing += (swing - usual.swing) / min(sensor.count + 1, STEP_MEMORY)
    weight = max(1 / (sensor.count + 1), min(sensor.pace / rules.memory, 1.0))
    usual.climb += ((value >= usual.trend) - usual.climb) * weight
    usual.trend += (value - usual.trend) / TREND_MEMORY
    usual.lowest, usual.highest = min(usual.lowest, value), max(usual.highest, value)
    # A first dawn or dusk shows what the reference would need two days to see.
    if not sensor.reference.shaped and usual.lowest > 0:
        sensor.reference.bursty |= min(value, usual.level) > rules.burst_ratio * usual.lowest
        sensor.reference.bursty |= usual.highest > rules.switch_ratio * usual.trend
    usual.level = value


@jit(inline=True)
def _learn_median_step(usual: Usual, change: float) -> None:
    size, usual.changes = abs(change), usual.changes + 1
    usual.direction += (change / size - usual.direction) / min(usual.changes + 1, STEP_MEMORY)
    if usual.changes <= FIRST_CHANGES:
        usual.step = min(size, usual.step or size)
    else:
        # Equal factors up and down settle on the median.
        factor = 1 + 8 / min(usual.changes, STEP_MEMORY)
        usual.step = min(max(size, usual.step / factor), usual.step * factor)


@jit(inline=True)
def learn_largest_step(usual: Usual, step: float, shared: bool, rules: Thresholds) -> None:
    """Take an ordinary step. A new largest one counts if it is not undone and no fault follows."""
    net = usual.stride + step
    kept = min(abs(usual.stride), abs(net))
    if kept < abs(usual.stride) / 4 and abs(usual.stride) > usual.largest_step > 0:
        drop_pending(usual)  # That was a small spike.
    elif kept > usual.largest_step and not shared:
        usual.pending_step = max(usual.pending_step, kept)
    usual.stride = net if abs(net) < abs(step) else step
    usual.pending_age += usual.pending_step > 0
    if usual.pending_age >= rules.probation:
        usual.largest_step = max(usual.largest_step, usual.pending_step)
        usual.switched = 1.0 if usual.pending_switch else usual.switched
        drop_pending(usual)


@jit(inline=True)
def drop_pending(usual: Usual) -> None:
    usual.pending_step, usual.pending_age, usual.pending_switch = 0.0, 0, False


@jit(inline=True)
def fade(usual: Usual, seconds: float, rules: Thresholds) -> None:
    """Let its extremes fade with the time that has passed."""
    share = min(seconds / rules.memory, 1.0)
    usual.lowest += (usual.level - usual.lowest) * share * (usual.lowest != 0)
    usual.highest += (usual.level - usual.highest) * share
    usual.largest_step *= 1 - share
    usual.roughest *= 1 - share
    usual.longest_run *= 1 - share
    usual.switched *= 1 - share
    usual.dropouts *= 1 - min(seconds / rules.novice, 1.0)
