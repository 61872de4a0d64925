"""Reading rollups: sums over a span, and one node's or link's periods.

A period lies in a span if its `time`, that of its latest input, does: `since <= time < until`. So
spans that follow each other add up, and a span that starts and ends on the hour is exact.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby
from math import inf

import numpy as np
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
    found, within = _read(db, site, kind, since, until, ids or {}), _within(since, until)
    return merge(kind, [merge(kind, [rows.filter(within)], period) for _, rows in found], period)


def periods(
    db: Sql, site: str, kind: type[Rollup], since: float, until: float, ids: Mapping[str, str]
) -> pl.DataFrame:
    """The rows that have these `ids`, as fine as they are stored, each with its `period`."""
    found = [(UNSORTED, no_rows(kind)), *_read(db, site, kind, since, until, ids)]
    lengths = np.repeat([period or kind.finest for period, _ in found], [len(r) for _, r in found])
    rows = pl.concat([rows for _, rows in found], rechunk=True)
    return rows.hstack([pl.Series("period", lengths)]).filter(_within(since, until))


def extent(
    db: Sql, site: str, kind: type[Rollup], not_after: float = inf
) -> tuple[float, float] | None:
    """The first and last `time`, leaving out chunks that end after `not_after`. None if empty."""
    query = f"SELECT min(since), max(until) {_OWN} AND until <= ?"
    first, last = db.rows(query, site, kind.topic, not_after)[0]
    return None if first is None else (first, last)


def _within(since: float, until: float) -> pl.Expr:
    return pl.col("time").is_between(since, until, closed="left")


def _read(
    db: Sql, site: str, kind: type[Rollup], since: float, until: float, ids: Mapping[str, str]
) -> Iterator[tuple[int, pl.DataFrame]]:
    """The rows of the chunks that reach into a span, a part at a time, each with its period."""
    query = f"{_OWN} AND period = ? AND until >= ? AND since < ?"
    values: list[object] = [float(since), float(until)]
    if (node := ids.get(kind.keys[0])) is not None:
        query, values = f"{query} AND ? BETWEEN first_node AND last_node", [*values, node]
    for period in _PERIODS:
        place = site, kind.topic, period
        wanted = db.rows(f"SELECT number, until {query} ORDER BY number", *place, *values)
        for _, part in groupby(enumerate(wanted), lambda pair: pair[0] // CHUNKS_AT_ONCE):
            one = f"SELECT bytes {_OWN} AND period = ? AND number = ? AND until = ?"
            stored = [db.value(one, *place, *chunk) for _, chunk in part]
            yield period, chunks.decode(kind, stored, ids)
