"""What a counter means: the same frame, an old one, a step forward, a restart, or a jump.

A jump is in doubt until the sender's next frame confirms or contradicts it.
"""

from motewatch.links import history, pace
from motewatch.links.pace import NEAR, RECENT, SLACK
from motewatch.links.records import DOUBTFUL
from motewatch.stream.compiling import Record, jit

FIRST_FRAME = 2 * history.DEPTH
"""Leaves room for frames that were sent before the first one heard, and arrive after it."""
SPARE = 8
"""The same on either side of a restart. These frames count only if they arrive."""
USUAL_GAP = 16_384
"""LoRaWAN's MAX_FCNT_GAP. A counter further than this from its neighbours is likely corrupt."""
LONGEST_GAP = 2**24
"""Two days at 100 frames a second. A longer jump is loss only if there was time for it."""

SAME, OLD, FORWARD, RESTART, JUMP = range(5)


@jit(inline=True)
def judge(counter: Record, site: Record, packet: Record) -> tuple[int, int]:
    """The verdict, and the frame's number if it is the same, old or forward."""
    seq, time = packet.seq, packet.time
    if counter.frame == 0:
        return RESTART, DOUBTFUL
    step = seq - counter.seq
    later = time > counter.time or counter.trusted < time < (counter.trusted + counter.time) / 2
    if seq == counter.refused_seq and time == counter.refused_time:
        return OLD, DOUBTFUL
    renamed = packet.session != 0 and counter.session != 0 and packet.session != counter.session
    joined = counter.joined > counter.time and (time >= counter.joined or step < 0)
    if (later and joined) or (renamed and time >= counter.time > counter.former_time):
        return RESTART, DOUBTFUL
    if counter.first <= time <= counter.start and _is_former(counter, seq, time, renamed):
        frame = counter.former_frame + seq - counter.former_seq
        since = counter.former_time if seq > counter.former_seq else counter.former_start
        return OLD, frame if frame < counter.floor and time >= since else DOUBTFUL
    if counter.held and _echoes(counter, seq, time):
        return JUMP, DOUBTFUL
    if step == 0:
        return SAME, counter.frame
    due, forward = pace.expected(counter, time), pace.forward(counter, seq, time)
    if 0 < forward <= 1.5 * due + pace.slack(counter) + 1 or (
        0 < step <= NEAR // 2 and not pace.is_known(counter)
    ):
        return FORWARD, counter.frame + forward
    if step > 0:
        frame = counter.frame + step - pace.width(seq)
        wrapped = frame == counter.former_frame + seq - counter.former_seq
        before = wrapped or (time < counter.first and counter.former_frame == 0)
        return (OLD, frame) if before and 0 < counter.frame - frame <= NEAR else (JUMP, DOUBTFUL)
    # Packets stamped on arrival are always later. Those just behind the counter, in a gap, or sent
    # again after a reconnect, are no restart unless there was time to count up to them from zero.
    behind = -step < seq and seq > due and (-step <= NEAR or counter.aways != site.aways)
    behind |= seq > due + 0.5 and _was_skipped(counter, seq)
    # Far below every counter so far, it can be neither a duplicate nor in a gap.
    stray = time == counter.time and seq < counter.opening - NEAR
    if stray or ((later or forward) and not behind):
        return JUMP, DOUBTFUL
    return OLD, counter.frame + step if counter.frame + step >= counter.floor else DOUBTFUL


@jit(inline=True)
def confirms(counter: Record, packet: Record) -> bool:
    """Whether a packet follows from the held jump, rather than from the frame before it."""
    jump = counter.held_seq - counter.seq
    onward, direct = packet.seq - counter.held_seq, packet.seq - counter.seq
    since = pace.frames_in(counter, packet.time - counter.held_time)
    if onward < 0 and jump < 0:
        # A second restart, after a run of one frame.
        return bool(counter.held_seq <= NEAR)
    if onward < 0:
        in_its_gap = direct > 0 and packet.time < counter.held_time and jump <= RECENT
        return bool(in_its_gap or (direct <= 0 and jump <= NEAR))
    if onward > max(USUAL_GAP, 2 * since):
        return False
    if direct <= 0 or jump > 0:
        return True
    whole = pace.expected(counter, packet.time)
    closer = counter.held_seq < whole + SLACK and abs(onward - since) < abs(direct - whole)
    return bool(closer and not _was_skipped(counter, counter.held_seq))


@jit(inline=True)
def confirmed_step(counter: Record) -> int:
    """The frames from the newest to a held jump that is true; 0 if it is a restart."""
    step = pace.forward(counter, counter.held_seq, counter.held_time)
    return step if step <= max(LONGEST_GAP, 2 * pace.expected(counter, counter.held_time)) else 0


@jit(inline=True)
def contradicted_frame(counter: Record) -> int:
    """The recent frame that a held jump is if it is false, or `DOUBTFUL`."""
    frame = counter.frame + counter.held_seq - counter.seq
    oldest = max(counter.frame - RECENT, max(counter.floor, FIRST_FRAME - SPARE))
    return frame if oldest <= frame < counter.frame else DOUBTFUL


@jit(inline=True)
def likely_step(counter: Record) -> int:
    """How far on a held jump will most likely prove to be: back if it is late, 0 if nothing."""
    seq, timed = counter.held_seq, pace.is_known(counter)
    step, back = confirmed_step(counter), counter.seq - seq
    if counter.held_time < counter.time:
        return 0
    if step:
        return step if step <= (RECENT if timed else USUAL_GAP) else 0
    if _was_skipped(counter, seq):
        return int(-back)
    return int(seq <= min(back, NEAR) and (timed or seq <= 1 or back > NEAR))


@jit(inline=True)
def began_corrupt(counter: Record, step: int, packet: Record) -> bool:
    """Whether the sender's only frame before a confirmed jump is the odd one out."""
    if counter.frame != FIRST_FRAME or abs(counter.held_seq - counter.seq) <= USUAL_GAP:
        return False
    interval = (packet.time - counter.held_time) / max(packet.seq - counter.held_seq, 1)
    hasty = interval >= pace.FASTEST and 2 * (counter.held_time - counter.time) < step * interval
    return bool(step == 0 or (step > USUAL_GAP and hasty))


@jit(inline=True)
def _is_former(counter: Record, seq: int, time: float, renamed: bool) -> bool:
    """Whether a frame, no later than the last wrap or restart, was sent before it."""
    if counter.former_frame == 0:
        return False
    if renamed or time < counter.former_time or time == counter.former_time < counter.start:
        return True
    current = time == counter.time
    step = seq - (counter.seq if current else counter.opening)
    return bool(abs(seq - counter.former_seq) < abs(step) and not (current and 0 < step <= NEAR))


@jit(inline=True)
def _echoes(counter: Record, seq: int, time: float) -> bool:
    """Whether a counter that was seen before belongs with the held jump this time."""
    if seq == counter.held_seq:
        # Another receiver's clock may be behind, but a duplicate bears its first time.
        ago = (counter.seq - seq) * counter.pace
        return bool(abs(counter.time - ago - time) > ago / 2)
    # A restart from a low counter is soon back where it was.
    since = pace.frames_in(counter, time - counter.held_time)
    counted_up = 0 < seq - counter.held_seq <= 1.5 * since
    return bool(seq == counter.seq and counted_up and pace.expected(counter, time) >= 1.5)


@jit(inline=True)
def _was_skipped(counter: Record, seq: int) -> bool:
    """Whether the counter has lately passed over `seq`."""
    recent = max(counter.opening, counter.seq - RECENT) < seq < counter.seq
    return bool(recent and not history.has(counter.taken, counter.frame + seq - counter.seq))
