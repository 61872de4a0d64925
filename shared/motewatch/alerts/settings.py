"""The settings of the alerts job."""

import re
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, model_validator

from motewatch.alerts.messages import Rule, Severity
from motewatch.settings import Section


class Limit(Section):
    """Values of one attribute that raise `value_limit`."""

    attribute: str = Field(min_length=1)
    """Its name in the readings."""
    above: float | None = None
    """A higher value raises the alert."""
    below: float | None = None
    """A lower value raises the alert."""
    margin: float | None = Field(default=None, ge=0)
    """How far back a value must come to clear it. Without it, `above = 1500` clears at 1425,
    which is 5 % back, or after ten readings in a row of 1500 or less."""
    nodes: tuple[str, ...] = ()
    """The nodes that it holds for; all of them if empty."""

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("a limit needs above or below")
        if self.above is not None and self.below is not None and self.below >= self.above:
            raise ValueError(f"below ({self.below}) must be less than above ({self.above})")
        return self


class Recipient(Section):
    """Somewhere to send notifications."""

    url: SecretStr
    """An Apprise URL, such as `ntfys://ntfy.example/alerts`."""
    severity: Severity = "warning"
    """The least severity that is sent there."""
    groups: tuple[str, ...] = ()
    """Send only the incidents that affect these groups, the whole network or motewatch itself."""
    report: Literal["weekly", "monthly"] | None = None
    """`weekly` or `monthly` also sends the report on each week or month that ends, by UTC."""


class AlertSettings(Section):
    """Which alerts are raised, and where they go."""

    off: tuple[Rule, ...] = ()
    """Rules that raise nothing."""
    muted: tuple[str, ...] = ()
    """Nodes and services that raise nothing."""
    delivery: float = Field(default=0.8, gt=0, le=1)
    """A node's delivery below this share is degraded. It has recovered a quarter of the way back
    to 1: at 0.85 for the default."""
    forecast: bool = True
    """Whether a forecast below `delivery` is enough."""
    limits: tuple[Limit, ...] = ()
    """Limits on the values of readings."""
    battery: dict[str, float] = Field(default={"battery": 15, "battery_level": 15, "voltage": 2.4})
    """By attribute, the level below which a battery is low."""
    abruptness: float = Field(default=3, ge=0)
    """A shared event must be this many times the span of the readings before it."""
    moved_m: float = Field(default=2, gt=0)
    """The least metres that count as a move. It takes more where positions are less certain."""
    still: float = Field(default=3600, ge=0)
    """Seconds for which a node that has been seen to move must rest to count as still again."""
    notice: float = Field(default=600, gt=0, le=30 * 86_400)
    """Seconds after which a shared event, or a move that has ended, is cleared."""
    offline: float = Field(default=30, ge=0, le=86_400)
    """Seconds for which a service may be offline, as it is during a restart."""
    max_age: float = Field(default=600, gt=0)
    """Results that arrive more seconds than this after their own time raise no alert by
    themselves."""
    webhook: SecretStr | None = None
    """An http or https URL to which each raising and clearing is posted; none if empty."""
    notify: tuple[Recipient, ...] = ()
    """Where notifications go: phones, chats and mailboxes."""

    @model_validator(mode="after")
    def _posts_by_http(self) -> Self:
        # Checked here, since an error on the field itself would quote the secret.
        if self.webhook and not _is_http_url(self.webhook.get_secret_value()):
            raise ValueError("webhook must be an http:// or https:// URL, in ASCII without spaces")
        return self


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(re.fullmatch("https?://[!-~]+", url) and parts.hostname and parts.port != 0)
    except ValueError:
        return False
