"""MQTT on paho: a connection, what it has received, and what it has yet to get confirmed."""

from motewatch_services.runtime.mqtt.connection import Connection
from motewatch_services.runtime.mqtt.inbox import SMALLEST_WINDOW, Again, Delivery
from motewatch_services.runtime.mqtt.sender import SEND_WINDOW

__all__ = ["SEND_WINDOW", "SMALLEST_WINDOW", "Again", "Connection", "Delivery"]
