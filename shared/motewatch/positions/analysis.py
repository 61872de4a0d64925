"""Positions from a whole file of measurements."""

import numpy as np
import polars as pl

from motewatch.positions.network import Links
from motewatch.positions.settings import PositionSettings
from motewatch.positions.site.anchors import Anchors
from motewatch.positions.solver import solve


def analyze(
    ranges: pl.DataFrame, anchors: pl.DataFrame, settings: PositionSettings
) -> pl.DataFrame:
    """`node, x, y, z, error_m, reason` for every node, from checked `ranges` and `anchors`.

    This is the live worker's solve with nothing aged out: all nodes are taken to stand still, and
    each pair counts with the median of its rows. Anchors in degrees add `latitude, longitude`.
    """
    given = Anchors()
    for anchor in anchors.iter_rows(named=True):
        given.update(anchor)
    ranges = ranges.filter(pl.col("src") != pl.col("dst"))
    names = pl.concat(
        [ranges["src"], ranges["dst"], pl.Series(list(given.places), dtype=pl.String)]
    )
    names = names.unique().sort()
    known = given.known({name: row for row, name in enumerate(names)}, len(names))
    pairs = ranges.group_by(pl.col("src", "dst").cast(pl.Enum(names)).to_physical().cast(pl.Int64))
    medians = pairs.agg(pl.col("range", "rssi").median()).sort("src", "dst")

    def links(column: str) -> Links:
        measured = medians.select("src", "dst", column).drop_nulls()
        return Links(len(names), *(part.to_numpy(writable=True) for part in measured))

    fixes = solve(links("range"), links("rssi"), known, settings)
    shown = fixes.columns(anchor=~np.isnan(known[:, 0]))
    degrees = given.degrees(fixes.place) if given.origin else {}
    return pl.DataFrame({"node": names, **shown, **degrees}, nan_to_null=True)
