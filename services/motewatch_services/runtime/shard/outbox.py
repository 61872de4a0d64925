"""Publishing what the store holds."""

from collections import deque

from motewatch.messages.topics import Topics
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.runtime.store.results import Record, Results

PAGE = 500
"""Messages that are read from the store, and sent, at a time."""


class Outbox:
    """Retained messages go at QoS 0, and all again after each connect, for a broker may forget.

    Events go at QoS 1, straight from the store, so none is lost while the broker is away and a
    replay of the journal sends none again that the broker has confirmed.
    """

    def __init__(self, results: Results, broker: Connection, topics: Topics) -> None:
        self._results, self._broker, self._topics = results, broker, topics
        self._spelled_dot = topics.of("", "", ".").rpartition("/")[2]
        """A dot in an id, as this broker needs it: RabbitMQ would take a plain one for a level."""
        self._sent = results.marks["published"]
        self._unconfirmed: deque[tuple[int, int]] = deque()  # the broker's count, our position
        self._connection = 0
        self._republished_up_to: Record | None = None
        self._unsent_clears: list[Record] = []

    @property
    def busy(self) -> bool:
        """Whether `turn` has more to send right now."""
        more = self._republished_up_to is not None or self._sent < self._results.newest_event
        return more and self._has_room

    @property
    def _has_room(self) -> bool:
        return self._broker.ready and not self._broker.congested and self._broker.unconfirmed < PAGE

    def retain(self, records: list[Record]) -> None:
        for record in records:
            if record.body or self._broker.ready:
                self._publish(record, qos=0)
            else:
                self._unsent_clears.append(record)

    def republish(self) -> None:
        """Send every retained message again."""
        self._connection = 0

    def turn(self) -> None:
        broker, confirmed = self._broker, 0
        while self._unconfirmed and self._unconfirmed[0][0] <= broker.confirmed:
            confirmed = self._unconfirmed.popleft()[1]
        if confirmed:
            self._results.mark("published", confirmed)
        if not self._has_room:
            return
        if self._connection != broker.connections:
            self._connection, self._republished_up_to = broker.connections, Record("", "", "", "")
            clears, self._unsent_clears = self._unsent_clears, []
            self.retain(clears)
        if self._republished_up_to is not None:
            page = self._results.retained_after(self._republished_up_to, PAGE)
            self.retain(page)
            self._republished_up_to = page[-1] if len(page) == PAGE else None
        if self._sent < self._results.newest_event:
            events = self._results.events_after(self._sent, PAGE)
            for _, record in events:
                self._publish(record, qos=1)
            self._sent = events[-1][0] if len(events) == PAGE else self._results.newest_event
            if events:
                self._unconfirmed.append((broker.confirmed + broker.unconfirmed, events[-1][0]))

    def _publish(self, record: Record, qos: int) -> None:
        topic = self._topics.of(record.site, record.topic)
        topic += f"/{record.key.replace('.', self._spelled_dot)}" if record.key else ""
        self._broker.publish(topic, record.body.encode(), qos, retain=qos == 0)
