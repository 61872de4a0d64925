"""A connection to an MQTT broker that loses and reorders nothing. Its owner drives it."""

import logging
import random
import secrets
import select
import socket
import ssl
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from math import inf
from typing import Any, Self

from paho.mqtt.client import ConnectFlags, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from motewatch.errors import Refusal
from motewatch_services.runtime.mqtt.client import Client
from motewatch_services.runtime.mqtt.delivery import Delivery
from motewatch_services.runtime.mqtt.inbox import BATCH_MESSAGES, SMALLEST_WINDOW, Inbox
from motewatch_services.runtime.mqtt.sender import RESENT, SEND_WINDOW, Outgoing, Sender
from motewatch_services.settings.address import Address

log = logging.getLogger(__name__)

LONGEST_BACK_OFF = 5.0
TEMPORARY_REFUSALS = (
    "Server unavailable",
    "Server busy",
    "Quota exceeded",
    "Connection rate exceeded",
)
"""Reasons for refusing a login that trying again may mend."""


class Connection:
    """Reconnects with back-off, and subscribes again each time. Nothing happens between calls.

    With a `session` name, the broker keeps our messages while we are away. With a `will`
    (topic and payload), that message is retained when we go, cleanly or not. With `report_gaps`,
    `receive` also returns a notice on `GAP` wherever the broker may have dropped messages.

        with Connection(address, {"a/#": 1}) as broker:    # a Refusal if it cannot connect
            deliveries = broker.receive(timeout=1.0)
            broker.publish("b", b"…")
            broker.flush(timeout=5.0)
            broker.acknowledge()
    """

    def __init__(
        self,
        address: Address,
        filters: Mapping[str, int] | None = None,
        session: str | None = None,
        will: tuple[str, bytes] | None = None,
        report_gaps: bool = False,
    ) -> None:
        self.address = address
        self.ready = False
        """Connected and subscribed."""
        self.connections = 0
        """How many times it has become ready."""
        self.logins = 0
        """How many times the broker has accepted us. A session's messages follow at once."""
        self.resumed = False
        """Whether the broker still had our session, the latest time."""
        self.drained = True
        """Whether the latest `receive` found no backlog."""
        self.trouble: str | None = None
        """Why it is not ready."""
        self.refused = False
        """Whether that is something that trying again will not mend, such as a wrong password."""
        self.forbidden: list[str] = []
        """The filters that the broker refused."""
        self.optional_filters: Collection[str] = ()
        """Those filters whose refusal does not end the connection."""
        self.denied: str | None = None
        """Why the broker has thrown away a message of ours. Only MQTT 5 tells."""
        self.filters, self._will = dict(filters or {}), will
        self._retry_at, self._back_off = 0.0, 0.1
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        client_id = session or f"motewatch-{secrets.token_hex(6)}"
        self._client = client = Client(address, client_id, persistent=session is not None)
        self._inbox, self._sender = Inbox(address.supervised, report_gaps), Sender(client)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        if address.version == "5":
            client.on_publish = self._on_publish
        if will:
            client.will_set(*will, qos=1, retain=True)

    def __enter__(self) -> Self:
        self._wait(lambda: self.ready or self.trouble is not None, 20.0)
        if not self.ready:
            self.close()
            raise Refusal(self.trouble or f"the broker at {self.address} does not answer")
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.ready:
            if self._will:
                self.publish(*self._will, retain=True)
            self.flush(2.0)
            self.ready = False
            self._client.on_disconnect = None
            self._client.disconnect()
        if (opened := self._client.socket()) is not None:
            opened.close()
        self._wake_reader.close()
        self._wake_writer.close()

    def withdraw_will(self) -> None:
        """Let `close` leave without publishing it, for another connection is about to take over."""
        self._will = None

    def receive(self, timeout: float, linger: float = 0.0) -> list[Delivery]:
        """What arrives within `timeout`, or by a `wake`. A trickle is gathered for `linger`."""
        self._pump(0.0 if self._inbox else timeout)
        self.drained = self._client.starved and len(self._inbox) < SMALLEST_WINDOW
        if self.drained:
            self._inbox.drained()
        if self._inbox and linger:
            self._wait(lambda: len(self._inbox) >= SMALLEST_WINDOW, linger)
        return self._inbox.hand_over()

    def acknowledge(self) -> None:
        """Let the broker forget everything that `receive` has returned."""
        self._client.acknowledge(self._inbox.take_ids_to_acknowledge())

    def publish(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> None:
        """At QoS 1 it is kept, in order, until the broker confirms it; so watch `unconfirmed`.

        At QoS 0 it is dropped while there is no connection; watch `congested`.
        """
        if qos:
            self._sender.add(Outgoing(topic, payload, retain))
            self._sender.turn(self.ready)
        elif self.ready:
            self._client.publish(topic, payload, 0, retain)

    def publish_input(self, topic: str, payload: bytes) -> None:
        """Publish for the workers, who get it exactly once even if the broker is killed."""
        self._sender.add(Outgoing(topic, payload, is_input=True))
        self._sender.turn(self.ready)

    def largest_input(self, topic: str) -> float:
        """The most bytes of payload that the broker is known to take from `publish_input`."""
        return self._sender.largest_payload(topic + RESENT)

    @property
    def confirmed(self) -> int:
        """How many QoS 1 messages the broker has taken."""
        return self._sender.confirmed

    @property
    def unconfirmed(self) -> int:
        return len(self._sender)

    @property
    def congested(self) -> bool:
        """Whether the socket has yet to take what was published."""
        return self.ready and self._client.want_write()

    def flush(self, timeout: float, leave: int = 0) -> bool:
        """Wait until all but `leave` messages are confirmed. False if time ran out first."""
        return self._wait(lambda: self.unconfirmed <= leave and not self.congested, timeout, True)

    def listen(self, filters: Mapping[str, int]) -> None:
        """Change the subscriptions."""
        added = [item for item in filters.items() if item[0] not in self.filters]
        dropped = [name for name in self.filters if name not in filters]
        self.filters = dict(filters)
        if self._client.is_connected():
            if added:
                self._client.subscribe(added)
            for name in dropped:
                self.unsubscribe(name)

    def unsubscribe(self, topic_filter: str) -> None:
        """A session keeps a subscription until this is called, even one from an earlier release."""
        self._client.unsubscribe(topic_filter)

    def wake(self) -> None:
        """End the wait of `receive`. The one method that another thread may call."""
        with suppress(OSError):
            self._wake_writer.send(b"!")

    def _wait(self, done: Callable[[], bool], timeout: float, past_full: bool = False) -> bool:
        deadline = time.monotonic() + timeout
        while not done():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._pump(left, past_full)
        return True

    def _pump(self, timeout: float, past_full: bool = False) -> None:
        """One turn of the network. `past_full` reads on after a full batch, for confirmations."""
        client = self._client
        if client.socket() is None and time.monotonic() >= self._retry_at and not self._dial():
            return
        if client.socket() is None or client.starved:
            self._sleep_until_active(timeout)
        for _ in range(BATCH_MESSAGES):
            if (self._inbox.full and not past_full) or client.loop_read() or client.starved:
                break
        self._sender.turn(self.ready)
        client.loop_write()
        client.loop_misc()

    def _dial(self) -> bool:
        try:
            self._client.dial()
        except ssl.SSLCertVerificationError as error:
            cause = f"{error.verify_message.rstrip('.')}; ?ca=FILE names a private authority"
            self._lose(f"cannot trust the broker at {self.address}: {cause}", refused=True)
            return False
        except OSError as error:
            cause = str(error.strerror or error)
            if self.address.private and not (self.address.supervised or self.logins):
                cause += "; start `motewatch run` first, or give --broker"
            self._lose(f"cannot reach the broker at {self.address}: {cause}")
            return False
        return True

    def _sleep_until_active(self, timeout: float) -> None:
        """Wait for the socket, a `wake`, the next attempt to connect, or the keep-alive's turn."""
        opened = self._client.socket()
        sockets: list[Any] = [opened] if opened else []
        due = 1.0 if opened else self._retry_at - time.monotonic()
        writers = sockets if self._client.want_write() else []
        seconds = max(0, min(timeout, due))
        readable, _, _ = select.select([self._wake_reader, *sockets], writers, [], seconds)
        if self._wake_reader in readable:
            self._wake_reader.recv(4096)

    def _on_connect(
        self, _: Any, __: Any, flags: ConnectFlags, code: ReasonCode, terms: Any
    ) -> None:
        if code.is_failure:
            trouble = f"the broker at {self.address} refused the login: {code}"
            self._lose(trouble, refused=str(code) not in TEMPORARY_REFUSALS)
            return
        self.logins += 1
        self.resumed = flags.session_present
        # Only MQTT 5 announces a broker's limits.
        packet_bytes = getattr(terms, "MaximumPacketSize", self.address.max_packet_size or inf)
        self._sender.connected(getattr(terms, "ReceiveMaximum", SEND_WINDOW), packet_bytes)
        self._inbox.connected(self.resumed)
        if self.filters:
            self._client.subscribe(list(self.filters.items()))
        else:
            self._on_subscribe(None, None, 0, [])

    def _on_subscribe(self, _: Any, __: Any, ___: int, codes: list[ReasonCode], *____: Any) -> None:
        if self.ready:
            return
        failed = (name for name, code in zip(self.filters, codes, strict=False) if code.is_failure)
        if refused := [name for name in failed if name not in self.optional_filters]:
            self.forbidden = refused
            trouble = f"the broker at {self.address} refused the subscription to {refused[0]}"
            self._lose(trouble, refused=True)
            self._client.disconnect()
            return
        if self.connections:
            log.info("connected to %s again", self.address)
        self.ready, self.trouble, self._back_off = True, None, 0.1
        self.refused = False
        self.connections += 1

    def _on_publish(self, _: Any, __: Any, ___: int, code: ReasonCode, ____: Any) -> None:
        if code.is_failure and not self.denied:
            self.denied = f"the broker at {self.address} refused a message of ours: {code}"
            log.warning("%s", self.denied)

    def _on_message(self, _: Any, __: Any, message: MQTTMessage) -> None:
        if self.resumed and not self.ready and self._client.is_connected():
            # The session's subscriptions hold, and the answer to ours may be behind its backlog.
            self._on_subscribe(None, None, 0, [])
        self._inbox.add(message)

    def _on_disconnect(self, *_: Any) -> None:
        self._inbox.disconnected()
        if self.ready:
            self._lose(f"lost the connection to {self.address}")
        elif (error := self._client.tls_error) and "CERTIFICATE" in f"{error.reason}".upper():
            cause = f"{error.reason}; give one that it trusts with ?cert=FILE&key=FILE"
            self._lose(f"the broker at {self.address} refused our certificate: {cause}", True)
        else:
            hint = "check its port, TLS, MQTT version, and whether it wants a client certificate"
            self._lose(self.trouble or f"{self.address} hung up: {hint}", self.refused)

    def _lose(self, trouble: str | None, refused: bool = False) -> None:
        if self.connections and trouble != self.trouble:
            log.warning("%s; trying again", trouble)
        self.ready, self.trouble, self.refused = False, trouble, refused
        self._retry_at = time.monotonic() + self._back_off * random.uniform(0.5, 1)
        self._back_off = min(2 * self._back_off, LONGEST_BACK_OFF)
