"""What a source sent lately, and when: so that a crash or a redelivery changes nothing."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from motewatch_services.runtime.batch import Batch, stamps
from motewatch_services.runtime.mqtt import Delivery
from motewatch_services.runtime.redelivery import RedeliveryFilter
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.journal import KEPT_BYTES, Journal

TRIM_EVERY = 1000
"""Rows of the journal."""
REMINDED_MESSAGES, REMINDED_BYTES = 2500, 2**24
"""How much of the journal an adapter is reminded of after a restart."""


class Arrival(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    time: float


class Intake:
    """Stamps each message once. An empty entry says that our broker has all before it."""

    def __init__(self, db: Sql, name: str) -> None:
        self._journal = Journal(db, name)
        self._redeliveries, self._latest = RedeliveryFilter(self._journal), 0.0

    def history(self) -> list[tuple[list[Arrival], bool]]:
        """The last batches of earlier runs, oldest first, and whether our broker has had each."""
        batches: list[tuple[list[Arrival], bool]] = []
        confirmed, messages, size = False, 0, 0
        for entry in self._journal.newest_first():
            if confirmed and (messages >= REMINDED_MESSAGES or size >= REMINDED_BYTES):
                break
            if entry:
                batches.append((_arrivals(Batch.unpack(entry), entry["retained"]), confirmed))
                messages, size = messages + len(entry["topics"]), size + len(entry["payloads"])
            else:
                confirmed = True
        self._latest = batches[0][0][-1].time if batches else 0.0
        return batches[::-1]

    def take(self, deliveries: Sequence[Delivery]) -> list[Arrival]:
        """Those that are new, once they are on disk."""
        if not deliveries:
            return []
        fresh = list(compress(deliveries, self._redeliveries.fresh(deliveries)))
        if not fresh:
            return []
        batch = Batch.of(fresh, stamps(len(fresh), self._latest), prefix="")
        retained = [delivery.retained for delivery in fresh]
        self._journal.append(batch.pack(whole=True) | {"retained": retained}, durable=True)
        self._latest = batch.arrivals[-1]
        return _arrivals(batch, retained)

    def confirm(self) -> None:
        """Our broker has everything taken so far."""
        self._journal.append({}, durable=False)
        if self._journal.unsaved_rows >= TRIM_EVERY or self._journal.unsaved_bytes >= KEPT_BYTES:
            self._journal.trim()


def _arrivals(batch: Batch, retained: Sequence[bool]) -> list[Arrival]:
    return list(map(Arrival, batch.topics, batch.payloads, retained, batch.arrivals))
