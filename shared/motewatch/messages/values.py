"""Finds the measurements in JSON as devices write it: as text, nested, or in lists.

Native readings and the payloads that a network's codec has decoded are both read here.
"""

import re
from collections import defaultdict
from typing import Any

from motewatch.messages import limits
from motewatch.messages.moments import EARLIEST_REAL_TIME, seconds
from motewatch.messages.numbers import quantity_in

# Serial numbers and hexadecimal: 00417, 866425031234567, 12AB.
_CODE = re.compile(r"0\d{3,}|\d{15,}|\d+[A-F]{2}[0-9A-F]*|\d+[a-f]{2}[0-9a-f]*")

# Text under these names may look like a number, and measures nothing: firmware "1.4".
_WORDS_OF_LABELS = (
    "ver|version|firmware|fw|hw|sw|revision|model|serial|sn|id|eui|mac|imei|"
    "payload|raw|hex|bytes|time|timestamp|date"
)
_LABEL_NAME = re.compile(rf"(?:.*[\W_])?(?:{_WORDS_OF_LABELS})", re.IGNORECASE)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")

# The keys by which an item of a list says what it measures, the most exact first.
_NAME_KEYS = (
    "measurementId", "measurement_id", "name", "variable", "key", "label", "field", "attribute",
    "metric", "parameter", "quantity", "sensor", "type", "id", "n",
)  # fmt: skip
_VALUE_KEYS = ("measurementValue", "measurement_value", "value", "reading", "val", "v")
_TIME_KEYS = ("timestamp", "time", "ts", "date", "datetime")
_LONGEST_LIST_OF_NUMBERS = 16
"""A longer one is raw bytes or a spectrum, and not a sensor for each place."""
_CLOCK_SLACK = 60.0
"""An item dated within these seconds of its message was measured with the rest of it."""


def number_in(text: str) -> float | None:
    """The number that `text` spells, without its unit. A `ValueError` if it could be two.

    >>> [number_in(text) for text in ("-0.4", "21,5", "3.6 V", "1,013.2hPa", "open", "1.4.2")]
    [-0.4, 21.5, 3.6, 1013.2, None, None]
    """
    found = quantity_in(text)
    return found.number if found and not _CODE.fullmatch(text.strip()) else None


class Measurements:
    """The numbers in one JSON value, under dotted names.

    >>> Measurements({"soil": {"rh": "31 %"}, "air": [{"name": "co2", "value": 410}]}).values
    {'soil.rh': 31.0, 'air.co2': 410.0}
    """

    __slots__ = ("_booleans", "_time", "earlier", "problems", "values")

    def __init__(self, content: object, time: float | None = None, booleans: bool = False) -> None:
        """`time` is the message's, if known. With `booleans`, true and false are 1 and 0."""
        self.values: dict[str, float] = {}
        self.earlier: dict[float, dict[str, float]] = defaultdict(dict)
        """Values that the device had stored, by the time that it gives for them."""
        self.problems: list[str] = []
        """Why something that looks like a number was left out."""
        self._time, self._booleans = time, booleans
        if isinstance(content, dict):
            self._add_object(content, "", self.values)
        elif isinstance(content, list):
            self._add_list(content, "", self.values)

    def _add_object(self, content: dict[str, Any], prefix: str, found: dict[str, float]) -> None:
        largest = limits.LARGEST_VALUE
        for key, value in content.items():
            if type(value) is float or type(value) is int:
                if -largest <= value <= largest:
                    found[prefix + key] = float(value)
            elif len(name := prefix + key) < limits.ID_CHARACTERS:
                self._add_other(value, name, found)

    def _add_other(self, value: object, name: str, found: dict[str, float]) -> None:
        if isinstance(value, dict):
            self._add_object(value, f"{name}.", found)
        elif isinstance(value, bool):
            if self._booleans:
                found[name] = float(value)
        elif isinstance(value, str):
            try:
                number = number_in(value)
            except ValueError as ambiguity:
                if not _is_label(name):
                    self.problems.append(f"{name} is left out: {ambiguity}; use a point")
            else:
                if number is not None and not _is_label(name):
                    self._add_object({name: number}, "", found)
        elif isinstance(value, list):
            raw_bytes = _is_label(name) and not any(isinstance(item, dict) for item in value)
            if not raw_bytes:
                self._add_list(value, f"{name}.", found)

    def _add_list(self, items: list[Any], prefix: str, found: dict[str, float]) -> None:
        """An item goes by its own name if it has one, and otherwise by its place in the list."""
        items = [one for item in items for one in (item if isinstance(item, list) else [item])]
        if len(items) > _LONGEST_LIST_OF_NUMBERS and not isinstance(items[0], dict):
            return
        taken: set[tuple[float | None, str]] = set()
        for place, item in enumerate(items):
            if not isinstance(item, dict):
                self._add_object({str(place): item}, prefix, found)
                continue
            time = self._stored_at(item)
            label, content = _labelled(item)
            if (time, label) in taken:
                label = f"{label}.{place}".lstrip(".")
            taken.add((time, label))
            target = found if time is None else self.earlier[time]
            if label:
                self._add_object({label: content}, prefix, target)
            else:
                self._add_object(content, prefix, target)

    def _stored_at(self, item: dict[str, Any]) -> float | None:
        """The item's own time, if it is believable and earlier than its message."""
        time = seconds(next((item[key] for key in _TIME_KEYS if key in item), None))
        if time and self._time and EARLIEST_REAL_TIME < time < self._time - _CLOCK_SLACK:
            return time
        return None


def _labelled(item: dict[str, Any]) -> tuple[str, Any]:
    """What an item of a list calls itself (perhaps nothing), and what it measured."""
    name_key = next((key for key in _NAME_KEYS if isinstance(item.get(key), str | int)), None)
    parts = [item[key] for key in (name_key, "channel") if key and key in item]
    label = ".".join(map(str, parts))
    value_key = next((key for key in _VALUE_KEYS if key in item), None)
    if label and value_key:
        return label, item[value_key]
    return label, {k: v for k, v in item.items() if k not in (name_key, "channel", *_TIME_KEYS)}


def _is_label(name: str) -> bool:
    return _LABEL_NAME.fullmatch(_CAMEL_HUMP.sub("_", name)) is not None
