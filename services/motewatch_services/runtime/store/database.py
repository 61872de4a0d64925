"""A connection to one SQLite file, at the current format."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from motewatch.errors import Refusal
from motewatch_services.runtime.store.base import Store, StoreFailure

log = logging.getLogger(__name__)

PAGE_BYTES = 512
"""A commit writes each page that it touches, and most commits hold a single uplink. With the usual
4,096 bytes, a town wears its disk four times as fast."""
CHECKPOINT_BYTES = 2**25
"""Of the write-ahead log. A page that changes often is copied to the main file once per log."""


class Database(Store):
    """One job's file."""

    def __init__(self, path: Path, mode: str = "ro") -> None:
        self.name = str(path)
        with self._guard():
            uri = f"{path.absolute().as_uri()}?mode={mode}"
            self._db = sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self._guard():
            return self._db.execute(sql, values).fetchall()

    def change(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        with self._guard():
            return self._db.executemany(sql, rows).rowcount

    @contextmanager
    def _transaction(self, durable: bool) -> Iterator[None]:
        self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._guard(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def field(self, name: str, of: type = str) -> str:
        return f"json_extract(body, '$.{name}')"

    def close(self) -> None:
        self._db.close()

    def _version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def _set_version(self, version: int) -> None:
        self.rows(f"PRAGMA user_version = {version}")

    def _alter(self, statement: str) -> None:
        self.rows(statement)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except sqlite3.DatabaseError as error:
            raise StoreFailure(f"cannot use the store {self.name}: {error}") from error


@contextmanager
def exclusive(folder: Path, name: str) -> Iterator[None]:
    """Keep any other process called `name` out of this data folder."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        held = FileLock(folder / f"{name}.lock").acquire(blocking=False)
    except Timeout:
        raise Refusal(f"another `{name}` is using {folder}: stop it, or use --data") from None
    except OSError as error:
        raise Refusal(f"cannot use the data folder {folder}: {error.strerror}") from error
    with held:
        yield


@contextmanager
def writing(folder: Path, job: str) -> Iterator[Database]:
    """The job's own file, which no other process writes."""
    with exclusive(folder, job):
        db = Database(folder / f"{job}.db", "rwc")
        try:
            db.rows(f"PRAGMA page_size = {PAGE_BYTES}")
            db.migrate()
            _shrink_pages(db)
            db.rows("PRAGMA journal_mode = WAL")
            db.rows(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_BYTES // PAGE_BYTES}")
            # Debian's build would write zeros over all that is trimmed from the journal.
            db.rows("PRAGMA secure_delete = FAST")
            db.rows(f"PRAGMA journal_size_limit = {CHECKPOINT_BYTES}")
            yield db
        finally:
            db.close()


def _shrink_pages(db: Database) -> None:
    """Rewrite a file of format 1, which has larger pages. It works as it is if that fails."""
    if db.value("PRAGMA page_size") != PAGE_BYTES:
        try:
            for step in (
                "PRAGMA journal_mode = DELETE",
                f"PRAGMA page_size = {PAGE_BYTES}",
                "VACUUM",
            ):
                db.rows(step)
        except StoreFailure as failure:  # a reader has it open, or the disk has no room for a copy
            log.warning("%s; it will be compacted at the next start", failure)


@contextmanager
def reading(folder: Path, job: str) -> Iterator[Database | None]:
    """One consistent view of a job's file; None until its worker has brought it up to date."""
    if not (path := folder / f"{job}.db").exists():
        yield None
        return
    db = Database(path)
    try:
        db.rows("BEGIN")
        yield db if db.current else None
    finally:
        db.close()
