"""A set of recent frame numbers: one bit for each, in a ring of 64-bit words."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.compiling import jit

WORDS = 64
Bits = NDArray[np.int64]
# A ring's length must be a power of two.
Bitmap = Annotated[Bits, "i8", WORDS]
ShortBitmap = Annotated[Bits, "i8", 8]

DEPTH = 64 * (WORDS - 1)
"""How many frames late one may be and still fill its gap. An older one is taken for a duplicate."""


@jit(inline=True)
def word_of(frame: int) -> int:
    return frame >> 6


@jit(inline=True)
def has(bits: Bits, frame: int) -> bool:
    return bool(bits[word_of(frame) & (len(bits) - 1)] >> (frame & 63) & 1)


@jit(inline=True)
def add(bits: Bits, frame: int) -> None:
    bits[word_of(frame) & (len(bits) - 1)] |= 1 << (frame & 63)


@jit(inline=True)
def between(word: int, first: int, last: int) -> int:
    """The bits of the `word`th 64 frames that stand for those from `first` to `last`."""
    low, high = max(first - 64 * word, 0), min(last - 64 * word, 63)
    return (-1 << low) & ~(-2 << high) if low <= high else 0


@jit(inline=True)
def count(word: int) -> int:
    """How many of a word's bits are set, by adding them in pairs, fours and eights."""
    word -= word >> 1 & 0x5555555555555555
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333)
    return ((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56 & 127


@jit(inline=True)
def make_room(bits: Bits, newest: int, frame: int) -> None:
    """Forget the oldest frames, as the newest moves on to `frame`."""
    for word in range(max(word_of(newest), word_of(frame) - len(bits)), word_of(frame)):
        bits[(word + 1) & (len(bits) - 1)] = 0
