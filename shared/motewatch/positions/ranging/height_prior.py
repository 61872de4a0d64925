"""What the anchors' heights say about the height of a node among them."""

import numpy as np

from motewatch.positions.fixes import MILLIMETRE, Floats

MOST_ANCHORS = 64
"""No more anchors than this are used, since the cost grows with the cube of their number."""
FEWEST_ANCHORS = 6
"""With fewer, any heights would pass for a smooth surface."""
WIDTHS = (0.5, 1.0, 2.0, 4.0, 8.0)
"""The widths of a hill that are tried, in the anchors' RMS distances from their centre."""
ROUGHNESS = (1e3, 1.0, 1e-2, 1e-4, 1e-6)
"""The ratios that are tried between the variance of mounting heights and that of the ground."""


class HeightPrior:
    """A Gaussian process over the ground plan, with the likeliest of `WIDTHS` and `ROUGHNESS`.

    Ranges between near neighbours hardly depend on height, so on a hillside this is most of what
    is known. Where anchors hang at unrelated heights it gives their mean and their scatter.
    """

    def __init__(self, anchors: Floats) -> None:
        anchors = anchors[:: -(-len(anchors) // MOST_ANCHORS)]
        self._plan, self._level = anchors[:, :2], anchors[:, 2].mean()
        self.level = bool(np.ptp(anchors[:, 2]) < MILLIMETRE)
        if self.level:
            return
        heights, count = anchors[:, 2] - self._level, len(anchors)
        shapes = ROUGHNESS if count >= FEWEST_ANCHORS else ROUGHNESS[:1]
        widths, rough = (grid.ravel() for grid in np.meshgrid(WIDTHS, shapes))
        widths = widths * max(np.sqrt(self._plan.var(axis=0).sum()), MILLIMETRE)
        kernels = self._kernel(self._plan, widths[:, None, None])
        kernels += rough[:, None, None] * np.eye(count)
        inverses = np.linalg.inv(kernels)
        sizes = inverses @ heights @ heights / (count - 1)
        best = np.argmin(count * np.log(sizes) + np.linalg.slogdet(kernels)[1])
        self._width, self._rough, self._size = widths[best], rough[best], sizes[best]
        self._inverse, self._weights = inverses[best], inverses[best] @ heights

    def at(self, place: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of the height at each place."""
        if self.level:
            return np.full(len(place), self._level), np.zeros(len(place))
        near = self._kernel(place[:, :2], self._width)
        unexplained = 1 + self._rough - (near @ self._inverse * near).sum(axis=1)
        return self._level + near @ self._weights, self._size * np.maximum(unexplained, 0)

    def _kernel(self, plan: Floats, width: Floats) -> Floats:
        squares = ((plan[:, None] - self._plan) ** 2).sum(axis=2)
        return np.asarray(np.exp(-0.5 * squares / width**2))
