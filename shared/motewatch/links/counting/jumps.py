"""What a packet's counter means: the same frame, an old one, a step forward, or a restart.

Anything else is a *jump*, which is held in doubt until the sender's next frame confirms or
contradicts it. In `5, 40000, 6` the 6 contradicts the jump, so 40000 was corrupt. In `199, 0, 1`
the 1 confirms it, so the sender restarted. `judge` gives the first verdict on a packet, and
`confirms` and `confirmed_step` settle a jump. docs/links.md has a table of the cases.

`seq` is the counter as it was sent, which wraps and restarts. A frame's *number* is our own, and
does neither. A *step* is the difference between two counters or two numbers. A sender's *pace* is
its usual time between frames, which tells how large a step to expect after a given time.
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
"""So many frame numbers are left free on either side of a restart, also for late frames."""

NEAR = 32
"""A step of this many frames is small whatever the time says."""
RECENT = 256
"""Within this many frames, a lone jump is more likely a gap or a late frame than corruption."""
USUAL_GAP = 16_384
"""LoRaWAN's MAX_FCNT_GAP. A counter further than this from its neighbours is likely corrupt."""
LONGEST_GAP = 2**24
"""Two days at 100 frames a second. A longer jump is loss only if there was time for it."""

SLACK = 2
"""Rounding and delays may make a step differ by this many frames from what the time suggests."""
STEADY_TOLERANCE, TOLERANCE = 0.2, 0.5
"""A step may also differ by this share: the first for senders on a timer, the second for others."""
AMPLE = 2
"""A step that needs this many times the time that has passed is beyond any tolerance."""
STEADY_SPEEDUP, SPEEDUP, BURST = 3, 20, 16
"""While it was unheard, a sender on a timer may have sent 3 times as fast as usual, and any other
20 times. Either may have sent a burst of 16 frames on top of that."""
KNOWN_STEPS = 3
"""A pace must rest on this many intervals before it can show that a gap is too long to be loss."""
SLOW = 0.5
"""A pace under this many seconds per frame is not used to rule out a long gap. The packets may have
had no time of their own, and the pace is then only that of the program which feeds them in."""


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
    """How many frame numbers were left unused just before the newest frame, at a restart."""
    first_time: float
    trusted_time: float
    """The newest frame's time, or what that should have been if the clock leapt ahead."""
    first_at_time: int
    """The first frame that had the newest frame's time."""
    session: int
    joined: float = -np.inf
    """The time of a join that no frame has followed yet."""
    aways: int
    """How many `away` messages the site had had when the newest frame came."""
    pace: pace.Pace
    taken: bitmap.ShortBitmap
    """The recent frames that moved the counter on."""
    holder: int = -1
    """The first row in the list of links that heard the held jump, or -1 if no jump is held."""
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
    """Return the verdict on a packet, and its frame's number or else `DOUBTFUL`.

    `newest` is the highest frame number that the packet's link has heard. `aways` is the number of
    `away` messages that the site has had.
    """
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
    """Whether the packet is the first frame after a join, or has a new session."""
    run = counter.run
    after_join = packet.time >= counter.joined or packet.seq < run.seq
    if counter.joined > run.time and after_join and _is_later(counter, packet.time):
        return True
    return _has_other_session(counter, packet) and packet.time >= run.time > counter.former.time


@jit(inline=True)
def _is_from_the_former_run(counter: Counter, packet: Packet) -> bool:
    """Whether the packet predates the last wrap or restart, as the 199 in `198, 0, 1, 199`."""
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
    """The packet's frame number in the former run, or `DOUBTFUL` if it does not fit that run."""
    former = counter.former
    frame = former.frame + packet.seq - former.seq
    earliest = former.time if packet.seq > former.seq else former.start
    return frame if frame < counter.lowest and packet.time >= earliest else DOUBTFUL


@jit(inline=True)
def _belongs_with_the_held_jump(counter: Counter, packet: Packet) -> bool:
    """Whether a packet that looks like a duplicate is really the held jump or a frame after it.

    The last 1 in `0, 1, 0, 1` is such a packet, if the times show that the sender restarted.
    """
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
    """Whether the sender has had time since its newest frame to send `forward` more frames."""
    if not pace.is_known(counter.pace) and 0 < packet.seq - counter.run.seq <= NEAR // 2:
        return True
    room = (1 + TOLERANCE) * _due(counter, packet.time) + pace.sharing_a_time(counter.pace)
    return 0 < forward <= room + SLACK + 1


@jit(inline=True)
def _is_from_before_a_wrap(counter: Counter, packet: Packet) -> bool:
    """Whether the packet is a late one from just before a wrap, as the 255 in `254, 0, 255`."""
    run, former = counter.run, counter.former
    frame = run.frame + packet.seq - run.seq - _modulus(packet.seq)
    wrap_was_seen = frame == former.frame + packet.seq - former.seq
    precedes_all = packet.time < counter.first_time and former.frame == 0
    return (wrap_was_seen or precedes_all) and 0 < run.frame - frame <= NEAR


@jit(inline=True)
def _may_be_a_restart(
    counter: Counter, packet: Packet, forward: int, newest: int, aways: int
) -> bool:
    """Whether a lower counter cannot be explained as a duplicate or as a late frame."""
    run = counter.run
    if packet.time == run.time and packet.seq < counter.opening - NEAR:
        return True
    # Rows that arrive together share a time, so only their order shows a restart among them.
    turns_back = packet.time == run.time and run.frame + packet.seq - run.seq < newest
    is_new = _is_later(counter, packet.time) or turns_back or forward > 0
    return is_new and not _was_stamped_late(counter, packet, aways)


@jit(inline=True)
def _was_stamped_late(counter: Counter, packet: Packet, aways: int) -> bool:
    """Whether the packet is an old frame stamped on arrival, as the 97 in `98, 99, 97, 100`.

    Its time is new, so it looks like a restart. It is taken for an old frame only if too little
    time has passed for a restarted counter to have climbed this high.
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
    """The step from the newest frame to the held jump if that is confirmed, or 0 for a restart."""
    step = _step_forward(counter, counter.held_seq, counter.held_time)
    return step if step <= _longest_gap(counter) else 0


@jit(inline=True)
def _longest_gap(counter: Counter) -> float:
    """The most frames that can have been sent up to the held jump.

    A longer jump is treated as a restart, and no frames count as lost. Devices skip ahead like that
    at a power cycle, to be sure not to reuse a counter that they had not yet saved.
    """
    own, due = counter.pace, _due(counter, counter.held_time)
    timed = pace.is_known(own) and own.period >= SLOW and own.steps >= KNOWN_STEPS
    if timed and counter.held_time > counter.run.time:
        return BURST + due * (STEADY_SPEEDUP if pace.is_steady(own) else SPEEDUP)
    return max(LONGEST_GAP, AMPLE * due)


@jit(inline=True)
def contradicted_frame(counter: Counter) -> int:
    """The frame number of a contradicted jump if it can be a late frame, or else `DOUBTFUL`."""
    run = counter.run
    frame = run.frame + counter.held_seq - run.seq
    oldest = max(run.frame - RECENT, counter.lowest, FIRST_FRAME - SPARE)
    return frame if oldest <= frame < run.frame else DOUBTFUL


@jit(inline=True)
def likely_step(counter: Counter) -> int:
    """Guess the held jump's step, before the next frame has settled it.

    The guess is negative for a late frame, 0 for a corrupt counter, and 1 for a restart or a skip.
    """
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
    """The step from the newest frame up to the counter `seq`.

    For a lower counter it is the step through a wrap, or 0 if a wrap does not fit the time.
    """
    run = counter.run
    step, modulus = seq - run.seq, _modulus(run.seq)
    if step >= 0 or time < run.time or run.seq >= modulus:
        return max(step, 0)
    step, due, steady = step + modulus, _due(counter, time), pace.is_steady(counter.pace)
    tolerance = SLACK + due * (STEADY_TOLERANCE if steady else TOLERANCE)
    if -tolerance <= step - due <= tolerance + pace.sharing_a_time(counter.pace):
        return step
    # The time does not fit, but a short step is still taken for a wrap, unless there was time to
    # restart and count up to `seq`. A counter of 16 or 32 bits gets more benefit of the doubt,
    # because a restart seldom happens to fall just before it wraps.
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
    """Whether `time` is after the newest frame's, or its likely time if the clock leapt ahead."""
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
