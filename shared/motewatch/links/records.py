"""The state of a site, as the records that kernels update in place.

A *stream* is the frames of one counter: a sender's, or a link's where each destination has its own.
A field that holds a `time` is a date. `now`, and the moments that are compared with it, are seconds
on the site's own clock, which leaves out the time in which motewatch could hear nobody.

Records refer to each other by row, and -1 is none.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.links.counting.bitmap import Bitmap, ShortBitmap
from motewatch.links.counting.packets import Signal
from motewatch.links.counting.window import Window
from motewatch.links.forecast.prr import Forecast, SiteModel
from motewatch.links.health.causes import Losses, SignalLevels
from motewatch.stream.records import Record, Records

CLOSES_AFTER = 1.0
"""Seconds in which all of a frame's receivers have reported it."""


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
    frames: int
    """How many of its frames were heard."""
    stride: float
    """The mean number of frames sent for each one heard."""
    longest_loss: float
    """The most frames lately lost in a row."""
    pace: float
    seen: float
    """`now` at its last sign of life."""
    lag: float
    """How much later than its own times say it has lately been heard."""
    patience: float
    """The seconds after `seen` at which it is silent."""
    silent: bool
    """As last published."""
    blind_time: float
    """The site's total at the newest frame."""
    last_blind: int
    blind: Bitmap
    """The frames that motewatch missed, or that were never sent. They are not loss."""


class LinkRecord(Record):
    src: int
    dst: int
    stream: int
    listed: bool
    """Whether it is in the lists of its stream and its sender yet."""
    next_of_stream: int = -1
    next_of_sender: int = -1
    holds: bool
    """Whether it heard the jump that its counter is holding."""
    next_holder: int = -1
    held_signal: Signal
    counted: bool
    """Whether its packets have a counter."""
    reliable: bool
    """Whether it delivered at least half of its window when it was last heard."""
    signal: Signal
    """Of the newest frame received."""
    heard_time: float = -np.inf
    marks: ShortBitmap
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
    time: float
    gaps: Gaps
    senders: int
    reliable_senders: int
    missed: float
    """The frames that it should have heard since, of those that others did."""
    returned: float
    """`now` at the end of its last outage."""
    down: Annotated[int, "i1"]
    """As last published; -1 if that is out of date."""


class NodeRecord(Record):
    known: bool
    online: Annotated[int, "i1"]
    """1 or -1 where its network has said so."""
    seen: float
    """`now` when it was last known to exist."""
    first_link: int = -1
    """Of its links as a sender."""
    stream: int = -1
    """The one of its streams that will be the last to fall silent."""
    sent_time: float
    receiver: Receiver


class Blindness(Record):
    """What `counting.blindness` knows about the times at which motewatch was not listening."""

    aways: int
    watching: int
    """The ticks for which a hole in the traffic may still be our own doing."""
    hole_is_likely: bool
    """The next frame is the first after a reconnect, or after the end of the broker's queue."""
    resumed: bool
    """Whether frames have come since the reconnect."""
    idle: float
    heard: float
    """`now` at the newest frame."""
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
    paused: float
    """The elapsed time that `now` leaves out."""
    steps: int
    """How many are waiting for the estimator."""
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


class Step(Record):
    """A link's window, as the estimator takes it."""

    link: int
    signal: Annotated[NDArray[np.float64], "f8", 3]
    prr: float
    """NaN if it is not to be learned."""
    has_signal: bool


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


class Tables(NamedTuple):
    """A site's state as kernels take it. The first two have one row."""

    site: Records[SiteRecord]
    config: Records[Config]
    links: Records[LinkRecord]
    streams: Records[Stream]
    nodes: Records[NodeRecord]
    rings: NDArray[np.int16]
    changed_links: NDArray[np.bool_]
    changed_nodes: NDArray[np.bool_]
    steps: Records[Step]
    reports: Records[LinkReport]
    """A row for each of `steps`, or none where only the latest state is wanted."""
