"""Errors are scored in metres, so places that were given in degrees are put on one map first."""

import polars as pl

from motewatch.errors import Refusal
from motewatch.positions.site.coordinates import Coordinates

_METRES, _DEGREES = ("x", "y"), ("latitude", "longitude")


def on_one_map(*tables: pl.DataFrame) -> list[pl.DataFrame]:
    """The tables of anchors or surveyed scans, with `x` and `y` in every row."""
    coordinates = Coordinates()
    places = pl.concat(table.select(*_METRES, *_DEGREES) for table in tables)
    for place in places.unique(maintain_order=True).iter_rows():
        coordinates.take_place(place[:2], place[2:])
    in_metres_alone, in_degrees_alone = places["latitude"].has_nulls(), places["x"].has_nulls()
    if in_metres_alone and in_degrees_alone and places.drop_nulls().is_empty():
        raise Refusal("some places are in metres and some in degrees: give one of them in both")

    def filled(table: pl.DataFrame) -> pl.DataFrame:
        x, y = map(pl.Series, coordinates.metres(table.select(_DEGREES).to_numpy()).T)
        return table.with_columns(pl.col("x").fill_null(x), pl.col("y").fill_null(y))

    return [filled(table) for table in tables]
