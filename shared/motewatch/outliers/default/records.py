"""What the default method remembers, as the records that its kernels update."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.records import Record, Records

PEERS = 5  # Enough for a median that two faulty ones cannot move.
MOVERS = 16  # More than the number of sensors that it takes to show a shared change.
TERMS = 7  # Of a profile: a constant, two daily harmonics and a weekly one.


class Usual(Record):
    """What a channel's trusted values have been like."""

    level: float  # The last of them.
    trend: float  # The mean of the last few dozen.
    swing: float  # The mean distance from `trend`.
    lowest: float
    highest: float
    nearest_zero: float = np.inf  # The least size of a value, zero aside.
    changes: int  # Steps so far, not counting repeats or those to and from zero.
    step: float  # Their median size.
    direction: float  # Their mean sign.
    climb: float  # The share of values above `trend`.
    repeats: float  # The share of values that repeat the one before.
    stride: float  # The last step, or what is left of the one before if it undid that.
    largest_step: float
    roughest: float
    longest_run: float
    dropouts: float  # Recent falls to exactly zero.
    switched: float  # 1 when it switches to a level of another order, and fading afterwards.
    wraps: bool  # Whether it has passed between 360 and 0.
    pending_step: float  # A step that will be `largest_step` if no fault follows it.
    pending_age: int  # Readings since that step.
    pending_switch: bool  # Whether that step was a switch.


class Peer(Record):
    """Another channel, and the line that turns its anomaly into a prediction of ours."""

    channel: int = -1
    slope: float
    intercept: float


class Reference(Record):
    """What a channel should read, as `reference.fit` last found."""

    profile: Annotated[NDArray[np.float64], "f8", TERMS]  # Its course over the day and the week.
    peers: Annotated[Records[Peer], Peer, PEERS]  # The best first.
    spread: float  # The standard deviation of its values.
    anomaly_spread: float  # That of their distances from the profile.
    band: float = np.inf  # How far it may be from what its peers predict.
    agreed: bool  # Whether it agreed with the previous fit. Its next value clears this.
    tight: bool  # Whether its peers predict it to within its own measurement noise.
    shaped: bool  # Whether two days of samples have decided `bursty`; until then it is a guess.
    bursty: bool


class Sensor(Record):
    """A channel: one attribute of one node. Its anomaly is no fault, but a term of its model."""

    usual: Usual
    reference: Reference
    quantity: int  # An index into `quantities.QUANTITIES`.
    battery: bool
    born: float = np.nan  # The site's elapsed time at its first value.
    count: int  # Values since it began to learn.

    # Its latest value.
    last: float
    change: float  # The step that led to it.
    time: float
    seen: float  # The site's elapsed time.
    pace: float
    anomaly: float  # Its distance from the profile, less `offset`.
    sound_peers: int  # How many peers had a sound value.
    peer_anomaly: float  # The anomaly that they predicted, when there last were any.
    predicted: float

    # The evidence against it.
    gap: float  # How much larger a step may be for the silence before the latest value.
    limit: float  # The largest natural step to the latest value.
    jump: float  # That value's distance from `usual.level`, in such limits.
    outside: float  # How far it lies beyond every peer's prediction, in bands, with its sign.
    departure: float  # The running mean of `outside`.
    roughness: float  # The running mean size of steps that do not continue the step before.
    roughness_peak: float  # The highest `roughness` of the present rough spell.
    calm: int  # Small steps in a row.
    run: float  # Repeats in a row.
    stuck: float  # The surprise at that run.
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

    # The effects of an operator's marks.
    tolerance: float = 1.0
    pardoned: float  # Spikes up to this size are not flagged.


class Attribute(Record):
    """All the channels of one name."""

    members: int
    count: int  # Their values so far.
    bursty: float  # The share of the last day's values that were zero or from a bursty channel.
    movers: Annotated[NDArray[np.int64], "i8", MOVERS] = np.full(MOVERS, -1)
    next: int  # The next place in `movers`, a ring of the last channels to start changing fast.
