"""Decision trees as flat arrays. scikit-learn's keep a count per node and class, which for a
survey of a thousand places is 100 MB a tree."""

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.compiling import jit
from motewatch.stream.processor import State

NODE = np.dtype([("feature", "i4"), ("threshold", "f8"), ("low", "i4"), ("high", "i4")])
"""A leaf has a negative `feature`, and its class in `low`. Children count from the tree's root."""


def votes(forest: State, features: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each class's share of the trees' weighted votes, for each row."""
    shares = np.zeros((len(features), forest["classes"]))
    chosen = choices(forest["nodes"], forest["roots"], features)
    np.add.at(shares, (np.arange(len(features))[:, None], chosen), forest["weights"])
    return shares


@jit(allocates=True, nogil=True)
def choices(
    nodes: NDArray[np.void], roots: NDArray[np.int64], features: NDArray[np.float32]
) -> NDArray[np.int64]:
    """The class that each tree gives each row."""
    chosen = np.empty((len(features), len(roots)), np.int64)
    for tree in range(len(roots)):
        for row in range(len(features)):
            node = nodes[roots[tree]]
            while node["feature"] >= 0:
                low = features[row, node["feature"]] <= node["threshold"]
                node = nodes[roots[tree] + (node["low"] if low else node["high"])]
            chosen[row, tree] = node["low"]
    return chosen
