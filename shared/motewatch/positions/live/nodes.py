"""What is known of each node's place, and the messages that say so."""

import math
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.messages import limits
from motewatch.positions.fixes import Fixes, Floats, Ints, Reason
from motewatch.positions.live.pairs import HEARD
from motewatch.positions.live.tracking import TRACK, follow
from motewatch.positions.messages import Position
from motewatch.positions.settings import PositionSettings
from motewatch.positions.site.anchors import Anchors
from motewatch.stream.changes import Changes
from motewatch.stream.table import Table


class Source(IntEnum):
    """Where a node's answer, or its reason for having none, came from."""

    NOTHING = 0
    ANCHOR = 1
    SOLVER = 2
    SCAN = 3


NODE = np.dtype(
    [
        ("heard", HEARD),
        ("track", TRACK),
        ("fix", "f8", 3),
        *((name, "f8") for name in ("time", "floor", "told")),
        *((name, "i8") for name in ("source", "reason")),
    ]
)
"""`fix` is the solver's last answer, and `told` the site's `elapsed` at the last change."""

REFRESH = 30.0
"""Seconds after which a still node is published again, to show that it is still heard."""
OVERDUE = 5
"""Paces after which a node's finer source of fixes gives way to a coarser."""


class Nodes(Table):
    """A `NODE` for each node, and which of them are due to be published."""

    def __init__(self, settings: PositionSettings) -> None:
        unheard = np.array((math.nan, math.nan, math.nan), HEARD)
        unknown = dict.fromkeys(("fix", "time", "floor"), math.nan)
        super().__init__(NODE, limits.POSITIONED_NODES, heard=unheard, **unknown)
        self.changes = Changes()
        self._speed = settings.speed if settings.tracking else 0.0
        self._methods = [None, "anchor", settings.method, "fingerprints"]

    def reset(self, rows: Ints, source: Source, reason: Ints | Reason = Reason.NONE) -> None:
        """Drop these nodes' tracks."""
        nodes = self.rows
        nodes["source"][rows], nodes["reason"][rows] = source, reason
        nodes["track"][rows], nodes["floor"][rows] = 0, math.nan
        self.changes.mark(rows)

    def place(
        self, rows: Ints, source: Source, fixes: Fixes, floor: Floats, times: Floats, ats: Floats
    ) -> None:
        """Take one fix for each of these nodes, made at the site's `elapsed` of `ats`."""
        nodes = self.rows
        old = nodes[rows]
        track = old["track"]
        recent = ats - track["at"] < OVERDUE * np.maximum(track["step"], 1)
        finer = (old["source"] != source) & (track["fixes"] > 0) & recent
        taken = (old["source"] != Source.ANCHOR) & ~(finer & ~(fixes.error < track["fix_error"]))
        found = taken & (fixes.reason == Reason.NONE)
        if (lost := taken & ~found & (old["reason"] != fixes.reason)).any():
            self.reset(rows[lost], source, fixes.reason[lost])
        nodes["time"][rows[taken]] = times[taken]
        rows, old = rows[found], old[found]
        nodes["source"][rows], nodes["reason"][rows], nodes["floor"][rows] = source, 0, floor[found]
        follow(nodes, rows, np.column_stack([*fixes[:2], times, ats])[found], self._speed)
        changed = ats[found] - old["told"] >= REFRESH
        changed |= (_answers(nodes[rows]) != _answers(old)).any(axis=1)
        nodes["told"][rows[changed]] = ats[found][changed]
        self.changes.mark(rows[changed])

    def messages(self, rows: Ints, anchors: Anchors) -> pl.DataFrame:
        """These nodes' `Position`s."""
        nodes = self.rows[rows]
        track, anchor = nodes["track"], nodes["source"] == Source.ANCHOR
        placed = anchor | (track["fixes"] > 0)
        place = np.where(placed[:, None], track["place"], math.nan)
        fixes = Fixes(place, np.where(placed, track["error"], math.nan), nodes["reason"])
        methods = [self._methods[source] for source in (nodes["source"] * placed).tolist()]
        columns = {
            "node": pl.Series(self.names(rows), dtype=pl.String),
            "time": np.where(placed & ~anchor, nodes["time"], nodes["heard"]["time"]),
            "floor": nodes["floor"],
            "method": pl.Series(methods, dtype=pl.String),
            "anchor": anchor,
            "moving": pl.Series(track["moving"].copy()).scatter(np.flatnonzero(~placed), None),
            **fixes.columns(anchor),
            **anchors.degrees(place),
        }
        return pl.DataFrame(
            [pl.Series(name, columns[name], nan_to_null=True) for name in Position.model_fields]
        )


def _answers(nodes: NDArray[np.void]) -> Floats:
    track = nodes["track"]
    parts = track["place"], track["error"], track["moving"], nodes["floor"], nodes["source"]
    return np.asarray(np.nan_to_num(np.column_stack(parts)))
