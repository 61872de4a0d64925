"""Learning what is usual for a channel, and from that, what kind of quantity it measures."""

import numpy as np

from motewatch.outliers.default.records import Attribute, Extreme, Sensor, Usual
from motewatch.outliers.default.thresholds import DAY, Thresholds
from motewatch.stream.compiling import jit

QUANTITIES = ("constant", "angle", "cumulative", "switching", "bursty", "smooth")
CONSTANT, ANGLE, CUMULATIVE, SWITCHING, BURSTY, SMOOTH = range(len(QUANTITIES))

FULL_TURN, WRAP = 360.0, 60.0  # In degrees. `WRAP` is the largest step that shows an angle.
FIRST_CHANGES = 4  # The median step starts as the least of these, as a wild value spoils two.
TREND_MEMORY, STEP_MEMORY = 16, 512  # Readings over which the trend and the steps are averaged.


@jit(inline=True)
def is_young(sensor: Sensor, rules: Thresholds) -> bool:
    return sensor.seen - sensor.born < rules.seasoned


@jit(inline=True)
def classify(sensor: Sensor, rules: Thresholds) -> int:
    """The kind of quantity. Only a smooth one gets every test."""
    usual = sensor.usual
    if sensor.battery:
        return CUMULATIVE
    if usual.changes < FIRST_CHANGES:
        return SWITCHING if usual.lowest == 0 < usual.highest else CONSTANT
    if usual.wraps and usual.lowest >= 0 and usual.highest <= FULL_TURN:
        return ANGLE
    age = sensor.seen - sensor.born
    if (usual.course > rules.filling and age > DAY) or usual.direction > rules.one_way:
        return CUMULATIVE
    if 2 * usual.step >= usual.highest > usual.lowest >= 0:
        return SWITCHING
    if _is_bursty(sensor, rules):
        return BURSTY
    # The distance to a bin's contents falls steadily. A cooling room does too, but neither by a
    # good share of itself nor for over a week.
    is_no_cooling = usual.mean > rules.drained * usual.lowest > 0 or age > rules.novice
    return CUMULATIVE if usual.course < -rules.filling and is_no_cooling else SMOOTH


@jit(inline=True)
def _is_bursty(sensor: Sensor, rules: Thresholds) -> bool:
    """Whether it leaps from a floor to a multiple of it, as light, power and CO₂ do."""
    usual, floor, peak = sensor.usual, sensor.usual.lowest, sensor.usual.highest
    if floor < -peak / rules.other_order:
        return False
    height = (usual.mean - floor) / (peak - floor)
    skewed = height < rules.skew
    leaps = usual.steps.largest > (rules.burst_step if skewed else rules.leap) * peak
    rests = height < rules.clamped and usual.repeats > 1 / 2
    return (
        (leaps and peak > rules.burst_ratio * abs(floor))
        or (skewed and peak > rules.other_order * floor)
        or (rests and peak - floor > rules.jump_steps * usual.step)
        or (is_young(sensor, rules) and peak > rules.switch_ratio * floor)  # A first dawn.
        or (usual.step > rules.turbulent * usual.mean and floor >= 0)
        or usual.dropouts > rules.habit
    )


@jit(inline=True)
def is_reset(usual: Usual, value: float, rules: Thresholds) -> bool:
    """Whether a value leaps back against its course, as when a bin is emptied or a tank filled."""
    low, high = min(value, usual.level), max(value, usual.level)
    against = usual.course * np.sign(usual.level - value) > rules.heading
    return bool(against and 0 <= rules.reset_ratio * low < high)


@jit(inline=True)
def learn_from_name(sensor: Sensor, named: Attribute, value: float, rules: Thresholds) -> None:
    """Count it among its name's, and take it for bursty in its first days if several are.

    A few hours of daylight look smooth, and a site's lamps would all be faults on its first day.
    """
    named.count += 1
    weight = max(1 / named.count, min(sensor.pace / DAY, 1.0) / named.members)
    named.bursty += ((sensor.quantity == BURSTY or value == 0) - named.bursty) * weight
    named.mean += (sensor.usual.level - named.mean) * weight
    several = named.bursty > max(rules.bursty_kin, 1.5 / named.members)  # More than one.
    if several and sensor.quantity == SMOOTH and is_young(sensor, rules):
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
    if value:
        usual.nearest_zero = min(usual.nearest_zero, abs(value))
    # Switching off and on says nothing about how it moves while it is on.
    if change and value and usual.level:
        first_change = sensor.quantity == CONSTANT and usual.changes == 0
        was_on_standby = 0 < rules.switch_ratio * usual.level < value
        if first_change and sensor.count >= rules.warm_up and not was_on_standby:
            sensor.count = 0  # What it read until now may have been a placeholder.
        _learn_median_step(usual, change)
    if sensor.count < rules.warm_up:
        usual.trend = usual.daily = usual.mean = usual.lowest = usual.highest = value
        usual.swing, usual.stride, usual.variation = usual.step, 0.0, 0.0
    first, fading = 1 / (sensor.count + 1), min(sensor.pace / rules.memory, 1.0)
    weight = max(first, fading)
    # The swing is winsorised, so that one real event does not hide the next.
    swing = min(abs(value - usual.trend), 3 * max(usual.swing, usual.step))
    usual.swing += (swing - usual.swing) * max(first, 1 / STEP_MEMORY)
    usual.variation += (abs(value - usual.daily) - usual.variation) * weight
    usual.repeats += ((change == 0) - usual.repeats) * max(first, 1 / (8 * STEP_MEMORY))
    usual.mean += (value - usual.mean) * weight
    if is_reset(usual, value, rules):
        usual.recent = value
    usual.course += (np.sign(value - usual.recent) * (sensor.count > 0) - usual.course) * weight
    usual.recent += (value - usual.recent) * max(first, min(sensor.pace / rules.recent, 1.0))
    usual.trend += (value - usual.trend) / TREND_MEMORY
    usual.daily += (value - usual.daily) * max(first, min(sensor.pace / DAY, 1.0))
    usual.lowest = min(usual.lowest + (value - usual.lowest) * fading * (usual.lowest != 0), value)
    usual.highest = max(usual.highest + (value - usual.highest) * fading, value)
    usual.dropouts *= 1 - min(sensor.pace / rules.novice, 1.0)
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
def stretch(extreme: Extreme, size: float, limit: float, pace: float, rules: Thresholds) -> None:
    """Take a size. A peak teaches only once it is over, or a limit would outrun a fault's onset."""
    extreme.largest *= 1 - min(pace / rules.memory, 1.0)
    if size > max(extreme.pending, extreme.largest):
        extreme.pending, extreme.quiet = size, 0
    extreme.quiet += size < rules.release * extreme.pending
    if extreme.quiet >= rules.probation:
        if extreme.pending < rules.near_miss * limit:
            extreme.largest = max(extreme.largest, extreme.pending)
        extreme.pending, extreme.quiet = 0.0, 0
