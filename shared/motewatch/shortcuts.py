"""From the two ids of a link or a channel to its row, by their hash, with no Python strings."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.table import Rows

LookUp = Callable[[pl.Series, pl.Series], Rows]

SLOTS_A_ROW = 16
"""So that few rows share a slot, and keep pushing each other out."""
_SLOT = np.dtype([("hash", "u8"), ("row", "i8")])


class Shortcuts:
    """A cache in front of a slower look-up, and no part of a snapshot.

    It trusts 64 bits: one full site in four thousand million has two rows that agree in them.
    """

    def __init__(self) -> None:
        self._slots = np.zeros(1, _SLOT)

    def find(self, first: pl.Series, second: pl.Series, look_up: LookUp) -> Rows:
        hashes = first.hash(1).to_numpy() ^ second.hash(2).to_numpy()
        slots = self._slots.take(self._places(hashes))
        rows = np.ascontiguousarray(slots["row"])
        if len(missed := np.flatnonzero(slots["hash"] != hashes)):
            rows[missed] = look_up(first[missed], second[missed])
            self._keep(hashes[missed], rows[missed])
        return rows

    def _keep(self, hashes: NDArray[np.uint64], rows: Rows) -> None:
        if (wanted := SLOTS_A_ROW * int(rows.max() + 1)) > len(self._slots):
            self._slots = np.zeros(1 << wanted.bit_length(), _SLOT)
        slots = np.empty(len(rows), _SLOT)
        slots["hash"], slots["row"] = hashes, rows
        self._slots[self._places(hashes)] = slots

    def _places(self, hashes: NDArray[np.uint64]) -> Rows:
        return hashes.view(np.int64) & (len(self._slots) - 1)
