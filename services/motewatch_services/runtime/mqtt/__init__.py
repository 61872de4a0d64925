"""MQTT on paho: a connection, what it has received, and what it has yet to get confirmed."""

from motewatch_services.runtime.mqtt.client import SESSION_SECONDS
from motewatch_services.runtime.mqtt.connection import Connection
from motewatch_services.runtime.mqtt.delivery import GAP, Again, Delivery, gap, is_topic_filter
from motewatch_services.runtime.mqtt.gaps import next_packet_id
from motewatch_services.runtime.mqtt.inbox import SMALLEST_WINDOW
from motewatch_services.runtime.mqtt.sender import (
    RESEND_SECONDS,
    RESENT,
    SEND_WINDOW,
    first_topic,
)

__all__ = [
    "GAP",
    "RESEND_SECONDS",
    "RESENT",
    "SEND_WINDOW",
    "SESSION_SECONDS",
    "SMALLEST_WINDOW",
    "Again",
    "Connection",
    "Delivery",
    "first_topic",
    "gap",
    "is_topic_filter",
    "next_packet_id",
]
