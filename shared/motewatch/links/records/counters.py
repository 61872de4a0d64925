"""The state of each frame counter, from which `counting` numbers the frames."""

import numpy as np

from motewatch.links.counting.bitmap import ShortBitmap
from motewatch.links.counting.pace import Pace
from motewatch.stream.records import Record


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
    pace: Pace
    taken: ShortBitmap
    """The recent frames that moved the counter on."""
    holder: int = -1
    """The first row in the list of links that heard the held jump, or -1 if no jump is held."""
    held_seq: int
    held_time: float
    likely_step: int
    """What the held jump will most likely prove to be; see `counting.held.likely_step`."""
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
