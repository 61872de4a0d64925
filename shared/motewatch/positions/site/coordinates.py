"""How a site's metres are tied to the Earth."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from motewatch.positions.fixes import Floats
from motewatch.positions.geodesy import Origin
from motewatch.stream.processor import State

REMOTE = 300_000.0
"""Metres. An origin so far from most anchors was a wrong place, and would skew the whole map."""


class Coordinates:
    """The first anchor or survey point in degrees sets the origin.

    Until there is one, the first place that a device reports stands in for it. That says nothing
    about places that were given in metres alone, so a site with such places is not `mapped`.
    """

    def __init__(self) -> None:
        self.origin: Origin | None = None
        self._given = self._has_metres = False

    @property
    def mapped(self) -> bool:
        """Whether degrees and the site's metres can be turned into each other."""
        return self.origin is not None and (self._given or not self._has_metres)

    def take_place(self, metres: Sequence[float | None], degrees: Sequence[float | None]) -> None:
        """Take note of a place that the operator or the network gave, in either form or both."""
        xy, on_earth = ([part for part in form if part is not None] for form in (metres, degrees))
        if len(on_earth) < 2:
            self._has_metres = True
        elif not self._given:
            self.origin, self._given = Origin(*on_earth, *xy[: 2 * (len(xy) // 2)]), True

    def take_places(self, survey: pl.DataFrame) -> None:
        """As `take_place`, for checked `survey` rows."""
        forms = survey.filter(pl.col("value").is_not_null(), ~pl.col("remove").fill_null(False))
        forms = forms.filter(pl.col("latitude").is_null().is_first_distinct())
        for place in forms.select("x", "y", "latitude", "longitude").iter_rows():
            self.take_place(place[:2], place[2:])

    def take_report(self, latitude: float, longitude: float) -> None:
        """Take note of a place that a device reported."""
        self.origin = self.origin or Origin(latitude, longitude)

    def release(self) -> None:
        """No given place is left, so the next may set the origin anew."""
        self._given = self._has_metres = False

    def centre_on(self, anchors: Collection[Sequence[float]]) -> None:
        """Move the origin to the middle one of these anchors in degrees, if it is remote."""
        if len(anchors) < 3 or not self.origin or self.origin.x or self.origin.y:
            return
        degrees = np.array(list(anchors))
        places = self.metres(degrees)
        middle = np.linalg.norm(places - np.median(places, axis=0), axis=1).argmin()
        if np.hypot(*places[middle]) > REMOTE:
            self.origin = Origin(*degrees[middle].tolist())

    def metres(self, degrees: Floats) -> Floats:
        """Rows of x, y from rows of latitude, longitude; NaN while there is no origin."""
        return (
            np.column_stack(self.origin.metres(*degrees.T)) if self.origin else degrees * math.nan
        )

    def degrees(self, place: Floats) -> dict[str, Floats]:
        """The `latitude` and `longitude` of rows of x, y; NaN unless the site is `mapped`."""
        found = (np.full(len(place), math.nan),) * 2
        if self.origin and self.mapped:
            found = self.origin.degrees(place[:, 0], place[:, 1])
        return dict(zip(("latitude", "longitude"), found, strict=True))

    def snapshot(self) -> State:
        origin = self.origin and list(self.origin)
        return {"origin": origin, "given": self._given, "has_metres": self._has_metres}

    def restore(self, state: State) -> None:
        self.origin = Origin(*state["origin"]) if state["origin"] else None
        self._given, self._has_metres = state["given"], state["has_metres"]
