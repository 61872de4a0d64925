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

from motewatch.outliers.default import evidence
from motewatch.outliers.default.quantities import SMOOTH
from motewatch.outliers.default.records import Sensor
from motewatch.outliers.default.thresholds import DAY, Thresholds
from motewatch.outliers.verdicts import BIAS, DRIFT, NOISE, NORMAL, SPIKE, STUCK
from motewatch.stream.compiling import jit

# Multiples of `patience`. Noise and drift are seldom real; a gross jump may be a sensor's move.
MOST_PATIENCE, JUMP_PATIENCE = 3.0, 2.0


@jit(inline=True)
def next_state(
    sensor: Sensor, value: float, jumps: bool, noise: float, shared: bool, rules: Thresholds
) -> int:
    was, drift = sensor.state, abs(sensor.departure)
    if sensor.stuck > 1:
        return STUCK
    if noise > (rules.release if was == NOISE else 1.0):
        return NOISE
    if was == SPIKE:
        if not jumps or (sensor.age > 0 and _proves_real(sensor, value, shared, rules)):
            return NORMAL
        if sensor.age + 1 < rules.undecided:
            return SPIKE
        return BIAS if sensor.jump > rules.slight or abs(sensor.outside) > rules.release else NORMAL
    if was == BIAS:
        # Slow neighbours may report a shared jump a few readings late.
        joined = shared and sensor.age < rules.warm_up / 2 and sensor.jump < rules.gross
        return NORMAL if joined or _is_back(sensor, value) else BIAS
    if was in (NOISE, STUCK):
        return NORMAL
    if jumps:
        return NORMAL if value and _leads_back(sensor, value, rules) else SPIKE
    if was == DRIFT:
        return DRIFT if drift > rules.release else NORMAL
    return DRIFT if drift > 1 and abs(sensor.outside) > rules.release else NORMAL


@jit(inline=True)
def _proves_real(sensor: Sensor, value: float, shared: bool, rules: Thresholds) -> bool:
    """Whether a jump that has not come back is shared, glides on, or is something switched.

    If so, its size is put on probation as the channel's largest natural step.
    """
    usual, step, modest = sensor.usual, value - sensor.last, sensor.jump < rules.gross
    smaller, larger = min(abs(step), abs(sensor.change)), max(abs(step), abs(sensor.change))
    glides = step * sensor.change > 0 and smaller > rules.glide * abs(sensor.shift)
    holds = larger < abs(value - usual.level) / 4
    lower, higher = min(value, usual.level), max(value, usual.level)
    switches = holds and 0 <= rules.switch_ratio * lower < higher
    # A bin that has been filling, or has been as low before, is emptied whatever its peers do.
    empties = value < usual.level and (value >= usual.lowest or usual.climb > 3 / 4)
    # Peers that were found in its first days may only have been switched on at the same time.
    free = empties or sensor.reference.peers[0].channel < 0 or not sensor.reference.shaped
    shared &= modest or glides or larger < rules.release * sensor.limit
    # In its first days even a gross glide may be real: a room's first crowd dwarfs a night's CO₂.
    glides &= modest or not sensor.reference.shaped
    if shared or glides or (switches and free) or sensor.quantity != SMOOTH:
        # Its own limit need not allow for a step that others will explain again.
        if switches or not shared or higher > 1.5 * lower >= 0:
            size = abs(sensor.shift) if switches else min(abs(sensor.shift), sensor.limit)
            usual.pending_step = max(usual.pending_step, size)
        usual.pending_switch |= switches
        return True
    return False


@jit(inline=True)
def _is_back(sensor: Sensor, value: float) -> bool:
    """Whether a bias has ended: by a step that undoes it, or by degrees if no peer objects."""
    undone = abs(value - sensor.last + sensor.shift) < abs(sensor.shift) / 2
    return undone or ((value - sensor.usual.level) / sensor.shift < 1 / 4 and sensor.unopposed > 0)


@jit(inline=True)
def _leads_back(sensor: Sensor, value: float, rules: Thresholds) -> bool:
    """Whether a jump brings it back to its trend or its reference, as the end of a fault does."""
    reference = sensor.predicted - sensor.offset
    if abs(sensor.usual.level - reference) < rules.away * sensor.reference.band:
        reference = math.inf
    for home in sensor.usual.trend, reference, sensor.former:
        if abs(value - home) < abs(sensor.usual.level - home) / 3:
            return True
    return False


@jit(inline=True)
def outlasts_patience(sensor: Sensor, value: float, rules: Thresholds) -> bool:
    """Whether a fault has gone on for long with no other sensor to contradict it."""
    band = sensor.reference.band * evidence.tolerance(sensor, rules)
    opposed, share = sensor.sound_peers > 0, MOST_PATIENCE
    if sensor.state == BIAS:
        error = (value - sensor.predicted) * math.copysign(1, sensor.shift)
        opposed &= error > max(rules.away * band, abs(sensor.shift) / 3)
        share = min(share * (sensor.shift / sensor.limit / rules.gross) ** 2, JUMP_PATIENCE)
    elif sensor.state == DRIFT:
        opposed = sensor.reference.peers[0].channel >= 0
    lasts = sensor.state in (BIAS, NOISE, DRIFT)
    sensor.unopposed = sensor.unopposed + 1 if lasts and not opposed else 0
    return sensor.unopposed > share * min(rules.patience, DAY / max(sensor.pace, 1.0))


@jit(inline=True)
def accept(sensor: Sensor, value: float) -> None:
    """Take its fault as the new normal."""
    usual = sensor.usual
    if sensor.state == BIAS and sensor.quantity == SMOOTH:
        # Its range moves with it, or the two levels together would look like bursts.
        usual.lowest += value - usual.level
        usual.highest += value - usual.level
    if sensor.state in (STUCK, NOISE):
        sensor.count = usual.changes = 0  # Its steps are learned again.
        sensor.roughness = usual.step = 0.0
    elif sensor.reference.band < math.inf:
        _move_offset(sensor, value - sensor.predicted)
    sensor.state, sensor.former, usual.level, usual.trend = NORMAL, usual.level, value, value


@jit(inline=True)
def follow_real_change(sensor: Sensor, value: float, shared: bool, rules: Thresholds) -> None:
    """Accept a departure from its peers that is not its own doing, and the way back from one.

    It may have shared a real change with other sensors, or stood still while its reference moved.
    """
    error = value - sensor.predicted
    refitted = sensor.reference.agreed and abs(sensor.outside) > rules.release and sensor.jump <= 1
    if abs(error) > rules.away * sensor.reference.band:
        if shared or refitted:
            _move_offset(sensor, error)
        elif error * sensor.offset < 0:
            _move_offset(sensor, -sensor.offset if abs(error) > abs(sensor.offset) else error)


@jit(inline=True)
def _move_offset(sensor: Sensor, by: float) -> None:
    sensor.offset, sensor.predicted = sensor.offset + by, sensor.predicted + by
    sensor.anomaly, sensor.outside, sensor.departure = sensor.anomaly - by, 0.0, 0.0
