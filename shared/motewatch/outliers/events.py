"""From the values that take part in shared changes to one report on each real event."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from motewatch.stream.processor import State

Report = dict[str, Any]
"""The fields of an `Outlier`."""

GATHER, ECHO = 10.0, 64.0
"""In paces: how long an event collects its nodes, and how long it explains further changes."""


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

    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._changes: dict[str, _Change] = {}

    def absorbs(self, attribute: str, node: str, elapsed: float, pace: float) -> bool:
        """Whether a value only carries on a known change, which then takes it in."""
        change = self._changes.get(attribute)
        if change is None or elapsed >= change.until:
            return False
        change.until, change.nodes[node] = max(change.until, elapsed + GATHER * pace), None
        return True

    def tell(self, gathered: list[Report]) -> list[Report]:
        """The new events among these values' reports, which also have `elapsed`, `pace` and
        `strength`. Those with no `kind` make no event, but one can be named after them."""
        shared, moved = _latest(each for each in gathered if each["kind"]), _latest(gathered)
        events: dict[str, Report] = {}
        # The attribute that most nodes share speaks for the others.
        for attribute, latest in sorted(shared.items(), key=lambda item: -len(item[1])):
            if len(latest) > 1 and self._is_new(attribute, latest):
                lead = _lead(moved, latest)
                event = events.setdefault(lead["id"], lead | {"kind": "event", "nodes": []})
                event["nodes"] = sorted({*event["nodes"], *latest})
        return list(events.values())

    def forget(self, node: str, attribute: str) -> None:
        if change := self._changes.get(attribute):
            change.nodes.pop(node, None)
            if not change.nodes:
                del self._changes[attribute]

    def snapshot(self) -> State:
        return {attribute: asdict(change) for attribute, change in self._changes.items()}

    def restore(self, state: State) -> None:
        self._changes = {
            attribute: _Change(**{**fields, "nodes": dict(fields["nodes"])})
            for attribute, fields in state.items()
        }

    def _is_new(self, attribute: str, latest: dict[str, Report]) -> bool:
        """Note a change, and say whether no earlier one explains it."""
        now, pace = (max(each[field] for each in latest.values()) for field in ("elapsed", "pace"))
        change = _Change(
            now, now + ECHO * pace, sum(map(_size, latest.values())), dict.fromkeys(latest)
        )
        before = self._changes.pop(attribute, None)
        fading = (
            before is not None
            and before.size * change.size < 0
            and now - before.began < self._patience * pace
            and before.covers(change)
        )
        echo = any(
            now - other.began < ECHO * pace and other.covers(change)
            for other in self._changes.values()
        )
        change.size *= not fading
        self._changes[attribute] = change
        return not (fading or echo)


def _latest(reports: Iterable[Report]) -> dict[str, dict[str, Report]]:
    """By attribute and node, the last report, with what was expected at the first."""
    by_attribute: dict[str, dict[str, Report]] = {}
    for report in reports:
        latest = by_attribute.setdefault(report["attribute"], {})
        first = latest.get(report["node"], report)
        latest[report["node"]] = report | {"expected": first["expected"]}
    return by_attribute


def _lead(moved: dict[str, dict[str, Report]], nodes: Collection[str]) -> Report:
    """The greatest change among these nodes, in the attribute that stands out most from its noise.

    A count of nodes would favour a quiet attribute that merely follows, as voltage follows warmth.
    """
    own = ([latest[node] for node in nodes if node in latest] for latest in moved.values())
    strongest = max(own, key=lambda reports: (sum(r["strength"] for r in reports), len(reports)))
    return max(strongest, key=lambda report: abs(_size(report)))


def _size(report: Report) -> float:
    return float(report["value"] - report["expected"])
