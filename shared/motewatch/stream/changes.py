"""Which retained messages are due: each row's latest state, at most once a second."""

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.table import grown

INTERVAL = 1.0
"""Seconds. Nobody reads a figure more often, and each message costs a write to the store."""
AT_ONCE = 10_000
"""Rows given out in one call, so that a large site cannot hold up the input for long."""


class Changes:
    """Rows that changed since they were last published. It is no part of a snapshot.

    >>> changes = Changes()
    >>> changes.mark(np.array([2]))
    >>> changes.due(now=10.0).tolist()
    [2]
    >>> changes.mark(np.array([0, 2]))
    >>> changes.due(now=10.5).tolist(), changes.due(now=11.0).tolist()
    ([0], [2])
    """

    def __init__(self) -> None:
        self._changed = np.zeros(0, np.bool_)
        self._published = np.zeros(0)

    def mark(self, rows: NDArray[np.integer]) -> None:
        count = rows.max(initial=-1) + 1
        self._changed = grown(self._changed, count)
        self._published = grown(self._published, count, -np.inf)
        self._changed[rows] = True

    def drop(self, rows: NDArray[np.integer]) -> None:
        """These rows were forgotten."""
        self._changed[rows[rows < len(self._changed)]] = False

    def due(self, now: float) -> NDArray[np.intp]:
        """The rows to publish now. If there are too many, those that have waited longest."""
        rows = np.flatnonzero(self._changed)
        rows = rows[self._published[rows] <= now - INTERVAL]
        if len(rows) > AT_ONCE:
            rows = rows[np.argpartition(self._published[rows], AT_ONCE)[:AT_ONCE]]
        self._changed[rows] = False
        self._published[rows] = now
        return rows
