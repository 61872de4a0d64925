"""Both methods as river anomaly detectors. Only this module imports river."""

import math
from array import array
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from river.base import AnomalyDetector
from scipy.special import expit

from motewatch.messages.limits import LARGEST_VALUE
from motewatch.outliers.default.method import DefaultMethod
from motewatch.outliers.per_node import screen
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import Line
from motewatch.stream.processor import State

Reading = Mapping[Any, object]

_FIELDS = ("node", "time")
"""The keys of a reading that are no attributes."""


class _Node:
    """A node's attributes, and a line to judge for each."""

    def __init__(self) -> None:
        self.names: list[Hashable] = []
        self.keys: set[Hashable] = set(_FIELDS)
        self.lines: Any = Line.blank(0)
        self.due = 0.0

    def values(self, x: Reading) -> "array[float]":
        given: list[Any] = [*map(x.get, self.names)]
        try:
            return array("d", given)
        except TypeError:
            return array("d", map(_number, given))


class FaultDetector(AnomalyDetector):
    """The default method, one reading at a time, for readings `period` seconds apart.

    A reading's `node`, if it has one, says whose it is, so that nodes can be each other's
    neighbours. Its `time` is ignored: for uneven timing, use `detector.Detector`.

    >>> model = FaultDetector()
    >>> for step in range(50):
    ...     model.learn_one({"temperature": 20 + step * 7 % 10 / 100})
    >>> [model.classify(model.score_one({"temperature": value})) for value in (20.1, 25)]
    [False, True]
    """

    def __init__(self, tolerance: float = 1.0, patience: int = 240, period: float = 30.0) -> None:
        self.tolerance, self.patience, self.period = tolerance, patience, period
        self._method = DefaultMethod(OutlierSettings(tolerance=tolerance, patience=patience))
        self._nodes: dict[object, _Node] = {}
        self._attributes: dict[Hashable, int] = {}
        self._channels = 0
        self._now = 0.0

    def learn_one(self, x: Reading) -> None:
        node = self._nodes.get(x.get("node"))
        if node is None or not node.keys.issuperset(x):
            node = self._meet(x)
        now = self._now = node.due if node.due > self._now else self._now
        node.due = now + self.period
        self._method.one(node.lines, node.values(x), now, True)

    def score_one(self, x: Reading) -> float:
        """From 0 to 1; 0 for the first 16 readings."""
        node = self._nodes.get(x.get("node"))
        if node is None:
            return 0.0
        now = node.due if node.due > self._now else self._now
        return self._method.one(node.lines, node.values(x), now, False)

    def classify(self, score: float) -> bool:
        return score > 0.5

    def _meet(self, x: Reading) -> _Node:
        """The reading's node, with a channel for each new attribute."""
        node = self._nodes.setdefault(x.get("node"), _Node())
        for name in _measured(x):
            if name not in node.keys:
                line: Any = Line.blank()
                attribute = self._attributes.setdefault(name, len(self._attributes))
                line[["channel", "attribute", "pace"]] = self._channels, attribute, self.period
                self._channels += 1
                self._method.reserve(self._channels, len(self._attributes))
                node.lines = np.concatenate([node.lines, line], dtype=Line.dtype)
                node.names.append(name)
                node.keys.add(name)
        return node


class FusionBayes(AnomalyDetector):
    """Min-max scaling, then two-class Gaussian naive Bayes over `attributes` (by default, all).

    From Xu, Hu and Wang, "Outlier detection based on Fusion-Bayes in WSNs". The paper trains once,
    on normal readings and uniformly random outliers; this learns one reading at a time. A reading
    with no label counts as normal, and the outlier class starts as that uniform distribution.
    It knows nothing of time or neighbours, so it flags any weather that it has not seen.

    >>> model = FusionBayes()
    >>> for step in range(100):
    ...     model.learn_one({"temperature": 20 + step % 10 / 10}, y=False)
    >>> for value in (3, 12, 31, 38):
    ...     model.learn_one({"temperature": value}, y=True)
    >>> [model.classify(model.score_one({"temperature": value})) for value in (20.4, 27)]
    [False, True]
    """

    UNIFORM = 2.0
    """How many readings the outlier class's uniform start is worth."""
    RAREST = 0.01
    """The least prior of an outlier, since few of them are ever labelled."""

    def __init__(self, attributes: Sequence[str] | None = None) -> None:
        self.attributes = attributes
        self._counts = [0, 0]
        self._learned: dict[Any, dict[str, list[float]]] = {}

    def learn_one(self, x: Reading, y: bool | None = None) -> None:
        """`y` is True for an outlier, False for a normal reading, and None if nobody said."""
        self._counts[bool(y)] += 1
        for name, value in self._chosen(x).items():
            blank = {"recent": [], "ends": [], "normal": [0.0] * 3, "outlier": [0.0] * 3}
            learned = self._learned.setdefault(name, blank)
            if y is not None or screen(learned["recent"], value)[1]:
                ends = [*learned["ends"], value]
                learned["ends"] = [min(ends), max(ends)]
                count, mean, squares = learned[label := "outlier" if y else "normal"]
                step = (value - mean) / (count + 1)
                learned[label] = [count + 1, mean + step, squares + step**2 * count * (count + 1)]

    def score_one(self, x: Reading) -> float:
        """The posterior probability of an outlier."""
        terms = self.evidence(x)
        if not terms:
            return 0.0
        prior = max((self._counts[1] + 1) / (sum(self._counts) + 2), self.RAREST)
        return float(expit(sum(terms.values()) + math.log(prior / (1 - prior))))

    def evidence(self, x: Reading) -> dict[Any, float]:
        """Each attribute's log-likelihood ratio in favour of an outlier."""
        terms = {}
        for name, value in self._chosen(x).items():
            learned = self._learned.get(name)
            if learned and learned["normal"][0] > 1 and learned["ends"][0] < learned["ends"][1]:
                outlier = _log_density(value, learned["outlier"], learned["ends"], self.UNIFORM)
                terms[name] = outlier - _log_density(value, learned["normal"], learned["ends"], 0)
        return terms

    def classify(self, score: float) -> bool:
        return score > 0.5

    def snapshot(self) -> State:
        return {"counts": self._counts, "learned": self._learned}

    def restore(self, state: State) -> None:
        self._counts, self._learned = state["counts"], state["learned"]

    def _chosen(self, x: Reading) -> dict[Any, float]:
        values = _measured(x)
        return {name: values[name] for name in self.attributes or values if name in values}


def _number(value: object) -> float:
    return float(value) if isinstance(value, Real) else math.nan


def _measured(reading: Reading) -> dict[Any, float]:
    """The reading's attributes, without text, NaN and infinity.

    >>> _measured({"node": 7, "temperature": 21, "humidity": "n/a", "light": float("nan")})
    {'temperature': 21.0}
    """
    given = ((name, _number(value)) for name, value in reading.items() if name not in _FIELDS)
    return {name: value for name, value in given if abs(value) <= LARGEST_VALUE}


def _log_density(value: float, moments: list[float], ends: list[float], uniform: float) -> float:
    """Under a class's Gaussian on the min-max scale, pooled with `uniform` uniform readings."""
    (count, mean, squares), low, span = moments, ends[0], max(ends[1] - ends[0], 1e-100)
    mean, total = (mean - low) / span, count + uniform
    centre = (count * mean + uniform / 2) / total
    # A uniform reading has a mean of 1/2 and a variance of 1/12.
    squares = squares / span**2 + uniform / 12 + count * uniform / total * (mean - 0.5) ** 2
    # A class whose readings are all alike would otherwise have no width.
    variance = max(squares / total, 1e-9)
    return -(math.log(variance) + ((value - low) / span - centre) ** 2 / variance) / 2
