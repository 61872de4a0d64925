"""The messages that a connection has received, until they are handed over and acknowledged."""

import time

from paho.mqtt.client import MQTTMessage

from motewatch_services.runtime.mqtt.delivery import GAP, Again, Delivery
from motewatch_services.runtime.mqtt.gaps import GapDetector

BATCH_MESSAGES, BATCH_BYTES = 1000, 2**21
"""Larger batches cost more per row, in cache misses and fresh pages."""
SMALLEST_WINDOW = 20
"""Mosquitto's default: with this many unacknowledged, a broker may be sending no more."""
BACKLOG_SECONDS = 2.0
"""A session's backlog starts to arrive within this long of the login."""


class Inbox:
    def __init__(self, supervised: bool, report_gaps: bool) -> None:
        self._supervised = supervised
        self._gaps = GapDetector(supervised) if report_gaps else None
        self._deliveries: list[Delivery] = []
        self._bytes = 0
        self._received_ids: list[int] = []
        self._handed_ids: list[int] = []
        self._redelivery: Again | None = None
        """How this broker numbers what it sends again. None until its first message."""
        self._resumed_at: float | None = None
        """When we resumed our session, until its backlog has been read."""

    def __len__(self) -> int:
        return len(self._deliveries)

    @property
    def full(self) -> bool:
        return len(self._deliveries) >= BATCH_MESSAGES or self._bytes >= BATCH_BYTES

    def connected(self, resumed: bool) -> None:
        self._redelivery = Again.SAME_ID if self._supervised else None
        self._resumed_at = time.monotonic() if resumed else None
        if self._gaps is not None and (notice := self._gaps.at_login(resumed)):
            self._deliveries.append(notice)

    def disconnected(self) -> None:
        # On the next connection these ids could name other messages.
        self._received_ids, self._handed_ids = [], []

    def drained(self) -> None:
        """The broker has nothing more for us."""
        if self._resumed_at and time.monotonic() - self._resumed_at > BACKLOG_SECONDS:
            self._resumed_at = None
        if self._gaps is not None:
            self._gaps.drained()

    def add(self, message: MQTTMessage) -> None:
        again, kept_id = Again.NO, 0
        if packet_id := message.qos and message.mid:
            self._received_ids.append(packet_id)
            # A broker that numbers its messages anew on each connection starts at 1.
            self._redelivery = self._redelivery or (Again.SAME_ID, Again.NEW_ID)[packet_id == 1]
            if not message.retain:
                kept_id = packet_id
                # A Mosquitto that was restored from an older save repeats without the DUP flag.
                if message.dup or (self._resumed_at and self._redelivery == Again.SAME_ID):
                    again = self._redelivery
        counted = packet_id or not message.retain
        if self._gaps is not None and counted and (notice := self._gaps.before(packet_id)):
            self._deliveries.append(notice)
        try:
            topic = message.topic
        except UnicodeDecodeError:  # MQTT forbids such a topic
            return
        if topic != GAP or self._gaps is not None:
            payload = bytes(message.payload)
            self._deliveries.append(Delivery(topic, payload, message.retain, again, kept_id))
            self._bytes += len(payload)

    def hand_over(self) -> list[Delivery]:
        batch, self._deliveries, self._bytes = self._deliveries, [], 0
        self._handed_ids, self._received_ids = self._handed_ids + self._received_ids, []
        return batch

    def take_ids_to_acknowledge(self) -> list[int]:
        """Those of all the messages that were handed over since the last call."""
        handed, self._handed_ids = self._handed_ids, []
        return handed
