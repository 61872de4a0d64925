"""Telling a message that comes a second time from a new one that only says the same.

Processors count every row that they are given, so this is the one place that keeps a message
from counting twice. Equal content alone proves nothing, since a sensor may well send the same
payload twice. So a message is checked only if it is a *suspect*, which is one of the four kinds
below. It is compared with the newest messages in the journal, which is the log of input on disk.

| The message                                      | Is a repeat if the journal has         |
|--------------------------------------------------|----------------------------------------|
| Is sent again by the broker under its packet id  | That id with the same content          |
| Is sent again under a new id, as RabbitMQ does   | A copy that explains no other repeat   |
| Is sent again by its publisher, on `…/resent`    | The same content                       |
| Comes from a queue that we have just taken over  | The router's stamp, with that content  |
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from operator import attrgetter

from motewatch_services.runtime.batch import Batch, cut
from motewatch_services.runtime.mqtt import GAP, Again, Delivery, first_topic
from motewatch_services.runtime.store.journal import Journal

REACH = 60_000
"""A suspect is compared with at most this many earlier messages, as far as the journal has them.
That is nearly all of MQTT's 65,535 packet ids, because some versions of Mosquitto ignore their own
limit on messages in flight, and a killed client's last thousands of acknowledgements are lost."""

Fingerprint = tuple[float | None, str, int]
"""A label, the topic, and a hash of the payload. The label is a packet id, or the time at which a
cluster's router stamped the message, or None to match on the content alone."""


class RedeliveryFilter:
    """Picks out the deliveries that the journal does not have yet.

    It loads fingerprints from the journal when a suspect comes, and drops them at the first batch
    that has none. Ordinary traffic therefore costs it no memory and no reading.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._taking_over = True
        self._recent: dict[Fingerprint, int] | None = None
        self._count = 0
        """How many messages have been remembered. `_recent` holds this count as it was at each."""
        self._renumbered = _RenumberedRepeats()

    def fresh(
        self, deliveries: Sequence[Delivery], stamps: Sequence[float] | None = None
    ) -> list[bool]:
        """Return whether each delivery is new. New ones must be journalled before the next call.

        In a cluster, `stamps` are their times of arrival at the router.
        """
        if not deliveries:
            return []
        self._taking_over &= stamps is not None
        if not (self._taking_over or _holds_suspects(deliveries)):
            self._recent, self._renumbered = None, _RenumberedRepeats()
            return [True] * len(deliveries)
        if self._recent is None:
            self._recent, self._count = {}, 0
            for earlier in reversed(list(islice(self._journalled(), REACH))):
                self._remember(self._recent, *earlier)
        found = []
        for delivery, stamp in zip_longest(deliveries, stamps or ()):
            new = delivery.topic == GAP or not self._is_repeat(self._recent, delivery, stamp)
            if new and delivery.topic != GAP:
                self._remember(self._recent, delivery, stamp)
                # A queue keeps its order, so nothing that its last owner took can come after this.
                self._taking_over = False
            found.append(new)
        return found

    def _is_repeat(
        self, recent: dict[Fingerprint, int], delivery: Delivery, stamp: float | None
    ) -> bool:
        if self._renumbered.is_repeat(delivery):
            return True
        labels: list[float | None] = [stamp] if self._taking_over else []
        if _is_resent(delivery.topic):
            labels.append(None)
        elif delivery.again == Again.SAME_ID:
            labels.append(delivery.id)
        came = (recent.get(_fingerprint(delivery, label)) for label in labels)
        return any(at is not None and self._count - at < REACH for at in came)

    def _remember(
        self, recent: dict[Fingerprint, int], delivery: Delivery, stamp: float | None
    ) -> None:
        self._count += 1
        self._renumbered.remember(delivery)
        for label in None, delivery.id, stamp:
            recent[_fingerprint(delivery, label)] = self._count
        if len(recent) > 6 * REACH:  # twice what is within reach, at three labels a message
            for old in [key for key, at in recent.items() if self._count - at >= REACH]:
                del recent[old]

    def _journalled(self) -> Iterator[tuple[Delivery, float]]:
        """Yield the journal's messages with their times of arrival, newest first."""
        for entry in self._journal.newest_first():
            if "topics" in entry:
                batch = Batch.unpack(entry)
                for at in reversed(range(len(batch.topics))):
                    delivery = Delivery(batch.topics[at], batch.payloads[at], id=batch.ids[at])
                    yield delivery, batch.arrivals[at]


class _RenumberedRepeats:
    """Finds the repeats among messages that the broker has sent again under new ids.

    A connection brings each message once. So if the journal has two with some content, and a
    connection then brings five, three of those are new.
    """

    def __init__(self) -> None:
        self._journalled: deque[Fingerprint] = deque(maxlen=REACH)
        self._unmatched: Counter[Fingerprint] | None = None
        """The messages from before this connection that it has not brought again."""
        self._last_id = 0

    def remember(self, delivery: Delivery) -> None:
        self._journalled.append(_fingerprint(delivery, None))

    def is_repeat(self, delivery: Delivery) -> bool:
        """Show it every delivery, since ids that begin again are how it tells a new connection."""
        if 0 < delivery.id <= self._last_id:
            self._unmatched = None
        self._last_id = delivery.id or self._last_id
        if delivery.again != Again.NEW_ID:
            return False
        if self._unmatched is None:
            self._unmatched = Counter(self._journalled)
        content = _fingerprint(delivery, None)
        self._unmatched[content] -= 1
        return self._unmatched[content] >= 0


def _holds_suspects(deliveries: Sequence[Delivery]) -> bool:
    kinds = set(map(attrgetter("again", "topic"), deliveries))  # few, however many messages
    return any(again or _is_resent(topic) for again, topic in kinds)


def _is_resent(topic: str) -> bool:
    return first_topic(topic) != topic


def _fingerprint(delivery: Delivery, label: float | None) -> Fingerprint:
    return label, first_topic(delivery.topic), hash(cut(delivery.payload))
