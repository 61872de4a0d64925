"""Multidimensional scaling: a map from distances, and its fit to the anchors."""

import numpy as np

from motewatch.positions.fixes import Floats
from motewatch.positions.network import Links, without_short_circuits

LANDMARKS = 16
"""The number of nodes from which landmark MDS measures its paths."""
FLAT = 0.35
"""Anchors whose least spread is under this share of the next lie on a surface, not in a volume."""


def centred(matrix: Floats) -> Floats:
    """−½ H `matrix` H, which makes inner products of squared distances."""
    rows = matrix - matrix.mean(axis=1, keepdims=True)
    return np.asarray(-0.5 * (rows - rows.mean(axis=0)))


def principal_axes(kernel: Floats, count: int) -> Floats:
    """The matrix that takes a row of the centred `kernel` to its `count` coordinates."""
    values, vectors = np.linalg.eigh(kernel)
    values, vectors = values[-count:], vectors[:, -count:]
    return np.asarray(vectors / np.sqrt(np.where(values > 1e-9 * values[-1], values, np.inf)))


def extent(anchors: Floats) -> int:
    """In how many dimensions to draw the map. On a surface a third holds only noise."""
    spread = np.linalg.svd(anchors - anchors.mean(axis=0), compute_uv=False)
    return 3 if len(anchors) > 3 and spread[2] > FLAT * spread[1] else 2


class Alignment:
    """A regressor that turns, mirrors, scales and shifts a map onto the anchors (Procrustes)."""

    def fit(self, drawn: Floats, known: Floats) -> "Alignment":
        self._from, self._to = drawn.mean(axis=0), known.mean(axis=0)
        drawn = drawn - self._from
        left, sizes, right = np.linalg.svd(drawn.T @ (known - self._to), full_matrices=False)
        self._turn = left @ right * sizes.sum() / max((drawn**2).sum(), 1e-12)
        return self

    def predict(self, drawn: Floats) -> Floats:
        return np.asarray((drawn - self._from) @ self._turn + self._to)


def landmark_mds(lengths: Links, known: Floats) -> Floats:
    """A first map of all linked nodes, by landmark MDS (de Silva and Tenenbaum, 2004)."""
    links = without_short_circuits(lengths.merged())
    # A wild range that is some node's only link must not stretch the whole map.
    longest = 3 * np.quantile(links.value, 0.9, method="lower")
    links = links.valued(np.minimum(links.value, longest))
    place, part = known.copy(), links.parts()
    anchor, random = ~np.isnan(known[:, 0]), np.random.default_rng(0)
    for label in np.unique(part[~anchor & (links.degree > 0)]):
        nodes = np.flatnonzero(part == label)
        marks = random.permutation(len(nodes))[:LANDMARKS]
        squares = links.shortest_paths(nodes[marks])[:, nodes].T ** 2
        given = anchor[nodes]
        axes = principal_axes(centred(squares[marks]), extent(known[nodes[given]]))
        drawn = -0.5 * squares @ axes
        alignment = Alignment().fit(drawn[given], known[nodes[given]])
        place[nodes[~given]] = alignment.predict(drawn[~given])
    return place
