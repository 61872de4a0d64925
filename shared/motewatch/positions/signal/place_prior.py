"""Where nodes tend to be, before their own signals are looked at.

They are among the anchors or not far outside, and they crowd where other nodes are: along streets,
in buildings, at a depot. How far out they lie and where they crowd are both learned.

The *outskirts* are the distance beyond the anchors' convex hull at which the density of nodes has
fallen to a quarter. The prior is the sum of two densities: one that is even within the hull and
thins out beyond it, and a blurred count of the nodes in the latest maps.
"""

from typing import NamedTuple

import numpy as np

from motewatch.positions.fixes import Floats

CELLS = 128
"""The prior is kept on a square grid with this many cells along each side."""
MARGIN = 10.0
"""The grid reaches this many times the expected outskirts beyond the nodes' rough places."""
OUTSKIRTS_TRIED = 2.0 ** np.arange(-1, 3.1, 0.5)
"""The outskirts are learned by choosing one of these multiples of the expected distance."""
OUTSKIRTS_SPREAD = 0.6
"""The prior's standard deviation of the logarithm of that multiple."""
INDEPENDENT_NODES = 30
"""Nodes drift outwards together, so however many there are, they count as no more than these."""
EVEN_NODES = 300
"""The even density weighs as much as this many nodes do in the blurred count."""
FEWEST_TO_CROWD = 100
"""Crowding is learned only from more nodes than this, and the count is scaled down by this many.
With fewer, each node would only be drawn to its own place in the last map."""
BLUR = 1.2
"""The standard deviation, in cells, of the Gaussian blur on the count of nodes."""
LEARNING_RATE = 0.3
"""The weight of the latest map in the density of nodes."""


class Grid(NamedTuple):
    cost: Floats
    """Each cell's negative log-prior."""
    west: float
    south: float
    cell: float
    """The side of a cell, in metres."""


class PlacePrior:
    """`outskirts` is how many metres beyond the anchors' hull nodes are expected to thin out."""

    def __init__(self, anchors: Floats, rough: Floats, outskirts: float) -> None:
        self._corner = rough.min(axis=0) - MARGIN * outskirts
        self._cell = (rough.max(axis=0) + MARGIN * outskirts - self._corner).max() / CELLS
        centres = self._corner + (np.indices((CELLS, CELLS)).reshape(2, -1).T + 0.5) * self._cell
        ratio = beyond_hull(anchors, centres) / (outskirts * OUTSKIRTS_TRIED[:, None])
        self._even = (1 + ratio**2) ** -2.0
        self._even /= self._even.sum(axis=1, keepdims=True)
        self._log_even = np.log(self._even)
        self._chosen = int(np.searchsorted(OUTSKIRTS_TRIED, 1))
        self._density = np.zeros((CELLS, CELLS))
        apart = np.subtract.outer(np.arange(CELLS), np.arange(CELLS)) / BLUR
        self._blur = np.exp(-(apart**2) / 2) * (abs(apart) < 4)
        self._blur /= self._blur.sum(axis=0)

    def grid(self) -> Grid:
        even = self._even[self._chosen].reshape(CELLS, CELLS)
        west, south = self._corner
        return Grid(-np.log(self._density + EVEN_NODES * even), west, south, self._cell)

    def learn(self, places: Floats, random: np.random.Generator) -> None:
        """Draw the outskirts anew and update the density, from one map of the unknown nodes."""
        column, row = ((places - self._corner) // self._cell).clip(0, CELLS - 1).astype(int).T
        cells = column * CELLS + row
        odds = self._log_even[:, cells].sum(axis=1) / max(len(cells) / INDEPENDENT_NODES, 1)
        odds -= (np.log(OUTSKIRTS_TRIED) / OUTSKIRTS_SPREAD) ** 2 / 2
        # Adding Gumbel noise makes the largest of some log-odds a fair draw.
        self._chosen = int(np.argmax(odds + random.gumbel(size=len(odds))))
        counts = np.bincount(cells, minlength=CELLS**2).reshape(CELLS, CELLS).astype(float)
        counts *= 1 - FEWEST_TO_CROWD / max(len(cells), FEWEST_TO_CROWD)
        self._density += LEARNING_RATE * (self._blur @ counts @ self._blur.T - self._density)


def beyond_hull(anchors: Floats, places: Floats) -> Floats:
    """How far each place lies outside the anchors' convex hull, judged in 16 directions."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    outward = np.array([np.cos(angles), np.sin(angles)])
    return np.asarray((places @ outward - (anchors @ outward).max(axis=0)).max(axis=1).clip(0))
