"""What a source sent lately, and what we made of it, so that a crash changes nothing."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import NamedTuple

from motewatch_services.runtime.batch import Batch, stamps
from motewatch_services.runtime.mqtt import RESEND_SECONDS, Delivery
from motewatch_services.runtime.redelivery import RedeliveryFilter
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.journal import KEPT_BYTES, Journal

TRIM_EVERY = 1000
"""Rows of the journal."""
REMINDED_MESSAGES, REMINDED_BYTES = 2500, 2**24
"""How much of the journal an adapter is reminded of after a restart."""


class Arrival(NamedTuple):
    """A network's message."""

    topic: str
    payload: bytes
    retained: bool
    time: float


class Native(NamedTuple):
    """A message in our own format, for our own broker."""

    topic: str
    payload: bytes


Translate = Callable[[Sequence[Arrival]], Iterable[Native]]


class SourceJournal:
    """Each entry is a batch with its native messages. An empty one says that all before are safe.

    The native messages are kept because a worker recognises a resent one by its bytes, and an
    adapter that has been restarted need not produce the same bytes again.
    """

    def __init__(self, db: Sql, name: str, translate: Translate) -> None:
        self._journal, self._translate = Journal(db, name), translate
        self._redeliveries = RedeliveryFilter(self._journal)
        self._last_stamp, self._settled = 0.0, True

    def recover(self) -> list[Native]:
        """Remind the adapter of the latest messages. Return those that may have been lost."""
        entries, messages, size = [], 0, 0
        for entry in self._journal.newest_first():
            entries.append(entry)
            if entry:
                messages, size = messages + len(entry["topics"]), size + len(entry["payloads"])
                self._last_stamp = self._last_stamp or float(entry["arrivals"][-1])
            if messages >= REMINDED_MESSAGES or size >= REMINDED_BYTES:
                break
        doubtful: list[Native] = []
        for entry in reversed(entries):
            if not entry:
                doubtful = []
                continue
            arrivals = _arrivals(Batch.unpack(entry), entry["retained"])
            natives = list(self._translate(arrivals))
            if "natives" in entry:  # a store of format 1 did not keep them
                natives = [Native(topic, text.encode()) for topic, text in entry["natives"]]
            if arrivals[-1].time >= self._last_stamp - RESEND_SECONDS:
                doubtful += natives
        self._settled = not doubtful
        return doubtful

    def take(self, deliveries: Sequence[Delivery]) -> tuple[list[Arrival], list[Native]]:
        """Those that are new, and their native messages, once both are on disk."""
        fresh = list(compress(deliveries, self._redeliveries.fresh(deliveries)))
        if not fresh:
            return [], []
        batch = Batch.of(fresh, stamps(len(fresh), self._last_stamp), prefix="")
        retained = [delivery.retained for delivery in fresh]
        arrivals = _arrivals(batch, retained)
        natives = list(self._translate(arrivals))
        texts = [(topic, payload.decode()) for topic, payload in natives]
        entry = batch.pack(whole=True) | {"retained": retained, "natives": texts}
        self._journal.append(entry, durable=True)
        self._last_stamp, self._settled = batch.arrivals[-1], False
        if self._journal.unsaved_rows >= TRIM_EVERY or self._journal.unsaved_bytes >= KEPT_BYTES:
            self._journal.trim()
        return arrivals, natives

    def settle(self) -> None:
        """Nothing taken so far will have to be sent again."""
        if not self._settled:
            self._journal.append({}, durable=False)
            self._settled = True


def _arrivals(batch: Batch, retained: Sequence[bool]) -> list[Arrival]:
    return list(map(Arrival, batch.topics, batch.payloads, retained, batch.arrivals))
