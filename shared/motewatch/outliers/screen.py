"""Keeps wild values away from models that have no defence of their own."""

import math
from statistics import median

from motewatch.outliers.history import wild

RECENT = 31
"""Values that the median is taken over; a new level is learned once half of them show it."""
ENOUGH = 5
"""Values from which a median can bear two wild ones."""


def screen(recent: list[float], value: float) -> tuple[float, bool]:
    """The median of the `recent` values, and whether `value`, which joins them, is fit to learn."""
    middle, fit = math.nan, False
    if len(recent) >= ENOUGH:
        middle = median(recent)
        spread = median(abs(other - middle) for other in recent)
        fit = not wild(value, middle, spread)
    recent[:] = [*recent[1 - RECENT :], value]
    return middle, fit
