"""A worker's transport in a cluster: the queues that RabbitMQ gives it, and PostgreSQL."""

import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import astuple
from functools import partial

from motewatch.errors import Refusal
from motewatch_services.runtime.cluster import epochs
from motewatch_services.runtime.cluster.amqp import AmqpFailure, Depth
from motewatch_services.runtime.cluster.layout import PROBE_EVERY, Kind, Layout
from motewatch_services.runtime.cluster.postgres import Postgres
from motewatch_services.runtime.cluster.queues import Queues
from motewatch_services.runtime.cluster.status import SharedService
from motewatch_services.runtime.job import Job
from motewatch_services.runtime.service import offline
from motewatch_services.runtime.store.base import NewerFormat, Sql, StoreFailure
from motewatch_services.runtime.store.marks import Marks
from motewatch_services.runtime.transport import Counts, Parcel, QueueLost
from motewatch_services.settings import Settings
from motewatch_services.settings.rabbit import Rabbit

log = logging.getLogger(__name__)

ROUNDS_WITHOUT_ROUTER = 10
"""After this many we say that it is offline, since one that never started has left no will."""
TALLY = """
    UPDATE figures SET messages = messages + ?, rows = rows + ?, rejected = rejected + ?,
        (lag, lagged) = (
            SELECT * FROM (VALUES (lag, lagged), (?::float8, now())) AS worst (lag, lagged)
            WHERE lagged > now() - interval '3 s' ORDER BY lag DESC, lagged DESC LIMIT 1)
    RETURNING messages, rows, rejected, lag"""
"""Adds a worker's figures to its job's, whose lag is the worst of the last few seconds."""


class Member:
    """A `Transport`. If either server fails it lets go of everything, and tries to join again."""

    exclusive: tuple[int, ...] = ()

    def __init__(self, job: Job, rabbit: Rabbit, store: str, settings: Settings) -> None:
        self._job, self._rabbit, self._store, self._settings = job, rabbit, store, settings
        self._layout = Layout(settings.prefix, settings.cluster.queues)
        self._name = settings.cluster.name or f"{socket.gethostname()}-{os.getpid()}"
        self._service = SharedService(job.name, settings)
        self.broker = self._service.broker
        self._joined: tuple[Postgres, Queues] | None = None
        self._claims: dict[int, epochs.Fenced] = {}
        self._released: set[int] = set()
        self._inbox, self._rounds_without_router = Depth(0, 0), 0
        self._round_at = self._tally_at = 0.0
        self._tallied = astuple(Counts())
        self._figures: dict[str, float] = {}

    @property
    def listening(self) -> bool:
        return self._joined is not None and self._inbox.consumers > 0 and not self._inbox.waiting

    @property
    def drained(self) -> bool:
        return self._joined is None or self._joined[1].drained

    def connect(self) -> None:
        # Load the code and its kernels now, and not while another worker's sites wait for us.
        self._job.load()
        self._job.build(self._settings).tick(0.0)
        self.broker.__enter__()
        self._join()

    def receive(self, timeout: float) -> list[Parcel]:
        waiting = self._joined is not None and self._joined[1].waiting
        self._service.wait(0.0 if waiting else min(timeout, self._round_at - time.monotonic()))
        with self._leaving_on_failure():
            if time.monotonic() >= self._round_at:
                self._round_at = time.monotonic() + PROBE_EVERY
                self._round(*(self._joined or self._join()))
            parcels = self._joined[1].parcels() if self._joined else []
            for parcel in parcels:
                parcel.acknowledge = partial(self._acknowledge, parcel.acknowledge)
            return parcels
        return []

    def queue_of(self, site: str) -> int:
        return self._layout.number(site)

    def claim(self, queue: int) -> Sql:
        with self._leaving_on_failure():
            if self._joined:
                (db, queues), shard = self._joined, f"{self._job.name}/{queue}"
                db.format  # noqa: B018 (it refuses a format that a newer worker has brought in)
                self._claims[queue] = epochs.claim(db, shard, self._name, queues.check_still_ours)
                self._released.discard(queue)
                return self._claims[queue]
        raise QueueLost("a server is away")

    def holds(self, queue: int) -> bool:
        return queue in self._claims

    def release(self, queue: int) -> None:
        if self._claims.pop(queue, None):
            self._released.add(queue)
        if self._joined and self._joined[0].closed:
            self._leave(f"lost the connection to {self._joined[0].name}")

    def report(self, counts: Counts, lag: float) -> None:
        """The status has the whole job's figures."""
        with self._leaving_on_failure():
            if self._joined and time.monotonic() >= self._tally_at:
                self._tally_at, own = time.monotonic() + 1.0, astuple(counts)
                added = (now - before for now, before in zip(own, self._tallied, strict=True))
                (totals,) = self._joined[0].rows(TALLY, *added, lag)
                names = "messages", "rows", "rejected", "lag"
                self._tallied, self._figures = own, dict(zip(names, totals, strict=True))
        if self._joined:
            self._service.report(**self._figures)

    def close(self) -> None:
        self._leave()
        self.broker.close()

    def _join(self) -> tuple[Postgres, Queues]:
        job, count = self._job.name, self._layout.queues
        with ExitStack() as stack:
            db = stack.enter_context(closing(Postgres(self._store, f"motewatch {job}")))
            db.open(job)
            # With another number of queues, a site would be cut off from its state.
            if (stored := Marks(db, job)["queues"]) not in (0, count):
                raise Refusal(f"cluster.queues is {count}, but {db.name} was made with {stored}")
            queues = Queues(self._rabbit, self._layout, job, self._name, self.broker.wake)
            stack.callback(queues.close)
            Marks(db, job)["queues"] = count
            stack.pop_all()
        log.info("%s has joined the %s workers", self._name, job)
        self._joined = db, queues
        return self._joined

    def _leave(self, trouble: object = None) -> None:
        if self._joined:
            (db, queues), self._joined = self._joined, None
            self._released |= self._claims.keys()
            self._claims, self._inbox = {}, Depth(0, 0)
            db.close()
            queues.close()
            if trouble:
                log.warning("%s; trying again", trouble)
                self._service.resign()

    def _round(self, db: Postgres, queues: Queues) -> None:
        """Let go of what others have claimed, and probe every queue that is not ours."""
        current = set(db.rows("SELECT shard, epoch FROM epochs"))
        for queue, claim in list(self._claims.items()):
            if (claim.shard, claim.epoch) not in current:
                self.release(queue)
        others = (queue for queue in range(self._layout.queues) if queue not in self._claims)
        kinds = ((q, Kind.REPUBLISH if q in self._released else Kind.PROBE) for q in others)
        if queues.probe(kinds):
            self._released.clear()
        self._inbox = queues.inbox()
        self._rounds_without_router = (
            0 if self._inbox.consumers else self._rounds_without_router + 1
        )
        if self._rounds_without_router == ROUNDS_WITHOUT_ROUTER:
            log.warning("no router is running, so nothing arrives: start `motewatch worker router`")
            topic = self._settings.topics.status("router")
            self.broker.publish(topic, offline("router"), retain=True)

    def _acknowledge(self, acknowledge: Callable[[], None]) -> None:
        with self._leaving_on_failure():
            acknowledge()

    @contextmanager
    def _leaving_on_failure(self) -> Iterator[None]:
        try:
            yield
        except NewerFormat:
            raise
        except (AmqpFailure, StoreFailure) as trouble:
            self._leave(trouble)
