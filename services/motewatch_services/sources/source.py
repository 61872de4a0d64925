"""What every adapter is: one network's messages in, native rows out."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from paho.mqtt.matcher import MQTTMatcher
from pydantic import ValidationError

from motewatch.errors import Refusal, explain
from motewatch_services.sources.memory import Memory

Row = dict[str, Any]
Rows = dict[str, list[Row]]
"""Rows as they go on the wire (`motewatch.messages.inputs`), by kind of input."""

# Names and places are said again now and then, for a worker that has lost its store.
REPEAT_SECONDS = 3600.0
_MEASUREMENTS = ("packets", "readings", "ranges")


class Source(ABC):
    """Give one instance all of a network's messages, in order: it remembers, to drop repeats."""

    default_base: ClassVar[str]
    patterns: tuple[str, ...]
    """Its topic filters, below the base."""

    def __init__(self, base: str | None = None) -> None:
        base = base or self.default_base
        self._prefix = base and f"{base}/"
        self.filters = tuple(self._prefix + pattern for pattern in self.patterns)
        """What to subscribe to."""
        self._matcher: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        for name in self.filters:
            self._matcher[name] = True
        self._said: Memory[tuple[int, float]] = Memory()

    def matches(self, topic: str) -> bool:
        return topic.startswith(self._prefix) and any(self._matcher.iter_match(topic))

    def translate(self, topic: str, payload: bytes, retained: bool, arrival: float) -> Rows:
        """The rows in one message; no kind is empty. A `Refusal` if it cannot be read.

        Rows carry the network's own time if it gives one, and otherwise `arrival`. Their values
        have yet to pass `messages.rules`. Topics that are none of its business give nothing.
        """
        if not self.matches(topic):
            return {}
        try:
            found = self._read(topic.removeprefix(self._prefix), payload, arrival)
        except ValidationError as error:
            raise Refusal(explain(error)) from None
        if retained:  # old news, which the broker repeats to each new subscriber
            found = {
                kind: [row for row in rows if not row.get("joined")]
                for kind, rows in found.items()
                if kind not in _MEASUREMENTS
            }
        return {
            kind: [{name: v for name, v in row.items() if v is not None} for row in rows]
            for kind, rows in found.items()
            if rows
        }

    @abstractmethod
    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        """`topic` is what follows the base."""

    def _is_news(
        self, subject: tuple[str, ...], fact: object, time: float, within: float = REPEAT_SECONDS
    ) -> bool:
        """Whether `fact` differs from the last said on `subject`, or that was a while ago."""
        said = self._said.get(subject)
        if said and said[0] == hash(repr(fact)) and abs(time - said[1]) < within:
            return False
        self._said.put(subject, (hash(repr(fact)), time))
        return True

    def _named(self, node: str, name: str | None, time: float) -> list[Row]:
        if not name or name == node or not self._is_news(("name", node), name, time):
            return []
        return [{"node": node, "time": time, "name": name}]

    def _placed(
        self, node: str, latitude: float | None, longitude: float | None, time: float
    ) -> list[Row]:
        """An anchor, unless its place is unset, which these networks write as 0°, 0°."""
        if not latitude and not longitude:
            return []
        latitude, longitude = latitude or 0.0, longitude or 0.0
        # A fixed receiver's GPS wanders by a few metres, and four decimals are about ten.
        if not self._is_news(("place", node), (round(latitude, 4), round(longitude, 4)), time):
            return []
        return [{"node": node, "latitude": latitude, "longitude": longitude}]


def reading(node: str, time: float, attributes: dict[str, float]) -> list[Row]:
    """A reading, if there is anything in it."""
    attributes = {name: v for name, v in attributes.items() if name not in ("node", "time")}
    return [{"node": node, "time": time, **attributes}] if attributes else []
