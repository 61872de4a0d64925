"""Rows are taken as they come, unless the file is plainly not in the order of arrival."""

from collections.abc import Iterator
from itertools import chain

import polars as pl

from motewatch_services.files import experiments
from motewatch_services.files.report import Report

# Redeliveries and late frames put a few rows out of order in any log.
USUAL_DISORDER = 0.1
# Receivers stamp a frame a little differently, so a row may trail by a few of its link's steps.
TRAILING_STEPS = 5
SAMPLED_ROWS = 1000


def in_time(
    frames: Iterator[pl.DataFrame], sort: bool | None, report: Report
) -> Iterator[pl.DataFrame]:
    """Sort an export that has the newest row first, or one receiver's log after another's.

    Other files are left alone: sorting would shuffle the rows of a node whose clock was reset.
    """
    first = next(frames)
    frames = chain([first], frames)
    if "time" not in first or sort is False:
        yield from frames
    elif (backwards := _newest_first(first)) or sort or _log_after_log(first):
        if not sort:
            report.note("put the rows in time order")
        yield pl.concat(frames, how="diagonal").sort(
            "time", "row", descending=[False, backwards], maintain_order=True
        )
    else:
        above = first.clear()
        for frame in frames:
            if above.height and _log_after_log(pl.concat([above, frame.head(SAMPLED_ROWS)])):
                report.note("many rows are older than those above them; --sort puts them in order")
            above = frame.head(SAMPLED_ROWS)
            yield frame


def by_counter(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """With no times, and one receiver's log after another's, the counter is the clock."""
    first = next(frames)
    counter = (pl.col("seq") + 1.0).fill_null(pl.col("time")).alias("time")
    counted = _log_after_log(first.with_columns(counter))
    for frame in chain([first], frames):
        yield frame.with_columns(counter) if counted else frame


def _newest_first(frame: pl.DataFrame) -> bool:
    steps = frame["time"].diff()
    backwards, forwards = int((steps < 0).sum()), int((steps > 0).sum())
    return backwards > 1 and forwards < USUAL_DISORDER * backwards


def _log_after_log(frame: pl.DataFrame) -> bool:
    """Whether each link's rows are in order, while a sender's rows over all receivers are not."""
    if "dst" not in frame or frame["time"].is_sorted():
        return False
    return _behind(frame, "src") > USUAL_DISORDER > _behind(frame, "src", "dst")


def _behind(frame: pl.DataFrame, *keys: str) -> float:
    """The share of rows that are well before an earlier row with the same keys."""
    time, keys = pl.col("time"), (*keys, *experiments.keys(frame))
    step = time.diff().abs().median().over(*keys, "dst")
    trailing = time.cum_max().over(keys) - time > TRAILING_STEPS * step
    return frame.select(trailing.mean()).item() or 0.0
