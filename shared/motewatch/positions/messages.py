"""What the positions job publishes."""

from motewatch.messages.outputs import Message


class Position(Message):
    """Where a node is, or why that is not known."""

    topic = "positions"
    keys = ("node",)
    charted = ("x", "y", "z", "floor", "error_m")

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
    """Degrees. Null unless an anchor was given in degrees."""
    longitude: float | None
    """Degrees."""
    error_m: float | None
    """The radius that holds the node 90 % of the time; 0 for an anchor."""
    method: str | None
    """The method that placed it: `anchor`, `fingerprints`, or the `method` setting."""
    anchor: bool
    """True if its place was given rather than estimated."""
    moving: bool | None
    """True while it moves, and for some fixes after it was found in a new place."""
    reason: str | None
    """Why there is no position."""
