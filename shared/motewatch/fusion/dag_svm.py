"""DAG-SVM: pairwise support vector machines, asked in the order of their separability."""

import math
from itertools import product
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from motewatch.fusion import dag
from motewatch.fusion.dag import Floats

PENALTIES = (1.0, 10.0, 100.0)
"""Tried when `C` is None. They span most of the way between the paper's two, 1 and 300."""
MEDIAN_FACTORS = (2.0, 1.0, 0.5, 0.25)
"""The widths tried, in median distances. Far wider, the kernel is flat; far narrower, each
support vector is alone."""
FULL_WIDTHS = tuple(2.0**power for power in range(4, -4, -1))
"""The widths of the `full` search, in standard deviations."""
FOLDS = 5
SEARCHED = 2_000
"""The most samples that the search uses, since it holds all of their distances."""


class DagSvm(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The classifier of Chen, Gu and Chen, "An SVM method for multi-source data fusion in sensor
    networks": a Gaussian-kernel SVM per pair of classes, of which a prediction asks k − 1.

    Features are standardised, and NaN is a missing value. It gives no probabilities.

    `C` is the penalty, or None to search for it. `width` is the kernel's σ in standard deviations,
    or how to search for it: around the `median` distance between the support vectors of different
    classes, or over a `full` grid. `order` is `separability`, which asks first about the two
    classes whose centres are furthest apart for their spreads, or `plain`: first against last.

    >>> rooms = [[19, 5], [20, 8], [22, 400], [23, 420], [15, 90], [14, 100]]
    >>> model = DagSvm().fit(rooms, ["empty", "empty", "busy", "busy", "airing", "airing"])
    >>> model.predict([[22.5, 390]]).tolist()
    ['busy']
    """

    def __init__(
        self,
        C: float | None = None,
        width: float | Literal["median", "full"] = "median",
        order: Literal["separability", "plain"] = "separability",
    ) -> None:
        self.C = C
        self.width = width
        self.order = order

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_parameters()
        features, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("DagSvm needs at least two classes, and got one class")
        known = np.ma.masked_invalid(features)
        mean, scale = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        # A feature that never varied says nothing, whatever it reads later.
        scale[scale <= 1e-12 * np.abs(mean)] = np.finfo(np.float64).max
        rows = dag.standardise(features, mean, scale)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            self.width_, self.C_ = self._search(rows, labels)
            solved = SVC(C=self.C_, gamma=0.5 / self.width_**2).fit(rows, labels)
        one, other = np.triu_indices(len(self.classes_), 1)
        rank = other - one if self.order == "plain" else separability(rows, labels)[one, other]
        order = np.argsort(-rank, kind="stable")
        # With two classes alone, scikit-learn turns libsvm's signs round.
        sign = -1 if len(self.classes_) == 2 else 1
        self.dag_ = {
            "mean": mean,
            "scale": scale,
            "width": self.width_,
            "vectors": solved.support_vectors_,
            "starts": np.cumsum([0, *solved.n_support_]),
            "weights": sign * solved.dual_coef_,
            "pairs": np.column_stack([one, other])[order],
            "biases": sign * solved.intercept_[order],
        }
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        return np.asarray(self.classes_[dag.classify(self.dag_, rows)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self) -> None:
        if self.C is not None and not self.C > 0:
            raise ValueError(f"C must be positive or None (got {self.C!r})")
        if not (
            self.width in ("median", "full") if isinstance(self.width, str) else self.width > 0
        ):
            raise ValueError(f"width must be positive, 'median' or 'full' (got {self.width!r})")
        if self.order not in ("separability", "plain"):
            raise ValueError(f"order must be 'separability' or 'plain' (got {self.order!r})")

    def _search(self, rows: Floats, labels: NDArray[np.intp]) -> tuple[float, float]:
        """The width and penalty that cross-validate best; of equals, the smoothest."""
        kept = thinned(labels, SEARCHED)
        rows, labels = rows[kept], labels[kept]
        squares = dag.square_distances(rows, rows)
        if self.width == "median":
            median = _median_distance(squares, labels)
            widths = tuple(median * factor for factor in MEDIAN_FACTORS)
        else:
            widths = FULL_WIDTHS if self.width == "full" else (float(self.width),)
        penalties = PENALTIES if self.C is None else (self.C,)
        candidates = list(product(widths, penalties))
        # Folds are runs, not shuffles: readings that are next in time are near copies.
        sizes = np.bincount(labels)[labels]
        fold = np.where(sizes > 1, _ranks(labels) * FOLDS // sizes, -1)
        tests = [fold == out for out in np.unique(fold[fold >= 0])]
        if len(candidates) == 1 or not tests:
            return candidates[len(candidates) // 2]
        right = np.zeros((len(widths), len(penalties)))
        for test in tests:
            known, asked = squares[np.ix_(~test, ~test)], squares[np.ix_(test, ~test)]
            for at, width in enumerate(widths):
                kernel, query = np.exp(known / (-2 * width**2)), np.exp(asked / (-2 * width**2))
                for index, penalty in enumerate(penalties):
                    machine = SVC(C=penalty, kernel="precomputed").fit(kernel, labels[~test])
                    right[at, index] += np.sum(machine.predict(query) == labels[test])
        return candidates[int(right.argmax())]


def separability(rows: Floats, labels: NDArray[np.intp]) -> Floats:
    """For each two classes, the distance between their centres over the sum of their spreads."""
    members = [rows[labels == label] for label in range(labels.max() + 1)]
    centres = np.array([member.mean(axis=0) for member in members])
    spreads = np.sqrt([member.var(axis=0).sum() for member in members])
    apart = np.sqrt(dag.square_distances(centres, centres))
    return np.asarray(apart / (spreads[:, None] + spreads + 1e-12))


def thinned(labels: NDArray[np.intp], most: int) -> NDArray[np.bool_]:
    """Chooses about `most` samples, evenly spaced within each class and leaving no class out."""
    return np.asarray(_ranks(labels) % math.ceil(len(labels) / most) == 0)


def _ranks(labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """How many samples of its class come before each sample."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def _median_distance(squares: Floats, labels: NDArray[np.intp]) -> float:
    """Between the support vectors of different classes, in a first machine of middling width."""
    pilot = SVC(kernel="precomputed").fit(np.exp(-squares / (squares.mean() or 1)), labels)
    support = pilot.support_
    across = squares[np.ix_(support, support)][labels[support, None] != labels[support]]
    across = across[across > 1e-12]
    return float(np.sqrt(np.median(across))) if len(across) else 1.0
