"""What every long-running process does: report its status, and stop when it is asked to."""

import signal
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from pydantic import ValidationError

from motewatch.messages.outputs import Status
from motewatch_services.runtime.mqtt import Connection, Delivery
from motewatch_services.settings import Settings

HEARTBEAT = 10.0
"""Seconds between status messages when nothing has changed."""
LONG_RUNNING = (
    "links",
    "outliers",
    "positions",
    "fusion",
    "alerts",
    "router",
    "bridge",
    "homeassistant",
)


class Service:
    """A named service's connection to our broker, with its retained status and last will."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        filters: Mapping[str, int] | None = None,
        session: str | None = None,
        report_gaps: bool = False,
    ) -> None:
        self.name, self._topic = name, settings.topics.status(name)
        if settings.rabbit and filters and settings.topics.every("status") in filters:
            # RabbitMQ sends a retained message only to a subscription with no wildcard.
            filters = {**filters, **dict.fromkeys(map(settings.topics.status, LONG_RUNNING), 0)}
        self.filters = dict(filters or {})
        will = self._topic, offline(name)
        self.broker = Connection(settings.address, filters, session, will, report_gaps)
        self._reported: tuple[float, int, object] = (0.0, 0, None)

    def report(self, **figures: float | str | None) -> None:
        """Call often: it says `online` after each connect, then at most once a second."""
        reported_at, connection, last_figures = self._reported
        now = time.monotonic()
        due = now - reported_at >= (HEARTBEAT if figures == last_figures else 1.0)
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


def read_statuses(deliveries: Iterable[Delivery]) -> dict[str, Status]:
    """The latest status of each service among these messages."""
    statuses = {}
    for delivery in deliveries:
        with suppress(ValidationError):
            status = Status.model_validate_json(delivery.payload)
            statuses[status.service] = status
    return statuses


class _StopRequest(threading.Event):
    """An event that is also a signal handler."""

    def __init__(self) -> None:
        super().__init__()
        self.wakers: list[Callable[[], None]] = []

    def set(self) -> None:
        super().set()
        for wake in self.wakers:
            wake()

    def __call__(self, *_: object) -> None:
        # From another thread: a handler may interrupt the very `wait` that holds the event's lock.
        threading.Thread(target=self.set, daemon=True).start()


def stop_signal(wake: Callable[[], None] = lambda: None) -> threading.Event:
    """The event that SIGINT and SIGTERM set. Setting it also calls `wake`.

    Services that run in threads share the event that the main thread has made.
    """
    stop = signal.getsignal(signal.SIGTERM)
    if threading.current_thread() is threading.main_thread() or not isinstance(stop, _StopRequest):
        stop = _StopRequest()
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
    stop.wakers.append(wake)
    return stop
