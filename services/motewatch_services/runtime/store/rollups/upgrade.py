"""From the history of format 1, which held samples of the published states, to rollups.

A sample was no count of anything. So it gives `Last` fields and means, and no frames or readings.
"""

import json
from collections.abc import Callable, Iterator
from math import inf
from typing import Any

import polars as pl

from motewatch.messages.rollups import LinkRollup, NodeRollup, PositionRollup, ReadingRollup, Rollup
from motewatch.messages.topics import ids_of
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.rollups.writing import TIERS, RollupWriter

Point = dict[str, Any]
POINTS_AT_ONCE = 100_000


def _as_it_is(point: Point) -> Iterator[Point]:
    yield point


def _link(point: Point) -> Iterator[Point]:
    for signal in "rssi", "snr", "lqi":
        if (mean := point.pop(signal)) is not None:
            point |= {f"{signal}_count": 1, f"{signal}_sum": mean}
    yield point


def _readings(point: Point) -> Iterator[Point]:
    for name, value in point["values"].items():
        figures = {"value": value, "expected": point["expected"].get(name)}
        yield {"time": point["time"], "attribute": name, "flags": int(point["outlier"])} | figures


SUCCESSORS: dict[str, tuple[type[Rollup], Callable[[Point], Iterator[Point]]]] = {
    "links": (LinkRollup, _link),
    "nodes": (NodeRollup, _as_it_is),
    "readings": (ReadingRollup, _readings),
    "positions": (PositionRollup, _as_it_is),
}


def carry_over_history(db: Sql) -> None:
    """Its rings had the steps of our tiers, or longer, so no two points share a period."""
    writers: dict[str, RollupWriter] = {}
    for site, topic, ring in db.rows("SELECT DISTINCT site, topic, tier FROM history"):
        # Format 1 dropped a history with its state, so each site here has a state in some shard.
        if shard := db.value("SELECT shard FROM latest WHERE site = ? LIMIT 1", site):
            if shard not in writers:
                writers[shard] = RollupWriter(db, shard, inf)
            kind = SUCCESSORS[topic][0]
            for rows in _increments(db, site, topic, ring):
                frame = pl.from_dicts(rows, infer_schema_length=None)
                writers[shard].put(site, kind, TIERS[ring], frame)


def _increments(db: Sql, site: str, topic: str, ring: int) -> Iterator[list[Point]]:
    (kind, convert), rows = SUCCESSORS[topic], list[Point]()
    own = "FROM history WHERE site = ? AND topic = ?"
    for (key,) in db.rows(f"SELECT DISTINCT key {own} ORDER BY key", site, topic):
        ids = dict(zip(kind.keys, ids_of(key), strict=False))
        bodies = db.rows(f"SELECT body {own} AND key = ? AND tier = ?", site, topic, key, ring)
        for (body,) in bodies:
            rows += (ids | row for row in convert(json.loads(body)))
        if len(rows) >= POINTS_AT_ONCE:
            yield rows
            rows = []
    if rows:
        yield rows
