"""One report on each real change that several nodes share, and the `shared_event` transitions."""

from dataclasses import asdict, dataclass

from motewatch.alerts.settings import AlertSettings
from motewatch.messages.outputs import Transition
from motewatch.outliers.channels import Channels
from motewatch.outliers.reporting.values import Deadline, Report, Value, deadline, reason
from motewatch.outliers.settings import OutlierSettings
from motewatch.stream.processor import State

GATHER, ECHO = 10.0, 64.0
"""In paces: how long an event collects its nodes, and how long it explains further changes."""
QUORUM = 3
"""The nodes, or half of a small site, for a `shared_event`. Some two change together by chance."""
SWINGS_PER_SPAN = 4.0
"""Recent readings span about this many times their mean distance from their trend."""


@dataclass
class _Change:
    """The latest shared change in one attribute. Times are the site's elapsed time."""

    began: float
    until: float
    """Until then, whatever else is shared in this attribute is part of it."""
    size: float
    """Summed over its nodes; 0 if it only undid the change before it."""
    nodes: dict[str, None]

    def covers(self, other: "_Change") -> bool:
        return 2 * len(self.nodes.keys() & other.nodes) >= len(other.nodes)


class Events:
    """An event shows in several attributes, some of them late, and once more as it fades."""

    def __init__(
        self, settings: OutlierSettings, alerts: AlertSettings, channels: Channels
    ) -> None:
        self._settings, self._alerts, self._channels = settings, alerts, channels
        self._gathered: dict[str, dict[str, Value]] = {}
        """By attribute and node: the latest value, with what was expected before the first."""
        self._due: Deadline | None = None
        self._changes: dict[str, _Change] = {}
        self._notices: list[tuple[Transition, Deadline]] = []
        """The end of each open `shared_event`, and when to tell it."""
        self.reports: list[Report] = []
        self.transitions: list[Transition] = []

    def take(self, value: Value) -> None:
        """Take a value that the detector found to be part of a shared change."""
        self._advance(value.elapsed, -1.0)
        change = self._changes.get(value.attribute)
        if change and value.elapsed < change.until:
            change.until = max(change.until, value.elapsed + GATHER * value.pace)
            change.nodes[value.node] = None
            return
        self._due = self._due or deadline(value, GATHER, self._settings.hold, self._channels.idle)
        nodes = self._gathered.setdefault(value.attribute, {})
        first = nodes.get(value.node, value)
        strength = max(first.strength, value.strength)
        nodes[value.node] = value._replace(expected=first.expected, strength=strength)

    def advance(self) -> None:
        """Tell what has waited long enough."""
        self._advance(self._channels.clock.elapsed, self._channels.idle)

    def forget(self, node: str, attribute: str) -> None:
        if change := self._changes.get(attribute):
            change.nodes.pop(node, None)
            if not change.nodes:
                del self._changes[attribute]

    def snapshot(self) -> State:
        return {
            "gathered": [
                list(each) for nodes in self._gathered.values() for each in nodes.values()
            ],
            "due": self._due and list(self._due),
            "changes": {attribute: asdict(change) for attribute, change in self._changes.items()},
            "notices": [[end.model_dump(), list(due)] for end, due in self._notices],
        }

    def restore(self, state: State) -> None:
        self._gathered, self._due = {}, state["due"] and Deadline(*state["due"])
        for value in map(Value._make, state["gathered"]):
            self._gathered.setdefault(value.attribute, {})[value.node] = value
        self._changes = {name: _Change(**fields) for name, fields in state["changes"].items()}
        self._notices = [(Transition(**end), Deadline(*due)) for end, due in state["notices"]]

    def _advance(self, elapsed: float, idle: float) -> None:
        if self._due and self._due.has_passed(elapsed, idle):
            self._end_notices(self._due.elapsed if self._due.elapsed < elapsed else elapsed, idle)
            self._tell()
        # An event that is being gathered may yet prolong a notice.
        if not self._due:
            self._end_notices(elapsed, idle)

    def _end_notices(self, elapsed: float, idle: float) -> None:
        for notice in [each for each in self._notices if each[1].has_passed(elapsed, idle)]:
            self._notices.remove(notice)
            self.transitions.append(notice[0])

    def _tell(self) -> None:
        """Report the new changes. Of those at the same nodes, the strongest names the event."""
        gathered, self._gathered, self._due = self._gathered, {}, None
        for attribute, latest in sorted(gathered.items(), key=lambda item: -_strength(item[1])):
            if len(latest) < 2 or not self._is_new(attribute, latest):
                continue
            lead = max(latest.values(), key=lambda value: abs(value.value - value.expected))
            related = (nodes for nodes in gathered.values() if nodes.keys() & latest.keys())
            nodes = sorted({node for nodes in related for node in nodes})
            report = lead.report() | {"nodes": nodes, "expected_low": None, "expected_high": None}
            self.reports.append(report | {"reason": reason(report)})
            abrupt = lead.strength >= self._alerts.abruptness * SWINGS_PER_SPAN
            if abrupt and len(nodes) >= min(QUORUM, len(self._channels.of) / 2):
                self._give_notice(lead, nodes)

    def _is_new(self, attribute: str, latest: dict[str, Value]) -> bool:
        """Note a change, and say whether no earlier one explains it."""
        values = latest.values()
        now, pace = max(each.elapsed for each in values), max(each.pace for each in values)
        size = sum(each.value - each.expected for each in values)
        change = _Change(now, now + ECHO * pace, size, dict.fromkeys(latest))
        before = self._changes.pop(attribute, None)
        fading = (
            before is not None
            and before.size * change.size < 0
            and now - before.began < self._settings.patience * pace
            and before.covers(change)
        )
        echo = any(
            now - other.began < ECHO * pace and (other.covers(change) or change.covers(other))
            for other in self._changes.values()
        )
        change.size *= not fading
        self._changes[attribute] = change
        return not (fading or echo)

    def _give_notice(self, lead: Value, nodes: list[str]) -> None:
        """Open a `shared_event`, or prolong one in the same attribute among the same nodes."""
        start = Transition(
            time=lead.time,
            since=lead.time,
            subject=lead.node,
            condition="shared_event",
            detail=lead.attribute,
            active=True,
            nodes=nodes,
            figures={"value": lead.value, "expected": lead.expected},
        )
        for notice in self._notices:
            if notice[0].detail == lead.attribute and set(nodes) & set(notice[0].nodes or ()):
                self._notices.remove(notice)
                start = notice[0]
                break
        else:
            self.transitions.append(start)
        wait = self._alerts.notice
        ending = {"id": "", "time": lead.time + wait, "since": lead.time + wait, "active": False}
        end = Transition(**start.model_dump() | ending)
        self._notices.append((end, Deadline(lead.elapsed + wait, self._channels.idle + wait)))


def _strength(latest: dict[str, Value]) -> float:
    return sum(value.strength for value in latest.values())
