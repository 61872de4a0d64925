"""The PRR of a link's next window, and an interval that holds it nine times in ten.

Each link mixes moving averages of several lengths by their own past errors. A linear model shared
by the site corrects the mix, with the signal's trend among its inputs, so a new link starts with
what the others have taught. Two more give the distances to the 5 % and 95 % quantiles. All learn
online, by AdaGrad on the absolute and the pinball loss, from forecasts whose window has passed. An
adaptive conformal factor (Gibbs and Candès, 2021) covers what the quantiles have yet to learn.
"""

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.compiling import Record, jit

LENGTHS = np.array([0.03, 0.1, 0.25, 0.6, 1.5, 4.0, 15.0])
"""Of the moving averages, in windows."""
TRUST = np.array([0.1, 0.3, 1.0, 1.0, 1.0, 1.0, 1.0])
"""In each before its errors are known. The shortest are mostly noise."""
SIGNAL_FRAMES = np.array([6.0, 40.0, 300.0])
FIRST_WIDTHS = np.array([1.5, 1.0, 0.3, 1.0, 0.5, 0.2])
"""The quantiles' weights before any learning: somewhat wider than binomial, as losses bunch."""
MISS = 0.1
MEMOS = 8
"""Forecasts per window that are kept until their outcome is known. More would only repeat them."""

# The layout of a forecast's inputs: those of the correction, those of the widths, and the results.
_AVERAGES, _CORRECTIONS, _WIDTHS = len(LENGTHS), len(LENGTHS) + 5, len(FIRST_WIDTHS)
_MIX, _LOW, _HIGH, _SIZE = range(_CORRECTIONS + _WIDTHS, _CORRECTIONS + _WIDTHS + 4)
_TINY = 1e-9
"""Keeps a decaying number from becoming subnormal, which is slow."""

LINK_FIELDS = {
    "forecast": "f8",
    "low": "f8",
    "high": "f8",
    "averages": ("f8", _AVERAGES),
    "levels": ("f4", len(SIGNAL_FRAMES)),
    "swing": "f4",  # of the signal
    "signals": "i8",
    "outcomes": "i8",
    "error": "f4",
    "errors": ("f4", _AVERAGES),
    "weights": ("f4", _AVERAGES),
    "inputs": ("f4", _SIZE),
    "memos": ("f4", (MEMOS + 1) * _SIZE),
}
SITE_FIELDS = {
    "correction": ("f8", _CORRECTIONS),
    "correction_squares": ("f8", _CORRECTIONS),
    "widths": ("f8", 2 * _WIDTHS),  # beyond FIRST_WIDTHS: below the forecast, then above
    "width_squares": ("f8", 2 * _WIDTHS),
    "stretch": "f8",  # the conformal factor, less 1
}


@jit(inline=True)
def observe(link: Record, site: Record, heard: bool, level: float, prr: float, window: int) -> None:
    """Take the frame that has just entered the window. `level` is its signal, or NaN."""
    target, first, averages = 1.0 if heard else _TINY, 1 / link.frames, link.averages
    for at in range(_AVERAGES):
        rate = min(max((1 / LENGTHS[at]) * (1 / window), first), 1.0)
        averages[at] += (target - averages[at]) * rate
    if not np.isnan(level):
        link.signals += 1
        first, levels = 1 / link.signals, link.levels
        for at in range(len(SIGNAL_FRAMES)):
            levels[at] += (level - levels[at]) * max(1 / SIGNAL_FRAMES[at], first)
        link.swing += (abs(level - levels[1]) + _TINY - link.swing) * max(0.01, first)

    every = (window + MEMOS - 1) // MEMOS
    if link.frames > window and (link.frames - window) % every == 0:
        start = (link.frames - window) // every % (MEMOS + 1) * _SIZE
        _learn(link, site, link.memos[start : start + _SIZE], prr, window)
    if link.frames % every == 0:
        start = link.frames // every % (MEMOS + 1) * _SIZE
        for at in range(_SIZE):
            link.memos[start + at] = link.inputs[at]


@jit(inline=True)
def amend(link: Record, age: int, window: int) -> None:
    """A frame that was taken for lost, `age` frames ago, has arrived after all."""
    for at in range(_AVERAGES):
        length = max(min(LENGTHS[at] * window, link.frames), 1.0)
        link.averages[at] = min(link.averages[at] + np.exp(-age / length) / length, 1.0)


@jit(inline=True)
def predict(link: Record, site: Record, window: int) -> None:
    averages, x = link.averages, link.inputs
    mix = total = 0.0
    for at in range(_AVERAGES):
        weight = link.weights[at] if link.outcomes else TRUST[at]
        mix, total = mix + weight * averages[at], total + weight
    mix = min(mix / total, 1.0)
    variance = mix * (1 - mix)
    for at in range(_AVERAGES):
        x[at] = averages[at] - mix
    # The signal matters most where the PRR is neither 0 nor 1.
    slope = variance / (link.swing + 0.5)
    x[_AVERAGES] = slope * (link.levels[0] - link.levels[1])
    x[_AVERAGES + 1] = slope * (link.levels[1] - link.levels[2])
    # The best forecast is the median, which lies nearer to 0 or 1 than the mean does.
    x[_AVERAGES + 2] = variance * (2 * mix - 1)
    x[_AVERAGES + 3] = min(1 - mix, 0.02) if mix > 0.5 else -min(mix, 0.02)
    x[_AVERAGES + 4] = variance
    x[_CORRECTIONS] = np.sqrt(variance / window)
    x[_CORRECTIONS + 1] = link.error
    x[_CORRECTIONS + 2] = abs(averages[2] - averages[5])
    x[_CORRECTIONS + 3] = np.sqrt(variance / link.frames)
    x[_CORRECTIONS + 4] = 1 / min(link.frames, window)
    x[_CORRECTIONS + 5] = 0.2 * min(averages[-1], 1 - averages[-1])
    x[_MIX] = mix

    forecast, stretch = _corrected(site, x), 1 + site.stretch
    link.forecast = _whole_frames(forecast, window)
    x[_LOW] = link.low = _whole_frames(forecast - stretch * _width(site, x, 0), window)
    x[_HIGH] = link.high = _whole_frames(forecast + stretch * _width(site, x, 1), window)


@jit(inline=True)
def _whole_frames(prr: float, window: int) -> float:
    return float(np.rint(min(max(prr, 0.0), 1.0) * window) / window)


@jit(inline=True)
def _corrected(site: Record, x: NDArray[np.float32]) -> float:
    forecast = np.float64(x[_MIX])
    for at in range(_CORRECTIONS):
        forecast += site.correction[at] * x[at]
    return min(max(float(forecast), 0.0), 1.0)


@jit(inline=True)
def _width(site: Record, x: NDArray[np.float32], side: int) -> float:
    width = 0.0
    for at in range(_WIDTHS):
        width += (FIRST_WIDTHS[at] + site.widths[side * _WIDTHS + at]) * x[_CORRECTIONS + at]
    return width


@jit(inline=True)
def _learn(link: Record, site: Record, x: NDArray[np.float32], prr: float, window: int) -> None:
    forecast, half_frame = _corrected(site, x), 0.5 / window
    error = prr - forecast
    link.outcomes += 1
    link.error += (abs(error) + _TINY - link.error) * max(0.06, 1 / (link.outcomes + 2))
    least = np.inf
    for at in range(_AVERAGES):
        link.errors[at] += (abs(x[_MIX] + x[at] - prr) + 0.002 - link.errors[at]) * 0.02
        least = min(least, link.errors[at] + 0.002)
    for at in range(_AVERAGES):
        ratio = least / (link.errors[at] + 0.002)
        link.weights[at] = TRUST[at] * (ratio * ratio) * (ratio * ratio)

    # A link that is dead or perfect, and stays so, has nothing to teach about the others.
    if abs(error) < half_frame and min(prr, 1 - prr) == 0:
        return
    for at in range(_CORRECTIONS):
        gradient = x[at] if error > 0 else -x[at]
        site.correction[at] += 0.012 * _adagrad(site.correction_squares, at, gradient, 0.02)
    for side in range(2):
        beyond, room = (error, 1 - forecast) if side else (-error, forecast)
        width = _width(site, x, side)
        pull = 1 - MISS / 2 if beyond > width + half_frame else -MISS / 2 * (width < room)
        for at in range(_WIDTHS):
            own = side * _WIDTHS + at
            step = 0.05 * _adagrad(site.width_squares, own, pull * x[_CORRECTIONS + at], 0.002)
            site.widths[own] = max(site.widths[own] + step, -FIRST_WIDTHS[at])
    missed = not x[_LOW] - half_frame < prr < x[_HIGH] + half_frame
    site.stretch = min(max(site.stretch + 0.003 * (missed - MISS), -0.25), 1.0)


@jit(inline=True)
def _adagrad(squares: NDArray[np.float64], at: int, gradient: float, floor: float) -> float:
    """The gradient over the root of its past squares, which fade so that learning never stops."""
    squares[at] += gradient * gradient + _TINY - 2e-4 * squares[at]
    return float(gradient / np.sqrt(squares[at] + floor))
