"""One source’s way to our broker: journal, publish, wait, and only then acknowledge."""

import threading
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from xxhash import xxh32_hexdigest

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch_services.bridge.intake import Intake
from motewatch_services.bridge.rejects import Rejects
from motewatch_services.bridge.translator import Native, Translator
from motewatch_services.runtime.mqtt import GAP, RESENT, SEND_WINDOW, Connection
from motewatch_services.runtime.store.database import Database
from motewatch_services.settings import Settings
from motewatch_services.settings.bridge import Feed
from motewatch_services.sources import registry

LINGER = 0.01
"""Seconds for which a trickle of messages is gathered into one batch."""


def client_id(bridge_id: str, feed: Feed) -> str:
    """The name of a source's session at its broker, and of its journal."""
    identity = feed.kind, feed.site, str(feed.address), feed.address.user
    return f"{bridge_id}-{xxh32_hexdigest(repr(identity).encode())}"


class Stopped(Exception):
    """Asked to stop while our broker had yet to confirm. The journal has the rest."""


class Relay:
    """Reads nothing while our broker is behind, so the backlog waits at the network's broker."""

    def __init__(self, feed: Feed, settings: Settings, session: str, stop: threading.Event) -> None:
        source = registry.create(feed.kind, settings.adapters)
        self._own_topics = f"{settings.prefix}/"
        if any(name.startswith(self._own_topics) for name in source.filters):
            raise Refusal(f"{feed.kind} has topics under our own prefix: change one or the other")
        self.feed, self._stop, self._topics = feed, stop, settings.topics
        self.messages = 0
        self.translator = Translator(source, settings.topics, feed.site)
        self._name = client_id(session, feed)
        # No will and no status: nothing is ever published to the network's broker.
        filters = dict.fromkeys(source.filters + source.optional_filters, 1)
        self.theirs = Connection(feed.address, filters, self._name, report_gaps=True)
        self.theirs.optional_filters = source.optional_filters
        self._ours = Connection(settings.address)
        self._caught_up = time.monotonic()

    @property
    def lag(self) -> float:
        behind = self._ours.unconfirmed or (self.theirs.ready and not self.theirs.drained)
        return round(time.monotonic() - self._caught_up, 1) if behind else 0.0

    def run(self, store: Path) -> None:
        with closing(Database(store, "rw")) as db, closing(self.theirs), self._ours:
            intake = Intake(db, self._name)
            rejects = Rejects(db, self._name, self._topics, self.feed.site)
            largest = self._ours.largest_input(self._topics.of(self.feed.site, "readings"))
            self.translator.payload_bytes = int(min(largest, limits.PAYLOAD_BYTES))
            try:
                self._recover(intake, rejects)
                self._relay(intake, rejects)
            except Stopped:
                return

    def _recover(self, intake: Intake, rejects: Rejects) -> None:
        """Remind the adapter of what it has seen, and send what a crash held up."""
        for arrivals, confirmed in intake.history():
            messages = list(self.translator.translate(arrivals))
            if not confirmed:
                rejects.keep(messages)
                self._deliver(messages, again=True)
        intake.confirm()
        self.translator.rows = self.translator.rejections.count = 0

    def _relay(self, intake: Intake, rejects: Rejects) -> None:
        theirs = self.theirs
        while not self._stop.is_set():
            deliveries = theirs.receive(0.5, LINGER)
            # A broker that is down may just be slower to start than we are. A refusal will stay.
            if theirs.refused and not theirs.connections:
                raise Refusal(f"{self.feed.kind}: {theirs.trouble}")
            # A wide filter on our own broker also brings our own messages, and so on for ever.
            foreign = [d for d in deliveries if not d.topic.startswith(self._own_topics)]
            if arrivals := intake.take(foreign):
                self.messages += sum(arrival.topic != GAP for arrival in arrivals)
                rejects.keep(messages := list(self.translator.translate(arrivals)))
                self._deliver(messages)
                intake.confirm()
            theirs.acknowledge()
            self._ours.receive(0)  # keeps the connection alive
            self._flush(0)  # after a reconnect, it has the latest messages to send again
            if theirs.drained or not theirs.ready:
                self._caught_up = time.monotonic()

    def _deliver(self, messages: Iterable[Native], again: bool = False) -> None:
        for topic, payload in messages:
            if topic == self.translator.rejected_topic:
                self._ours.publish(topic, payload)
            else:
                self._ours.publish_input(topic + RESENT if again else topic, payload)
            self._flush(SEND_WINDOW)
        self._flush(0)
        if self._ours.denied:
            raise Refusal(self._ours.denied)

    def _flush(self, leave: int) -> None:
        while not self._ours.flush(0.5, leave):
            if self._stop.is_set():
                raise Stopped
