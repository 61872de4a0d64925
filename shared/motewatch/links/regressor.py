"""The links' tree as a river regressor."""

from collections.abc import Hashable, Iterable
from math import inf, isfinite, isnan, nan
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from river import base
from river.utils import dataframe

from motewatch.errors import Refusal
from motewatch.links.efdtr import tree
from motewatch.links.efdtr.bins import Histogram
from motewatch.links.efdtr.estimators import DEFAULT_TREE, TREE_NODES


class EFDTRegressor(base.Regressor):
    """Extremely Fast Decision Tree for regression, on numeric features.

    A leaf splits as soon as the Hoeffding bound shows that its best split beats no split. An inner
    node replaces its split, and drops what lies below, when another beats it by the same bound. The
    method is from "Research on Link Quality Estimation Method Based on Incremental Learning",
    after Manapragada, Webb and Salehi's EFDT (2018). We depart from it in that a gain is a share of
    the node's variance, features are binned, the size is capped, and old samples fade.

    It predicts a constant per leaf, and looks for splits at seven points per feature and node, so
    it suits a few features and a smooth target. One wild value coarsens a node's bins for good.

    The defaults suit any scale. `for_links` gives the tree that the links job uses by default.

    Parameters
    ----------
    grace_period
        The samples between two evaluations of a node: the paper's n_min.
    delta
        The chance that the Hoeffding bound allows for a wrong split.
    tau
        When the bound is below this, a leaf takes its best split however small the gain.
    max_nodes
        The size of the tree. When it is full, the leaf unused the longest makes room.
    memory
        The samples that a node's statistics stand for, at most; None for all.
    leaf_memory
        The same for a leaf's prediction.
    scale_gain
        False compares the fall in variance itself with the bound, as the paper does.
    revise
        False makes it a VFDT, which waits for one feature to beat the next and never revises.
    grace_share
        A node also waits for this share more samples than it has, since fewer change little.
    inertia
        The samples that a parent's prediction counts for in a new leaf.
    resolution
        The narrowest bin, in the features' units.

    Examples
    --------
    >>> model = EFDTRegressor()
    >>> for step in range(300):
    ...     snr = step % 10
    ...     model.learn_one({"snr": snr}, 0.9 if snr >= 5 else 0.2)
    >>> round(model.predict_one({"snr": 1}), 1), round(model.predict_one({"snr": 8}), 1)
    (0.2, 0.9)
    """

    def __init__(
        self,
        grace_period: int = 20,
        delta: float = 0.05,
        tau: float = 0.05,
        max_nodes: int = 31,
        memory: float | None = 2000,
        leaf_memory: float | None = 200,
        scale_gain: bool = True,
        revise: bool = True,
        grace_share: float = 0.0,
        inertia: float = 0.0,
        resolution: float = 0.0,
    ) -> None:
        if not 0 < delta < 1:
            raise Refusal(f"delta: must lie between 0 and 1 (got {delta})")
        sizes = {"grace_period": grace_period, "max_nodes": max_nodes}
        for name, size in {**sizes, "memory": memory, "leaf_memory": leaf_memory}.items():
            if size is not None and not size >= 1:
                raise Refusal(f"{name}: must be at least 1 (got {size})")
        self.grace_period, self.delta, self.tau = grace_period, delta, tau
        self.max_nodes, self.memory, self.leaf_memory = max_nodes, memory, leaf_memory
        self.scale_gain, self.revise = scale_gain, revise
        self.grace_share, self.inertia, self.resolution = grace_share, inertia, resolution
        rules = {name: getattr(self, name) for name in tree.Rules.dtype.names or ()}
        rules |= {"memory": memory or inf, "leaf_memory": leaf_memory or inf}
        self._rules = tree.make_rules(**rules)
        self._nodes = np.zeros((1, max_nodes), tree.TreeNode.dtype)
        self._histograms = np.zeros((1, max_nodes, 0), Histogram.dtype)
        self._features: dict[Hashable, None] = {}
        self._first, self._row, self._target = np.zeros(1, np.int64), np.zeros((1, 0)), np.zeros(1)

    @classmethod
    def for_links(cls) -> Self:
        """The links job's default tree, which is tuned for PRRs from signal figures in dB."""
        parameters: dict[str, Any] = DEFAULT_TREE
        return cls(max_nodes=TREE_NODES, **parameters)

    @property
    def splits(self) -> list[tuple[Hashable, float]]:
        """The feature and threshold of each inner node, the root's first."""
        inner = self._nodes[self._nodes["left"] > 0]
        names = list(self._features)
        return [(names[at], cut) for at, cut in inner[["feature", "threshold"]].tolist()]

    def learn_one(self, x: dict[Hashable, Any], y: float) -> None:
        if not isfinite(y):
            raise Refusal(f"the target must be a finite number (got {y})")
        if not x.keys() <= self._features.keys():
            self._add_features(x)
        self._one(x, y)

    def predict_one(self, x: dict[Hashable, Any]) -> float:
        """0 until something has been learned, as with river's own trees."""
        answer = self._one(x, nan)
        return 0.0 if isnan(answer) else answer

    def learn_many(self, X: Any, y: Any) -> None:
        """As `learn_one` on each row of a pandas or polars frame, in order."""
        targets = np.array(y, np.float64)
        if targets.shape != (len(X),) or not np.isfinite(targets).all():
            raise Refusal("the targets must be finite numbers, one for each row")
        self._add_features(X.columns)
        self._many(X, targets)

    def predict_many(self, X: Any) -> Any:
        """A series of the same library as the frame."""
        answers = np.nan_to_num(self._many(X, np.full(len(X), nan)))
        return dataframe.to_native_series(answers, name=None, like=dataframe.into_frame(X))

    def _add_features(self, features: Iterable[Hashable]) -> None:
        # In order of name, so that the order in a dict cannot break a tie between two features.
        new = sorted((name for name in features if name not in self._features), key=str)
        self._features.update(dict.fromkeys(new))
        more = np.zeros((1, self.max_nodes, len(new)), Histogram.dtype)
        self._histograms = np.concatenate([self._histograms, more], axis=2)
        self._row = np.zeros((1, len(self._features)))

    def _one(self, x: dict[Hashable, Any], target: float) -> float:
        row, y = self._row, self._target
        for at, name in enumerate(self._features):
            row[0, at] = x.get(name)
        y[0] = target
        tree.run(self._nodes, self._histograms, self._rules, self._first, row, y)
        return y.item()

    def _many(self, X: Any, y: NDArray[np.float64]) -> NDArray[np.float64]:
        rows, given = np.empty((len(X), len(self._features))), set(X.columns)
        for at, name in enumerate(self._features):
            rows[:, at] = X[name].to_numpy() if name in given else nan
        tree.run(self._nodes, self._histograms, self._rules, np.zeros(len(y), np.int64), rows, y)
        return y
