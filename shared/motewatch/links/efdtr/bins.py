"""A tree node's histogram of one feature: the count and the sum of the target in each bin.

That is all that a split's gain needs. The bins widen to hold whatever arrives, so no feature needs
a scale. All zeros is an empty histogram.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.compiling import jit
from motewatch.stream.records import Record

BINS = 8
"""Seven cuts are enough, since each child of a split has finer bins of its own."""
LARGEST = 1e300
"""Bins cannot widen to hold more, so a larger value is left out, as a missing one is."""
EMPTY = 0.5
"""A side of a split with a lower count is empty. Counts fade, so it may hold a rounding error."""


class Histogram(Record):
    start: float
    width: float
    """Of one bin, and its reciprocal. Both are 0 until two different values have come."""
    scale: float
    counts: Annotated[NDArray[np.float32], "f4", BINS]
    totals: Annotated[NDArray[np.float32], "f4", BINS]


@jit(inline=True)
def add(histogram: Histogram, x: float, y: float, resolution: float) -> None:
    """Count the target `y` at `x`. No bin will be narrower than `resolution`."""
    place = (x - histogram.start) * histogram.scale
    if not 0 < place < BINS:
        if not abs(x) < LARGEST:
            return
        place = _fit(histogram, x, resolution)
    histogram.counts[np.uint8(place)] += 1
    histogram.totals[np.uint8(place)] += y


@jit(inline=True)
def _fit(histogram: Histogram, x: float, resolution: float) -> float:
    """Change the bins until they hold `x`; return its place."""
    if histogram.width == 0:
        if histogram.counts[0] == 0 or x == histogram.start:
            histogram.start = x
            return 0.0
        # The second value gives the scale, and the first stays in the middle of its bin.
        histogram.width = max(abs(x - histogram.start) / (BINS - 1), resolution, 1 / LARGEST)
        histogram.start -= histogram.width / 2
    while True:
        histogram.scale = 1 / histogram.width
        place = (x - histogram.start) * histogram.scale
        if 0 <= place < BINS:
            return float(place)
        _widen(histogram, place < 0)


@jit(inline=True)
def _widen(histogram: Histogram, downwards: bool) -> None:
    """Make room: shift the bins if the far one is empty, and otherwise merge them in pairs."""
    counts, totals = histogram.counts, histogram.totals
    far, way = (BINS - 1, -1) if downwards else (0, 1)
    merged = 1 if counts[far] == 0 else 2
    for offset in range(BINS):
        count = total = 0.0
        first = offset + 1 if merged == 1 else 2 * offset
        for source in range(first, min(first + merged, BINS)):
            count += counts[far + way * source]
            total += totals[far + way * source]
        counts[far + way * offset], totals[far + way * offset] = count, total
    if merged == 1:
        histogram.start += way * histogram.width
    else:
        histogram.start -= BINS * histogram.width * downwards
        histogram.width *= 2


@jit(inline=True)
def gain_of(left_count: float, left_total: float, count: float, total: float) -> float:
    """The fall in the sum of squared errors that a split brings."""
    right_count = count - left_count
    if min(left_count, right_count) < EMPTY:
        return 0.0
    excess = left_total * count - total * left_count
    return excess * excess / (left_count * right_count * count)


@jit(inline=True)
def best_cut(histogram: Histogram) -> tuple[float, int]:
    """The largest gain, and the bin edge that gives it; edge 0 if no split gains."""
    count = total = left_count = left_total = best = 0.0
    for at in range(BINS):
        count += histogram.counts[at]
        total += histogram.totals[at]
    edge = 0
    for at in range(BINS - 1):
        left_count += histogram.counts[at]
        left_total += histogram.totals[at]
        gain = gain_of(left_count, left_total, count, total)
        if gain > best:
            best, edge = gain, at + 1
    return best, edge
