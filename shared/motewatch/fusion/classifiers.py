"""The classifiers that `method` can name."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from motewatch import methods
from motewatch.errors import Refusal
from motewatch.fusion.dag import Floats
from motewatch.fusion.dag_svm import DagSvm

KNOWN: dict[str, Callable[[], Any]] = {
    "default": DagSvm,
    "plain-dag-svm": partial(DagSvm, order="plain"),
    "svm": SVC,
}


def make(method: str) -> Any:
    """A new, seeded classifier. It takes missing values, and features in any units."""
    factory = methods.choose(method, KNOWN)
    try:
        model = factory()
        if not is_classifier(model):
            raise TypeError("it is of another kind")
    except (TypeError, AttributeError) as error:
        raise Refusal(
            f"method {method!r} is not a scikit-learn classifier with defaults"
        ) from error
    if isinstance(model, DagSvm):
        return model
    # Imported only now, since it loads much of scikit-learn that DagSvm does not need.
    from sklearn.impute import SimpleImputer

    if model.get_params().get("random_state", 0) is None:
        model.set_params(random_state=0)
    return make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), model)


def fit(method: str, features: Floats, classes: NDArray[np.intp]) -> Any:
    """The method, fitted and checked with one prediction.

    A user's model cannot be stored, so loading one means fitting it again. The result is cached,
    so that this costs nothing in the process that has just trained it.
    """
    return _fit(method, features.tobytes(), classes.tobytes())


@lru_cache(maxsize=8)
def _fit(method: str, features: bytes, classes: bytes) -> Any:
    model, labels = make(method), np.frombuffer(classes, np.intp).copy()
    rows = np.frombuffer(features).reshape(len(labels), -1).copy()
    try:
        model.fit(rows, labels).predict(rows[:1])
    except ValueError as error:
        cause = str(error).partition("\n")[0]
        raise Refusal(f"method {method!r} cannot learn these examples: {cause}") from error
    return model
