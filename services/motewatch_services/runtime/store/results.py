"""Writing what a shard's processors return: the latest states, events and rollups."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any, NamedTuple

import polars as pl
from pydantic_core import to_json

from motewatch.messages.outputs import ARCHIVED, Message
from motewatch.messages.rollups import Rollup
from motewatch.messages.topics import key_of
from motewatch.stream.processor import Outputs
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.marks import Marks
from motewatch_services.runtime.store.rollups.writing import RollupWriter

EVENTS_KEPT = 100_000
"""Of each kind, per site."""
UNRANKED = 1e300
"""Stands for null in the index, so that what is unknown sorts after what is known."""

Rows = list[tuple[str, dict[str, Any]]]  # key and message


class Record(NamedTuple):
    """A message as it is published. An empty body clears a retained one."""

    site: str
    topic: str
    key: str
    body: str


class Results:
    """Storing a state or an event again changes nothing. An increment counts each time."""

    def __init__(
        self, db: Sql, shard: str, messages: Mapping[str, type[Message]], history_bytes: float
    ) -> None:
        self._db, self._shard, self._messages = db, shard, messages
        self.marks = Marks(db, shard)
        self._rollups = RollupWriter(db, shard, history_bytes)
        self._rollup_kinds = {t: kind for t, kind in messages.items() if issubclass(kind, Rollup)}
        self._untrimmed: set[tuple[str, str]] = set()  # sites and topics with new events
        last = db.value("SELECT max(position) FROM events WHERE shard = ?", shard)
        self.newest_event: int = max(last or 0, self.marks["published"])

    def store(self, outputs: Iterable[tuple[str, Outputs | None]]) -> list[Record]:
        """Store each site's outputs, or for None erase the site; return the retained messages.

        Events wait in `events_after`.
        """
        retained: list[Record] = []
        with self._db.transaction():
            for site, frames in outputs:
                if frames is None:
                    retained += self._erase(site)
                for topic, frame in (frames or {}).items():
                    if topic in self._rollup_kinds:
                        self._rollups.add(site, self._rollup_kinds[topic], [frame])
                    else:
                        retained += self._store(site, self._messages[topic], frame)
            self._rollups.make_room(self._rollup_kinds)
        return retained

    def events_after(self, position: int, count: int) -> list[tuple[int, Record]]:
        query = """SELECT position, site, topic, key, body FROM events
                   WHERE shard = ? AND position > ? ORDER BY position LIMIT ?"""
        rows = self._db.rows(query, self._shard, position, count)
        return [(row[0], Record(*row[1:])) for row in rows]

    def retained_after(self, last: Record, count: int) -> list[Record]:
        query = """SELECT site, topic, key, body FROM latest WHERE (site, topic, key) > (?, ?, ?)
                   AND shard = ? ORDER BY site, topic, key LIMIT ?"""
        return [Record(*row) for row in self._db.rows(query, *last[:3], self._shard, count)]

    def mark(self, name: str, position: int) -> None:
        with self._db.transaction():
            self.marks[name] = position

    def trim(self) -> None:
        """Drop a site's oldest events past the limit. No site's events push out another's."""
        own = "FROM events WHERE site = ? AND topic = ?"
        with self._db.transaction():
            for place in self._untrimmed:
                if self._db.value(f"SELECT count(*) {own}", *place) > EVENTS_KEPT:
                    newest = f"SELECT position {own} ORDER BY position DESC LIMIT 1 OFFSET ?"
                    last = self._db.value(newest, *place, EVENTS_KEPT)
                    self._db.change(f"DELETE {own} AND position <= ?", [(*place, last)])
        self._untrimmed.clear()

    def _erase(self, site: str) -> list[Record]:
        """Remove all of a site's results; return the messages that clear its retained ones."""
        cleared = self._db.rows("SELECT site, topic, key, '' FROM latest WHERE site = ?", site)
        for table in "latest", "tallies", "retired", "events":
            self._db.change(f"DELETE FROM {table} WHERE site = ?", [(site,)])
        self._rollups.erase(site)
        return [Record(*row) for row in cleared]

    def _store(self, site: str, kind: type[Message], frame: pl.DataFrame) -> list[Record]:
        live: Rows = []
        gone: dict[str, bool] = {}  # by key, whether its last message is worth keeping
        for row in frame.to_dicts():
            key = key_of(*[row[name] for name in kind.keys])
            passer_by = row.pop("passer_by", False)
            if row.pop("gone", False):
                gone[key] = kind.topic in ARCHIVED and not passer_by
            else:
                live.append((key, row))
        if kind.nature == "event":
            self._store_events(site, kind, live)
        if kind.nature != "state":
            return []
        return self._retire(site, kind, gone) + self._store_latest(site, kind, live)

    def _store_events(self, site: str, kind: type[Message], rows: Rows) -> None:
        # A new position has it published again.
        revise = """(site, topic, id) DO UPDATE
            SET (position, key, time, body) = (excluded.position, excluded.key, excluded.time,
                excluded.body) WHERE events.body != excluded.body"""
        conflict = revise if kind.revised else "DO NOTHING"
        self._db.change(
            f"INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT {conflict}",
            [
                (self._shard, at, site, kind.topic, row["id"], key, row["time"], _json(row))
                for at, (key, row) in enumerate(rows, self.newest_event + 1)
            ],
        )
        self.newest_event += len(rows)
        self._untrimmed.add((site, kind.topic))

    def _store_latest(self, site: str, kind: type[Message], rows: Rows) -> list[Record]:
        values = [
            (row.get("state"), _rank(row[kind.rank]), _json(row), site, kind.topic, key)
            for key, row in rows
        ]
        # SQLite rewrites the index of each column that is set, even to the value that it had.
        one = "site = ? AND topic = ? AND key = ?"
        same_order = "coalesce(state, '') = coalesce(?, '') AND rank = ?"
        updated = self._db.change(
            f"UPDATE latest SET body = ? WHERE {one} AND {same_order}",
            [row[2:] + row[:2] for row in values],
        )
        if updated < len(values):
            updated += self._db.change(
                f"""UPDATE latest SET state = ?, rank = ?, body = ?
                    WHERE {one} AND NOT ({same_order})""",
                [row + row[:2] for row in values],
            )
        if updated < len(values):
            added = self._db.change(
                """INSERT INTO latest (state, rank, body, site, topic, key, other, shard)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
                [(*row, row[-1].partition("/")[2], self._shard) for row in values],
            )
            self._tally(site, kind, added)
        return [Record(site, kind.topic, row[-1], row[2]) for row in values]

    def _retire(self, site: str, kind: type[Message], gone: dict[str, bool]) -> list[Record]:
        if not gone:
            return []
        places = [(site, kind.topic, key) for key in gone]
        one = "FROM latest WHERE site = ? AND topic = ? AND key = ?"
        time = f"coalesce({self._db.field('time', float)}, 0)"
        archive = f"INSERT INTO retired SELECT site, topic, key, {time}, body {one}"
        self._db.change(f"{archive} ON CONFLICT DO NOTHING", compress(places, gone.values()))
        self._tally(site, kind, -self._db.change(f"DELETE {one}", places))
        return [Record(*place, "") for place in places]

    def _tally(self, site: str, kind: type[Message], change: int) -> None:
        self._db.change(
            """INSERT INTO tallies VALUES (?, ?, ?)
               ON CONFLICT (site, topic) DO UPDATE SET total = tallies.total + excluded.total""",
            [(site, kind.topic, change)],
        )


def _json(row: dict[str, Any]) -> str:
    return to_json(row, inf_nan_mode="null").decode()


def _rank(value: float | None) -> float:
    return UNRANKED if value is None or value != value else value
