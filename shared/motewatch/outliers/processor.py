"""The outliers job for one site."""

from itertools import islice
from math import isnan
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.outliers.channels import CROWDED, Lines
from motewatch.outliers.detector import Detector
from motewatch.outliers.reports import Reporter, Value
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import KINDS, NORMAL, Verdicts
from motewatch.stream.changes import Changes
from motewatch.stream.processor import Outputs, Processor, State

_TEXT, _NUMBER, _NESTED = pl.String(), pl.Float64(), pl.Object()
_SENSOR = {
    **{"node": _TEXT, "time": _NUMBER, "values": _NESTED, "expected": _NESTED},
    **{"score": _NUMBER, "state": _TEXT, "attribute": _TEXT, "kind": _TEXT, "since": _NUMBER},
}
_OUTLIER = {
    **{"id": _TEXT, "node": _TEXT, "time": _NUMBER, "score": _NUMBER, "attribute": _TEXT},
    **{"value": _NUMBER, "expected": _NUMBER, "kind": _TEXT, "nodes": pl.List(_TEXT)},
}


class OutlierProcessor(Processor):
    """Takes `readings` and `labels`; gives `outliers`, `readings` and the retained `sensors`."""

    def __init__(self, settings: OutlierSettings) -> None:
        self._detector, self._reporter = Detector(settings), Reporter(settings)
        self._channels, self._changes = self._detector.channels, Changes()

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        if kind == "labels":
            self._detector.mark(rows)
            return {}
        verdicts = self._detector.judge(rows)
        lines, records = verdicts.lines, self._channels.table.rows
        channels = lines.channel[lines.fresh]
        for field, source in ("value", lines), ("expected", verdicts), ("score", verdicts):
            records[field][channels] = getattr(source, field)[lines.fresh]
        self._changes.mark(records["node"][channels])
        self._follow(verdicts)
        return _samples(rows, verdicts) | self._due() | _refused(lines)

    def tick(self, idle: float) -> Outputs:
        silent = self._channels.tick(idle)
        return self._due() | (self._forget(silent) if silent else {})

    def changes(self, now: float) -> Outputs:
        nodes = self._channels.nodes.names(self._changes.due(now))
        return _frame("sensors", _SENSOR, [self._sensor(node) for node in nodes if node])

    def snapshot(self) -> State:
        return {"detector": self._detector.snapshot(), "reporter": self._reporter.snapshot()}

    def restore(self, state: State) -> None:
        self._detector.restore(state["detector"])
        self._reporter.restore(state["reporter"])
        self._changes.mark(self._channels.nodes.lookup(list(self._channels.of)))

    def _follow(self, verdicts: Verdicts) -> None:
        """Show the reporter the values that concern it."""
        lines, episodes = verdicts.lines, self._reporter.episodes
        notable = (verdicts.kind != NORMAL) | (verdicts.strength != 0)
        # An episode can begin only at a faulty value.
        watched = np.isin(lines.channel, [*episodes, *lines.channel[verdicts.faulty]])
        columns = (
            *(lines.channel, lines.time, lines.value, verdicts.expected, verdicts.score),
            *(verdicts.kind, lines.elapsed, lines.pace, verdicts.strength),
        )
        chosen = np.flatnonzero(lines.fresh & (notable | watched))
        for shown, channel, *rest in zip(
            *(column[chosen].tolist() for column in (notable, *columns)), strict=True
        ):
            if shown or channel in episodes:
                value = Value(channel, *self._channels.name(channel), *rest)
                self._reporter.take(value, self._channels.idle)

    def _forget(self, silent: list[int]) -> Outputs:
        """Drop these channels, and retire the nodes that have no other."""
        names = [self._channels.name(channel) for channel in silent]
        last = {node: self._sensor(node) for node in dict(names)}
        rows = self._channels.nodes.lookup(list(last))
        self._detector.forget(silent)
        for channel, name in zip(silent, names, strict=True):
            self._reporter.forget(channel, *name)
        gone = np.array([node not in self._channels.of for node in last])
        self._changes.drop(rows[gone])
        self._changes.mark(rows[~gone])
        retired = [[*last[node], True] for node in last if node not in self._channels.of]
        return _frame("sensors", {**_SENSOR, "gone": pl.Boolean()}, retired)

    def _due(self) -> Outputs:
        reports = self._reporter.due(self._channels.clock.elapsed, self._channels.idle)
        return _frame("outliers", _OUTLIER, [[each[n] for n in _OUTLIER] for each in reports])

    def _sensor(self, node: str) -> list[Any]:
        own, episodes = self._channels.of[node], self._reporter.episodes
        records = self._channels.table.rows.take(list(own.values()))
        values = dict(zip(own, records["value"].tolist(), strict=True))
        pairs = zip(own, records["expected"].tolist(), strict=True)
        expected = {name: value for name, value in pairs if not isnan(value)}
        health: list[Any] = ["healthy" if expected else "warming", None, None, None]
        if troubled := [(name, episodes[own[name]]) for name in own if own[name] in episodes]:
            name, worst = max(troubled, key=lambda pair: (pair[1].faulty, -pair[1].since))
            health = ["faulty" if worst.faulty else "suspect", name, KINDS[worst.kind], worst.since]
        time, score = (max(records[field].tolist()) for field in ("time", "score"))
        return [node, time, values, expected, score, *health]


def _samples(rows: pl.DataFrame, verdicts: Verdicts) -> Outputs:
    """A `Sample` for each reading that has a value, late or not."""
    lines = verdicts.lines
    if not len(fresh := np.flatnonzero(lines.channel >= 0)):
        return {}
    starts = np.flatnonzero(np.diff(lines.row[fresh], prepend=-1))
    names, sizes = rows["name"][fresh].to_list(), np.diff(starts, append=len(fresh)).tolist()

    def named(numbers: NDArray[np.float64]) -> list[dict[str, float]]:
        pairs = zip(names, numbers[fresh].tolist(), strict=True)
        found = [dict(islice(pairs, size)) for size in sizes]
        for at in np.flatnonzero(np.isnan(np.maximum.reduceat(numbers[fresh], starts))):
            found[at] = {name: value for name, value in found[at].items() if not isnan(value)}
        return found

    columns = (
        rows["node"][fresh[starts]],
        pl.Series("time", lines.time[fresh[starts]]),
        pl.Series("values", named(lines.value), _NESTED),
        pl.Series("expected", named(verdicts.expected), _NESTED),
        pl.Series("outlier", np.logical_or.reduceat(verdicts.faulty[fresh], starts)),
    )
    return {"readings": pl.DataFrame(columns)}


def _frame(topic: str, schema: dict[str, Any], rows: list[list[Any]]) -> Outputs:
    if not rows:
        return {}
    columns = zip(schema.items(), zip(*rows, strict=True), strict=True)
    return {topic: pl.DataFrame([pl.Series(name, data, dtype) for (name, dtype), data in columns])}


def _refused(lines: Lines) -> Outputs:
    rows = lines.crowded_out
    return {"rejected": pl.DataFrame({"row": rows, "reason": CROWDED})} if rows else {}
