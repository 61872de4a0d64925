"""The outliers job on a whole file's readings."""

import numpy as np
import polars as pl

from motewatch.outliers.detector import Detector
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import EVENT, KINDS, NORMAL

AT_ONCE = 50_000
"""Lines, so that the working arrays stay in the processor's cache."""


def analyze(
    readings: pl.DataFrame, settings: OutlierSettings, labels: pl.DataFrame | None = None
) -> pl.DataFrame:
    """`row, score, outlier, attribute, kind` for each row of a checked long frame, in row order.

    Readings are judged in order of time, each on the past alone, and a mark is taken just after
    the reading that it means. A row of a real event has that `kind`, and is no outlier.
    """
    detector = Detector(settings, bounded=False)
    readings = readings.with_columns(pl.col("time").fill_null(pl.col("row")))
    if not readings["time"].is_sorted():
        readings = readings.sort("time", maintain_order=True)
    marks = {} if labels is None else labels.drop_nulls("time").partition_by("time", as_dict=True)
    # Cuts fall between times, so they part no reading from its other values.
    times, parts, start = readings["time"].to_numpy(), [], 0
    for time in sorted({*times[AT_ONCE::AT_ONCE], *(time for (time,) in marks), np.inf}):
        end = int(times.searchsorted(time, "right"))
        parts.append(_worst(_judged(detector, readings[start:end])))
        if (time,) in marks:
            detector.mark(marks[time,])
        start = end
    return (
        pl.concat(parts)
        .sort("row")
        .select(
            "row",
            "score",
            outlier=pl.col("kind") > EVENT,
            attribute=pl.when(pl.col("kind") != NORMAL).then("name"),
            kind=pl.col("kind").replace_strict(dict(enumerate(KINDS)), return_dtype=pl.String),
        )
    )


def _judged(detector: Detector, readings: pl.DataFrame) -> pl.DataFrame:
    if not readings["row"].is_sorted():
        readings = readings.sort("time", "row", maintain_order=True)
    verdicts = detector.judge(readings)
    return readings.with_columns(score=verdicts.score, kind=verdicts.kind)


def _worst(lines: pl.DataFrame) -> pl.DataFrame:
    """Each row's gravest line: a fault, else an event; of equals, the one that scores highest."""
    ranked = lines["row", "name", "score", "kind"].sort(
        "row", pl.col("kind").clip(0, EVENT + 1), "score", maintain_order=True
    )
    return ranked.filter(pl.col("row").ne_missing(pl.col("row").shift(-1)))
