"""The geometry of a survey: its distinct places, and how to test on places that were left out."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

MOST_PLACES = 4_000
"""A denser survey is merged on a grid: the cost of a match grows with the places."""
FOLDS = 5
PATCH = 2.0
"""The side in metres of the patches that are left out whole: a few steps of the surveyor."""


def distinct(
    points: NDArray[np.float64], grid: float = 0.01
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The places among rows of `x, y, floor`, and the place of each row.

    Points in one square of `grid` metres are one place, at their mean.
    """
    keys, offsets = np.nan_to_num(points, nan=np.inf), points[:, :2] - points[:, :2].min(axis=0)
    while True:
        keys[:, :2] = np.rint(offsets / grid)
        _, first, place = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        if len(first) <= MOST_PLACES or grid > 2 * offsets.max():
            break
        grid *= 1.5
    places, counts = points[first], np.bincount(place)
    for axis in (0, 1):
        places[:, axis] += np.bincount(place, points[:, axis] - places[place, axis]) / counts
    return places, place


def nearest(
    places: NDArray[np.float64], count: int
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The distances to each place's nearest, itself first, and which; other floors are at inf."""
    distances = np.full((len(places), count), np.inf)
    others = np.zeros(distances.shape, np.intp)
    _, levels = np.unique(places[:, 2], return_inverse=True)
    for level in range(levels.max() + 1):
        here = np.flatnonzero(levels == level)
        distances[here], found = KDTree(places[here, :2]).query(places[here, :2], count)
        others[here] = here.take(found, mode="clip")
    return distances, others


def spacing(places: NDArray[np.float64]) -> float:
    """The median distance from a place to the next on its floor; a metre if none has a next."""
    gaps = nearest(places, 2)[0][:, 1]
    gaps = gaps[np.isfinite(gaps)]
    return float(np.median(gaps)) if len(gaps) else 1.0


def folds(places: NDArray[np.float64]) -> NDArray[np.intp]:
    """Each place's fold. A patch is left out whole: its scans were taken within moments of each
    other, so they agree better than a later visit will."""
    corners = (places[:, :2] - places[:, :2].min(axis=0)) // PATCH
    patches = np.column_stack([corners, np.nan_to_num(places[:, 2])])
    _, patch = np.unique(patches, axis=0, return_inverse=True)
    if patch.max() < FOLDS:
        patch = np.arange(len(places))
    return np.random.default_rng(0).permutation(int(patch.max()) + 1)[patch] % FOLDS


def misses(fixes: NDArray[np.float64], points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Horizontal errors in metres."""
    return np.hypot(fixes[:, 0] - points[:, 0], fixes[:, 1] - points[:, 1])
