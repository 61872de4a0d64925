"""The shape of a job: columns in, columns out, and no socket, file or clock."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import polars as pl

Outputs = dict[str, pl.DataFrame]
"""Messages as columns, by topic. Under `rejected`, input rows that were refused: `row, reason`."""

State = dict[str, Any]
"""JSON values and numpy arrays, nested freely; never other objects, so never a pickle."""


class Processor(ABC):
    """One job's state for one site.

    `process`, `tick` and `finish` are journalled and replayed after a crash. So they alone may
    change what `snapshot` returns or give events and rollups, and their results must not depend on
    how the input was cut into batches. Every row is new: the runner has dropped redeliveries.
    """

    @abstractmethod
    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        """Take checked rows of one kind of input (`messages.inputs`); return events and rollups."""

    @abstractmethod
    def tick(self, idle: float) -> Outputs:
        """Called about twice a second, and less often once a site has long been quiet.

        `idle` is the wall time since the previous tick if the site sent nothing in between while
        we were listening, and otherwise 0.
        """

    @abstractmethod
    def changes(self, now: float) -> Outputs:
        """The retained messages due at the wall time `now` (see `motewatch.stream.changes`)."""

    def task(self) -> Callable[[], State] | None:
        """Slow work that is due, on copies of the state. It runs in a thread, one at a time."""
        return None

    def finish(self, result: State) -> Outputs:
        """Take what the latest task returned."""
        return {}

    @abstractmethod
    def snapshot(self) -> State:
        """The whole state. Arrays are read at once, so they need not be copies."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Carry on from a snapshot, perhaps taken under other settings. All messages become due."""
