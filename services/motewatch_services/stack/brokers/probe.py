"""Whether the private broker works, and what the services last told it."""

import secrets
import time
from contextlib import closing

from motewatch.messages.outputs import Status
from motewatch_services.runtime.mqtt import Connection, Delivery
from motewatch_services.runtime.service import read_statuses
from motewatch_services.settings import Settings

TIMEOUT = 5.0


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
