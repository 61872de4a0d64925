"""Sending a recipient the report on each week or month that ends."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from motewatch.alerts.settings import Recipient
from motewatch.errors import Refusal
from motewatch_services.runtime.store.readers import Reading
from motewatch_services.workers.outlets.notifications import (
    Channel,
    Notification,
    name_of,
)

if TYPE_CHECKING:
    from motewatch_services.runtime.store.results import Results

log = logging.getLogger(__name__)

GRACE = 3600.0
"""Seconds after a span's end, in which slow devices show what they lost of it."""
RETRY = 600.0
"""Seconds between tries. A report is in no hurry, and costs a second to make."""


def last_span(every: str, now: float) -> tuple[int, int]:
    """The latest week from Monday, or calendar month, that ended at least `GRACE` ago, by UTC.

    >>> noon = datetime(2027, 3, 10, 12, tzinfo=UTC).timestamp()
    >>> for every in "weekly", "monthly":
    ...     print(*(datetime.fromtimestamp(end, UTC).date() for end in last_span(every, noon)))
    2027-03-01 2027-03-08
    2027-02-01 2027-03-01
    """
    today = datetime.fromtimestamp((now - GRACE) // 86_400 * 86_400, UTC)
    if every == "weekly":
        until = today - timedelta(days=today.weekday())
        since = until - timedelta(weeks=1)
    else:
        until = today.replace(day=1)
        since = (until - timedelta(days=1)).replace(day=1)
    return int(since.timestamp()), int(until.timestamp())


class ReportSender:
    """Its mark in the store is the end of the last span sent, so a restart skips or repeats none.

    A recipient that is new gets its first report when the present span ends.
    """

    def __init__(
        self,
        recipient: Recipient,
        site: str,
        serves: Callable[[str], bool],
        results: Results,
        reading: Reading,
    ) -> None:
        self._recipient, self._channel = recipient, Channel(recipient)
        self._serves, self._results, self._reading = serves, results, reading
        self._mark = f"report/{site}/{name_of(recipient)}"
        self._sent_until = self._marked = results.marks[self._mark] or self._span()[1]
        results.mark(self._mark, self._marked)
        self._sender: threading.Thread | None = None

    def turn(self, sites: Collection[str]) -> None:
        busy = self._sender is not None and self._sender.is_alive()
        if (sent_until := self._sent_until) != self._marked:
            self._results.mark(self._mark, sent_until)
            self._marked = sent_until
        since, until = self._span()
        if not busy and until > sent_until:
            work = list(filter(self._serves, sites)), since, until
            self._sender = threading.Thread(target=self._send_all, args=work, daemon=True)
            self._sender.start()

    def _span(self) -> tuple[int, int]:
        return last_span(str(self._recipient.report), time.time())

    def _send_all(self, sites: list[str], since: int, until: int) -> None:
        for site in sites:
            while not self._send(site, since, until):
                log.warning("could not send a report through %s", self._channel.service)
                time.sleep(RETRY)
        self._sent_until = until

    def _send(self, site: str, since: int, until: int) -> bool:
        # These load polars, which the gateway does without until a report is asked for.
        from motewatch.reports.builder import build
        from motewatch_services.reporting.forms import render
        from motewatch_services.reporting.stored import StoredHistory

        try:
            history = StoredHistory(self._reading, site)
            report = build(history, site, since, until, groups=self._recipient.groups)
        except Refusal as refusal:
            log.warning("could not make a report on site %r: %s", site, refusal)
            return False
        if not report.nodes:
            return True
        with TemporaryDirectory() as folder:
            page = Path(folder, f"report-{datetime.fromtimestamp(since, UTC):%Y-%m-%d}.html")
            page.write_text(render(report, "html"), "utf-8")
            body = "\n".join(report.summary)
            title = f"motewatch {self._recipient.report} report ({site})"
            return self._channel.send(Notification(title, body, attachment=page))
