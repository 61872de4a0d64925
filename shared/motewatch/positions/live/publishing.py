"""The site's state as the columns of its messages."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from motewatch.fingerprints.survey import Survey
from motewatch.messages.outputs import Message
from motewatch.positions.fixes import CONTRADICTED, UNMEASURED, Fixes, Ints
from motewatch.positions.messages import Area, Coverage, Position, SurveyPoint
from motewatch.positions.site.coordinates import Coordinates
from motewatch.positions.site.drive import Drive
from motewatch.positions.site.rooms import Rooms
from motewatch.positions.tracking.nodes import Nodes, Report, Source
from motewatch.stream.records import Records


def positions(
    nodes: Nodes, rows: Ints, coordinates: Coordinates, rooms: Rooms, method: str
) -> pl.DataFrame:
    own = nodes.rows[rows]
    track, source = own["track"], own["source"]
    anchor, in_degrees = source == Source.ANCHOR, np.isin(source, (Source.GPS, Source.REGISTRY))
    given = anchor | (source == Source.REGISTRY)
    placed = given | (track["fixes"] > 0)
    in_metres = placed & (coordinates.mapped | ~in_degrees)
    place = np.where(in_metres[:, None], track["place"], math.nan)
    error = np.where(placed, track["error"], math.nan)
    methods = np.array([None, "anchor", method, "fingerprints", "gps", "registry"])
    warning = np.full(len(rows), None)
    warning[anchor & np.isnan(own["heard"]["time"])] = UNMEASURED
    warning[own["left_out"]] = CONTRADICTED
    degrees = coordinates.degrees(place).items()
    return _frame(
        Position,
        node=nodes.names(rows),
        time=np.where(placed & ~given, own["time"], own["heard"]["time"]),
        **Fixes(place, error, own["reason"]).columns(exact=anchor),
        **{name: np.where(in_degrees, own[name], angles) for name, angles in degrees},
        floor=own["floor"],
        room=rooms.of(place, own["floor"], error),
        method=methods[source * placed].tolist(),
        anchor=anchor,
        moving=pl.Series(track["moving"].copy()).scatter(np.flatnonzero(~placed), None),
        warning=warning.tolist(),
    )


def track_points(nodes: Nodes, reports: Records[Report], coordinates: Coordinates) -> pl.DataFrame:
    """`PositionRollup`s of the answers that these reports led to."""
    fix, gps = reports["fix"], reports["source"] == Source.GPS
    place = np.where((coordinates.mapped | ~gps)[:, None], fix["place"], math.nan)
    degrees = coordinates.degrees(place).items()
    columns = {
        "node": pl.Series(nodes.names(reports["row"]), dtype=pl.String),
        "time": fix["time"].copy(),
        **dict(zip("xyz", place.round(3).T.copy(), strict=True)),
        "floor": fix["floor"].copy(),
        **{name: np.where(gps, reports[name], angles) for name, angles in degrees},
        "error_m": fix["error"].round(3),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def survey_points(survey: Survey, points: list[str], coordinates: Coordinates) -> pl.DataFrame:
    scans = [survey.points.get(point, []) for point in points]
    given = np.array([own[0].place if own else (math.nan,) * 5 for own in scans])
    place = np.where(
        np.isnan(given[:, :2]), coordinates.metres(given[:, 3:]).round(3), given[:, :2]
    )
    found = np.column_stack(list(coordinates.degrees(place).values()))
    latitude, longitude = np.where(np.isnan(given[:, 3:]), found, given[:, 3:]).T
    counts = np.array([len(own) for own in scans])
    columns = {"x": place[:, 0], "y": place[:, 1], "latitude": latitude, "longitude": longitude}
    frame = _frame(SurveyPoint, id=points, **columns, floor=given[:, 2], scans=counts)
    return _retiring(frame, counts == 0)


def areas(rooms: Rooms, names: list[str]) -> pl.DataFrame:
    found = [rooms.areas.get(room, {"corners": [], "floor": None}) for room in names]
    corners = pl.Series([area["corners"] for area in found], dtype=pl.List(pl.List(pl.Float64)))
    floor = np.array([area["floor"] for area in found], np.float64)
    frame = _frame(Area, room=names, corners=corners, floor=floor)
    return _retiring(frame, [room not in rooms.areas for room in names])


def coverage(drive: Drive, rows: Ints, coordinates: Coordinates) -> pl.DataFrame:
    columns = drive.coverage(rows)
    place = coordinates.metres(np.column_stack([columns["latitude"], columns["longitude"]]))
    x, y = place.round(1).T * (1 if coordinates.mapped else math.nan)
    return _frame(Coverage, **columns, x=x, y=y)


def _retiring(frame: pl.DataFrame, gone: Iterable[bool]) -> pl.DataFrame:
    """What the operator has removed is not worth a row among the retired."""
    flags = pl.Series(list(map(bool, gone)))
    return frame.with_columns(gone=flags, passer_by=flags) if flags.any() else frame


def _frame(message: type[Message], **columns: Any) -> pl.DataFrame:
    """Lists are text, and NaN is null."""

    def series(name: str, values: Any) -> pl.Series:
        text = pl.String if isinstance(values, list) else None
        return pl.Series(name, values, text, nan_to_null=True)

    return pl.DataFrame([series(name, columns[name]) for name in message.model_fields])
