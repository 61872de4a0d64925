"""A link's state, and its message."""

from typing import get_args

import numpy as np

from motewatch.links import causes, presence, window
from motewatch.links.messages import NodeState
from motewatch.links.records import FLOOR, LQI, RSSI, SNR
from motewatch.stream.compiling import Record, jit

STATES = get_args(NodeState)
WARMING, GOOD, UNSTABLE, POOR, SILENT, DOWN = range(len(STATES))
NONE = -1

WARMING_FRAMES = 10


@jit(inline=True)
def grade(prr: float, config: Record) -> int:
    return GOOD if prr >= config.good else UNSTABLE if prr >= config.poor else POOR


@jit(inline=True)
def describe(
    report: Record,
    link: Record,
    stream: Record,
    receiver: Record,
    site: Record,
    config: Record,
    now: float,
    stopped: bool,
) -> None:
    """Write a link's message. `stopped` says that its stream has fallen silent."""
    counted = link.counted
    prr = window.prr(link, config.window) if counted else np.nan
    unheard = stopped or link.missed > 0
    deaf = presence.was_down(receiver, stream, now) and (unheard or presence.is_down(receiver, now))
    faded = link.missed >= presence.PERIODS and link.missed >= presence.run_length(
        link.usual, config.window
    )
    state, cause = grade(prr, config), NONE
    if stopped or deaf or faded:
        state = SILENT
    elif link.frames < WARMING_FRAMES:
        state = WARMING
    elif not counted:
        state = NONE
    if state == SILENT and (deaf or stopped):
        cause = causes.RECEIVER_DOWN if deaf else causes.SENDER_DOWN
    elif state > GOOD:
        cause = causes.of_losses(link, site, config.window)

    ahead = counted and link.frames > 0 and not stopped
    report.src, report.dst, report.time, report.seq = link.src, link.dst, link.time, link.seq
    report.received, report.lost = link.received, link.lost if counted else NONE
    report.prr_counted, report.prr_estimated = rounded(prr), link.estimate
    report.prr_forecast = rounded(link.forecast) if ahead else np.nan
    report.forecast_low = rounded(link.low) if ahead else np.nan
    report.forecast_high = rounded(link.high) if ahead else np.nan
    report.rssi, report.snr = rounded(window.mean(link, RSSI)), rounded(window.mean(link, SNR))
    report.lqi = rounded(window.mean(link, LQI))
    report.sf = 4 - link.signal[FLOOR] // 250 if link.signal[FLOOR] else NONE
    report.state, report.cause = state, cause
    report.quality = -1.0 if state == SILENT else report.prr_counted if state > WARMING else 1.0


@jit(inline=True)
def rounded(value: float) -> float:
    return float(np.rint(value * 1e4) / 1e4)
