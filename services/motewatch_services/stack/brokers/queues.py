"""The fallback broker's sessions, and which of them each message goes to."""

import time
from asyncio import StreamWriter
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from amqtt.mqtt.publish import PublishPacket
from paho.mqtt.matcher import MQTTMatcher

from motewatch_services.runtime.mqtt import SESSION_SECONDS, next_packet_id

QUEUE_BYTES = 2**27
"""The most that is kept for one client. It is all in memory."""
MESSAGE_OVERHEAD = 300
"""Roughly the bytes that Python needs for a queued message, beside its payload."""
WINDOW = 1000
"""The most messages that a client is sent and has not acknowledged."""


class Message(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool = False

    @property
    def size(self) -> int:
        return len(self.topic) + len(self.payload) + MESSAGE_OVERHEAD


@dataclass(eq=False, slots=True)
class Session:
    """One client's subscriptions, and the messages that it has yet to acknowledge."""

    client_id: str
    persistent: bool
    writer: StreamWriter | None = None
    will: Message | None = None
    left_at: float = field(default_factory=time.monotonic)
    filters: set[str] = field(default_factory=set)
    unreleased: set[int] = field(default_factory=set)
    """The ids of its QoS 2 messages that were passed on, and that it may yet send again."""
    _waiting: deque[tuple[int, Message]] = field(default_factory=deque)
    _in_flight: dict[int, Message] = field(default_factory=dict)
    _bytes: int = 0
    _last_id: int = 0

    def write(self, packet: Any) -> None:
        if self.writer and not self.writer.is_closing():
            self.writer.write(packet.to_bytes())

    def offer(self, message: Message, subscribed_qos: int) -> None:
        # A persistent session also has what was published at QoS 0 kept for it.
        if subscribed_qos and (message.qos or self.persistent):
            # As in Mosquitto, a message that is dropped uses up an id, so the client can tell.
            self._last_id = next_packet_id(self._last_id)
            if self._bytes + message.size <= QUEUE_BYTES:
                self._bytes += message.size
                self._waiting.append((self._last_id, message))
                self._fill_window()
        elif self.writer and self.writer.transport.get_write_buffer_size() < QUEUE_BYTES:
            self._send(None, message)

    def acknowledge(self, packet_id: int) -> None:
        if message := self._in_flight.pop(packet_id, None):
            self._bytes -= message.size
            self._fill_window()

    def resume(self) -> None:
        for packet_id, message in self._in_flight.items():
            self._send(packet_id, message, again=True)
        self._fill_window()

    def _fill_window(self) -> None:
        while self.writer and self._waiting and len(self._in_flight) < WINDOW:
            if self._waiting[0][0] in self._in_flight:  # the ids have wrapped round
                return
            packet_id, message = self._waiting.popleft()
            self._in_flight[packet_id] = message
            self._send(packet_id, message)

    def _send(self, packet_id: int | None, message: Message, again: bool = False) -> None:
        topic, payload, _, retain = message
        qos = int(packet_id is not None)
        self.write(PublishPacket.build(topic, payload, packet_id, again, qos, retain))


class Router:
    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._retained: dict[str, Message] = {}
        self._subscribers: dict[str, dict[Session, int]] = {}
        self._matcher: Any = MQTTMatcher()  # type: ignore[no-untyped-call]

    def open(self, client_id: str, persistent: bool) -> tuple[Session, bool]:
        """A client's session, and whether it had it before. Its earlier connection is closed."""
        if earlier := self._sessions.get(client_id):
            self.disconnect(earlier)
            if earlier.persistent and persistent:
                return earlier, True
            self._remove(earlier)
        session = self._sessions[client_id] = Session(client_id, persistent)
        return session, False

    def disconnect(self, session: Session) -> None:
        if session.writer:
            session.writer.transport.abort()
        will, session.will, session.writer = session.will, None, None
        session.left_at = time.monotonic()
        if not session.persistent:
            self._remove(session)
        if will:
            self.publish(will)

    def expire_sessions(self) -> None:
        for session in list(self._sessions.values()):
            if not session.writer and time.monotonic() - session.left_at > SESSION_SECONDS:
                self._remove(session)

    def subscribe(self, session: Session, topic_filter: str, qos: int) -> None:
        session.filters.add(topic_filter)
        self._subscribers.setdefault(topic_filter, {})[session] = qos
        self._matcher[topic_filter] = topic_filter
        for topic, message in self._retained.items():
            if topic_filter in self._matcher.iter_match(topic):
                session.offer(message, qos)

    def unsubscribe(self, session: Session, topic_filter: str) -> None:
        if topic_filter in session.filters:
            session.filters.remove(topic_filter)
            del self._subscribers[topic_filter][session]
            if not self._subscribers[topic_filter]:
                del self._subscribers[topic_filter], self._matcher[topic_filter]

    def publish(self, message: Message) -> None:
        if message.retain and message.payload:
            self._retained[message.topic] = message
        elif message.retain:
            self._retained.pop(message.topic, None)
        # A session gets one copy, at the highest QoS of its filters that match.
        receivers: dict[Session, int] = {}
        for topic_filter in self._matcher.iter_match(message.topic):
            for session, qos in self._subscribers[topic_filter].items():
                receivers[session] = max(qos, receivers.get(session, 0))
        live = message._replace(retain=False)
        for session, qos in receivers.items():
            session.offer(live, qos)

    def _remove(self, session: Session) -> None:
        for topic_filter in list(session.filters):
            self.unsubscribe(session, topic_filter)
        self._sessions.pop(session.client_id, None)
