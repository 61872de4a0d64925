"""Writing what a shard's processors return: the latest states, events and history."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import polars as pl
from pydantic_core import to_json

from motewatch.messages.outputs import Message
from motewatch.messages.topics import key_of
from motewatch.stream.processor import Outputs
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.history import History
from motewatch_services.runtime.store.marks import Marks

EVENTS_KEPT = 100_000
"""Of each kind, per shard."""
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
    """Storing the same outputs again changes nothing, so the journal can be replayed."""

    def __init__(
        self, db: Sql, shard: str, messages: Mapping[str, type[Message]], history_bytes: float
    ) -> None:
        self._db, self._shard, self._messages = db, shard, messages
        self.marks = Marks(db, shard)
        self._history = History(db, shard, history_bytes)
        last = db.value("SELECT max(position) FROM events WHERE shard = ?", shard)
        self.newest_event: int = max(last or 0, self.marks["published"])

    def store(self, outputs: Iterable[tuple[str, Outputs]]) -> list[Record]:
        """Store each site's outputs; return the retained ones. Events wait in `events_after`."""
        retained: list[Record] = []
        with self._db.transaction():
            for site, frames in outputs:
                for topic, frame in frames.items():
                    retained += self._store(site, self._messages[topic], frame)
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
        with self._db.transaction():
            for topic in self._messages:
                self._db.change(
                    """DELETE FROM events WHERE shard = ? AND topic = ? AND position <= (
                           SELECT position FROM events WHERE shard = ? AND topic = ?
                           ORDER BY position DESC LIMIT 1 OFFSET ?)""",
                    [(self._shard, topic, self._shard, topic, EVENTS_KEPT)],
                )

    def erase(self, site: str) -> list[Record]:
        """Remove all of a site's results; return the messages that clear its retained ones."""
        cleared = []
        with self._db.transaction():
            for topic in self._messages:
                here = "WHERE site = ? AND topic = ?"
                keys = self._db.rows(f"SELECT key FROM latest {here}", site, topic)
                cleared += [Record(site, topic, key, "") for (key,) in keys]
                keys = self._db.rows(f"SELECT DISTINCT key FROM history {here}", site, topic)
                self._history.forget(site, topic, (key for (key,) in keys))
                for table in ("latest", "tallies", "retired", "events"):
                    self._db.change(f"DELETE FROM {table} {here}", [(site, topic)])
        return cleared

    def _store(self, site: str, kind: type[Message], frame: pl.DataFrame) -> list[Record]:
        if kind.nature == "rollup":
            return []
        live: Rows = []
        gone: Rows = []
        for row in frame.to_dicts():
            key = key_of(*[row[name] for name in kind.keys])
            (gone if row.pop("gone", False) else live).append((key, row))
        if kind.charted:
            self._history.add(site, kind.topic, live, ["time", *kind.charted])
        if kind.nature == "event":
            self._store_events(site, kind, live)
        if kind.nature != "state":
            return []
        return self._retire(site, kind, gone) + self._store_latest(site, kind, live)

    def _store_events(self, site: str, kind: type[Message], rows: Rows) -> None:
        self._db.change(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [
                (self._shard, at, site, kind.topic, row["id"], key, row["time"], _json(row))
                for at, (key, row) in enumerate(rows, self.newest_event + 1)
            ],
        )
        self.newest_event += len(rows)

    def _store_latest(self, site: str, kind: type[Message], rows: Rows) -> list[Record]:
        values = [
            (row.get("state"), _rank(row[kind.rank]), _json(row), site, kind.topic, key)
            for key, row in rows
        ]
        updated = self._db.change(
            """UPDATE latest SET state = ?, rank = ?, body = ?
               WHERE site = ? AND topic = ? AND key = ?""",
            values,
        )
        if updated < len(values):
            added = self._db.change(
                """INSERT INTO latest (state, rank, body, site, topic, key, other, shard)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
                [(*row, row[-1].partition("/")[2], self._shard) for row in values],
            )
            self._tally(site, kind, added)
        return [Record(site, kind.topic, row[-1], row[2]) for row in values]

    def _retire(self, site: str, kind: type[Message], rows: Rows) -> list[Record]:
        if not rows:
            return []
        series = [(site, kind.topic, key) for key, _ in rows]
        one = "FROM latest WHERE site = ? AND topic = ? AND key = ?"
        time = f"coalesce({self._db.field('time', float)}, 0)"
        archive = f"INSERT INTO retired SELECT site, topic, key, {time}, body {one}"
        if kind.charted:
            self._db.change(f"{archive} ON CONFLICT DO NOTHING", series)
        self._tally(site, kind, -self._db.change(f"DELETE {one}", series))
        for other in self._messages.values():
            if other is kind or (other.nature == "sample" and other.keys == kind.keys):
                self._history.forget(site, other.topic, (key for key, _ in rows))
        return [Record(*place, "") for place in series]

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
