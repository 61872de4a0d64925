"""The state of a site, as the records that kernels update in place.

A *stream* is the frames of one counter: a sender's, or a link's where each destination has its own.
A field that holds a `time` is a date. `now`, and the moments that are compared with it, are seconds
on the site's own clock, which leaves out the time in which motewatch could hear nobody.

Records refer to each other by row, and -1 is none.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.links.counting.bitmap import Bitmap
from motewatch.links.counting.calendar import Calendar
from motewatch.links.counting.packets import Signal
from motewatch.links.counting.rollups import Buffer
from motewatch.links.counting.window import Window
from motewatch.links.forecast.prr import Forecast, SiteModel
from motewatch.links.health.causes import Losses, SignalLevels
from motewatch.stream.clock import Pulse, Readings
from motewatch.stream.records import Record, Records

CLOSES_AFTER = 1.0
"""Seconds in which all of a frame's receivers have reported it."""


class Habit(Record):
    """The gaps that a sender leaves between its frames, in seconds."""

    typical: float
    """The length of the gap that a moment picked at random falls in, on average. For a sensor that
    reports on change this is near the period of its heartbeat, however busy it is in between."""
    longest: float
    observed: float
    """The sum of all gaps."""
    has_paused: bool
    period: float
    """What its silence is measured in: `typical`, or its present pace if that is slower."""


class Stream(Record):
    first_link: int = -1
    size: int
    """How many links it has."""
    first: int
    """The numbers of its first, newest and last closed frame; 0 before there is one."""
    frame: int
    closed: int
    seq: int
    """The counter, time, `now` and LoRa floor of the newest frame."""
    time: float
    opened: float
    floor: int
    hearers: int
    """How many links have heard the newest frame, and the first that did."""
    hearer: int
    queued: float = np.nan
    """`opened` when it joined the queue of streams that have a frame to close; NaN outside it."""
    next_queued: int = -1
    frames: int
    """How many of its frames were heard."""
    stride: float
    """The mean number of frames sent for each one heard."""
    longest_loss: float
    """The most frames lately lost in a row."""
    pace: float
    steady: bool
    habit: Habit
    seen: float
    """`now` at its last sign of life."""
    lag: float
    """How much later than its own times say it has lately been heard."""
    patience: float = np.inf
    """The seconds after `seen` at which it is silent."""
    shown_silent: bool
    blind_time: float
    """The site's totals of these names at the newest frame."""
    silent_time: float
    exact_aways: int
    site_changes: int
    first_missed: int
    """The first frame that motewatch missed when it was last blind."""
    last_blind: int
    blind: Bitmap
    """The frames that motewatch missed, or that were never sent. They are not loss."""
    excused: Bitmap
    """The frames lost in an outage, which say nothing about the sender's own delivery."""


class LinkRecord(Record):
    src: int
    dst: int
    stream: int
    listed: bool
    """Whether it is in the lists of its stream and its sender yet."""
    next_of_stream: int = -1
    next_of_sender: int = -1
    newest: int
    """The highest numbers of the frames that it has heard, with a counter and without."""
    newest_uncounted: int
    holds: bool
    """Whether it heard the jump that its counter is holding."""
    next_holder: int = -1
    held_signal: Signal
    held_airtime: float = np.nan
    last_hop: bool
    counted: bool
    """Whether its packets have a counter."""
    reliable: bool
    """Whether it delivered at least half of its window when it was last heard."""
    signal: Signal
    """Of the newest frame received."""
    first: int
    """The number of its first frame, or 0."""
    time: float
    """The time and counter of the last closed frame."""
    seq: int
    received: int
    lost: int
    lost_in_a_row: int
    usual: float
    """The PRR when it was last heard."""
    since_step: int
    """The frames that have closed since the last estimate, and whether one was received."""
    heard_since_step: bool
    estimate: float = np.nan
    depends: bool
    """Whether its sender would miss the delivery target without this receiver."""
    alone: int
    """A running count, while `depends` is worked out."""
    swings: bool
    """Whether its signal varies as much as that of a moving node."""
    jammed: bool
    weaker: bool
    """Whether its recent RSSI is well below the usual one."""
    recent_rssi: float
    usual_rssi: float
    rssi_frames: int
    window: Window
    losses: Losses
    forecast: Forecast
    heard: Bitmap


class Gaps(Record):
    """The seconds between the frames that a receiver, or the whole site, hears."""

    count: int
    mean: float
    longest: float


class Receiver(Record):
    heard: float
    """`now` at the last frame that it heard, and that frame's time."""
    time: float = np.nan
    frames: int
    gaps: Gaps
    senders: int
    reliable_senders: int
    missed: float
    """The frames that it should have heard since, of those that others did."""
    returned: float
    """`now` at the end of its last outage."""
    disconnected: float = np.inf
    """`now` when its network called it offline, unless it has been back since."""
    jammed_links: int
    weaker_links: int
    weaker_share: float
    """The share of its recent frames that came over weaker links."""
    calm_time: float
    """When that share was last low."""
    retell_time: float
    shown_down: bool


class Conduct(Record):
    """How a sender uses the air."""

    join_time: float = -np.inf
    recent_joins: float
    joins: int
    """How many joins have followed closely on each other, and the time of the first."""
    first_join_time: float
    usual_pace: float
    steady_frames: int
    usual_pace_time: float
    """When it last kept to its usual pace, and when it was last much faster."""
    fast_time: float
    wasteful_frames: int
    """Its recent frames at a needlessly high spreading factor, and the time of the first."""
    wasteful_time: float
    wasteful_rssi: float
    """The best RSSI of the last of those, in dBm."""
    airtime: float = np.nan
    """The airtime, floor and best signal figures of its newest frame."""
    floor: int
    snr: int
    rssi: int


class Conditions(Record):
    found: int
    """A bit for each condition in `conditions.flags` that holds, and that has been told of."""
    told: int
    since: Annotated[NDArray[np.float64], "f8", 8]
    """The time at which each last began or ended."""
    listed: bool
    """Whether it is in the site's list of nodes whose conditions have changed."""
    next_changed: int = -1


class NodeRecord(Record):
    known: bool
    resident: bool
    """Whether it is surely no passer-by: it has a name or a counter, or is part of the network."""
    retired: bool
    online: Annotated[int, "i1"]
    """1 or -1 where its network has said so."""
    offline_time: float
    described_time: float
    """The time of its latest `devices` row."""
    first_time: float = np.nan
    """When it was first heard or first heard another."""
    first_age: float
    """The site's age when it was first and last known to exist."""
    last_age: float
    first_link: int = -1
    """Of its links as a sender."""
    stream: int = -1
    """The one of its streams that will be the last to fall silent."""
    sent_time: float = np.nan
    swinging_links: int
    reached: float
    """The `now` at which its last frame was sent, by its own clock's steps."""
    received: int
    """Its frames that any receiver heard, and that none did."""
    lost: int
    shortfall: float
    """The frames by which its delivery has lately fallen short of the limit, summed up."""
    unassessed: int
    """Its frames since its delivery was last assessed."""
    conditions: Conditions
    receiver: Receiver
    conduct: Conduct


class Delivery(Record):
    """How a sender's last frames have fared."""

    frames: int
    heard: int
    excused: int
    forecast: float
    receivers: int
    best: int
    """Its best link, and whether it would lose over half of its delivery without that."""
    hangs_on_best: bool
    stopped: bool
    warming: bool
    cause: int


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


class Config(Record):
    """The settings that kernels need."""

    window: int
    step: int
    good: float
    poor: float
    paper: bool
    """Whether to follow the paper's method to the letter."""
    watching: bool
    """Whether rollups and conditions are wanted."""
    least_delivery: float
    by_forecast: bool
    whole_site: bool = True
    """False where these tables hold only some of the site's senders."""


class Step(Record):
    """A link's window, as the estimator takes it."""

    link: int
    signal: Annotated[NDArray[np.float64], "f8", 3]
    prr: float
    """NaN if it is not to be learned."""
    has_signal: bool
    sums: int
    """The place of the rollup that its estimate goes into."""


class LinkReport(Record):
    """A link's message. An integer that is unknown is -1."""

    link: int
    src: int
    dst: int
    time: float
    seq: int
    received: int
    lost: int
    prr_counted: float
    prr_estimated: float
    prr_forecast: float
    forecast_low: float
    forecast_high: float
    rssi: float
    snr: float
    lqi: float
    quality: float
    sf: Annotated[int, "i1"]
    state: Annotated[int, "i1"]
    cause: Annotated[int, "i1"]
    last_hop: Annotated[int, "i1"]
    used: Annotated[int, "i1"]


class Tables(NamedTuple):
    """A site's state as kernels take it. The first three have one row."""

    site: Records[SiteRecord]
    config: Records[Config]
    clock: Records[Readings]
    pulses: Records[Pulse]
    links: Records[LinkRecord]
    streams: Records[Stream]
    nodes: Records[NodeRecord]
    rings: NDArray[np.int16]
    changed_links: NDArray[np.bool_]
    changed_nodes: NDArray[np.bool_]
    steps: Records[Step]
    reports: Records[LinkReport]
    """A row for each of `steps`, or none where only the latest state is wanted."""
    link_sums: Buffer
    node_sums: Buffer
