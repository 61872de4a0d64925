"""The user's own scikit-learn model as a method."""

from collections.abc import Callable
from typing import Any

import numpy as np

from motewatch.errors import Refusal
from motewatch.positions.fixes import Floats
from motewatch.positions.manifold.kisomap import Mds
from motewatch.positions.settings import PositionSettings


class Regression(Mds):
    """A regressor learns x, y, z from the anchors' shortest paths to the anchors."""

    def __init__(self, factory: Callable[[], Any], settings: PositionSettings) -> None:
        super().__init__(settings)
        self._factory = factory

    def _learn(self, distances: Floats) -> None:
        pass

    def _features(self, distances: Floats) -> Floats:
        return distances[:, : len(self._anchors)]

    def _regression(self, features: Floats, known: Floats) -> Any:
        from sklearn.multioutput import MultiOutputRegressor

        return MultiOutputRegressor(self._factory()).fit(features, known)


class Embedding(Mds):
    """A transformer draws a map from the matrix of shortest paths; it is fitted to the anchors."""

    def __init__(self, factory: Callable[[], Any], settings: PositionSettings) -> None:
        super().__init__(settings)
        self._model_of_map = factory()

    def _learn(self, distances: Floats) -> None:
        wanted = {"metric": "precomputed", "n_components": self._extent}
        offered = self._model_of_map.get_params()
        self._model_of_map.set_params(**{key: wanted[key] for key in wanted if key in offered})
        self._model_of_map.fit(distances)

    def _features(self, distances: Floats) -> Floats:
        return np.asarray(self._model_of_map.transform(distances), np.float64)


def adapt(factory: Callable[[], Any], settings: PositionSettings) -> Mds:
    """The method that runs what `factory` makes."""
    try:
        model = factory()
    except TypeError as error:
        raise Refusal(f"cannot make method {settings.method!r}: {error}") from error
    if hasattr(model, "get_params") and hasattr(model, "predict"):
        return Regression(factory, settings)
    if hasattr(model, "get_params") and hasattr(model, "transform"):
        return Embedding(factory, settings)
    raise Refusal(f"method {settings.method!r} is not a scikit-learn regressor or transformer")
