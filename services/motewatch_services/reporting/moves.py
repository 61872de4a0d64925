"""Finding the nodes that moved in a file, by the solves that a live worker would have made."""

from collections.abc import Callable, Iterator
from math import inf

import numpy as np
import polars as pl

from motewatch.positions.live.schedule import NEWS_SHARE
from motewatch.stream.processor import Outputs, Processor
from motewatch_services.runtime.job import Job
from motewatch_services.settings import Settings

SHORT_FILE = 3600.0
"""Seconds. The solves of a longer file would take far longer than all the rest of its report."""
DAY = 86_400.0
"""The most seconds that one batch of a file spans. Each is held back until its day is over."""
REFERENCES = ("anchors", "survey")


class Moves:
    """Runs the positions job in event time: on a `SHORT_FILE`, or on any file if `always`."""

    def __init__(self, job: Job, settings: Settings, site: str, always: bool) -> None:
        self._job, self._settings, self._always = job, settings.site(site), always
        self._held = [
            (kind, job.load()(kind, [payload], [0.0]).rows)
            for own, kind, payload in job.preload(settings)
            if own == site
        ]
        self._has_references, self._first, self._last = bool(self._held), inf, -inf
        self._processor: Processor | None = None

    def take(self, kind: str, frame: pl.DataFrame) -> Iterator[Outputs]:
        """Take the file's next batch of checked rows."""
        if kind not in (*self._job.inputs, *self._job.borrowed):
            return
        self._has_references |= kind in REFERENCES
        if len(times := _times(frame)):
            if self._always and times[0] // DAY > self._last // DAY:
                yield from self._solve_held()
            self._first, self._last = min(self._first, times[0]), max(self._last, times[-1])
        self._held.append((kind, frame))
        if self._too_long:
            self._held.clear()

    def finish(self, remark: Callable[[str], None]) -> Iterator[Outputs]:
        if self._too_long and self._has_references:
            remark("to find the nodes that moved in a file of over an hour, add --moves (slow)")
        elif self._always or self._has_references:
            yield from self._solve_held()

    @property
    def _too_long(self) -> bool:
        return self._last - self._first > SHORT_FILE and not self._always

    def _solve_held(self) -> Iterator[Outputs]:
        processor = self._processor = self._processor or self._job.build(self._settings)
        held, self._held = self._held, []
        cuts = _cuts(held, self._settings.positions.interval)
        turns: list[list[tuple[str, pl.DataFrame]]] = [[] for _ in range(len(cuts) + 1)]
        for kind, frame in held:
            turn = np.searchsorted(cuts, _times(frame), "right")
            numbers, starts = np.unique(turn if len(turn) else [0], return_index=True)
            for number, start, end in zip(numbers, starts, [*starts[1:], None], strict=True):
                turns[number].append((kind, frame[start:end]))
        for frames in turns:
            yield from (processor.process(kind, frame) for kind, frame in frames)
            yield processor.tick(0.0)
            while task := processor.task():
                yield processor.finish(task())


def _cuts(frames: list[tuple[str, pl.DataFrame]], interval: float) -> np.ndarray:
    """The times at which a solve may be due: after any range, and after enough new signals."""
    times = [_times(frame) for kind, frame in frames if kind in ("ranges", "scans")]
    if packets := [frame["src", "dst", "time"] for kind, frame in frames if kind == "packets"]:
        rows = pl.concat(packets)
        times.append(_times(rows)[:: int(NEWS_SHARE * rows["src", "dst"].n_unique()) + 1])
    cuts = np.concatenate([[], *times])
    return np.unique((cuts // interval + 1) * interval if interval else cuts)


def _times(frame: pl.DataFrame) -> np.ndarray:
    """Each row's time, or none at all for a kind that has no times."""
    if "time" not in frame or not frame["time"].count():
        return np.zeros(0)
    return frame["time"].fill_null(strategy="forward").fill_null(strategy="backward").to_numpy()
