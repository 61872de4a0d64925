"""From the two ids of a link or a channel to its row, by their hash, with no Python strings."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.stream.compiling import Record, Records, jit, record
from motewatch.stream.table import Rows

LookUp = Callable[[pl.Series, pl.Series], Rows]
Hashes = NDArray[np.int64]

SLOTS_A_ROW = 4
"""So that a search soon ends at an empty slot."""
_AT_ONCE = 16_384
"""So that the start of a long batch teaches it the rest."""
_SLOT = record(hash="i8", number="i8")
"""`number` is the row and 1, so that a slot of zeros is empty."""


class Shortcuts:
    """A cache in front of a slower look-up, and no part of a snapshot. Make a new one when a row
    is given to other ids.

    It trusts 64 bits: one full site in four thousand million has two rows that agree in them.
    """

    def __init__(self) -> None:
        self._slots = np.zeros(1, _SLOT)

    def find(self, first: pl.Series, second: pl.Series, look_up: LookUp) -> Rows:
        hashes = (first.hash(1).to_numpy() ^ second.hash(2).to_numpy()).view(np.int64)
        rows = np.empty(len(hashes), np.int64)
        for start in range(0, len(rows), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            _recall(self._slots, hashes[part], rows[part])
            if len(missed := start + np.flatnonzero(rows[part] < 0)):
                rows[missed] = found = look_up(first[missed], second[missed])
                if (wanted := SLOTS_A_ROW * int(found.max() + 1)) > len(self._slots):
                    self._slots = np.zeros(1 << wanted.bit_length(), _SLOT)
                _keep(self._slots, hashes[missed], found)
        return rows


@jit()
def _recall(slots: Records, hashes: Hashes, rows: Rows) -> None:
    for at in range(len(hashes)):
        rows[at] = _slot(slots, hashes[at]).number - 1


@jit()
def _keep(slots: Records, hashes: Hashes, rows: Rows) -> None:
    for at in range(len(hashes)):
        slot = _slot(slots, hashes[at])
        slot.hash, slot.number = hashes[at], rows[at] + 1


@jit(inline=True)
def _slot(slots: Records, wanted: int) -> Record:
    """The one that holds this hash, or else the empty one where it belongs."""
    place = wanted & (len(slots) - 1)
    while slots[place].number and slots[place].hash != wanted:
        place = (place + 1) & (len(slots) - 1)
    return slots[place]
