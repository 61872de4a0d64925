"""Which queues there are, which one takes a site, and what travels in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate, groupby

from xxhash import xxh3_64_intdigest

from motewatch_services.runtime.batch import Batch, stamps
from motewatch_services.runtime.mqtt import Again, Delivery
from motewatch_services.runtime.store import codec

PROBE_EVERY = 1.0
BUNDLE_BYTES = 2**18
"""Roughly. A worker's prefetch counts bundles, so this is what bounds its memory."""


class Kind(StrEnum):
    """The AMQP type of a message in a job's queue."""

    BUNDLE = "bundle"
    """MQTT messages in their order, each with its time of arrival at the router."""
    AWAY = "away"
    """No router was connected before this, so frames may be missing."""
    PROBE = "nudge"
    """It is empty. A consumer learns that it is the active one only by being sent something."""
    REPUBLISH = "republish"
    """From a former owner, whose last retained messages may have overtaken its successor's."""


@dataclass(frozen=True, slots=True)
class Layout:
    """Every process works this out alike, so none has to ask another.

    >>> layout = Layout("motewatch", 16)
    >>> layout.queue("links", layout.number("farm"))
    'motewatch.links.4'
    """

    prefix: str
    queues: int

    @property
    def session(self) -> str:
        """The routers' MQTT client id."""
        return f"{self.prefix}-router"

    @property
    def inbox(self) -> str:
        """The queue in which the plugin keeps that session's messages."""
        return f"mqtt-subscription-{self.session}qos1"

    @property
    def election(self) -> str:
        """A queue that picks the router: its active consumer is the one that reads the inbox."""
        return f"{self.prefix}.router"

    def queue(self, job: str, number: int) -> str:
        return f"{self.prefix}.{job}.{number}"

    def number(self, site: str) -> int:
        return xxh3_64_intdigest(site.encode()) % self.queues


def priority(worker: str, queue: str) -> int:
    """Rendezvous hashing: a worker that comes or goes moves only the queues that it ranks first."""
    return xxh3_64_intdigest(f"{worker} {queue}".encode()) >> 34


def bundles(deliveries: Sequence[Delivery], prefix: str) -> Iterator[bytes]:
    ends = accumulate(len(delivery.payload) for delivery in deliveries)
    arrivals = iter(stamps(len(deliveries)))
    for _, group in groupby(deliveries, lambda _: next(ends) // BUNDLE_BYTES):
        part = list(group)
        batch = Batch.of(part, [next(arrivals) for _ in part], prefix)
        yield codec.encode(batch.pack() | {"again": [delivery.again for delivery in part]})


def unbundle(body: bytes) -> tuple[list[Delivery], Sequence[float]]:
    """The messages, and their times of arrival."""
    entry = codec.decode(body)
    batch = Batch.unpack(entry)
    fields = zip(batch.topics, batch.payloads, entry["again"], batch.ids, strict=True)
    deliveries = [
        Delivery(topic, payload, again=Again(again), id=number)
        for topic, payload, again, number in fields
    ]
    return deliveries, batch.arrivals
