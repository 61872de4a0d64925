"""Input messages: the JSON rows on the wire, and the columns that processors take.

Every frame starts with `row`, the number of the source row, by which a bad one is reported. Kinds
that hold named values (readings, scans, survey) are long: one line per `name` and `value`, with
the lines of a row together; a row with no values is one line with both null.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired

import polars as pl
from pydantic import AfterValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from motewatch.messages.moments import Time

_Unreadable = Annotated[Any, AfterValidator(lambda _: None)]
Measure = Annotated[float | _Unreadable, Field(union_mode="left_to_right")]
"""A measured number. Anything else in its place is a missing value, and the row still counts."""
Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]

_wire = with_config(ConfigDict(coerce_numbers_to_str=True, use_attribute_docstrings=True))


@_wire
class Packet(TypedDict):
    """One frame, as one receiver heard it."""

    src: str
    dst: str
    seq: NotRequired[Whole | None]
    """The sender's frame counter. Without it a link has signal figures and no PRR."""
    time: NotRequired[Time]
    rssi: NotRequired[Measure]
    """dBm."""
    snr: NotRequired[Measure]
    """dB."""
    lqi: NotRequired[Measure]
    sf: NotRequired[Measure]
    """LoRa's spreading factor."""
    session: NotRequired[str | None]
    """Any text that changes when the counter restarts, such as LoRaWAN's device address."""


@_wire
class Reading(TypedDict, extra_items=Measure):  # type: ignore[call-arg]
    """What a node measured: every other field is a numeric attribute."""

    node: str
    time: NotRequired[Time]


@_wire
class Range(TypedDict):
    """A distance or a signal strength between two nodes."""

    src: str
    dst: str
    time: NotRequired[Time]
    range: NotRequired[Measure]
    """Metres."""
    rssi: NotRequired[Measure]


@_wire
class Scan(TypedDict):
    """The access points that a device hears."""

    node: str
    time: NotRequired[Time]
    rssi: dict[str, Measure]


@_wire
class SurveyPoint(TypedDict):
    """A scan taken at a known place."""

    x: float
    y: float
    floor: NotRequired[float | None]
    rssi: dict[str, Measure]


@_wire
class Anchor(TypedDict):
    """A node's known place, in metres or in degrees."""

    node: str
    x: NotRequired[float | None]
    y: NotRequired[float | None]
    z: NotRequired[float | None]
    latitude: NotRequired[float | None]
    longitude: NotRequired[float | None]
    remove: NotRequired[bool | None]
    """True when the node is an anchor no longer."""


@_wire
class Label(TypedDict):
    """A node's reading marked `normal` or `faulty`, or a group's state over a time span."""

    label: str
    node: NotRequired[str | None]
    attribute: NotRequired[str | None]
    group: NotRequired[str | None]
    time: NotRequired[Time]
    """The reading's time, or the start of the span."""
    until: NotRequired[Time]


@_wire
class Device(TypedDict):
    """What the network or the operator says about a node. Absent fields stay as they were."""

    node: str
    time: NotRequired[Time]
    name: NotRequired[str | None]
    joined: NotRequired[bool | None]
    """True when it has just joined, which restarts its counter."""
    online: NotRequired[bool | None]
    muted: NotRequired[bool | None]
    """True to raise no alerts about it."""
    retired: NotRequired[bool | None]
    """True when it has been taken out of service."""


@_wire
class Away(TypedDict):
    """Messages sent before this one may never have reached us, which is not radio loss."""

    time: NotRequired[Time]
    reason: NotRequired[str | None]


@dataclass(frozen=True, slots=True)
class Input:
    """One kind of input: its row on the wire, and its columns after `row`."""

    row: Any
    columns: Mapping[str, type[pl.DataType]]

    @property
    def long(self) -> bool:
        return "value" in self.columns and "name" in self.columns

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema([("row", pl.Int64), *self.columns.items()])


def _columns(text: str, numbers: str, flags: str = "") -> dict[str, type[pl.DataType]]:
    groups = (text, pl.String), (numbers, pl.Float64), (flags, pl.Boolean)
    return {name: dtype for names, dtype in groups for name in names.split()}


INPUTS = {
    "packets": Input(
        Packet, {**_columns("src dst session", "time rssi snr lqi sf"), "seq": pl.Int64}
    ),
    "readings": Input(Reading, _columns("node name", "time value")),
    "ranges": Input(Range, _columns("src dst", "time range rssi")),
    "scans": Input(Scan, _columns("node name", "time value")),
    "survey": Input(SurveyPoint, _columns("name", "x y floor value")),
    "anchors": Input(Anchor, _columns("node", "x y z latitude longitude", "remove")),
    "labels": Input(Label, _columns("label node attribute group", "time until")),
    "devices": Input(Device, _columns("node name", "time", "joined online muted retired")),
    "away": Input(Away, _columns("reason", "time")),
}
