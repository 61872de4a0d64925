"""The state of each stream and of each link."""

import numpy as np

from motewatch.links.counting.bitmap import Bitmap
from motewatch.links.counting.packets import Signal
from motewatch.links.counting.window import Window
from motewatch.links.forecast.prr import Forecast
from motewatch.links.health.causes import Losses
from motewatch.links.records.counters import Counter
from motewatch.stream.records import Record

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
    counter: Counter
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
