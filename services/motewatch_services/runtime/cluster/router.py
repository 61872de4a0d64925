"""`worker router`: from MQTT to each site's queue, in order. It keeps no state.

It reads through a persistent MQTT session, not from `amq.topic`. An AMQP routing key holds 255
bytes, and RabbitMQ closes a consumer's connection each time that it comes to a longer topic.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from queue import SimpleQueue

from motewatch.errors import Refusal
from motewatch_services.runtime.cluster.amqp import Amqp, AmqpFailure, AmqpMessage
from motewatch_services.runtime.cluster.layout import PROBE_EVERY, Kind, Layout, bundles
from motewatch_services.runtime.cluster.routes import Routes
from motewatch_services.runtime.cluster.status import SharedService
from motewatch_services.runtime.job import Job
from motewatch_services.runtime.mqtt import Connection, Delivery
from motewatch_services.runtime.service import is_online, stop_signal
from motewatch_services.settings import Settings
from motewatch_services.settings.rabbit import Rabbit

log = logging.getLogger(__name__)

LINGER = 0.025
STATUS_EVERY = 3.0
"""Seconds. A status goes to every queue of a job, so an unchanged one is passed on this seldom."""


def run(settings: Settings, jobs: list[Job]) -> None:
    """Until SIGINT or SIGTERM. Any further routers stand by."""
    if (rabbit := settings.rabbit) is None:
        raise Refusal("the router belongs to a cluster: give it --broker amqp://…")
    service = SharedService("router", settings)
    stop = stop_signal(service.broker.wake)
    router, said = Router(rabbit, settings, jobs, service, stop), None
    amqp: Amqp | None = Amqp(rabbit, "router")
    with service.broker:
        while not stop.is_set():
            try:
                with closing(amqp or Amqp(rabbit, "router")) as amqp:
                    said = None
                    router.stand_by(amqp)
            except AmqpFailure as failure:
                amqp = None
                if said is None:
                    log.warning("%s; trying again", said := failure)
                    service.resign()
                service.wait(0.5)


class Router:
    """One batch is on its way at a time, so one that must be sent again is never overtaken."""

    def __init__(
        self,
        rabbit: Rabbit,
        settings: Settings,
        jobs: list[Job],
        service: SharedService,
        stop: threading.Event,
    ) -> None:
        self._layout = Layout(settings.prefix, settings.cluster.queues)
        self._routes = Routes(self._layout, jobs)
        self._rabbit, self._service, self._stop = rabbit, service, stop
        self._status_topics = settings.topics.status("")
        self._statuses: dict[str, bool] = {}
        self._statuses_since = 0.0
        self._messages = 0

    def stand_by(self, amqp: Amqp) -> None:
        """Route from when RabbitMQ picks us until we stop, or raise `AmqpFailure`."""
        layout, probes = self._layout, SimpleQueue[AmqpMessage]()

        def take(message: AmqpMessage) -> None:
            probes.put(message)
            self._service.broker.wake()

        amqp.declare(layout.election, layout.queues)
        amqp.consume(layout.election, take)
        log.info("standing by")
        probe_at = 0.0
        while probes.empty():
            if self._stop.is_set():
                return
            amqp.check()
            if time.monotonic() >= probe_at:
                amqp.publish(layout.election, Kind.PROBE)
                probe_at = time.monotonic() + PROBE_EVERY
            self._service.wait(PROBE_EVERY / 4)
        # Left to itself, the plugin would make a queue that lives on one node only.
        if amqp.depth(layout.inbox) is None:
            amqp.declare(layout.inbox, layout.queues)
        filters = dict.fromkeys(self._routes.filters, 1)
        with closing(Connection(self._rabbit.mqtt, filters, layout.session)) as inbox:
            log.info("routing the messages of %s", inbox.address)
            self._route(inbox, amqp, probes)

    def _route(self, inbox: Connection, amqp: Amqp, probes: SimpleQueue[AmqpMessage]) -> None:
        logins, caught_up = 0, time.monotonic()
        while not self._stop.is_set():
            amqp.check()  # before the inbox could reconnect, and take the session from a successor
            while not probes.empty():
                amqp.acknowledge(probes.get())
            deliveries = inbox.receive(0.25, LINGER)
            if inbox.forbidden:
                raise Refusal(inbox.trouble)
            if logins != inbox.logins:
                logins = inbox.logins
                for queue in self._routes.everywhere("away"):
                    amqp.publish(queue, Kind.AWAY)
            batches: dict[str, list[Delivery]] = {}
            for delivery in self._worth_routing(deliveries):
                topic, queues = self._routes.of(delivery.topic)
                meant = delivery if topic == delivery.topic else delivery._replace(topic=topic)
                for queue in queues:
                    batches.setdefault(queue, []).append(meant)
            for queue, batch in batches.items():
                for bundle in bundles(batch, self._layout.prefix):
                    amqp.publish(queue, Kind.BUNDLE, bundle)
            amqp.confirm()
            inbox.acknowledge()
            if inbox.drained:
                caught_up = time.monotonic()
            self._service.wait(0)
            if inbox.ready:
                lag = round(time.monotonic() - caught_up, 1)
                self._service.report(messages=self._messages, lag=lag)

    def _worth_routing(self, deliveries: list[Delivery]) -> Iterator[Delivery]:
        if time.monotonic() - self._statuses_since > STATUS_EVERY:
            self._statuses, self._statuses_since = {}, time.monotonic()
        for delivery in deliveries:
            if delivery.topic.startswith(self._status_topics):
                online = is_online(delivery.payload)
                if self._statuses.get(delivery.topic) != online:
                    self._statuses[delivery.topic] = online
                    yield delivery
            elif not delivery.retained:  # an old one, which every subscription would bring again
                self._messages += 1
                yield delivery
