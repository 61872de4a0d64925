"""Whether a sender has fallen silent or a receiver is down, each judged by its own traffic."""

import numpy as np

from motewatch.stream.compiling import Record, jit

PERIODS = 8.0
"""Missed frames that make a sender silent. It takes more where frames are often lost anyway."""
LEAST_PATIENCE = 2.0
"""Seconds. Brokers and batching bridges delay messages by about this much."""
UNKNOWN_PACE = 86_400.0
"""The patience with a node that has been heard only once."""
INTERVALS = 16.0
"""A receiver's usual intervals that chance leaves empty once in ten million (e⁻¹⁶)."""
CROWD = 3
"""Senders that are less likely to stop together than their receiver is."""


@jit(inline=True)
def run_length(prr: float, window: int) -> float:
    """Losses in a row that are as unlikely at this PRR as `PERIODS` of them are at 0.85."""
    if prr >= 0.85:
        return PERIODS
    return float(min(PERIODS * np.log(0.15) / np.log(1 - max(prr, 0.01)), max(window, PERIODS)))


@jit(inline=True)
def spoke(stream: Record, sighting: Record, now: float, window: int) -> None:
    """Note a sign of life from a stream."""
    patience = UNKNOWN_PACE
    if sighting.pace > 0:
        period = sighting.pace + 2 * sighting.jitter
        frames = run_length(1 / max(stream.stride, 1.0), window)
        if frames > PERIODS:
            # Weak links fade for far longer than independent losses would last.
            frames = max(frames, min(2 * stream.gap, 2 * window))
        patience = max(frames * period, LEAST_PATIENCE)
        # A sender whose frames come in batches is unheard for longer than its pace says.
        lag = min(now - stream.seen - max(sighting.time - stream.time, 0.0), 2 * stream.patience)
        stream.lag = max(stream.lag * (1 - 1 / 256), lag)
    stream.seen, stream.pace = now, sighting.pace
    stream.patience = max(patience, 1.5 * stream.lag)


@jit(inline=True)
def is_silent(stream: Record, now: float) -> bool:
    return bool(now - stream.seen > stream.patience)


@jit(inline=True)
def heard(receiver: Record, time: float, now: float) -> None:
    """Note that a receiver has heard something."""
    interval = max(now - receiver.heard, 0.0)
    if is_down(receiver, now):
        receiver.returned, receiver.down = now, -1
    if receiver.hearings and now > 0:
        if receiver.hearings > INTERVALS and receiver.longest > 0:
            interval = min(interval, _patience(receiver))
        receiver.interval += (interval - receiver.interval) / min(receiver.hearings, 128)
        receiver.longest = max(receiver.longest * (1 - 1 / 4096), interval)
    receiver.hearings += 1
    receiver.heard, receiver.seen, receiver.heard_time, receiver.missed = now, now, time, 0.0


@jit(inline=True)
def is_down(receiver: Record, now: float) -> bool:
    """It has heard nobody for too long, and that is not just because a sender or two stopped."""
    witnessed = receiver.missed >= PERIODS or receiver.decent >= CROWD
    known = receiver.hearings > INTERVALS and receiver.longest > 0
    return bool(witnessed and known and now - receiver.heard > _patience(receiver))


@jit(inline=True)
def was_down(receiver: Record, stream: Record, now: float) -> bool:
    """It is down, or came back too recently to have heard this stream again."""
    since = now - receiver.returned
    return is_down(receiver, now) or (receiver.returned > stream.opened and since < stream.patience)


@jit(inline=True)
def _patience(receiver: Record) -> float:
    # Senders that wake together leave longer gaps than chance would.
    return float(max(INTERVALS * receiver.interval, 2 * receiver.longest, LEAST_PATIENCE))
