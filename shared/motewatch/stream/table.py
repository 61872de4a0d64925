"""Per-link and per-node state as one record array, which kernels update in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.processor import State

Rows = NDArray[np.int64]


class Table:
    """Rows of one structured dtype, found by id. A forgotten id's row is used again.

    `blank` gives the fields that do not start at zero. `rows` is replaced when the table grows.

    >>> nodes = Table(np.dtype([("time", "f8")]), limit=2, time=np.nan)
    >>> nodes.lookup(["a", "b", "a", "c"]).tolist()
    [0, 1, 0, -1]
    """

    def __init__(self, dtype: np.dtype[np.void], limit: int, **blank: Any) -> None:
        self.limit = limit
        self.index: dict[str, int] = {}
        self.ids: list[str | None] = []
        self._free: list[int] = []
        self._blank = np.zeros(1, dtype)
        for field, value in blank.items():
            self._blank[field] = value
        self._reserve = self._blank.copy()

    @property
    def rows(self) -> NDArray[np.void]:
        return self._reserve[: len(self.ids)]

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
            if row == len(self._reserve):
                self._make_room(2 * row)
            self.ids.append(name)
        self._reserve[row] = self._blank[0]
        self.index[name] = row
        return row

    def names(self, rows: NDArray[np.integer]) -> list[str | None]:
        return [self.ids[row] for row in rows.tolist()]

    def forget(self, rows: NDArray[np.integer]) -> None:
        """Drop these rows' ids and blank the rows."""
        for row in rows.tolist():
            del self.index[self.ids[row]]
            self.ids[row] = None
            self._free.append(row)
        self._reserve[rows] = self._blank

    def snapshot(self) -> State:
        return {"ids": self.ids, "free": self._free, "rows": self.rows}

    def restore(self, state: State) -> None:
        """Fields are matched by name; one that is new, or has another shape now, starts blank."""
        saved = state["rows"]
        self.ids, self._free = list(state["ids"]), list(state["free"])
        self.index = {name: row for row, name in enumerate(self.ids) if name is not None}
        self._reserve = self._blank.repeat(max(len(saved), 1))
        for field in set(saved.dtype.names) & set(self._blank.dtype.names or ()):
            if saved[field].shape == self.rows[field].shape:
                self.rows[field] = saved[field]

    def _make_room(self, count: int) -> None:
        # Zeroed pages cost no memory until a row is written to them.
        grown = np.zeros(count, self._blank.dtype)
        grown[: len(self.ids)] = self.rows
        self._reserve = grown
