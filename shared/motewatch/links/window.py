"""A link's last frames, in a ring with running sums. A frame that was lost has no figures."""

import numpy as np
from numpy.typing import NDArray

from motewatch.links.records import ABSENT, FLOOR, LQI
from motewatch.stream.compiling import Record, jit

Ring = NDArray[np.int16]


@jit(inline=True)
def push(link: Record, ring: Ring, heard: bool) -> None:
    slot, full = link.slot, link.frames >= len(ring)
    for figure in range(4):
        if full and ring[slot, figure] != ABSENT:
            link.sums[figure] -= ring[slot, figure]
            link.counts[figure] -= 1
        ring[slot, figure] = ABSENT
    link.slot = slot + 1 if slot + 1 < len(ring) else 0
    link.frames += 1
    if heard:
        fill(link, ring, slot, link.signal)


@jit(inline=True)
def fill(link: Record, ring: Ring, slot: int, signal: NDArray[np.int16]) -> None:
    for figure in range(4):
        ring[slot, figure] = signal[figure]
        if signal[figure] != ABSENT:
            link.sums[figure] += signal[figure]
            link.counts[figure] += 1


@jit(inline=True)
def prr(link: Record, window: int) -> float:
    return float(link.counts[FLOOR] / min(link.frames, window))


@jit(inline=True)
def mean(link: Record, figure: int) -> float:
    """NaN where no frame in the window has this figure."""
    return float(link.sums[figure] / (100 * link.counts[figure]))


@jit(inline=True)
def level(link: Record, figure: int) -> float:
    """The mean above LoRa's floor, so that a new spreading factor keeps a level's meaning."""
    return mean(link, figure) - (0.0 if figure == LQI else mean(link, FLOOR))


@jit(inline=True)
def clear(link: Record) -> None:
    link.frames = link.slot = 0
    for figure in range(4):
        link.sums[figure] = link.counts[figure] = 0
