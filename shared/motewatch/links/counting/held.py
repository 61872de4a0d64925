"""Settling a jump, which is held in doubt until the sender's next frame.

In `5, 40000, 6` the 6 contradicts the jump, so 40000 was corrupt. In `199, 0, 1` the 1 confirms it,
and the time that has passed then tells a restart from a gap.
"""

from motewatch.links.counting import pace
from motewatch.links.counting.jumps import (
    AMPLE,
    FIRST_FRAME,
    NEAR,
    RECENT,
    SLACK,
    SPARE,
    TRUSTED_PACE,
    due_by,
    step_forward,
    was_skipped,
)
from motewatch.links.counting.packets import DOUBTFUL, Packet
from motewatch.links.records.counters import Counter
from motewatch.stream.compiling import jit

USUAL_GAP = 16_384
"""LoRaWAN's MAX_FCNT_GAP. A counter further than this from its neighbours is likely corrupt."""
LONGEST_GAP = 2**24
"""Two days at 100 frames a second. A longer jump is loss only if there was time for it."""
STEADY_SPEEDUP, SPEEDUP, BURST = 3, 20, 16
"""While it was unheard, a sender on a timer may have sent 3 times as fast as usual, and any other
20 times. Either may have sent a burst of 16 frames on top of that."""
KNOWN_STEPS = 3
"""A pace must rest on this many intervals before it can show that a gap is too long to be loss."""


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
    due_from_before = due_by(counter, packet.time)
    could_restart = counter.held_seq < due_from_before + SLACK
    fits_better = abs(from_jump - due) < abs(from_before - due_from_before)
    return could_restart and fits_better and not was_skipped(counter, counter.held_seq)


@jit(inline=True)
def confirmed_step(counter: Counter) -> int:
    """The step from the newest frame to the held jump if that is confirmed, or 0 for a restart."""
    step = step_forward(counter, counter.held_seq, counter.held_time)
    return step if step <= _longest_gap(counter) else 0


@jit(inline=True)
def _longest_gap(counter: Counter) -> float:
    """The most frames that can have been sent up to the held jump.

    A longer jump is treated as a restart, and no frames count as lost. Devices skip ahead like that
    at a power cycle, to be sure not to reuse a counter that they had not yet saved.
    """
    own, due = counter.pace, due_by(counter, counter.held_time)
    timed = pace.is_known(own) and own.period >= TRUSTED_PACE and own.steps >= KNOWN_STEPS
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
    if was_skipped(counter, seq):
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
