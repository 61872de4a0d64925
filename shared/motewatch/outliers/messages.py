"""What the outliers job publishes."""

from typing import Literal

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
    kind: Fault | Literal["event"]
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
    score: float
    """The highest of the last values' scores."""
    state: Literal["warming", "healthy", "suspect", "faulty"]
    """`suspect` after a lone outlier; `faulty` while outliers last or keep coming."""
    attribute: str | None
    """The attribute that is suspect or faulty."""
    kind: Fault | None
    since: float | None
    """When that attribute's outliers began."""


class Sample(Message):
    """One reading as the history keeps it."""

    topic = "readings"
    keys = ("node",)
    nature = "sample"
    charted = ("values", "expected", "outlier")

    node: str
    time: float
    values: dict[str, float]
    expected: dict[str, float]
    """What was expected of each value, where that is known."""
    outlier: bool
