"""A worker's transport on one machine: a persistent MQTT session, and its own SQLite file."""

import secrets
from contextlib import ExitStack

from motewatch.messages.inputs import INPUTS
from motewatch.messages.topics import DEMO_SITE, Topics
from motewatch_services.runtime.job import Job
from motewatch_services.runtime.mqtt import GAP
from motewatch_services.runtime.service import Service
from motewatch_services.runtime.shard.steps import route
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.marks import Marks
from motewatch_services.runtime.transport import Counts, Parcel
from motewatch_services.settings import Settings

LINGER = 0.025
"""A batch has a fixed cost of a millisecond or two, so a trickle is gathered for this long."""
MEASUREMENTS = ("packets", "readings", "ranges", "scans", "away", "reset")
"""A retained message of these kinds is an old one that every subscription would bring again."""


class Single:
    """A `Transport` with one queue, which holds every site."""

    exclusive: tuple[int, ...] = (0,)

    def __init__(self, job: Job, settings: Settings) -> None:
        self._topics = topics = settings.topics
        self._kinds = {*job.inputs, *job.borrowed, "reset", GAP}
        self._opened = ExitStack()
        self._db = self._opened.enter_context(writing(settings.data, job.name))
        wanted, client_id = filters(job, topics), session(self._db, job.name)
        self._service = Service(job.name, settings, wanted, client_id, report_gaps=True)
        self.broker = self._service.broker

    @property
    def listening(self) -> bool:
        return self.broker.ready

    @property
    def drained(self) -> bool:
        return self.broker.drained

    def connect(self) -> None:
        self._opened.enter_context(self.broker)

    def receive(self, timeout: float) -> list[Parcel]:
        deliveries = self.broker.receive(timeout, LINGER)
        kinds = {topic: self._kind(topic) for topic in {each.topic for each in deliveries}}
        # The session may date from a release in which this worker took other kinds.
        for kind in set(kinds.values()) - self._kinds:
            self.broker.unsubscribe(self._topics.every(kind))
        wanted = [d for d in deliveries if not (d.retained and kinds[d.topic] in MEASUREMENTS)]
        return [Parcel(0, wanted, self.broker.acknowledge)]

    def queue_of(self, site: str) -> int:
        return 0

    def claim(self, queue: int) -> Sql:
        return self._db

    def holds(self, queue: int) -> bool:
        return True

    def release(self, queue: int) -> None:
        """The lock on the file is ours until we close."""

    def report(self, counts: Counts, lag: float) -> None:
        self._service.report(
            messages=counts.messages, rows=counts.rows, rejected=counts.rejected, lag=lag
        )

    def close(self) -> None:
        self._opened.close()

    def _kind(self, topic: str) -> str:
        site, kind = route(self._topics.prefix, topic)
        return GAP if topic == GAP else site if site == "status" else kind


def filters(job: Job, topics: Topics) -> dict[str, int]:
    """What a worker subscribes to, and at which QoS."""
    # A queue holds only so many retained messages, so other workers' states are taken at QoS 0.
    wanted = {topics.every(kind): 1 for kind in job.inputs}
    wanted |= {topics.every(kind): int(kind in INPUTS) for kind in job.borrowed}
    wanted[topics.of(DEMO_SITE, "reset")] = 1
    return wanted


def session(db: Sql, service: str) -> str:
    """A client id that belongs to this store, so two installations can share a broker."""
    marks = Marks(db, service)
    if not marks["session"]:
        with db.transaction(durable=True):
            marks["session"] = secrets.randbits(32) + 1
    return f"motewatch-{service}-{marks['session']:x}"
