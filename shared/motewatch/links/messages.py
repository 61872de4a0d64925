"""What the links job publishes."""

from typing import Literal

from motewatch.messages.outputs import Message

LinkState = Literal["warming", "good", "unstable", "poor", "silent"]
NodeState = Literal[LinkState, "down"]
Cause = Literal["weak_signal", "interference", "sender_down", "receiver_down", "unknown"]


class Link(Message):
    """How well one receiver hears one sender."""

    topic = "links"
    keys = ("src", "dst")
    rank = "quality"
    charted = (
        "prr_counted",
        "prr_estimated",
        "prr_forecast",
        "forecast_low",
        "forecast_high",
        "rssi",
        "snr",
        "lqi",
    )

    src: str
    """The sender."""
    dst: str
    """The receiver."""
    time: float
    """The time of the last closed frame, in Unix seconds."""
    seq: int | None = None
    """The counter of the last closed frame."""
    received: int
    """Distinct frames received since the receiver first heard the sender."""
    lost: int | None = None
    """Frames sent since then and not received. Null without a counter, as is every PRR."""
    prr_counted: float | None = None
    """The share received of the window: the last 100 closed frames, up to `time`."""
    prr_estimated: float | None = None
    """The PRR that the window's mean signal stands for, by what the link's tree has learned."""
    prr_forecast: float | None = None
    """The PRR of the next 100 frames. Null once nobody hears the sender any more."""
    forecast_low: float | None = None
    """The lower end of an interval that holds that PRR 90 % of the time."""
    forecast_high: float | None = None
    """Its upper end."""
    rssi: float | None = None
    """The window's mean, in dBm."""
    snr: float | None = None
    """The window's mean, in dB."""
    lqi: float | None = None
    """The window's mean, on the radio's own scale."""
    sf: int | None = None
    """LoRa's spreading factor in the latest frame received."""
    state: LinkState | None = None
    """A `silent` link's figures are those of its past. Null if it is heard but has no counter."""
    cause: Cause | None = None
    """Why the link is `unstable`, `poor` or `silent`."""
    quality: float = 1.0
    """For sorting, worst first: -1 if silent, else `prr_counted`, or 1 with nothing to judge by."""


class Node(Message):
    """A sender, a receiver, or both."""

    topic = "nodes"
    keys = ("node",)
    rank = "quality"
    charted = ("delivery", "delivery_forecast")

    node: str
    """Its id."""
    time: float
    """When it was last heard or last heard another, in Unix seconds."""
    name: str | None = None
    """What its network or the operator calls it."""
    online: bool | None = None
    """What its network says of it."""
    role: Literal["sender", "receiver", "both"] = "sender"
    """What it has been seen to do."""
    last_heard: float | None = None
    """When any receiver last heard it, in Unix seconds."""
    pace: float | None = None
    """Its usual seconds between frames; for one that only receives, between those it hears."""
    frames: int = 0
    """How many frames `delivery` is counted over: the window, or fewer at first."""
    delivery: float | None = None
    """The share of its last 100 frames that any receiver heard."""
    delivery_forecast: float | None = None
    """The same share of its next 100 frames."""
    receivers: int = 0
    """How many receivers hear it: its links that are not silent."""
    sole_receiver: str | None = None
    """The receiver that it hangs on, without which it would lose over half of its delivery."""
    senders: int = 0
    """How many senders it has heard."""
    route: list[str] | None = None
    """The path with the fewest expected transmissions, from this node to a sink, both included."""
    etx: float | None = None
    """The expected transmissions along `route`, by PRRs midway between forecast and low end."""
    state: NodeState | None = None
    """`silent`: nobody hears it any more. `down`: it has stopped hearing others. Otherwise as for
    a link, by `delivery`; `good` for a working receiver; null for a sender with no counter."""
    cause: Cause | None = None
    """Why it is not good. A sender with `receiver_down` may itself be in order."""
    quality: float = 1.0
    """For sorting, worst first: -1 if silent or down, else `delivery`, or 1 without one."""


class Curve(Message):
    """The PRR that a link's tree has seen at each level of signal."""

    topic = "curves"
    keys = ("src", "dst")

    src: str
    """The sender."""
    dst: str
    """The receiver."""
    time: float
    """The link's time when the curve was taken, in Unix seconds."""
    signal: Literal["snr", "margin", "lqi", "rssi"]
    """What `levels` measure. `margin` is LoRa's SNR above the floor of the spreading factor."""
    levels: list[float]
    """A window's mean signal, ascending."""
    prr: list[float]
    """The mean PRR at each level."""
    share: list[float]
    """The share of the windows at each level."""


class Blind(Message):
    """A period whose frames never reached motewatch. They count as neither received nor lost."""

    topic = "blind"
    nature = "event"

    id: str
    """The same if the event is sent again."""
    time: float
    """Its start, in Unix seconds by the senders' clocks."""
    until: float
    """Its end."""
    reason: str | None = None
    """Why motewatch was away."""
