"""Reading rollups: sums over a span, and one node's or link's periods.

A period lies in a span if its `time`, that of its latest input, does: `since <= time < until`. So
spans that follow each other add up, and a span that starts and ends on the hour is exact.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby
from math import inf

import polars as pl

from motewatch.messages.rollups import Rollup
from motewatch.stream.rollups import merge, no_rows
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.rollups import chunks
from motewatch_services.runtime.store.rollups.writing import TIERS, UNSORTED

CHUNKS_AT_ONCE = 50
"""It bounds the memory of a query over a long span."""

_PERIODS = (*(tier.period for tier in reversed(TIERS)), UNSORTED)
"""From the oldest rows to the newest, since of two rows with one time the later read wins."""
_OWN = "FROM rollups WHERE site = ? AND topic = ?"


def sums(
    db: Sql,
    site: str,
    kind: type[Rollup],
    since: float = -inf,
    until: float = inf,
    period: int | None = None,
    ids: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """As `merge` gives them: a row for each key, or for each key and `period` of so many seconds.

    With `ids`, such as `{"dst": "gw1"}`, only the keys that have them.
    """
    found = _read(db, site, kind, since, until, ids or {})
    return merge(kind, [merge(kind, [rows], period) for _, rows in found], period)


def periods(
    db: Sql, site: str, kind: type[Rollup], since: float, until: float, ids: Mapping[str, str]
) -> pl.DataFrame:
    """The rows that have these `ids`, as fine as they are stored, each with its `period`."""
    found = [no_rows(kind).with_columns(period=pl.lit(0, pl.Int64))]
    for period, rows in _read(db, site, kind, since, until, ids):
        found.append(rows.with_columns(period=pl.lit(period or kind.finest, pl.Int64)))
    return pl.concat(found, rechunk=True)


def extent(
    db: Sql, site: str, kind: type[Rollup], not_after: float = inf
) -> tuple[float, float] | None:
    """The first and last `time`, leaving out chunks that end after `not_after`. None if empty."""
    query = f"SELECT min(since), max(until) {_OWN} AND until <= ?"
    first, last = db.rows(query, site, kind.topic, not_after)[0]
    return None if first is None else (first, last)


def _read(
    db: Sql, site: str, kind: type[Rollup], since: float, until: float, ids: Mapping[str, str]
) -> Iterator[tuple[int, pl.DataFrame]]:
    """The wanted rows a part at a time, each with the period of its chunks."""
    query = f"{_OWN} AND period = ? AND until >= ? AND since < ?"
    values: list[object] = [float(since), float(until)]
    if (node := ids.get(kind.keys[0])) is not None:
        query, values = f"{query} AND ? BETWEEN first_node AND last_node", [*values, node]
    within = pl.col("time").is_between(since, until, closed="left")
    for period in _PERIODS:
        place = site, kind.topic, period
        wanted = db.rows(f"SELECT number, until {query} ORDER BY number", *place, *values)
        for _, part in groupby(enumerate(wanted), lambda pair: pair[0] // CHUNKS_AT_ONCE):
            one = f"SELECT bytes {_OWN} AND period = ? AND number = ? AND until = ?"
            stored = [db.value(one, *place, *chunk) for _, chunk in part]
            yield period, chunks.decode(kind, stored, ids).filter(within)
