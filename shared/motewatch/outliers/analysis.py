"""The outliers job on a whole file's readings."""

import numpy as np
import polars as pl

from motewatch.outliers.detector import Detector
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import EVENT, KINDS, NORMAL


def analyze(
    readings: pl.DataFrame, settings: OutlierSettings, labels: pl.DataFrame | None = None
) -> pl.DataFrame:
    """`row, score, outlier, attribute, kind` for each row of a checked long frame, in row order.

    Readings are judged in order of time, each on the past alone, and a mark is taken just after
    the reading that it means. A row of a real event has that `kind`, and is no outlier.
    """
    detector = Detector(settings, bounded=False)
    readings = readings.with_columns(pl.col("time").fill_null(pl.col("row")))
    readings = readings.sort("time", "row", maintain_order=True)
    parts, start = [], 0
    if labels is not None:
        for (time,), marks in (
            labels.drop_nulls("time").sort("time").group_by("time", maintain_order=True)
        ):
            end = readings["time"].search_sorted(time, "right")
            parts.append(_judged(detector, readings[start:end]))
            detector.mark(marks)
            start = end
    lines = pl.concat([*parts, _judged(detector, readings[start:])])
    if not lines["fresh"].all():
        # A duplicate gets the verdict of the line that it repeats.
        same = "node", "name", "time", "value"
        lines = lines.with_columns(pl.col("score", "kind").first().over(same))
    worst = lines.sort("row", pl.col("kind").clip(0, EVENT + 1), "score")
    return worst.filter(pl.col("row").is_last_distinct()).select(
        "row",
        score=pl.col("score"),
        outlier=pl.col("kind") > EVENT,
        attribute=pl.when(pl.col("kind") != NORMAL).then("name"),
        kind=pl.col("kind").replace_strict(dict(enumerate(KINDS)), return_dtype=pl.String),
    )


def _judged(detector: Detector, readings: pl.DataFrame) -> pl.DataFrame:
    verdicts = detector.judge(readings)
    fresh = verdicts.lines.fresh | np.isnan(verdicts.lines.value)
    return readings.with_columns(score=verdicts.score, kind=verdicts.kind, fresh=fresh)
