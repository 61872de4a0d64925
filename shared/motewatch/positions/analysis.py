"""Positions from a whole file of measurements."""

from collections.abc import Callable

import numpy as np
import polars as pl

from motewatch.fingerprints import training
from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fingerprints.survey import in_metres
from motewatch.positions.fixes import CONTRADICTED, OWN_PLACE_ERROR, UNMEASURED
from motewatch.positions.network import Links
from motewatch.positions.settings import PositionSettings
from motewatch.positions.site.anchors import UNSET, Anchors, is_unset
from motewatch.positions.site.coordinates import Coordinates
from motewatch.positions.site.drive import Drive, as_survey
from motewatch.positions.site.rows import direct_signals, with_all_columns
from motewatch.positions.solving.layout import Layout

Remark = Callable[[str], None]


def analyze(
    ranges: pl.DataFrame,
    anchors: pl.DataFrame,
    settings: PositionSettings,
    devices: pl.DataFrame | None = None,
    remark: Remark = lambda _: None,
) -> pl.DataFrame:
    """`node, x, y, z, error_m, reason` for every node, from checked `ranges` and `anchors`.

    This is the live worker's solve with nothing aged out. A node that sends its GPS position is
    where it last said. The others are taken to stand still, and each pair counts with the median of
    its rows. Places in degrees add `latitude, longitude`. `remark` is told of doubtful anchors.
    """
    rows = direct_signals(with_all_columns(ranges)).filter(pl.col("src") != pl.col("dst"))
    measured = set(pl.concat([rows["src"], rows["dst"]]).unique())
    coordinates = Coordinates()
    given = _anchors(anchors, devices, measured, coordinates, remark)
    registered, reported = _places(devices, "node"), _places(rows, "src")
    for latitude, longitude in (registered | reported).values():
        coordinates.take_report(latitude, longitude)

    names = sorted({*measured, *given.given, *registered})
    index = {name: row for row, name in enumerate(names)}
    degrees = np.full((len(names), 2), np.nan)
    for name, place in (registered | reported).items():
        degrees[index[name]] = place if name not in given.given else np.nan
    own = np.column_stack([coordinates.metres(degrees), np.full(len(names), np.nan)])
    own = own if coordinates.mapped else own * np.nan
    # A tracker's signals come from all along its way, so they only count with their own GPS.
    known = np.where(pl.Series(names).is_in(list(reported)).to_numpy()[:, None], np.nan, own)
    anchor = np.array([name in given.given for name in names], np.bool_)
    known[[index[name] for name in given.given]] = given.places()

    drive, plain = Drive(), rows.filter(~pl.col("src").is_in(list(reported.keys() - given.given)))
    drive.add(rows.drop_nulls(["latitude", "rssi"]))
    origin = coordinates.origin if coordinates.mapped else None
    layout = Layout(names, *_links(plain, names), known, drive.receptions(), origin)
    fixes, left_out, _ = layout.solve(settings)
    survey = as_survey(layout.receptions)
    if origin and settings.method == "default" and (alike := layout.resembling(survey)).any():
        trained = training.train(in_metres(survey, origin), FingerprintSettings())
        layout.match(alike, training.load(trained, FingerprintSettings()), fixes)
    for row in np.flatnonzero(left_out):
        remark(f"{names[row]}: {CONTRADICTED}")

    by_itself = ~np.isnan(degrees[:, 0]) & ~left_out
    fixes.place[by_itself] = own[by_itself]
    fixes.error[by_itself], fixes.reason[by_itself] = OWN_PLACE_ERROR, 0
    shown = fixes.columns(exact=anchor & ~left_out)
    if coordinates.origin:
        found = coordinates.degrees(fixes.place).items()
        for axis, (name, angles) in enumerate(found):
            shown[name] = pl.Series(np.where(by_itself, degrees[:, axis], angles)).fill_nan(None)
    return pl.DataFrame({"node": pl.Series(names, dtype=pl.String), **shown})


def _anchors(
    rows: pl.DataFrame,
    devices: pl.DataFrame | None,
    measured: set[str],
    coordinates: Coordinates,
    remark: Remark,
) -> Anchors:
    anchors, unset = Anchors(coordinates), set()
    for row in rows.iter_rows(named=True):
        if is_unset(row):
            unset.add(row["node"])
        else:
            anchors.update(row)
    anchors.centre_origin()
    names = {} if devices is None else dict(devices["name", "node"].drop_nulls().iter_rows())
    anchors.match(measured, names)
    for node in sorted(unset - anchors.given.keys()):
        remark(f"{node}: {UNSET}")
    for node in sorted(anchors.given.keys() - measured):
        remark(f"{node}: {UNMEASURED}")
    return anchors


def _places(rows: pl.DataFrame | None, node: str) -> dict[str, tuple[float, float]]:
    """The latitude and longitude that each node gave last. 0°, 0° takes a place back."""
    if rows is None:
        return {}
    placed = rows.drop_nulls("latitude").sort("time", maintain_order=True)
    last = placed.unique(node, keep="last", maintain_order=True)[node, "latitude", "longitude"]
    return {name: (north, east) for name, north, east in last.iter_rows() if north or east}


def _links(rows: pl.DataFrame, names: list[str]) -> tuple[Links, Links]:
    """The ranges and the signals, with the median of each pair's rows."""
    ends = pl.col("src", "dst").cast(pl.Enum(names)).to_physical().cast(pl.Int64)
    values = pl.median("range", "rssi", "snr", "sf"), pl.count("rssi").cast(float).alias("frames")
    medians = rows.group_by(ends).agg(*values).sort("src", "dst")

    def links(value: str, *more: str) -> Links:
        measured = medians.drop_nulls(value).select("src", "dst", *more, value=value)
        columns = {column.name: column.to_numpy(writable=True) for column in measured}
        return Links(len(names), **columns)

    return links("range"), links("rssi", "snr", "sf", "frames")
