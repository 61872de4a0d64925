"""The points of a chart, from one link's or node's rollups. Silence is a point of its own."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from motewatch.messages.rollups import LinkRollup, NodeRollup, PositionRollup, ReadingRollup, Rollup
from motewatch.stream.rollups import merge

Point = dict[str, Any]

MINUTE, HOUR, DAY = 60, 3600, 86_400
PERIODS = (
    *(2, 4, 10, 20, 30),
    *(MINUTE * n for n in (1, 2, 5, 10, 15, 30)),
    *(HOUR * n for n in (1, 2, 3, 6, 12)),
    *(DAY * 2**n for n in range(17)),
)
"""The lengths to choose from. The last holds any history."""
FEWEST_POINTS = 0.25
"""As a share of those asked for."""
SILENT_AFTER, USUAL_QUANTILE = 4, 0.9
"""A pause is a silence if it is 4 times as long as 90 % of the pauses in the span. A lost frame or
two is then none, and nor is the ordinary quiet of a sensor that reports on change."""

_START = (pl.col("time") // pl.col("period") * pl.col("period")).alias("start")


def points(kind: type[Rollup], rows: pl.DataFrame, end: float, most: int) -> list[Point]:
    """At most `most` points, oldest first, in the shortest periods that allow it.

    `rows` are the stored `periods`. A node that was last heard long before `end` is silent since.
    """
    if rows.is_empty():
        return []
    longest_pause = SILENT_AFTER * _usual_pause(rows)
    # If the rows as they are stored are too many, they are made as long as the oldest, so that
    # their counts can be compared; but not so long that only a few points would be left.
    span = np.ptp(rows["time"].to_numpy())
    shortest = min(rows["period"].to_numpy().max(), span / (most * FEWEST_POINTS), HOUR)
    for period in 0, *(length for length in PERIODS if length >= shortest):
        rows = rows.with_columns(pl.col("period").clip(lower_bound=period))
        if period == PERIODS[-1] or rows.select("period", _START).n_unique() <= most:
            merged = _merged(kind, rows)
            found = [*_POINTS[kind](merged), *_silences(kind, merged, end, longest_pause)]
            if len(found) <= most:
                break
    return sorted(found, key=lambda point: point["time"])[:most]


def _merged(kind: type[Rollup], rows: pl.DataFrame) -> pl.DataFrame:
    """Oldest first, with each period's `start`. Old ones may be longer than the rest."""
    parts = (
        merge(kind, [part.drop("period")], period).with_columns(period=pl.lit(period, pl.Int64))
        for (period,), part in rows.partition_by("period", as_dict=True).items()
    )
    return pl.concat(parts).with_columns(_START).sort("time", *kind.keys)


def _heard(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the periods that hold only frames that never came."""
    if "received" not in rows.columns:
        return rows
    counts = [pl.col(name) for name in ("sent", "missed", "received", "frames") if name in rows]
    uncounted = pl.all_horizontal(column.is_null() for column in counts)
    return rows.filter(uncounted | (pl.sum_horizontal(counts[2:]) > 0))


def _usual_pause(rows: pl.DataFrame) -> float:
    """Between the periods in which anything was heard. It is infinite with nothing to go by."""
    latest = _heard(rows).group_by("period", _START).agg(pl.col("time").max())
    pauses = np.diff(latest["time"].sort().to_numpy())
    return float(np.quantile(pauses, USUAL_QUANTILE, method="lower")) if len(pauses) else np.inf


def _silences(
    kind: type[Rollup], merged: pl.DataFrame, end: float, longest_pause: float
) -> Iterator[Point]:
    """A point with no figures at the start of each long pause that spans a whole period."""
    heard = _heard(merged).group_by("start", "period").agg(pl.col("time").max()).sort("time")
    pauses = heard.with_columns(
        first=pl.col("start") + pl.col("period"), until=pl.col("start").shift(-1, fill_value=end)
    ).filter(
        pl.col("until") - pl.col("time") > longest_pause,
        pl.col("until") - pl.col("first") >= pl.col("period"),
    )
    if len(pauses):
        example = next(_POINTS[kind](merged.head(1)))
        blank: Point = {name: {} if isinstance(of, dict) else None for name, of in example.items()}
        for first, until in pauses["first", "until"].rows():
            yield blank | {"time": first, "start": first, "period": until - first, "silent": True}


def _mean(total: str, number: str) -> pl.Expr:
    return (pl.col(total) / pl.col(number)).round(6)


def _plain(
    *figures: str | pl.Expr, **derived: pl.Expr
) -> Callable[[pl.DataFrame], Iterator[Point]]:
    def points(merged: pl.DataFrame) -> Iterator[Point]:
        shown = merged.select("time", *figures, **derived, start="start", period="period")
        return shown.with_columns(silent=False).iter_rows(named=True)

    return points


def _readings(merged: pl.DataFrame) -> Iterator[Point]:
    """A point has all of a node's attributes: each figure is an object, by attribute."""
    names = "expected", "expected_low", "expected_high", "mean", "least", "most", "count"
    found: dict[tuple[float, int], Point] = {}
    for row in merged.with_columns(mean=_mean("sum", "count")).iter_rows(named=True):
        if (place := (row["start"], row["period"])) not in found:
            figures: Point = {name: {} for name in ("values", *names)}
            span = {"start": row["start"], "period": row["period"], "silent": False}
            found[place] = {"time": None, **figures, "outlier": False, **span}
        point = found[place]
        point["time"], point["outlier"] = row["time"], point["outlier"] or bool(row["flags"])
        for name, value in ("values", row["value"]), *((name, row[name]) for name in names):
            if value is not None:
                point[name][row["attribute"]] = value
    return iter(found.values())


def _fields(kind: type[Rollup]) -> list[str]:
    """All but the parts of a mean."""
    return [name for name in kind.merges() if not name.endswith(("_count", "_sum"))]


_MEANS = {signal: _mean(f"{signal}_sum", f"{signal}_count") for signal in ("rssi", "snr", "lqi")}
_POINTS: dict[type[Rollup], Callable[[pl.DataFrame], Iterator[Point]]] = {
    LinkRollup: _plain(*_fields(LinkRollup), **_MEANS),
    NodeRollup: _plain(*_fields(NodeRollup)),
    PositionRollup: _plain(*_fields(PositionRollup)),
    ReadingRollup: _readings,
}
