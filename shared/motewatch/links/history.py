"""Which of the recent frames were heard: one bit each, in a ring."""

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.compiling import jit

# In words, of which there must be a power of two.
BITS, FEW_BITS = ("i8", 64), ("i8", 8)
DEPTH = 64 * (BITS[1] - 1)
"""How late a frame may be and still fill its gap. An older one is taken for a duplicate."""


@jit(inline=True)
def has(bits: NDArray[np.int64], frame: int) -> bool:
    return bool(bits[(frame >> 6) & (len(bits) - 1)] >> (frame & 63) & 1)


@jit(inline=True)
def add(bits: NDArray[np.int64], frame: int) -> None:
    bits[(frame >> 6) & (len(bits) - 1)] |= 1 << (frame & 63)


@jit(inline=True)
def byte_of(frame: int) -> int:
    """Where a frame is in `BITS`."""
    return (frame >> 3) % (8 * BITS[1])


@jit(inline=True)
def make_room(bits: NDArray[np.int64], newest: int, frame: int) -> None:
    """Forget the oldest frames, as the newest moves on to `frame`."""
    for word in range(max(newest >> 6, (frame >> 6) - len(bits)), frame >> 6):
        bits[(word + 1) & (len(bits) - 1)] = 0
