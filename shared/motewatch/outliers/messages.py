"""What the outliers job publishes."""

from typing import Literal

from pydantic import Field

from motewatch.messages.outputs import Message

Fault = Literal["spike", "noise", "stuck", "bias", "drift", "anomaly"]
"""`anomaly` comes from the methods that cannot tell one kind of fault from another."""


class Outlier(Message):
    """A wrong reading, the start of a lasting fault, or a real change that several nodes share."""

    topic = "outliers"
    keys = ("node",)
    nature = "event"

    id: str
    """Derived from the content, so a repeated message has the same id."""
    node: str
    """For an event, the node that changed most."""
    time: float
    """The reading's time, in Unix seconds."""
    score: float
    """How likely a fault is, from 0 to 1. A `module:Class` method has its own scale."""
    attribute: str | None
    """Null if the method does not say which."""
    value: float | None
    expected: float | None
    """What a healthy sensor would have read; for an event, the value before it."""
    expected_low: float | None = None
    """The lower end of the band in which a healthy sensor would have read."""
    expected_high: float | None = None
    kind: Fault | Literal["event"]
    reason: str | None = None
    """Why it was flagged, in one sentence."""
    nodes: list[str] | None = None
    """For an event, the nodes that share it."""


class Sensor(Message):
    """A node's last reading and the health of its sensors."""

    topic = "sensors"
    keys = ("node",)

    node: str
    time: float
    """The last reading's time, in Unix seconds."""
    values: dict[str, float]
    """The last value of each attribute."""
    expected: dict[str, float]
    """What was expected of each, where that is known."""
    expected_low: dict[str, float] = Field({})
    """The lower end of the band around each expected value."""
    expected_high: dict[str, float] = Field({})
    score: float
    """The highest of the last values' scores."""
    state: Literal["warming", "healthy", "suspect", "faulty"]
    """`suspect` after a lone outlier; `faulty` while outliers last or keep coming."""
    attribute: str | None
    """The attribute that is suspect or faulty."""
    kind: Fault | None
    since: float | None
    """When that attribute's outliers began."""
    reason: str | None = None
    """Why it is suspect or faulty, in one sentence."""


class Mark(Message):
    """An operator's mark on a reading. It is retained until it is undone."""

    topic = "marks"
    keys = ("node", "id")

    node: str
    id: str
    attribute: str | None
    time: float
    """The marked reading's time, in Unix seconds."""
    label: Literal["normal", "faulty", "new-normal"]


class Battery(Message):
    """A device's battery, whatever its attribute's name and unit. The most urgent is first."""

    topic = "batteries"
    keys = ("node",)
    rank = "priority"

    node: str
    time: float
    attribute: str
    """The attribute that it is read from."""
    value: float
    """In that attribute's own unit."""
    unit: Literal["%", "V", "mV"]
    level: float
    """Per cent. From a voltage it is an estimate."""
    trend: float | None
    """Per cent a day; null until a fall stands out from the noise."""
    days_left: float | None
    """Until it is empty at that rate."""
    state: Literal["good", "low"]
    priority: float
    """The lowest should be replaced first: below 1 if it is low, and otherwise about its days."""
