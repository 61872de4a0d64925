"""QoS 1 messages on their way out, kept in order until the broker confirms them.

A broker confirms a message before it has saved it, so one that is killed loses its latest. Input
for the workers is therefore kept a little longer, and sent again after each reconnect.
"""

import logging
import time
from collections import deque
from math import inf
from typing import NamedTuple

from paho.mqtt.client import Client, MQTTMessageInfo

log = logging.getLogger(__name__)

SEND_WINDOW = 100
"""The most messages that are sent and not yet confirmed."""
RESENT = "/resent"
"""Ends the topic of input that is sent again. A worker drops it if it has had the same bytes."""
RESEND_SECONDS, RESEND_MESSAGES, RESEND_BYTES = 60.0, 4000, 2**25
"""How much confirmed input is kept. It is all within what a worker's journal remembers."""
PACKET_OVERHEAD = 10
"""The most bytes that a PUBLISH packet has beside its topic and payload."""


def first_topic(topic: str) -> str:
    """The topic on which a message was first sent."""
    return topic.removesuffix(RESENT)


class Outgoing(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False
    is_input: bool = False

    def again(self) -> "Outgoing":
        return self._replace(topic=first_topic(self.topic) + RESENT) if self.is_input else self


class Sender:
    def __init__(self, client: Client) -> None:
        self.confirmed = 0
        self.packet_bytes = inf
        """The largest packet that the broker takes."""
        self._client, self._window = client, SEND_WINDOW
        self._waiting: deque[Outgoing] = deque()
        self._in_flight: deque[tuple[MQTTMessageInfo | None, Outgoing]] = deque()
        self._recent_input: deque[tuple[float, Outgoing]] = deque()
        self._recent_bytes = 0

    def __len__(self) -> int:
        return len(self._waiting) + len(self._in_flight)

    def add(self, message: Outgoing) -> None:
        self._waiting.append(message)

    def largest_payload(self, topic: str) -> float:
        return self.packet_bytes - len(topic.encode()) - PACKET_OVERHEAD

    def connected(self, window: int, packet_bytes: float) -> None:
        self._window, self.packet_bytes = min(SEND_WINDOW, window), packet_bytes
        # paho would send these again itself, but not always in order.
        self._client.drop_out_messages()
        doubtful = [message for _, message in (*self._recent_input, *self._in_flight)]
        self._waiting.extendleft(message.again() for message in reversed(doubtful))
        self.confirmed -= len(self._recent_input)
        self._in_flight.clear()
        self._recent_input, self._recent_bytes = deque(), 0

    def turn(self, ready: bool) -> None:
        """Count what has been confirmed, and if the connection is `ready` fill the window."""
        while self._in_flight and _is_settled(self._in_flight[0][0]):
            _, message = self._in_flight.popleft()
            self.confirmed += 1
            if message.is_input:
                self._recent_input.append((time.monotonic(), message))
                self._recent_bytes += len(message.payload)
        if ready and self._recent_input:
            self._forget_old_input()
        while ready and self._waiting and len(self._in_flight) < self._window:
            message = self._waiting.popleft()
            self._in_flight.append((self._publish(message), message))

    def _publish(self, message: Outgoing) -> MQTTMessageInfo | None:
        topic, payload, retain, _ = message
        if len(payload) > self.largest_payload(topic):
            # The broker would hang up on it, at every attempt, and all behind it would wait.
            limit = f"the broker takes packets of at most {self.packet_bytes:,} bytes"
            log.error("%s, so %s bytes for %s were not sent", limit, f"{len(payload):,}", topic)
            return None
        return self._client.publish(topic, payload, 1, retain)

    def _forget_old_input(self) -> None:
        recent, oldest = self._recent_input, time.monotonic() - RESEND_SECONDS
        while recent and (
            recent[0][0] < oldest
            or len(recent) > RESEND_MESSAGES
            or self._recent_bytes > RESEND_BYTES
        ):
            self._recent_bytes -= len(recent.popleft()[1].payload)


def _is_settled(sent: MQTTMessageInfo | None) -> bool:
    return sent is None or (sent.rc == 0 and sent.is_published())
