"""What a packet's counter means: the same frame, an old one, a step forward, or a restart.

Anything else is a *jump*. It is held until the sender's next frame confirms or contradicts it.
`judge` goes through the table in docs/links.md, with one function for each row.
"""

import numpy as np

from motewatch.links.counting import bitmap, pace
from motewatch.links.counting.packets import DOUBTFUL, Packet
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record

SAME, OLD, FORWARD, RESTART, JUMP = range(5)

FIRST_FRAME = 2 * bitmap.DEPTH
"""Numbering starts here, to leave room for earlier frames that arrive late."""
SPARE = 8
"""Numbers left free on either side of a restart, for the same reason."""

NEAR = 32
"""A step of this many frames is small whatever the time says."""
RECENT = 256
"""Within this many frames, a lone jump is more likely a gap or a late frame than corruption."""
USUAL_GAP = 16_384
"""LoRaWAN's MAX_FCNT_GAP. A counter further than this from its neighbours is likely corrupt."""
LONGEST_GAP = 2**24
"""Two days at 100 frames a second. A longer jump is loss only if there was time for it."""

SLACK = 2
"""Frames by which a step may differ from what the time suggests, through rounding and delays."""
STEADY_TOLERANCE, TOLERANCE = 0.2, 0.5
"""The share by which it may differ beyond that, for a sender on a timer and for any other."""
AMPLE = 2
"""A step that needs this many times the time that has passed is beyond any tolerance."""
STEADY_SPEEDUP, SPEEDUP, BURST = 3, 20, 16
"""Unheard, a sender may have sent this many times faster than usual, and a burst on top of that."""
KNOWN_STEPS = 3
"""The steps in time after which a pace can be held against a counter."""
SLOW = 0.5
"""Seconds per frame. A faster pace may be that of a program which feeds in packets with no time."""


class Run(Record):
    """The frames between two wraps or restarts."""

    frame: int
    """The number, counter and time of its newest frame. The number is 0 before the first."""
    seq: int
    time: float
    start: float
    """The time of its first frame."""


class Counter(Record):
    """How one frame counter has behaved."""

    run: Run
    former: Run
    """The run before the current one."""
    opening: int
    """The current run's first counter."""
    lowest: int
    """The lowest frame number that can belong to the current run."""
    unused: int
    """The numbers left unused before the newest frame."""
    first_time: float
    trusted_time: float
    """The newest frame's time, or what that should have been if the clock leapt ahead."""
    first_at_time: int
    """The first frame that had the newest frame's time."""
    session: int
    joined: float = -np.inf
    """The time of a join that no frame has followed yet."""
    aways: int
    """How often motewatch had been away at the newest frame."""
    pace: pace.Pace
    taken: bitmap.ShortBitmap
    """The recent frames that moved the counter on."""
    holder: int = -1
    """The first of the links that heard the jump being held, or -1 with no such jump."""
    held_seq: int
    held_time: float
    likely_step: int
    """What the held jump will most likely prove to be; see `likely_step`."""
    refused_seq: int
    """The last jump that was contradicted."""
    refused_time: float = -np.inf
    spoke: float = -np.inf
    """The time of the last sign of life."""
    uncounted: int
    """How many frames have come without a counter."""
    repeats: int
    """How many old counters have come in ascending order since the newest frame."""
    first_repeat: int
    last_repeat: int
    repeats_began: float
    """The site's `counted_time` at the first of them."""


@jit(inline=True)
def judge(counter: Counter, packet: Packet, newest: int, aways: int) -> tuple[int, int]:
    """The verdict, and the frame's number if known. Its link has heard up to frame `newest`."""
    run = counter.run
    step = packet.seq - run.seq
    if run.frame == 0:
        return RESTART, DOUBTFUL
    if packet.seq == counter.refused_seq and packet.time == counter.refused_time:
        return OLD, DOUBTFUL
    if _opens_a_session(counter, packet):
        return RESTART, DOUBTFUL
    if _is_from_the_former_run(counter, packet):
        return OLD, _former_frame(counter, packet)
    if counter.holder >= 0 and _belongs_with_the_held_jump(counter, packet):
        return JUMP, DOUBTFUL
    if step == 0:
        return SAME, run.frame
    forward = _step_forward(counter, packet.seq, packet.time)
    if _fits_the_pace(counter, packet, forward):
        return FORWARD, run.frame + forward
    if step > 0 and _is_from_before_a_wrap(counter, packet):
        return OLD, run.frame + step - _modulus(packet.seq)
    if step > 0 or _may_be_a_restart(counter, packet, forward, newest, aways):
        return JUMP, DOUBTFUL
    return OLD, run.frame + step if run.frame + step >= counter.lowest else DOUBTFUL


@jit(inline=True)
def _opens_a_session(counter: Counter, packet: Packet) -> bool:
    """It is the first frame after a join, or has a new session."""
    run = counter.run
    after_join = packet.time >= counter.joined or packet.seq < run.seq
    if counter.joined > run.time and after_join and _is_later(counter, packet.time):
        return True
    return _has_other_session(counter, packet) and packet.time >= run.time > counter.former.time


@jit(inline=True)
def _is_from_the_former_run(counter: Counter, packet: Packet) -> bool:
    """It was sent before the last wrap or restart, as the 199 in `198, 0, 1, 199`."""
    run, former, seq, time = counter.run, counter.former, packet.seq, packet.time
    if former.frame == 0 or not counter.first_time <= time <= run.start:
        return False
    if _has_other_session(counter, packet) or time < former.time or time == former.time < run.start:
        return True
    # Both runs have frames with this time, so the nearer counter decides.
    step = seq - (run.seq if time == run.time else counter.opening)
    continues = time == run.time and 0 < step <= NEAR
    return abs(seq - former.seq) < abs(step) and not continues


@jit(inline=True)
def _former_frame(counter: Counter, packet: Packet) -> int:
    """Its number in the former run; `DOUBTFUL` if it is from a yet earlier one."""
    former = counter.former
    frame = former.frame + packet.seq - former.seq
    earliest = former.time if packet.seq > former.seq else former.start
    return frame if frame < counter.lowest and packet.time >= earliest else DOUBTFUL


@jit(inline=True)
def _belongs_with_the_held_jump(counter: Counter, packet: Packet) -> bool:
    """Its counter was seen before, but now follows a restart, as the last 1 in `0, 1, 0, 1`."""
    run = counter.run
    if packet.seq == counter.held_seq:
        # Another receiver's clock may be behind, but a duplicate has about its original time.
        ago = (run.seq - packet.seq) * counter.pace.period
        return abs(run.time - ago - packet.time) > ago / 2
    due = pace.frames_in(counter.pace, packet.time - counter.held_time)
    counted_up = 0 < packet.seq - counter.held_seq <= (1 + TOLERANCE) * due
    return packet.seq == run.seq and counted_up and _due(counter, packet.time) >= 1 + TOLERANCE


@jit(inline=True)
def _fits_the_pace(counter: Counter, packet: Packet, forward: int) -> bool:
    """The time since the newest frame has room for this step forward."""
    if not pace.is_known(counter.pace) and 0 < packet.seq - counter.run.seq <= NEAR // 2:
        return True
    room = (1 + TOLERANCE) * _due(counter, packet.time) + pace.sharing_a_time(counter.pace)
    return 0 < forward <= room + SLACK + 1


@jit(inline=True)
def _is_from_before_a_wrap(counter: Counter, packet: Packet) -> bool:
    """It is higher only because the counter has just wrapped, as the 255 in `254, 0, 255`."""
    run, former = counter.run, counter.former
    frame = run.frame + packet.seq - run.seq - _modulus(packet.seq)
    wrap_was_seen = frame == former.frame + packet.seq - former.seq
    precedes_all = packet.time < counter.first_time and former.frame == 0
    return (wrap_was_seen or precedes_all) and 0 < run.frame - frame <= NEAR


@jit(inline=True)
def _may_be_a_restart(
    counter: Counter, packet: Packet, forward: int, newest: int, aways: int
) -> bool:
    """It is lower, and neither a duplicate nor a late frame explains that."""
    run = counter.run
    if packet.time == run.time and packet.seq < counter.opening - NEAR:
        return True
    # Rows that arrive together share a time, so only their order shows a restart among them.
    turns_back = packet.time == run.time and run.frame + packet.seq - run.seq < newest
    is_new = _is_later(counter, packet.time) or turns_back or forward > 0
    return is_new and not _was_stamped_late(counter, packet, aways)


@jit(inline=True)
def _was_stamped_late(counter: Counter, packet: Packet, aways: int) -> bool:
    """It is an old frame that got its time on arrival, as the 97 in `98, 99, 97, 100`.

    That needs too little time to have passed for a restarted counter to have got this far.
    """
    seq, back, due = packet.seq, counter.run.seq - packet.seq, _due(counter, packet.time)
    if _was_skipped(counter, seq) and seq > due + TOLERANCE:
        return True
    may_be_sent_again = back <= NEAR or counter.aways != aways
    return may_be_sent_again and seq > max(back, due)


@jit(inline=True)
def confirms(counter: Counter, packet: Packet) -> bool:
    """Whether a packet follows from the held jump, rather than from the frame before that."""
    jump = counter.held_seq - counter.run.seq
    from_jump, from_before = packet.seq - counter.held_seq, packet.seq - counter.run.seq
    due = pace.frames_in(counter.pace, packet.time - counter.held_time)
    if from_jump < 0 and jump < 0:
        # Two restarts in a row, as in `99, 1, 0`.
        return counter.held_seq <= NEAR
    if from_jump < 0 and from_before > 0:
        # A late frame from the gap, as in `9, 20, 15`.
        return packet.time < counter.held_time and jump <= RECENT
    if from_jump < 0:
        # A restart just after a gap, as in `9, 20, 0`.
        return jump <= NEAR
    if from_jump > max(USUAL_GAP, AMPLE * due):
        return False
    if from_before <= 0 or jump > 0:
        return True
    # It could follow from either, as in `3, 0, 4`, so the time decides.
    due_from_before = _due(counter, packet.time)
    could_restart = counter.held_seq < due_from_before + SLACK
    fits_better = abs(from_jump - due) < abs(from_before - due_from_before)
    return could_restart and fits_better and not _was_skipped(counter, counter.held_seq)


@jit(inline=True)
def confirmed_step(counter: Counter) -> int:
    """The frames from the newest to the held jump, if that is true; 0 for a restart."""
    step = _step_forward(counter, counter.held_seq, counter.held_time)
    return step if step <= _longest_gap(counter) else 0


@jit(inline=True)
def _longest_gap(counter: Counter) -> float:
    """The most frames that can have been sent up to the held jump.

    A counter that skips more lost nothing. Devices do so at a power cycle, to be sure not to reuse
    a counter that they had not yet saved.
    """
    own, due = counter.pace, _due(counter, counter.held_time)
    timed = pace.is_known(own) and own.period >= SLOW and own.steps >= KNOWN_STEPS
    if timed and counter.held_time > counter.run.time:
        return BURST + due * (STEADY_SPEEDUP if pace.is_steady(own) else SPEEDUP)
    return max(LONGEST_GAP, AMPLE * due)


@jit(inline=True)
def contradicted_frame(counter: Counter) -> int:
    """The recent frame that the held jump is, if it is false; otherwise `DOUBTFUL`."""
    run = counter.run
    frame = run.frame + counter.held_seq - run.seq
    oldest = max(run.frame - RECENT, counter.lowest, FIRST_FRAME - SPARE)
    return frame if oldest <= frame < run.frame else DOUBTFUL


@jit(inline=True)
def likely_step(counter: Counter) -> int:
    """The step that the held jump most likely is: negative for a late frame, 0 for corruption."""
    seq, timed = counter.held_seq, pace.is_known(counter.pace)
    step, back = confirmed_step(counter), counter.run.seq - seq
    if counter.held_time < counter.run.time:
        return 0
    if step:
        return step if step <= (RECENT if timed else USUAL_GAP) else 0
    if back < 0:
        return int(-back <= RECENT)
    if _was_skipped(counter, seq):
        return -back
    restarts = seq <= min(back, NEAR) and (timed or seq <= 1 or back > NEAR)
    return int(restarts)


@jit(inline=True)
def began_corrupt(counter: Counter, step: int, packet: Packet) -> bool:
    """Whether the only frame before a confirmed jump is the odd one out, as in `40000, 7, 8`."""
    run = counter.run
    if run.frame != FIRST_FRAME or abs(counter.held_seq - run.seq) <= USUAL_GAP:
        return False
    period = (packet.time - counter.held_time) / max(packet.seq - counter.held_seq, 1)
    too_soon = period >= pace.FASTEST and AMPLE * (counter.held_time - run.time) < step * period
    return step == 0 or (step > USUAL_GAP and too_soon)


@jit(inline=True)
def _step_forward(counter: Counter, seq: int, time: float) -> int:
    """The step up to `seq`. For a lower one it is the step through a wrap if that fits, or 0."""
    run = counter.run
    step, modulus = seq - run.seq, _modulus(run.seq)
    if step >= 0 or time < run.time or run.seq >= modulus:
        return max(step, 0)
    step, due, steady = step + modulus, _due(counter, time), pace.is_steady(counter.pace)
    tolerance = SLACK + due * (STEADY_TOLERANCE if steady else TOLERANCE)
    if -tolerance <= step - due <= tolerance + pace.sharing_a_time(counter.pace):
        return step
    # A short step is a wrap even so, unless there was time to restart and count up to `seq`.
    # A restart seldom happens to fall near the end of a wide counter.
    may_restart = (steady or due > AMPLE * step + NEAR) and seq <= max(due, 1.0)
    if modulus == 2**8:
        return step if step <= NEAR and not may_restart else 0
    return step if step <= (NEAR if may_restart else RECENT) else 0


@jit(inline=True)
def _modulus(seq: int) -> int:
    """Where the narrowest counter that can hold `seq` wraps."""
    return 2**8 if seq < 2**8 else 2**16 if seq < 2**16 else 2**32


@jit(inline=True)
def _due(counter: Counter, time: float) -> float:
    """The step that the counter should have taken by `time`."""
    run = counter.run
    frames = pace.frames_in(counter.pace, time - run.time)
    return max(frames - (run.frame - counter.first_at_time), 0.0)


@jit(inline=True)
def _is_later(counter: Counter, time: float) -> bool:
    """Later than the newest frame; or if that one's clock leapt ahead, than its likely time."""
    newest, trusted = counter.run.time, counter.trusted_time
    return time > newest or trusted < time < (trusted + newest) / 2


@jit(inline=True)
def _has_other_session(counter: Counter, packet: Packet) -> bool:
    return packet.session != 0 and counter.session != 0 and packet.session != counter.session


@jit(inline=True)
def _was_skipped(counter: Counter, seq: int) -> bool:
    """Whether the counter has lately passed over `seq`."""
    run = counter.run
    recent = max(counter.opening, run.seq - RECENT) < seq < run.seq
    return recent and not bitmap.has(counter.taken, run.frame + seq - run.seq)
