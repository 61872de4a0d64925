"""Each channel's reference: its profile over the day and week, its peers, and their bands.

A channel's anomaly is its distance from its profile. Its peers are the channels, of any node and
name, whose anomalies predict its own. All are fitted on the site's history.
"""

import math

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers.default.quantities import SMOOTH
from motewatch.outliers.default.records import PEERS, TERMS, History, Peer, Sensor
from motewatch.outliers.default.thresholds import DAY, HOUR, Thresholds
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

WEEK, PHASE_SECONDS = 7 * DAY, 300.0
_ANGLES = 2 * np.pi * np.arange(0, WEEK, PHASE_SECONDS) / WEEK
CYCLES = np.column_stack([wave(n * _ANGLES) for n in (7, 14, 1) for wave in (np.sin, np.cos)])
_PERIODS = DAY, DAY, DAY, DAY, WEEK, WEEK  # A term is fitted once two of these have been seen.

FEWEST_SAMPLES = 16  # With fewer, any two channels may seem to agree.
BLOCK = 256  # Peers are sought among this many channels, so that cost does not grow with the site.


def fit(sensors: Records[Sensor], history: History, rules: Thresholds) -> None:
    """Renew the references of the smooth channels. A battery follows the warmth, so it may help."""
    sensors["peers"][:] = Peer.blank()
    rows = np.flatnonzero((sensors["quantity"] == SMOOTH) | sensors["battery"])
    for block in np.array_split(rows, 1 + len(rows) // BLOCK):
        _fit_block(sensors, block, history, rules)


@jit(inline=True)
def anomaly(sensor: Sensor, value: float, time: float) -> float:
    """A value's distance from its channel's profile."""
    phase = int(time / PHASE_SECONDS) % len(CYCLES)
    for term in range(TERMS):
        value -= sensor.profile[term] * CYCLES[phase, term]
    return value - sensor.centre


@jit(allocates=True)
def _fit_block(sensors: Records[Sensor], rows: Rows, history: History, rules: Thresholds) -> None:
    anomalies, flat = np.empty((len(rows), history.count)), np.zeros(history.count)
    for own, row in enumerate(rows):
        _fit_profile(sensors[row], history, anomalies[own], flat, rules)
    by_moment = anomalies.T.copy()
    nodes, names = sensors["node"][rows], sensors["attribute"][rows]
    for own, row in enumerate(rows):
        sensor = sensors[row]
        learned, span = _learned(sensor, history, rules)
        if span == 0 or sensor.battery:
            continue
        ours, explained = anomalies[own, :learned], _explained(by_moment[:learned], own)
        for at, peer in enumerate(sensor.peers):
            best = int(explained.argmax())
            if at == 1:
                best = _best_kin(nodes, own, explained, best, rules)
            elif at == 2:
                best = _best_kin(names, own, explained, best, rules)
            found = at < PEERS - 1 and explained[best] > rules.correlation**2
            peer.channel, explained[best] = rows[best] if found else -1, 0.0
            line = _line(anomalies[best] if found else flat, ours)
            peer.slope, peer.intercept, peer.error, peer.lasting = line
        alike = sensors[sensor.peers[1].channel].node != sensor.node
        sensor.tight = span > (rules.settled if alike else rules.sibling_settled)
        _set_bands(sensor, ours, span, rules)


@jit(inline=True)
def _learned(sensor: Sensor, history: History, rules: Thresholds) -> tuple[int, float]:
    """Where the samples that it learns from end, and their span of time; 0 if they are too few."""
    first = 0
    while first < history.count and math.isnan(sensor.samples[first]):
        first += 1
    end = history.count - int(rules.withheld * (history.count - first))
    enough = end - first >= FEWEST_SAMPLES
    return end, history.ages[end - 1] - history.ages[first] if enough else 0.0


@jit(inline=True)
def _fit_profile(
    sensor: Sensor, history: History, left: Floats, cycle: Floats, rules: Thresholds
) -> None:
    """Fit each term to what the others have `left`, which becomes the samples' anomalies."""
    learned, span = _learned(sensor, history, rules)
    for at in range(history.count):
        left[at] = sensor.samples[at]
    for term, period in enumerate(_PERIODS):
        sensor.profile[term] = 0.0
        if span >= 2 * period:
            for at in range(history.count):
                cycle[at] = CYCLES[int(history.dates[at] / PHASE_SECONDS) % len(CYCLES), term]
            sensor.profile[term] = _line(cycle, left[:learned])[0]
            for at in range(history.count):
                left[at] -= sensor.profile[term] * cycle[at]
    cycle[:] = 0
    sensor.centre = _line(cycle, left[:learned])[1]
    for at in range(history.count):
        left[at] -= sensor.centre
    # Its peers read the anomaly before the channel's next value renews it.
    sensor.anomaly = anomaly(sensor, sensor.last - sensor.offset, sensor.time)


@jit(allocates=True)
def _explained(by_moment: Floats, own: int) -> Floats:
    """The share of the variance of column `own` that each other column explains."""
    products, squares = np.zeros(by_moment.shape[1]), np.zeros(by_moment.shape[1])
    for moment in range(len(by_moment)):
        ours = by_moment[moment, own]
        if not math.isnan(ours):
            for other in range(len(products)):
                theirs = 0.0 if math.isnan(by_moment[moment, other]) else by_moment[moment, other]
                products[other] += ours * theirs
                squares[other] += theirs**2
    for other in range(len(products)):
        products[other] *= (other != own) * products[other] / (squares[other] * squares[own] or 1)
    return products


@jit(inline=True)
def _best_kin(families: Rows, own: int, explained: Floats, best: int, rules: Thresholds) -> int:
    """The channel of its own family that explains most, or else `best`.

    Only its node's other attributes share its place, and only its namesakes share all its causes:
    humidity follows temperature for hours, and then the weather parts them on every node.
    """
    most = rules.kin**2
    for other, family in enumerate(families):
        if explained[other] > most and family == families[own]:
            best, most = other, explained[other]
    return best


@jit(inline=True)
def _set_bands(sensor: Sensor, anomalies: Floats, span: float, rules: Thresholds) -> None:
    """A band is a line's past errors, and an allowance for what a short `span` has not shown.

    The allowance shrinks as the best peer follows it through swings. There is next to none if the
    second differs from it by white noise alone: they measure one thing, whatever the weather.
    """
    best, second, spread = sensor.peers[0], sensor.peers[1], sensor.peers[PEERS - 1].error
    swings, side = 0, 0.0
    for value in anomalies:
        if abs(value) > spread / 2 and value * side <= 0:
            swings, side = swings + 1, value
    sensor.tight &= second.lasting < rules.white and second.error < rules.close * spread
    doubt = max(best.error / (rules.loose * spread or 1), rules.swings / max(swings, 1))
    hours = min(max(span, rules.briefest), DAY) / HOUR
    stray = rules.novice_band * abs(sensor.usual.mean) * math.sqrt(hours)
    stray *= max(1 - span / rules.novice, 0.0) ** 2
    for peer in sensor.peers:
        own = 1.0 if peer.channel < 0 else 0.0 if sensor.tight else min(doubt, 1.0)
        errors = peer.error * math.sqrt(1 + own * min(rules.novice / span, span / rules.steady))
        allowance = max(own, rules.least_doubt) * stray
        peer.band = max(rules.band * errors, rules.band_steps * sensor.usual.step, allowance)


@jit()
def _line(x: Floats, y: Floats) -> tuple[float, float, float, float]:
    """The least-squares slope and intercept, and the errors' deviation and autocorrelation."""
    count = x_sum = y_sum = products = squares = 0.0
    for at in range(len(y)):
        if math.isfinite(x[at] + y[at]):
            count, x_sum, y_sum = count + 1, x_sum + x[at], y_sum + y[at]
            products, squares = products + x[at] * y[at], squares + x[at] ** 2
    count = max(count, 1)
    slope = (products - x_sum * y_sum / count) / (squares - x_sum**2 / count or math.inf)
    intercept, products, squares, before = (y_sum - slope * x_sum) / count, 0.0, 0.0, 0.0
    for at in range(len(y)):
        error = y[at] - intercept - slope * x[at]
        if math.isfinite(error):
            products, squares, before = products + error * before, squares + error**2, error
    return slope, intercept, math.sqrt(squares / count), products / (squares or math.inf)
