"""Judges each value of a site's readings, by the method that the settings name."""

from typing import Any, Protocol

import numpy as np
import polars as pl

from motewatch.methods import choose
from motewatch.outliers.channels import Channels
from motewatch.outliers.default import DefaultMethod
from motewatch.outliers.per_node import PerNodeMethod
from motewatch.outliers.records import LINE
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import Verdicts
from motewatch.stream.compiling import Records
from motewatch.stream.processor import State

MARKS = 10_000
"""The last marks, which are remembered so that a redelivered one changes nothing."""


class Method(Protocol):
    def judge(self, lines: Records) -> None:
        """Fill in the verdicts of these `records.LINE`s, and learn from them."""

    def mark(self, channels: list[int], time: float, faulty: bool) -> None:
        """Take an operator's word on a reading of these channels, which are all one node's."""

    def forget(self, channels: list[int]) -> None: ...

    def snapshot(self) -> State: ...

    def restore(self, state: State) -> None: ...


def _fusion_bayes() -> Any:
    # river takes seconds to import, and the default method does without it.
    from motewatch.outliers.estimators import FusionBayes

    return FusionBayes()


class Detector:
    """One site's detector. Its results do not depend on how readings are cut into batches.

    Unless it is `bounded`, it has no limit on channels or on a node's attributes.
    """

    def __init__(self, settings: OutlierSettings | None = None, *, bounded: bool = True) -> None:
        self.settings = settings = settings or OutlierSettings()
        self.channels = Channels(bounded)
        self._marks: dict[str, None] = {}
        factory = choose(settings.method, {"default": DefaultMethod, "fusion-bayes": _fusion_bayes})
        self._method: Method = (
            DefaultMethod(settings)
            if factory is DefaultMethod
            else PerNodeMethod(factory, settings.method, self.channels)
        )

    def judge(self, readings: pl.DataFrame) -> Verdicts:
        """Judge each line of a checked long frame, then learn from it."""
        lines, size = self.channels.take(readings), len(readings)
        chosen, rows = lines.fresh, self.channels.table.rows
        if self.settings.attributes or self.settings.ignore:
            judges = map(self._judges, readings["name"].to_list())
            chosen = chosen & np.fromiter(judges, np.bool_, size)
        judged = np.zeros(np.count_nonzero(chosen), LINE)
        for field in "row", "channel", "value", "time", "elapsed", "pace":
            judged[field] = getattr(lines, field)[chosen]
        judged["attribute"], judged["expected"] = rows["attribute"][judged["channel"]], np.nan
        self._method.judge(judged)
        verdicts = Verdicts(
            np.zeros(size), np.full(size, np.nan), np.zeros(size, np.int64), np.zeros(size), lines
        )
        for field in "score", "expected", "kind", "strength":
            getattr(verdicts, field)[chosen] = judged[field]
        return verdicts

    def mark(self, labels: pl.DataFrame) -> None:
        """Take an operator's marks: the checked `labels` rows that name a node and no group."""
        for mark in labels.select("node", "attribute", "time", "label", "group").iter_rows():
            node, attribute, time, label, group = mark
            own = self.channels.of.get(node, {})
            channels = [channel for name, channel in own.items() if attribute in (None, name)]
            if channels and group is None and repr(mark) not in self._marks:
                self._marks[repr(mark)] = None
                self._method.mark(channels, np.inf if time is None else time, label == "faulty")
                if len(self._marks) > MARKS:
                    del self._marks[next(iter(self._marks))]

    def forget(self, channels: list[int]) -> None:
        """Drop the channels that `Channels.tick` found silent."""
        if channels:
            self._method.forget(channels)
        for channel in channels:
            self.channels.forget(channel)

    def snapshot(self) -> State:
        return {
            "channels": self.channels.snapshot(),
            "marks": list(self._marks),
            "method": self.settings.method,
            "model": self._method.snapshot(),
        }

    def restore(self, state: State) -> None:
        """Carry on from a snapshot. What another method had learned is dropped."""
        self.channels.restore(state["channels"])
        self._marks = dict.fromkeys(state["marks"])
        if state["method"] == self.settings.method:
            self._method.restore(state["model"])

    def _judges(self, name: str) -> bool:
        return name in (self.settings.attributes or (name,)) and name not in self.settings.ignore
