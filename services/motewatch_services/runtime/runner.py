"""The loop that every worker runs."""

import logging
import time
from contextlib import closing

from motewatch_services.runtime.cluster.extra import require
from motewatch_services.runtime.job import Job
from motewatch_services.runtime.mqtt import Delivery
from motewatch_services.runtime.service import stop_signal
from motewatch_services.runtime.shard import Shard
from motewatch_services.runtime.single import Single
from motewatch_services.runtime.transport import Counts, Lost, Parcel, Transport
from motewatch_services.settings import Settings

log = logging.getLogger(__name__)

AWAY = b'{"reason":"the worker was not connected to the broker"}'


def run(job: Job, settings: Settings) -> None:
    """Serve `job` until SIGINT or SIGTERM."""
    preloaded = list(job.preload(settings))
    for site in ("", *settings.sites):
        if getattr(getattr(own := settings.site(site), job.name), "method", "default") != "default":
            job.build(own)  # a bad method is refused now, not with each message
    with closing(_transport(job, settings)) as transport:
        stop = stop_signal(transport.broker.wake)
        runner = Runner(job, settings, transport, preloaded)
        transport.connect()
        wait = 0.0
        while not stop.is_set():
            wait = runner.turn(wait)
        runner.close()


def _transport(job: Job, settings: Settings) -> Transport:
    if (servers := settings.servers()) is None:
        return Single(job, settings)
    require("pika", "psycopg")
    from motewatch_services.runtime.cluster.member import Member

    return Member(job, *servers, settings)


class Runner:
    """Keeps a `Shard` for each queue that is ours."""

    def __init__(
        self,
        job: Job,
        settings: Settings,
        transport: Transport,
        preloaded: list[tuple[str, str, bytes]],
    ) -> None:
        self._job, self._settings, self._transport = job, settings, transport
        self._topics, self._preloaded = settings.topics, preloaded
        self._counts, self._caught_up = Counts(), time.monotonic()
        self._shards: dict[int, Shard] = {}
        for queue in transport.exclusive:
            self._open(queue)

    def turn(self, wait: float) -> float:
        """Take what arrives within `wait` seconds and do what is due; return the next wait."""
        transport = self._transport
        lag = 0.0 if transport.drained else round(time.monotonic() - self._caught_up, 1)
        transport.report(self._counts, lag)
        parcels = transport.receive(wait)
        for queue in [queue for queue in self._shards if not transport.holds(queue)]:
            self._drop(queue, "it is no longer ours")
        for parcel in parcels:
            try:
                self._take(parcel)
            except Lost as lost:
                self._drop(parcel.queue, lost)
        if transport.drained:
            self._caught_up = time.monotonic()
        wait, backlog = 1.0, not transport.drained
        for queue, shard in list(self._shards.items()):
            try:
                wait = min(wait, shard.turn(transport.listening, backlog, len(self._shards)))
            except Lost as lost:
                self._drop(queue, lost)
        return wait

    def close(self) -> None:
        for queue, shard in list(self._shards.items()):
            try:
                shard.close()
            except Lost as lost:
                self._drop(queue, lost)

    def _open(self, queue: int) -> Shard:
        transport, name = self._transport, f"{self._job.name}/{queue}"
        db, alone = transport.claim(queue), queue in transport.exclusive
        shard = Shard(name, self._job, self._settings, db, transport.broker, alone)
        self._shards[queue] = shard
        if not alone and shard.sites.processors:
            log.info("took over %s; sites: %d", name, len(shard.sites.processors))
        if preloaded := [
            Delivery(self._topics.of(site, kind), payload)
            for site, kind, payload in self._preloaded
            if transport.queue_of(site) == queue
        ]:
            shard.take(preloaded, lambda: None)
        return shard

    def _take(self, parcel: Parcel) -> None:
        shard = self._shards.get(parcel.queue) or self._open(parcel.queue)
        sites, counts = shard.sites, self._counts
        batch, arrivals = parcel.deliveries, parcel.arrivals
        if parcel.republish:
            shard.outbox.republish()
        if parcel.away and "away" in self._job.inputs:
            notices = [Delivery(self._topics.of(site, "away"), AWAY) for site in sites.processors]
            batch, arrivals = notices + batch, arrivals and arrivals[:1] * len(notices) + arrivals
        if not batch:
            parcel.acknowledge()
            return
        rows, rejected = sites.rows, sites.rejections.count
        shard.take(batch, parcel.acknowledge, arrivals)
        counts.messages += len(parcel.deliveries)
        counts.rows += sites.rows - rows
        counts.rejected += sites.rejections.count - rejected

    def _drop(self, queue: int, reason: object) -> None:
        if (shard := self._shards.pop(queue, None)) and shard.sites.processors:
            log.info("let go of %s/%d: %s", self._job.name, queue, reason)
        self._transport.release(queue)
