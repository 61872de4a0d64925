"""paho's client, set up for an address and spared most of its system calls."""

import socket
import ssl
import struct
from collections.abc import Sequence
from io import BytesIO

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from motewatch.errors import Refusal
from motewatch_services.settings.address import Address

READ_AHEAD = 2**18
SESSION_SECONDS = 14 * 86_400
"""How long an MQTT 5 broker is asked to keep our messages while we are away."""


class Client(paho.Client):
    """paho makes three reads and one write per QoS 1 message; this makes a few per batch.

    That takes four of paho's private methods, which are used here and nowhere else. With only its
    public ones a message costs twice as much, and a worker loses a third of its rate or more.
    """

    def __init__(self, address: Address, client_id: str, persistent: bool) -> None:
        five = address.version == "5"
        super().__init__(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if five else not persistent,
            protocol=paho.MQTTv5 if five else paho.MQTTv311,
            transport="websockets" if address.scheme.startswith("ws") else "tcp",
            manual_ack=True,
        )
        self.starved = True
        """Whether the latest read found nothing."""
        self.tls_error: ssl.SSLError | None = None
        """TLS 1.3 reports a refused client certificate only at the first read."""
        self._ahead = BytesIO()
        self.username_pw_set(address.user, address.password)
        self.ws_set_options(address.path or "/mqtt")
        self.max_inflight_messages = 0  # the connection keeps its own window
        if address.tls:
            self.tls_set_context(tls_context(address))
        if five:
            wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            wishes.SessionExpiryInterval = SESSION_SECONDS if persistent else 0
            wishes.ReceiveMaximum = 1000
            where = address.host, address.port, address.keepalive
            self.connect_async(*where, clean_start=not persistent, properties=wishes)
        else:
            self.connect_async(address.host, address.port, address.keepalive)

    def dial(self) -> None:
        """Open a new socket and send CONNECT."""
        self._ahead, self.starved, self.tls_error = BytesIO(), True, None
        self.reconnect()
        if (opened := self.socket()) is not None:
            # Through a copy of the descriptor, since TLS and WebSockets wrap the socket.
            with socket.socket(fileno=socket.dup(opened.fileno())) as plain:
                plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def acknowledge(self, ids: Sequence[int]) -> None:
        """Send a PUBACK for each, in order, in one write."""
        if ids:
            pubacks = b"".join([struct.pack("!BBH", paho.PUBACK, 2, mid) for mid in ids])
            self._packet_queue(paho.PUBACK, pubacks, ids[-1], 1)

    def _handle_on_message(self, message: paho.MQTTMessage) -> None:
        # paho's search for a callback by topic leaves a cycle each time. Collecting a hundred
        # thousand of them would stop a worker for a tenth of a second.
        if self.on_message:
            self.on_message(self, None, message)

    def _sock_recv(self, bufsize: int) -> bytes:
        if data := self._ahead.read(bufsize):
            return data
        self.starved = True
        try:
            self._ahead = BytesIO(super()._sock_recv(READ_AHEAD))
        except ssl.SSLError as error:
            self.tls_error = error
            raise
        self.starved = False
        return self._ahead.read(bufsize)

    def _sock_send(self, buf: bytes | bytearray) -> int:
        # A WebSocket frame that is partly written counts as 0 bytes, and paho then drops a packet.
        if sent := super()._sock_send(buf):
            return sent
        raise BlockingIOError


def tls_context(address: Address) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=address.ca)
        if address.ca:  # from Python 3.13 on, strictness turns down most home-made authorities
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if address.cert:  # with no password given, OpenSSL would wait for one to be typed
            context.load_cert_chain(address.cert, address.key, password="")
    except OSError as error:
        files = ", ".join(filter(None, (address.ca, address.cert, address.key)))
        cause = "not PEM, or the key is encrypted or another's"
        if not isinstance(error, ssl.SSLError):
            cause = str(error.strerror)
        raise Refusal(f"cannot load the certificates ({files}): {cause}") from error
    return context
