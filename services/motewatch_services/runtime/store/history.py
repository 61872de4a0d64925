"""The history of each link, position or sensor: rings of points that thin with age.

A point is stored once, in the coarsest ring in which it opens a new step. So the rings from any
one upwards hold a point per step of that ring, and a series can never outgrow its slots.
"""

from collections.abc import Iterable
from functools import cache
from math import floor
from typing import Any

import numpy as np
from pydantic_core import to_json

from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.marks import Marks

RINGS = ((2, 320), (20, 384), (300, 576), (3600, 768), (86_400, 384))
"""Seconds per step, and slots: 10 minutes, 2 hours, 2 days, 32 days and a year."""
SLOTS = sum(slots for _, slots in RINGS)
ROW_OVERHEAD, PAGE_FILL = 30, 0.6
THINNED_AT_ONCE = 10
"""Series per call after the steps have doubled, and one more for so many points that it adds. All
of them at once would hold up the input."""

Series = tuple[str, str, str]  # site, topic, key


class History:
    """Writes one shard's series. To stay within `budget` bytes it doubles every ring's step."""

    def __init__(self, db: Sql, shard: str, budget: float) -> None:
        self._db, self._marks, self._budget = db, Marks(db, shard), budget
        self._doublings = self._marks["history doublings"]
        self._last: dict[Series, tuple[float, int]] = {}  # its latest time, and its row's size
        self._row_bytes = 0
        self._unthinned: list[Series] = []

    def add(
        self, site: str, topic: str, rows: Iterable[tuple[str, dict[str, Any]]], fields: list[str]
    ) -> None:
        """Take `key, message` pairs, inside a transaction."""
        points, overhead = [], len(site) + len(topic) + ROW_OVERHEAD
        for key, row in rows:
            series, time = (site, topic, key), row["time"]
            if time is None or time != time:
                continue
            before, size = self._last.get(series) or (self._newest(series), 0)
            if place := self._place(before, time):
                body = to_json({name: row.get(name) for name in fields}, inf_nan_mode="null")
                if (needed := len(body) + len(key) + overhead) > size:
                    self._row_bytes, size = self._row_bytes + needed - size, needed
                self._last[series] = time, size
                points.append((*series, *place, time, body.decode()))
        self._db.change(
            """INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?)
               ON CONFLICT (site, topic, key, tier, slot)
               DO UPDATE SET time = excluded.time, body = excluded.body""",
            points,
        )
        while (slots := SLOTS >> self._doublings) > len(RINGS):
            if slots * self._row_bytes <= self._budget * PAGE_FILL:
                break
            self._doublings += 1
            self._marks["history doublings"] = self._doublings
            self._unthinned = list(self._last)
        for _ in range(min(THINNED_AT_ONCE + len(points) // THINNED_AT_ONCE, len(self._unthinned))):
            self._thin(self._unthinned.pop())

    def forget(self, site: str, topic: str, keys: Iterable[str]) -> None:
        gone = [(site, topic, key) for key in keys]
        self._db.change("DELETE FROM history WHERE site = ? AND topic = ? AND key = ?", gone)
        self._row_bytes -= sum(self._last.pop(series, (0, 0))[1] for series in gone)

    def _place(self, before: float | None, time: float) -> tuple[int, int] | None:
        # Whole numbers divide several times as fast.
        place, now, then = None, floor(time), None if before is None else floor(before)
        for tier, seconds, slots in _rings(self._doublings):
            step = now // seconds
            if then is not None and then // seconds == step:
                break
            place = tier, step % slots
        return place

    def _newest(self, series: Series) -> float | None:
        query = "SELECT max(time) FROM history WHERE site = ? AND topic = ? AND key = ?"
        time: float | None = self._db.value(query, *series)
        return time

    def _thin(self, series: Series) -> None:
        """Put a series' points in the places that the present steps give them."""
        own = "FROM history WHERE site = ? AND topic = ? AND key = ?"
        kept, before = {}, None
        for time, body in self._db.rows(f"SELECT time, body {own} ORDER BY time", *series):
            if place := self._place(before, time):
                kept[place], before = (time, body), time
        self._db.change(f"DELETE {own}", [series])
        self._db.change(
            "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(*series, *place, *point) for place, point in kept.items()],
        )


@cache
def _rings(doublings: int) -> list[tuple[int, int, int]]:
    """Each ring's tier, step and slots."""
    return [
        (tier, seconds << doublings, max(1, slots >> doublings))
        for tier, (seconds, slots) in enumerate(RINGS)
    ]


def read(db: Sql, series: Series, start: float, end: float, points: int) -> list[str]:
    """At most `points` of a series' messages between two times, evenly spread, oldest first."""
    found: dict[float, str] = {}
    for tier in reversed(range(len(RINGS))):
        if len(found) >= points:
            break
        found.update(
            db.rows(
                """SELECT time, body FROM history WHERE site = ? AND topic = ? AND key = ?
                   AND tier = ? AND time BETWEEN ? AND ?""",
                *series,
                tier,
                start,
                end,
            )
        )
    times = np.array(sorted(found))
    if len(times) > points:
        wanted = np.linspace(times[-1], times[0], points)
        times = times[np.unique(np.searchsorted(times, wanted).clip(max=len(times) - 1))]
    return [found[time] for time in times.tolist()]
