"""The scans that were taken at known places."""

from array import array
from collections.abc import Iterator
from math import inf, nan

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.stream.processor import State

Place = tuple[float, float, float | None]


class Survey:
    """A site's surveyed scans, stored sparsely. Without `settings` it has no limits."""

    def __init__(self, settings: FingerprintSettings | None = None) -> None:
        self._most_scans = settings.survey_scans if settings else inf
        self._most_access_points = settings.survey_access_points if settings else inf
        self._columns: dict[str, int] = {}
        self._digests: dict[int, None] = {}
        self._places, self._counts = array("d"), array("i")
        self._heard, self._rssi = array("i"), array("f")

    @property
    def version(self) -> int:
        """Rises with every scan that is kept; 0 while the survey is empty."""
        return len(self._digests)

    def add(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Take checked `survey` rows; return `row, reason` of those that were refused."""
        refused = [
            (row, reason) for row, place, scan in _scans(rows) if (reason := self._add(place, scan))
        ]
        return pl.DataFrame(refused, {"row": pl.Int64, "reason": pl.String}, orient="row")

    def snapshot(self) -> State:
        """A copy, so that a task may read it while the survey grows."""
        return {
            "access_points": list(self._columns),
            "digests": np.fromiter(self._digests, np.uint64),
            "places": np.array(self._places).reshape(-1, 3),
            "counts": np.array(self._counts),
            "heard": np.array(self._heard),
            "rssi": np.array(self._rssi),
        }

    def restore(self, state: State) -> None:
        self._columns = {name: at for at, name in enumerate(state["access_points"])}
        self._digests = dict.fromkeys(state["digests"].tolist())
        self._places = array("d", state["places"].tobytes())
        self._counts = array("i", state["counts"].tobytes())
        self._heard = array("i", state["heard"].tobytes())
        self._rssi = array("f", state["rssi"].tobytes())

    def _add(self, place: Place, scan: dict[str, float]) -> str | None:
        """The reason, if the scan is refused."""
        if not scan:
            return "rssi: a survey point must hear an access point"
        digest = xxh3_64_intdigest(repr((place, sorted(scan.items()))).encode())
        if digest in self._digests:
            return None
        if self.version >= self._most_scans:
            return f"a survey has at most {self._most_scans:,} scans (survey_scans)"
        new = [name for name in scan if name not in self._columns]
        if new and len(self._columns) + len(new) > self._most_access_points:
            most = self._most_access_points
            return f"a survey has at most {most:,} access points (survey_access_points)"
        self._columns.update({name: at for at, name in enumerate(new, len(self._columns))})
        self._digests[digest] = None
        self._places.extend(nan if part is None else part for part in place)
        self._counts.append(len(scan))
        self._heard.extend(map(self._columns.__getitem__, scan))
        self._rssi.extend(scan.values())
        return None


def table(survey: State) -> NDArray[np.float32]:
    """A snapshot's dBm with a row per scan and a column per access point; NaN is not heard."""
    counts = survey["counts"]
    rssi = np.full((len(counts), len(survey["access_points"])), nan, np.float32)
    rssi[np.repeat(np.arange(len(counts)), counts), survey["heard"]] = survey["rssi"]
    return rssi


def _scans(rows: pl.DataFrame) -> Iterator[tuple[int, Place, dict[str, float]]]:
    lines = rows.group_by("row", maintain_order=True).agg(
        pl.col("x", "y", "floor").first(), "name", "value"
    )
    for row, x, y, floor, names, values in lines.iter_rows():
        heard = zip(names, values, strict=True)
        yield row, (x, y, floor), {name: dbm for name, dbm in heard if dbm is not None}
