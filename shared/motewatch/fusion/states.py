"""Learning a group's states from its examples, and naming the state of fused values."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import nan

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import Refusal
from motewatch.fusion import dag
from motewatch.fusion.dag import Floats
from motewatch.fusion.examples import Sample
from motewatch.fusion.settings import FusionSettings
from motewatch.stream.processor import State

log = logging.getLogger(__name__)


def recipe(settings: FusionSettings) -> list[str]:
    """The settings on which a model depends: the method, then the features."""
    return [settings.method, *settings.features]


def train(examples: Sequence[tuple[str, Sample]], settings: FusionSettings) -> State | None:
    """A model as arrays and JSON; None if these examples cannot give one."""
    # scikit-learn is imported only now, as most sites never send a label.
    from motewatch.fusion import classifiers

    states = sorted({label for label, _ in examples})
    classes = np.array([states.index(label) for label, _ in examples], np.intp)
    counts = Counter(name for _, sample in examples for name in sample.values)
    names = sorted(set(counts) & set(settings.features or counts))
    features = _matrix([sample.values for _, sample in examples], names)
    if not settings.features:
        telling = _telling(features, classes, np.array([sample.time for _, sample in examples]))
        names, features = [names[at] for at in telling], features[:, telling]
    if len(states) < 2 or not names:
        return None
    try:
        fitted = classifiers.fit(settings.method, features, classes)
    except Refusal as refusal:
        log.warning("%s", refusal)
        return None
    model: State = {"recipe": recipe(settings), "states": states, "names": names}
    model |= {"low": np.nanmin(features, axis=0), "high": np.nanmax(features, axis=0)}
    if hasattr(fitted, "dag_"):
        return model | {"dag": fitted.dag_}
    return model | {"features": features, "classes": classes}


class Recogniser:
    """What `train` returned, ready to use."""

    def __init__(self, model: State) -> None:
        self.model = model
        self._classify: Callable[[Floats], NDArray[np.intp]]
        if "dag" in model:
            self._classify = partial(dag.classify, model["dag"])
        else:
            from motewatch.fusion import classifiers

            fitted = classifiers.fit(model["recipe"][0], model["features"], model["classes"])
            self._classify = fitted.predict

    def __call__(self, values: Mapping[str, float]) -> str | None:
        """None if no attribute that it learned from has a value."""
        row = _matrix([values], self.model["names"])
        if np.isnan(row).all():
            return None
        # A Gaussian kernel is blind far from its examples: hotter than ever counts as the hottest.
        (found,) = self._classify(row.clip(self.model["low"], self.model["high"]))
        return str(self.model["states"][found])


def _matrix(samples: Sequence[Mapping[str, float]], names: Sequence[str]) -> Floats:
    return np.array([[values.get(name, nan) for name in names] for values in samples], np.float64)


def _telling(features: Floats, classes: NDArray[np.intp], times: Floats) -> list[int]:
    """The columns that the state explains better than the passing of time does.

    A falling battery or a counter separates any two periods, and says nothing about later ones.
    """
    telling = []
    for at, column in enumerate(features.T):
        known = ~np.isnan(column)
        values, states, when = column[known], classes[known], times[known] - times[known].mean()
        means = np.bincount(states, values) / np.bincount(states).clip(1)
        by_state = np.square(means[states] - values.mean()).sum()
        by_time = (when @ (values - values.mean())) ** 2 / (when @ when or 1)
        if by_state > by_time:
            telling.append(at)
    return telling or list(range(features.shape[1]))
