"""The default method for ranges: a robust least-squares fit, with the anchors fixed."""

from dataclasses import dataclass

import numpy as np

from motewatch.positions.fixes import MILLIMETRE, Floats, Noise
from motewatch.positions.manifold.scaling import landmark_mds
from motewatch.positions.network import Links
from motewatch.positions.ranging.crossings import relocate
from motewatch.positions.ranging.height_prior import HeightPrior
from motewatch.positions.ranging.least_squares import (
    DEGREES_OF_FREEDOM,
    NormalEquations,
    residuals,
    robust_weights,
)

MOST_ROUNDS = 12
"""A round estimates the noise and the heights, and then takes `STEPS` Gauss-Newton steps."""
STEPS = 2
CONVERGED = 0.2
"""The rounds end when 99 % of the coordinates shift by less than this share of the noise."""
MOST_UNPLACED = 0.2
"""The earlier places are a useful start unless more than this share of the nodes has none."""
CLEARLY_LESS = 0.9
"""A fit from scratch replaces the earlier places only if it leaves this share of their noise.
Otherwise mirror images that fit equally well would alternate."""
PRIOR_NOISE, PRIOR_LINKS = 0.02, 2
"""The noise that is expected, as a share of the median range, and how many links that is worth."""
REMEMBERED_LINKS = 40
"""Live, the noise that earlier solves found is the prior, and is worth up to this many links."""
IMPLAUSIBLE_NOISE, FAR_LESS = 0.25, 0.15
"""Noise above this share of the median range may be a gross error. It is taken for one if the
other ranges then agree to within this share of that noise."""
DEVIATIONS_PER_MEDIAN = 1.48
"""A Gaussian's standard deviation over its median absolute value."""
MOST_SKEW, SKEW_LINKS = 3.0, 30
"""A blocked range reads long and never short. So the noise may be up to this many times wider on
the long side. It takes so many spare links to believe half of the skew that the residuals show."""
SAMPLED_LINKS, FEWEST_SAMPLES, MOST_SAMPLES = 200_000, 4, 12
"""The error is estimated from as many samples of noise as make this many links in all."""
ANOTHER_MINIMUM = 4.0
"""A rival place within so many variances is part of the same minimum, and adds nothing."""
SIGNIFICANT_DROP = 4.0
"""The deviations by which nodes must be off the anchors' level before that is believed."""
BELOW_ZERO = 0.5
"""The metres below z = 0 at which a node may still be found."""


@dataclass
class Fitter:
    """Chooses among fits from several starts."""

    start: Floats | None = None
    """The places that an earlier solve found."""
    noise: Noise | None = None
    """What earlier solves found of the noise. `locate` adds to it."""
    from_scratch: bool = False
    """Whether to try without the `start` as well."""

    def locate(self, links: Links, known: Floats) -> tuple[Floats, Floats]:
        """Places and error radii."""
        median = max(float(np.median(links.value)), MILLIMETRE)
        prior = self.noise or Noise(max(PRIOR_NOISE * median, MILLIMETRE), PRIOR_LINKS)
        fits, free = [], np.isnan(known[:, 0]) & (links.degree > 0)
        if self.start is not None and np.isnan(self.start[free, 0]).mean() < MOST_UNPLACED:
            fits.append(Fit(links, known, self.start, prior))
        if self.from_scratch or not fits:
            fits.append(Fit(links, known, landmark_mds(links, known), prior))
        best = fits[-1] if fits[-1].noise < CLEARLY_LESS * fits[0].noise else fits[0]
        if best.noise > IMPLAUSIBLE_NOISE * median:
            # Among few ranges, a gross error is spread over all of them and looks like noise.
            strict = Fit(links, known, best.place, prior, strict=True)
            best = strict if strict.noise < FAR_LESS * best.noise else best
        self.noise = Noise(best.noise, min(best.freedom, REMEMBERED_LINKS))
        return best.place, best.radius()


class Fit:
    """Minimises a Student-t loss, so that a false or blocked link pulls less the more it is off.

    The loss's scale is learned from the residuals: wide while the map is rough, narrow at the end.
    So is its skew, where walls make ranges too long more often than too short.
    """

    def __init__(
        self, links: Links, known: Floats, start: Floats, prior: Noise, strict: bool = False
    ) -> None:
        """A `strict` fit starts where the ranges agree to within the `prior` noise."""
        anchor = ~np.isnan(known[:, 0])
        self.links, self.free = links, ~anchor & (links.degree > 0)
        self.place = np.where(anchor[:, None], known, start)
        self.place[np.isnan(self.place[:, 0])] = known[anchor].mean(axis=0)
        self._heights = HeightPrior(known[anchor & (links.degree > 0)])
        self._to_anchor = anchor[links.src] != anchor[links.dst]
        self._prior = prior
        self._mean_range = (links.total(links.value) / links.degree.clip(1)).clip(MILLIMETRE)
        if strict:
            self._variance = np.full(len(links), prior.deviation**2)
            self._relocate()
        for _ in range(MOST_ROUNDS):
            before = self.place[self.free]
            self._round()
            if np.quantile(abs(self.place[self.free] - before), 0.99) < CONVERGED * self.noise:
                break
        self._learn_noise()

    def radius(self) -> Floats:
        """From the fit's curvature, and from any other place that fits a node's ranges as well."""
        rival = self._relocate()
        samples = min(max(SAMPLED_LINKS // len(self.links), FEWEST_SAMPLES), MOST_SAMPLES)
        # The weights overstate the loss's curvature by this factor (Student's Fisher information).
        inflation = (DEGREES_OF_FREEDOM + 3) / (DEGREES_OF_FREEDOM + 1)
        variance = inflation * self._linearise()[0].variance(samples)
        rival[rival < ANOTHER_MINIMUM * variance] = 0
        # The 90 % quantile of Student's t in two dimensions, since the noise is itself estimated.
        quantile = self.freedom / 2 * (10 ** (2 / self.freedom) - 1)
        return np.asarray(np.sqrt(quantile * (variance + rival / 2)))

    def _round(self) -> None:
        self._learn_noise()
        self._relocate()
        self._height, self._height_variance = self._heights.at(self.place)
        if self._heights.level:
            self._height += self._offset_from(self._height[0])
        for _ in range(STEPS):
            equations, gradient = self._linearise()
            self.place += equations.solve(gradient)

    def _learn_noise(self) -> None:
        links = self.links
        # Fitted residuals are smaller than the noise, since each node uses up two of them.
        spare = max(len(links) - 2 * int(self.free.sum()), 0)
        residual = residuals(self.place, links)[0]
        deviation = DEVIATIONS_PER_MEDIAN * np.median(abs(residual))
        short, long = np.diff(np.quantile(residual, [0.1, 0.5, 0.9])) + MILLIMETRE
        self._skew = np.clip(long / short, 1, MOST_SKEW) ** (spare / (spare + SKEW_LINKS))
        squares = deviation**2 * len(links) + self._prior.links * self._prior.deviation**2
        self.freedom = spare + self._prior.links
        self.noise = max(float(np.sqrt(squares / self.freedom)), MILLIMETRE / 2)
        slack = np.zeros(len(links)) if links.slack is None else links.slack
        self._variance = self.noise**2 + slack**2

    def _relocate(self) -> Floats:
        links = self.links
        return relocate(self.place, self.free, *links.adjacency, links.value, self._variance)

    def _offset_from(self, level: float) -> float:
        """How far the nodes are above the anchors' `level`: negative for tags under a ceiling.

        An offset h makes a range d longer by about h² / 2d. Ranges cannot tell up from down, so
        the nodes are taken to be below the anchors, unless that puts them under z = 0.
        """
        residual = residuals(self.place, self.links)[0]
        slope = self._to_anchor / (2 * np.maximum(self.links.value, self.noise))
        weighted = slope * robust_weights(residual, self._variance)
        information = weighted @ slope
        square = ((self.place[self.free, 2] - level) ** 2).mean()
        square += weighted @ residual / information
        if level == 0 or square * np.sqrt(information) < SIGNIFICANT_DROP:
            return 0.0
        return float(np.sqrt(square) * (-1 if np.sqrt(square) < level + BELOW_ZERO else 1))

    def _linearise(self) -> tuple[NormalEquations, Floats]:
        """The Gauss-Newton matrix and its right-hand side."""
        residual, direction = residuals(self.place, self.links)
        weights = robust_weights(residual, self._variance * self._skew ** np.sign(residual))
        # One or two links leave a node free to swing as far as they are long. For other nodes the
        # prior only keeps the matrix invertible.
        level = np.where(self.links.degree < 3, 1.0, 1e-3) / self._mean_range**2
        upright = 1 / (self._height_variance + 1e-4 * self.noise**2)
        prior = np.column_stack([level, level, upright])
        equations = NormalEquations(self.links, self.free, direction, weights, prior)
        gradient = equations.gradient(weights * residual)
        gradient[:, 2] += upright * (self._height - self.place[:, 2])
        return equations, gradient
