"""Input messages: the JSON rows on the wire, and the columns that processors take.

Every frame starts with `row`, the number of the source row, by which a bad one is reported. Kinds
that hold named values (readings, scans, survey) are long: one line per `name` and `value`, with
the lines of a row together; a row with no values is one line with both null.
"""

from typing import Annotated, Any, NotRequired, get_args, get_origin

import polars as pl
from pydantic import AfterValidator, ConfigDict, Field, FiniteFloat, with_config
from typing_extensions import NoExtraItems, TypedDict

from motewatch.messages import limits
from motewatch.messages.moments import Time
from motewatch.messages.values import number_in


def _number_if_any(value: object) -> float | None:
    try:
        return number_in(value) if isinstance(value, str) else None
    except ValueError:  # It is ambiguous, as 1,234 is.
        return None


Measure = Annotated[
    float | Annotated[Any, AfterValidator(_number_if_any)], Field(union_mode="left_to_right")
]
"""A measured number. Anything else in its place is a missing value, and the row still counts."""
Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Attribute = Annotated[float, Field(strict=True, ge=-limits.LARGEST_VALUE, le=limits.LARGEST_VALUE)]
"""A plain number. `motewatch.parsing` brings text, objects and lists into this form."""
Corner = Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)]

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
class Reading(TypedDict, extra_items=Attribute | None):  # type: ignore[call-arg]
    """What a node measured: every other field is an attribute, and may be nested."""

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
    snr: NotRequired[Measure]
    sf: NotRequired[Measure]
    latitude: NotRequired[Measure]
    """Where the sender's own GPS put it, in degrees."""
    longitude: NotRequired[Measure]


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
    rssi: NotRequired[dict[str, Measure]]
    remove: NotRequired[bool | None]
    """True to delete every scan that was taken at this place."""
    once: NotRequired[bool | None]
    """True to skip the scan if the very same was deleted, as when a file is sent again."""


@_wire
class Room(TypedDict):
    """A named area of the site."""

    room: str
    corners: NotRequired[
        Annotated[list[Corner], Field(min_length=3, max_length=limits.ROOM_CORNERS)] | None
    ]
    """Each is `[x, y]`, in the site's metres."""
    floor: NotRequired[float | None]
    remove: NotRequired[bool | None]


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
    """A reading marked `normal`, `faulty` or `new-normal`, or a group's state over a span."""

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
    """Where it is known to be, in degrees. 0, 0 says that this is no longer known."""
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
    exact: NotRequired[bool | None]
    """True if whatever is missing lies exactly at this point in the stream."""


@_wire
class Acknowledgement(TypedDict):
    """An operator has seen an incident, and may snooze it."""

    incident: str
    """Its id."""
    time: NotRequired[Time]
    snooze: NotRequired[float | None]
    """Seconds for which it is to raise no alert."""
    undo: NotRequired[bool | None]


@_wire
class Maintenance(TypedDict):
    """A span in which a node, a group or, with neither, the whole site raises no alerts."""

    node: NotRequired[str | None]
    group: NotRequired[str | None]
    time: NotRequired[Time]
    """The start."""
    until: NotRequired[Time]
    remove: NotRequired[bool | None]
    """True to end the window of that node, group or site."""


_DTYPES: dict[Any, Any] = {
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
        self.columns = self.fields
        """The columns after `row`."""
        if self.long:  # The text columns come first, as in `node, name, time, value`.
            texts = {name: dtype for name, dtype in self.fields.items() if dtype == pl.String}
            self.columns = texts | {"name": pl.String} | self.fields | {"value": pl.Float64}
        self.schema = pl.Schema({"row": pl.Int64, **self.columns})


def _dtype(hint: Any) -> Any:
    """The column type for a field. A union has that of its first member."""
    if isinstance(hint, type):
        return _DTYPES[hint]
    inner = _dtype(get_args(hint)[0])
    return pl.List(inner) if get_origin(hint) is list else inner


INPUTS = {
    "packets": Input(Packet),
    "readings": Input(Reading),
    "ranges": Input(Range),
    "scans": Input(Scan),
    "survey": Input(SurveyPoint),
    "anchors": Input(Anchor),
    "rooms": Input(Room),
    "labels": Input(Label),
    "devices": Input(Device),
    "away": Input(Away),
    "acknowledgements": Input(Acknowledgement),
    "maintenance": Input(Maintenance),
}
