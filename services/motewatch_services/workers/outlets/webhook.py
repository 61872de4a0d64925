"""Posting each raising and clearing to a webhook, as JSON."""

from __future__ import annotations

import json
import logging
import time
from base64 import b64encode
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException
from typing import TYPE_CHECKING, Any
from urllib import request
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from motewatch_services.workers.outlets.outlet import Alerts, Outlet, inert

if TYPE_CHECKING:
    from motewatch_services.runtime.store.results import Results

log = logging.getLogger(__name__)

TIMEOUT = 10.0
"""Seconds that a receiver has to answer."""
FIRST_BACK_OFF, LONGEST_BACK_OFF = 0.5, 60.0
"""Seconds between tries, doubling from the one to the other."""
REFUSALS = 5
"""Then an alert that the receiver will not take is passed over, for it holds up the others."""
TRY_LATER = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)
"""Client errors that are no refusal."""


class Webhook(Outlet):
    """Posts alerts one by one. Slack shows a body's `text`, and Discord its `content`."""

    page = 100

    def __init__(
        self, url: SecretStr, mark: str, serves: Callable[[str], bool], results: Results
    ) -> None:
        super().__init__(mark, serves, results)
        self._url = url

    def send(self, alerts: Alerts) -> bool:
        for position, alert in alerts.items():
            text = inert(alert["message"])
            deliver(self._url, alert | {"text": text, "content": text})
            self.position = position + 1
        return True


def deliver(url: SecretStr, alert: dict[str, Any]) -> None:
    """Post until it is taken, however long the receiver is away, or is refused for good."""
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
