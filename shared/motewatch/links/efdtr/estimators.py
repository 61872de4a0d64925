"""The ways to get `prr_estimated`: three sets of rules for our tree, or the user's own model."""

from collections.abc import Callable
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import Refusal
from motewatch.links.efdtr import tree
from motewatch.methods import choose

FEATURES = ("rssi", "snr", "lqi")
TREE_NODES = 15
"""Up to eight leaves for each link, which is over half of its memory."""

DEFAULT_TREE = {
    # A split can be taken back, so it is made early.
    "grace_period": 5,
    "delta": 0.3,
    "tau": 0.1,
    "grace_share": 0.05,
    "memory": 2000,
    "leaf_memory": 30,
    # New leaves that start near their parent, and bins no finer than the noise of a window's mean,
    # keep the tree from echoing the count.
    "inertia": 2,
    "resolution": 0.25,
}
RULES = {
    "default": tree.make_rules(**DEFAULT_TREE),
    "leil": tree.make_rules(scale_gain=False),
    "vfdt": tree.make_rules(revise=False),
}


class OwnModels:
    """A river regressor per link. They cannot be saved without a pickle, so a start begins anew."""

    def __init__(self, method: str) -> None:
        self._factory: Callable[[], Any] = choose(method, dict.fromkeys(RULES, object))
        self._models: dict[int, Any] = {}
        try:
            model = self._factory()
        except TypeError as error:
            raise Refusal(f"cannot make method {method!r} without arguments: {error}") from error
        if not (hasattr(model, "learn_one") and hasattr(model, "predict_one")):
            raise Refusal(f"method {method!r} needs learn_one and predict_one, as in river")

    def run(self, links: NDArray[np.int64], x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
        """As `tree.run`."""
        for at, (row, prr) in enumerate(zip(links.tolist(), y.tolist(), strict=True)):
            levels = zip(FEATURES, x[at].tolist(), strict=True)
            named = {name: level for name, level in levels if not isnan(level)}
            model = self._models.get(row)
            answer = None if model is None else model.predict_one(named)
            y[at] = np.nan if answer is None else min(max(answer, 0.0), 1.0)
            if not isnan(prr):
                if model is None:
                    model = self._models[row] = self._factory()
                model.learn_one(named, prr)

    def forget(self, rows: list[int]) -> None:
        for row in rows:
            self._models.pop(row, None)
