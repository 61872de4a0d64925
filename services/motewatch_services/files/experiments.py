"""Keeping experiments apart: `--by run` analyses each run as if it were a file of its own."""

from collections.abc import Callable, Iterable, Iterator

import polars as pl

from motewatch.errors import Refusal

PREFIX = "\0by "
"""Marks the columns that say which experiment a row is from, under names that no file uses."""


def keys(frame: pl.DataFrame) -> list[str]:
    return [name for name in frame.columns if name.startswith(PREFIX)]


def each(
    analyze: Callable[..., pl.DataFrame | Iterable[pl.DataFrame]],
    rows: pl.DataFrame,
    *others: pl.DataFrame,
) -> Iterator[pl.DataFrame]:
    """The results for each experiment in `rows`, after the columns that name it.

    The `others`, such as anchors, are split by those of the columns that they have too.
    """
    parts = rows.partition_by(keys(rows), maintain_order=True) if keys(rows) else [rows]
    for part in parts:
        key = part.select(keys(rows)).row(0, named=True) if keys(rows) else {}
        names = {name.removeprefix(PREFIX): value for name, value in key.items()}
        try:
            found = analyze(*(_rows_of_experiment(frame, key) for frame in (part, *others)))
            for frame in [found] if isinstance(found, pl.DataFrame) else found:
                named = {n: pl.lit(v, pl.String) for n, v in names.items() if n not in frame}
                yield frame.with_columns(**named).select(*map(pl.selectors.by_name, named), *frame)
        except Refusal as refusal:
            where = "".join(f"{name} {value}: " for name, value in names.items())
            raise Refusal(f"{where}{refusal}") from None


def _rows_of_experiment(frame: pl.DataFrame, key: dict[str, str | None]) -> pl.DataFrame:
    for name in keys(frame):
        if name in key:
            frame = frame.filter(frame[name].eq_missing(key[name]))
    return frame.drop(keys(frame))
