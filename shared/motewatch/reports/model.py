"""A report, as its JSON has it. Times are Unix seconds, and shares run from 0 to 1."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from motewatch.alerts.messages import Rule, Severity

DEFAULT_TARGET = 0.95

Status = Literal["silent", "missed", "met", "unknown", "retired"]
Interval = tuple[float, float]


class _Part(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class _Named(_Part):
    node: str
    name: str | None

    @property
    def label(self) -> str:
        return self.name or self.node


class Device(_Named):
    """A node that sends."""

    group: str | None
    status: Status
    """`silent` if it is so at the span's end. Otherwise whether `availability` met the target."""
    availability: float | None
    """The lower of `delivery` and `uptime`, since a counter cannot show that a device has died."""
    sent: int | None
    """Its frames by its counter, up to the last that was heard. Null without a counter."""
    received: int
    delivery: float | None
    """The share of `sent` that any receiver got."""
    delivery_before: float | None
    """The same for the span before, which is as long."""
    uptime: float | None
    """The share of the time in which it was not silent."""
    silent_since: float | None
    airtime: float | None
    """Seconds on the air, of the frames received."""
    readings: int
    """Its values, of all attributes."""
    outliers: int
    """Those that were flagged."""
    silences: list[Interval]
    delivery_by_period: list[float | None]
    """One for each of the report's `periods`."""
    delivery_without: dict[str, float]
    """By receiver, what `delivery` would have been without it, where that is less."""


class Total(_Part):
    """Several devices together."""

    devices: int
    """Without the retired ones."""
    met: int
    silent: int
    availability: float | None
    """The mean of theirs."""
    sent: int | None
    received: int
    delivery: float | None
    """Over all the frames of those that have a counter."""
    delivery_before: float | None


class Group(Total):
    group: str | None
    """Null for the devices that are in none."""


class Dependant(_Named):
    """A device that would miss the target for want of one receiver."""

    delivery: float
    delivery_without: float


class Receiver(_Named):
    """A gateway, or any other node that hears others."""

    uptime: float | None
    """The share of the time in which it was not down."""
    down_since: float | None
    """Set if it is down at the span's end."""
    outages: list[Interval]
    frames: int
    frames_before: int | None
    load_change: float | None
    """0.1 is a tenth more frames an hour than in the span before."""
    senders: int
    signal_change: float | None
    """The dB by which it heard the same senders better at the span's end than around its start."""
    dependants: list[Dependant]
    """Worst first."""


class ListedIncident(_Part):
    id: str
    subject: str
    """A node's id, or `network`."""
    name: str | None
    rule: Rule
    severity: Severity
    since: float
    """It may lie before the span."""
    until: float | None
    """Null while it is open."""
    duration: float
    """In seconds; so far, if it is open."""
    message: str
    advice: str | None


class ListedBattery(_Named):
    """A battery as it was last reported, whatever the span."""

    group: str | None
    level: float
    """Per cent."""
    days_left: float | None
    """By its trend, from the site's latest message. It is 0 if it should be flat by then."""
    low: bool


class Period(_Part):
    """The frames of all devices in one part of the span."""

    start: float
    sent: int | None
    received: int
    delivery: float | None


class Report(_Part):
    site: str
    only_groups: list[str]
    """The groups that it was asked for; empty for the whole site."""
    since: float
    until: float
    target: float
    summary: list[str] = []
    """The main findings, as sentences."""
    totals: Total
    passers_by: int
    """How many senders are left out, because they had no name or counter and did not stay."""
    nodes: list[Device]
    """Worst first."""
    groups: list[Group]
    """Worst first."""
    receivers: list[Receiver]
    """By uptime, worst first."""
    incidents: list[ListedIncident]
    """All that overlap the span, oldest first."""
    batteries: list[ListedBattery]
    """In the order in which to replace them."""
    period: int
    """The seconds in each of `periods`."""
    periods: list[Period]
