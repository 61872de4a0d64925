"""A connection to PostgreSQL. Each job has a schema there, as it has a file in SQLite."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from motewatch.errors import Refusal
from motewatch_services.runtime.store.base import Store, StoreFailure

CONNECTION = {"connect_timeout": 10, "keepalives_idle": 5, "tcp_user_timeout": 15_000}
"""Unless the URL says otherwise, a server that has vanished is given up within seconds."""
OWN_TABLES = """
    CREATE TABLE IF NOT EXISTS format AS SELECT 0 AS version;
    CREATE TABLE IF NOT EXISTS epochs (shard TEXT PRIMARY KEY, epoch BIGINT NOT NULL, owner TEXT);
    CREATE TABLE IF NOT EXISTS figures AS SELECT 0::int8 AS messages, 0::int8 AS rows,
        0::int8 AS rejected, 0::float8 AS lag, now() AS lagged"""
SPELLINGS = {" BLOB": " BYTEA", " TEXT": ' TEXT COLLATE "C"', " WITHOUT ROWID": ""}
"""For the migrations, which are in SQLite's words. Keys are compared by their bytes."""
SECONDARY = re.compile(r"CREATE INDEX latest_by_(\w+) .*\)")
"""These are made partial, so that they cannot serve a look-up by key. For a site that has no
statistics yet, the planner would think them as good as the primary key, and read the whole site."""
CASTS = {str: ' COLLATE "C"', float: "::float8", bool: "::boolean"}
QUESTIONS_AT_ONCE = 8


class Postgres(Store):
    """After a `StoreFailure` it is closed, for nobody knows what was committed."""

    def __init__(self, url: str, client: str) -> None:
        self.name, options = _parse(url)
        options = CONNECTION | options | {"application_name": client, "client_encoding": "utf8"}
        try:
            self._db = psycopg.connect(autocommit=True, **options)
        except psycopg.Error as error:
            raise self._failure(error) from None
        if self._db.info.parameter_status("server_encoding") != "UTF8":
            self.close()
            raise Refusal(f"the database {self.name} must have the encoding UTF8")
        # Every query has its index, and a plan made while a table was small would outlive that.
        self.script("SET enable_seqscan = off; SET jit = off; SET synchronous_commit = off")

    @property
    def closed(self) -> bool:
        return self._db.closed

    def script(self, sql: str) -> None:
        """Run statements that take no values, in one round trip."""
        with self._guard():
            self._db.execute(sql, prepare=False)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        # PostgreSQL takes no NUL in text, not even to find that nothing matches.
        clean = [v.replace("\0", "\ufffd") if isinstance(v, str) else v for v in values]
        with self._guard():
            cursor = self._db.execute(_spell(sql), clean, binary=True)
            return cursor.fetchall() if cursor.description else []

    def change(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        if not (rows := list(rows)):
            return 0
        with self._guard():
            if len(rows) == 1:  # a pipeline has a cost of its own
                return self._db.execute(_spell(sql), rows[0]).rowcount
            cursor = self._db.cursor()
            cursor.executemany(_spell(sql), rows)
            return cursor.rowcount

    @contextmanager
    def _transaction(self, durable: bool) -> Iterator[None]:
        # DEFAULT is the server's own setting, so its standbys are waited for if it says so.
        self.script("BEGIN; SET LOCAL synchronous_commit TO DEFAULT" if durable else "BEGIN")
        try:
            yield
        except BaseException:
            with suppress(StoreFailure):
                self.script("ROLLBACK")
            raise
        self.script("COMMIT")

    def field(self, name: str, of: type = str) -> str:
        return rf"((replace(body, '\u0000', '\ufffd')::json ->> '{name}'){CASTS[of]})"

    def open(self, job: str) -> None:
        """Write to `job`'s schema from here on, having brought it up to date."""
        self.script(f"SET search_path = motewatch_{job}")
        if not self.current:
            self.script("SELECT pg_advisory_lock(hashtext('motewatch'))")  # workers start at once
            self.script(f"CREATE SCHEMA IF NOT EXISTS motewatch_{job}; {OWN_TABLES}")
            self.migrate()
            self.script("SELECT pg_advisory_unlock_all()")

    def close(self) -> None:
        self._db.close()

    def _version(self) -> int:
        made = self.value("SELECT to_regclass('format') IS NOT NULL")
        return int(self.value("SELECT version FROM format")) if made else 0

    def _set_version(self, version: int) -> None:
        self.rows("UPDATE format SET version = ?", version)

    def _alter(self, statement: str) -> None:
        for theirs, ours in SPELLINGS.items():
            statement = statement.replace(theirs, ours)
        self.script(SECONDARY.sub(r"\g<0> WHERE \1 IS NOT NULL", statement))

    def _failure(self, error: psycopg.Error) -> StoreFailure:
        cause = " ".join(str(error).partition("\n")[0].rpartition("failed: ")[2].split())
        return StoreFailure(f"cannot use the store {self.name}: {cause}")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.LockNotAvailable:
            raise  # only for one who set a timeout
        except psycopg.Error as error:
            self.close()
            raise self._failure(error) from None


class Readers:
    """A gateway's connections, kept between questions. A question may read two jobs at once."""

    def __init__(self, url: str) -> None:
        self._url, self._idle = url, [Postgres(url, "gateway")]
        self._turns, self._asking = threading.Semaphore(QUESTIONS_AT_ONCE), threading.local()

    @contextmanager
    def reading(self, job: str) -> Iterator[Store | None]:
        """One consistent view of a job's tables; None until a worker has migrated them."""
        with self._turn():
            db = self._begin(job)
            try:
                yield db if db.current else None
            finally:
                with suppress(StoreFailure):
                    db.script("COMMIT")
                    self._idle.append(db)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if getattr(self._asking, "now", False):
            yield
            return
        with self._turns:
            self._asking.now = True
            try:
                yield
            finally:
                self._asking.now = False

    def _begin(self, job: str) -> Postgres:
        begin = f"BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = motewatch_{job}"
        with suppress(IndexError):
            while True:
                with suppress(StoreFailure):  # one from before the server's restart
                    (db := self._idle.pop()).script(begin)
                    return db
        (db := Postgres(self._url, "gateway")).script(begin)
        return db


@lru_cache(256)
def _spell(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")


def _parse(url: str) -> tuple[str, dict[str, Any]]:
    """A name that shows no password, and libpq's options. Its own errors would quote the URL."""
    try:
        parts = urlsplit(url)
        misplaced = url.count("@") > 1 or "@" in parts.path + parts.query + parts.fragment
        if misplaced or parts.scheme not in ("postgresql", "postgres"):
            raise ValueError
        options: dict[str, Any] = conninfo_to_dict(url)
        if not set(options.get("port", "")) <= set("0123456789,"):
            raise ValueError
    except (ValueError, psycopg.Error):
        raise Refusal(
            "the store's URL is postgresql://[user[:password]@]host[:port]/database"
            "[?option=value], with any / ? # % or @ in the password percent-encoded"
        ) from None
    return f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}", options
