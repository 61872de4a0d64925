"""Routes with the fewest expected transmissions (ETX; De Couto et al., 2003)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UNHEARD = 0.02
"""The PRR of a way back that could have been heard and never was."""


@dataclass(frozen=True, slots=True)
class Routes:
    """For each node, its ETX to the nearest sink (infinite if none) and its next hop (or -1)."""

    etx: NDArray[np.float64]
    hop: NDArray[np.int64]

    def path(self, node: int) -> list[int] | None:
        if node >= len(self.etx) or self.etx[node] == np.inf:
            return None
        path = [node]
        while (node := int(self.hop[node])) >= 0:
            path.append(node)
        return path

    def changed_since(self, before: "Routes") -> NDArray[np.intp]:
        """The nodes whose route is not what it was."""
        moved, known = np.ones(len(self.hop), np.bool_), len(before.hop)
        moved[:known] = before.hop != self.hop[:known]
        # A route changes with any of its later hops.
        hop = np.where(self.hop < 0, np.arange(len(self.hop)), self.hop)
        while (moved[hop] > moved).any():
            moved |= moved[hop]
        return np.flatnonzero(moved)


def find(
    src: NDArray[np.int64],
    dst: NDArray[np.int64],
    prr: NDArray[np.float64],
    sinks: NDArray[np.bool_],
) -> Routes:
    """A hop costs 1 / (forward PRR × backward PRR), since the acknowledgement must arrive too.

    Where the way back cannot be measured, as from a gateway that only listens, it is left out.

    >>> src, dst, prr = np.array([0, 0, 1]), np.array([2, 1, 2]), np.array([0.25, 1.0, 0.5])
    >>> routes = find(src, dst, prr, sinks=np.array([False, False, True]))
    >>> routes.path(0), float(routes.etx[0])
    ([0, 1, 2], 3.0)
    """
    count = len(sinks)
    etx, hop = np.where(sinks, 0.0, np.inf), np.full(count, -1)
    if not len(src):
        return Routes(etx, hop)
    pairs, reverse = src * count + dst, dst * count + src
    order = np.argsort(pairs)
    match = order[np.searchsorted(pairs, reverse, sorter=order) % len(pairs)]
    measurable = np.isin(dst, src) & np.isin(src, dst)
    back = np.where(pairs[match] == reverse, np.fmax(prr[match], UNHEARD), UNHEARD)
    usable = prr > 0
    cost = 1 / (prr * np.where(measurable, back, 1.0))[usable]
    src, dst = src[usable], dst[usable]
    # Bellman-Ford, which takes a round per hop.
    while (shorter := (offer := cost + etx[dst]) < etx[src]).any():
        np.minimum.at(etx, src[shorter], offer[shorter])
        taken = shorter & (offer == etx[src])
        hop[src[taken]] = dst[taken]
    return Routes(etx, hop)
