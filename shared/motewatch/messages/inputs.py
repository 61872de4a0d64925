"""Input messages: the JSON rows on the wire, and the columns that processors take.

Every frame starts with `row`, the number of the source row, by which a bad one is reported. Kinds
that hold named values (readings, scans, survey) are long: one line per `name` and `value`, with
the lines of a row together; a row with no values is one line with both null.
"""

from typing import Annotated, Any, NotRequired, get_args, get_origin

import polars as pl
from pydantic import AfterValidator, ConfigDict, Field, with_config
from typing_extensions import NoExtraItems, TypedDict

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
    last_hop: NotRequired[bool | None]
    """True where the signal figures are only those of the last hop on the way to `dst`."""
    neighbour_table: NotRequired[bool | None]
    """True for an entry of `dst`'s neighbour table. It does not show that `src` is still alive."""
    airtime: NotRequired[Measure]
    """Seconds for which the frame was on the air."""
    latitude: NotRequired[Measure]
    """Where the sender's own GPS put it in this frame, in degrees."""
    longitude: NotRequired[Measure]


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
    """A scan taken at a known place, in metres or in degrees."""

    x: NotRequired[float | None]
    y: NotRequired[float | None]
    latitude: NotRequired[float | None]
    longitude: NotRequired[float | None]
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
    undo: NotRequired[bool | None]
    """True to take back the label that has the same other fields."""


@_wire
class Device(TypedDict):
    """What the network or the operator says about a node. Absent fields stay as they were."""

    node: str
    time: NotRequired[Time]
    name: NotRequired[str | None]
    group: NotRequired[str | None]
    """What lists and reports file it under, such as its LoRaWAN application."""
    profile: NotRequired[str | None]
    """Its make or model, such as its LoRaWAN device profile."""
    latitude: NotRequired[Measure]
    """Where it is known to be, in degrees."""
    longitude: NotRequired[Measure]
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


_DTYPES: dict[Any, type[pl.DataType]] = {
    str: pl.String,
    float: pl.Float64,
    int: pl.Int64,
    bool: pl.Boolean,
}


class Input:
    """One kind of input. All that is known of it is derived from the class of its rows."""

    def __init__(self, row: Any) -> None:
        self.row = row
        self.types = {
            name: get_args(hint)[0] if get_origin(hint) is NotRequired else hint
            for name, hint in row.__annotations__.items()
        }
        """The type of each field on the wire."""
        self.values_in = next((n for n, t in self.types.items() if get_origin(t) is dict), None)
        """The field that holds the named values, unless they stand beside the other fields."""
        self.long = self.values_in is not None or row.__extra_items__ is not NoExtraItems
        """Whether it has named values, and so a line for each."""
        self.fields = {n: _dtype(t) for n, t in self.types.items() if n != self.values_in}
        """The columns that are fields on the wire."""
        self.required = tuple(name for name in self.fields if name in row.__required_keys__)
        self.measures = tuple(name for name in self.fields if self.types[name] == Measure)
        """The fields in which a bad value becomes null, and does not cost its row."""
        named = {"name": pl.String, "value": pl.Float64} if self.long else {}
        self.columns = self.fields | named
        """The columns after `row`."""
        self.schema = pl.Schema({"row": pl.Int64, **self.columns})


def _dtype(hint: Any) -> type[pl.DataType]:
    """A union has the column type of its first member."""
    return _DTYPES[hint] if isinstance(hint, type) else _dtype(get_args(hint)[0])


INPUTS = {
    "packets": Input(Packet),
    "readings": Input(Reading),
    "ranges": Input(Range),
    "scans": Input(Scan),
    "survey": Input(SurveyPoint),
    "anchors": Input(Anchor),
    "labels": Input(Label),
    "devices": Input(Device),
    "away": Input(Away),
}
