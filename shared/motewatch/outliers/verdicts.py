"""What a detector says about each value."""

import numpy as np

from motewatch.stream.records import Record

KINDS = (None, "event", "spike", "noise", "stuck", "bias", "drift", "anomaly")
NORMAL, EVENT, SPIKE, NOISE, STUCK, BIAS, DRIFT, ANOMALY = range(len(KINDS))
"""Every kind after `EVENT` is a fault."""


class Line(Record):
    """A value of a reading, and the verdict on it."""

    row: int
    """The same for all the values of one reading."""
    channel: int = -1
    """-1 for a line with no value, or one for which there was no room."""
    attribute: int
    value: float
    time: float
    elapsed: float
    """The site's elapsed time."""
    pace: float
    """Its channel's usual seconds between values."""
    fresh: bool
    """False if it has no channel, or is older than its channel's latest value."""

    kind: int
    """An index into `KINDS`."""
    score: float
    """From 0 to 1."""
    expected: float = np.nan
    """NaN where nothing is known yet."""
    band: float = np.nan
    """How far from `expected` a sound value may be."""
    strength: float
    """For an event, its size in the channel's usual swings, which makes units comparable."""
