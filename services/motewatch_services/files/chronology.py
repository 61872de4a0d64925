"""Several kinds of input as one sequence: in the file's order, or in the order of their times."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from motewatch.errors import Refusal

ORDER, WHEN = "\0order", "\0when"
"""A row's place among the rows of all kinds, and its time, under names that no file uses."""

Key = tuple[str | None, str]
"""A site (None for a table's rows or a real network's) and a kind of input."""
Batch = dict[Key, pl.DataFrame]
"""Checked frames, each with `WHEN`, and sorted by `ORDER`."""
Part = tuple[str | None, str, pl.DataFrame]
"""A site, a kind and a checked frame."""

# Within a period, the kinds that describe the network come before what was measured in it.
_FIRST = ("anchors", "survey", "away", "devices")
# The kinds whose order matters to the counting of frames.
_COUNTED = ("away", "devices", "packets")
_DEVICE_EVENTS = ("joined", "online", "muted", "retired")
# A sort holds about this many rows in memory. It plans its steps from a sample of the times.
ROWS_AT_ONCE = 100_000
SAMPLE_EVERY = 500


def interleaved(batches: Iterable[Batch], grain: float) -> Iterator[Part]:
    """Frames as large as can be, but of at most `grain` seconds. `row` counts on through them.

    A join, or any other event of a device, stays between the two packets that it came between.
    """
    rows = 0
    for batch in batches:
        batch = {key: frame for key, frame in batch.items() if frame.height}
        # Each frame is cut at these places in the order, and the pieces are sorted by their starts.
        periods, events = _period_starts(batch, grain), _events(batch)
        pieces = []
        for (site, kind), frame in batch.items():
            starts = np.union1d(periods, events) if kind in _COUNTED else periods
            bounds = [*np.searchsorted(frame[ORDER].to_numpy(), starts), frame.height]
            rank = _FIRST.index(kind) if kind in _FIRST else len(_FIRST)
            frame = frame.drop(ORDER, WHEN).with_columns(pl.col("row").rle_id().cast(pl.Int64))
            pieces += [
                (start, rank, site, kind, frame[begin:end])
                for start, (begin, end) in zip(starts, pairwise(bounds), strict=True)
                if begin < end
            ]
        for _, _, site, kind, piece in sorted(pieces, key=lambda piece: piece[:2]):
            numbers = piece["row"].to_numpy()
            yield site, kind, piece.replace_column(0, pl.Series("row", numbers - numbers[0] + rows))
            rows += int(numbers[-1] - numbers[0]) + 1


def _period_starts(batch: Batch, grain: float) -> list[float]:
    """The places in the order at which a new period of `grain` seconds begins."""
    if grain == inf or not batch:
        return [-inf]
    rows = pl.concat(frame.select(ORDER, WHEN) for frame in batch.values()).sort(ORDER)
    return [-inf, *rows.filter((pl.col(WHEN) // grain).diff() != 0)[ORDER].unique().sort()]


def _events(batch: Batch) -> list[float]:
    """The places in the order of the joins, other changes of state, and gaps in what we heard."""
    found: list[float] = []
    for (_, kind), frame in batch.items():
        if kind == "devices":
            frame = frame.filter(pl.any_horizontal(pl.col(_DEVICE_EVENTS).is_not_null()))
        if kind in ("devices", "away"):
            found += frame[ORDER].to_list()
    return found


@dataclass(frozen=True)
class _Spilled:
    """A frame that waits in a temporary file."""

    key: Key
    path: Path
    earliest: float
    latest: float


def by_time(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same rows in time order. They wait in temporary files, so any number of them fits."""
    try:
        with TemporaryDirectory(prefix="motewatch-") as folder:
            spilled: list[_Spilled] = []
            sample: list[float] = []
            for key, frame in (item for batch in batches for item in batch.items()):
                if frame.height:
                    times, path = np.sort(frame[WHEN].to_numpy()), Path(folder, str(len(spilled)))
                    frame.write_ipc(path)
                    spilled.append(_Spilled(key, path, times[0], times[-1]))
                    sample += times[::SAMPLE_EVERY].tolist()
            step = ROWS_AT_ONCE // SAMPLE_EVERY
            for since, until in pairwise([-inf, *np.unique(sorted(sample)[step::step]), inf]):
                yield _between(spilled, since, until)
    except OSError as error:
        raise Refusal(f"cannot use a temporary folder for sorting: {error}") from error


def _between(spilled: Iterable[_Spilled], since: float, until: float) -> Batch:
    found: dict[Key, list[pl.DataFrame]] = {}
    for part in spilled:
        if part.latest >= since and part.earliest < until:
            frame = pl.read_ipc(part.path.read_bytes())
            frame = frame.filter(pl.col(WHEN).is_between(since, until, "left"))
            found.setdefault(part.key, []).append(frame)
    return {
        key: pl.concat(frames)
        .sort(WHEN, maintain_order=True)
        .with_columns(pl.col(WHEN).alias(ORDER))
        for key, frames in found.items()
    }
