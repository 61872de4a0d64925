"""Why a link loses frames while its sender is heard: a weak signal, or something else.

A link's own tree learns lasting interference as normal, so the yardstick is the site's: the lowest
level of signal at which its better links are good. Losses above it have another cause.
"""

from typing import get_args

import numpy as np

from motewatch.links import window
from motewatch.links.messages import Cause
from motewatch.links.records import ABSENT, FLOOR, LEVELS, LQI, RSSI, SNR
from motewatch.stream.compiling import Record, jit

CAUSES = get_args(Cause)
WEAK_SIGNAL, INTERFERENCE, SENDER_DOWN, RECEIVER_DOWN, UNKNOWN = range(len(CAUSES))

WORKS = 0.9
BETTER_LINKS = 0.25
"""The share of windows at a level that must work. The rest may be jammed."""
LORA_MARGIN = 6.0
"""dB above the floor at which LoRa loses next to nothing."""
AMPLE_SNR = 15.0
"""dB at which any low-rate radio does."""
FAINT_RSSI = -85.0
"""dBm below which IEEE 802.15.4 no longer asks a radio to receive."""


@jit(inline=True)
def heard(link: Record) -> float:
    """Follow the most telling figure of the frame that has entered the window; return its level."""
    figure = SNR if link.counts[SNR] else RSSI if link.counts[RSSI] else LQI
    if link.signal[figure] == ABSENT:
        return np.nan
    rate = 0.25 if link.figure == figure + 1 else 1.0
    link.recent += (link.signal[figure] / 100 - link.recent) * rate
    link.figure = figure + 1
    return float(link.signal[figure] - link.signal[FLOOR] * (figure != LQI)) / 100


@jit(inline=True)
def lost(link: Record, stream: Record, frames: int) -> None:
    """Follow the level at which frames are lost, by their own spreading factor."""
    level = link.recent - stream.floor / 100 * (link.figure != LQI + 1)
    losses = min(link.frames, frames) - link.counts[FLOOR]
    link.loss_level += (level - link.loss_level) / min(losses, 16)


@jit(inline=True)
def learn(site: Record, link: Record, prr: float) -> None:
    """Count a window at its level, in half-units, and keep the lowest level that works."""
    figure = link.figure - 1
    if figure < 0 or not link.counts[figure]:
        return
    start = figure * LEVELS
    at = start + min(max(int(2 * window.level(link, figure) + LEVELS / 2), 1), LEVELS - 1)
    site.windows[at] += 1
    site.working[at] += prr >= WORKS
    if site.windows[at] > 2**16:
        site.windows[at] /= 2
        site.working[at] /= 2
    lowest = site.enough[figure]
    # If no level works any more, the last that did is kept: the whole site may be jammed.
    for level in range(at, start + LEVELS if at == lowest else at + 1):
        works = site.working[level] >= max(BETTER_LINKS * site.windows[level], 5)
        if works and (lowest == 0 or at <= lowest):
            site.enough[figure] = level
            break


@jit(inline=True)
def of_losses(link: Record, site: Record, frames: int) -> int:
    in_outage = min(link.outage, frames - (link.frames - link.outage_end))
    if 2 * in_outage > min(link.frames, frames) - link.counts[FLOOR]:
        return RECEIVER_DOWN
    figure, level = link.figure - 1, link.loss_level
    if figure < 0:
        return UNKNOWN
    enough = (site.enough[figure] % LEVELS - LEVELS / 2) / 2 if site.enough[figure] else np.inf
    if figure == SNR:
        enough = LORA_MARGIN if link.signal[FLOOR] else min(enough, AMPLE_SNR)
    if enough == np.inf:
        faint = figure == RSSI and level < FAINT_RSSI and not link.signal[FLOOR]
        return WEAK_SIGNAL if faint else UNKNOWN
    return INTERFERENCE if level >= enough else WEAK_SIGNAL
