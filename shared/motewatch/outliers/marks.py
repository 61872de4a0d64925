"""An operator's marks on readings. They are kept, so that they can be shown and undone."""

from dataclasses import asdict, dataclass, field
from math import inf

import numpy as np
import polars as pl
from xxhash import xxh3_64_hexdigest

from motewatch.outliers.channels import Channels
from motewatch.outliers.default.method import DefaultMethod
from motewatch.outliers.per_node import PerNodeMethod
from motewatch.outliers.verdicts import SPIKE, Line
from motewatch.stream.processor import State
from motewatch.stream.records import Record, Records
from motewatch.stream.table import copy_fields

MARKS = 10_000
"""The most that a site keeps."""
SPIKES = 4096
"""The site's latest spikes are remembered, so that a mark on one knows its size."""
WIDENING, WIDEST = 1.25, 2.0
"""Each `normal` mark widens a channel's limits by this, but not so far as to hide gross faults."""
NARROWED = 0.5
"""A `faulty` mark on a missed fault multiplies them by this. Any less, and natural steps fail."""
PARDON = 1.5
"""A spike that was marked `normal` lets spikes of up to this many times its size pass."""


class _Spike(Record):
    channel: int
    time: float
    value: float
    expected: float


@dataclass
class Mark:
    node: str
    attribute: str | None
    time: float
    label: str
    sizes: dict[str, float] = field(default_factory=dict)
    """By each attribute that it applies to, the size of its spike then, or 0 if it had none."""
    accepted: dict[str, State] = field(default_factory=dict)
    """By attribute, how to undo the acceptance of its fault."""

    @property
    def id(self) -> str:
        return xxh3_64_hexdigest(repr((self.node, self.attribute, self.time, self.label)).encode())


class Marks:
    """A channel's limits follow from the marks on it, so undoing one leaves no trace of it."""

    def __init__(self, channels: Channels, method: DefaultMethod | PerNodeMethod) -> None:
        self._channels, self._method = channels, method
        self._of: dict[str, list[Mark]] = {}
        self._spikes = _Spike.blank(0)
        self.changed: dict[str, tuple[Mark, bool]] = {}
        """By id, the marks that are yet to be published, and whether each has been undone."""
        self.accepted: list[int] = []
        """The channels whose fault the last call of `take` accepted."""

    def take(self, labels: pl.DataFrame) -> dict[int, str]:
        """Take the checked `labels` that name a node and no group. Returns the refused rows."""
        self.accepted, refused = [], {}
        marks = labels.filter(pl.col("group").is_null())
        columns = marks["row", "undo", "node", "attribute", "time", "label"]
        for row, undo, node, attribute, time, label in columns.iter_rows():
            mark = Mark(node, attribute, inf if time is None else time, label)
            if reason := self._undo(mark) if undo else self._add(mark):
                refused[row] = reason
            for channel in self._channels.of.get(node, {}).values():
                self.retune(channel)
        return refused

    def retune(self, channel: int) -> None:
        """Set a channel's limits by the marks on it, in their order."""
        node, name = self._channels.name(channel)
        tolerance, pardoned = 1.0, 0.0
        for mark in self._of.get(node, ()):
            if name in mark.sizes and mark.label == "normal":
                tolerance = min(tolerance * WIDENING, WIDEST)
                pardoned = max(pardoned, PARDON * mark.sizes[name])
            elif name in mark.sizes and mark.label == "faulty":
                missed = tolerance <= 1 and not mark.sizes[name]
                tolerance, pardoned = NARROWED if missed else min(tolerance, 1.0), 0.0
        if isinstance(self._method, DefaultMethod):
            self._method.sensors["tolerance"][channel] = tolerance
            self._method.sensors["pardoned"][channel] = pardoned

    def note_spikes(self, lines: Records[Line]) -> None:
        if len(found := lines[lines["kind"] == SPIKE]):
            copy_fields(spikes := _Spike.blank(len(found)), found)
            self._spikes = np.concatenate([self._spikes, spikes])[-SPIKES:]  # type: ignore[assignment]

    def forget_spikes(self, channels: list[int]) -> None:
        self._spikes = self._spikes[~np.isin(self._spikes["channel"], channels)]

    def snapshot(self) -> State:
        marks = [asdict(mark) for marks in self._of.values() for mark in marks]
        return {"marks": marks, "spikes": self._spikes}

    def restore(self, state: State) -> None:
        self._of, self._spikes = {}, _Spike.blank(len(state["spikes"]))
        copy_fields(self._spikes, state["spikes"])
        for fields in state["marks"]:
            self._keep(Mark(**fields))

    def _keep(self, mark: Mark) -> None:
        self._of.setdefault(mark.node, []).append(mark)
        self.changed[mark.id] = mark, False

    def _add(self, mark: Mark) -> str | None:
        own = self._channels.of.get(mark.node, {})
        channels = {name: own[name] for name in own if mark.attribute in (None, name)}
        if not channels:
            return f"no {mark.attribute or 'readings'} of node {mark.node!r} to mark"
        if sum(map(len, self._of.values())) >= MARKS:
            return f"a site keeps at most {MARKS:,} marks: undo some"
        if any(mark.id == other.id for other in self._of.get(mark.node, ())):
            return None
        if isinstance(self._method, PerNodeMethod):
            self._method.mark(list(channels.values()), mark.time, mark.label == "faulty")
        else:
            for name, channel in channels.items():
                self._apply(mark, name, channel, self._method)
        mark.sizes = mark.sizes or dict.fromkeys(channels, 0.0)
        mark.time = self._latest(mark.node) if mark.time == inf else mark.time
        self._keep(mark)
        return None

    def _apply(self, mark: Mark, name: str, channel: int, method: DefaultMethod) -> None:
        """Note what was flagged at the mark's time. One later than all means the latest spike."""
        spikes, known = self._spikes[self._spikes["channel"] == channel], self._channels.table.rows
        if mark.time <= known["time"][channel]:
            spikes = spikes[np.abs(spikes["time"] - mark.time) <= known["pace"][channel] / 4]
        size = float(abs(spikes["value"][-1] - spikes["expected"][-1])) if len(spikes) else 0.0
        lasts = method.is_faulty(channel, mark.time)
        if size or lasts:
            mark.sizes[name] = size or float(np.finfo(float).tiny)
        if lasts and mark.label != "faulty":
            mark.accepted[name] = method.accept(channel)
            self.accepted.append(channel)

    def _undo(self, wanted: Mark) -> str | None:
        """One with no time, or later than every reading, undoes the latest mark of its kind."""
        own = self._channels.of.get(wanted.node, {})
        marks = self._of.get(wanted.node, [])
        alike = [m for m in marks if (m.attribute, m.label) == (wanted.attribute, wanted.label)]
        found = [mark for mark in alike if mark.time == wanted.time]
        if not (found or (alike and wanted.time > self._latest(wanted.node))):
            return f"node {wanted.node!r} has no such mark to undo"
        marks.remove(mark := (found or alike)[-1])
        self.changed[mark.id] = mark, True
        for name, accepted in mark.accepted.items():
            if name in own and isinstance(self._method, DefaultMethod):
                self._method.reject(own[name], accepted)
        return None

    def _latest(self, node: str) -> float:
        channels = list(self._channels.of.get(node, {}).values())
        return float(self._channels.table.rows["time"][channels].max(initial=-inf))
