"""Any scikit-learn classifier or regressor as a matcher, and the paper's baselines."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags

from motewatch import methods
from motewatch.errors import Refusal
from motewatch.fingerprints import places as geometry
from motewatch.fingerprints.i_adaboost import IAdaBoost, many_classes
from motewatch.fingerprints.matcher import best_voted
from motewatch.fingerprints.radio_map.scoring import Floats
from motewatch.fingerprints.regressor import RadioMapRegressor

GRID = 1.25
"""The paper's grid, in metres. Closer points are one class, as radio cannot tell them apart."""

PROBES = 1_000
"""The most scans on which a radius is measured."""

_KNOWN: dict[str, Callable[[], Any]] = {
    "i-adaboost": IAdaBoost,
    "knn": KNeighborsRegressor,
    "svm": lambda: SVC(C=10),
    # Boosting stops at a tree that makes no mistake, so these are not grown in full.
    "adaboost": lambda: AdaBoostClassifier(
        DecisionTreeClassifier(min_samples_leaf=2, max_leaf_nodes=512, max_features="sqrt")
    ),
}


class Fitted:
    """A method fitted to scans with no gaps, taken at `x, y, floor`.

    A classifier's classes are the places; a regressor learns the coordinates.
    """

    def __init__(self, method: str, rssi: NDArray[np.float32], points: Floats) -> None:
        self.places, place = geometry.distinct(points, GRID)
        self.model = _estimator(method, len(points), len(self.places))
        targets = place if is_classifier(self.model) else np.nan_to_num(points)
        try:
            with many_classes():
                self.model.fit(rssi, targets)
        except ValueError as error:
            cause = str(error).partition("\n")[0]
            raise Refusal(f"method {method!r} cannot learn this survey: {cause}") from error

    def __call__(self, rssi: NDArray[np.float32]) -> Floats:
        """`x, y, floor` of each scan."""
        if is_regressor(self.model):
            fixes: Floats = np.array(self.model.predict(rssi), np.float64)
            floors = np.unique(self.places[:, 2])
            fixes[:, 2] = floors[np.abs(fixes[:, 2:] - np.nan_to_num(floors)).argmin(axis=1)]
            return fixes
        if hasattr(self.model, "predict_proba"):
            return best_voted(self.model.predict_proba(rssi), self.places)
        return np.asarray(self.places[self.model.predict(rssi)])


def factory(method: str) -> Callable[[], Any]:
    """What makes the model that `method` names. A refusal lists `default` among the choices."""
    return methods.choose(method, {"default": RadioMapRegressor, **_KNOWN})


def radius(method: str, rssi: NDArray[np.float32], points: Floats) -> float:
    """The error within which the method finds nine in ten scans of places that it has not seen."""
    places, place = geometry.distinct(points, GRID)
    if len(places) < geometry.FOLDS:
        return max(geometry.spacing(places), float(np.hypot(*np.ptp(places[:, :2], axis=0))))
    out = geometry.folds(places)[place] == 0
    probes = np.random.default_rng(0).permutation(np.flatnonzero(out))[:PROBES]
    fixes = Fitted(method, rssi[~out], points[~out])(rssi[probes])
    errors = geometry.misses(fixes, points[probes])
    return float(np.quantile(errors, 0.9, method="higher"))


def fitted(method: str, rssi: NDArray[np.float32], points: Floats) -> Fitted:
    """As `Fitted`, but remembered: a foreign model cannot be stored, so loading one is fitting it
    again, which is free in the process that has just trained it."""
    return _fitted(method, rssi.tobytes(), points.tobytes())


@lru_cache(maxsize=2)
def _fitted(method: str, rssi: bytes, points: bytes) -> Fitted:
    where = np.frombuffer(points).reshape(-1, 3)
    return Fitted(method, np.frombuffer(rssi, np.float32).reshape(len(where), -1).copy(), where)


def _estimator(method: str, scans: int, places: int) -> Any:
    make = factory(method)
    try:
        model = make()
        classifies, regresses = is_classifier(model), is_regressor(model)
    except (TypeError, AttributeError) as error:
        raise Refusal(f"method {method!r} is not a scikit-learn model with defaults") from error
    if not (classifies or regresses):
        raise Refusal(f"method {method!r} is neither a classifier nor a regressor")
    if model.get_params().get("random_state", 0) is None:
        model.set_params(random_state=0)
    if method == "knn":
        model.set_params(n_neighbors=min(model.n_neighbors, scans))
    if places == 1 and classifies and method != "i-adaboost":
        return DummyClassifier()
    if regresses and not get_tags(model).target_tags.multi_output:
        return MultiOutputRegressor(model)
    return model
