"""Writing a shard's rollups, and merging them into longer periods as they age."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from math import inf
from typing import NamedTuple

import polars as pl

from motewatch.messages.rollups import Rollup
from motewatch.stream.rollups import merge
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.rollups import chunks

log = logging.getLogger(__name__)

MINUTE, HOUR, DAY = 60, 3600, 86_400


class Tier(NamedTuple):
    """All in seconds. Each period, and each block, is a whole number of the one before."""

    period: int
    block: int
    """No chunk crosses a multiple of this, so that the rows of a chunk grow old together. Each
    block that moves on adds a piece to every key's series, so a day should have only a few."""
    kept: int | None = None
    """After this, its rows go to the next tier. With None, they stay while there is room."""


TIERS = (
    Tier(2, 10 * MINUTE, kept=10 * MINUTE),
    Tier(10, 4 * HOUR, kept=2 * HOUR),
    Tier(5 * MINUTE, DAY, kept=2 * DAY),
    Tier(HOUR, DAY),
    Tier(DAY, 32 * DAY),
)
UNSORTED = 0
"""In place of the period, for a chunk of increments as they came."""
UNSORTED_CHUNKS, UNSORTED_ROWS = 100, 20_000
"""Every query must read all that are unsorted, so past either limit they are put into tiers."""
CHUNK_ROWS = 2000
"""One key's series takes a chunk from each block, which should cost well under a millisecond."""
MERGED_BELOW = 0.8
"""Rows are merged if that leaves less than this share of them. Every query merges them anyway."""
AGED_AT_ONCE = 200_000
"""Rows, beyond as many as have just come. More would hold up the input for too long."""

_OWN = "FROM rollups WHERE site = ? AND topic = ? AND period = ?"


class RollupWriter:
    """Call its methods inside a transaction. The chunks take at most about `budget` bytes."""

    def __init__(self, db: Sql, shard: str, budget: float) -> None:
        self._db, self._shard, self._budget = db, shard, budget
        usage = "SELECT max(number), sum(size) FROM rollups WHERE shard = ?"
        self._number, self._bytes = (int(figure or 0) for figure in db.rows(usage, shard)[0])

    def add(self, site: str, kind: type[Rollup], increments: Iterable[pl.DataFrame]) -> None:
        rows = pl.concat(increments, how="diagonal_relaxed")
        if rows.is_empty():
            return
        place = site, kind.topic, UNSORTED
        ((count, waiting),) = self._db.rows(f"SELECT count(*), sum(length) {_OWN}", *place)
        if count < UNSORTED_CHUNKS and (waiting or 0) + len(rows) < UNSORTED_ROWS:
            self._insert(site, kind, UNSORTED, rows, len(rows))
        else:
            earlier = self._remove(site, kind, UNSORTED)
            self._sort_into_tiers(site, kind, _joined(earlier, rows))

    def put(self, site: str, kind: type[Rollup], tier: Tier, rows: pl.DataFrame) -> None:
        """Store increments, or merged rollups, in the periods of `tier`."""
        if rows.is_empty():
            return
        series = rows[list(kind.keys)].with_columns(rows["time"] // tier.period)
        if series.hash_rows().n_unique() < MERGED_BELOW * len(rows):
            rows = merge(kind, [rows], tier.period)
        for block in _blocks(kind, rows, tier.block):
            self._insert(site, kind, tier.period, block, CHUNK_ROWS)

    def erase(self, site: str) -> None:
        size = self._db.value("SELECT sum(size) FROM rollups WHERE site = ?", site)
        self._bytes -= int(size or 0)
        self._db.change("DELETE FROM rollups WHERE site = ?", [(site,)])

    def make_room(self, kinds: Mapping[str, type[Rollup]]) -> None:
        """While over the budget, shrink the site that takes most, so that it costs no other."""
        while self._bytes > self._budget:
            site = self._db.value(
                """SELECT site FROM rollups WHERE shard = ?
                   GROUP BY site ORDER BY sum(size) DESC LIMIT 1""",
                self._shard,
            )
            topic, period = self._db.rows(
                """SELECT topic, period FROM rollups WHERE site = ?
                   GROUP BY topic, period ORDER BY sum(size) DESC LIMIT 1""",
                site,
            )[0]
            self._shrink(site, kinds[topic], period)

    def _shrink(self, site: str, kind: type[Rollup], period: int) -> None:
        """Move the oldest block to the next tier before its time, or from the last, drop it."""
        oldest = self._db.value(f"SELECT min(until) {_OWN}", site, kind.topic, period)
        block = next((tier.block for tier in TIERS if tier.period == period), DAY)
        rows = self._remove(site, kind, period, (oldest // block + 1) * block, AGED_AT_ONCE)
        if coarser := next((tier for tier in TIERS if tier.period > period), None):
            self.put(site, kind, coarser, rows)
        else:
            log.warning("history_mb is used up: dropped the oldest %s of %r", kind.topic, site)

    def _sort_into_tiers(self, site: str, kind: type[Rollup], rows: pl.DataFrame) -> None:
        """Each tier keeps the rows that are recent enough, and passes on the rest with its old."""
        now, most = _present(kind, rows), AGED_AT_ONCE + len(rows)
        for tier in TIERS:
            if tier.kept is None:
                self.put(site, kind, tier, rows)
                return
            start = (now - tier.kept) // tier.block * tier.block
            aged = self._remove(site, kind, tier.period, start, most)
            if tier.period >= kind.finest:
                self.put(site, kind, tier, rows.filter(pl.col("time") >= start))
                rows = rows.filter(pl.col("time") < start)
            rows = _joined(aged, rows)

    def _insert(
        self, site: str, kind: type[Rollup], period: int, rows: pl.DataFrame, rows_each: int
    ) -> None:
        times, nodes = rows["time"], rows[kind.keys[0]]
        starts = pairwise([*range(0, len(rows), rows_each), len(rows)])
        values = []
        for (start, end), chunk in zip(starts, chunks.encode(kind, rows, rows_each), strict=True):
            self._number += 1
            self._bytes += len(chunk)
            when, who = times[start:end], nodes[start:end]
            bounds = when.min(), when.max(), who.min(), who.max()
            name = self._shard, site, kind.topic, period, self._number
            values.append((*name, *bounds, end - start, len(chunk), chunk))
        self._db.change(f"INSERT INTO rollups VALUES ({', '.join('?' * 12)})", values)

    def _remove(
        self, site: str, kind: type[Rollup], period: int, before: float = inf, most: float = inf
    ) -> pl.DataFrame:
        """Take out about `most` rows of the chunks that end `before` a time.

        If not all fit, it takes those of the same nodes, so that they merge with each other.
        """
        place, taken, count = (site, kind.topic, period), [], 0
        query = f"SELECT number, until, length {_OWN} AND until < ? ORDER BY first_node, number"
        for number, until, length in self._db.rows(query, *place, before):
            if count >= most:
                break
            taken.append((*place, number, until))
            count += length
        one = f"{_OWN} AND number = ? AND until = ?"
        found = [self._db.value(f"SELECT bytes {one}", *c) for c in sorted(taken)]
        self._db.change(f"DELETE {one}", taken)
        self._bytes -= sum(map(len, found))
        return chunks.decode(kind, found)


def _joined(older: pl.DataFrame, newer: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([older, newer], how="diagonal_relaxed")


def _blocks(kind: type[Rollup], rows: pl.DataFrame, seconds: int) -> Iterator[pl.DataFrame]:
    """The rows of each block of so many seconds, in order of key and then of time."""
    numbered = rows[*kind.keys, "time"].with_row_index().sort("time", maintain_order=True)
    series = numbered.group_by(*kind.keys, block=pl.col("time") // seconds).agg("index")
    for block in series.sort("block", *kind.keys).partition_by("block"):
        yield rows[block["index"].explode()]


def _present(kind: type[Rollup], rows: pl.DataFrame) -> float:
    """The time that most nodes have reached, so that one wrong clock makes nothing old."""
    latest = rows.group_by(kind.keys[0]).agg(pl.col("time").max())["time"].sort()
    return float(latest[(len(latest) - 1) // 2])
