"""Rollups: figures for a period of event time, in a form that adds up over any span.

History, charts and reports are made from them. `motewatch.stream.rollups` merges them.
"""

from enum import Enum
from functools import cache
from typing import Annotated, Any, ClassVar

from pydantic import create_model

from motewatch.messages.outputs import Message


class Merge(Enum):
    """How a field's values combine when periods are merged. Null never counts as a value."""

    COUNT = "count"
    """A sum of whole numbers."""
    SUM = "sum"
    LEAST = "least"
    MOST = "most"
    LAST = "last"
    """All such fields are taken together, from the latest row that has any of them."""


Count = Annotated[int | None, Merge.COUNT]
Sum = Annotated[float | None, Merge.SUM]
Least = Annotated[float | None, Merge.LEAST]
Most = Annotated[float | None, Merge.MOST]
Last = Annotated[float | None, Merge.LAST]


class Rollup(Message):
    """`process`, `tick` and `finish` return increments: rows to be merged into their period.

    An increment has the keys, `time`, and any of the other columns. It stands for one input row,
    or for several within one `finest` period. A late one simply corrects its period.
    """

    nature = "rollup"
    finest: ClassVar[int] = 2
    """Seconds in the shortest period that is kept. Periods start at multiples of their length."""

    time: float
    """The event time of the latest input in it, in Unix seconds."""

    @classmethod
    @cache
    def merges(cls) -> dict[str, Merge]:
        """The rule of each field but the keys and `time`."""
        fields = cls.model_fields.items()
        return {name: rule for name, field in fields for rule in field.metadata}

    @classmethod
    @cache
    def only(cls, *fields: str) -> type["Rollup"]:
        """The same rollup with fewer fields, which is quicker to read and to merge."""
        kept: dict[str, Any] = {
            name: (field.annotation, field)
            for name, field in cls.model_fields.items()
            if name in (*cls.keys, *fields)
        }
        narrow = create_model(cls.__name__, __base__=Rollup, **kept)
        narrow.topic, narrow.keys, narrow.finest = cls.topic, cls.keys, cls.finest
        return narrow


class LinkRollup(Rollup):
    """One sender's frames at one receiver."""

    topic = "link-rollups"
    keys = ("src", "dst")
    finest = 10

    src: str
    dst: str
    sent: Count
    """Frames received or lost, by the sender's counter. Null without a counter."""
    received: Count
    alone: Count
    """Frames that no other receiver heard."""
    missed: Count
    """Frames sent while motewatch was not listening. They are no part of `sent`."""
    rssi_count: Count
    rssi_sum: Sum
    rssi_least: Least
    rssi_most: Most
    snr_count: Count
    snr_sum: Sum
    snr_least: Least
    snr_most: Most
    lqi_count: Count
    lqi_sum: Sum
    prr_counted: Last
    prr_estimated: Last
    prr_forecast: Last
    forecast_low: Last
    forecast_high: Last


class NodeRollup(Rollup):
    """A node's frames as a sender, whoever heard them, and its load as a receiver."""

    topic = "node-rollups"
    keys = ("node",)
    finest = 10

    node: str
    sent: Count
    """Frames received or lost, by its counter. Null without a counter."""
    received: Count
    """Its frames that any receiver heard."""
    missed: Count
    """Frames sent while motewatch was not listening. They are no part of `sent`."""
    airtime: Sum
    """Seconds on the air, of the frames received."""
    joins: Count
    sf7: Count
    """Frames received at this LoRa spreading factor; likewise up to `sf12`."""
    sf8: Count
    sf9: Count
    sf10: Count
    sf11: Count
    sf12: Count
    frames: Count
    """Other nodes' frames that it heard."""
    delivery: Last
    delivery_forecast: Last


class ReadingRollup(Rollup):
    """The readings of one attribute of a node."""

    topic = "reading-rollups"
    keys = ("node", "attribute")

    node: str
    attribute: str
    count: Count
    sum: Sum
    least: Least
    most: Most
    flags: Count
    """Readings that were outliers."""
    value: Last
    expected: Last
    """What a healthy sensor would have read in place of `value`."""
    expected_low: Last
    """The lower end of the band in which `value` would have been normal."""
    expected_high: Last


class PositionRollup(Rollup):
    """A point of a node's track: its last fix in the period."""

    topic = "position-rollups"
    keys = ("node",)

    node: str
    x: Last
    y: Last
    z: Last
    floor: Last
    latitude: Last
    longitude: Last
    error_m: Last
