"""Whether each device, and each site, has a problem.

A Home Assistant sensor reads one topic, while a device can have several open alerts. So they are
summed up here, on `problems/{node}` and for the whole site on `problems`.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from motewatch.messages.topics import Topics
from motewatch_services.homeassistant.states import State

SUMMED_UP = ("open-alerts", "nodes", "sensors", "positions")
"""The alerts, and the outputs that show which devices exist."""
SHOWN_MESSAGES = 10
"""Home Assistant records a sensor's attributes with each change, and at most 16 kB of them."""

Owner = tuple[str, ...]
"""A site and a node, or a site alone."""


class Problems:
    """Make a new one for each connection: the retained messages then rebuild it."""

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._alerts: dict[str, dict[tuple[str, ...], dict[str, Any]]] = defaultdict(dict)
        self._known_from: dict[Owner, set[str]] = defaultdict(set)
        self._names: dict[Owner, object] = {}
        self._published: dict[Owner, bytes] = {}
        self._changed: set[Owner] = set()

    def take(self, state: State) -> None:
        site, subject, ids, fields = state
        device = (site, *ids[:1])
        if subject == "problems":
            # One of our own, perhaps from an earlier run and no longer true.
            self._published.setdefault(device, to_json(fields) if fields else b"")
        elif subject == "open-alerts" and ids:
            self._alerts[site].pop(ids, None)
            if fields and fields.get("severity") != "info":
                self._alerts[site][ids] = fields
        elif subject in SUMMED_UP and len(ids) == 1:
            if not self._note_device(device, subject, fields):
                return
        else:
            return
        self._changed |= {device, (site,)}

    def changes(self) -> Iterator[tuple[str, bytes]]:
        """The messages to retain. An empty one removes a device that has been forgotten."""
        changed, self._changed = self._changed, set()
        for owner in sorted(changed):
            payload = self._summary(owner)
            if self._published.pop(owner, b"") != payload:
                yield self._topics.of(owner[0], "problems", *owner[1:]), payload
            if payload:
                self._published[owner] = payload

    def _note_device(self, device: Owner, subject: str, fields: dict[str, Any] | None) -> bool:
        """Note that the device has this output, or has lost it. Returns whether that is news."""
        before = device in self._known_from, self._names.get(device)
        if fields is None:
            self._known_from[device].discard(subject)
        else:
            self._known_from[device].add(subject)
            if subject == "nodes":
                self._names[device] = fields.get("name")
        if not self._known_from[device]:
            del self._known_from[device]
            self._names.pop(device, None)
        return before != (device in self._known_from, self._names.get(device))

    def _summary(self, owner: Owner) -> bytes:
        site, *node = owner
        if node and owner not in self._known_from:
            return b""
        alerts = [each for ids, each in self._alerts[site].items() if node in ([], [ids[0]])]
        alerts.sort(
            key=lambda alert: (alert.get("severity") != "critical", str(alert.get("alert")))
        )
        return to_json(
            {
                "problem": bool(alerts),
                "name": self._names.get(owner),
                "severity": alerts[0].get("severity") if alerts else None,
                "count": len(alerts),
                "messages": [alert.get("message") for alert in alerts[:SHOWN_MESSAGES]],
            }
        )
