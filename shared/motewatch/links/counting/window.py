"""A link's last frames, in a ring with running sums. A frame that was lost has no figures."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from motewatch.links.counting.packets import ABSENT, FIGURES, FLOOR, LQI, Signal
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record

Ring = NDArray[np.int16]
"""A `Signal` for each frame. Its length is a setting, so it is kept apart from the record."""


class Window(Record):
    frames: int
    """How many frames have entered it in all."""
    slot: int
    """Where in the ring the next one goes."""
    sums: Annotated[NDArray[np.int32], "i4", FIGURES]
    counts: Annotated[NDArray[np.int32], "i4", FIGURES]


@jit(inline=True)
def push(window: Window, ring: Ring, heard: bool, signal: Signal) -> None:
    slot, full = window.slot, window.frames >= len(ring)
    for figure in range(FIGURES):
        if full and ring[slot, figure] != ABSENT:
            window.sums[figure] -= ring[slot, figure]
            window.counts[figure] -= 1
        ring[slot, figure] = ABSENT
    window.slot = slot + 1 if slot + 1 < len(ring) else 0
    window.frames += 1
    if heard:
        fill(window, ring, slot, signal)


@jit(inline=True)
def fill(window: Window, ring: Ring, slot: int, signal: Signal) -> None:
    for figure in range(FIGURES):
        ring[slot, figure] = signal[figure]
        if signal[figure] != ABSENT:
            window.sums[figure] += signal[figure]
            window.counts[figure] += 1


@jit(inline=True)
def received(window: Window) -> int:
    # Every frame that was received has a floor, if only 0.
    return int(window.counts[FLOOR])


@jit(inline=True)
def lost(window: Window, size: int) -> int:
    return min(window.frames, size) - received(window)


@jit(inline=True)
def prr(window: Window, size: int) -> float:
    return received(window) / min(window.frames, size)


@jit(inline=True)
def mean(window: Window, figure: int) -> float:
    """NaN where no frame in the window has this figure."""
    return float(window.sums[figure] / (100 * window.counts[figure]))


@jit(inline=True)
def level(window: Window, figure: int) -> float:
    """The mean above LoRa's floor, which keeps its meaning when the spreading factor changes."""
    return mean(window, figure) - (0.0 if figure == LQI else mean(window, FLOOR))


@jit(inline=True)
def clear(window: Window) -> None:
    window.frames = window.slot = 0
    for figure in range(FIGURES):
        window.sums[figure] = window.counts[figure] = 0
