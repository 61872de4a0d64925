"""What other tools call our columns. This is data only: `layout` applies it to any table.

Names match whatever their case, spaces, punctuation and unit, so `f cnt` is also `fCnt`.
Only a mark with `#` in it must match exactly, since `Line#` tells far more than `line`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from motewatch_services.files.dialect import Dates

Names = tuple[str, ...]


@dataclass(frozen=True)
class Export:
    """One tool's table."""

    name: str
    marks: Names = ()
    """The columns that together show a table to be this tool's."""
    kind: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Its names for our columns, where `USUAL_NAMES` lacks them."""
    bookkeeping: Names = ()
    """Columns that measure nothing."""
    dates: Dates | None = None
    """Its order of day and month, where the dates themselves leave it open."""
    counter_prefix: str = ""
    """What a counter starts with. A row whose counter does not is some other message."""
    by_series: bool = False
    """Whether it lists one series after another, and so is not in time order."""
    node_once: bool = False
    """Whether it may name a node only in the first row of its series."""
    series_name: str | None = None
    """InfluxDB's measurement. With one, the other columns of text are tags that name the node."""


ANY_TABLE = Export("a table", bookkeeping=("#",))
EXPORTS = (
    Export(
        "Home Assistant's history",
        marks=("entity id", "state"),
        kind="readings",
        bookkeeping=("last reported",),
        by_series=True,
        node_once=True,
    ),
    Export(
        "InfluxDB's annotated CSV",
        marks=("result", "table", "_time"),
        kind="readings",
        bookkeeping=("result", "table", "_start", "_stop", "_measurement"),
        by_series=True,
        series_name="_measurement",
    ),
    Export(
        "InfluxDB 1's CSV",
        marks=("name", "tags", "time"),
        columns={"node": "tags"},
        bookkeeping=("name",),
        by_series=True,
    ),
    Export(
        "a ThingSpeak feed",
        marks=("created at", "entry id"),
        kind="readings",
        bookkeeping=("entry id", "latitude", "longitude", "elevation", "status"),
    ),
    Export(
        "a Campbell logger's table",
        marks=("timestamp", "record"),
        kind="readings",
        bookkeeping=("record",),
    ),
    Export(
        "a Campbell logger's table",
        marks=("tmstamp", "recnbr"),
        kind="readings",
        columns={"time": "tmstamp"},
        bookkeeping=("recnbr",),
    ),
    Export(
        "a HOBO logger's table",
        marks=("#", "date time"),
        kind="readings",
        bookkeeping=(
            *("#", "coupler attached", "coupler detached", "host connected", "host connect"),
            *("button down", "button up", "started", "stopped", "end of file"),
        ),
        dates="mdy",
    ),
    Export("HOBOlink's export", marks=("Line#", "date"), kind="readings", dates="mdy"),
    Export(
        "Meshtastic's range test",
        marks=("from", "rx snr", "payload"),
        kind="packets",
        columns={"seq": "payload", "latitude": "sender lat", "longitude": "sender long"},
        counter_prefix="seq ",
    ),
    Export(
        "a LoRaWAN table",
        marks=("f cnt",),
        bookkeeping=("f cnt", "f port", "frequency", "bandwidth", "dr", "sf", "spreading factor"),
    ),
)

_DEVICE = (
    *("node", "node id", "device id", "dev eui", "device eui", "dev id", "entity id", "sensor id"),
    *("mote id", "device name", "node name", "sensor name", "device", "mote"),
    *("end_device_ids.device_id", "deviceInfo.devEui"),
)
_TAG = ("tag id", "tag")
_ANCHOR = ("anchor id", "anchor", "beacon id", "beacon")
_GATEWAY = ("gateway id", "gateway eui", "gw id", "gtw id", "gateway name", "gateway", "gw")

USUAL_NAMES: dict[str, Names] = {
    "time": (
        *("timestamp", "date time", "received at", "created at", "last changed", "last updated"),
        *("recorded at", "measured at", "unix time", "unix timestamp", "epoch", "ts", "millis"),
        *("published at", "reported at", "last updated ts", "elapsed time", "date"),
    ),
    "node": (*_DEVICE, "sensor", "station id", "station", "series"),
    "src": ("sender id", "sender", "from", "source", *_DEVICE, *_TAG, "dev addr", "node addr"),
    "dst": ("receiver id", "receiver", *_GATEWAY, *_ANCHOR, "gw addr", "destination", "to"),
    "seq": (
        *("f cnt", "f cnt up", "frame counter", "frame count", "sequence", "sequence number"),
        *("seq no", "seq num", "packet counter", "packet number", "packet no", "counter"),
        *("f count", "uplink_message.f_cnt"),
    ),
    "session": ("dev addr",),
    "lqi": ("link quality",),
    "sf": ("spreading factor", "data rate"),
    "range": ("distance", "dist"),
    "latitude": ("lat",),
    "longitude": ("lon", "lng", "long"),
    "value": ("reading", "val"),
    "name": (
        *("field", "attribute", "variable", "metric", "quantity", "parameter", "measurement"),
        *("key", "property", "sensor type", "type", "sensor", "sensor name", "sensor id"),
    ),
}
"""Other names for each of our columns. Where a table has several, the earliest here is taken."""
ROW_NUMBERS = ("line", "row", "no", "nr", "number", "index", "id", "record", "sample")
"""Under these names, a column that goes up or down by one in each row only numbers the rows."""
DOWNLINK = r"(?i)^((un)?confirmed[ _]?data[ _]?down|down[ _]?link|down)$"
"""How a network server's log marks a frame that it sent, and numbered with another counter."""
ANCHOR_NAMES = (*_ANCHOR, *_GATEWAY, "name", "id")
"""Further names for `node`, in a table of anchors."""
ONLY_AS_TEXT = (
    *("sensor", "tag", "source", "beacon", "type", "key", "measurement", "parameter", "data rate"),
    "tags",
)
"""Under these names, a column of numbers means something else, such as a measurement."""
