"""Whether the private broker works, and what the services last told it."""

import logging
import secrets
import time
from contextlib import closing

from motewatch.messages.outputs import Status
from motewatch_services.runtime.mqtt import Connection, Delivery
from motewatch_services.runtime.service import read_statuses
from motewatch_services.settings import Settings
from motewatch_services.stack.supervisor import Child, stop

log = logging.getLogger(__name__)

TIMEOUT = 5.0
PROBE_EVERY = 5.0
"""Seconds between round trips through the private broker."""
FAILED_PROBES = 3
"""So many failures in a row mean that the broker is stuck, and not merely busy."""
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
    """Stops a broker that lives but no longer works, so that the supervisor starts it again."""

    def __init__(self, broker: Child, settings: Settings) -> None:
        self._broker, self._settings = broker, settings
        self._probed = self._answered = time.monotonic()
        self._failures = 0

    def check(self) -> None:
        """Call often."""
        now, started = time.monotonic(), self._broker.started
        starting = self._answered < started and now - started < BROKER_START_SECONDS
        if not self._broker.alive or not (starting or now - self._probed >= PROBE_EVERY):
            return
        if round_trip(self._settings) is not None:
            self._answered, self._failures = now, 0
        else:
            self._failures = 0 if starting else self._failures + 1
        self._probed = time.monotonic()
        if self._failures >= FAILED_PROBES:
            log.warning("the broker no longer passes messages on")
            stop([self._broker])
