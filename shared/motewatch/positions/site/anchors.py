"""The nodes whose places are given."""

import math
from typing import Any

import numpy as np

from motewatch.positions.fixes import Floats
from motewatch.positions.geodesy import Origin
from motewatch.stream.processor import State


class Anchors:
    """Places by node, in metres. The first anchor given in degrees sets the origin."""

    def __init__(self) -> None:
        self.places: dict[str, list[float | None]] = {}
        self.origin: Origin | None = None

    def update(self, row: dict[str, Any]) -> bool:
        """Take a checked `anchors` row; return whether it changed anything."""
        node, place = row["node"], None if row["remove"] else self._place(row)
        if place == self.places.get(node):
            return False
        if place:
            self.places[node] = place
        else:
            del self.places[node]
            self.origin = self.origin if self.places else None
        return True

    def known(self, index: dict[str, int], count: int) -> Floats:
        """x, y, z in the row that `index` gives each anchor, and NaN elsewhere."""
        known = np.full((count, 3), math.nan)
        places = np.array(list(self.places.values()), np.float64).reshape(-1, 3)
        known[[index[node] for node in self.places]] = places
        return known

    def degrees(self, place: Floats) -> dict[str, Floats]:
        """The `latitude` and `longitude` of rows of x, y; NaN if no anchor came in degrees."""
        unknown = (np.full(len(place), math.nan),) * 2
        found = self.origin.degrees(place[:, 0], place[:, 1]) if self.origin else unknown
        return dict(zip(("latitude", "longitude"), found, strict=True))

    def snapshot(self) -> State:
        return {"places": dict(self.places), "origin": self.origin and list(self.origin)}

    def restore(self, state: State) -> None:
        self.places = dict(state["places"])
        self.origin = Origin(*state["origin"]) if state["origin"] else None

    def _place(self, row: dict[str, float]) -> list[float | None]:
        metres, degrees = [row["x"], row["y"]], [row["latitude"], row["longitude"]]
        if None not in degrees:
            self.origin = self.origin or Origin(*degrees, *(() if None in metres else metres))
            if None in metres:
                found = self.origin.metres(*np.array(degrees)[:, None])
                metres = [round(float(axis[0]), 4) + 0.0 for axis in found]
        return [*metres, row["z"]]
