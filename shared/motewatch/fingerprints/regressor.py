"""The default matcher as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from motewatch.fingerprints.matcher import AT_ONCE
from motewatch.fingerprints.radio_map import tuning


class RadioMapRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Positions from signal strengths, by a radio map that tunes itself on the survey.

    `X` is dBm by access point, with NaN (or anything above 0) for not heard. `y` is `x, y` or
    `x, y, floor`. It never answers outside the surveyed places, and a scan that hears none of
    their access points gives NaN.

    >>> scans = [[-40, -90], [-60, -60], [np.nan, -40]]
    >>> model = RadioMapRegressor().fit(scans, [[0, 0], [10, 0], [20, 0]])
    >>> bool(model.predict([[-41, -88]])[0, 0] < 5)
    True
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = validate_data(self, X, y, ensure_all_finite="allow-nan", multi_output=True)
        rssi, where = _heard(X), np.asarray(y, np.float64)
        if where.ndim != 2 or where.shape[1] not in (2, 3):
            raise ValueError("y must have the columns x, y and perhaps floor")
        if np.isnan(rssi).all():
            raise ValueError("X has no signal strength at or below 0 dBm")
        self.n_outputs_ = where.shape[1]
        points = np.pad(where, ((0, 0), (0, 3 - self.n_outputs_)), constant_values=np.nan)
        self.map_ = tuning.fit(rssi, points)
        self.surveyed_ = ~np.isnan(rssi).all(axis=0)
        return self

    def locate(self, X: ArrayLike) -> NDArray[np.float64]:
        """`x, y, floor, error_m` of each scan."""
        # scikit-learn's checks take ten times as long as a match, so a fitting array skips them.
        fits = hasattr(self, "map_") and type(X) is np.ndarray and X.dtype.kind == "f"
        if not (fits and np.shape(X)[1:] == (self.n_features_in_,)):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        rssi = _heard(X)
        fixes = np.empty((len(rssi), 4))
        for start in range(0, len(rssi), AT_ONCE):
            fixes[start : start + AT_ONCE] = self.map_(rssi[start : start + AT_ONCE])
        fixes[np.isnan(rssi[:, self.surveyed_]).all(axis=1)] = np.nan
        return fixes

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        return self.locate(X)[:, : self.n_outputs_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


def _heard(X: ArrayLike) -> NDArray[np.float32]:
    rssi = np.array(X, np.float32, order="C")
    rssi[rssi > 0] = np.nan
    return rssi
