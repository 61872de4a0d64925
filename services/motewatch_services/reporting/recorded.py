"""A site's history worked out from a file, by the workers' own processors."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic_core import to_json

from motewatch.alerts.messages import Incident, Muted
from motewatch.links.messages import Node
from motewatch.messages.moments import EARLIEST_REAL_TIME
from motewatch.messages.outputs import ARCHIVED, Transition
from motewatch.messages.rollups import NodeRollup, Rollup
from motewatch.outliers.messages import Battery
from motewatch.reports.evidence import LINKS, NODES, READINGS
from motewatch.reports.history import Kind, Span, identity
from motewatch.reports.model import Interval
from motewatch.stream.processor import Outputs
from motewatch.stream.rollups import merge, schema
from motewatch_services.reporting.moves import Moves
from motewatch_services.runtime.job import Job
from motewatch_services.settings import SiteSettings

JOBS = ("links", "outliers", "alerts")
"""The workers whose results a report is made from."""
ROLLUPS = {kind.topic: kind for kind in (NODES, LINKS, READINGS)}
MESSAGES = {kind.topic: kind for kind in (Node, Battery, Incident, Muted)}
ROWS_BETWEEN_MERGES = 200_000
"""Of one kind of rollup. They take about 30 MB."""
LATEST_REAL_TIME = 4e9
"""2096. A clock of 32 bits that has run backwards from zero says 2106."""


@dataclass
class _Times:
    count: int = 0
    first: float = inf
    last: float = -inf

    def add(self, times: NDArray[np.float64]) -> None:
        self.count += len(times)
        self.first = float(times.min(initial=self.first))
        self.last = float(times.max(initial=self.last))


class RecordedHistory:
    """A `History` for the report on one span. Memory grows with the nodes, not with the time.

    It keeps rollups in the periods into which the report will cut the span. While the span's end is
    still unknown those can only grow longer, so nothing is merged that the report must tell apart.
    """

    def __init__(self, since: float | None, until: float | None) -> None:
        self._since, self._until = since, until
        self._dated, self._undated = _Times(), _Times()
        self._rollups: dict[type[Rollup], list[pl.DataFrame]] = {k: [] for k in ROLLUPS.values()}
        self._room = dict.fromkeys(self._rollups, ROWS_BETWEEN_MERGES)
        self._messages: dict[str, dict[object, dict[str, Any]]] = {topic: {} for topic in MESSAGES}

    @property
    def extent(self) -> Interval | None:
        """A clock that says 1970 among real dates would stretch the span over decades."""
        times = max(self._dated, self._undated, key=lambda times: times.count)
        return (times.first, times.last) if times.count else None

    @property
    def has_stray_times(self) -> bool:
        """Whether the `extent` leaves out any rows."""
        return bool(self._dated.count and self._undated.count)

    @property
    def present(self) -> float:
        return self.extent[1] if self.extent else 0.0

    def resolution(self, time: float) -> int:
        return NodeRollup.finest

    def sums(
        self, kind: type[Rollup], since: float, until: float, period: int | None = None
    ) -> pl.DataFrame:
        self._merge(kind)
        within = pl.col("time").is_between(since, until, closed="left")
        return merge(kind, [rows.filter(within) for rows in self._rollups[kind]], period)

    def messages(self, kind: type[Kind]) -> list[Kind]:
        return [kind.model_validate(row) for row in self._messages[kind.topic].values()]

    def take(self, outputs: Outputs) -> None:
        """Keep what the store would keep of a processor's outputs, if a report needs it."""
        for topic, frame in outputs.items():
            if topic in ROLLUPS and len(frame):
                self._take_increments(ROLLUPS[topic], frame)
            elif topic in MESSAGES:
                for row in frame.iter_rows(named=True):
                    key, kept = identity(MESSAGES[topic], row), self._messages[topic]
                    kept[key] = row
                    if row.get("gone") and (topic not in ARCHIVED or row.get("passer_by")):
                        del kept[key]

    def _take_increments(self, kind: type[Rollup], increments: pl.DataFrame) -> None:
        times = increments["time"].to_numpy()
        dated = (times >= EARLIEST_REAL_TIME) & (times < LATEST_REAL_TIME)
        self._dated.add(times[dated])
        self._undated.add(times[~dated])
        wanted = [name for name in schema(kind) if name in increments]
        self._rollups[kind].append(increments[wanted])
        self._room[kind] -= len(increments)
        if self._room[kind] < 0:
            self._merge(kind)

    def _merge(self, kind: type[Rollup]) -> None:
        """Rows before the span stay apart from those in it, and rows after it go."""
        if not self._rollups[kind]:
            return
        span = Span.of(self, self._since, self._until)
        rows = pl.concat(self._rollups[kind], how="diagonal_relaxed")
        wanted = -inf if self._until is None else span.earlier(1)
        self._rollups[kind] = [
            merge(kind, [rows.filter(pl.col("time").is_between(*ends, closed="left"))], span.period)
            for ends in ((wanted, span.since), (span.since, span.until))
        ]
        self._room[kind] = max(ROWS_BETWEEN_MERGES, sum(map(len, self._rollups[kind])))


def process(
    inputs: Iterable[tuple[str, pl.DataFrame]],
    jobs: Mapping[str, Job],
    settings: SiteSettings,
    history: RecordedHistory,
    remark: Callable[[str], None],
    moves: Moves | None = None,
) -> None:
    """Run the `JOBS` over checked inputs, each a kind and its frame, and fill `history`."""
    processors = {name: jobs[name].build(settings) for name in JOBS}
    parse = jobs["alerts"].load()

    def take(outputs: Outputs) -> None:
        history.take(outputs)
        if "rejected" in outputs:
            for reason in outputs["rejected"]["reason"].unique(maintain_order=True):
                remark(f"left out some rows: {reason}")
        if (told := outputs.get(Transition.topic)) is not None:
            payloads = [to_json(row, inf_nan_mode="null") for row in told.iter_rows(named=True)]
            parsed = parse(Transition.topic, payloads, told["time"].to_list())
            for _, reason in parsed.rejected:
                remark(f"left out an incident: {reason}")
            take(processors["alerts"].process(Transition.topic, parsed.rows))

    for kind, frame in inputs:
        # The alerts job goes first, so that it knows the names in the transitions that follow.
        for name in reversed(JOBS):
            if kind in (*jobs[name].inputs, *jobs[name].borrowed):
                take(processors[name].process(kind, frame))
        for outputs in moves.take(kind, frame) if moves else ():
            take(outputs)
    for outputs in moves.finish(remark) if moves else ():
        take(outputs)
    for processor in processors.values():
        take(processor.tick(0.0))
        while states := processor.changes(0.0):
            take(states)
