"""What the store's logic needs from a database. Its SQL is what SQLite and PostgreSQL share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from motewatch.errors import Refusal
from motewatch_services.runtime.store import schema


class StoreFailure(Refusal):
    """The disk is full, the file is damaged, the server is away, or the like."""


class NewerFormat(StoreFailure):
    """Unlike the others, this will not pass."""


class Sql(ABC):
    """Runs SQL, with `?` for each value."""

    name: str
    """For messages. It holds no password."""
    _in_transaction = False

    @abstractmethod
    def rows(self, sql: str, *values: Any) -> list[Any]: ...

    def value(self, sql: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        return next((row[0] for row in self.rows(sql, *values)), None)

    @abstractmethod
    def change(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """Run `sql` for each row, inside a transaction; return how many rows that changed."""

    @contextmanager
    def transaction(self, durable: bool = False) -> Iterator[None]:
        """All or nothing. A durable one, and all before it, survives a power cut.

        One that is opened inside another is simply a part of it.
        """
        if self._in_transaction:
            yield
            return
        with self._transaction(durable):
            self._in_transaction = True
            try:
                yield
            finally:
                self._in_transaction = False

    @abstractmethod
    def _transaction(self, durable: bool) -> AbstractContextManager[None]: ...

    @abstractmethod
    def field(self, name: str, of: type = str) -> str:
        """SQL for a field of the JSON in `body`, as `str`, `float` or `bool`.

        `name` must be a message's own field name.
        """


def damaged(db: Sql, what: str) -> Refusal:
    return Refusal(
        f"{what} in {db.name} is damaged; nothing was changed. "
        "Restore a backup, or move the store away to start afresh"
    )


class Store(Sql):
    """One job's tables, and their format."""

    @property
    def format(self) -> int:
        if (version := self._version()) > len(schema.MIGRATIONS):
            raise NewerFormat(
                f"{self.name} has format {version}, from a newer motewatch; "
                f"this one reads up to {len(schema.MIGRATIONS)}"
            )
        return version

    @property
    def current(self) -> bool:
        return self.format == len(schema.MIGRATIONS)

    def migrate(self) -> None:
        for version in range(self.format, len(schema.MIGRATIONS)):
            with self.transaction(durable=True):
                for step in schema.MIGRATIONS[version]:
                    if isinstance(step, str):
                        self._alter(step)
                    else:
                        step(self)
                self._set_version(version + 1)

    @abstractmethod
    def _version(self) -> int:
        """0 before the first migration."""

    @abstractmethod
    def _set_version(self, version: int) -> None: ...

    @abstractmethod
    def _alter(self, statement: str) -> None:
        """Run a statement of a migration, which is in SQLite's words."""
