"""The loop that every worker runs."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import compress

from motewatch.messages.topics import is_site
from motewatch_services.runtime.batch import Batch, stamps
from motewatch_services.runtime.cluster.extra import require
from motewatch_services.runtime.job import Job
from motewatch_services.runtime.mqtt import GAP, Delivery
from motewatch_services.runtime.service import stop_signal
from motewatch_services.runtime.shard.shard import Shard
from motewatch_services.runtime.single import Single
from motewatch_services.runtime.strays import Stray, Strays
from motewatch_services.runtime.transport import Counts, Parcel, QueueLost, Transport
from motewatch_services.settings import Settings

log = logging.getLogger(__name__)

Stamped = tuple[Delivery, float]
"""A message and its time of arrival."""


def run(job: Job, settings: Settings) -> None:
    """Serve `job` until SIGINT or SIGTERM."""
    preloaded = list(job.preload(settings))
    for site in ("", *settings.sites):
        if getattr(getattr(own := settings.site(site), job.name), "method", "default") != "default":
            job.build(own)  # a bad method is refused now, not with each message
    with ExitStack() as stack:
        transport = stack.enter_context(closing(_transport(job, settings)))
        stop = stop_signal(transport.broker.wake)
        runner = Runner(job, settings, transport, preloaded)
        transport.connect()
        strays = None
        if job.known_kinds:
            strays = Strays(settings, job.known_kinds, transport.broker.wake)
            stack.callback(strays.close)
        wait = 0.0
        while not stop.is_set():
            wait = runner.turn(wait, strays.take() if strays else ())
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
        preloaded: Sequence[tuple[str, str, bytes]] = (),
    ) -> None:
        self._job, self._settings, self._transport = job, settings, transport
        self._topics, self._preloaded = settings.topics, preloaded
        self._counts, self._caught_up = Counts(), time.monotonic()
        self._last_arrival = 0.0
        self._shards: dict[int, Shard] = {}
        for queue in transport.exclusive:
            self._open(queue)

    def turn(self, wait: float, strays: Iterable[Stray] = ()) -> float:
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
            except QueueLost as lost:
                self._drop(parcel.queue, lost)
        for site, message, reason in strays:
            if shard := self._shards.get(transport.queue_of(site)):  # else another worker's to tell
                shard.sites.reject(site, message, [(0, reason)])
                self._counts.rejected += 1
        if transport.drained:
            self._caught_up = time.monotonic()
        wait, backlog = 1.0, not transport.drained
        for queue, shard in list(self._shards.items()):
            try:
                wait = min(wait, shard.turn(transport.listening, backlog, len(self._shards)))
            except QueueLost as lost:
                self._drop(queue, lost)
        return wait

    def close(self) -> None:
        for queue, shard in list(self._shards.items()):
            try:
                shard.close()
            except QueueLost as lost:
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
            batch = Batch.of(preloaded, stamps(len(preloaded)), self._topics.prefix)
            shard.take(batch, lambda: None)
        return shard

    def _take(self, parcel: Parcel) -> None:
        shard = self._shards.get(parcel.queue) or self._open(parcel.queue)
        if parcel.republish:
            shard.outbox.republish()
        if not (batch := self._new_messages(shard, parcel)):
            parcel.acknowledge()
            return
        self._last_arrival = batch.arrivals[-1]
        sites, counts = shard.sites, self._counts
        rows, rejected = sites.rows, sites.rejections.count
        shard.take(batch, parcel.acknowledge)
        counts.rows += sites.rows - rows
        counts.rejected += sites.rejections.count - rejected

    def _new_messages(self, shard: Shard, parcel: Parcel) -> Batch | None:
        """Those that the shard has not had before, with `away` in place of each gap."""
        if not (deliveries := parcel.deliveries):
            return None
        arrivals = parcel.arrivals or stamps(len(deliveries), self._last_arrival)
        batch = Batch.of(deliveries, arrivals, self._topics.prefix)
        fresh, gaps = shard.redeliveries.fresh(deliveries, parcel.arrivals), batch.topics.count(GAP)
        self._counts.messages += len(deliveries) - gaps
        if all(fresh) and not gaps:
            return batch
        stamped = compress(zip(deliveries, arrivals, strict=True), fresh)
        if not (told := list(self._tell_gaps(stamped, shard.sites.processors))):
            return None
        return Batch.of([each for each, _ in told], [time for _, time in told], batch.prefix)

    def _tell_gaps(self, stamped: Iterable[Stamped], known: Iterable[str]) -> Iterator[Stamped]:
        """Where the broker may have dropped messages, tell every site heard so far."""
        sites = dict.fromkeys(known)
        for delivery, arrival in stamped:
            if delivery.topic != GAP:
                sites[self._topics.split(delivery.topic)[0]] = None
                yield delivery, arrival
            elif "away" in self._job.inputs:
                for site in filter(is_site, sites):
                    yield Delivery(self._topics.of(site, "away"), delivery.payload), arrival

    def _drop(self, queue: int, reason: object) -> None:
        if (shard := self._shards.pop(queue, None)) and shard.sites.processors:
            log.info("let go of %s/%d: %s", self._job.name, queue, reason)
        self._transport.release(queue)
