"""Per-link and per-node state as one record array, which kernels update in place."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray
from typing_extensions import TypeVar

from motewatch.stream.processor import State
from motewatch.stream.records import Record, Records

Rows = NDArray[np.int64]
Row = TypeVar("Row", bound=Record, default=Any)
Array = TypeVar("Array", bound=NDArray[Any])

SEPARATOR = "\0"
"""Joins two names into one id, such as the ends of a link. No name contains it."""
FEW_ROWS = 0.1
"""To name less than this share of a table's rows, it does not pay to make a column of all ids."""


class Table(Generic[Row]):
    """Rows of one kind of record, found by id. A forgotten id's row is used again.

    `rows` is replaced when the table grows.

    >>> class Node(Record):
    ...     time: float
    >>> nodes = Table(Node, limit=2)
    >>> nodes.lookup(["a", "b", "a", "c"]).tolist()
    [0, 1, 0, -1]
    """

    def __init__(self, record: type[Row], limit: int) -> None:
        self.limit = limit
        self.index: dict[str, int] = {}
        self.ids: list[str | None] = []
        self.generation = 0
        """Changes whenever an id may have lost its row."""
        self._free: list[int] = []
        self._blank: NDArray[Any] = record.blank()
        self._reserve: NDArray[Any] = self._blank[:0]
        self._column: pl.Series | None = None
        """A null and then `ids`, kept until they change."""

    @property
    def rows(self) -> Records[Row]:
        return cast("Records[Row]", self._reserve[: len(self.ids)])

    def lookup(self, ids: Sequence[str]) -> Rows:
        """Each id's row, made if it is new; -1 for those that do not fit within the limit."""
        try:
            return np.fromiter(map(self.index.__getitem__, ids), np.int64, len(ids))
        except KeyError:
            found = {name: self.row(name) for name in dict.fromkeys(ids)}
            return np.fromiter(map(found.__getitem__, ids), np.int64, len(ids))

    def row(self, name: str) -> int:
        """As `lookup`, for one id."""
        if name in self.index:
            return self.index[name]
        if len(self.index) >= self.limit:
            return -1
        if self._free:
            row = self._free.pop()
            self.ids[row] = name
        else:
            row = len(self.ids)
            self._reserve = grown(self._reserve, row + 1)
            self.ids.append(name)
        self._reserve[row] = self._blank[0]
        self.index[name], self._column = row, None
        return row

    def names(self, rows: NDArray[np.integer]) -> list[str | None]:
        return [self.ids[row] for row in rows.tolist()]

    def column(self, name: str, rows: NDArray[np.integer]) -> pl.Series:
        """As `names`, with null for -1."""
        if self._column is None:
            if len(rows) < FEW_ROWS * len(self.ids):
                ids = [self.ids[row] if row >= 0 else None for row in rows.tolist()]
                return pl.Series(name, ids, pl.String)
            self._column = pl.Series([None, *self.ids], dtype=pl.String)
        return self._column[(rows + 1).astype(np.uint32)].alias(name)

    def forget(self, rows: NDArray[np.integer]) -> None:
        """Drop these rows' ids and blank the rows."""
        for row in rows.tolist():
            del self.index[self.ids[row]]
            self.ids[row] = None
            self._free.append(row)
        self._reserve[rows], self._column = self._blank, None
        self.generation += len(rows) > 0

    def snapshot(self) -> State:
        return {"ids": self.ids, "free": self._free, "rows": self.rows}

    def restore(self, state: State) -> None:
        """Fields that the snapshot does not hold start blank."""
        saved = state["rows"]
        self.ids, self._free = list(state["ids"]), list(state["free"])
        self.index = {name: row for row, name in enumerate(self.ids) if name is not None}
        self._reserve, self._column = self._blank.repeat(len(saved)), None
        self.generation += 1
        copy_fields(self.rows, saved)


class PairIndex(Generic[Row]):
    """Finds the rows of a table whose ids are pairs of names, a column at a time.

    It is a cache in front of a look-up that needs a Python string for each name. A pair's hash
    suggests a row, and the row is taken only if both of its names match.
    """

    SLOTS_PER_ROW = 16
    """About one pair in this many loses its slot to another, and is always looked up."""
    FEWEST = 128
    """Fewer pairs than this are looked up sooner than they are hashed."""
    AT_ONCE = 16_384
    """A long batch is taken in parts, so that its start fills the cache for the rest."""

    def __init__(self, table: Table[Row]) -> None:
        self._table = table
        self._rebuild()

    def find(
        self, first: pl.Series, second: pl.Series, look_up: Callable[[pl.Series, pl.Series], Rows]
    ) -> Rows:
        """Each pair's row. `look_up` is asked for those not in the cache, and may add them."""
        if len(first) < self.FEWEST:
            return look_up(first, second)
        if len(first) > self.AT_ONCE:
            parts = (slice(at, at + self.AT_ONCE) for at in range(0, len(first), self.AT_ONCE))
            return np.concatenate([self.find(first[at], second[at], look_up) for at in parts])
        table = self._table
        # A rebuild costs about as much as looking each pair up once, so it waits for that many.
        outgrown = self._size < len(table.index) <= self._misses
        if outgrown or self._generation != table.generation:
            self._rebuild()
        rows = self._slots[self._slot(first, second)]
        matches = self._firsts[rows].eq_missing(first) & self._seconds[rows].eq_missing(second)
        found = rows.astype(np.int64)
        if not matches.all():
            missed = (~matches).arg_true()
            found[missed.to_numpy()] = look_up(first[missed], second[missed])
            self._misses += len(missed)
        return found

    def _rebuild(self) -> None:
        table = self._table
        self._generation, self._size, self._misses = table.generation, len(table.index), 0
        ids = pl.Series(table.ids or [None], dtype=pl.String)
        self._firsts, self._seconds = ids.str.splitn(SEPARATOR, 2).struct.unnest()
        self._slots = np.zeros(1 << (self.SLOTS_PER_ROW * len(ids)).bit_length(), np.uint32)
        self._slots[self._slot(self._firsts, self._seconds)] = np.arange(len(ids))

    def _slot(self, first: pl.Series, second: pl.Series) -> Rows:
        hashes = first.hash(1).to_numpy() ^ second.hash(2).to_numpy()
        return np.asarray(hashes.view(np.int64) & (len(self._slots) - 1))


def grown(array: Array, count: int, blank: float = 0) -> Array:
    """`array` if it has `count` rows, and otherwise a copy with twice that many."""
    if count <= len(array):
        return array
    # Zeroed pages cost no memory until they are written to.
    longer = np.zeros((2 * count, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    if blank:
        longer[len(array) :] = blank
    return cast(Array, longer)


def copy_fields(target: NDArray[Any], source: NDArray[Any]) -> None:
    """Copy the fields that have the same name and shape in both arrays, in nested records too."""
    for field in set(source.dtype.names or ()) & set(target.dtype.names or ()):
        if source[field].shape != target[field].shape:
            continue
        if target[field].dtype.names:
            copy_fields(target[field], source[field])
        else:
            target[field] = source[field]
