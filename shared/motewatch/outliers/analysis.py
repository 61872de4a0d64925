"""The outliers job on a whole file's readings."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.outliers.detector import Detector
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import EVENT, KINDS, NORMAL, Line
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records

AT_ONCE = 20_000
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
    if not (readings["time"].is_sorted() and readings["row"].is_sorted()):
        readings = readings.sort("time", "row", maintain_order=True)
    marks = {} if labels is None else labels.drop_nulls("time").partition_by("time", as_dict=True)
    # Cuts fall between times, so they part no reading from its other values.
    times, parts, start = readings["time"].to_numpy(), [], 0
    for time in sorted({*times[AT_ONCE::AT_ONCE], *(time for (time,) in marks), np.inf}):
        end = int(times.searchsorted(time, "right"))
        lines = detector.judge(readings[start:end])
        places = np.empty(len(lines), np.int64)
        places = places[: _find_gravest(lines, places)]
        verdicts = {field: lines[field][places] for field in ("row", "score", "kind")}
        parts.append(pl.DataFrame(verdicts | {"name": readings["name"][start:end][places]}))
        if (time,) in marks:
            detector.marks.take(marks[time,])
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


@jit()
def _find_gravest(lines: Records[Line], places: NDArray[np.int64]) -> int:
    """Put the place of each row's gravest line in `places`, and return the number of rows.

    A fault is graver than an event. Of equals, it is the one that scores highest.
    """
    rows = 0
    for at in range(len(lines)):
        line = lines[at]
        if at == 0 or line.row != lines[at - 1].row:
            places[rows], rows = at, rows + 1
        worst = lines[int(places[rows - 1])]
        if (min(line.kind, EVENT + 1), line.score) > (min(worst.kind, EVENT + 1), worst.score):
            places[rows - 1] = at
    return rows
