"""The PRR of a link's next window, and an interval that holds it nine times in ten.

Each link mixes moving averages of several lengths by their own past errors. A linear model shared
by the site corrects the mix, with the signal's trend among its inputs, so a new link starts with
what the others have taught. Two more give the distances to the 5 % and 95 % quantiles. All learn
online, by AdaGrad on the absolute and the pinball loss, from forecasts whose window has passed. An
adaptive conformal factor (Gibbs and Candès, 2021) covers what the quantiles have yet to learn.

The lengths and rates were tuned on the public traces in docs/accuracy/links.md.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.compiling import jit
from motewatch.stream.records import Record

LENGTHS = np.array([0.03, 0.1, 0.25, 0.6, 1.5, 4.0, 15.0])
"""The lengths of the moving averages of the PRR, in windows."""
SHORT, LONG = 2, 5
"""The two averages whose difference shows that the link is changing."""
TRUST = np.array([0.1, 0.3, 1.0, 1.0, 1.0, 1.0, 1.0])
"""The weight of each average before its errors are known. The shortest are mostly noise."""
SIGNAL_FRAMES = np.array([6.0, 40.0, 300.0])
"""The lengths of the moving averages of the signal, in frames."""
FIRST_WIDTHS = np.array([1.5, 1.0, 0.3, 1.0, 0.5, 0.2])
"""The quantiles' weights before any learning: wider than binomial, as losses come in bursts."""
MISS = 0.1
"""The share of outcomes that the interval is meant to miss."""
KEPT = 8
"""Forecasts per window that are kept until their outcome is known. More would only repeat them."""

SWING_RATE, ERROR_RATE, AVERAGE_ERROR_RATE = 0.01, 0.06, 0.02
"""How fast a link follows its signal's spread, its forecast's error and each average's error."""
LEAST_SWING, LEAST_ERROR = 0.5, 0.002
"""Added to a spread and to an error, so that dividing by a tiny one cannot blow up a weight."""
NEAR_THE_END = 0.02
"""The model can learn to round a PRR that is this close to 0 or 1."""
RELAPSE = 0.2
"""The share of its long-run losses that a link which is now perfect may be expected to repeat."""

CORRECTION_RATE, WIDTH_RATE, STRETCH_RATE = 0.012, 0.05, 0.003
"""The learning rates of the site's model."""
CORRECTION_DAMPING, WIDTH_DAMPING = 0.02, 0.002
"""AdaGrad starts from this sum of squares, so that its first steps are not its largest by far."""
FADING = 2e-4
"""The share of its past squares that AdaGrad forgets at each step, so that learning never stops."""
LEAST_STRETCH, MOST_STRETCH = -0.25, 1.0
"""The conformal factor may narrow an interval by a quarter, or double it."""

_TINY = 1e-9
"""Keeps a decaying number from becoming subnormal, which is slow."""

# A forecast's inputs are one vector: those of the correction, those of the widths, and the results.
_AVERAGES, _CORRECTIONS, _WIDTHS = len(LENGTHS), len(LENGTHS) + 5, len(FIRST_WIDTHS)
_MIX, _LOW, _HIGH, _SIZE = range(_CORRECTIONS + _WIDTHS, _CORRECTIONS + _WIDTHS + 4)
Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]


class Forecast(Record):
    """One link's forecast, and what it is made from."""

    prr: float
    low: float
    high: float
    averages: Annotated[Doubles, "f8", _AVERAGES]
    levels: Annotated[Singles, "f4", len(SIGNAL_FRAMES)]
    swing: Annotated[float, "f4"]
    """The signal's mean deviation."""
    signals: int
    """How many levels of signal, and how many outcomes of forecasts, it has seen."""
    outcomes: int
    error: Annotated[float, "f4"]
    errors: Annotated[Singles, "f4", _AVERAGES]
    weights: Annotated[Singles, "f4", _AVERAGES]
    inputs: Annotated[Singles, "f4", _SIZE]
    kept: Annotated[Singles, "f4", (KEPT + 1) * _SIZE]
    """The inputs of the forecasts that are waiting for their outcome."""


class SiteModel(Record):
    """The weights that all links share, each with AdaGrad's sum of squares."""

    correction: Annotated[Doubles, "f8", _CORRECTIONS]
    correction_squares: Annotated[Doubles, "f8", _CORRECTIONS]
    widths: Annotated[Doubles, "f8", 2 * _WIDTHS]
    """What has been added to `FIRST_WIDTHS`: for the lower quantile, then for the upper."""
    width_squares: Annotated[Doubles, "f8", 2 * _WIDTHS]
    stretch: float
    """The conformal factor, less 1."""


@jit(inline=True)
def observe(own: Forecast, frames: int, heard: bool, level: float, window: int) -> None:
    """Take a link's latest frame, of `frames` in all. `level` is its signal, or NaN."""
    target, first, averages = 1.0 if heard else _TINY, 1 / frames, own.averages
    for at in range(_AVERAGES):
        rate = min(max((1 / LENGTHS[at]) * (1 / window), first), 1.0)
        averages[at] += (target - averages[at]) * rate
    if not np.isnan(level):
        own.signals += 1
        first, levels = 1 / own.signals, own.levels
        for at in range(len(SIGNAL_FRAMES)):
            levels[at] += (level - levels[at]) * max(1 / SIGNAL_FRAMES[at], first)
        own.swing += (abs(level - levels[1]) + _TINY - own.swing) * max(SWING_RATE, first)


@jit(inline=True)
def review(own: Forecast, model: SiteModel, frames: int, prr: float, window: int) -> None:
    """Learn from a forecast that was kept a window ago, and keep the latest, when each is due."""
    every = (window + KEPT - 1) // KEPT
    if frames > window and (frames - window) % every == 0:
        start = (frames - window) // every % (KEPT + 1) * _SIZE
        _learn(own, model, own.kept[start : start + _SIZE], prr, window)
    if frames % every == 0:
        start = frames // every % (KEPT + 1) * _SIZE
        for at in range(_SIZE):
            own.kept[start + at] = own.inputs[at]


@jit(inline=True)
def amend(own: Forecast, frames: int, age: int, window: int) -> None:
    """A frame that was taken for lost, `age` frames ago, has arrived after all."""
    for at in range(_AVERAGES):
        length = max(min(LENGTHS[at] * window, frames), 1.0)
        own.averages[at] = min(own.averages[at] + np.exp(-age / length) / length, 1.0)


@jit(inline=True)
def predict(own: Forecast, model: SiteModel, frames: int, window: int) -> None:
    averages, x = own.averages, own.inputs
    mix = total = 0.0
    for at in range(_AVERAGES):
        weight = own.weights[at] if own.outcomes else TRUST[at]
        mix, total = mix + weight * averages[at], total + weight
    mix = min(mix / total, 1.0)
    variance = mix * (1 - mix)
    for at in range(_AVERAGES):
        x[at] = averages[at] - mix
    # The signal's trend matters most where the PRR is neither 0 nor 1.
    slope = variance / (own.swing + LEAST_SWING)
    x[_AVERAGES] = slope * (own.levels[0] - own.levels[1])
    x[_AVERAGES + 1] = slope * (own.levels[1] - own.levels[2])
    # The best forecast is the median, which lies nearer to 0 or 1 than the mean does.
    x[_AVERAGES + 2] = variance * (2 * mix - 1)
    x[_AVERAGES + 3] = min(1 - mix, NEAR_THE_END) if mix > 0.5 else -min(mix, NEAR_THE_END)
    x[_AVERAGES + 4] = variance
    # An interval widens with chance, past errors, present change, and little evidence.
    x[_CORRECTIONS] = np.sqrt(variance / window)
    x[_CORRECTIONS + 1] = own.error
    x[_CORRECTIONS + 2] = abs(averages[SHORT] - averages[LONG])
    x[_CORRECTIONS + 3] = np.sqrt(variance / frames)
    x[_CORRECTIONS + 4] = 1 / min(frames, window)
    x[_CORRECTIONS + 5] = RELAPSE * min(averages[-1], 1 - averages[-1])
    x[_MIX] = mix

    prr, stretch = _corrected(model, x), 1 + model.stretch
    own.prr = _whole_frames(prr, window)
    x[_LOW] = own.low = _whole_frames(prr - stretch * _width(model, x, 0), window)
    x[_HIGH] = own.high = _whole_frames(prr + stretch * _width(model, x, 1), window)


@jit(inline=True)
def _whole_frames(prr: float, window: int) -> float:
    return float(np.rint(min(max(prr, 0.0), 1.0) * window) / window)


@jit(inline=True)
def _corrected(model: SiteModel, x: Singles) -> float:
    prr = np.float64(x[_MIX])
    for at in range(_CORRECTIONS):
        prr += model.correction[at] * x[at]
    return min(max(float(prr), 0.0), 1.0)


@jit(inline=True)
def _width(model: SiteModel, x: Singles, side: int) -> float:
    width = 0.0
    for at in range(_WIDTHS):
        width += (FIRST_WIDTHS[at] + model.widths[side * _WIDTHS + at]) * x[_CORRECTIONS + at]
    return width


@jit(inline=True)
def _learn(own: Forecast, model: SiteModel, x: Singles, prr: float, window: int) -> None:
    """`x` holds the inputs of a forecast whose outcome was `prr`."""
    forecast, half_frame = _corrected(model, x), 0.5 / window
    error = prr - forecast
    own.outcomes += 1
    own.error += (abs(error) + _TINY - own.error) * max(ERROR_RATE, 1 / (own.outcomes + 2))
    _weigh_averages(own, x, prr)

    # A link that is dead or perfect, and stays so, has nothing to teach about the others.
    if abs(error) < half_frame and min(prr, 1 - prr) == 0:
        return
    for at in range(_CORRECTIONS):
        gradient = x[at] if error > 0 else -x[at]
        step = _adagrad(model.correction_squares, at, gradient, CORRECTION_DAMPING)
        model.correction[at] += CORRECTION_RATE * step
    for side in range(2):
        beyond, room = (error, 1 - forecast) if side else (-error, forecast)
        width = _width(model, x, side)
        pull = 1 - MISS / 2 if beyond > width + half_frame else -MISS / 2 * (width < room)
        for at in range(_WIDTHS):
            weight = side * _WIDTHS + at
            step = _adagrad(model.width_squares, weight, pull * x[_CORRECTIONS + at], WIDTH_DAMPING)
            model.widths[weight] = max(model.widths[weight] + WIDTH_RATE * step, -FIRST_WIDTHS[at])
    missed = not x[_LOW] - half_frame < prr < x[_HIGH] + half_frame
    stretch = model.stretch + STRETCH_RATE * (missed - MISS)
    model.stretch = min(max(stretch, LEAST_STRETCH), MOST_STRETCH)


@jit(inline=True)
def _weigh_averages(own: Forecast, x: Singles, prr: float) -> None:
    """Each average's weight falls with the fourth power of its past error."""
    least = np.inf
    for at in range(_AVERAGES):
        error = abs(x[_MIX] + x[at] - prr) + LEAST_ERROR
        own.errors[at] += (error - own.errors[at]) * AVERAGE_ERROR_RATE
        least = min(least, own.errors[at] + LEAST_ERROR)
    for at in range(_AVERAGES):
        ratio = least / (own.errors[at] + LEAST_ERROR)
        own.weights[at] = TRUST[at] * (ratio * ratio) * (ratio * ratio)


@jit(inline=True)
def _adagrad(squares: Doubles, at: int, gradient: float, damping: float) -> float:
    """The gradient over the root of its past squares."""
    squares[at] += gradient * gradient + _TINY - FADING * squares[at]
    return float(gradient / np.sqrt(squares[at] + damping))
