"""The broker for a machine without Mosquitto: MQTT 3.1 and 3.1.1, on loopback and in memory.

amqtt reads and writes the packets. Its own `Broker` (0.12) cannot keep our input: it forgets
what a subscriber has not acknowledged when that one disconnects or takes five seconds, discards
acknowledged messages when their publisher leaves, and delivers a session's backlog as retained.
"""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from amqtt import errors
from amqtt.adapters import BufferReader, StreamReaderAdapter
from amqtt.mqtt import packet as kinds
from amqtt.mqtt import packet_class
from amqtt.mqtt.connack import CONNECTION_ACCEPTED, UNACCEPTABLE_PROTOCOL_VERSION, ConnackPacket
from amqtt.mqtt.connect import ConnectVariableHeader
from amqtt.mqtt.pingresp import PingRespPacket
from amqtt.mqtt.puback import PubackPacket
from amqtt.mqtt.pubcomp import PubcompPacket
from amqtt.mqtt.pubrec import PubrecPacket
from amqtt.mqtt.suback import SubackPacket
from amqtt.mqtt.unsuback import UnsubackPacket

from motewatch_services.runtime.mqtt import is_topic_filter
from motewatch_services.runtime.ports import listen
from motewatch_services.runtime.service import stop_signal
from motewatch_services.stack.brokers.queues import Message, Router, Session
from motewatch_services.stack.brokers.sessions import RESTARTED, ServiceSession

log = logging.getLogger(__name__)

PACKET_BYTES = 2**24
"""Above our own limit on a payload, so that its sender is told why on `rejected`."""
CONNECT_SECONDS = 30.0
PROTOCOL_LEVELS = 3, 4  # MQTT 3.1 and 3.1.1
REFUSED_FILTER = 0x80
_MALFORMED = errors.AMQTTError, errors.MQTTError, errors.NoDataError


def serve(port: int, sessions: Sequence[ServiceSession]) -> None:
    """Serve until SIGINT or SIGTERM."""
    router = Router()
    for service in sessions:
        session, _ = router.open(service.client_id, persistent=True)
        for topic_filter, qos in service.filters.items():
            router.subscribe(session, topic_filter, qos)
    router.publish(Message(RESTARTED.topic, RESTARTED.payload, qos=1))
    # Unlike `asyncio.run`, this does not cancel each client's task with a traceback.
    asyncio.new_event_loop().run_until_complete(_listen(router, port))


async def _listen(router: Router, port: int) -> None:
    stop, listener = stop_signal(), listen("127.0.0.1", port, "--broker-port")
    await asyncio.start_server(partial(_serve_client, router), sock=listener)
    while not await asyncio.to_thread(stop.wait, 3600):
        router.expire_sessions()
    logging.getLogger("asyncio").disabled = True  # it would list the clients' unfinished tasks


async def _serve_client(
    router: Router, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Whatever goes wrong with a client ends only its own connection."""
    session, now = None, asyncio.get_running_loop().time
    try:
        async with asyncio.timeout(CONNECT_SECONDS) as timeout:
            connect = await _read_connect(reader, writer)
            session = _log_in(router, connect, writer)
            while True:
                # MQTT allows half as long again as the keep-alive. With 0 there is no limit.
                timeout.reschedule(now() + 1.5 * connect.keep_alive if connect.keep_alive else None)
                packet = await _decode(*await _read(reader))
                if session.writer is not writer:
                    return
                _handle(router, session, packet)
    except (OSError, EOFError):
        pass
    except _MALFORMED as error:
        log.warning("the broker closed a client's connection: %.200r", str(error))
    finally:
        if session and session.writer is writer:
            router.disconnect(session)
        writer.close()


async def _read(reader: asyncio.StreamReader) -> tuple[Any, bytes]:
    header = await kinds.MQTTFixedHeader.from_stream(StreamReaderAdapter(reader))
    if header is None:
        raise EOFError
    if header.remaining_length > PACKET_BYTES:
        raise errors.MQTTError(f"a packet has at most {PACKET_BYTES:,} bytes")
    return header, await reader.readexactly(header.remaining_length)


async def _decode(header: Any, body: bytes) -> Any:
    return await packet_class(header).from_stream(BufferReader(body), header)


async def _read_connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Any:
    header, body = await _read(reader)
    if header.packet_type != kinds.CONNECT:
        raise errors.MQTTError("it does not speak plain MQTT")
    start = await ConnectVariableHeader.from_stream(BufferReader(body), header)
    if start.proto_level not in PROTOCOL_LEVELS:
        writer.write(ConnackPacket.build(0, UNACCEPTABLE_PROTOCOL_VERSION).to_bytes())
        raise errors.MQTTError("MQTT 5 needs Mosquitto: install it, or use MQTT 3.1.1")
    return await _decode(header, body)


def _log_in(router: Router, connect: Any, writer: asyncio.StreamWriter) -> Session:
    will = None
    if connect.will_flag:
        topic = _checked_topic(connect.will_topic)
        will = Message(topic, connect.will_message, connect.will_qos, connect.will_retain_flag)
    session, resumed = router.open(connect.client_id, persistent=not connect.clean_session_flag)
    session.writer, session.will = writer, will
    session.write(ConnackPacket.build(int(resumed), CONNECTION_ACCEPTED))
    session.resume()
    return session


def _handle(router: Router, session: Session, packet: Any) -> None:
    match packet.fixed_header.packet_type:
        case kinds.PUBLISH:
            _pass_on(router, session, packet)
        case kinds.PUBACK:
            session.acknowledge(packet.packet_id)
        case kinds.PUBREL:
            session.unreleased.discard(packet.packet_id)
            session.write(PubcompPacket.build(packet.packet_id))
        case kinds.SUBSCRIBE:
            _subscribe(router, session, packet)
        case kinds.UNSUBSCRIBE:
            for topic_filter in packet.payload.topics:
                router.unsubscribe(session, topic_filter)
            session.write(UnsubackPacket.build(packet.variable_header.packet_id))
        case kinds.PINGREQ:
            session.write(PingRespPacket.build())
        case kinds.DISCONNECT:
            session.will = None
            raise EOFError
        case other:
            raise errors.MQTTError(f"it sent an unexpected packet of type {other}")


def _pass_on(router: Router, session: Session, packet: Any) -> None:
    if packet.qos < 2 or packet.packet_id not in session.unreleased:
        topic = _checked_topic(packet.topic_name)
        router.publish(Message(topic, packet.data, packet.qos, packet.retain_flag))
    if packet.qos == 1:
        session.write(PubackPacket.build(packet.packet_id))
    elif packet.qos == 2:
        session.unreleased.add(packet.packet_id)
        session.write(PubrecPacket.build(packet.packet_id))


def _subscribe(router: Router, session: Session, packet: Any) -> None:
    granted = [
        (topic_filter, min(qos, 1) if is_topic_filter(topic_filter) else REFUSED_FILTER)
        for topic_filter, qos in packet.payload.topics
    ]
    session.write(SubackPacket.build(packet.variable_header.packet_id, [qos for _, qos in granted]))
    for topic_filter, qos in granted:
        if qos != REFUSED_FILTER:
            router.subscribe(session, topic_filter, qos)


def _checked_topic(topic: str | None) -> str:
    """A subscriber would hang up on a message with an invalid topic, and be sent it for ever."""
    if not topic or set(topic) & set("+#\0") or topic.count("/") > 200:
        raise errors.MQTTError(f"{topic!r} is not a topic to publish on")
    return topic
