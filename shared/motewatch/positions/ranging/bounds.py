"""A rough place for a node whose ranges reach too few anchors to fix it, or only some in a line."""

import numpy as np

from motewatch.positions.fixes import Fixes, Reason
from motewatch.positions.network import Links

RANGE_MARGIN = 1.25
"""Nothing checks such a node's ranges, so they are taken to be up to a fifth too short."""


def place_roughly(ranges: Links, fixes: Fixes) -> None:
    """Put each such node between its placed neighbours, working outwards from the anchors.

    For any weighted mean P of neighbours, the node's squared distance from P is the mean square of
    its ranges, less the neighbours' variance about P. So the radius covers every place that fits.
    """
    waiting = np.isin(fixes.reason, (Reason.FEW_ANCHORS, Reason.IN_LINE))
    while waiting.any():
        placed = fixes.reason == Reason.NONE
        edge = ranges.where(placed[ranges.src] != placed[ranges.dst])
        nearness = edge.valued(1 / edge.value)
        squares = (fixes.place[:, :2] ** 2).sum(axis=1)
        means = nearness.mean_of_neighbours(np.column_stack([fixes.place, squares, fixes.error]))
        found = waiting & (edge.degree > 0)
        place, square, inherited = means[found, :3], means[found, 3], means[found, 4]
        variance = square - (place[:, :2] ** 2).sum(axis=1)
        reach = edge.total(edge.value)[found] / edge.total(nearness.value)[found]
        off = abs(reach - variance) + (RANGE_MARGIN**2 - 1) * reach
        fixes.place[found], fixes.error[found] = place, np.sqrt(off) + inherited
        fixes.reason[found], waiting[found] = Reason.NONE, False
