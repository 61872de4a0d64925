"""QoS 1 messages on their way out, kept in order until the broker confirms them."""

from collections import deque

from paho.mqtt.client import Client, MQTTMessageInfo

SEND_WINDOW = 100

Outgoing = tuple[str, bytes, bool]  # topic, payload, retain


class Sender:
    def __init__(self, client: Client) -> None:
        self.confirmed = 0
        self._client, self._window = client, SEND_WINDOW
        self._waiting: deque[Outgoing] = deque()
        self._flying: deque[tuple[MQTTMessageInfo, Outgoing]] = deque()

    def __len__(self) -> int:
        return len(self._waiting) + len(self._flying)

    def add(self, message: Outgoing) -> None:
        self._waiting.append(message)

    def connected(self, window: int) -> None:
        self._window = min(SEND_WINDOW, window)
        # paho would send these again itself, but not always in order.
        self._client.drop_out_messages()
        self._waiting.extendleft(message for _, message in reversed(self._flying))
        self._flying.clear()

    def turn(self, ready: bool) -> None:
        """Count what has been confirmed, and if the connection is `ready` fill the window."""
        while self._flying and self._flying[0][0].rc == 0 and self._flying[0][0].is_published():
            self._flying.popleft()
            self.confirmed += 1
        while ready and self._waiting and len(self._flying) < self._window:
            topic, payload, retain = message = self._waiting.popleft()
            self._flying.append((self._client.publish(topic, payload, 1, retain), message))
