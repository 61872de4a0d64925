"""One battery level for each device, with its trend, and the `battery_low` transitions."""

import re
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from statistics import correlation, linear_regression
from typing import Any

import numpy as np

from motewatch.alerts.settings import AlertSettings
from motewatch.messages.outputs import Transition
from motewatch.outliers.channels import Channels
from motewatch.outliers.verdicts import Line
from motewatch.stream.processor import State
from motewatch.stream.records import Records

DAY = 86_400.0

_BATTERY = re.compile(r"(v?(bat|batt|battery))(level|percent|percentage|pct|m?v|volts?|voltage)?")
_SUPPLY = re.compile(r"vdd|vcc|mv|volts?|(supply)?voltage")
"""The usual names, in lower case, with no prefix up to a dot and no separators."""
LOWEST_VOLTS, HIGHEST_VOLTS = 0.9, 15.0
"""From one flat cell to a charging car battery. Higher numbers are per cent, mains or mV."""
CELLS = ((1.8, 1.5), (3.35, 3.0), (3.8, 3.6), (4.4, 4.2), (5.5, 4.5), (7.0, 6.0), (10.0, 9.0))
"""A battery that has never been above the first voltage is taken to be full at the second."""
LEAD_ACID = 12.6
EMPTY = 0.765
"""The share of its full voltage at which a battery is empty. So 2.4 V is 15 % of a 3 V one."""
LOW_LEVEL, LOW_DAYS = 15.0, 7.0
"""A battery is low below this per cent, or with fewer than this many days left."""
RECOVERY = 15.0
"""Per cent above its low level at which it is good again. A tired one recovers a little."""
FRESH = 90.0
"""Above this per cent a battery is good, whatever its trend."""
SAMPLE_SECONDS, NOTABLE = DAY / 4, 0.02
"""A value is looked at if this long has passed since the last, or it has changed by this share."""
POINTS = 32
"""The most samples that are kept for the trend. Older ones are thinned."""
TREND_SPANS = (3 * DAY, 14 * DAY, np.inf)
"""The trend is over the shortest of these with a clear fall, since a battery's end comes fast."""
CLEAR_FALL, CLEAR_CORRELATION = 5.0, -0.8
"""A clear fall is of this many per cent, and this steady. Day and night move a voltage by less."""
DAYS_PER_PERCENT = 7.3
"""For ranking a battery with no trend: a life of two years."""


@lru_cache(maxsize=1024)
def _named(name: str) -> str | None:
    """Whether a name is that of a `battery`, of a `supply` voltage, or of neither."""
    plain = re.sub("[ _-]", "", name.rpartition(".")[2].lower())
    return (
        "battery" if _BATTERY.fullmatch(plain) else "supply" if _SUPPLY.fullmatch(plain) else None
    )


def _unit(name: str, value: float, highest: float) -> str | None:
    """`highest` is the most that the attribute has read. None if this says nothing of a battery.

    >>> [_unit("battery", value, value) for value in (87, 8, 3.6, 3, 3005)]
    ['%', '%', 'V', None, 'mV']
    >>> _unit("battery", 3, 40), _unit("voltage", 3, 3), _unit("voltage", 230, 230)
    ('%', 'V', None)
    """
    if LOWEST_VOLTS <= highest / 1000 <= HIGHEST_VOLTS:
        return "mV" if value > 0 else None
    supply = _named(name) == "supply"
    # A small whole number may be volts or per cent.
    percent = name == "battery_level" or highest > HIGHEST_VOLTS or (value > 5 and value % 1 == 0)
    if percent and not supply:
        return "%" if 0 <= value <= 100 else None
    volts = LOWEST_VOLTS <= highest <= HIGHEST_VOLTS and value > 0
    return "V" if volts and (supply or value % 1 or highest % 1) else None


def is_battery(name: str, value: float, configured: Collection[str] = ()) -> bool:
    """Whether an attribute shows a battery, which runs down and is not faulty for that."""
    named = _named(name) or ("battery" if name in configured else None)
    return named == "battery" or (named == "supply" and _unit(name, value, value) is not None)


@dataclass
class _Battery:
    attribute: str
    unit: str
    highest: float
    time: float = 0.0
    value: float = 0.0
    points: list[list[float]] = field(default_factory=list)
    """Times and values, at least `SAMPLE_SECONDS` apart."""
    low_since: float | None = None
    told_days: float | None = None

    def level(self, value: float) -> float:
        """A value as per cent."""
        if self.unit == "%":
            return value
        scale = 1000 if self.unit == "mV" else 1
        full = next((full for most, full in CELLS if self.highest / scale <= most), LEAD_ACID)
        return min(max(100 * (value / scale / full - EMPTY) / (1 - EMPTY), 0.0), 100.0)

    def trend(self) -> float | None:
        """Per cent a day, if it is clearly falling."""
        for span in TREND_SPANS:
            recent = [point for point in self.points if self.time - span <= point[0] < self.time]
            days = [(time - self.time) / DAY for time, _ in recent] + [0.0]
            levels = [self.level(value) for _, value in recent] + [self.level(self.value)]
            fallen = len(days) > 2 and days[0] < -1.5 and levels[0] - levels[-1] >= CLEAR_FALL
            if fallen and correlation(days, levels) < CLEAR_CORRELATION:
                return linear_regression(days, levels).slope
        return None

    def days_left(self) -> float | None:
        trend = self.trend()
        return trend and self.level(self.value) / -trend


class Batteries:
    """Of a device's attributes, one in per cent is preferred to a voltage."""

    def __init__(self, settings: AlertSettings, channels: Channels) -> None:
        self._channels = channels
        self._levels = settings.battery if "battery" in settings.model_fields_set else {}
        """By attribute, the low levels that the user has set, each in its own unit."""
        self._of: dict[str, _Battery] = {}
        self._looked: dict[int, list[float]] = {}
        """By channel: the time and value that were last looked at, and its highest value."""
        self.changed: dict[str, None] = {}
        self.gone: list[dict[str, Any]] = []
        self.transitions: list[Transition] = []

    def take(self, lines: Records[Line]) -> None:
        names = self._channels.attributes.index
        wanted = np.zeros(len(self._channels.attributes.ids) + 1, np.bool_)
        wanted[[row for name, row in names.items() if _named(name) or name in self._levels]] = True
        chosen = np.flatnonzero(lines["fresh"] & wanted[lines["attribute"]])
        columns = (lines[name][chosen].tolist() for name in ("channel", "time", "value"))
        for channel, time, value in zip(*columns, strict=True):
            then, before, highest = self._looked.get(channel) or (-np.inf, value, value)
            if abs(time - then) >= SAMPLE_SECONDS or abs(value - before) > NOTABLE * before:
                self._looked[channel] = [time, value, highest := max(highest, value)]
                self._look(*self._channels.name(channel), time, value, highest)

    def message(self, node: str) -> dict[str, Any]:
        """The fields of `Battery`."""
        battery = self._of[node]
        level, days, low = battery.level(battery.value), battery.days_left(), battery.low_since
        expected = level * DAYS_PER_PERCENT if days is None else days
        fields = {name: getattr(battery, name) for name in ("time", "attribute", "value", "unit")}
        return fields | {
            "node": node,
            "level": level,
            "trend": battery.trend(),
            "days_left": days,
            "state": "good" if low is None else "low",
            "priority": 1 + expected if low is None else expected / (1 + expected),
        }

    def forget(self, channel: int, time: float) -> None:
        node, name = self._channels.name(channel)
        self._looked.pop(channel, None)
        if node in self._of and self._of[node].attribute == name:
            self._end(node, time)
            self.gone.append(self.message(node) | {"gone": True})
            del self._of[node]
            self.changed.pop(node, None)

    def snapshot(self) -> State:
        return {
            "batteries": {node: asdict(battery) for node, battery in self._of.items()},
            "looked": [[channel, *looked] for channel, looked in self._looked.items()],
        }

    def restore(self, state: State) -> None:
        self._of = {node: _Battery(**fields) for node, fields in state["batteries"].items()}
        self._looked = {channel: looked for channel, *looked in state["looked"]}
        self.changed = dict.fromkeys(self._of)

    def _look(self, node: str, name: str, time: float, value: float, highest: float) -> None:
        unit, battery = _unit(name, value, highest), self._of.get(node)
        if unit is None and name in self._levels and highest >= self._levels[name]:
            unit = "V"
        if unit is None:
            return
        if battery is None or (battery.attribute, battery.unit) != (name, unit):
            better = battery and self._rank(name, unit) > self._rank(
                battery.attribute, battery.unit
            )
            if battery and battery.attribute != name and not better:
                return
            if battery:
                self._end(node, time)
            battery = self._of[node] = _Battery(name, unit, highest)
        if battery.level(value) > battery.level(battery.value) + 2 * RECOVERY:
            battery.points = []  # It has been replaced or charged.
        battery.time, battery.value, battery.highest = time, value, highest
        if not battery.points or abs(time - battery.points[-1][0]) >= SAMPLE_SECONDS:
            battery.points.append([time, value])
        if len(battery.points) > POINTS:
            del battery.points[1 : POINTS // 2 : 2]
        self.changed[node] = None
        self._judge(node, battery)

    def _rank(self, name: str, unit: str) -> tuple[bool, bool, bool]:
        """A level set in the attribute's own unit counts first, then per cent, then the name."""
        configured = name in self._levels and (unit == "%") == (self._levels[name] > 5)
        return configured, unit == "%", _named(name) == "battery"

    def _judge(self, node: str, battery: _Battery) -> None:
        level, low_level = battery.level(battery.value), LOW_LEVEL
        configured = self._levels.get(battery.attribute)
        if configured is not None and (battery.unit == "%" or battery.highest >= configured):
            low_level, below = battery.level(configured), battery.value < configured
        else:
            below = level < low_level
        days = battery.days_left() if below or level < FRESH else None
        if battery.low_since is None:
            if below or (days is not None and days < LOW_DAYS):
                battery.low_since = battery.time
                self._tell(node, battery, battery.time, days)
        elif level >= min(low_level + RECOVERY, 100) and (days is None or days > 2 * LOW_DAYS):
            # One that was low by its trend is good again only once it has been replaced.
            if days is not None or len(battery.points) < 3 or level >= FRESH:
                self._end(node, battery.time)
        elif days is not None and days < (battery.told_days or np.inf) / 2 and days >= 1:
            self._tell(node, battery, battery.time, days)

    def _end(self, node: str, time: float) -> None:
        battery = self._of[node]
        if battery.low_since is not None:
            battery.low_since = None
            self._tell(node, battery, time, None)

    def _tell(self, node: str, battery: _Battery, time: float, days: float | None) -> None:
        battery.told_days, level = days, battery.level(battery.value)
        self.transitions.append(
            Transition(
                time=time,
                since=time if battery.low_since is None else battery.low_since,
                subject=node,
                condition="battery_low",
                detail=battery.attribute,
                active=battery.low_since is not None,
                figures={"level": level, "days_left": days, "value": battery.value},
            )
        )
