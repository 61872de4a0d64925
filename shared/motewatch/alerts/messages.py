"""What the alerts job publishes."""

from typing import Literal

from pydantic import Field

from motewatch.messages.outputs import Message

Rule = Literal[
    "network_silent",
    "receiver_down",
    "receiver_degraded",
    "area_degraded",
    "node_silent",
    "delivery_degraded",
    "rejoin_loop",
    "sends_too_often",
    "high_spreading_factor",
    "sensor_faulty",
    "shared_event",
    "value_limit",
    "battery_low",
    "node_moved",
    "worker_offline",
]
Severity = Literal["info", "warning", "critical"]
"""In rising order. `info` is advice and real events: it is listed, and wakes nobody."""
Silenced = Literal["muted", "snoozed", "maintenance"]

NETWORK = "network"
"""The subject of an incident that concerns the whole site."""


class _Description(Message):
    subject: str
    """A node's id. For `worker_offline` a service, and for `network_silent` the word `network`."""
    name: str | None = None
    """The subject's name."""
    group: str | None = None
    """The subject's group."""
    groups: list[str] = Field(default_factory=list)
    """The groups of the subject and of the nodes that it affects."""
    rule: Rule
    """What kind of trouble it is."""
    detail: str | None = None
    """The attribute or the limit, for rules that can hold several times for one subject."""
    severity: Severity = "warning"
    """`info` is advice and real events: it is listed, and wakes nobody."""
    message: str
    """One sentence for a person."""
    advice: str | None = None
    """What to do about it."""
    cause: str | None = None
    """A link's `cause`, or the `kind` of a sensor's fault."""
    nodes: list[str] | None = None
    """The first 100 of the nodes that it affects."""
    affected: int = 0
    """How many nodes it affects in all, beside its subject."""
    acknowledged: bool = False
    """True once an operator has said that it is being seen to."""


class Incident(_Description):
    """One trouble from its start to its end. It is sent again, with its `id`, when it changes."""

    topic = "incidents"
    nature = "event"
    revised = True

    id: str
    """Derived from the rule, the subject and the start."""
    time: float
    """The same as `since`."""
    state: Literal["open", "closed"]
    """`open` until it has an `until`."""
    since: float
    """When the trouble began, in Unix seconds by the site's clock."""
    detected: float
    """When there was enough evidence to report it."""
    until: float | None = None
    """When it ended."""
    duration: float | None = None
    """Seconds from `since` to `until`."""
    silenced: Silenced | None = None
    """Why it raises no alert."""
    snoozed_until: float | None = None
    """When a snoozed incident raises its alert again."""


class _Alert(_Description):
    alert: str
    """The same in an alert's raising, its open state and its clearing."""
    incident: str | None = None
    """The `id` of its incident."""
    time: float
    """When it was raised, or in a clearing when that was: Unix seconds by the site's clock."""


class Alert(_Alert):
    """An alert was raised or cleared."""

    topic = "alerts"
    nature = "event"

    id: str
    """Differs between a raising and its clearing, and is the same if either is sent again."""
    state: Literal["raised", "cleared"]
    """Each alert is raised once and cleared once."""
    since: float
    """When it was raised."""
    resolved: bool = False
    """True in a clearing if the trouble has ended, and false if it was only silenced."""


class OpenAlert(_Alert):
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


class MaintenanceWindow(Message):
    """A span, present or still to come, in which a node, a group or the site raises no alerts."""

    topic = "maintenance-windows"
    keys = ("scope", "target")

    scope: Literal["node", "group", "site"]
    """What it covers."""
    target: str | None = None
    """The node or the group."""
    time: float
    """Its start, in Unix seconds."""
    until: float
    """Its end."""
