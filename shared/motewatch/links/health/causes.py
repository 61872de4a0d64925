"""Why a link loses frames while its sender is heard: a weak signal, or something else.

A link's own tree learns lasting interference as normal, so the yardstick is the site's: the lowest
level of signal at which its better links are good. Losses above that level have another cause.
"""

from typing import Annotated, get_args

import numpy as np
from numpy.typing import NDArray

from motewatch.links.counting import window
from motewatch.links.counting.packets import ABSENT, FLOOR, LQI, RSSI, SNR, Signal
from motewatch.links.counting.window import Window
from motewatch.links.messages import Cause
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record

CAUSES = get_args(Cause)
WEAK_SIGNAL, INTERFERENCE, SENDER_DOWN, RECEIVER_DOWN, UNKNOWN = range(len(CAUSES))

WORKS = 0.9
"""The PRR of a window that works."""
BETTER_LINKS, FEWEST_WINDOWS = 0.25, 5
"""The share and number of the windows at a level that must work. The rest may be jammed."""
MOST_WINDOWS = 2**16
"""A level's counts are halved past this, so that the site's distant past fades."""
LORA_MARGIN = 6.0
"""dB above the floor at which LoRa loses next to nothing."""
AMPLE_SNR = 15.0
"""dB at which any low-rate radio loses next to nothing."""
FAINT_RSSI = -85.0
"""dBm below which IEEE 802.15.4 no longer asks a radio to receive."""
SIGNAL_MEMORY, LOSS_MEMORY = 4, 16
"""The frames that the present signal is averaged over, and the losses that their level is."""
LEVELS = 1024
"""Half-units from -256 to 256, which holds every radio's scale."""


class Losses(Record):
    """The circumstances in which a link has lately lost frames."""

    figure: int = -1
    """Its most telling signal figure: SNR, or failing that RSSI, or LQI."""
    signal: float
    """That figure's present value."""
    level: float
    """Its mean value at the recent losses, above LoRa's floor."""
    in_outage: int
    """The frames lost while the receiver was down."""
    outage_end: int
    """`Window.frames` at the last of those."""


class SignalLevels(Record):
    """How the site's links have done at each level of each signal figure."""

    windows: Annotated[NDArray[np.float32], "f4", FLOOR * LEVELS]
    working: Annotated[NDArray[np.float32], "f4", FLOOR * LEVELS]
    enough: Annotated[NDArray[np.int64], "i8", FLOOR]
    """For each figure, the place in those of the lowest level that works, or 0."""


@jit(inline=True)
def heard(losses: Losses, frames: Window, signal: Signal) -> float:
    """Follow the signal of the frame that has entered the window; return its level."""
    figure = SNR if frames.counts[SNR] else RSSI if frames.counts[RSSI] else LQI
    if signal[figure] == ABSENT:
        return np.nan
    memory = SIGNAL_MEMORY if losses.figure == figure else 1
    losses.signal += (signal[figure] / 100 - losses.signal) / memory
    losses.figure = figure
    return float(signal[figure] - signal[FLOOR] * (figure != LQI)) / 100


@jit(inline=True)
def is_near_floor(losses: Losses, signal: Signal) -> bool:
    """Whether it is a LoRa link that an ordinary fade would cut."""
    is_lora = signal[FLOOR] != 0 and losses.figure == SNR
    return bool(is_lora and losses.signal - signal[FLOOR] / 100 < LORA_MARGIN)


@jit(inline=True)
def lost(losses: Losses, frames: Window, floor: int, size: int) -> None:
    """Follow the level at which frames are lost. `floor` is that of the lost frame."""
    level = losses.signal - floor / 100 * (losses.figure != LQI)
    losses.level += (level - losses.level) / min(window.lost(frames, size), LOSS_MEMORY)


@jit(inline=True)
def lost_in_outage(losses: Losses, frames: Window, in_a_row: int, size: int) -> None:
    """An outage is noticed late, so it also accounts for the losses in a row before it was."""
    ongoing = frames.frames - losses.outage_end < size
    losses.in_outage = max(losses.in_outage * ongoing + 1, in_a_row)
    losses.outage_end = frames.frames


@jit(inline=True)
def in_outage(losses: Losses, frames: Window, size: int) -> int:
    """How many of the window's frames were lost while the receiver was down."""
    return max(min(losses.in_outage, size - (frames.frames - losses.outage_end)), 0)


@jit(inline=True)
def learn(levels: SignalLevels, frames: Window, figure: int, prr: float) -> None:
    """Count a window at its level, and keep track of the lowest level that works."""
    if figure < 0 or not frames.counts[figure]:
        return
    start = figure * LEVELS
    at = start + min(max(int(2 * window.level(frames, figure) + LEVELS / 2), 1), LEVELS - 1)
    levels.windows[at] += 1
    levels.working[at] += prr >= WORKS
    if levels.windows[at] > MOST_WINDOWS:
        levels.windows[at] /= 2
        levels.working[at] /= 2
    lowest = levels.enough[figure]
    # If no level works any more, the last that did is kept: the whole site may be jammed.
    for level in range(at, start + LEVELS if at == lowest else at + 1):
        works = levels.working[level] >= max(BETTER_LINKS * levels.windows[level], FEWEST_WINDOWS)
        if works and (lowest == 0 or at <= lowest):
            levels.enough[figure] = level
            break


@jit(inline=True)
def of_losses(losses: Losses, frames: Window, levels: SignalLevels, lora: bool, size: int) -> int:
    if 2 * in_outage(losses, frames, size) > window.lost(frames, size):
        return RECEIVER_DOWN
    if losses.figure < 0:
        return UNKNOWN
    place = levels.enough[losses.figure]
    enough = (place % LEVELS - LEVELS / 2) / 2 if place else np.inf
    if losses.figure == SNR:
        enough = LORA_MARGIN if lora else min(enough, AMPLE_SNR)
    if enough == np.inf:
        faint = losses.figure == RSSI and losses.level < FAINT_RSSI and not lora
        return WEAK_SIGNAL if faint else UNKNOWN
    return INTERFERENCE if losses.level >= enough else WEAK_SIGNAL
