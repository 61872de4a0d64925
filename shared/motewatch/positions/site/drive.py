"""Uplinks that carry their sender's GPS position. They make a coverage map and a survey."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.positions.fixes import Floats
from motewatch.positions.geodesy import EARTH_RADIUS
from motewatch.stream.compiling import jit
from motewatch.stream.processor import State
from motewatch.stream.records import Record, Records
from motewatch.stream.table import Rows, Table, copy_fields

CELL = 100.0
"""The side of a square of the coverage map, in metres."""
MOST_CELLS = 50_000
"""500 km² of streets. Further squares are left off the map, but their uplinks still place nodes."""
MOST_RECEPTIONS = 100_000
"""When the survey holds more, it drops the oldest half."""
UPLINKS_A_WEEK, WEEK = 32, 7 * 86_400.0
"""The most that the survey takes from one square, or a parked tracker would fill it."""
SAME_UPLINK = 2.0
"""Seconds within which reports from one sender at one place are of one uplink."""

DEGREES_PER_CELL = math.degrees(CELL / EARTH_RADIUS)


class Reception(Record):
    """One receiver's report of one uplink."""

    uplink: int
    sender: int
    receiver: int
    cell: int
    time: float
    latitude: float
    longitude: float
    rssi: float
    snr: float
    sf: float


class Cell(Record):
    """A square of the coverage map."""

    last: Reception
    """The strongest report of its latest uplink."""
    uplinks: int
    receptions: int
    earlier_rssi: float
    """The sum over its earlier uplinks of the strongest signal."""
    week_began: float = -math.inf
    this_week: int


class Drive:
    """What trackers have measured on their way."""

    def __init__(self) -> None:
        self.cells = Table(Cell, MOST_CELLS)
        self.uplinks = 0
        """How many there have been."""
        self._receivers: dict[str, int] = {}
        self._receptions: NDArray[Any] = Reception.blank(0)

    def add(self, packets: pl.DataFrame) -> Rows:
        """Take rows with GPS and a signal. Returns the squares that changed."""
        new = Reception.blank(len(packets))
        for name in "time", "latitude", "longitude", "rssi", "snr", "sf":
            new[name] = packets[name].to_numpy()
        new["time"] = np.nan_to_num(new["time"])
        new["sender"] = packets["src"].hash().to_numpy().view(np.int64)
        numbers = self._receivers
        new["receiver"] = [numbers.setdefault(name, len(numbers)) for name in packets["dst"]]
        north = np.floor(new["latitude"] / DEGREES_PER_CELL)
        east = np.floor(new["longitude"] / _width(north))
        squares = zip(north.astype(int).tolist(), east.astype(int).tolist(), strict=True)
        new["cell"] = self.cells.lookup([f"{row},{column}" for row, column in squares])
        new = new[new["cell"] >= 0]
        kept = np.zeros(len(new), np.bool_)
        self.uplinks = _count(self.cells.rows, new, kept, self.uplinks)
        # A new array each time, so that a task may go on reading the old one.
        self._receptions = np.concatenate([self._receptions, new[kept]])
        while len(self._receptions) > MOST_RECEPTIONS:
            self._receptions = self._receptions[MOST_RECEPTIONS // 2 :]
        return np.unique(new["cell"])

    def receptions(self) -> pl.DataFrame:
        """`uplink, cell, receiver, latitude, longitude, rssi, snr, sf` of the survey."""
        columns = "uplink", "cell", "latitude", "longitude", "rssi", "snr", "sf"
        receivers = self._names(self._receptions["receiver"])
        numbers = {name: self._receptions[name].copy() for name in columns}
        return pl.DataFrame(numbers).with_columns(receiver=receivers)

    def coverage(self, rows: Rows) -> dict[str, Any]:
        """These squares as the fields of `Coverage`, but for x and y."""
        cells, names = self.cells.rows[rows], self.cells.names(rows)
        north, east = np.array([str(name).split(",") for name in names], np.float64).T
        last, uplinks = cells["last"], cells["uplinks"]
        return {
            "id": names,
            "time": last["time"].copy(),
            "latitude": ((north + 0.5) * DEGREES_PER_CELL).round(6),
            "longitude": ((east + 0.5) * _width(north)).round(6),
            "size": np.full(len(rows), CELL),
            "frames": uplinks.copy(),
            "rssi": ((cells["earlier_rssi"] + last["rssi"]) / uplinks).round(1),
            "receivers": (cells["receptions"] / uplinks).round(2),
            "receiver": self._names(last["receiver"]),
        }

    def snapshot(self) -> State:
        tables = {"cells": self.cells.snapshot(), "receivers": list(self._receivers)}
        return tables | {"receptions": self._receptions, "uplinks": self.uplinks}

    def restore(self, state: State) -> None:
        self.cells.restore(state["cells"])
        self._receivers = {name: at for at, name in enumerate(state["receivers"])}
        self._receptions, self.uplinks = Reception.blank(len(state["receptions"])), state["uplinks"]
        copy_fields(self._receptions, state["receptions"])

    def _names(self, receivers: Rows) -> pl.Series:
        return pl.Series(list(self._receivers), dtype=pl.String)[receivers.copy()]


def as_survey(receptions: pl.DataFrame) -> State:
    """`Drive.receptions` in the form of a `Survey`'s snapshot, with places in degrees."""
    lines = receptions.sort("uplink", maintain_order=True)
    uplinks = lines.group_by("uplink", maintain_order=True).agg(
        pl.first("latitude", "longitude"), pl.len()
    )
    receivers = lines["receiver"].unique(maintain_order=True)
    return {
        "access_points": receivers.to_list(),
        "places": np.full((len(uplinks), 3), math.nan),
        "degrees": uplinks["latitude", "longitude"].to_numpy(),
        "counts": uplinks["len"].to_numpy(),
        "heard": lines["receiver"].cast(pl.Enum(receivers)).to_physical().to_numpy(),
        "rssi": lines["rssi"].cast(pl.Float32).to_numpy(),
    }


def _width(north: Floats) -> Floats:
    """The degrees of longitude that a square spans, in each of these rows of squares."""
    return np.asarray(DEGREES_PER_CELL / abs(np.cos(np.radians((north + 0.5) * DEGREES_PER_CELL))))


@jit()
def _count(
    cells: Records[Cell], new: Records[Reception], kept: NDArray[np.bool_], uplinks: int
) -> int:
    """Number the uplinks, add them to their squares, and mark those that the survey keeps."""
    for at in range(len(new)):
        heard = new[at]
        cell = cells[heard.cell]
        last = cell.last
        same_place = heard.latitude == last.latitude and heard.longitude == last.longitude
        same_time = abs(heard.time - last.time) < SAME_UPLINK
        same = same_place and same_time and heard.sender == last.sender
        if not same:
            if abs(heard.time - cell.week_began) > WEEK:
                cell.week_began, cell.this_week = heard.time, 0
            cell.earlier_rssi += last.rssi
            cell.uplinks += 1
            cell.this_week += 1
            uplinks += 1
            last.uplink, last.sender, last.time = uplinks, heard.sender, heard.time
            last.latitude, last.longitude = heard.latitude, heard.longitude
        if not same or heard.rssi > last.rssi:
            last.rssi, last.receiver = heard.rssi, heard.receiver
        cell.receptions += 1
        heard.uplink, kept[at] = last.uplink, cell.this_week <= UPLINKS_A_WEEK
    return uplinks
