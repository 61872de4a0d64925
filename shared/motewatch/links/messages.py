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
    last_hop: bool = False
    """True if the signal figures are only those of the last hop on the way to `dst`."""
    used: bool | None = None
    """Whether it carries traffic that matters: it is the sender's next hop or best link, or the
    sender depends on it. A link that was used when one of its ends failed stays so."""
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

    node: str
    """Its id."""
    time: float
    """When it was last heard or last heard another, in Unix seconds."""
    name: str | None = None
    """What its network or the operator calls it."""
    group: str | None = None
    """What lists and reports file it under."""
    profile: str | None = None
    """Its make or model."""
    retired: bool = False
    """True if it has been taken out of service. It then has no `state`."""
    passer_by: bool = False
    """True for a sender with no name or counter that has been known for under two hours."""
    online: bool | None = None
    """What its network says of it."""
    role: Literal["sender", "receiver", "both"] | None = None
    """What it has been seen to do. Null for a node that is known only from `devices`."""
    first_heard: float | None = None
    """When it was first heard or first heard another, in Unix seconds."""
    last_heard: float | None = None
    """When any receiver last heard it, in Unix seconds."""
    pace: float | None = None
    """Its usual seconds between frames; for one that only receives, between those it hears."""
    received: int = 0
    """Its distinct frames that any receiver has heard."""
    lost: int | None = None
    """Its frames that none heard. Null without a counter."""
    frames: int = 0
    """How many frames `delivery` is counted over: the window, or fewer at first."""
    delivery: float | None = None
    """The share of its last 100 frames that any receiver heard. Null while it is silent."""
    delivery_forecast: float | None = None
    """The same share of its next 100 frames."""
    receivers: int = 0
    """How many receivers hear it: its links that are not silent."""
    sole_receiver: str | None = None
    """The receiver that it hangs on, without which it would lose over half of its delivery."""
    senders: int = 0
    """How many senders it has heard."""
    dependants: list[str] | None = None
    """For a receiver, the senders whose delivery would be below 95 % without it; at most 1,000."""
    sf: int | None = None
    """LoRa's spreading factor in its latest frame."""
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
