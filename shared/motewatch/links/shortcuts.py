"""From the two ids of a link to its row, by their hash, with no Python string for either."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

Rows = NDArray[np.int64]
LookUp = Callable[[pl.Series, pl.Series], Rows]

SLOTS_A_LINK = 16
"""So that few links share a slot, and keep pushing each other out."""
_SLOT = np.dtype([("hash", "u8"), ("row", "i8")])


class Shortcuts:
    """A cache in front of a slower look-up, and no part of a snapshot.

    It trusts 64 bits: one full site in four thousand million has two links that agree in them.
    """

    def __init__(self) -> None:
        self._slots = np.zeros(1, _SLOT)

    def find(self, src: pl.Series, dst: pl.Series, look_up: LookUp) -> Rows:
        hashes = src.hash(1).to_numpy() ^ dst.hash(2).to_numpy()
        slots = self._slots.take(self._places(hashes))
        rows = np.ascontiguousarray(slots["row"])
        if len(missed := np.flatnonzero(slots["hash"] != hashes)):
            rows[missed] = look_up(src[missed], dst[missed])
            self._keep(hashes[missed], rows[missed])
        return rows

    def _keep(self, hashes: NDArray[np.uint64], rows: Rows) -> None:
        if (wanted := SLOTS_A_LINK * int(rows.max() + 1)) > len(self._slots):
            self._slots = np.zeros(1 << wanted.bit_length(), _SLOT)
        slots = np.empty(len(rows), _SLOT)
        slots["hash"], slots["row"] = hashes, rows
        self._slots[self._places(hashes)] = slots

    def _places(self, hashes: NDArray[np.uint64]) -> Rows:
        return hashes.view(np.int64) & (len(self._slots) - 1)
