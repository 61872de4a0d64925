"""What the runner needs from a broker and a store, on one machine or on many."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from motewatch_services.runtime.mqtt import Connection, Delivery
from motewatch_services.runtime.store.base import Sql


class QueueLost(Exception):
    """Another worker has the queue now, or its store is away. Its shard must be dropped."""


@dataclass(slots=True)
class Parcel:
    """What one queue has for us. It may be empty, and so only tell that the queue is ours."""

    queue: int
    deliveries: list[Delivery]
    acknowledge: Callable[[], None]
    arrivals: list[float] | None = None
    """When each reached the router of a cluster."""
    republish: bool = False
    """Whether every retained message must be sent again."""


@dataclass(slots=True)
class Counts:
    messages: int = 0
    rows: int = 0
    rejected: int = 0


class Transport(Protocol):
    broker: Connection
    """Where results are published."""
    exclusive: tuple[int, ...]
    """The queues that can never be another worker's."""

    @property
    def listening(self) -> bool:
        """Whether a site that we do not hear from is in fact quiet."""

    @property
    def drained(self) -> bool:
        """Whether the latest `receive` left nothing waiting."""

    def connect(self) -> None: ...

    def receive(self, timeout: float) -> list[Parcel]: ...

    def queue_of(self, site: str) -> int: ...

    def claim(self, queue: int) -> Sql:
        """The store of a queue that is `exclusive`, or that a parcel has just come from."""

    def holds(self, queue: int) -> bool:
        """False once a claim is known to have lapsed."""

    def release(self, queue: int) -> None:
        """After `QueueLost`. An unacknowledged parcel comes again if the queue is ours."""

    def report(self, counts: Counts, lag: float) -> None:
        """Call often, with this process's figures."""

    def close(self) -> None: ...
