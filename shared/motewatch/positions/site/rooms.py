"""Rooms: named areas of the site, and which one a position is in."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.positions.fixes import Floats
from motewatch.stream.processor import State

MOST_ROOMS = 1_000
VAGUE = 2.0
"""A position is in no room whose diagonal its error radius exceeds so many times."""


class Rooms:
    def __init__(self) -> None:
        self.areas: dict[str, dict[str, Any]] = {}
        """The `corners` and `floor` of each room."""
        self.changed: set[str] = set()
        """The rooms that were set or removed, for the caller to clear."""

    def update(self, rows: pl.DataFrame) -> list[tuple[int, str]]:
        """Take checked `rooms` rows; return `row, reason` of those that were refused."""
        refused = []
        for row in rows.iter_rows(named=True):
            room, area = row["room"], {"corners": row["corners"], "floor": row["floor"]}
            if row["remove"]:
                if self.areas.pop(room, None):
                    self.changed.add(room)
            elif room not in self.areas and len(self.areas) >= MOST_ROOMS:
                refused.append((row["row"], f"a site has at most {MOST_ROOMS:,} rooms"))
            elif area != self.areas.get(room):
                self.areas[room] = area
                self.changed.add(room)
        return refused

    def of(self, place: Floats, floor: Floats, error: Floats) -> list[str | None]:
        """The smallest room round each place. A floor counts only where both have one."""
        found, size = np.full(len(place), None), np.full(len(place), math.inf)
        for room, area in self.areas.items():
            corners = np.array(area["corners"])
            diagonal = np.hypot(*np.ptp(corners, axis=0))
            fits = (diagonal < size) & (error <= VAGUE * diagonal)
            if area["floor"] is not None:
                fits &= np.isnan(floor) | (floor == area["floor"])
            fits[fits] = _inside(place[fits], corners)
            found[fits], size[fits] = room, diagonal
        return list(found)

    def snapshot(self) -> State:
        return dict(self.areas)

    def restore(self, state: State) -> None:
        self.areas, self.changed = dict(state), set(state)


def _inside(place: Floats, corners: Floats) -> NDArray[np.bool_]:
    """A point is inside a polygon if a ray from it to the east crosses an odd number of sides."""
    x, y = place[:, :1], place[:, 1:2]
    (x1, y1), (x2, y2) = corners.T, np.roll(corners, 1, axis=0).T
    to_the_east = ((x2 - x1) * (y - y1) - (x - x1) * (y2 - y1)) * (y2 - y1) > 0
    return np.asarray((((y1 > y) != (y2 > y)) & to_the_east).sum(axis=1) % 2 == 1)
