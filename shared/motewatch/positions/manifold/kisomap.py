"""PLS-KISOMAP and its baselines, MDS, ISOMAP and KISOMAP.

After "A node localization algorithm based on PLS-KISOMAP" (in Chinese), whose equations are cited
by number. We depart from it where it is wrong: (8) takes the unshifted distances, and (18) needs
the mean of the kernel's diagonal. Its F-test misses false links, so it is not the default pruning.
The three Isomap methods also correct their geodesics for noise.
"""

import warnings
from typing import Any

import numpy as np

from motewatch.positions.fixes import Floats, Ints
from motewatch.positions.manifold.scaling import Alignment, centred, extent, principal_axes
from motewatch.positions.network import Links, without_short_circuits
from motewatch.positions.settings import PositionSettings

BASIS = 600
"""The kernel is made of at most this many nodes. The others are placed as new nodes are."""
COMPONENTS = 8
"""The most components that PLS extracts."""
SIGNIFICANCE = 0.05
"""The significance level of the F-test."""
FOLDS = 10
"""The radius is found by leaving the anchors out in this many groups."""
NOISE_SAMPLE = 100
"""The noise is estimated on so many nodes, from how much their links exceed the shortest paths."""
NOISE_PER_QUARTILE = 2.0
"""The upper quartile of that excess, times this, is about three deviations of a range."""


class Mds:
    """Classical scaling of the shortest paths through all links (MDS-MAP).

    `fit` takes one connected network, and the `known` places with NaN for all but the anchors. It
    sets `places` and `radius`, which holds 90 % of the anchors when they are left out in turn.
    """

    def __init__(self, settings: PositionSettings) -> None:
        self.settings, self._noise = settings, 0.0

    def fit(self, links: Links, known: Floats) -> "Mds":
        anchors = np.flatnonzero(~np.isnan(known[:, 0]))
        self._extent = extent(known[anchors])
        self._anchors = anchors[:: -(-2 * len(anchors) // BASIS)]
        others = np.random.default_rng(0).permutation(np.flatnonzero(np.isnan(known[:, 0])))
        self._basis = np.concatenate([self._anchors, others])[:BASIS]
        self._given = known[self._anchors]
        self._geodesics = self._paths(self._graph(links.merged()))
        self._learn(self._geodesics[self._basis])
        features = self._features(self._geodesics)
        self.radius = self._cross_validate(features[self._anchors])
        self._model = self._regression(features[self._anchors], self._given)
        self.places: Floats = self._model.predict(features)
        return self

    def place(self, neighbours: Ints, ranges: Floats) -> Floats:
        """Where a new node is, from its ranges to fitted nodes. Nothing is solved again."""
        steps = np.hypot(ranges, self._noise)[:, None]
        paths = (self._geodesics[neighbours] + steps).min(axis=0, keepdims=True)
        return np.asarray(self._model.predict(self._features(paths))[0])

    def _paths(self, links: Links) -> Floats:
        return links.shortest_paths(self._basis).T

    def _graph(self, links: Links) -> Links:
        """The links that paths may take. Every method prunes false ones in the same way."""
        if self.settings.pruning == "shared-neighbours":
            links = without_short_circuits(links)
        links = self._neighbourhood(links)
        return self._f_test(links) if self.settings.pruning == "f-test" else links

    def _neighbourhood(self, links: Links) -> Links:
        return links

    def _shift(self, distances: Floats) -> float:
        return 0.0

    def _learn(self, distances: Floats) -> None:
        self._constant = self._shift(distances)
        squares = self._squares(distances)
        self._means = squares.mean(axis=0)
        self._axes = principal_axes(centred(squares), self._extent)

    def _squares(self, distances: Floats) -> Floats:
        return np.where(distances > 0, distances + self._constant, 0) ** 2  # (7)

    def _kernel(self, distances: Floats) -> Floats:
        """The kernel rows of any nodes, old (8) or new (18), from their paths to the basis."""
        rows = self._squares(distances) - self._means
        return np.asarray(-0.5 * (rows - rows.mean(axis=1, keepdims=True)))

    def _features(self, distances: Floats) -> Floats:
        return self._kernel(distances) @ self._axes  # (15)

    def _regression(self, features: Floats, known: Floats) -> Any:
        return Alignment().fit(features, known)

    def _cross_validate(self, features: Floats) -> float:
        fold = np.arange(len(features)) % FOLDS
        misses = np.empty(len(features))
        for out in fold == np.unique(fold)[:, None]:
            found = self._regression(features[~out], self._given[~out]).predict(features[out])
            misses[out] = np.linalg.norm(found - self._given[out], axis=1)
        return float(np.quantile(misses, 0.9))

    def _f_test(self, links: Links) -> Links:
        """The paper finds outlying nodes and does not say which of their links to cut. We cut the
        link that contributes most."""
        from scipy.special import fdtri

        paths = self._paths(links)
        model = _pls(paths[self._anchors], self._given)
        paths = paths - paths.mean(axis=0)
        rotations = model.x_rotations_
        deviations = np.maximum((paths @ rotations).std(axis=0), 1e-12)
        contributions = paths**2 * ((rotations / deviations) ** 2).sum(axis=1)  # (3), (4)
        totals, count = contributions.sum(axis=1), len(paths)
        squares, freedom = (totals - totals.mean()) ** 2, max(count - rotations.shape[1] - 1, 1)
        lost = squares * count / (count - 1)  # (5)
        outlying = lost * freedom > fdtri(1, freedom, 1 - SIGNIFICANCE) * squares.sum()  # (6)
        column = np.full(count, -1)
        column[self._basis] = np.arange(len(self._basis))
        first, other, link = links.adjacency
        keep = np.ones(len(links), np.bool_)
        for node in np.flatnonzero(outlying):
            ends = column[other[first[node] : first[node + 1]]]
            worst = np.argmax(np.where(ends < 0, 0, contributions[node, ends]))
            keep[link[first[node] + worst]] = False
        return links.thinned(keep)


class Isomap(Mds):
    """Scaling of geodesics: paths through each node's nearest neighbours only."""

    def _neighbourhood(self, links: Links) -> Links:
        return links.thinned(links.rank() < self.settings.neighbours)

    def _paths(self, links: Links) -> Floats:
        """Shortest paths seek out chains of short ranges that read too short, so these are
        lengthened by the noise. That shows in how much links exceed the paths between their ends.
        """
        sample = np.sort(self._basis[-NOISE_SAMPLE:])
        paths = links.shortest_paths(sample)
        own = links.where(np.isin(links.src, sample))
        excess = own.value - paths[np.searchsorted(sample, own.src), own.dst]
        self._noise = NOISE_PER_QUARTILE * float(np.quantile(excess, 0.75)) if len(own) else 0.0
        return super()._paths(links.valued(np.hypot(links.value, self._noise)))


class Kisomap(Isomap):
    """Isomap with the distances shifted so that their kernel is a Mercer kernel."""

    def _shift(self, distances: Floats) -> float:
        return mercer_shift(distances)


class PlsKisomap(Kisomap):
    """Kisomap in which the anchors' places are regressed on their kernel rows by PLS."""

    def _features(self, distances: Floats) -> Floats:
        return self._kernel(distances)

    def _regression(self, features: Floats, known: Floats) -> Any:
        return _pls(features, known)


def mercer_shift(distances: Floats) -> float:
    """The least constant whose addition makes `distances` Euclidean: c* of section 2.2."""
    from scipy.sparse.linalg import LinearOperator, eigs

    squared, plain, count = centred(distances**2), centred(distances), len(distances)

    def product(vector: Floats) -> Floats:
        upper, lower = vector[:count], vector[count:]
        return np.concatenate([2 * squared @ lower, -upper - 4 * plain @ lower])

    operator = LinearOperator((2 * count, 2 * count), product, dtype=np.float64)
    start = np.random.default_rng(0).random(2 * count)
    largest = eigs(operator, 1, which="LR", v0=start, tol=1e-6, return_eigenvectors=False)
    return max(float(largest[0].real), 0.0)


def _pls(features: Floats, known: Floats) -> Any:
    # scikit-learn takes a second to import, which only this method should pay.
    from sklearn.cross_decomposition import PLSRegression

    rank = np.linalg.matrix_rank(features - features.mean(axis=0))
    components = max(min(COMPONENTS, len(known) - 1, int(rank)), 1)
    with warnings.catch_warnings():
        # On exact ranges fewer components already explain everything, which is no fault.
        warnings.filterwarnings("ignore", "y residual is constant")
        return PLSRegression(components, scale=False, max_iter=5000).fit(features, known)
