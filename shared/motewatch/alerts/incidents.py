"""From transitions to incidents. No clock is involved, so a replay gives the same ones."""

from dataclasses import dataclass, field
from typing import Any

from xxhash import xxh3_64_hexdigest

from motewatch.alerts import wording
from motewatch.alerts.messages import Incident
from motewatch.messages import limits
from motewatch.messages.outputs import Transition

Key = tuple[str, str, str | None]
"""A condition's rule, subject and detail. At most one incident is open for each."""

MOST_NODES = 2 * limits.LINKS
"""Both ends of every link that a site can have. It bounds all that is kept by node."""
NODES_LISTED = 100
"""The most nodes that a message lists, so that a large site's incident stays small."""


def key_of(transition: Transition) -> Key:
    return transition.condition, transition.subject, transition.detail


@dataclass
class Directory:
    """The names and groups of a site's nodes, as `devices` gives them."""

    names: dict[str, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)

    def update(self, node: str, name: str | None, group: str | None) -> bool:
        """Return whether anything changed. None leaves a value as it was."""
        changed = False
        for table, value in (self.names, name), (self.groups, group):
            if value is not None and table.get(node) != value:
                table[node], changed = value, True
                if len(table) > MOST_NODES:
                    del table[next(iter(table))]
        return changed


def opened(start: Transition, directory: Directory) -> Incident:
    """The incident that a condition's first transition opens."""
    return Incident(
        id=xxh3_64_hexdigest(repr((key_of(start), start.since)).encode()),
        state="open",
        time=start.since,
        since=start.since,
        detected=start.time,
        **_description(start, directory),
    )


def reworded(incident: Incident, latest: Transition, directory: Directory) -> Incident:
    """The incident in the words of its latest transition, and with the present names."""
    return incident.model_copy(update=_description(latest, directory))


def ended(incident: Incident, until: float | None) -> Incident:
    """The incident closed at `until`, or with None, open."""
    until = None if until is None else max(until, incident.since)
    duration = None if until is None else until - incident.since
    state = "open" if until is None else "closed"
    return incident.model_copy(update={"state": state, "until": until, "duration": duration})


def _description(transition: Transition, directory: Directory) -> dict[str, Any]:
    rule, subject, nodes = wording.RULES[transition.condition], transition.subject, transition.nodes
    return {
        "subject": subject,
        "name": directory.names.get(subject),
        "group": directory.groups.get(subject),
        "groups": sorted(set(filter(None, map(directory.groups.get, [subject, *(nodes or ())])))),
        "rule": transition.condition,
        "detail": transition.detail,
        "severity": rule.severity,
        "message": wording.message(transition, directory.names),
        "advice": rule.advice,
        "cause": transition.cause,
        "nodes": nodes and nodes[:NODES_LISTED],
        "affected": len(set(nodes or ()) - {subject}),
    }
