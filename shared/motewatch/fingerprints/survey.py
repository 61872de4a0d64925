"""The scans that were taken at known places."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from math import inf, isnan, nan
from sys import intern
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.positions.geodesy import Origin
from motewatch.stream.processor import State


class Place(NamedTuple):
    """As it was given, with NaN for what was not."""

    x: float
    y: float
    floor: float
    latitude: float
    longitude: float

    def points(self) -> list[str]:
        """Its point's id by metres and by degrees. Places within about a step are one point."""
        floor = "" if isnan(self.floor) else f",{self.floor:g}"
        ids = []
        if not isnan(self.x + self.y):
            ids.append(f"{round(2 * self.x) / 2},{round(2 * self.y) / 2}{floor}")
        if not isnan(self.latitude + self.longitude):
            ids.append(f"{self.latitude:.5f},{self.longitude:.5f}{floor}")
        return ids


class Scan(NamedTuple):
    place: Place
    access_points: tuple[str, ...]
    rssi: NDArray[np.float32]


class Survey:
    """A site's surveyed scans, by point. Without `settings` it has no limits."""

    def __init__(self, settings: FingerprintSettings | None = None) -> None:
        self.points: dict[str, list[Scan]] = {}
        self.version = 0
        """Rises with every change."""
        self.changed: set[str] = set()
        """The points that were added to or removed, for the caller to clear."""
        self._most_scans = settings.survey_scans if settings else inf
        self._most_access_points = settings.survey_access_points if settings else inf
        self._size, self._access_points = 0, Counter[str]()
        self._digests: dict[int, None] = {}
        self._arrays: State = {"version": None}
        self._contents: set[int] = set()
        """Of the scans that it holds, so that one that comes twice changes nothing."""

    def __len__(self) -> int:
        return self._size

    def add(self, rows: pl.DataFrame) -> list[tuple[int, str]]:
        """Take checked `survey` rows; return `row, reason` of those that were refused."""
        refused = []
        for row, place, heard, remove, once in _rows(rows):
            if reason := self._remove(place) if remove else self._add(place, heard, once):
                refused.append((row, reason))
        return refused

    def snapshot(self) -> State:
        """Arrays that later changes leave alone, so that a task may read them."""
        if self._arrays["version"] != self.version:
            scans = list(chain.from_iterable(self.points.values()))
            heard = list(chain.from_iterable(scan.access_points for scan in scans))
            columns = {name: at for at, name in enumerate(dict.fromkeys(heard))}
            places = np.array([scan.place for scan in scans]).reshape(-1, 5)
            self._arrays = {
                "version": self.version,
                "access_points": list(columns),
                "digests": np.fromiter(self._digests, np.uint64),
                "places": places[:, :3].copy(),
                "degrees": places[:, 3:].copy(),
                "counts": np.array([len(scan.rssi) for scan in scans], np.int32),
                "heard": np.fromiter(map(columns.__getitem__, heard), np.int32),
                "rssi": np.concatenate([np.zeros(0, np.float32), *(scan.rssi for scan in scans)]),
            }
        return self._arrays

    def restore(self, state: State) -> None:
        """Every stored scan is kept, whatever the limits are now."""
        self.points, self._size, self._access_points = {}, 0, Counter()
        self._contents = set()
        names = [state["access_points"][at] for at in state["heard"].tolist()]
        places, end = np.hstack([state["places"], state["degrees"]]).tolist(), 0
        for place, count in zip(places, state["counts"].tolist(), strict=True):
            start, end = end, end + count
            scan = Scan(Place(*place), tuple(names[start:end]), state["rssi"][start:end])
            self._keep(scan, _content(scan))
        self._digests, self.version = dict.fromkeys(state["digests"].tolist()), state["version"]

    def _add(self, place: Place, heard: dict[str, float], once: bool) -> str | None:
        """The reason, if the scan is refused."""
        if not heard:
            return "rssi: a survey point must hear an access point"
        digest = _digest(place, heard) if once else None
        scan = Scan(place, tuple(map(intern, heard)), np.array([*heard.values()], np.float32))
        if (content := _content(scan)) in self._contents or digest in self._digests:
            return None
        if self._size >= self._most_scans:
            return f"a survey has at most {self._most_scans:,} scans (survey_scans)"
        new = sum(name not in self._access_points for name in heard)
        if new and len(self._access_points) + new > self._most_access_points:
            most = self._most_access_points
            return f"a survey has at most {most:,} access points (survey_access_points)"
        if digest is not None:
            self._digests[digest] = None
        self._keep(scan, content)
        return None

    def _keep(self, scan: Scan, content: int) -> None:
        point = scan.place.points()[0]
        self.points.setdefault(point, []).append(scan)
        self._access_points.update(scan.access_points)
        self._contents.add(content)
        self.changed.add(point)
        self._size, self.version = self._size + 1, self.version + 1

    def _remove(self, place: Place) -> str | None:
        point = next((point for point in place.points() if point in self.points), None)
        if point is None:
            return f"the survey has no point at {place.points()[0]}"
        scans = self.points.pop(point)
        self._contents.difference_update(map(_content, scans))
        self._access_points -= Counter(name for scan in scans for name in scan.access_points)
        self.changed.add(point)
        self._size, self.version = self._size - len(scans), self.version + 1
        return None


def _digest(place: Place, heard: dict[str, float]) -> int:
    """Marks a scan that is to be taken only once, even if it is removed. The store keeps these."""
    given = [None if isnan(part) else part for part in place]
    where = tuple(given if given[0] is None else given[:3])
    return xxh3_64_intdigest(repr((where, sorted(heard.items()))).encode())


def _content(scan: Scan) -> int:
    heard = sorted(zip(scan.access_points, scan.rssi.tolist(), strict=True))
    return xxh3_64_intdigest(repr((scan.place, heard)).encode())


def in_metres(survey: State, origin: Origin | None) -> State:
    """A snapshot in which the scans that were given in degrees have their x and y too."""
    places, by_degrees = survey["places"].copy(), np.isnan(survey["places"][:, 0])
    if origin:
        places[by_degrees, :2] = np.column_stack(origin.metres(*survey["degrees"][by_degrees].T))
    return survey | {"places": places}


def table(survey: State) -> NDArray[np.float32]:
    """A snapshot's dBm with a row per scan and a column per access point; NaN is not heard."""
    counts = survey["counts"]
    rssi = np.full((len(counts), len(survey["access_points"])), nan, np.float32)
    rssi[np.repeat(np.arange(len(counts)), counts), survey["heard"]] = survey["rssi"]
    return rssi


def _rows(lines: pl.DataFrame) -> Iterator[tuple[int, Place, dict[str, float], bool, bool]]:
    rows = lines.group_by("row", maintain_order=True).agg(
        pl.col(*Place._fields).first().fill_null(nan), pl.first("remove", "once"), "name", "value"
    )
    for row, *place, remove, once, names, values in rows.iter_rows():
        heard = {name: dbm for name, dbm in zip(names, values, strict=True) if dbm is not None}
        yield row, Place(*place), heard, bool(remove), bool(once)
