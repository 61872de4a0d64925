"""Notifications for people, through Apprise. A storm of alerts becomes one message."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from xxhash import xxh3_64_hexdigest

from motewatch.alerts.messages import NETWORK, Severity
from motewatch.alerts.settings import Recipient
from motewatch.errors import Refusal
from motewatch_services.workers.outlets.outlet import Alerts, Outlet, inert

if TYPE_CHECKING:
    from motewatch_services.runtime.store.results import Results

log = logging.getLogger(__name__)

GATHERING = 10.0
"""Seconds for which an alert waits for others that come with it."""
PAUSE = 60.0
"""Seconds between two messages to one recipient, and between tries."""
TITLE_CHARACTERS, BODY_CHARACTERS = 150, 1700
"""A message stays within the 2,000 characters that Discord takes, the least of the chats."""
LINES, LINE_CHARACTERS = 8, 200
"""Of a storm's alerts, so many fit the body."""
SEVERITIES = get_args(Severity)


class Notification(NamedTuple):
    title: str
    body: str
    kind: str = "info"
    """Apprise's word for it: `info`, `success`, `warning` or `failure`."""
    attachment: Path | None = None


class Channel:
    """The service at one recipient's URL."""

    def __init__(self, recipient: Recipient) -> None:
        from apprise import Apprise  # it takes a second to load, and most sites have no use for it

        # Their messages quote URLs, and a URL is often the only credential.
        for library in "apprise", "urllib3":
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)
        self._apprise = Apprise()
        if not self._apprise.add(recipient.url.get_secret_value()):
            raise Refusal("bad setting: alerts.notify: Apprise cannot use one of the URLs")
        self.service = str(self._apprise[0].service_name)

    def send(self, notification: Notification) -> bool:
        """Return whether the service took it."""
        title, body, kind, attachment = notification
        title, body = shorten(inert(title), TITLE_CHARACTERS), inert(body)[:BODY_CHARACTERS]
        # A service that takes no files would drop the whole message for its attachment.
        file = str(attachment) if attachment and self._apprise[0].attachment_support else None
        return bool(self._apprise.notify(body, title, kind, "text", attach=file))


class Notifier(Outlet):
    """Tells one recipient of the alerts that are routed to it, for as long as that takes."""

    page = 10_000

    def __init__(
        self, recipient: Recipient, site: str, serves: Callable[[str], bool], results: Results
    ) -> None:
        self._recipient, self._channel = recipient, Channel(recipient)
        self._due: float | None = None
        self._paused_until, self._failing = 0.0, False
        super().__init__(f"notify/{site}/{name_of(recipient)}", serves, results)

    def is_due(self) -> bool:
        now = time.monotonic()
        self._due = self._due or max(now + GATHERING, self._paused_until)
        return now >= self._due

    def send(self, alerts: Alerts) -> bool:
        taken = True
        if wanted := [alert for alert in alerts.values() if is_routed(alert, self._recipient)]:
            taken = self._channel.send(summary(wanted))
            if not taken and not self._failing:
                log.warning("could not notify through %s; trying again", self._channel.service)
            self._paused_until, self._failing = time.monotonic() + PAUSE, not taken
        self._due = None
        return taken


def name_of(recipient: Recipient) -> str:
    """Tells recipients apart in the store, without holding their secrets."""
    route = recipient.url.get_secret_value(), recipient.severity, recipient.groups
    return xxh3_64_hexdigest(repr(route).encode())


def is_routed(alert: dict[str, Any], recipient: Recipient) -> bool:
    """Nobody is told that an alert was silenced: the operator did that."""
    severe = SEVERITIES.index(alert["severity"]) >= SEVERITIES.index(recipient.severity)
    concerns_all = alert["subject"] == NETWORK or alert["rule"] == "worker_offline"
    in_groups = not recipient.groups or not set(recipient.groups).isdisjoint(alert["groups"])
    news = alert["state"] == "raised" or alert["resolved"]
    return severe and (concerns_all or in_groups) and news


def summary(alerts: Iterable[dict[str, Any]]) -> Notification:
    """One message on the latest state of each alert: open ones first, and the worst of them."""
    latest = list({(alert["site"], alert["alert"]): alert for alert in alerts}.values())
    latest.sort(key=lambda alert: (alert["resolved"], -SEVERITIES.index(alert["severity"])))
    first, sites = latest[0], sorted({alert["site"] for alert in latest})
    kind = "success" if first["resolved"] else first["severity"].replace("critical", "failure")
    if len(latest) == 1:
        headline = "resolved" if first["resolved"] else first["severity"]
        lines = [first["message"], *([] if first["resolved"] else [first["advice"]])]
    else:
        resolved = sum(alert["resolved"] for alert in latest)
        counts = {"raised": len(latest) - resolved, "resolved": resolved}
        headline = "alerts: " + ", ".join(f"{n:,} {word}" for word, n in counts.items() if n)
        lines = [_line(alert, with_site=len(sites) > 1) for alert in latest[:LINES]]
        lines += [f"And {len(latest) - LINES:,} more."] * (len(latest) > LINES)
    return Notification(f"motewatch {headline} ({', '.join(sites)})", "\n".join(lines), kind)


def _line(alert: dict[str, Any], with_site: bool) -> str:
    state = "Resolved" if alert["resolved"] else alert["severity"].capitalize()
    where = f" at {alert['site']}" * with_site
    return shorten(f"{state}{where}: {alert['message']}", LINE_CHARACTERS)
