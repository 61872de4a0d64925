"""Whether a sender has fallen silent or a receiver is down, each judged by its own traffic."""

import numpy as np

from motewatch.links.counting.packets import Sighting
from motewatch.links.records.links import Habit, Stream
from motewatch.links.records.nodes import Gaps, NodeRecord, Receiver
from motewatch.links.records.site import Timeline
from motewatch.stream.clock import HOUR, PASSING_SECONDS, SECOND_MESSAGE_SECONDS
from motewatch.stream.compiling import jit

PERIODS, AT_PRR = 8.0, 0.85
"""Missed frames that make a sender silent, down to this PRR. At a lower one it takes more."""
LOWEST_PRR = 0.01
LEAST_PATIENCE = 2.0
"""Seconds. Brokers and batching bridges delay messages by about this much."""
LAG_MARGIN = 1.5
"""A sender whose frames come in batches is given this many times their longest delay."""
STRIDE_MEMORY, LAG_MEMORY, LOSS_MEMORY = 64, 256, 1024
"""The frames over which a sender's PRR, longest delay and longest loss are remembered."""
LONGEST_STRIDE = 16
"""A longer loss is an outage, which says nothing about the sender's usual PRR."""

HABIT_MEMORY = 100
"""A gap between a sender's frames is remembered for this many times its own length."""
BUSY_GAP, BUSY_FRAMES = 60.0, 16
"""A sender with this many frames and no gap this long is not waiting for something to happen."""
NIGHT, WEEKEND = 10 * HOUR, 96 * HOUR
"""A sensor that is new, or has been quiet for a night, may be quiet for a long weekend."""

INTERVALS = 16.0
"""A receiver's usual intervals that chance leaves empty once in ten million (e⁻¹⁶)."""
RECENT_INTERVALS = 12.0
"""The same for its latest intervals, as one that has just lost most of its traffic still works."""
RECENT_GAP_MEMORY, GAP_MEMORY, LONGEST_GAP_MEMORY = 8, 128, 4096
"""The frames over which a receiver's recent, mean and longest gap are remembered."""
CROWD = 3
"""This many senders are less likely to stop together than their receiver is."""
RECONNECT_SECONDS = 120.0
"""A receiver that its network calls offline has this long to connect again."""


@jit(inline=True)
def run_length(prr: float, window: int) -> float:
    """Losses in a row that are as unlikely at this PRR as `PERIODS` of them are at `AT_PRR`."""
    if prr >= AT_PRR:
        return PERIODS
    frames = PERIODS * np.log(1 - AT_PRR) / np.log(1 - max(prr, LOWEST_PRR))
    return float(min(frames, max(window, PERIODS)))


@jit(inline=True)
def count_frame(stream: Stream, lost: int) -> None:
    """Note a new frame, and how many were lost before it for no known reason."""
    stream.frames += 1
    stride = min(lost + 1, LONGEST_STRIDE)
    stream.stride += (stride - stream.stride) / min(stream.frames, STRIDE_MEMORY)
    stream.longest_loss = max(stream.longest_loss * (1 - 1 / LOSS_MEMORY), lost)


@jit(inline=True)
def learn_habit(habit: Habit, gap: float, patience: float) -> None:
    """Take the seconds between two frames that were sent one after the other."""
    if gap > patience and not habit.has_paused:
        # One long pause is a fault. Only a second makes it a habit.
        habit.has_paused = True
    elif gap > 0:
        habit.observed += gap
        memory = min(habit.observed, HABIT_MEMORY * max(habit.typical, gap))
        habit.typical += (gap - habit.typical) * gap / memory
        habit.longest = max(habit.longest - gap / HABIT_MEMORY, gap)


@jit(inline=True)
def spoke(stream: Stream, sighting: Sighting, now: float, usual_pace: float, window: int) -> None:
    """Note a sign of life from a stream, and work out how long to wait for the next."""
    habit = stream.habit
    # A sender that is faster than usual may go back to its usual pace at any time.
    habit.period, patience = max(sighting.pace, habit.typical, usual_pace), WEEKEND
    if habit.period > 0:
        frames = run_length(1 / max(stream.stride, 1.0), window)
        if frames > PERIODS:
            # Weak links fade for far longer than independent losses would last.
            frames = max(frames, 2 * min(stream.longest_loss, window))
        patience = max(frames * habit.period, 2 * habit.longest, LEAST_PATIENCE)
        busy = stream.frames >= BUSY_FRAMES and habit.longest < BUSY_GAP
        # One that reports on change shows its longest normal gap only over a day and a night.
        known = habit.observed > SECOND_MESSAGE_SECONDS and habit.longest < NIGHT
        if not (sighting.steady or busy or known):
            patience = max(patience, WEEKEND)
        lag = min(now - stream.seen - max(sighting.time - stream.time, 0.0), 2 * stream.patience)
        stream.lag = max(stream.lag * (1 - 1 / LAG_MEMORY), lag)
    stream.seen, stream.shown_silent = now, False
    stream.pace, stream.steady = sighting.pace, sighting.steady
    stream.patience = max(patience, LAG_MARGIN * stream.lag)


@jit(inline=True)
def is_silent(stream: Stream, now: float) -> bool:
    return now - stream.seen > stream.patience


@jit(inline=True)
def is_passer_by(node: NodeRecord) -> bool:
    return not node.resident and node.last_age - node.first_age < PASSING_SECONDS


@jit(inline=True)
def is_watched(node: NodeRecord) -> bool:
    """Whether it is a sender whose silence would matter."""
    return node.stream >= 0 and not node.retired and not is_passer_by(node)


@jit(inline=True)
def heard(receiver: Receiver, time: float, now: float) -> None:
    """Note that a receiver has heard something."""
    outage = is_down(receiver, now)
    if outage:
        receiver.returned = now
    if receiver.frames and now > 0:
        learn_gap(receiver.gaps, max(now - receiver.heard, 0.0), outage)
    receiver.frames += 1
    receiver.heard, receiver.time, receiver.missed, receiver.disconnected = now, time, 0.0, np.inf


@jit(inline=True)
def is_down(receiver: Receiver, now: float) -> bool:
    """It has heard nobody for too long, and that is not just because a sender or two stopped."""
    witnessed = receiver.missed >= PERIODS or receiver.reliable_senders >= CROWD
    deaf = witnessed and now - receiver.heard > longest_usual(receiver.gaps)
    return deaf or now - receiver.disconnected > RECONNECT_SECONDS


@jit(inline=True)
def was_down(line: Timeline, receiver: Receiver, stream: Stream, now: float) -> bool:
    """It or the whole site is down, or came back too recently to have heard this stream again."""
    site_returned = stream.site_changes != line.changes and now - line.returned < stream.patience
    returned = receiver.returned > stream.opened and now - receiver.returned < stream.patience
    return site_returned or returned or is_down(receiver, now)


@jit(inline=True)
def learn_gap(gaps: Gaps, gap: float, outage: bool) -> None:
    # An outage counts only as a long usual gap, so that the next one is noticed too.
    usual = min(gap, longest_usual(gaps))
    gaps.count += 1
    gaps.mean += (usual - gaps.mean) / min(gaps.count, GAP_MEMORY)
    gaps.recent += (usual - gaps.recent) / min(gaps.count, RECENT_GAP_MEMORY)
    gaps.longest = max(gaps.longest * (1 - 1 / LONGEST_GAP_MEMORY), usual if outage else gap)


@jit(inline=True)
def longest_usual(gaps: Gaps) -> float:
    """The longest gap that is no sign of trouble; infinite until that is known."""
    if gaps.count < INTERVALS or gaps.longest <= 0:
        return np.inf
    by_chance = max(INTERVALS * gaps.mean, RECENT_INTERVALS * gaps.recent)
    # Senders that wake together leave longer gaps than chance would.
    return max(by_chance, 2 * gaps.longest, LEAST_PATIENCE)
