"""Telling a message that the broker sends again from one that only says the same.

Many senders give no time, and a row is known by its time. So a message that is in the journal
must not be taken a second time, with a new time of arrival.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile

from paho.mqtt.client import topic_matches_sub

from motewatch_services.runtime.batch import Batch, cut
from motewatch_services.runtime.mqtt import SMALLEST_WINDOW, Again, Delivery
from motewatch_services.runtime.store.journal import Journal

REACH = 60_000
"""How many messages back one is looked for: nearly MQTT's 65,535 ids. Some Mosquittos ignore their
own smaller window, and a killed client's last thousands of acknowledgements are lost."""
EMBEDDED_WINDOW = 100

Content = tuple[str, int]


class Repeats:
    """It reads the journal only while messages come again. `filters` are those subscribed to."""

    def __init__(self, journal: Journal, filters: Iterable[str]) -> None:
        self._journal, self._filters = journal, list(filters)
        self._seen: set[tuple[int, Content]] | None = None
        self._awaited: dict[str, deque[Content]] = {}

    def fresh(self, deliveries: Sequence[Delivery]) -> list[bool]:
        """Which of these are new. They must be journalled before the next call."""
        kinds = {delivery.again for delivery in deliveries}
        if Again.PERHAPS in kinds:
            return self._by_order(deliveries)
        if any(kinds):
            return self._by_id(deliveries)
        self._seen, self._awaited = None, {}
        return [True] * len(deliveries)

    def _by_id(self, deliveries: Sequence[Delivery]) -> list[bool]:
        """Where the broker keeps no ids, all count as 0, and the content alone must tell."""
        if self._seen is None:
            recent = islice(self._newest_first(), REACH)
            self._seen = {(each, content) for number, content in recent for each in (number, 0)}
        found = []
        for delivery in deliveries:
            content, number = _content(delivery), delivery.id * (delivery.again == Again.SAME_ID)
            found.append(not delivery.again or (number, content) not in self._seen)
            self._seen |= {(delivery.id, content), (0, content)}
        return found

    def _by_order(self, deliveries: Sequence[Delivery]) -> list[bool]:
        """What comes again is the end of what each filter had brought, in order."""
        found = []
        for delivery in deliveries:
            repeat = False
            if delivery.again:
                if (name := self._filter(delivery.topic)) not in self._awaited:
                    self._awaited[name] = self._overlap(name, deliveries)
                awaited = self._awaited[name]
                if not (repeat := bool(awaited) and awaited.popleft() == _content(delivery)):
                    awaited.clear()
            found.append(not repeat)
        return found

    def _overlap(self, name: str, deliveries: Sequence[Delivery]) -> deque[Content]:
        """The longest end of a filter's messages with which these could begin."""
        earlier = [_content(d) for d in takewhile(lambda d: not d.again, deliveries) if d.id]
        recent = chain(reversed(earlier), (content for _, content in self._newest_first()))
        end = [own for own in islice(recent, EMBEDDED_WINDOW) if self._filter(own[0]) == name][::-1]
        start = [_content(d) for d in deliveries if d.again and self._filter(d.topic) == name]
        # It all comes in one burst, so a short batch holds the whole of it.
        compared = len(start) if len(deliveries) >= SMALLEST_WINDOW else None
        while end[:compared] != start[: len(end)]:
            del end[0]
        return deque(end)

    def _filter(self, topic: str) -> str:
        return next((name for name in self._filters if topic_matches_sub(name, topic)), "")

    def _newest_first(self) -> Iterator[tuple[int, Content]]:
        for entry in self._journal.newest_first():
            if "topics" in entry:
                batch = Batch.unpack(entry)
                for at in reversed(range(len(batch.topics))):
                    if batch.ids[at]:
                        yield (
                            batch.ids[at],
                            _content(Delivery(batch.topics[at], batch.payloads[at])),
                        )


def _content(delivery: Delivery) -> Content:
    return delivery.topic, hash(cut(delivery.payload))
