"""The store's tables. Each release's format is the migrations up to its number, in order."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from motewatch_services.runtime.store.base import Sql


def _carry_over_history(db: "Sql") -> None:
    if db.rows("SELECT 1 FROM history LIMIT 1"):
        from motewatch_services.runtime.store.rollups import upgrade  # it loads polars

        upgrade.carry_over_history(db)


def _carry_over_alerts(db: "Sql") -> None:
    """List each cleared alert as an incident. At a position below zero, none is published again."""
    alerts = "FROM events WHERE topic = 'alerts'"
    for shard, site in db.rows(f"SELECT DISTINCT shard, site {alerts}"):
        from motewatch.alerts.upgrade import past_incidents  # it loads polars

        rows = db.rows(f"SELECT body {alerts} AND site = ? ORDER BY position", site)
        found = list(past_incidents(json.loads(body) for (body,) in rows))
        lowest = min(db.value("SELECT min(position) FROM events WHERE shard = ?", shard), 0)
        db.change(
            "INSERT INTO events VALUES (?, ?, ?, 'incidents', ?, '', ?, ?) ON CONFLICT DO NOTHING",
            [
                (shard, position, site, incident.id, incident.time, incident.model_dump_json())
                for position, incident in enumerate(found, lowest - len(found))
            ],
        )


MIGRATIONS: list[list[str | Callable[["Sql"], None]]] = [
    [
        # A shard is one queue of one job. Its marks are its cursors and other small numbers.
        """CREATE TABLE marks (shard TEXT, name TEXT, value BIGINT NOT NULL,
           PRIMARY KEY (shard, name))""",
        """CREATE TABLE journal (shard TEXT, position BIGINT, entry BLOB NOT NULL,
           PRIMARY KEY (shard, position))""",
        """CREATE TABLE snapshots (shard TEXT, site TEXT, part BIGINT, chunk BIGINT,
           digest BIGINT NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (shard, site, part, chunk))""",
        """CREATE TABLE latest (site TEXT, topic TEXT, key TEXT, shard TEXT NOT NULL, other TEXT,
           state TEXT, rank DOUBLE PRECISION, body TEXT NOT NULL,
           PRIMARY KEY (site, topic, key))""",
        "CREATE INDEX latest_by_rank ON latest (site, topic, rank, key)",
        "CREATE INDEX latest_by_state ON latest (site, topic, state)",
        "CREATE INDEX latest_by_other ON latest (site, topic, other)",
        # Counting a large site's rows for each page would cost more than the page.
        """CREATE TABLE tallies (site TEXT, topic TEXT, total BIGINT NOT NULL,
           PRIMARY KEY (site, topic))""",
        """CREATE TABLE retired (site TEXT, topic TEXT, key TEXT, time DOUBLE PRECISION,
           body TEXT NOT NULL, PRIMARY KEY (site, topic, key, time))""",
        """CREATE TABLE events (shard TEXT, position BIGINT, site TEXT NOT NULL,
           topic TEXT NOT NULL, id TEXT NOT NULL, key TEXT NOT NULL, time DOUBLE PRECISION,
           body TEXT NOT NULL, PRIMARY KEY (shard, position), UNIQUE (site, topic, id))""",
        "CREATE INDEX events_by_time ON events (site, topic, time)",
        "CREATE INDEX events_by_key ON events (site, topic, key, time)",
        "CREATE INDEX events_by_age ON events (shard, topic, position)",
        """CREATE TABLE history (site TEXT, topic TEXT, key TEXT, tier BIGINT, slot BIGINT,
           time DOUBLE PRECISION NOT NULL, body TEXT NOT NULL,
           PRIMARY KEY (site, topic, key, tier, slot)) WITHOUT ROWID""",
    ],
    [
        "ALTER TABLE snapshots ADD compressed BIGINT NOT NULL DEFAULT 0",
        # A chunk of `length` rows and `size` bytes, with the range of their times and first keys.
        # Those ranges end the key, so that a search for chunks reads the index alone.
        """CREATE TABLE rollups (shard TEXT NOT NULL, site TEXT, topic TEXT, period BIGINT,
           number BIGINT, since DOUBLE PRECISION NOT NULL, until DOUBLE PRECISION,
           first_node TEXT NOT NULL, last_node TEXT NOT NULL, length BIGINT NOT NULL,
           size BIGINT NOT NULL, bytes BLOB NOT NULL,
           PRIMARY KEY (site, topic, period, until, number, since, first_node, last_node))""",
        _carry_over_history,
        "DROP TABLE history",
        _carry_over_alerts,
        # One index in place of two, for fewer pages to write with each change of a state.
        "DROP INDEX latest_by_state",
        "DROP INDEX latest_by_rank",
        "CREATE INDEX latest_by_rank ON latest (site, topic, rank, key, state)",
    ],
]
