"""The kernel: takes each reading through the tests and the state machine, and learns from it."""

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers.default import evidence, faults, quantities
from motewatch.outliers.default.records import TERMS, Attribute, Sensor
from motewatch.outliers.default.reference import CYCLES, PHASE_SECONDS
from motewatch.outliers.default.thresholds import Thresholds
from motewatch.outliers.verdicts import BIAS, DRIFT, EVENT, NORMAL, SPIKE, Line
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records

UNLIKELY, LIKELY = 0.5, 2.0  # The odds of a fault that is explained away, and of one that lasts.


@jit()
def judge(
    sensors: Records[Sensor],
    attributes: Records[Attribute],
    thresholds: Records[Thresholds],
    lines: Records[Line],
    votes: NDArray[np.float64],
) -> None:
    """Fill in each line's verdict. The lines of one reading are judged together."""
    rules, start, end = thresholds[0], 0, 0
    while start < len(lines):
        while end < len(lines) and lines[end].row == lines[start].row:
            line, end = lines[end], end + 1
            _arrive(sensors[line.channel], attributes[line.attribute], line, rules)
        joint = 1.0  # As in naive Bayes, the odds of a reading's jumps multiply.
        for at in range(start, end):
            line, sensor = lines[at], sensors[lines[at].channel]
            step = evidence.consult_peers(sensors, line.channel, line.value, rules, votes)
            sensor.jump = evidence.jump(
                sensor, line.value, step, abs(line.time - sensor.time), rules
            )
            joint = min(joint * _support(sensor, rules), 1e100)
        for at in range(start, end):
            line, sensor = lines[at], sensors[lines[at].channel]
            if sensor.count < rules.warm_up:
                _warm_up(sensor, line.value, rules)
            else:
                others = joint / _support(sensor, rules)
                _decide(sensors, attributes[line.attribute], line, others, rules)
            sensor.change, sensor.last = line.value - sensor.last, line.value
            sensor.reference.agreed = False
            sensor.time, sensor.count = line.time, sensor.count + 1
        start = end


@jit(inline=True)
def _arrive(sensor: Sensor, named: Attribute, line: Line, rules: Thresholds) -> None:
    if np.isnan(sensor.born):
        sensor.born, sensor.seen, named.members = line.elapsed, line.elapsed, named.members + 1
    quantities.fade(sensor.usual, line.elapsed - sensor.seen, rules)
    sensor.seen, sensor.pace = line.elapsed, line.pace
    sensor.quantity = quantities.classify(sensor, rules)
    quantities.presume_bursty(sensor, named, line.value, rules)
    sensor.anomaly, phase = line.value - sensor.offset, int(line.time / PHASE_SECONDS) % len(CYCLES)
    for term in range(TERMS):
        sensor.anomaly -= sensor.reference.profile[term] * CYCLES[phase, term]


@jit(inline=True)
def _support(sensor: Sensor, rules: Thresholds) -> float:
    """The factor by which its jump raises the odds on the other attributes of its reading."""
    factor = evidence.odds(sensor.jump) / evidence.odds(rules.suspicious)
    return max(factor, 1.0) if sensor.state <= SPIKE and sensor.count >= rules.warm_up else 1.0


@jit(inline=True)
def _warm_up(sensor: Sensor, value: float, rules: Thresholds) -> None:
    """Learn without judging. A jump prolongs this, so that it does not end on a wild value."""
    quantities.learn(sensor, value, rules)
    if value * sensor.last and abs(value - sensor.last) > rules.jump_steps * sensor.usual.step:
        sensor.count = min(sensor.count, rules.warm_up - rules.undecided - 2)


@jit(inline=True)
def _decide(
    sensors: Records[Sensor], named: Attribute, line: Line, others: float, rules: Thresholds
) -> None:
    """Give a value its verdict. `others` is the odds factor from the rest of its reading."""
    sensor, value = sensors[line.channel], line.value
    usual, was = sensor.usual, sensor.state
    jump_odds = evidence.odds(sensor.jump) * (others if sensor.jump > rules.suspicious else 1.0)
    jump_odds = max(jump_odds, evidence.odds(evidence.dropout(sensor, value, rules)))
    jumps = jump_odds > 1
    noise = evidence.noise(sensor, value, rules)
    sensor.stuck = evidence.stuck(sensor, value, line.time - sensor.time, rules)
    shared = evidence.is_shared(sensors, named, line.channel, value, rules)
    if was in (NORMAL, DRIFT):
        faults.follow_real_change(sensor, value, shared and not jumps and was == NORMAL, rules)
    odds = max(jump_odds, evidence.odds(max(noise, sensor.stuck, evidence.drift(sensor, rules))))

    sensor.state = faults.next_state(sensor, value, jumps, noise, shared, rules)
    sensor.age += 1
    if sensor.state != was and (was == NORMAL or sensor.state == SPIKE):
        sensor.since, sensor.age, sensor.shift = line.time, 0, value - usual.level
    returned = not jumps if was == SPIKE else jumps and sensor.state == NORMAL
    if sensor.state > SPIKE or (returned and not usual.pending_switch):
        quantities.drop_pending(usual)
    if faults.outlasts_patience(sensor, value, rules):
        faults.accept(sensor, value)

    _describe(sensor, line, shared, rules)
    odds = max(odds, LIKELY) if line.kind > EVENT else odds if odds < 1 else UNLIKELY
    line.score = odds / (1 + odds)
    if sensor.state == DRIFT:
        usual.level = usual.trend = value
    elif sensor.state == NORMAL:
        if was > SPIKE:
            usual.trend, sensor.departure = value, 0.0
        ordinary = was == NORMAL and sensor.jump <= 1
        quantities.learn_largest_step(
            usual, (value - usual.level) / sensor.gap if ordinary else 0.0, shared, rules
        )
        usual.stride = value - sensor.last if was == SPIKE and jumps else usual.stride
        quantities.learn(sensor, value, rules)
    elif sensor.quantity != quantities.SMOOTH and sensor.jump < rules.gross:
        usual.highest = max(usual.highest, value)  # A burst may last for a single reading.


@jit(inline=True)
def _describe(sensor: Sensor, line: Line, shared: bool, rules: Thresholds) -> None:
    """Say what was expected: by the test that flagged it, or else by the best that is known."""
    usual, state = sensor.usual, sensor.state
    seasoned = sensor.seen - sensor.born >= rules.seasoned and sensor.quantity == quantities.SMOOTH
    line.kind, line.expected, line.band = state, usual.level, sensor.limit
    if state == BIAS:
        line.expected = line.value - sensor.shift
    elif state == SPIKE:
        line.kind = NORMAL if abs(sensor.shift) <= sensor.pardoned else SPIKE
        line.band = min(line.band, abs(line.value - line.expected) * rules.suspicious)
    elif state == NORMAL and shared:
        line.kind, line.expected = EVENT, usual.trend
        line.strength = abs(line.value - usual.trend) / max(usual.swing, usual.step)
        line.band = max(line.band, abs(line.value - usual.trend))
    elif (seasoned or state == DRIFT) and sensor.reference.band < np.inf:
        line.expected = sensor.predicted
        line.band = sensor.reference.band * evidence.tolerance(sensor, rules)
