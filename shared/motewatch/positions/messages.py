"""What the positions job publishes."""

from motewatch.messages.outputs import Message


class Position(Message):
    """Where a node is, or why that is not known."""

    topic = "positions"
    keys = ("node",)

    node: str
    time: float | None
    """Of the latest measurement behind it, in Unix seconds. Null for an anchor never heard."""
    x: float | None
    """Metres, in the anchors' or the survey's frame. East, where anchors are given in degrees."""
    y: float | None
    """Metres. North, where anchors are given in degrees."""
    z: float | None
    """Metres. Null unless the anchors have heights."""
    floor: float | None
    """From a survey that has floors."""
    latitude: float | None
    """Degrees. Null unless the site has an anchor or a survey in degrees, or the node has GPS."""
    longitude: float | None
    """Degrees."""
    error_m: float | None
    """The radius that holds the node 90 % of the time; 0 for an anchor."""
    method: str | None
    """What placed it: `anchor`, `gps`, `registry`, `fingerprints`, or the `method` setting."""
    anchor: bool
    """True if it is at the place that `anchors` gave it."""
    moving: bool | None
    """True while it moves, and for some fixes after it was found in a new place."""
    reason: str | None
    """Why there is no position."""
    room: str | None = None
    """The smallest of the site's rooms that it is in. Null if `error_m` is far larger than that."""
    warning: str | None = None
    """What is doubtful about a place that was given for it."""


class Area(Message):
    """A room, as it was last given."""

    topic = "areas"
    keys = ("room",)
    rank = "floor"

    room: str
    corners: list[list[float]]
    """Each is `[x, y]`, in metres."""
    floor: float | None


class SurveyPoint(Message):
    """A place at which scans were surveyed. Those within about a step are one point."""

    topic = "survey-points"
    keys = ("id",)
    rank = "scans"

    id: str
    x: float
    y: float
    latitude: float | None
    longitude: float | None
    floor: float | None
    scans: int


class Coverage(Message):
    """How well the uplinks were heard that trackers sent from one square of the map."""

    topic = "coverage"
    keys = ("id",)

    id: str
    time: float
    """Of its latest uplink."""
    latitude: float
    """Of its centre."""
    longitude: float
    x: float | None
    y: float | None
    size: float
    """The square's side, in metres."""
    frames: int
    """The uplinks that were heard from it."""
    rssi: float
    """The mean of each uplink's strongest signal, in dBm."""
    receivers: float
    """How many heard an uplink, on average."""
    receiver: str
    """The one that heard the latest uplink best."""
