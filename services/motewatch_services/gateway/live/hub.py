"""The gateway's one broker connection: statuses and live results in, posted inputs out."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from queue import SimpleQueue

from pydantic import ValidationError

from motewatch.messages import limits
from motewatch.messages.outputs import Status
from motewatch_services.gateway.live.stream import Stream
from motewatch_services.gateway.stored.catalog import KINDS
from motewatch_services.runtime.mqtt import Delivery
from motewatch_services.runtime.service import HEARTBEAT, Service
from motewatch_services.settings import Settings

LIVE_KINDS = (*(kind.topic for kind in KINDS), "truth")
UNHEARD_AFTER = 9 * HEARTBEAT
"""A broker that crashed sent no will. Long enough for a worker's first compilation."""


class Hub:
    """Owns the connection in a thread. A site is subscribed to only while someone watches it."""

    def __init__(self, settings: Settings) -> None:
        self._topics = settings.topics
        self._service = Service("gateway", settings, {self._topics.every("status"): 0})
        self.broker = self._service.broker
        self.streams: frozenset[Stream] = frozenset()
        self._statuses: dict[str, tuple[Status, float]] = {}
        self._posts: SimpleQueue[tuple[str, bytes, Future[None]]] = SimpleQueue()
        self._posted: deque[tuple[int, Future[None]]] = deque()

    def statuses(self) -> dict[str, Status]:
        """The latest word from each service. Without the broker, nothing is known."""
        stale = time.monotonic() - UNHEARD_AFTER
        return {
            name: status if heard > stale else Status(service=name, state="offline")
            for name, (status, heard) in sorted(self._statuses.copy().items())
        }

    def post(self, topic: str, payload: bytes) -> Future[None]:
        """Done once the broker has it."""
        confirmation: Future[None] = Future()
        confirmation.set_running_or_notify_cancel()
        self._posts.put((topic, payload, confirmation))
        self.broker.wake()
        return confirmation

    def watch(self, stream: Stream) -> None:
        self.streams |= {stream}
        self.broker.wake()

    def unwatch(self, stream: Stream) -> None:
        self.streams -= {stream}
        self.broker.wake()

    def run(self, stop: threading.Event) -> None:
        broker, watched = self.broker, self.streams
        while not stop.is_set():
            self._service.report()
            if watched is not self.streams:
                watched = self.streams
                pairs = {(stream.site, kind) for stream in watched for kind in stream.kinds}
                live = {f"{self._topics.of(*pair)}/#": 0 for pair in pairs}
                broker.listen(self._service.filters | live)
            while not self._posts.empty():
                topic, payload, confirmation = self._posts.get()
                broker.publish_input(topic, payload)
                self._posted.append((broker.confirmed + broker.unconfirmed, confirmation))
            for delivery in broker.receive(1.0):
                self._hand_out(delivery)
            broker.acknowledge()
            for stream in watched:
                stream.alert()
            while self._posted and self._posted[0][0] <= broker.confirmed:
                self._posted.popleft()[1].set_result(None)
            if not broker.ready:
                self._statuses = {}

    def _hand_out(self, delivery: Delivery) -> None:
        site, kind = self._topics.split(delivery.topic)
        if site == "status":
            self._note(kind, delivery.payload)
        # The store already has what is retained, apart from the simulator's truth.
        elif not delivery.retained or kind == "truth":
            path = delivery.topic[len(self._topics.prefix) + 1 :].partition("/")[2]
            for stream in self.streams:
                if stream.site == site and kind in stream.kinds:
                    stream.offer(path, delivery.payload)

    def _note(self, service: str, payload: bytes) -> None:
        try:
            status = Status.model_validate_json(payload)
        except ValidationError:
            self._statuses.pop(service, None)
            return
        if service in self._statuses or len(self._statuses) < limits.SERVICES:
            self._statuses[service] = status, time.monotonic()
