"""What the default method remembers, as the records that its kernels update."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.records import Record, Records

PEERS = 6  # Its witnesses and their reserves. The last is always the channel's own profile.
MOVERS = 16  # More than the number of sensors that it takes to show a shared change.
TERMS = 6  # Of a profile: two daily harmonics and a weekly one.
SAMPLES = 256


class Extreme(Record):
    """The largest natural size of something. A new one is on probation, as it may be a fault."""

    largest: float
    pending: float
    quiet: int  # Readings well below `pending`.


class Usual(Record):
    """What a channel's trusted values have been like."""

    level: float  # The last of them.
    trend: float  # The mean of the last few dozen.
    swing: float  # The mean distance from `trend`.
    daily: float  # The mean of the last day's.
    variation: float  # The mean distance from `daily`.
    mean: float
    lowest: float
    highest: float
    nearest_zero: float = np.inf  # The least size of a value, zero aside.
    changes: int  # Steps so far, not counting repeats or those to and from zero.
    step: float  # Their median size.
    direction: float  # Their mean sign.
    stride: float  # The last step, or what is left of the one before if it undid that.
    recent: float  # The mean of the last few hours' values.
    course: float  # The mean side of `recent` on which they lie: 1 if they always rise.
    repeats: float  # The share that repeat the one before.
    dropouts: float  # Recent falls to exactly zero.
    wraps: bool  # Whether it has passed between 360 and 0.
    steps: Extreme
    roughness: Extreme
    runs: Extreme


class Peer(Record):
    """Another channel, and the line that turns its anomaly into a prediction of ours."""

    channel: int = -1  # With none, the line is flat and the profile alone predicts.
    slope: float
    intercept: float
    error: float = np.inf  # The standard deviation about the line.
    lasting: float  # The autocorrelation of those errors.
    band: float = np.inf  # How far from the line a sound value may be.


class Sensor(Record):
    """A channel: one attribute of one node."""

    usual: Usual
    quantity: int  # An index into `quantities.QUANTITIES`.
    battery: bool
    node: int  # The same for all the channels of a reading.
    attribute: int  # The same for all the channels of a name.
    born: float = np.nan  # The site's elapsed time at its first value.
    count: int  # Values since it began to learn.
    tolerance: float = 1.0  # Set by an operator's marks, as is the next.
    pardoned: float  # Spikes up to this size are not flagged.

    # Its latest value.
    last: float
    change: float  # The step that led to it.
    time: float
    seen: float  # The site's elapsed time.
    pace: float
    anomaly: float  # Its distance from the profile, less `offset`. This is no fault.
    predicted: float  # By its best sound peer.
    band: float = np.inf  # That peer's.
    compared: bool  # Whether any peer was sound.

    # The evidence against it.
    leeway: float  # A step that is natural for the quantity, even if it has never taken one.
    limit: float  # The largest natural step to the latest value.
    jump: float  # That value's distance from `usual.level`, in such limits.
    outside: float  # How far it lies beyond every witness's prediction, in bands, with its sign.
    departure: float  # The running mean of `outside`.
    roughness: float  # The running mean size of steps that do not continue the step before.
    calm: int  # Small steps in a row.
    run: float  # Repeats in a row.
    jumped: bool  # Whether the run began with a jump.
    moving: bool  # Whether it is changing much faster than usual.

    # Its fault.
    state: int  # An index into `verdicts.KINDS`.
    since: float  # The time of the fault's first value.
    age: int  # Readings since then.
    unopposed: int  # Readings in a row in which no other sensor has contradicted it.
    shift: float  # The jump with which it began.
    offset: float  # A lasting departure from the reference that has been accepted.
    former: float = np.inf  # The level before a fault was last accepted.

    # Its reference, and the trusted values that it is fitted on.
    tight: bool  # Whether it differs from a peer by measurement noise alone.
    centre: float
    profile: Annotated[NDArray[np.float64], "f8", TERMS]  # Its course over the day and the week.
    peers: Annotated[Records[Peer], Peer, PEERS] = Peer.blank(PEERS)  # The best first.
    samples: Annotated[NDArray[np.float32], "f4", SAMPLES] = np.full(SAMPLES, np.nan, np.float32)


class Attribute(Record):
    """All the channels of one name."""

    members: int
    count: int  # Their values so far.
    bursty: float  # The share of the last day's values that were zero or from a bursty channel.
    mean: float  # Of the last day's trusted values.
    typical: float = np.nan  # The latest value of a smooth and lively one.
    movers: Annotated[NDArray[np.int64], "i8", MOVERS] = np.full(MOVERS, -1)
    next: int  # The next place in `movers`, a ring of the last channels to start changing fast.


class History(Record):
    """The moments at which all the site's channels were sampled, oldest first."""

    count: int
    ages: Annotated[NDArray[np.float64], "f8", SAMPLES]  # In the site's elapsed time.
    dates: Annotated[NDArray[np.float64], "f8", SAMPLES]  # In Unix time.
    awaited: int  # Values until each channel has had time to give a new one.
    due: float  # The earliest elapsed time for the next sample.
