"""Whether a sender has fallen silent or a receiver is down, each judged by its own traffic."""

import numpy as np

from motewatch.links.counting.packets import Sighting
from motewatch.links.records import Gaps, Receiver, Stream
from motewatch.stream.compiling import jit

PERIODS, AT_PRR = 8.0, 0.85
"""Missed frames that make a sender silent, down to this PRR. At a lower one it takes more."""
LOWEST_PRR = 0.01
LEAST_PATIENCE = 2.0
"""Seconds. Brokers and batching bridges delay messages by about this much."""
UNKNOWN_PACE = 86_400.0
"""The patience with a node that has been heard only once."""
LAG_MARGIN = 1.5
"""A sender whose frames come in batches is given this many times their longest delay."""
STRIDE_MEMORY, LAG_MEMORY, LOSS_MEMORY = 64, 256, 1024
"""The frames over which a sender's PRR, longest delay and longest loss are remembered."""
LONGEST_STRIDE = 16
"""A longer loss is an outage, which says nothing about the sender's usual PRR."""

INTERVALS = 16.0
"""A receiver's usual intervals that chance leaves empty once in ten million (e⁻¹⁶)."""
GAP_MEMORY, LONGEST_GAP_MEMORY = 128, 4096
"""The frames over which a receiver's mean and longest gap are remembered."""
CROWD = 3
"""This many senders are less likely to stop together than their receiver is."""


@jit(inline=True)
def run_length(prr: float, window: int) -> float:
    """Losses in a row that are as unlikely at this PRR as `PERIODS` of them are at `AT_PRR`."""
    if prr >= AT_PRR:
        return PERIODS
    frames = PERIODS * np.log(1 - AT_PRR) / np.log(1 - max(prr, LOWEST_PRR))
    return float(min(frames, max(window, PERIODS)))


@jit(inline=True)
def count_frame(stream: Stream, lost: int) -> None:
    """Note a new frame, and how many were lost before it."""
    stream.frames += 1
    stride = min(lost + 1, LONGEST_STRIDE)
    stream.stride += (stride - stream.stride) / min(stream.frames, STRIDE_MEMORY)
    stream.longest_loss = max(stream.longest_loss * (1 - 1 / LOSS_MEMORY), lost)


@jit(inline=True)
def spoke(stream: Stream, sighting: Sighting, now: float, window: int) -> None:
    """Note a sign of life from a stream."""
    patience = UNKNOWN_PACE
    if sighting.pace > 0:
        period = sighting.pace + 2 * sighting.jitter
        frames = run_length(1 / max(stream.stride, 1.0), window)
        if frames > PERIODS:
            # Weak links fade for far longer than independent losses would last.
            frames = max(frames, 2 * min(stream.longest_loss, window))
        patience = max(frames * period, LEAST_PATIENCE)
        lag = min(now - stream.seen - max(sighting.time - stream.time, 0.0), 2 * stream.patience)
        stream.lag = max(stream.lag * (1 - 1 / LAG_MEMORY), lag)
    stream.seen, stream.pace = now, sighting.pace
    stream.patience = max(patience, LAG_MARGIN * stream.lag)


@jit(inline=True)
def is_silent(stream: Stream, now: float) -> bool:
    return now - stream.seen > stream.patience


@jit(inline=True)
def heard(receiver: Receiver, time: float, now: float) -> None:
    """Note that a receiver has heard something."""
    gaps, gap = receiver.gaps, max(now - receiver.heard, 0.0)
    if is_down(receiver, now):
        receiver.returned, receiver.down = now, -1
    if gaps.count and now > 0:
        gap = min(gap, _patience(gaps))
        gaps.mean += (gap - gaps.mean) / min(gaps.count, GAP_MEMORY)
        gaps.longest = max(gaps.longest * (1 - 1 / LONGEST_GAP_MEMORY), gap)
    gaps.count += 1
    receiver.heard, receiver.time, receiver.missed = now, time, 0.0


@jit(inline=True)
def is_down(receiver: Receiver, now: float) -> bool:
    """It has heard nobody for too long, and that is not just because a sender or two stopped."""
    witnessed = receiver.missed >= PERIODS or receiver.reliable_senders >= CROWD
    return witnessed and now - receiver.heard > _patience(receiver.gaps)


@jit(inline=True)
def was_down(receiver: Receiver, stream: Stream, now: float) -> bool:
    """It is down, or came back too recently to have heard this stream again."""
    since = now - receiver.returned
    return is_down(receiver, now) or (receiver.returned > stream.opened and since < stream.patience)


@jit(inline=True)
def _patience(gaps: Gaps) -> float:
    """The longest gap that is no sign of trouble."""
    if gaps.count <= INTERVALS or gaps.longest <= 0:
        return np.inf
    # Senders that wake together leave longer gaps than chance would.
    return max(INTERVALS * gaps.mean, 2 * gaps.longest, LEAST_PATIENCE)
