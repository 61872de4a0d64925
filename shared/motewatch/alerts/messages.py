"""What the alerts job publishes."""

from typing import Literal

from motewatch.messages.outputs import Message

Rule = Literal[
    "delivery_degraded",
    "node_silent",
    "receiver_down",
    "network_silent",
    "sensor_faulty",
    "shared_event",
    "value_limit",
    "battery_low",
    "node_moved",
    "worker_offline",
]


class _Told(Message):
    alert: str
    """The same in an alert's raising, its open state and its clearing."""
    time: float
    """When it was raised, or in a clearing when that was: Unix seconds by the site's clock."""
    subject: str
    """A node's id. For `worker_offline` a service, and for `network_silent` the word `network`."""
    rule: Rule
    """The rule that raised it."""
    detail: str | None = None
    """The attribute or the limit, for rules that can raise several alerts on one subject."""
    message: str
    """One sentence for a person."""
    cause: str | None = None
    """A link's `cause`, or the `kind` of a sensor's fault."""
    nodes: list[str] | None = None
    """The nodes concerned, for `shared_event` and `network_silent`; the first 100 of them."""


class Alert(_Told):
    """An alert was raised or cleared."""

    topic = "alerts"
    nature = "event"

    id: str
    """Differs between a raising and its clearing, and is the same if either is sent again."""
    state: Literal["raised", "cleared"]
    """Each alert is raised once and cleared once."""
    since: float
    """When it was raised."""


class OpenAlert(_Told):
    """An alert that has been raised and not yet cleared."""

    topic = "open-alerts"
    keys = ("subject", "rule", "detail")


class Muted(Message):
    """A node that `devices` has muted or retired, for as long as it is either."""

    topic = "muted"
    keys = ("node",)

    node: str
    """Its id."""
    time: float
    """When that was last changed, in Unix seconds."""
    muted: bool
    """True while it raises no alerts."""
    retired: bool
    """True once it is out of service, which also raises none."""
