"""The default method for ranges: a robust least-squares fit, with the anchors fixed."""

import numpy as np

from motewatch.positions import springs
from motewatch.positions.fixes import MILLIMETRE, RADIUS_90, Floats
from motewatch.positions.network import Links
from motewatch.positions.scaling import sketch
from motewatch.positions.terrain import Terrain

ROUNDS = 12
SETTLED = 0.2
"""The rounds end sooner when 99 % of the coordinates shift by less than this share of the noise."""
STEPS = 2
"""Gauss-Newton steps in a round, between estimates of the noise and the heights."""
MOST_UNSEEN = 0.2
"""Earlier places are no start when more than this share of the nodes has none."""
USUAL_NOISE = 0.02
"""Of the median range. It counts as much as `USUAL_WEIGHT` links more than the fit needs."""
USUAL_WEIGHT = 2
SAMPLED_LINKS = 200_000
"""The error is estimated from as many random disturbances as make this many links, within 4 to
12."""


def locate(
    links: Links, known: Floats, start: Floats | None, afresh: bool
) -> tuple[Floats, Floats]:
    """Places and error radii. `start` holds earlier places; `afresh` also tries without them."""
    fits = []
    if start is not None:
        unseen = np.isnan(start[:, 0])[np.isnan(known[:, 0]) & (links.degree > 0)].mean()
        if unseen < MOST_UNSEEN:
            fits.append(Fit(links, known, start))
    if afresh or not fits:
        fits.append(Fit(links, known, sketch(links, known)))
    # The earlier places stay unless the new are clearly better, or mirror images would alternate.
    best = fits[-1] if fits[-1].noise < 0.9 * fits[0].noise else fits[0]
    return best.place, best.radius()


class Fit:
    """Minimises a Student-t loss, so that a false or blocked link pulls less the more it is off.

    The loss's scale is learned from the residuals: wide while the map is rough, narrow at the end.
    """

    def __init__(self, links: Links, known: Floats, start: Floats) -> None:
        anchor = ~np.isnan(known[:, 0])
        self.links, self.free = links, ~anchor & (links.degree > 0)
        self.terrain = Terrain(known[anchor & (links.degree > 0)])
        self.place = np.where(anchor[:, None], known, start)
        self.place[np.isnan(self.place[:, 0])] = known[anchor].mean(axis=0)
        self._outward = anchor[links.src] != anchor[links.dst]
        self._usual = max(USUAL_NOISE * float(np.median(links.value)), MILLIMETRE)
        self._reach = np.maximum(links.total(links.value) / np.maximum(links.degree, 1), MILLIMETRE)
        for _ in range(ROUNDS):
            before = self.place[self.free]
            self._round()
            if np.quantile(abs(self.place[self.free] - before), 0.99) < SETTLED * self.noise:
                break
        self._learn_noise()

    def radius(self) -> Floats:
        """From the fit's curvature, and from any other place that fits a node's ranges as well."""
        rival = self._reseat()
        stiffness = self._linearise()[0]
        samples = min(max(SAMPLED_LINKS // len(self.links), 4), 12)
        # The loss curves less than its springs are stiff, by Student's Fisher information.
        softer = (springs.TAILS + 3) / (springs.TAILS + 1)
        return RADIUS_90 * np.sqrt(softer * stiffness.variance(samples) + rival / 2)

    def _round(self) -> None:
        self._learn_noise()
        self._reseat()
        self._height, self._height_variance = self.terrain.at(self.place)
        if self.terrain.level:
            self._height += self._drop(self._height[0])
        for _ in range(STEPS):
            stiffness, force = self._linearise()
            self.place += stiffness.solve(force)

    def _residuals(self) -> tuple[Floats, Floats]:
        return springs.stretch(self.place, self.links.src, self.links.dst, self.links.value)

    def _learn_noise(self) -> None:
        links = self.links
        spare = max(len(links) - 2 * int(self.free.sum()), 0)
        # 1.48 makes a standard deviation of a median; fitted residuals are smaller than the noise.
        squares = (1.48 * np.median(abs(self._residuals()[0]))) ** 2 * len(links)
        self.noise = np.sqrt((squares + USUAL_WEIGHT * self._usual**2) / (spare + USUAL_WEIGHT))
        slack = np.zeros(len(links)) if links.slack is None else links.slack
        self._variance = self.noise**2 + slack**2

    def _reseat(self) -> Floats:
        links = self.links
        return springs.reseat(self.place, self.free, *links.adjacency, links.value, self._variance)

    def _drop(self, level: float) -> float:
        """How far the nodes are from the level of the anchors, as tags are from a ceiling.

        A drop h makes a range d longer by about h² / 2d. Ranges cannot tell up from down, so it is
        down unless that leads below z = 0.
        """
        residual = self._residuals()[0]
        slope = self._outward / (2 * np.maximum(self.links.value, self.noise))
        weighted = slope * springs.weights(residual, self._variance)
        information = weighted @ slope
        square = ((self.place[self.free, 2] - level) ** 2).mean()
        square += weighted @ residual / information
        # Within four deviations of none, a drop may be only noise.
        if level == 0 or square * np.sqrt(information) < 4:
            return 0.0
        return float(np.sqrt(square) * (-1 if np.sqrt(square) < level + 0.5 else 1))

    def _linearise(self) -> tuple[springs.Stiffness, Floats]:
        residual, direction = self._residuals()
        weights = springs.weights(residual, self._variance)
        # One or two links leave a node free to swing, as far as they are long.
        hold = np.where(self.links.degree < 3, 1.0, 1e-3) / self._reach**2
        ground = np.column_stack([hold, hold, 1 / (self._height_variance + 1e-4 * self.noise**2)])
        stiffness = springs.Stiffness(self.links, self.free, direction, weights, ground)
        force = stiffness.forces(weights * residual)
        force[:, 2] += ground[:, 2] * (self._height - self.place[:, 2])
        return stiffness, force
