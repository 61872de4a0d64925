"""Posting alerts to a webhook, straight from the store, so that a crash loses none."""

from __future__ import annotations

import json
import logging
import threading
import time
from base64 import b64encode
from http import HTTPStatus
from http.client import HTTPException
from typing import TYPE_CHECKING
from urllib import request
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from motewatch.alerts.messages import Alert
from motewatch_services.settings import Settings

if TYPE_CHECKING:  # it loads polars, and the gateway imports this module
    from motewatch_services.runtime.store.results import Record, Results

log = logging.getLogger(__name__)

PAGE = 100
"""Stored events that one thread is given to post."""
TIMEOUT = 10.0
"""Seconds that a receiver has to answer."""
FIRST_BACK_OFF, LONGEST_BACK_OFF = 0.5, 60.0
REFUSALS = 5
"""Then an alert that the receiver will not take is passed over, for it holds up the others."""
TRY_LATER = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)
"""Client errors that are no refusal."""


class Webhooks:
    """The common webhook, and those of the sites that have their own. None waits for another."""

    def __init__(self, settings: Settings, results: Results) -> None:
        common = settings.alerts.webhook
        urls = {site: settings.site(site).alerts.webhook for site in settings.sites}
        self._own = {site for site, url in urls.items() if url != common}
        self._hooks = [Webhook(common, None, self._own, results)]
        self._hooks += [Webhook(urls[site], site, self._own, results) for site in self._own]

    def turn(self) -> None:
        for hook in self._hooks:
            hook.turn()


class Webhook:
    """Posts one site's alerts in order, or with no `site` those of all but the `others`.

    The store is read and marked in the runner's thread. Another thread posts a page at a time,
    and after a crash it may post again what had not been marked.
    """

    def __init__(
        self, url: SecretStr | None, site: str | None, others: set[str], results: Results
    ) -> None:
        self._url, self._site, self._others, self._results = url, site, others, results
        self._name = "webhook" if site is None else f"webhook/{site}"
        # The mark is the next position to post, or 0 while there is no URL: a webhook that is
        # newly set gets no old alerts.
        newest = results.newest_event
        self._marked = min(results.marks[self._name] or newest + 1, newest + 1) if url else 0
        results.mark(self._name, self._marked)
        self._next, self._seen = self._marked, 0
        self._poster: threading.Thread | None = None

    def turn(self) -> None:
        if not self._url:
            return
        busy = self._poster is not None and self._poster.is_alive()
        if (position := self._next) != self._marked:
            self._results.mark(self._name, position)
            self._marked = position
        if busy or self._seen == self._results.newest_event:
            return
        page = self._results.events_after(position - 1, PAGE)
        if len(page) < PAGE:
            self._seen = self._results.newest_event
        if page:
            self._poster = threading.Thread(target=self._send, args=(self._url, page), daemon=True)
            self._poster.start()

    def _send(self, url: SecretStr, page: list[tuple[int, Record]]) -> None:
        for position, record in page:
            ours = record.site == self._site if self._site else record.site not in self._others
            if ours and record.topic == Alert.topic:
                deliver(url, record)
            self._next = position + 1


def deliver(url: SecretStr, record: Record) -> None:
    """Post until it is taken, however long the receiver is away, or is refused for good."""
    alert = {"site": record.site, **json.loads(record.body)}
    back_off, refusals, told = FIRST_BACK_OFF, 0, None
    while True:
        try:
            status = _post(url, alert)
            trouble = f"it answered {status}"
        except (OSError, HTTPException, ValueError) as error:
            # An error's own text may quote the URL, which is often the only credential.
            status, trouble = 503, type(getattr(error, "reason", error)).__name__
        if 200 <= status < 300:
            return
        refusals += status < 500 and status not in TRY_LATER
        if refusals == REFUSALS:
            log.error("the webhook refused alert %s (%s); passing over it", alert["id"], trouble)
            return
        if trouble != told:
            log.warning("could not post to the webhook (%s); trying again", trouble)
        time.sleep(back_off)
        back_off, told = min(2 * back_off, LONGEST_BACK_OFF), trouble


def _post(url: SecretStr, alert: dict[str, str]) -> int:
    parts = urlsplit(url.get_secret_value())
    login, _, host = parts.netloc.rpartition("@")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "motewatch",
        "Idempotency-Key": alert["id"],
    }
    if login:
        pair = unquote(login if ":" in login else f"{login}:")
        headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    # Only these handlers, so that no redirect is followed and every status comes back as it is.
    opener = request.OpenerDirector()
    for handler in request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler():
        opener.add_handler(handler)
    target = parts._replace(netloc=host).geturl()
    posting = request.Request(target, json.dumps(alert).encode(), headers)
    with opener.open(posting, timeout=TIMEOUT) as response:
        return int(response.status)
