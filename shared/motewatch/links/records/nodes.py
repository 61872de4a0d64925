"""The state of each node, as a sender and as a receiver."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.records import Record


class Gaps(Record):
    """The seconds between the frames that a receiver, or the whole site, hears."""

    count: int
    mean: float
    recent: float
    """The mean of the last few."""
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

    profile: int
    """A hash of the profile that its network gives it, or 0."""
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
