"""A batch of messages, as the journal keeps it."""

import time
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from motewatch.messages import limits
from motewatch.stream.processor import State
from motewatch_services.runtime.mqtt import Delivery

APART = 1e-5
"""Seconds between messages that were read at once, so that their times keep their order."""


def stamps(count: int, after: float = 0.0) -> list[float]:
    """Times of arrival. They run ahead in a burst, but follow a clock that was set back."""
    now = time.time()
    start = after if now < after < now + 60 else now
    return [start + APART * at for at in range(1, count + 1)]


def cut(payload: bytes) -> bytes:
    """One byte past the limit is enough to refuse a payload again in a replay."""
    return payload[: limits.PAYLOAD_BYTES + 1]


class Batch(NamedTuple):
    """Messages in their order of arrival, as columns."""

    topics: Sequence[str]
    payloads: Sequence[bytes]
    arrivals: Sequence[float]
    prefix: str
    ids: Sequence[int] = ()

    @classmethod
    def of(cls, deliveries: Sequence[Delivery], arrivals: Sequence[float], prefix: str) -> Self:
        topics, payloads, _, _, ids = zip(*deliveries, strict=True)
        return cls(topics, payloads, arrivals, prefix, ids)

    def select(self, indexes: Sequence[int]) -> Self:
        if len(indexes) == len(self.topics):
            return self
        topics, payloads = [self.topics[i] for i in indexes], [self.payloads[i] for i in indexes]
        return type(self)(topics, payloads, [self.arrivals[i] for i in indexes], self.prefix)

    def pack(self, whole: bool = False) -> State:
        """As an entry of the journal. Unless `whole`, a payload past our limit is cut short."""
        payloads = self.payloads if whole else list(map(cut, self.payloads))
        return {
            "topics": self.topics,
            "prefix": self.prefix,
            "ids": self.ids,
            "arrivals": np.array(self.arrivals),
            "ends": np.cumsum([0, *map(len, payloads)]),
            "payloads": np.frombuffer(b"".join(payloads), np.uint8),
        }

    @classmethod
    def unpack(cls, entry: State) -> Self:
        joined, topics = entry["payloads"].tobytes(), entry["topics"]
        payloads = [joined[start:end] for start, end in pairwise(entry["ends"].tolist())]
        return cls(topics, payloads, entry["arrivals"].tolist(), entry["prefix"], entry["ids"])
