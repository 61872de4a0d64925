"""The troubles that the rules have found, and which of them have been told."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl
from xxhash import xxh3_64_hexdigest

from motewatch.alerts.messages import Alert, Muted, OpenAlert, Rule
from motewatch.alerts.settings import AlertSettings
from motewatch.alerts.timeline import Timeline
from motewatch.stream.processor import Outputs, State

Key = tuple[Rule, str, str | None]
"""A trouble's rule, subject and detail."""
NODES_LISTED = 100
"""The most nodes that a message names, so that a large site's alert stays small."""

_TEXT = dict.fromkeys(("alert", "subject", "rule", "detail", "message", "cause"), pl.String)
_TOLD: dict[str, Any] = {**_TEXT, "time": pl.Float64, "nodes": pl.List(pl.String)}
_SCHEMAS: dict[str, dict[str, Any]] = {
    Alert.topic: {"id": pl.String, "state": pl.String, **_TOLD, "since": pl.Float64},
    OpenAlert.topic: {**_TOLD, "gone": pl.Boolean},
    Muted.topic: {"node": pl.String, "time": pl.Float64}
    | dict.fromkeys(("muted", "retired", "gone"), pl.Boolean),
}


@dataclass(slots=True)
class Trouble:
    """What a rule found. It is an open alert while it has an `alert`."""

    rule: Rule
    subject: str
    message: str
    cause: str | None = None
    detail: str | None = None
    nodes: list[str] | None = None
    due: float = 0.0
    """The `Timeline.elapsed` before which it is not told."""
    lapses: tuple[float, float] | None = None
    """The `elapsed` and the site's time, at the first of which it ends by itself."""
    alert: str | None = None
    time: float = 0.0

    @property
    def key(self) -> Key:
        return self.rule, self.subject, self.detail


class Ledger:
    """A trouble is raised once it may be, for as long as it lasts: muting and history only wait."""

    def __init__(self, settings: AlertSettings, timeline: Timeline) -> None:
        self._settings, self._timeline = settings, timeline
        self.troubles: dict[Key, Trouble] = {}
        self.mutes: dict[str, dict[str, Any]] = {}
        """The `Muted` messages, by node."""
        self._muted = set(settings.muted)
        self._raised = 0
        self._rows: dict[str, dict[object, dict[str, Any]]] = {}

    def holds(self, rule: Rule, subject: str, detail: str | None = None) -> bool:
        return (rule, subject, detail) in self.troubles

    def is_muted(self, subject: str) -> bool:
        return subject in self.mutes or subject in self._muted

    def is_retired(self, node: str) -> bool:
        return node in self.mutes and self.mutes[node]["retired"]

    def report(self, found: Trouble) -> None:
        """A trouble has begun, or goes on. An open alert is reworded only if its cause changes."""
        trouble = self.troubles.setdefault(found.key, found)
        changed = (trouble.cause, trouble.nodes) != (found.cause, found.nodes)
        if changed or not trouble.alert:
            trouble.message, trouble.cause, trouble.nodes = found.message, found.cause, found.nodes
        if changed and trouble.alert:
            self._show(trouble)
        trouble.due, trouble.lapses = min(trouble.due, found.due), found.lapses
        self._settle(trouble)

    def end(self, rule: Rule, subject: str, message: str, detail: str | None = None) -> None:
        """The trouble is over, if there was one."""
        if trouble := self.troubles.pop((rule, subject, detail), None):
            self._clear(trouble, message)

    def withdraw(self, rule: Rule, subject: str) -> bool:
        """Drop a trouble that has not been told yet; return whether there was one."""
        trouble = self.troubles.get((rule, subject, None))
        if trouble is None or trouble.alert:
            return False
        del self.troubles[trouble.key]
        return True

    def notice(self) -> tuple[float, float]:
        """The `lapses` of a trouble that has no end of its own."""
        notice = self._settings.notice
        return self._timeline.elapsed + notice, self._timeline.time + notice

    def mute(self, node: str, time: float, muted: bool | None, retired: bool | None) -> None:
        """None leaves a flag as it was."""
        before = self.mutes.get(node, {"muted": False, "retired": False})
        given = {"muted": muted, "retired": retired}
        flags = {name: before[name] if flag is None else flag for name, flag in given.items()}
        if flags.items() <= before.items():
            return
        self.mutes[node] = row = {"node": node, "time": time, **flags}
        if gone := not any(flags.values()):
            del self.mutes[node]
        self._add(Muted.topic, node, {**row, "gone": gone})

    def review(self) -> None:
        """Raise and clear what time, muting or the settings have changed."""
        timeline = self._timeline
        for trouble in list(self.troubles.values()):
            lapses = trouble.lapses
            if lapses and (timeline.elapsed >= lapses[0] or timeline.time >= lapses[1]):
                del self.troubles[trouble.key]
                self._clear(trouble, f"Lapsed: {trouble.message}")
            else:
                self._settle(trouble)

    def forget(self, nodes: set[str]) -> None:
        for rule, subject, detail in [key for key in self.troubles if key[1] in nodes]:
            self.end(rule, subject, f"{subject} has been forgotten", detail)

    def outputs(self) -> Outputs:
        """The messages since the last call."""
        rows, self._rows = self._rows, {}
        return {
            topic: pl.DataFrame(list(own.values()), _SCHEMAS[topic]) for topic, own in rows.items()
        }

    def show_all(self) -> None:
        for trouble in self.troubles.values():
            if trouble.alert:
                self._show(trouble)
        for node, row in self.mutes.items():
            self._add(Muted.topic, node, {**row, "gone": False})

    def snapshot(self) -> State:
        troubles = [asdict(trouble) for trouble in self.troubles.values()]
        return {"troubles": troubles, "mutes": dict(self.mutes), "raised": self._raised}

    def restore(self, state: State) -> None:
        troubles = (Trouble(**fields) for fields in state["troubles"])
        self.troubles = {trouble.key: trouble for trouble in troubles}
        self.mutes, self._raised = dict(state["mutes"]), state["raised"]

    def _settle(self, trouble: Trouble) -> None:
        timeline, subject = self._timeline, trouble.subject
        if trouble.rule in self._settings.off:
            self._clear(trouble, f"The rule {trouble.rule} is switched off")
        elif all(map(self.is_muted, trouble.nodes or [subject])):
            why = "retired" if self.is_retired(subject) else "muted"
            self._clear(trouble, f"{subject} is {why}")
        elif trouble.alert or trouble.due > timeline.elapsed:
            return
        elif trouble.rule == "worker_offline" or timeline.live:
            self._raised += 1
            trouble.time = round(timeline.time, 3)
            content = repr((trouble.key, trouble.time, self._raised))
            trouble.alert = xxh3_64_hexdigest(content.encode())
            self._tell(trouble, "raised", trouble.time, trouble.message)

    def _clear(self, trouble: Trouble, message: str) -> None:
        if trouble.alert:
            time = round(max(self._timeline.time, trouble.time + 0.001), 3)
            self._tell(trouble, "cleared", time, message)
            trouble.alert = None

    def _tell(self, trouble: Trouble, state: str, time: float, message: str) -> None:
        name = f"{trouble.alert}-{state}"
        news = {"id": name, "state": state, "time": time, "message": message, "since": trouble.time}
        self._add(Alert.topic, name, _told(trouble) | news)
        self._show(trouble, gone=state == "cleared")

    def _show(self, trouble: Trouble, gone: bool = False) -> None:
        self._add(OpenAlert.topic, trouble.key, _told(trouble) | {"gone": gone})

    def _add(self, topic: str, key: object, row: dict[str, Any]) -> None:
        self._rows.setdefault(topic, {})[key] = row


def _told(trouble: Trouble) -> dict[str, Any]:
    nodes = trouble.nodes and trouble.nodes[:NODES_LISTED]
    return {name: getattr(trouble, name) for name in _TOLD} | {"nodes": nodes}
