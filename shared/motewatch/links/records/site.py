"""The state that a site has only once."""

import numpy as np

from motewatch.links.counting.calendar import Calendar
from motewatch.links.forecast.prr import SiteModel
from motewatch.links.health.causes import SignalLevels
from motewatch.links.records.nodes import Delivery, Gaps
from motewatch.stream.records import Record


class Timeline(Record):
    """The site's time, as `health.timeline` keeps it."""

    now: float
    time: float = np.nan
    """The date that goes with `now`."""
    gaps: Gaps
    idle: float
    """The wall time for which there has been no input."""
    age: float
    """The seconds that the site has lived through, by either clock. Forgetting goes by it."""
    idle_credit: float
    """The part of `age` that came from the wall clock, and that frames have not caught up with."""
    in_a_row: int
    """How many frames in a row have come from one sender."""
    unsure: bool
    """The last frame came after a long gap, which no other has confirmed yet."""
    disputed: int
    changes: int
    """How often the site has fallen silent or come back, and how often that has been told."""
    told: int
    silent_since: float
    silent_until: float
    returned: float
    """`now` at the end of its last silence."""
    silent_time: float
    """The seconds of all its silences."""
    blind_time: float
    """The blind time that has been left out of `now`."""


class Blindness(Record):
    """What `counting.blindness` knows about the times at which motewatch was not listening."""

    aways: int
    exact_aways: int
    told_aways: int
    """`exact_aways` when a blind period was last reported."""
    watching: int
    """The ticks for which a hole in the traffic may still be our own doing."""
    hole_is_likely: bool
    """The next frame is the first after a reconnect, or after the end of the broker's queue."""
    resumed: bool
    """Whether frames have come since the reconnect."""
    idle: float
    holes: Gaps
    loss: float
    """The share of frames that follow a lost one."""
    total: float
    """The seconds of all blind periods."""
    start: float
    """The time and length of the latest one, until it is reported."""
    length: float


class SiteRecord(Record):
    holders: int
    """How many links have heard a jump that is being held."""
    counted_time: float
    """Roughly the seconds that have passed, for counters, which run a batch ahead of `now`."""
    first_queued: int = -1
    last_queued: int = -1
    first_changed: int = -1
    has_news: bool
    """Whether a condition has changed, and that has yet to be told."""
    patrolled: float
    frames_since_patrol: int
    forgot: float
    """The site's age when it last looked for nodes to forget."""
    steps: int
    """How many are waiting for the estimator."""
    calendar: Calendar
    timeline: Timeline
    delivery: Delivery
    """Room for a kernel to assess a sender in."""
    blindness: Blindness
    levels: SignalLevels
    model: SiteModel
