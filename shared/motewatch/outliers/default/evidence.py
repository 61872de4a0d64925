"""One test for each kind of fault. Each gives a surprise: what it measured, over its limit."""

import math

from motewatch.outliers.default import quantities
from motewatch.outliers.default.quantities import ANGLE, BURSTY, FIRST_CHANGES, SMOOTH
from motewatch.outliers.default.records import MOVERS, Attribute, Sensor
from motewatch.outliers.default.thresholds import HOUR, Thresholds
from motewatch.outliers.verdicts import BIAS, DRIFT, EVENT, NOISE, SPIKE, STUCK
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records

CLIP = 2.0  # In limits: the most that one value adds to a running mean, so a spike is no noise.
NOISE_MEMORY = 8  # Readings over which roughness is averaged.
TINY = 1e-100  # Stands in for a limit of zero.


@jit(inline=True)
def _tolerance(sensor: Sensor, rules: Thresholds) -> float:
    return rules.tolerance * sensor.tolerance


@jit(inline=True)
def _usual_step(sensor: Sensor, rules: Thresholds) -> float:
    """The median step, less for its repeats, and more while too few steps have shown their tail."""
    usual = sensor.usual
    step = usual.step * max(1 - usual.repeats, rules.coarse)
    return step * (1 + rules.warm_up / max(usual.changes, 1))


@jit(inline=True)
def is_heard(sensor: Sensor, now: float, rules: Thresholds) -> bool:
    return now - sensor.seen <= rules.stale * sensor.pace


@jit(inline=True)
def consult_peers(sensors: Records[Sensor], row: int, value: float, rules: Thresholds) -> None:
    """Set `predicted` and `band` by its best sound peer, and `outside` by all its witnesses."""
    sensor, witnesses, least, most = sensors[row], 0, math.inf, -math.inf
    for peer in sensor.peers:
        other, alone = sensors[peer.channel], peer.channel < 0
        if alone or (other.state <= EVENT and is_heard(other, sensor.seen, rules)):
            error = sensor.anomaly - peer.intercept - peer.slope * other.anomaly
            if witnesses == 0:
                sensor.predicted, sensor.compared = value - error, not alone
                sensor.band = max(peer.band * _tolerance(sensor, rules), TINY)
            error *= alone or not other.moving  # One that is changing fast accuses nobody.
            witnesses, least, most = witnesses + 1, min(least, error), max(most, error)
            if witnesses == rules.witnesses:
                break
    sensor.outside = (max(least, 0.0) + min(most, 0.0)) / sensor.band


@jit(inline=True)
def jump(sensor: Sensor, value: float, waited: float, rules: Thresholds) -> float:
    """Spikes and bias: a step far larger than its natural ones. This sets `leeway` and `limit`."""
    usual = sensor.usual
    novice = (
        rules.novice_step
        * abs(usual.level)
        * max(1 - (sensor.seen - sensor.born) / rules.novice, 0.0) ** 2
    )
    sudden = rules.leeway * usual.variation * math.sqrt(min(sensor.pace / rules.sudden, 1.0))
    sensor.leeway = max(
        min(sudden, rules.margin * sensor.band), novice * math.sqrt(sensor.pace / HOUR)
    )
    limit = rules.margin * usual.steps.largest
    if usual.changes >= FIRST_CHANGES:
        limit = max(limit, rules.jump_steps * _usual_step(sensor, rules))
    if sensor.quantity == SMOOTH:
        limit = max(limit, rules.speeding * abs(usual.stride), sensor.leeway)
    else:
        span = rules.gross_ranges * (usual.highest - usual.lowest)
        limit = max(limit, span, rules.gross_levels * abs(usual.level))
    # Over a gap a level wanders like a random walk.
    gap = math.sqrt(waited / sensor.pace) if waited > sensor.pace > 0 else 1.0
    sensor.limit = max(limit * gap * _tolerance(sensor, rules), TINY)
    # Nothing says how high a quantity goes when it is first switched on.
    if usual.lowest == usual.highest == 0 or quantities.passes_north(sensor, value, rules):
        return 0.0
    return abs(value - usual.level) / sensor.limit


@jit(inline=True)
def dropout(sensor: Sensor, value: float, rules: Thresholds) -> float:
    """Spikes: a fall to exactly zero from far above, which is how sensors say "no reading"."""
    usual = sensor.usual
    if value != 0 or sensor.last == 0 or usual.changes < FIRST_CHANGES:
        return 0.0
    surprise = usual.nearest_zero / (rules.jump_steps * usual.step * _tolerance(sensor, rules))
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
        sensor.roughness = 0.0
        return 0.0
    limit = _tolerance(sensor, rules) * max(
        rules.noise_steps * _usual_step(sensor, rules),
        rules.noise_margin * usual.roughness.largest,
        rules.burst_noise * usual.highest if lively else rules.noise_leeway * sensor.leeway,
    )
    size = min(abs(step), abs(step - sensor.change))
    if sensor.state == SPIKE and sensor.jump <= 1:
        size = 0.0  # The way back from a spike.
    sensor.calm = sensor.calm + 1 if size < rules.release * limit else 0
    if sensor.state == NOISE and sensor.calm >= rules.calm:
        sensor.roughness = 0.0
    sensor.roughness += (min(size, CLIP * limit) - sensor.roughness) / NOISE_MEMORY
    quantities.stretch(usual.roughness, sensor.roughness, limit, sensor.pace, rules)
    return sensor.roughness / limit


@jit(inline=True)
def stuck(sensor: Sensor, value: float, waited: float, typical: float, rules: Thresholds) -> float:
    """Stuck: a run of repeats that is both improbable and far longer than its longest."""
    usual, was_stuck = sensor.usual, sensor.state == STUCK
    if value != sensor.last:
        sensor.run, sensor.jumped = 0, abs(value - sensor.last) > sensor.limit and not was_stuck
    else:
        # A device that reports in a burst may not have measured again, so such repeats count less.
        interval = (sensor.seen - sensor.born) / sensor.count
        sensor.run += waited / interval if 0 < waited < interval / 2 else 1.0
    if usual.changes == 0:
        # It has no past to go by, but a `typical` value of its name may show up an error code.
        natural = rules.improbable
        judged = rules.gross_levels < abs(value / typical) < rules.other_order
        judged &= sensor.former == math.inf
    else:
        natural = rules.improbable / -math.log(min(max(usual.repeats, 1 / 32), 0.999))
        natural = max(natural, rules.stuck_runs * usual.runs.largest)
        rests = sensor.run > 0 and sensor.state <= EVENT and _is_at_rest(sensor, rules)
        judged = sensor.quantity == SMOOTH or sensor.quantity == ANGLE
        judged |= sensor.quantity == BURSTY and (sensor.jumped or usual.repeats < rules.lively)
        limit = natural if judged or was_stuck else math.inf
        quantities.stretch(usual.runs, 0.0 if rests else sensor.run, limit, sensor.pace, rules)
        judged &= not rests
    judged = (judged and rules.stuck) or was_stuck
    return sensor.run / (natural * _tolerance(sensor, rules)) if judged else 0.0


@jit(inline=True)
def _is_at_rest(sensor: Sensor, rules: Thresholds) -> bool:
    """Whether its last value is at an end of its scale, as in darkness, standby or saturation."""
    usual, edge = sensor.usual, 2 * sensor.usual.step
    within = usual.lowest + edge < sensor.last < usual.highest - edge
    is_round = sensor.last % 10 == 0 or sensor.last == 99.9  # As the ends of scales are.
    is_off = 0 < rules.switch_ratio * sensor.last < usual.highest
    return sensor.last == 0 or (not within and (is_off or (is_round and not sensor.jumped)))


@jit(inline=True)
def drift(sensor: Sensor, rules: Thresholds) -> float:
    """Drift: a lasting departure from what all its witnesses predict."""
    judged = sensor.quantity == SMOOTH and sensor.usual.changes > rules.warm_up
    judged &= sensor.state <= SPIKE or sensor.state == DRIFT
    outside = min(max(sensor.outside, -CLIP), CLIP) if judged else 0.0
    weight = max(1 / rules.persistence, min(sensor.pace / rules.lingering, 1.0))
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
    for mover in named.movers:
        other = sensors[mover]
        listed |= mover == row
        believed = other.moving and (other.state <= SPIKE or other.state == BIAS)
        if mover >= 0 and mover != row and believed and is_heard(other, sensor.seen, rules):
            share = (other.last - other.usual.trend) / moved
            # A fault may move a sensor either way, so one that goes the other way counts double.
            company += 1 if share * rules.comparable > 1 else -2 if share < 0 else 0
    if not (listed or was_moving):
        named.movers[named.next], named.next = row, (named.next + 1) % MOVERS
    enough = max(2 if named.members > 3 else 1, rules.chance_share * named.members)
    return company >= min(enough, MOVERS * 3 / 4)
