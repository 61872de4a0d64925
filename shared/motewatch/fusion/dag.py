"""Walking a trained decision DAG. It is plain arrays, so it can be stored and needs only numpy."""

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.processor import State

Floats = NDArray[np.float64]

AT_ONCE = 1_024
"""Rows whose kernel values are in memory together."""


def standardise(features: Floats, mean: Floats, scale: Floats) -> Floats:
    """A missing value becomes the mean, which favours no class."""
    return np.asarray(np.nan_to_num((features - mean) / scale))


def square_distances(these: Floats, those: Floats) -> Floats:
    squares = np.square(these).sum(axis=1)[:, None] + np.square(those).sum(axis=1)
    return np.asarray(np.maximum(squares - 2 * these @ those.T, 0))


def classify(dag: State, features: Floats) -> NDArray[np.intp]:
    """The index of each row's class."""
    rows = standardise(features, dag["mean"], dag["scale"])
    parts = np.split(rows, range(AT_ONCE, len(rows), AT_ONCE))
    return np.concatenate([_walk(dag, part) for part in parts])


def _walk(dag: State, rows: Floats) -> NDArray[np.intp]:
    kernel = np.exp(-square_distances(rows, dag["vectors"]) / (2 * dag["width"] ** 2))
    starts, weights = dag["starts"], dag["weights"]
    left = np.ones((len(starts) - 1, len(rows)), np.bool_)
    # Each row meets the first pair whose classes it still has: k − 1 pairs in all.
    for (one, other), bias in zip(dag["pairs"].tolist(), dag["biases"], strict=True):
        here = np.flatnonzero(left[one] & left[other])
        if len(here):
            ones, others = slice(*starts[one : one + 2]), slice(*starts[other : other + 2])
            lead = kernel[here, ones] @ weights[other - 1, ones]
            lead += kernel[here, others] @ weights[one, others] + bias
            left[np.where(lead > 0, other, one), here] = False
    return np.asarray(left.argmax(axis=0))
