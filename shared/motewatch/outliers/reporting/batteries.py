"""One battery level for each device, and the `battery_low` transitions."""

import re
from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from motewatch.alerts.settings import AlertSettings
from motewatch.alerts.wording import NEARLY_FLAT_DAYS
from motewatch.messages.outputs import Transition
from motewatch.outliers.channels import Channels
from motewatch.outliers.reporting.gauges import PAST, SAMPLE_SECONDS, Gauge
from motewatch.outliers.verdicts import Line
from motewatch.stream.processor import State
from motewatch.stream.records import Records

_BATTERY = re.compile(r"(v?(bat|batt|battery))(level|percent|percentage|pct|m?v|volts?|voltage)?")
_SUPPLY = re.compile(r"vdd|vcc|mv|volts?|(supply)?voltage")
"""The usual names, in lower case, with no prefix up to a dot and no separators."""
LOWEST_VOLTS, HIGHEST_VOLTS = 0.9, 15.0
"""From one flat cell to a charging car battery. Higher numbers are per cent, mains or mV."""
LOW_LEVEL = 15.0
"""A battery is low below this per cent."""
RECOVERY = 15.0
"""Per cent by which it must rise to be good again. A tired one recovers a little by itself."""
NOTABLE = 0.02
"""A value that has changed by this share is looked at, even if no sample is due."""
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
class _Low:
    """An open `battery_low`."""

    since: float
    good_at: float
    """The level at which it ends."""
    by_trend: bool
    told_level: float = 0.0
    told_days: float | None = None

    def is_outdated(self, level: float, days_left: float | None) -> bool:
        """It is told again when its level or time left has halved, and when it is nearly flat."""
        if level < self.told_level / 2:
            return True
        told = np.inf if self.told_days is None else self.told_days
        if days_left is None or told < NEARLY_FLAT_DAYS:
            return False
        return days_left < max(told / 2, NEARLY_FLAT_DAYS)


class Batteries:
    """A device may show its battery in several attributes, of which one is followed at a time.

    That is the one in per cent, since the level of a voltage is a guess. But many devices give a
    per cent that never moves, so a voltage takes over when it is running down.
    """

    def __init__(self, settings: AlertSettings, channels: Channels) -> None:
        self._channels = channels
        self._levels = settings.battery if "battery" in settings.model_fields_set else {}
        """By attribute, the low levels that the user has set, each in its own unit."""
        self._looked: dict[int, list[float]] = {}
        """By channel: the time and value that were last looked at, and its highest value."""
        self._gauges: dict[int, Gauge] = {}
        self._followed: dict[str, Gauge] = {}
        self._low: dict[str, _Low] = {}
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
                # One wild value must not make it a larger battery for good.
                highest = max(highest, min(value, before))
                self._looked[channel] = [time, value, highest]
                self._look(channel, time, value, highest)

    def message(self, node: str) -> dict[str, Any]:
        """The fields of `Battery`."""
        gauge, low = self._followed[node], node in self._low
        trend = gauge.trend()
        expected = trend.days_left if trend else gauge.level * DAYS_PER_PERCENT
        fields = {name: getattr(gauge, name) for name in ("time", "attribute", "value", "unit")}
        return fields | {
            "node": node,
            "level": gauge.level,
            "trend": trend and trend.slope,
            "days_left": trend and trend.days_left,
            "state": "low" if low else "good",
            "priority": expected / (1 + expected) if low else 1 + expected,
        }

    def forget(self, channel: int, time: float) -> None:
        node, _ = self._channels.name(channel)
        self._looked.pop(channel, None)
        if (gauge := self._gauges.pop(channel, None)) and gauge is self._followed.get(node):
            self._end(node, time)
            self.gone.append(self.message(node) | {"gone": True})
            del self._followed[node]
            self.changed.pop(node, None)

    def snapshot(self) -> State:
        return {
            "looked": [[channel, *looked] for channel, looked in self._looked.items()],
            "gauges": [[channel, asdict(gauge)] for channel, gauge in self._gauges.items()],
            "followed": {node: gauge.attribute for node, gauge in self._followed.items()},
            "low": {node: asdict(low) for node, low in self._low.items()},
        }

    def restore(self, state: State) -> None:
        self._looked = {channel: looked for channel, *looked in state["looked"]}
        self._gauges = {channel: Gauge(**fields) for channel, fields in state["gauges"]}
        named = {self._channels.name(channel): gauge for channel, gauge in self._gauges.items()}
        self._followed = {node: named[node, name] for node, name in state["followed"].items()}
        self._low = {node: _Low(**fields) for node, fields in state["low"].items()}
        self.changed = dict.fromkeys(self._followed)

    def _look(self, channel: int, time: float, value: float, highest: float) -> None:
        node, name = self._channels.name(channel)
        unit, gauge = _unit(name, value, highest), self._gauges.get(channel)
        if unit is None and name in self._levels and highest >= self._levels[name]:
            unit = "V"
        if unit is None:
            return
        if gauge is None or gauge.unit != unit:
            gauge = self._gauges[channel] = Gauge(name, unit)
        gauge.take(time, value, highest)
        if gauge is not self._followed.get(node) and self._takes_over(node, gauge):
            self._end(node, time)
            self._followed[node] = gauge
        if gauge is self._followed[node]:
            self.changed[node] = None
            self._judge(node, gauge)

    def _takes_over(self, node: str, gauge: Gauge) -> bool:
        followed, low = self._followed.get(node), self._low.get(node)
        if followed is None or followed.attribute == gauge.attribute:
            return True
        if self._rank(gauge) > self._rank(followed):
            return not (low and low.by_trend)
        # A level that the user has set is not overruled.
        return not low and followed.attribute not in self._levels and gauge.is_running_down()

    def _rank(self, gauge: Gauge) -> tuple[bool, bool, bool]:
        """A level set in the attribute's own unit counts first, then per cent, then the name."""
        name, percent = gauge.attribute, gauge.unit == "%"
        configured = name in self._levels and percent == (self._levels[name] > 5)
        return configured, percent, _named(name) == "battery"

    def _judge(self, node: str, gauge: Gauge) -> None:
        low_level, configured = LOW_LEVEL, self._levels.get(gauge.attribute)
        if configured is not None and (gauge.unit == "%" or gauge.highest >= configured):
            low_level, below = gauge.percent(configured), gauge.value < configured
        else:
            below = gauge.level < low_level
        trend = gauge.trend()
        running_down = bool(trend and trend.is_urgent)
        days_left = trend.days_left if trend else None
        if not (low := self._low.get(node)):
            if below or running_down:
                good_at = min(max(gauge.level, low_level) + RECOVERY, 100)
                self._low[node] = _Low(gauge.time, good_at, running_down)
                self._tell(node, gauge.time, days_left)
        elif low.is_outdated(gauge.level, days_left):
            self._tell(node, gauge.time, days_left)
        elif trend is None:
            has_settled = gauge.time - low.since > PAST and gauge.level >= low_level + RECOVERY
            if not below and (gauge.level >= low.good_at or has_settled):
                self._end(node, gauge.time)

    def _end(self, node: str, time: float) -> None:
        if self._low.pop(node, None):
            self._tell(node, time, None)

    def _tell(self, node: str, time: float, days: float | None) -> None:
        gauge = self._followed[node]
        if low := self._low.get(node):
            low.told_level, low.told_days = gauge.level, days
        self.transitions.append(
            Transition(
                time=time,
                since=low.since if low else time,
                subject=node,
                condition="battery_low",
                detail=gauge.attribute,
                active=low is not None,
                figures={"level": gauge.level, "days_left": days, "value": gauge.value},
            )
        )
