"""Epochs, which keep a worker that has lost a queue from overwriting its successor's state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from psycopg.errors import LockNotAvailable

from motewatch_services.runtime.cluster.postgres import Postgres
from motewatch_services.runtime.store.base import Sql, StoreFailure
from motewatch_services.runtime.transport import QueueLost

TAKEN = "another worker has taken it"
GRACE_MS = 500
"""For the former owner to end a transaction. One that is paused never would."""


@dataclass
class Fenced(Sql):
    """A shard's view of the store. A transaction first locks its epoch, or raises `QueueLost`."""

    db: Postgres
    shard: str
    epoch: int

    def __post_init__(self) -> None:
        self.name = self.db.name

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self._guard():
            return self.db.rows(sql, *values)

    def change(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        return self.db.change(sql, rows)

    @contextmanager
    def _transaction(self, durable: bool) -> Iterator[None]:
        with self._guard(), self.db.transaction(durable):
            fence = "SELECT 1 FROM epochs WHERE shard = ? AND epoch = ? FOR UPDATE"
            if not self.db.rows(fence, self.shard, self.epoch):
                raise QueueLost(TAKEN)
            yield

    def field(self, name: str, of: type = str) -> str:
        return self.db.field(name, of)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except StoreFailure as failure:
            raise QueueLost(str(failure)) from None


def claim(db: Postgres, shard: str, owner: str, check_still_ours: Callable[[], None]) -> Fenced:
    """Open the next epoch. `check_still_ours` raises unless the queue is still ours.

    We may be paused at any point. If a successor claims before that check, the check fails. If one
    claims after it, the epoch that we read is no longer there to be replaced.
    """
    db.rows("INSERT INTO epochs VALUES (?, 0) ON CONFLICT DO NOTHING", shard)
    epoch = db.value("SELECT epoch FROM epochs WHERE shard = ?", shard)
    check_still_ours()
    advance = "UPDATE epochs SET epoch = epoch + 1, owner = ? WHERE shard = ? AND epoch = ?"
    while True:
        db.script(f"SET lock_timeout = {GRACE_MS}")
        try:
            # On its own, so that no pause of ours can hold the lock. The commit need not wait for
            # the disk: a server that crashes closes every connection, and each shard with it.
            advanced = db.change(advance, [(owner, shard, epoch)])
        except LockNotAvailable:
            check_still_ours()
            db.rows(
                """SELECT pg_terminate_backend(pid) FROM pg_stat_activity, epochs
                   WHERE shard = ? AND epoch = ? AND backend_xid = epochs.xmax""",
                shard,
                epoch,
            )
            continue
        finally:
            if not db.closed:
                db.script("RESET lock_timeout")
        if not advanced:
            raise QueueLost(TAKEN)
        return Fenced(db, shard, epoch + 1)
