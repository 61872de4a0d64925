"""The outliers job for one site."""

from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from motewatch.alerts.settings import AlertSettings
from motewatch.messages.outputs import Message
from motewatch.messages.rollups import ReadingRollup
from motewatch.outliers import upgrade
from motewatch.outliers.channels import refused
from motewatch.outliers.detector import Detector
from motewatch.outliers.messages import Battery, Mark, Outlier, Sensor
from motewatch.outliers.reporting.batteries import Batteries
from motewatch.outliers.reporting.events import Events
from motewatch.outliers.reporting.limits import Limits
from motewatch.outliers.reporting.reports import Reporter
from motewatch.outliers.reporting.values import Value
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import EVENT, KINDS, Line
from motewatch.stream.changes import Changes
from motewatch.stream.processor import Outputs, Processor, State
from motewatch.stream.records import Records
from motewatch.stream.transitions import as_outputs

_TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(("id", "node", "attribute", "kind", "reason"), pl.String()),
    **dict.fromkeys(("state", "label", "unit"), pl.String()),
    "nodes": pl.List(pl.String),
    "gone": pl.Boolean(),
}
"""The type of each column that is not a number."""
_BY_ATTRIBUTE = ("values", "expected", "expected_low", "expected_high")
"""The fields of `Sensor` that hold a number for each attribute."""


class OutlierProcessor(Processor):
    """Takes `readings`, `labels` and `devices`. `alerts` sets limits and battery levels."""

    def __init__(self, settings: OutlierSettings, alerts: AlertSettings | None = None) -> None:
        alerts = alerts or AlertSettings()
        self._detector = Detector(settings, batteries=tuple(alerts.battery))
        self._channels = channels = self._detector.channels
        self._reporter = Reporter(settings.hold, channels)
        self._events = Events(settings, alerts, channels)
        self._limits = Limits(alerts.limits, channels)
        self._batteries = Batteries(alerts, channels)
        self._changes = Changes()

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        if kind == "devices":
            self._channels.note_names(rows)
            return {}
        if kind == "labels":
            return self._mark(rows)
        lines, records = self._detector.judge(rows), self._channels.table.rows
        fresh = lines if lines["fresh"].all() else lines[lines["fresh"]]
        for field in "value", "expected", "band", "score":
            records[field][fresh["channel"]] = fresh[field]
        self._changes.mark(records["node"][fresh["channel"]])
        self._limits.end_unset()
        self._follow(fresh)
        self._limits.take(fresh)
        self._batteries.take(fresh)
        return _rollups(rows, lines) | self._due() | rejected(dict(refused(lines)))

    def tick(self, idle: float) -> Outputs:
        silent = self._channels.tick(idle)
        self._limits.end_unset()
        return (self._forget(silent) if silent else {}) | self._due()

    def changes(self, now: float) -> Outputs:
        nodes = self._channels.nodes.names(self._changes.due(now))
        marks, batteries = self._detector.marks.changed, self._batteries.changed
        outputs = (
            _frame(Sensor, [self._sensor(node) for node in nodes if node])
            | _frame(Mark, [vars(m) | {"id": m.id, "gone": gone} for m, gone in marks.values()])
            | _frame(Battery, [self._batteries.message(node) for node in batteries])
        )
        marks.clear()
        batteries.clear()
        return outputs

    def snapshot(self) -> State:
        return {name: part.snapshot() for name, part in self._parts().items()}

    def restore(self, state: State) -> None:
        state = upgrade.processor(state)
        for name, part in self._parts().items():
            part.restore(state[name])
        self._changes.mark(self._channels.nodes.lookup(list(self._channels.of)))

    def _parts(self) -> dict[str, Any]:
        names = "detector", "reporter", "events", "limits", "batteries"
        return {name: getattr(self, f"_{name}") for name in names}

    def _mark(self, labels: pl.DataFrame) -> Outputs:
        """A fault that a mark accepts ends at once, without waiting for calm readings."""
        marks = self._detector.marks
        refusals = rejected(marks.take(labels))
        for channel in marks.accepted:
            self._reporter.close(channel, float(self._channels.table.rows["time"][channel]))
        self._changes.mark(self._channels.table.rows["node"][marks.accepted])
        return refusals | self._due()

    def _follow(self, lines: Records[Line]) -> None:
        """Show the reporters the few values that concern them."""
        episodes, kinds = self._reporter.episodes, lines["kind"]
        # An episode can begin only at a faulty value.
        watched = np.zeros(len(self._channels.table.ids), np.bool_)
        watched[list(episodes)] = watched[lines["channel"][kinds > EVENT]] = True
        chosen = lines[watched[lines["channel"]] | (kinds == EVENT)]
        for fields in chosen[list(Value._fields[2:])].tolist():
            channel, kind = fields[0], fields[Value._fields.index("kind") - 2]
            if kind or channel in episodes:
                value = Value(*self._channels.name(channel), *fields)
                if kind > EVENT or channel in episodes:
                    self._reporter.take(value)
                if kind == EVENT:
                    self._events.take(value)

    def _forget(self, silent: list[int]) -> Outputs:
        """Drop these channels, end their conditions, and retire the nodes that have no other."""
        names, time = (
            [self._channels.name(channel) for channel in silent],
            self._channels.clock.time,
        )
        last = {node: self._sensor(node) for node in dict(names)}
        rows = self._channels.nodes.lookup(list(last))
        for channel, (node, attribute) in zip(silent, names, strict=True):
            self._reporter.close(channel, time)
            self._events.forget(node, attribute)
            self._limits.forget(node, attribute, time)
            self._batteries.forget(channel, time)
        self._detector.forget(silent)
        gone = np.array([node not in self._channels.of for node in last])
        self._changes.drop(rows[gone])
        self._changes.mark(rows[~gone])
        retired = [last[node] | {"gone": True} for node in last if node not in self._channels.of]
        return _frame(Sensor, retired) | _frame(Battery, _drain(self._batteries.gone))

    def _due(self) -> Outputs:
        """The reports and transitions that are ready."""
        self._reporter.advance()
        self._events.advance()
        reports = _drain(self._reporter.reports) + _drain(self._events.reports)
        parts = self._reporter, self._events, self._limits, self._batteries
        transitions = [each for part in parts for each in _drain(part.transitions)]
        return _frame(Outlier, reports) | as_outputs(transitions)

    def _sensor(self, node: str) -> dict[str, Any]:
        own, episodes = self._channels.of[node], self._reporter.episodes
        records = self._channels.table.rows[list(own.values())]
        expected, band = records["expected"], records["band"]
        sensor: dict[str, Any] = {"node": node, "time": max(records["time"].tolist())}
        columns = records["value"], expected, expected - band, expected + band
        for field, numbers in zip(_BY_ATTRIBUTE, columns, strict=True):
            sensor[field] = {
                n: x for n, x in zip(own, numbers.tolist(), strict=True) if isfinite(x)
            }
        sensor["score"] = max(records["score"].tolist())
        sensor["state"] = "healthy" if sensor["expected"] else "warming"
        if troubled := [(name, episodes[own[name]]) for name in own if own[name] in episodes]:
            name, worst = max(troubled, key=lambda pair: (pair[1].faulty, -pair[1].since))
            sensor |= {"state": "faulty" if worst.faulty else "suspect", "attribute": name}
            sensor |= {"kind": KINDS[worst.kind], "since": worst.since, "reason": worst.reason}
        return sensor


def _rollups(rows: pl.DataFrame, lines: Records[Line]) -> Outputs:
    """An increment for every value that has a channel, whether it is late or not."""
    value, taken = pl.Series(lines["value"]), lines["channel"] >= 0
    increments = pl.DataFrame(
        {
            "node": rows["node"],
            "attribute": rows["name"],
            "time": rows["time"],
            "count": np.ones(len(lines), np.int64),
            **dict.fromkeys(("sum", "least", "most", "value"), value),
            "flags": (lines["kind"] > EVENT).astype(np.int64),
            "expected": lines["expected"],
            "expected_low": lines["expected"] - lines["band"],
            "expected_high": lines["expected"] + lines["band"],
        }
    )
    if not taken.any():
        return {}
    return {ReadingRollup.topic: increments if taken.all() else increments.filter(taken)}


def _frame(kind: type[Message], rows: list[dict[str, Any]]) -> Outputs:
    """Messages as columns. A field that a row lacks is null."""
    if not rows:
        return {}
    types = _TYPES | dict.fromkeys(_BY_ATTRIBUTE if kind is Sensor else (), pl.Object())
    names = [*kind.model_fields, *(["gone"] if "gone" in rows[0] else [])]
    columns = [pl.Series(n, [row.get(n) for row in rows], types.get(n, pl.Float64)) for n in names]
    return {kind.topic: pl.DataFrame(columns)}


def rejected(reasons: dict[int, str]) -> Outputs:
    """The refusal of these input rows, each for its reason."""
    if not reasons:
        return {}
    return {"rejected": pl.DataFrame({"row": list(reasons), "reason": list(reasons.values())})}


def _drain(items: list[Any]) -> list[Any]:
    """The items of a list, which is left empty."""
    taken, items[:] = items.copy(), []
    return taken
