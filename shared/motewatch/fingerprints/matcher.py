"""From scans as they arrive to positions, by any method."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

Method = Callable[[NDArray[np.float32]], NDArray[np.float64]]
"""From dBm by scan and access point (NaN is not heard) to rows of `x, y, floor, error_m`."""

COLUMNS = "x", "y", "floor", "error_m"
BEST_VOTED = 5
"""Devices stand between surveyed places, so this many are averaged."""
AT_ONCE = 256
"""Scans matched together, which bounds the memory that a long file takes."""


class Matcher:
    """A trained method, and the access points that it knows."""

    def __init__(self, access_points: Sequence[str], method: Method) -> None:
        self._columns = {name: at for at, name in enumerate(access_points)}
        self._method = method

    def locate(self, scans: pl.DataFrame) -> pl.DataFrame:
        """`row, x, y, floor, error_m` for each row of checked `scans`, in their order.

        Access points that are new since the survey are ignored; a scan with no other gets nulls.
        """
        # Plain lists, since a scan has a dozen lines and each numpy call costs as much as all.
        heard: dict[int, dict[int, float]] = defaultdict(dict)
        lines = (scans.get_column(name).to_list() for name in ("row", "name", "value"))
        for row, name, dbm in zip(*lines, strict=True):
            scan = heard[row]
            if dbm is not None and name in self._columns:
                scan[self._columns[name]] = dbm
        known, fixes = list(heard.values()), np.empty((len(COLUMNS), len(heard)))
        for start in range(0, len(known), AT_ONCE):
            fixes[:, start : start + AT_ONCE] = self._match(known[start : start + AT_ONCE]).T
        found = [pl.Series(name, fixes[at], nan_to_null=True) for at, name in enumerate(COLUMNS)]
        return pl.DataFrame([pl.Series("row", np.fromiter(heard, np.int64)), *found])

    def _match(self, scans: Sequence[dict[int, float]]) -> NDArray[np.float64]:
        rssi = np.full((len(scans), len(self._columns)), np.nan, np.float32)
        for at, scan in enumerate(scans):
            rssi[at].put(list(scan), list(scan.values()))
        fixes = self._method(rssi)
        for at, scan in enumerate(scans):
            if not scan:
                fixes[at] = np.nan
        return fixes


def best_voted(votes: NDArray[np.float64], places: NDArray[np.float64]) -> NDArray[np.float64]:
    """`x, y, floor` from votes for places: the weighted mean of the best, on their main floor."""
    best = np.argsort(-votes, axis=1, kind="stable")[:, :BEST_VOTED]
    # Some classifiers give every class a share, so only the lead over the last one counts.
    weights = np.take_along_axis(votes, best, 1) - votes.min(axis=1, keepdims=True) + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    fixes = np.einsum("sb,sbc->sc", weights, places[best])
    floors = places[best, 2]
    support = np.einsum("sb,sab->sa", weights, floors[:, :, None] == floors[:, None, :])
    fixes[:, 2] = floors[np.arange(len(floors)), support.argmax(axis=1)]
    return np.asarray(fixes)
