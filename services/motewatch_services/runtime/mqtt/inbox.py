"""The messages that a connection has received, until they are handed over and acknowledged."""

import time
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from paho.mqtt.client import MQTTMessage

BATCH_MESSAGES, BATCH_BYTES = 1000, 2**21
"""Larger batches cost more per row, in cache misses and fresh pages."""
SMALLEST_WINDOW = 20
"""Mosquitto's default: with this many unacknowledged, a broker may be sending no more."""
UNFLAGGED_SECONDS = 2.0
"""The embedded broker does not flag what it sends again, but that comes first and at once."""


class Again(IntEnum):
    """Whether the broker has sent a message before. We may never have got it."""

    NO = 0
    SAME_ID = 1
    """As MQTT asks."""
    NEW_ID = 2
    """As RabbitMQ does."""
    PERHAPS = 3
    """As the embedded broker does."""


class Delivery(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False
    again: Again = Again.NO
    id: int = 0
    """The broker's; 0 if it is not kept in a session, being retained or at QoS 0."""


class Inbox:
    def __init__(self) -> None:
        self._deliveries: list[Delivery] = []
        self._bytes = 0
        self._ids: list[int] = []
        self._handed: list[int] = []
        self._flagged: Again | None = None
        self._unflagged_until = 0.0

    def __len__(self) -> int:
        return len(self._deliveries)

    @property
    def full(self) -> bool:
        return len(self._deliveries) >= BATCH_MESSAGES or self._bytes >= BATCH_BYTES

    def connected(self, unflagged: bool) -> None:
        self._flagged = None
        self._unflagged_until = time.monotonic() + UNFLAGGED_SECONDS * unflagged

    def disconnected(self) -> None:
        # On the next connection these ids would name other messages.
        self._ids, self._handed = [], []

    def add(self, message: MQTTMessage) -> None:
        again, kept = Again.NO, 0
        if message.qos:
            self._ids.append(message.mid)
            # A broker that numbers its messages anew on each connection starts at 1.
            self._flagged = self._flagged or (Again.NEW_ID if message.mid == 1 else Again.SAME_ID)
        if message.qos and not message.retain:
            kept = message.mid
            if message.timestamp < self._unflagged_until:
                again = Again.PERHAPS
            elif message.dup and self._flagged:
                again = self._flagged
        with suppress(UnicodeDecodeError):  # MQTT forbids such a topic
            payload = bytes(message.payload)
            self._deliveries.append(Delivery(message.topic, payload, message.retain, again, kept))
            self._bytes += len(payload)

    def hand_over(self) -> list[Delivery]:
        batch, self._deliveries, self._bytes = self._deliveries, [], 0
        self._handed, self._ids = self._handed + self._ids, []
        return batch

    def settle(self) -> list[int]:
        """The ids to acknowledge: of all that was handed over since the last call."""
        handed, self._handed = self._handed, []
        return handed
