"""Whether the private broker works, and what the services last told it."""

import logging
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from math import inf

from motewatch.messages.outputs import Status
from motewatch_services.runtime.mqtt import Connection, Delivery
from motewatch_services.runtime.service import read_statuses
from motewatch_services.settings import Settings
from motewatch_services.stack.supervisor import Child, stop

log = logging.getLogger(__name__)

TIMEOUT = 5.0
PROBE_EVERY = 2.0
"""Seconds between round trips through the private broker."""
STUCK_SECONDS = 15.0
"""A broker that fails every round trip for this long is stuck, and not merely busy."""
BROKER_START_SECONDS = 120.0
"""How long a broker may take to load its saved queues before it first answers."""


def round_trip(settings: Settings) -> dict[str, Status] | None:
    """Connect afresh, publish, and wait to get that message back. None if any of it fails.

    Otherwise it returns the services' retained statuses, which arrive on the way.
    """
    echo = f"$motewatch/probe/{secrets.token_hex(4)}"  # the $ hides it from subscribers to #
    filters = {settings.topics.every("status"): 0, echo: 0}
    deadline, sent = time.monotonic() + TIMEOUT, False
    received: list[Delivery] = []
    with closing(Connection(settings.address, filters)) as broker:
        while not broker.trouble and time.monotonic() < deadline:
            if broker.ready and not sent:
                broker.publish(echo, b"", qos=0)
                sent = True
            received += broker.receive(0.2)
            if any(delivery.topic == echo for delivery in received):
                return read_statuses(received)
    return None


class Watchdog:
    """Stops a broker that lives but no longer works, so that the supervisor starts it again.

    While the broker works, `on_statuses` is given those that each round trip brings.
    """

    def __init__(
        self,
        broker: Child,
        settings: Settings,
        on_statuses: Callable[[Mapping[str, Status]], None] = lambda _: None,
    ) -> None:
        self.broker, self._settings, self._on_statuses = broker, settings, on_statuses
        self._probed = self._answered = -inf
        self._failing_since = inf

    @property
    def has_answered(self) -> bool:
        """Whether a round trip has worked since the broker was last started."""
        return self._answered > self.broker.started

    def check(self) -> None:
        """Call often."""
        now = time.monotonic()
        starting = not self.has_answered and now - self.broker.started < BROKER_START_SECONDS
        if not self.broker.alive or not (starting or now - self._probed >= PROBE_EVERY):
            return
        statuses = round_trip(self._settings)
        self._probed = time.monotonic()
        self._failing_since = min(now, self._failing_since)
        if statuses is not None:
            self._answered, self._failing_since = self._probed, inf
            self._on_statuses(statuses)
        elif starting:
            self._failing_since = inf
        elif now - self._failing_since >= STUCK_SECONDS:
            log.warning("the broker no longer passes messages on")
            stop([self.broker])
