"""One test for each kind of fault. Each gives a surprise: what it measured, over its limit."""

import math

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers.default import quantities
from motewatch.outliers.default.quantities import ANGLE, BURSTY, SMOOTH
from motewatch.outliers.default.records import MOVERS, PEERS, Attribute, Sensor
from motewatch.outliers.default.thresholds import DAY, HOUR, Thresholds
from motewatch.outliers.verdicts import BIAS, DRIFT, EVENT, NOISE, SPIKE, STUCK
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records

CLIP = 2.0  # In limits: the most that one value adds to a running mean, so a spike is no noise.
NOISE_MEMORY = 8  # Readings over which roughness is averaged.
TINY = 1e-100  # Stands in for a limit of zero.


@jit(inline=True)
def odds(surprise: float) -> float:
    """The odds of a fault, whose density is flat, against a Student-t with 4 degrees of freedom.

    A surprise of 1 is 8 of its scales, and the prior makes the odds even there. They are tempered
    (to the power 2/5), since neither successive values nor attributes are independent.
    """
    return (1 + 16 * min(surprise, 1e6) ** 2) / 17


@jit(inline=True)
def tolerance(sensor: Sensor, rules: Thresholds) -> float:
    return rules.tolerance * sensor.tolerance


@jit(inline=True)
def _usual_step(sensor: Sensor, rules: Thresholds) -> float:
    """The median step, made larger while there have been too few steps to know their tail."""
    return sensor.usual.step * (1 + rules.warm_up / max(sensor.usual.changes, 1))


@jit(inline=True)
def _novice_step(sensor: Sensor, rules: Thresholds) -> float:
    """A step that cannot be ruled out in its first week. It is larger, the slower the sensor."""
    inexperience = max(1 - (sensor.seen - sensor.born) / rules.novice, 0.0) ** 2
    return (
        rules.novice_step * abs(sensor.usual.level) * math.sqrt(sensor.pace / HOUR) * inexperience
    )


@jit(inline=True)
def _is_heard(sensor: Sensor, now: float, rules: Thresholds) -> bool:
    return now - sensor.seen <= rules.stale * sensor.pace


@jit(inline=True)
def consult_peers(
    sensors: Records[Sensor], row: int, value: float, rules: Thresholds, votes: NDArray[np.float64]
) -> float:
    """Set `predicted` and `outside`. Return the part of its step that no peer's step explains."""
    sensor, reference = sensors[row], sensors[row].reference
    count, fall, rise = 0, 0.0, 0.0
    for at in range(PEERS):
        peer = reference.peers[at]
        other = sensors[peer.channel]
        if peer.channel >= 0 and other.state <= EVENT and _is_heard(other, sensor.seen, rules):
            vote, stride = peer.intercept + peer.slope * other.anomaly, other.usual.stride
            step = peer.slope * stride if abs(stride) > rules.margin * other.usual.step else 0.0
            for to in range(count):  # An insertion sort.
                votes[to], vote = min(votes[to], vote), max(votes[to], vote)
            votes[count], count, fall, rise = vote, count + 1, min(fall, step), max(rise, step)
    low = high = 0.0
    if count:
        sensor.peer_anomaly = (votes[count // 2] + votes[(count - 1) // 2]) / 2
        low, high = votes[0], votes[count - 1]
    elif reference.peers[0].channel >= 0:
        # Its band is narrow for the help of peers that are now away or faulty.
        high = 2 * rules.band * reference.anomaly_spread
        low = -high
    if count == 1:
        # Of two sensors that part, the one that keeps to its own profile is not to blame.
        low, high = min(low, 0.0), max(high, 0.0)
    sensor.sound_peers, sensor.predicted = count, value - sensor.anomaly + sensor.peer_anomaly
    beyond = sensor.anomaly - min(max(sensor.anomaly, low), high)
    sensor.outside = beyond / (reference.band * tolerance(sensor, rules))
    step = value - sensor.usual.level
    return step - min(max(step, fall), rise)


@jit(inline=True)
def jump(sensor: Sensor, value: float, step: float, waited: float, rules: Thresholds) -> float:
    """Spikes and bias: a `step` far larger than its natural ones. This also sets `limit`."""
    usual = sensor.usual
    limit = rules.margin * usual.largest_step
    if usual.changes >= quantities.FIRST_CHANGES:
        limit = max(limit, rules.jump_steps * _usual_step(sensor, rules))
    if sensor.quantity == SMOOTH:
        limit = max(limit, rules.speeding * abs(usual.stride), _novice_step(sensor, rules))
    else:
        span = rules.gross_ranges * (usual.highest - usual.lowest)
        limit = max(limit, span, rules.gross_levels * abs(usual.level))
    # Over a gap a level wanders like a random walk.
    sensor.gap = math.sqrt(waited / sensor.pace) if waited > sensor.pace > 0 else 1.0
    sensor.limit = max(limit * sensor.gap * tolerance(sensor, rules), TINY)
    # Nothing says how high a quantity goes when it is first switched on.
    unseen = usual.lowest == usual.highest == 0
    return (
        0.0 if unseen or quantities.passes_north(sensor, value, rules) else abs(step) / sensor.limit
    )


@jit(inline=True)
def dropout(sensor: Sensor, value: float, rules: Thresholds) -> float:
    """Spikes: a fall to exactly zero from far above, which is how sensors say "no reading"."""
    usual = sensor.usual
    if value != 0 or sensor.last == 0 or usual.changes < quantities.FIRST_CHANGES:
        return 0.0
    surprise = usual.nearest_zero / (rules.jump_steps * usual.step * tolerance(sensor, rules))
    usual.dropouts += surprise > 1
    turns = sensor.quantity == ANGLE or quantities.passes_north(sensor, value, rules)
    # Light and power, which range over multiples, do go to zero.
    ranges = sensor.quantity == BURSTY and usual.highest > rules.switch_ratio * usual.nearest_zero
    return 0.0 if turns or ranges or usual.dropouts > rules.habit else surprise


@jit(inline=True)
def noise(sensor: Sensor, value: float, rules: Thresholds) -> float:
    """Noise: large steps to and fro. A real change, however fast, keeps its direction."""
    usual, step = sensor.usual, value - sensor.last
    # What switches off or holds still, as a machine's power does, may go to and fro by nature.
    lively = sensor.quantity == BURSTY and usual.repeats < rules.lively and usual.lowest > 0
    if sensor.quantity != SMOOTH and not lively:
        sensor.roughness = sensor.roughness_peak = 0.0
        return 0.0
    limit = tolerance(sensor, rules) * max(
        rules.noise_steps * _usual_step(sensor, rules),
        rules.margin * usual.roughest,
        rules.noise_spread * sensor.reference.spread,
        _novice_step(sensor, rules) / 4,
        rules.burst_noise * usual.highest if lively else 0.0,
    )
    size = min(abs(step), abs(step - sensor.change))
    sensor.calm = sensor.calm + 1 if size < rules.release * limit else 0
    if sensor.state == NOISE and sensor.calm >= rules.calm:
        sensor.roughness = 0.0
    sensor.roughness += (min(size, CLIP * limit) - sensor.roughness) / NOISE_MEMORY
    sensor.roughness_peak = max(sensor.roughness_peak, sensor.roughness)
    if sensor.roughness < rules.release * sensor.roughness_peak:
        # A rough spell teaches only once it is over, or the limit would outrun a fault's onset.
        if sensor.roughness_peak < rules.near_miss * limit:
            usual.roughest = max(usual.roughest, min(sensor.roughness_peak, limit))
        sensor.roughness_peak = sensor.roughness
    return sensor.roughness / limit


@jit(inline=True)
def stuck(sensor: Sensor, value: float, waited: float, rules: Thresholds) -> float:
    """Stuck: a run of repeats that is both improbable and far longer than its longest."""
    usual, coarse = sensor.usual, sensor.usual.repeats > 1 / 2
    if value != sensor.last:
        if sensor.stuck < rules.near_miss and (coarse or not _is_at_rest(sensor, rules)):
            usual.longest_run = max(usual.longest_run, sensor.run)
        sensor.jumped = abs(value - sensor.last) > sensor.limit and sensor.state != STUCK
        sensor.run = 0
        return 0.0
    # A device that reports in a burst may not have measured again, so such repeats count less.
    interval = (sensor.seen - sensor.born) / sensor.count
    sensor.run += waited / interval if 0 < waited < interval / 2 else 1.0
    varies = sensor.quantity == SMOOTH or sensor.quantity == ANGLE
    varies |= sensor.quantity == BURSTY and (sensor.jumped or usual.repeats < rules.lively)
    rests = sensor.state <= EVENT and _is_at_rest(sensor, rules)
    if sensor.state != STUCK and (rests or not varies or not rules.stuck):
        return 0.0
    natural = rules.improbable / -math.log(min(max(usual.repeats, 1 / 32), 0.999))
    if coarse or not sensor.jumped:
        natural = max(natural, rules.stuck_runs * usual.longest_run)
    return sensor.run / (natural * tolerance(sensor, rules))


@jit(inline=True)
def _is_at_rest(sensor: Sensor, rules: Thresholds) -> bool:
    """Whether its last value is at an end of its range, as in darkness, calm or saturation."""
    usual = sensor.usual
    edge = min(rules.margin * usual.step, rules.rest_share * (usual.highest - usual.lowest))
    within = usual.lowest + edge < sensor.last < usual.highest - edge
    # Scales end at numbers that are round for the size of the steps, such as 400, 100 or 99.9.
    unit = 100.0 if usual.step > 10 else 10.0 if usual.step > 1 else 1.0
    is_round = abs(sensor.last - unit * round(sensor.last / unit)) < 0.11 or usual.repeats > 1 / 2
    return sensor.last == 0 or (is_round and not within and not sensor.jumped)


@jit(inline=True)
def drift(sensor: Sensor, rules: Thresholds) -> float:
    """Drift: a lasting departure from what every peer predicts."""
    judged = sensor.quantity == SMOOTH and sensor.usual.changes > rules.warm_up
    judged &= sensor.state <= SPIKE or sensor.state == DRIFT
    outside = min(max(sensor.outside, -CLIP), CLIP) if judged else 0.0
    weight = max(1 / rules.persistence, min(sensor.pace / DAY, 1.0))
    sensor.departure += (outside - sensor.departure) * weight
    return abs(sensor.departure)


@jit(inline=True)
def is_shared(
    sensors: Records[Sensor], named: Attribute, row: int, value: float, rules: Thresholds
) -> bool:
    """Whether it is changing fast, and enough others of its name are changing likewise."""
    sensor, moved, was_moving = sensors[row], value - sensors[row].usual.trend, sensors[row].moving
    speed = abs(moved) / (rules.fast * max(sensor.usual.swing, sensor.usual.step, TINY))
    fast = max(speed, sensor.jump) > (rules.release if was_moving else 1.0)
    sensor.moving = fast and sensor.quantity == SMOOTH
    if not sensor.moving:
        return False
    company, listed = 0, False
    # If it has left its peers, another must have too: a fault may start as the room changes.
    error = value - sensor.predicted
    explained = abs(error) <= rules.away * sensor.reference.band
    for mover in named.movers:
        other = sensors[mover]
        listed |= mover == row
        believed = other.moving and (other.state <= SPIKE or other.state == BIAS)
        if mover >= 0 and mover != row and believed and _is_heard(other, sensor.seen, rules):
            share = (other.last - other.usual.trend) / moved
            # A fault may move a sensor either way, so one that goes the other way counts double.
            company += 1 if share * rules.comparable > 1 else -2 if share < 0 else 0
            explained |= (
                other.last - other.predicted + other.offset
            ) / error * rules.comparable > 1
    if not (listed or was_moving):
        named.movers[named.next], named.next = row, (named.next + 1) % MOVERS
    enough = max(2 if named.members > 3 else 1, rules.chance_share * named.members)
    return explained and company >= min(enough, MOVERS * 3 / 4)
