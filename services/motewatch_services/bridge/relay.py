"""One source’s way to our broker: journal, publish or hold back, and only then acknowledge."""

import json
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import polars as pl
from xxhash import xxh32_hexdigest

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.messages.outputs import Rejected
from motewatch_services.bridge.journal import Native, SourceJournal
from motewatch_services.bridge.translator import Translator
from motewatch_services.bridge.trickle import LORAWAN_SECONDS, Trickle
from motewatch_services.runtime.mqtt import GAP, RESEND_SECONDS, RESENT, SEND_WINDOW, Connection
from motewatch_services.runtime.store.database import Database
from motewatch_services.runtime.store.results import Results
from motewatch_services.settings import Settings
from motewatch_services.settings.bridge import Feed
from motewatch_services.sources import registry
from motewatch_services.sources.lorawan import LoRaWAN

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
        self._trickle = Trickle(LORAWAN_SECONDS if isinstance(source, LoRaWAN) else 0.0)
        self._caught_up = self._passed_on = time.monotonic()

    @property
    def lag(self) -> float:
        behind = self._ours.unconfirmed or (self.theirs.ready and not self.theirs.drained)
        return round(time.monotonic() - self._caught_up, 1) if behind else 0.0

    def run(self, store: Path) -> None:
        with closing(Database(store, "rw")) as db, closing(self.theirs), self._ours:
            journal = SourceJournal(db, self._name, self.translator.translate)
            results = Results(db, self._name, {Rejected.topic: Rejected}, history_bytes=0)
            largest = self._ours.largest_input(self._topics.of(self.feed.site, "readings"))
            self.translator.payload_bytes = int(min(largest, limits.PAYLOAD_BYTES))
            with suppress(Stopped):
                self._deliver(journal.recover(), results, again=True)
                self.translator.rows = self.translator.rejections.count = 0
                self._relay(journal, results)
                self._deliver(self._trickle.release(), results)
                journal.settle()

    def _relay(self, journal: SourceJournal, results: Results) -> None:
        theirs = self.theirs
        while not self._stop.is_set():
            deliveries = theirs.receive(0.5, LINGER)
            # A broker that is down may just be slower to start than we are. A refusal will stay.
            if theirs.refused and not theirs.connections:
                raise Refusal(f"{self.feed.kind}: {theirs.trouble}")
            # A wide filter on our own broker also brings our own messages, and so on for ever.
            foreign = [d for d in deliveries if not d.topic.startswith(self._own_topics)]
            # After a long stall, a new entry would put what is held beyond a restart's reach.
            self._pass_on_if_due(results)
            arrivals, natives = journal.take(foreign)
            self.messages += sum(arrival.topic != GAP for arrival in arrivals)
            self._trickle.add(natives, len(arrivals))
            self._pass_on_if_due(results)
            if self._ours.ready and time.monotonic() - self._passed_on > RESEND_SECONDS:
                journal.settle()
            theirs.acknowledge()
            self._ours.receive(0)  # keeps the connection alive
            self._flush(0)  # after a reconnect, it has the latest messages to send again
            if theirs.drained or not theirs.ready:
                self._caught_up = time.monotonic()

    def _pass_on_if_due(self, results: Results) -> None:
        if due := self._trickle.due(time.monotonic()):
            self._deliver(due, results)
            self._passed_on = time.monotonic()

    def _deliver(self, natives: list[Native], results: Results, again: bool = False) -> None:
        """Rejections are also stored, as a worker's are, for REST and the dashboard."""
        rejected = self.translator.rejected_topic
        if rows := [json.loads(payload) for topic, payload in natives if topic == rejected]:
            results.store([(self.feed.site, {Rejected.topic: pl.DataFrame(rows)})])
            results.trim()
        for topic, payload in natives:
            if topic == rejected:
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
