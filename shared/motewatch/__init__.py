"""motewatch's algorithms, as river and scikit-learn models. Nothing here touches a socket or file.

Each is imported on first use, so a worker loads only its own.
"""

from importlib import import_module
from typing import Any

_MODELS = {
    "DagSvm": "fusion.dag_svm",
    "EFDTRegressor": "links.regressor",
    "FaultDetector": "outliers.estimators",
    "FusionBayes": "outliers.estimators",
    "IAdaBoost": "fingerprints.i_adaboost",
    "PlsKisomap": "positions.manifold.kisomap",
    "RadioMapRegressor": "fingerprints.regressor",
}


def __getattr__(name: str) -> Any:
    if name not in _MODELS:
        raise AttributeError(f"module 'motewatch' has no attribute {name!r}")
    return getattr(import_module(f"motewatch.{_MODELS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODELS})
