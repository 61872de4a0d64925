"""The life of a fault, as a state machine.

| From | To | When |
|---|---|---|
| any | stuck, or else noise | That test is past its limit |
| normal, drift | spike | A jump, unless it leads back to where the sensor should be |
| spike | normal | It has come back, or the jump proves real |
| spike | bias | It has stayed for `undecided` readings, and is large or its peers object |
| bias, noise, stuck | normal | The jump is undone, the steps are calm, or the value changes |
| normal | drift, and back | The departure from its peers passes its limit, and falls below half |
| bias, noise, drift | normal | No other sensor has contradicted it for `patience` readings |
"""

import math

from motewatch.outliers.default.quantities import SMOOTH, is_reset, is_young
from motewatch.outliers.default.records import Attribute, Sensor
from motewatch.outliers.default.thresholds import DAY, Thresholds
from motewatch.outliers.verdicts import BIAS, DRIFT, NOISE, NORMAL, SPIKE, STUCK
from motewatch.stream.compiling import jit

# Multiples of `patience`. Noise and drift are seldom real; a gross jump may be a sensor's move.
MOST_PATIENCE, JUMP_PATIENCE = 3.0, 2.0


@jit(inline=True)
def next_state(
    sensor: Sensor,
    named: Attribute,
    value: float,
    jumps: bool,
    noise: float,
    shared: bool,
    rules: Thresholds,
) -> int:
    """The state of a channel that is not stuck."""
    was, drift = sensor.state, abs(sensor.departure)
    if noise > (rules.release if was == NOISE else 1.0):
        return NOISE
    if was == SPIKE:
        if not jumps or (sensor.age > 0 and _proves_real(sensor, named, value, shared, rules)):
            return NORMAL
        if sensor.age + 1 < rules.undecided:
            return SPIKE
        excused = min(rules.release * sensor.band, rules.objection * sensor.peers[0].error)
        opposed = abs(value - sensor.predicted) > excused
        return BIAS if sensor.jump > rules.slight or opposed else NORMAL
    if was == BIAS:
        return NORMAL if _is_back(sensor, value) else BIAS
    if was in (NOISE, STUCK):
        return NORMAL
    if jumps:
        return NORMAL if value and _leads_back(sensor, value, rules) else SPIKE
    if was == DRIFT:
        return DRIFT if drift > rules.release else NORMAL
    return DRIFT if drift > 1 and abs(sensor.outside) > rules.release else NORMAL


@jit(inline=True)
def _proves_real(
    sensor: Sensor, named: Attribute, value: float, shared: bool, rules: Thresholds
) -> bool:
    """Whether a jump that has not come back is foreseen, shared, gliding, switched or reset."""
    usual, step, modest = sensor.usual, value - sensor.last, sensor.jump < rules.gross
    smaller, larger = min(abs(step), abs(sensor.change)), max(abs(step), abs(sensor.change))
    glides = step * sensor.change > 0 and smaller > rules.glide * abs(sensor.shift)
    quiet = rules.release * sensor.limit
    # Flicker grows and shrinks with the level, which a faulty sensor's noise does not.
    holds = larger < max(quiet * value / usual.level, rules.noise_steps * usual.step)
    # A young sensor's peers may only have been switched on at the same time.
    free = not sensor.compared or is_young(sensor, rules) or usual.lowest <= value <= usual.highest
    switches = 0 <= rules.switch_ratio * min(value, usual.level) < max(value, usual.level)
    # A reset leads back among the sensors of its name, and a fault away from them.
    homeward = (named.mean - usual.level) / sensor.shift > rules.homeward
    if holds and free and (switches or (homeward and is_reset(usual, value, rules))):
        usual.steps.largest = max(usual.steps.largest, abs(sensor.shift))
        return True
    shared &= modest or glides or larger < quiet
    foreseen = sensor.compared and abs(value - sensor.predicted) < abs(value - usual.level) / 2
    return foreseen or shared or (glides and modest) or sensor.quantity != SMOOTH


@jit(inline=True)
def _is_back(sensor: Sensor, value: float) -> bool:
    """Whether a bias has ended: by a step that undoes it, or by degrees if no peer objects."""
    undone = abs(value - sensor.last + sensor.shift) < abs(sensor.shift) / 2
    return undone or ((value - sensor.usual.level) / sensor.shift < 1 / 4 and sensor.unopposed > 0)


@jit(inline=True)
def _leads_back(sensor: Sensor, value: float, rules: Thresholds) -> bool:
    """Whether a jump brings it back to its trend or its reference, as the end of a fault does."""
    level, reference = sensor.usual.level, sensor.predicted - sensor.offset
    if abs(level - reference) < rules.away * sensor.band:
        reference = math.inf
    for home in sensor.usual.trend, reference, sensor.former:
        if abs(value - home) < abs(level - home) / 3:
            return True
    return False


@jit(inline=True)
def outlasts_patience(sensor: Sensor, value: float, rules: Thresholds) -> bool:
    """Whether a fault has gone on for long with no other sensor to contradict it."""
    opposed, share = sensor.compared, MOST_PATIENCE
    if sensor.state == BIAS:
        error = (value - sensor.predicted) * math.copysign(1, sensor.shift)
        opposed &= error > max(rules.away * sensor.band, abs(sensor.shift) / 3)
        share = min(abs(sensor.shift) / (rules.slight * sensor.limit), JUMP_PATIENCE)
    lasts = sensor.state in (BIAS, NOISE, DRIFT)
    sensor.unopposed = sensor.unopposed + 1 if lasts and not opposed else 0
    return sensor.unopposed > share * min(rules.patience, DAY / max(sensor.pace, 1.0))


@jit(inline=True)
def accept(sensor: Sensor, value: float) -> None:
    """Take its fault as the new normal."""
    usual = sensor.usual
    if sensor.state in (STUCK, NOISE):
        sensor.count = usual.changes = 0  # Its steps are learned again.
        sensor.roughness = usual.step = 0.0
    elif sensor.band < math.inf:
        _move_offset(sensor, value - sensor.predicted)
    if sensor.state == BIAS:
        # Its range moves with it, or the two levels together would look like bursts.
        usual.lowest += value - usual.level
        usual.highest += value - usual.level
    sensor.state, sensor.former, sensor.departure = NORMAL, usual.level, 0.0
    usual.level = usual.trend = usual.daily = value


@jit(inline=True)
def follow_real_change(sensor: Sensor, value: float, shared: bool, rules: Thresholds) -> None:
    """Accept a departure from its peers that other sensors share, and the way back from one."""
    error = value - sensor.predicted
    if abs(error) > rules.away * sensor.band:
        if shared:
            _move_offset(sensor, error - sensor.departure * sensor.band)  # A drift stays a drift.
        elif error * sensor.offset < 0:
            _move_offset(sensor, -sensor.offset if abs(error) > abs(sensor.offset) else error)


@jit(inline=True)
def _move_offset(sensor: Sensor, by: float) -> None:
    sensor.offset, sensor.predicted = sensor.offset + by, sensor.predicted + by
    sensor.anomaly, sensor.outside = sensor.anomaly - by, 0.0
