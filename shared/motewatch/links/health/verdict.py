"""A link's state, and its message."""

from typing import get_args

import numpy as np

from motewatch.links.counting import window
from motewatch.links.counting.packets import FLOOR, LQI, RSSI, SNR, spreading_factor
from motewatch.links.health import causes, presence
from motewatch.links.messages import NodeState
from motewatch.links.records.links import LinkRecord
from motewatch.links.records.tables import Config, LinkReport, Tables
from motewatch.stream.compiling import jit

STATES = get_args(NodeState)
WARMING, GOOD, UNSTABLE, POOR, SILENT, DOWN = range(len(STATES))
NONE = -1

WARMING_FRAMES = 10
"""With fewer frames, a single loss would make a good link look unstable."""
MOVING_DB = 3.5
"""A signal that strays this far from its mean, on average, has an end that is on the move."""


@jit(inline=True)
def grade(prr: float, config: Config) -> int:
    return GOOD if prr >= config.good else UNSTABLE if prr >= config.poor else POOR


@jit(inline=True)
def judge(tables: Tables, link: LinkRecord, now: float, stopped: bool) -> tuple[int, int]:
    """A link's state and its cause. `stopped` says that nobody hears its sender any more."""
    config, receiver = tables.config[0], tables.nodes[link.dst].receiver
    if not link.received:
        return NONE, NONE
    unheard = stopped or link.lost_in_a_row > 0 or presence.is_down(receiver, now)
    if unheard and presence.was_down(
        tables.site[0].timeline, receiver, tables.streams[link.stream], now
    ):
        return SILENT, causes.RECEIVER_DOWN
    if stopped:
        return SILENT, causes.SENDER_DOWN
    state = SILENT
    if not has_faded(link, config.window):
        if link.window.frames < WARMING_FRAMES:
            return WARMING, NONE
        state = grade(window.prr(link.window, config.window), config) if link.counted else NONE
    return state, cause_of_losses(tables, link) if state > GOOD else NONE


@jit(inline=True)
def cause_of_losses(tables: Tables, link: LinkRecord) -> int:
    cause = cause_by_level(tables, link)
    # Only frames that arrive show the signal. They say little about the lost ones if the node is
    # moving, or if it has vanished while the receiver's other links are not jammed.
    shared = tables.nodes[link.dst].receiver.jammed_links - link.jammed >= presence.CROWD - 1
    out_of_range = link.lost_in_a_row >= presence.PERIODS and not shared
    if cause == causes.INTERFERENCE and (out_of_range or is_moving(tables, link)):
        return causes.WEAK_SIGNAL
    return cause


@jit(inline=True)
def cause_by_level(tables: Tables, link: LinkRecord) -> int:
    levels, lora, size = tables.site[0].levels, link.signal[FLOOR] != 0, tables.config[0].window
    return causes.of_losses(link.losses, link.window, levels, lora, size)


@jit(inline=True)
def follow_swing(tables: Tables, link: LinkRecord) -> None:
    swings = link.losses.figure != LQI and link.forecast.swing > MOVING_DB
    tables.nodes[link.src].swinging_links += int(swings) - int(link.swings)
    link.swings = swings


@jit(inline=True)
def is_moving(tables: Tables, link: LinkRecord) -> bool:
    return link.swings or tables.nodes[link.src].swinging_links > 1


@jit(inline=True)
def has_faded(link: LinkRecord, size: int) -> bool:
    """Whether it has lost more frames in a row than its PRR explains."""
    lost = link.lost_in_a_row
    return lost >= presence.PERIODS and lost >= presence.run_length(link.usual, size)


@jit(inline=True)
def describe(
    tables: Tables, link: LinkRecord, report: LinkReport, now: float, stopped: bool
) -> None:
    """Write a link's message."""
    frames, forecast = link.window, link.forecast
    state, cause = judge(tables, link, now, stopped)
    prr = window.prr(frames, tables.config[0].window) if link.counted else np.nan
    ahead = link.counted and frames.frames > 0 and not stopped
    report.src, report.dst, report.time, report.seq = link.src, link.dst, link.time, link.seq
    report.received, report.lost = link.received, link.lost if link.counted else NONE
    report.prr_counted, report.prr_estimated = rounded(prr), link.estimate
    report.prr_forecast = rounded(forecast.prr) if ahead else np.nan
    report.forecast_low = rounded(forecast.low) if ahead else np.nan
    report.forecast_high = rounded(forecast.high) if ahead else np.nan
    report.rssi, report.snr = rounded(window.mean(frames, RSSI)), rounded(window.mean(frames, SNR))
    report.lqi, report.sf = rounded(window.mean(frames, LQI)), spreading_factor(link.signal[FLOOR])
    report.state, report.cause = state, cause
    report.last_hop, report.used = link.last_hop, NONE
    report.quality = -1.0 if state == SILENT else report.prr_counted if state > WARMING else 1.0


@jit(inline=True)
def rounded(value: float) -> float:
    return float(np.rint(value * 1e4) / 1e4)
