"""A sender's pace, and which steps of its counter the time bears out."""

from motewatch.stream.compiling import Record, jit

NEAR = 32
"""A step that is small whatever the time says, for senders whose times say little."""
RECENT = 256
"""Frames within which a lone jump is more likely a gap or a late frame than corruption."""
SLACK = 2
"""Frames by which a steady sender's step may differ from what the time suggests."""
FASTEST = 0.005
"""Seconds per frame. Frames closer together than this were stamped as a queue was emptied."""


@jit(inline=True)
def learn(counter: Record, seconds: float, frames: int, shared: int) -> None:
    """Take a step in time. `shared` frames before it bore one time, as with whole seconds."""
    counter.paces += 1
    interval, grain, rate = seconds / (frames + shared), seconds / frames, min(counter.paces, 16)
    if counter.paces > 1:
        # A pause, or a wrong clock, is not the pace.
        interval, grain = min(interval, 4 * counter.pace), min(grain, 4 * counter.grain)
        counter.jitter += (abs(interval - counter.pace) - counter.jitter) / rate
    counter.pace += (interval - counter.pace) / rate
    counter.grain += (grain - counter.grain) / rate


@jit(inline=True)
def is_known(counter: Record) -> bool:
    """Whether its times tell how many frames it has sent."""
    return bool(counter.pace >= FASTEST and counter.grain < NEAR * counter.pace)


@jit(inline=True)
def frames_in(counter: Record, seconds: float) -> float:
    return max(seconds, 0.0) / counter.pace if is_known(counter) else 0.0


@jit(inline=True)
def expected(counter: Record, time: float) -> float:
    """The step that the counter should have taken by `time`."""
    frames = frames_in(counter, time - counter.time) - (counter.frame - counter.stamped)
    return float(max(frames, 0.0))


@jit(inline=True)
def slack(counter: Record) -> float:
    """`SLACK`, and the frames that usually share a time."""
    return float(SLACK + max(frames_in(counter, counter.grain) - 1, 0.0))


@jit(inline=True)
def width(seq: int) -> int:
    return 2**8 if seq < 2**8 else 2**16 if seq < 2**16 else 2**32


@jit(inline=True)
def forward(counter: Record, seq: int, time: float) -> int:
    """The step up to `seq`: through a wrap if it is lower and that fits the pace, or else 0."""
    step, turn = seq - counter.seq, width(counter.seq)
    if step >= 0 or time < counter.time or counter.seq >= turn:
        return int(max(step, 0))
    step, due = step + turn, expected(counter, time)
    steady = is_known(counter) and 4 * counter.jitter < counter.pace
    # A restart needs time to count up from 0 or 1, and seldom falls near a wide counter's end.
    may_restart = (steady or due > 2 * step + NEAR) and seq <= max(due, 1.0)
    small = (0 if may_restart else NEAR) if turn == 2**8 else (NEAR if may_restart else RECENT)
    tolerance = SLACK + due * (0.2 if steady else 0.5)
    fits = -tolerance <= step - due <= tolerance + slack(counter) - SLACK
    return step if fits or step <= small else 0
