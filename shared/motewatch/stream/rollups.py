"""Merging rollups. The result does not depend on how they were grouped or merged before."""

from collections.abc import Iterable
from functools import cache

import polars as pl

from motewatch.messages.rollups import Merge, Rollup

LAST_TIME = "last_time"
"""A column of merged rollups: the time of the row that the `Last` fields were taken from."""


def merge(
    kind: type[Rollup], frames: Iterable[pl.DataFrame], period: int | None = None
) -> pl.DataFrame:
    """One row for each key and `period` of so many seconds; without a period, one for each key.

    `frames` hold increments, or the results of earlier merges. Rows come in no particular order.

    >>> from motewatch.messages.rollups import ReadingRollup
    >>> rows = {"node": "n7", "attribute": "co2", "time": [50.0, 70.0, 10.0], "count": 1}
    >>> increments = pl.DataFrame(rows | {"value": [410, 420, 400]})
    >>> merge(ReadingRollup, [increments], 60).sort("time")["time", "count", "value"].rows()
    [(50.0, 2, 410.0), (70.0, 1, 420.0)]
    """
    groups = [pl.col(name) for name in kind.keys]
    if period:
        groups.append((pl.col("time") // period).alias("period"))
    rows = _complete(kind, frames)
    if Merge.LAST in kind.merges().values():
        rows = rows.sort(LAST_TIME, maintain_order=True)
    return rows.group_by(groups).agg(_aggregates(kind)).select(schema(kind).names()).collect()


def _complete(kind: type[Rollup], frames: Iterable[pl.DataFrame]) -> pl.LazyFrame:
    """The rows of all `frames` with the columns of `schema`, and null in place of NaN."""
    rows = pl.concat([no_rows(kind), *frames], how="diagonal_relaxed").lazy()
    lasts = [pl.col(name) for name, rule in kind.merges().items() if rule is Merge.LAST]
    has_last = pl.any_horizontal(False, *(column.is_not_null() for column in lasts))
    return (
        rows.with_columns(pl.col(pl.Float64).fill_nan(None))
        .select(pl.col(name).cast(dtype) for name, dtype in schema(kind).items())
        .with_columns(pl.col(LAST_TIME).fill_null(pl.when(has_last).then("time")))
    )


@cache
def schema(kind: type[Rollup]) -> pl.Schema:
    """The columns of merged rollups."""
    columns: dict[str, type[pl.DataType]] = dict.fromkeys(kind.keys, pl.String)
    columns |= {"time": pl.Float64, LAST_TIME: pl.Float64}
    for name, rule in kind.merges().items():
        columns[name] = pl.Int64 if rule is Merge.COUNT else pl.Float64
    return pl.Schema(columns)


@cache
def no_rows(kind: type[Rollup]) -> pl.DataFrame:
    return schema(kind).to_frame()


@cache
def _aggregates(kind: type[Rollup]) -> list[pl.Expr]:
    aggregates = [pl.col("time").max(), pl.col(LAST_TIME).max()]
    for name, rule in kind.merges().items():
        column = pl.col(name)
        match rule:
            case Merge.COUNT | Merge.SUM:
                aggregates.append(pl.when(column.count() > 0).then(column.sum()))
            case Merge.LEAST:
                aggregates.append(column.min())
            case Merge.MOST:
                aggregates.append(column.max())
            case Merge.LAST:
                aggregates.append(column.last())
    return aggregates
