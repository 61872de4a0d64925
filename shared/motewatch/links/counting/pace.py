"""How often a sender sends, and so how many frames fit into a span of time."""

from motewatch.messages.limits import FORGET_SECONDS
from motewatch.stream.clock import LONGEST_STEP, PACE_MEMORY
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record

FASTEST = 0.005
"""Seconds per frame. Frames closer together than this were stamped as a queue was emptied."""
COARSEST = 32
"""When more frames than this share each time, the times say too little to count frames by."""
STEADY_JITTER = 0.25
"""A sender whose intervals deviate by less than this share of its pace runs on a timer."""
CLOCKWORK_JITTER, CLOCKWORK_STEPS, STEADY_STEPS = 0.05, 8, 12
"""Chance may look that steady for under a dozen steps, but not as exact as this for eight."""


class Pace(Record):
    period: float
    """The usual seconds per frame sent, or 0 until two frames have had different times."""
    jitter: float
    """The mean deviation from `period`."""
    resolution: float
    """The usual step of its times, which exceeds `period` where frames share a time."""
    steps: int
    """How many steps in time it has been learned from."""


@jit(inline=True)
def learn(pace: Pace, seconds: float, frames: int, shared: int) -> None:
    """Take a step in time. `shared` frames before it had one time, as with whole seconds."""
    period, resolution = seconds / (frames + shared), seconds / frames
    if period > FORGET_SECONDS:
        return
    pace.steps += 1
    memory = min(pace.steps, PACE_MEMORY)
    if pace.steps > 1:
        # A pause or a wrong clock must not become the pace.
        period = min(period, LONGEST_STEP * pace.period)
        resolution = min(resolution, LONGEST_STEP * pace.resolution)
        pace.jitter += (abs(period - pace.period) - pace.jitter) / memory
    pace.period += (period - pace.period) / memory
    pace.resolution += (resolution - pace.resolution) / memory


@jit(inline=True)
def is_known(pace: Pace) -> bool:
    """Whether the sender's times tell how many frames it has sent."""
    return pace.period >= FASTEST and pace.resolution < COARSEST * pace.period


@jit(inline=True)
def is_steady(pace: Pace) -> bool:
    return is_known(pace) and pace.jitter < STEADY_JITTER * pace.period


@jit(inline=True)
def is_surely_steady(pace: Pace) -> bool:
    if pace.steps >= STEADY_STEPS:
        return pace.jitter < STEADY_JITTER * pace.period
    return pace.steps >= CLOCKWORK_STEPS and pace.jitter < CLOCKWORK_JITTER * pace.period


@jit(inline=True)
def frames_in(pace: Pace, seconds: float) -> float:
    """0 while the pace is not known."""
    return max(seconds, 0.0) / pace.period if is_known(pace) else 0.0


@jit(inline=True)
def sharing_a_time(pace: Pace) -> float:
    """How many other frames usually have the same time as a given one."""
    return max(frames_in(pace, pace.resolution) - 1, 0.0)
