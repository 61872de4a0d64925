"""What every adapter is: one network's messages in, native rows out."""

import re
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import ValidationError

from motewatch.errors import Refusal, explain
from motewatch.messages import limits
from motewatch.messages.moments import EARLIEST_REAL_TIME, MILLISECONDS_FROM
from motewatch.messages.values import Measurements
from motewatch_services.settings.adapters import AdapterSettings

Row = dict[str, Any]
Rows = dict[str, list[Row]]
"""Rows as they go on the wire (`motewatch.messages.inputs`), by kind of input."""
Value = TypeVar("Value")

REPEAT_SECONDS = 86_400.0
"""Names and places are sent when they change, and again this often in case a worker lost them."""
CLOCK_SLACK = 60.0
"""Seconds by which two clocks that are both set may differ."""
LONGEST_TOPIC = 1000
"""Characters. Adapters remember parts of topics, so this bounds their memory."""
_MEASUREMENTS = ("packets", "readings", "ranges")


class Memory(OrderedDict[Hashable, Value], Generic[Value]):
    """What an adapter remembers by node. When full, it forgets what was put longest ago."""

    capacity = limits.LINKS

    def put(self, key: Hashable, value: Value) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self.capacity:
            self.popitem(last=False)


class Source(ABC):
    """Give one instance all of a network's messages, in order: it remembers, to drop repeats."""

    default_base: ClassVar[str]
    patterns: tuple[str, ...]
    """Its topic filters, below the base."""
    optional_filters: tuple[str, ...] = ()
    """Whole topic filters for what it can do without, if the broker does not allow them."""

    def __init__(self, base: str | None = None, settings: AdapterSettings | None = None) -> None:
        base = base or self.default_base
        self._prefix = base and f"{base}/"
        self._settings = settings or AdapterSettings()
        self.filters = tuple(self._prefix + pattern for pattern in self.patterns)
        """What to subscribe to."""
        self.remarks: list[str] = []
        """What the last message lacked, where the user can mend that. Its rows are still good."""
        self._topics = re.compile("|".join(map(_regex, self.filters + self.optional_filters)), re.S)
        self._facts: Memory[tuple[object, float]] = Memory()
        """By subject, the fact that was last passed on, and its time."""
        self._arrival_is_guessed = False

    def matches(self, topic: str) -> bool:
        return self._topics.fullmatch(topic) is not None

    def translate(
        self, topic: str, payload: bytes, retained: bool, arrival: float, guessed: bool = False
    ) -> Rows:
        """The rows in one message; no kind is empty. A `Refusal` if it cannot be read.

        Rows carry the network's own time if that is believable, and otherwise `arrival`, which is
        `guessed` if a file did not record it. They have the right types, or None, but their values
        have yet to pass `messages.rules`. Topics that are none of its business give nothing.
        """
        self.remarks, self._arrival_is_guessed = [], guessed
        if not self.matches(topic):
            return {}
        if len(topic) > LONGEST_TOPIC:
            raise Refusal(f"a topic has at most {LONGEST_TOPIC:,} characters")
        try:
            found = self._read(topic.removeprefix(self._prefix), payload, arrival)
        except ValidationError as error:
            raise Refusal(explain(error)) from None
        if retained:  # The broker repeats it to each new subscriber, so it did not happen now.
            self.remarks = []
            found = {
                kind: [row for row in rows if not row.get("joined")]
                for kind, rows in found.items()
                if kind not in _MEASUREMENTS
            }
        return {kind: rows for kind, rows in found.items() if rows}

    def translate_event(self, payload: bytes, arrival: float) -> Rows:
        """The rows in an event that was saved without its topic. `arrival` is a guess."""
        raise Refusal("only ChirpStack's and The Things Stack's events can be read with no topic")

    @abstractmethod
    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        """`topic` is what follows the base."""

    def _device_time(self, claimed: float | None, arrival: float, earliest: float) -> float:
        """The time by a device's or gateway's clock, if between `earliest` and the arrival."""
        if self._arrival_is_guessed:
            return server_time(claimed, arrival)
        if claimed and earliest - CLOCK_SLACK <= claimed <= arrival + CLOCK_SLACK:
            return claimed
        return arrival

    def _is_news(
        self, subject: Hashable, fact: object, time: float, within: float = REPEAT_SECONDS
    ) -> bool:
        """Whether `fact` is worth passing on, in which case it is remembered.

        It is unless the same fact on `subject` was passed on `within` these seconds of `time`.
        """
        last = self._facts.get(subject)
        if last and last[0] == fact and abs(time - last[1]) < within:
            return False
        self._facts.put(subject, (fact, time))
        return True

    def _described(self, node: str, time: float, **labels: str | None) -> list[Row]:
        """A row of `devices` with the node's name, group or profile, if they are news."""
        given = {key: text[: limits.ID_CHARACTERS] for key, text in labels.items() if text}
        if given.get("name") == node:
            del given["name"]
        if not given or not self._is_news(("labels", node), given, time):
            return []
        return [{"node": node, "time": time, **given}]

    def _anchored(self, receiver: str, place: Row, time: float) -> list[Row]:
        """A row of `anchors`, if the receiver has a place and that is news."""
        moved = place and self._is_news(("anchor", receiver), _roughly(place), time)
        return [{"node": receiver, **place}] if moved else []

    def _located(self, node: str, place: Row, time: float) -> list[Row]:
        """A row of `devices`, if the node has a place and that is news."""
        moved = place and self._is_news(("place", node), _roughly(place), time)
        return [{"node": node, "time": time, **place}] if moved else []

    def _readings(self, node: str, time: float, found: Measurements) -> list[Row]:
        """A reading of what was measured now, after one for each earlier time."""
        for problem in found.problems:
            self.remarks.append(f"{node}: {problem}")
        rows = []
        for when, values in (*sorted(found.earlier.items()), (time, found.values)):
            if len(values) > limits.ATTRIBUTES:
                self.remarks.append(f"{node}: only the first {limits.ATTRIBUTES} values are read")
                values = dict(list(values.items())[: limits.ATTRIBUTES])
            row = {**values, "node": node, "time": when}
            if len(row) > len(("node", "time")):  # Those replace any attributes of the same names.
                rows.append(row)
        return rows


def server_time(claimed: float | None, arrival: float) -> float:
    """A server's time is believed unless its clock was never set: its messages may have waited."""
    return claimed if claimed and EARLIEST_REAL_TIME < claimed < MILLISECONDS_FROM else arrival


def place(latitude: float | None, longitude: float | None) -> Row:
    """The fields for a place, or none if it is impossible or unset (at nearly 0°, 0°)."""
    north, east = latitude or 0.0, longitude or 0.0
    if abs(north) <= 90 and abs(east) <= 180 and max(abs(north), abs(east)) > limits.UNSET_DEGREES:
        return {"latitude": north, "longitude": east}
    return {}


def _roughly(place: Row) -> list[float]:
    """A fixed node's GPS wanders by a few metres, and four decimals are about ten."""
    return [round(degrees, 4) for degrees in place.values()]


def _regex(topic_filter: str) -> str:
    wildcards = {"+": "[^/]*", "#": ".*"}
    return "/".join(wildcards.get(level, re.escape(level)) for level in topic_filter.split("/"))
