"""The rules on `sensors` and `outliers`."""

from motewatch.alerts.ledger import Ledger, Trouble
from motewatch.alerts.settings import AlertSettings, Limit
from motewatch.alerts.timeline import Timeline
from motewatch.messages.limits import ATTRIBUTES
from motewatch.outliers.messages import Outlier, Sensor
from motewatch.stream.processor import State

MARGIN, CALM = 0.05, 10
"""Unless a limit has its own margin: this share of it, or this many readings in a row within it."""
RECHARGED = 1.1
"""Times the low level. A tired battery recovers a little with warmth and rest."""
LATE = 3600.0
"""Seconds after which an event is no news. Telling one from a fault takes up to a third of this."""
BLOCK, KEPT = 18, 3
"""The extremes of a node's values are kept for three blocks of readings. An event is reported
within a block of its start, so the oldest shows how the values moved before it."""
QUORUM = 3
"""Nodes, or half of a small site. Among many sensors, some two change together by chance."""
EVENTS_REMEMBERED = 1000
"""Far more than a broker delivers twice."""


class SensingRules:
    """Faulty sensors, shared events, limits and batteries."""

    def __init__(self, settings: AlertSettings, timeline: Timeline, ledger: Ledger) -> None:
        self._settings, self._timeline, self._ledger = settings, timeline, ledger
        self._calm: dict[str, dict[str, int]] = {}
        """By node and limit, the readings in a row that have been back within it."""
        self._scales: dict[str, dict[str, bool]] = {}
        """By node and attribute, whether its values are on the scale of the low level."""
        self._counts: dict[str, int] = {}
        self._trails: dict[str, list[dict[str, list[float]]]] = {}
        self._events: dict[str, None] = {}

    def judge(self, sensor: Sensor, news: bool) -> None:
        node, values = sensor.node, sensor.values
        if news and sensor.state in ("warming", "healthy"):
            self._keep(sensor)
        if self._timeline.is_past("sensors", node):
            return
        if sensor.state == "faulty":
            message = f"The {sensor.attribute or 'sensor'} of {node} is faulty: {sensor.kind}"
            self._ledger.report(Trouble("sensor_faulty", node, message, sensor.kind))
        elif sensor.state == "healthy":
            self._ledger.end("sensor_faulty", node, f"The sensors of {node} are healthy again")
        for limit in self._settings.limits:
            if limit.attribute in values and _covers(limit, node):
                self._limit(node, limit, values[limit.attribute], news)
        for attribute, low in self._settings.battery.items():
            if attribute in values:
                self._battery(node, attribute, values[attribute], low)

    def announce(self, event: Outlier) -> None:
        """A further event among the same nodes prolongs the open alert."""
        if event.kind != "event" or event.id in self._events:
            return
        self._events[event.id] = None
        if len(self._events) > EVENTS_REMEMBERED:
            del self._events[next(iter(self._events))]
        timeline, nodes = self._timeline, event.nodes or [event.node]
        if timeline.is_past("sensors", event.node) or timeline.age(event.node, event.time) > LATE:
            return
        if self._is_gradual(event) or len(nodes) < min(QUORUM, len(self._trails) / 2):
            return
        for trouble in self._ledger.troubles.values():
            alike = trouble.rule == "shared_event" and trouble.detail == event.attribute
            if alike and trouble.alert and not set(nodes).isdisjoint(trouble.nodes or ()):
                trouble.lapses = self._ledger.notice()
                return
        message = f"{event.attribute or 'Readings'} changed at {len(nodes)} nodes together"
        if event.value is not None and event.expected is not None:
            message += f", most at {event.node}: from {event.expected:g} to {event.value:g}"
        trouble = Trouble("shared_event", event.node, message, None, event.attribute, nodes)
        trouble.lapses = self._ledger.notice()
        self._ledger.report(trouble)

    def forget(self, node: str) -> None:
        for table in self._calm, self._scales, self._counts, self._trails:
            table.pop(node, None)

    def snapshot(self) -> State:
        return {
            "nodes": [self._calm, self._scales, self._counts, self._trails],
            "events": list(self._events),
        }

    def restore(self, state: State) -> None:
        """An alert lapses if its limit or battery level has left the settings."""
        self._calm, self._scales, self._counts, self._trails = state["nodes"]
        self._events = dict.fromkeys(state["events"])
        for (rule, node, detail), trouble in self._ledger.troubles.items():
            limits = (limit for limit in self._settings.limits if _covers(limit, node))
            if (rule == "battery_low" and detail not in self._settings.battery) or (
                rule == "value_limit"
                and all(detail != name for limit in limits for name, _, _ in _bounds(limit))
            ):
                trouble.lapses = 0.0, 0.0

    def _keep(self, sensor: Sensor) -> None:
        node, count = sensor.node, self._counts.get(sensor.node, 0)
        self._counts[node] = (count + 1) % BLOCK
        if not count:
            self._trails[node] = [*self._trails.get(node, [])[1 - KEPT :], {}]
        block = self._trails[node][-1]
        for attribute, value in sensor.values.items():
            if extremes := block.get(attribute):
                extremes[:] = min(extremes[0], value), max(extremes[1], value)
            elif len(block) < ATTRIBUTES:
                block[attribute] = [value, value]

    def _is_gradual(self, event: Outlier) -> bool:
        """Whether the values already moved about as much, as noisy ones do, or light at dusk."""
        trail = self._trails.get(event.node, [])
        before = trail[0].get(event.attribute or "") if len(trail) > 1 else None
        if not before or event.value is None or event.expected is None:
            return False
        usual = before[1] - before[0]
        return abs(event.value - event.expected) < self._settings.abruptness * usual

    def _limit(self, node: str, limit: Limit, value: float, news: bool) -> None:
        for name, bound, sign in _bounds(limit):
            excess, reads = sign * (value - bound), f"{node} reads {value:g}"
            if excess > 0:
                self._calm.setdefault(node, {})[name] = 0
                self._ledger.report(Trouble("value_limit", node, f"{reads}: {name}", detail=name))
            elif self._ledger.holds("value_limit", node, name):
                calm = self._calm[node]
                calm[name] += news
                margin = MARGIN * abs(bound) if limit.margin is None else limit.margin
                clear = -excess >= margin and (margin > 0 or limit.margin is not None)
                if clear or (limit.margin is None and calm[name] >= CALM):
                    self._ledger.end("value_limit", node, f"{reads}: no longer {name}", name)

    def _battery(self, node: str, attribute: str, value: float, low: float) -> None:
        # One name may mean per cent, volts of one cell or volts of two. A value that has never
        # been above the level is believed only if it has always looked like a percentage.
        scales = self._scales.setdefault(node, {})
        if value >= low:
            scales[attribute] = True
        elif not (value > 0 and value.is_integer()):
            scales.setdefault(attribute, False)
        reads = f"{attribute} is {value:g}"
        if value < low and scales.get(attribute, True):
            message = f"The battery of {node} is low: {reads}"
            self._ledger.report(Trouble("battery_low", node, message, detail=attribute))
        elif value >= low * RECHARGED or not scales.get(attribute, True):
            self._ledger.end("battery_low", node, f"{node} has power: {reads}", attribute)


def _covers(limit: Limit, node: str) -> bool:
    return not limit.nodes or node in limit.nodes


def _bounds(limit: Limit) -> list[tuple[str, float, int]]:
    """Each side's name, its value, and the sign of an excess."""
    sides = ("above", limit.above, 1), ("below", limit.below, -1)
    return [
        (f"{limit.attribute} {word} {bound:.12g}", bound, sign)
        for word, bound, sign in sides
        if bound is not None
    ]
