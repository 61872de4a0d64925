"""What a packet's counter means: the same frame, an old one, a step forward, or a restart.

Anything else is a *jump*, which held.py settles. docs/links.md has a table of the cases.

`seq` is the counter as it was sent, which wraps and restarts. A frame's *number* is our own, and
does neither. A *step* is the difference between two counters or two numbers. A sender's *pace* is
its usual time between frames, which tells how large a step to expect after a given time.
"""

from motewatch.links.counting import bitmap, pace
from motewatch.links.counting.packets import DOUBTFUL, Packet
from motewatch.links.records.counters import Counter
from motewatch.stream.compiling import jit

SAME, OLD, FORWARD, RESTART, JUMP = range(5)

FIRST_FRAME = 2 * bitmap.DEPTH
"""Numbering starts here, to leave room for earlier frames that arrive late."""
SPARE = 8
"""So many frame numbers are left free on either side of a restart, also for late frames."""

NEAR = 32
"""A step of this many frames is small whatever the time says."""
FIRST_STEP = 16
"""Until a sender's pace is known, a step of up to this many frames needs no confirming."""
RECENT = 256
"""Within this many frames, a lone jump is more likely a gap or a late frame than corruption."""

SLACK = 2
"""Rounding and delays may make a step differ by this many frames from what the time suggests."""
STEADY_TOLERANCE, TOLERANCE = 0.2, 0.5
"""A step may also differ by this share: the first for senders on a timer, the second for others."""
AMPLE = 2
"""A step and a span of time are beyond any tolerance if they disagree by this factor."""
HALF_FRAME = 0.5
"""For rounding a number of frames that was worked out from a time."""
TRUSTED_PACE = 0.5
"""A pace under this many seconds per frame is not used to rule out a long gap. The packets may have
had no time of their own, and the pace is then only that of the program which feeds them in."""


@jit(inline=True)
def judge(counter: Counter, packet: Packet, newest: int, aways: int) -> tuple[int, int]:
    """Return the verdict on a packet, and its frame's number.

    The number is `DOUBTFUL` for a first frame or a restart, which the caller then numbers; for a
    jump; and for an old frame that fits no run.

    `newest` is the highest frame number that the packet's link has heard. `aways` is the number of
    `away` messages that the site has had. In each example the packet is the last counter.
    """
    run = counter.run
    step = packet.seq - run.seq
    if run.frame == 0:  # the first frame
        return RESTART, DOUBTFUL
    if _was_refused(counter, packet):  # 5, 40000, 6, 40000
        return OLD, DOUBTFUL
    if _opens_a_session(counter, packet):  # 198, a join, 0
        return RESTART, DOUBTFUL
    if _is_from_the_former_run(counter, packet):  # 198, 0, 1, 199
        return OLD, _former_frame(counter, packet)
    if counter.holder >= 0 and _belongs_with_the_held_jump(counter, packet):  # 0, 1, 0, 1
        return JUMP, DOUBTFUL
    if step == 0:  # 5, 5
        return SAME, run.frame
    forward = step_forward(counter, packet.seq, packet.time)
    if _fits_the_pace(counter, packet, forward):  # 5, 6, 9 and 254, 255, 1
        return FORWARD, run.frame + forward
    if step > 0 and _is_from_before_a_wrap(counter, packet):  # 254, 0, 255
        return OLD, run.frame + step - _modulus(packet.seq)
    if step > 0:  # 26, 256 and 5, 40000
        return JUMP, DOUBTFUL
    if _may_be_a_restart(counter, packet, forward, newest, aways):  # 198, 199, 0
        return JUMP, DOUBTFUL
    return OLD, run.frame + step if run.frame + step >= counter.lowest else DOUBTFUL  # 5, 7, 6


@jit(inline=True)
def _was_refused(counter: Counter, packet: Packet) -> bool:
    """Whether the packet is another copy of a jump that has been contradicted."""
    return packet.seq == counter.refused_seq and packet.time == counter.refused_time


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
    """Whether the packet predates the last wrap or restart."""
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
    """Whether the times show that what looks like a duplicate is the held jump, or follows it."""
    run = counter.run
    if packet.seq == counter.held_seq:
        # Another receiver's clock may be behind, but a duplicate has about its original time.
        ago = (run.seq - packet.seq) * counter.pace.period
        return abs(run.time - ago - packet.time) > ago / 2
    due = pace.frames_in(counter.pace, packet.time - counter.held_time)
    counted_up = 0 < packet.seq - counter.held_seq <= (1 + TOLERANCE) * due
    return packet.seq == run.seq and counted_up and due_by(counter, packet.time) >= 1 + HALF_FRAME


@jit(inline=True)
def _fits_the_pace(counter: Counter, packet: Packet, forward: int) -> bool:
    """Whether the sender has had time since its newest frame to send `forward` more frames."""
    if not pace.is_known(counter.pace) and 0 < packet.seq - counter.run.seq <= FIRST_STEP:
        return True
    room = (1 + TOLERANCE) * due_by(counter, packet.time) + pace.sharing_a_time(counter.pace)
    return 0 < forward <= room + SLACK + 1


@jit(inline=True)
def _is_from_before_a_wrap(counter: Counter, packet: Packet) -> bool:
    """Whether the packet is a late one from just before a wrap."""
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
    seq, back, due = packet.seq, counter.run.seq - packet.seq, due_by(counter, packet.time)
    if was_skipped(counter, seq) and seq > due + HALF_FRAME:
        return True
    may_be_sent_again = back <= NEAR or counter.aways != aways
    return may_be_sent_again and seq > max(back, due)


@jit(inline=True)
def step_forward(counter: Counter, seq: int, time: float) -> int:
    """The step from the newest frame up to the counter `seq`.

    For a lower counter it is the step through a wrap, or 0 if a wrap does not fit the time.
    """
    run = counter.run
    step, modulus = seq - run.seq, _modulus(run.seq)
    if step >= 0 or time < run.time or run.seq >= modulus:
        return max(step, 0)
    step, due, steady = step + modulus, due_by(counter, time), pace.is_steady(counter.pace)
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
def due_by(counter: Counter, time: float) -> float:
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
def was_skipped(counter: Counter, seq: int) -> bool:
    """Whether the counter has lately passed over `seq`."""
    run = counter.run
    recent = max(counter.opening, run.seq - RECENT) < seq < run.seq
    return recent and not bitmap.has(counter.taken, run.frame + seq - run.seq)
