"""I-AdaBoost: boosted trees that choose their access points and vote by out-of-bag accuracy."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from motewatch.fingerprints import forest

JUDGED = 1_000
"""The most samples on which a feature's absence is judged."""
STEP = 0.05
"""By what share a feature's weight rises or falls after a tree."""
_ROOT = np.zeros(1, np.int64)


class IAdaBoost(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The classifier of He, Wu, Zhang and Zhu, "WiFi indoor positioning by an improved AdaBoost".

    The classes are survey points. Each tree learns from two thirds of the samples, drawn by their
    boosting weights (SAMME), and from the best `feature_share` of the features. A feature ranks by
    the errors that its absence causes, times a weight that rises or falls with its Gini gain.
    A tree's vote is its out-of-bag accuracy times the weights of the features that it uses.

    The paper takes the top features outright. Here they are drawn by that rank, since otherwise
    every tree gets the same ones and the rest are never used. Boosting is SAMME, since the paper's
    rule stops at 50 % error, which hundreds of classes exceed at once. A feature's absence is
    judged once, on a first tree, since that takes a pass over the scans for each feature. The paper
    gives no step for the weights; ours is `STEP`.

    NaN is an access point that was not heard, and reads as `silence` dBm.

    >>> scans = [[-40, -80], [-42, -78], [-41, -79], [-80, -45], [np.nan, -41], [-85, -43]]
    >>> model = IAdaBoost(random_state=0).fit(scans, ["door"] * 3 + ["desk"] * 3)
    >>> model.predict([[-83, -44]]).tolist()
    ['desk']
    """

    def __init__(
        self,
        n_estimators: int = 50,
        feature_share: float = 0.5,
        silence: float = -105.0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.feature_share = feature_share
        self.silence = silence
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        if self.n_estimators < 1 or not 0 < self.feature_share <= 1:
            raise ValueError("n_estimators must be at least 1, and feature_share in (0, 1]")
        self.classes_, labels = np.unique(y, return_inverse=True)
        features, random = self._filled(X), check_random_state(self.random_state)
        count, width = features.shape
        verdicts = self._verdicts(features, labels, random)
        weights, hardness = np.full(width, 1 / width), np.zeros(count)
        trees, votes = [], []
        for _ in range(self.n_estimators):
            best = _draw(np.log(verdicts * weights), random)[: ceil(self.feature_share * width)]
            bag, outside = np.split(_draw(hardness, random), [count - count // 3])
            nodes, gains = _grow(features, labels, bag, best, random)
            wrong = forest.choices(nodes, _ROOT, features)[:, 0] != labels
            used = np.isfinite(gains)
            # Laplace's rule: with one scan per point, no tree is ever right outside its bag.
            accuracy = (np.sum(~wrong[outside]) + 1) / (len(outside) + 2)
            trees.append(nodes)
            votes.append(accuracy * max(weights[used].sum(), 1e-9))
            hardness += wrong * _samme(wrong, hardness, len(self.classes_))
            if used.any():
                weights[best] *= np.where(gains[best] > gains[used].mean(), 1 + STEP, 1 - STEP)
                weights /= weights.sum()
        self.feature_importances_ = weights
        self.forest_ = {
            "nodes": np.concatenate(trees),
            "roots": np.cumsum([0, *map(len, trees[:-1])]),
            "weights": np.divide(votes, sum(votes)),
            "classes": len(self.classes_),
        }
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each class's share of the joint vote."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite="allow-nan")
        return forest.votes(self.forest_, self._filled(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _filled(self, X: ArrayLike) -> NDArray[np.float32]:
        return np.nan_to_num(np.array(X, np.float32, order="C"), copy=False, nan=self.silence)

    def _verdicts(
        self, features: NDArray[np.float32], labels: NDArray[np.intp], random: np.random.RandomState
    ) -> NDArray[np.float64]:
        """One more than the change in a first tree's errors when each feature goes unheard."""
        everything = np.arange(features.shape[1])
        nodes, _ = _grow(features, labels, np.arange(len(labels)), everything, random)
        judged = random.permutation(len(labels))[:JUDGED]
        trial, errors = features[judged], np.zeros(len(everything) + 1)
        errors[-1] = np.sum(forest.choices(nodes, _ROOT, trial)[:, 0] != labels[judged])
        for feature in everything:
            trial[:, feature] = self.silence
            errors[feature] = np.sum(forest.choices(nodes, _ROOT, trial)[:, 0] != labels[judged])
            trial[:, feature] = features[judged, feature]
        return np.asarray(1 + np.abs(errors[:-1] - errors[-1]))


@contextmanager
def many_classes() -> Iterator[None]:
    """Keep scikit-learn from mistaking a survey with one scan per place for a regression."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def _draw(log_weights: NDArray[np.float64], random: np.random.RandomState) -> NDArray[np.intp]:
    """A weighted draw without replacement. On logarithms, boosting's weights cannot underflow."""
    return np.argsort(-log_weights - random.gumbel(size=len(log_weights)))


def _grow(
    features: NDArray[np.float32],
    labels: NDArray[np.intp],
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    random: np.random.RandomState,
) -> tuple[NDArray[np.void], NDArray[np.float64]]:
    """A full tree, and each feature's mean Gini gain per split (NaN if it has none)."""
    grown = DecisionTreeClassifier(max_features="sqrt", random_state=random)
    with many_classes():
        tree = grown.fit(features[np.ix_(rows, columns)], labels[rows]).tree_
    inner = tree.feature >= 0
    nodes = np.zeros(tree.node_count, forest.NODE)
    nodes["feature"] = np.where(inner, columns[tree.feature.clip(0)], -1)
    nodes["threshold"], nodes["high"] = tree.threshold, tree.children_right
    nodes["low"] = np.where(inner, tree.children_left, grown.classes_[tree.value[:, 0].argmax(1)])
    mass = tree.impurity * tree.n_node_samples
    gain = (mass - mass[tree.children_left] - mass[tree.children_right]) / tree.n_node_samples
    split = nodes["feature"][inner]
    with np.errstate(invalid="ignore"):
        width = features.shape[1]
        return nodes, np.bincount(split, gain[inner], width) / np.bincount(split, minlength=width)


def _samme(wrong: NDArray[np.bool_], hardness: NDArray[np.float64], classes: int) -> float:
    """The logarithm of the factor on the weights of the samples that a tree got wrong."""
    error = np.clip(np.average(wrong, weights=np.exp(hardness - hardness.max())), 1e-9, 1 - 1e-9)
    return max(0.0, float(np.log((1 - error) / error * max(1, classes - 1))))
