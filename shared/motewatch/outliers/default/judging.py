"""The kernel: takes each reading through the tests and the state machine, and learns from it."""

import math

from motewatch.outliers.default import evidence, faults, quantities, reference
from motewatch.outliers.default.history import sample
from motewatch.outliers.default.quantities import SMOOTH
from motewatch.outliers.default.records import Attribute, History, Sensor
from motewatch.outliers.default.thresholds import Thresholds
from motewatch.outliers.verdicts import BIAS, DRIFT, EVENT, NORMAL, SPIKE, STUCK, Line
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records

UNLIKELY, LIKELY = 0.5, 2.0  # The odds of a fault that is explained away, and of one that lasts.


@jit()
def judge(
    sensors: Records[Sensor],
    attributes: Records[Attribute],
    history: Records[History],
    thresholds: Records[Thresholds],
    lines: Records[Line],
) -> None:
    """Fill in each line's verdict."""
    start = end = 0
    while start < len(lines):
        while end < len(lines) and lines[end].row == lines[start].row:
            sample(sensors, history[0], lines[end], thresholds[0])
            end += 1
        judge_reading(sensors, attributes, lines[start:end], thresholds[0])
        start = end


@jit()
def judge_reading(
    sensors: Records[Sensor],
    attributes: Records[Attribute],
    lines: Records[Line],
    rules: Thresholds,
) -> None:
    """Judge a reading's values together. As in naive Bayes, the odds of their jumps multiply."""
    for line in lines:
        _arrive(sensors[line.channel], attributes[line.attribute], line, rules)
        sensors[line.channel].node = lines[0].channel
    joint = 1.0
    for line in lines:
        sensor = sensors[line.channel]
        evidence.consult_peers(sensors, line.channel, line.value, rules)
        sensor.jump = evidence.jump(sensor, line.value, abs(line.time - sensor.time), rules)
        joint = min(joint * _support(sensor, rules), 1e30)
    for line in lines:
        sensor = sensors[line.channel]
        if sensor.count < rules.warm_up:
            _warm_up(sensor, line.value, rules)
        else:
            _decide(
                sensors, attributes[line.attribute], line, joint / _support(sensor, rules), rules
            )
        sensor.change, sensor.last = line.value - sensor.last, line.value
        sensor.time, sensor.count = line.time, sensor.count + 1


@jit(inline=True)
def _arrive(sensor: Sensor, named: Attribute, line: Line, rules: Thresholds) -> None:
    if math.isnan(sensor.born):
        sensor.born, named.members = line.elapsed, named.members + 1
    sensor.seen, sensor.pace, sensor.attribute = line.elapsed, line.pace, line.attribute
    if sensor.state != DRIFT:  # The start of a drift would pass for a bin that fills.
        sensor.quantity = quantities.classify(sensor, rules)
    quantities.learn_from_name(sensor, named, line.value, rules)
    sensor.anomaly = reference.anomaly(sensor, line.value - sensor.offset, line.time)


@jit(inline=True)
def _support(sensor: Sensor, rules: Thresholds) -> float:
    """The factor by which its jump raises the surprise at the other values of its reading."""
    judged = sensor.state <= SPIKE and sensor.count >= rules.warm_up
    return min(max(sensor.jump / rules.suspicious, 1.0), 1e6) if judged else 1.0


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
    """Give a value its verdict. `others` is the support from the rest of its reading."""
    sensor, value = sensors[line.channel], line.value
    was = sensor.state
    jump = sensor.jump * (others if sensor.jump > rules.suspicious else 1.0)
    jump = max(jump, evidence.dropout(sensor, value, rules))
    noise = evidence.noise(sensor, value, rules)
    stuck = evidence.stuck(sensor, value, line.time - sensor.time, named.typical, rules)
    shared = evidence.is_shared(sensors, named, line.channel, value, rules)
    if was in (NORMAL, DRIFT):
        faults.follow_real_change(sensor, value, shared and jump <= 1 and was == NORMAL, rules)
    # The odds of a fault, whose density is flat, against a Student-t with 2 degrees of freedom.
    odds = min(max(jump, noise, stuck, evidence.drift(sensor, rules)), 1e4) ** 3

    state = STUCK
    if stuck <= 1:
        state = faults.next_state(sensor, named, value, jump > 1, noise, shared, rules)
    sensor.state, sensor.age = state, sensor.age + 1
    if state != was and (was == NORMAL or state == SPIKE):
        sensor.since, sensor.age, sensor.shift = line.time, 0, value - sensor.usual.level
    if faults.outlasts_patience(sensor, value, rules):
        faults.accept(sensor, value)

    _describe(sensor, named, line, shared, rules)
    odds = max(odds, LIKELY) if line.kind > EVENT else odds if odds < 1 else UNLIKELY
    line.score = odds / (1 + odds)
    _learn(sensor, named, value, was, shared, rules)


@jit(inline=True)
def _learn(
    sensor: Sensor, named: Attribute, value: float, was: int, shared: bool, rules: Thresholds
) -> None:
    """Learn from a value as far as its verdict allows. `was` is the state before it."""
    usual = sensor.usual
    if sensor.state > EVENT:
        usual.steps.pending = 0.0
    if sensor.state == DRIFT:
        usual.level = usual.trend = value
    elif sensor.state == NORMAL:
        if was > SPIKE:
            usual.trend, sensor.departure = value, 0.0
        # A step is natural if it stays: one that the next undoes was a small spike.
        step = value - usual.level if was == NORMAL and sensor.jump <= 1 else 0.0
        net = usual.stride + step
        kept = min(abs(usual.stride), abs(net))
        usual.stride = net if abs(net) < abs(step) else step
        if was == SPIKE and (value - usual.level) / sensor.shift > rules.glide:
            kept, usual.stride = min(abs(sensor.shift), sensor.limit), value - sensor.last
        elif was == BIAS and value != usual.level and abs(value - sensor.last) < sensor.limit:
            kept = abs(sensor.shift)  # It has ebbed away by degrees, as no fault does.
        quantities.stretch(usual.steps, 0.0 if shared else kept, math.inf, sensor.pace, rules)
        quantities.learn(sensor, value, rules)
        if sensor.quantity == SMOOTH and usual.repeats < rules.lively:
            named.typical = value


@jit(inline=True)
def _describe(
    sensor: Sensor, named: Attribute, line: Line, shared: bool, rules: Thresholds
) -> None:
    """Say what was expected: by the test that flagged it, or else by the best that is known."""
    usual, state = sensor.usual, sensor.state
    seasoned = sensor.quantity == SMOOTH and not quantities.is_young(sensor, rules)
    line.kind, line.expected, line.band = state, usual.level, sensor.limit
    if state == BIAS:
        line.expected = line.value - sensor.shift
    elif state == SPIKE:
        line.kind = NORMAL if abs(sensor.shift) <= sensor.pardoned else SPIKE
        line.band = min(line.band, abs(line.value - line.expected) * rules.suspicious)
    elif state == STUCK and usual.changes == 0:
        line.expected, line.band = named.typical, abs(named.typical)
    elif state == NORMAL and shared:
        line.kind, line.expected = EVENT, usual.trend
        line.strength = abs(line.value - usual.trend) / max(usual.swing, usual.step)
        line.band = max(line.band, abs(line.value - usual.trend))
    elif (seasoned or state == DRIFT) and sensor.band < math.inf:
        line.expected, line.band = sensor.predicted, sensor.band
