"""What a solver gives back: a place and its error for each node, or a reason for having none."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MILLIMETRE = 1e-3
"""The least length that counts. Zero would divide badly, and be no link in a sparse graph."""
RADIUS_90 = 1.52
"""The radius that holds 90 % of a round two-dimensional Gaussian, over its RMS distance."""
FIRM = 3
"""The number of ranges that hold a node in place."""
OWN_PLACE_ERROR = 15.0
"""The error radius of a place from GPS or a registry, in metres: a cheap receiver's in a street."""

UNMEASURED = "this anchor is in no measurement; check its id"
CONTRADICTED = "its given place contradicts the measurements, so it is left out"


class Noise(NamedTuple):
    """What is known of the ranges' noise."""

    deviation: float
    """Metres."""
    links: float
    """How many links' worth of evidence that rests on."""


class Reason(IntEnum):
    """Why a node has no position."""

    NONE = 0
    NO_ANCHORS = 1
    NO_PATH = 2
    FEW_ANCHORS = 3
    IN_LINE = 4
    NO_SURVEY = 5
    UNKNOWN_ACCESS_POINTS = 6


_TEXTS = {
    Reason.NO_ANCHORS: "too few anchors: the site has none",
    Reason.NO_PATH: "no path to an anchor",
    Reason.FEW_ANCHORS: "too few anchors: it takes 3 within reach",
    Reason.IN_LINE: "the anchors within reach are in a line",
    Reason.NO_SURVEY: "no survey has been learned yet",
    Reason.UNKNOWN_ACCESS_POINTS: "the scan has no known access point",
}


class Fixes(NamedTuple):
    """A row per node. Where there is a `reason`, the rest is NaN."""

    place: Floats
    """x, y, z."""
    error: Floats
    """The radius that holds the node 90 % of the time."""
    reason: Ints

    def columns(self, exact: NDArray[np.bool_]) -> dict[str, pl.Series]:
        """`x, y, z, error_m, reason` as users see them: to the millimetre, unless `exact`."""
        place = np.where(exact[:, None], self.place, self.place.round(3))
        numbers = {**dict(zip("xyz", place.T, strict=True)), "error_m": self.error.round(3)}
        reasons = pl.Series([_TEXTS.get(code) for code in self.reason.tolist()], dtype=pl.String)
        columns = {name: pl.Series(values, nan_to_null=True) for name, values in numbers.items()}
        return columns | {"reason": reasons}
