"""A message as a connection hands it over."""

import json
import re
from enum import IntEnum
from typing import NamedTuple

GAP = "$motewatch/gap"
"""The topic of a notice that the broker may have dropped messages. Its payload is an `away` row."""


class Again(IntEnum):
    """Whether the broker may have sent a message before. Even so, we may never have got it."""

    NO = 0
    SAME_ID = 1
    """It had the same packet id then, as MQTT requires."""
    NEW_ID = 2
    """It had another id then. RabbitMQ numbers its messages anew on each connection."""


class Delivery(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False
    again: Again = Again.NO
    id: int = 0
    """The broker's packet id; 0 if no session keeps the message, being retained or at QoS 0."""


def is_topic_filter(text: str) -> bool:
    """Whether each + in it is a whole level, and any # the whole last level."""
    return bool(text and re.fullmatch(r"((\+|[^/+#\x00]*)/)*(\+|#|[^/+#\x00]*)", text))


def gap(reason: str, exact: bool) -> Delivery:
    """If it is `exact`, whatever is missing lies right here. Otherwise it may lie further on."""
    return Delivery(GAP, json.dumps({"reason": reason, "exact": exact}).encode())
