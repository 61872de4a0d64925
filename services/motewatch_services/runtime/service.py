"""What every long-running process does: report its status, and stop when it is asked to."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping

from pydantic import ValidationError

from motewatch.messages.outputs import Status
from motewatch_services import workers
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.settings import Settings

HEARTBEAT = 10.0
"""Seconds between status messages when nothing has changed."""
SUPERVISED = "MOTEWATCH_SUPERVISED"
LASTING = (*workers.NAMES, "router", "bridge", "homeassistant")


class Service:
    """A named service's connection to our broker, with its retained status and last will."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        filters: Mapping[str, int] | None = None,
        session: str | None = None,
    ) -> None:
        self.name, self._topic = name, settings.topics.status(name)
        if settings.rabbit and filters and settings.topics.every("status") in filters:
            # RabbitMQ sends a retained message only to a subscription with no wildcard.
            filters = {**filters, **dict.fromkeys(map(settings.topics.status, LASTING), 0)}
        self.filters = dict(filters or {})
        self.broker = Connection(settings.address, filters, session, (self._topic, offline(name)))
        self._reported: tuple[float, int, object] = (0.0, 0, None)

    def report(self, **figures: float | str | None) -> None:
        """Call often: it says `online` after each connect, then at most once a second."""
        then, connection, said = self._reported
        now = time.monotonic()
        due = now - then >= (HEARTBEAT if figures == said else 1.0)
        if self.broker.ready and (due or connection != self.broker.connections):
            status = {"service": self.name, "state": "online", "time": time.time(), **figures}
            payload = Status.model_validate(status).model_dump_json().encode()
            self.broker.publish(self._topic, payload, retain=True)
            self._reported = now, self.broker.connections, figures


def offline(service: str) -> bytes:
    return Status(service=service, state="offline").model_dump_json().encode()


def is_online(status: bytes) -> bool:
    """False also for what is no status at all."""
    try:
        return Status.model_validate_json(status).state == "online"
    except ValidationError:
        return False


def stop_signal(wake: Callable[[], None] = lambda: None) -> threading.Event:
    """An event that SIGINT and SIGTERM set, and the death of a supervising `run`."""
    stop = threading.Event()

    def tell() -> None:
        stop.set()
        wake()

    def ask(*_: object) -> None:
        # From another thread: a handler may interrupt the very `wait` that holds the event's lock.
        threading.Thread(target=tell, daemon=True).start()

    def outlive_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # the supervisor holds the other end, and never writes
        ask()
        time.sleep(10)
        os._exit(1)

    signal.signal(signal.SIGINT, ask)
    signal.signal(signal.SIGTERM, ask)
    if os.environ.get(SUPERVISED):
        threading.Thread(target=outlive_parent, daemon=True).start()
    return stop
