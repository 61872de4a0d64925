"""Results as CSV, JSON Lines or Parquet, by the file's name."""

import errno
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Literal

import numpy as np
import polars as pl
from pydantic_core import to_json

from motewatch.errors import Refusal

_FORMATS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_STEPS = 10_000
"""Shares, such as a PRR, are given to four decimals."""


def format_of(path: Path | None) -> str:
    """The ending that decides the format. Standard output, and a name with none, take CSV."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
    if suffix == ".parquet" and _gzipped(path):
        raise Refusal("Parquet is compressed already: leave out .gz")
    if suffix and suffix not in _FORMATS:
        raise Refusal(f"cannot write {suffix} files: use {', '.join(_FORMATS)}")
    return suffix or ".csv"


def write(frames: Iterable[pl.DataFrame], path: Path | None) -> int:
    """Write frames of the same columns as they come, and return the number of rows.

    Only Parquet needs them all in memory at once.
    """
    form = format_of(path)
    packing: Literal["gzip", "uncompressed"] = "gzip" if _gzipped(path) else "uncompressed"
    frames = (frame.fill_nan(None) for frame in frames)
    rows = 0
    with created(path) as stream:
        if form == ".parquet":
            whole = pl.concat(map(_flat, frames), how="vertical_relaxed")
            # Given the stream, polars would report a full disk as a malformed file.
            whole.write_parquet(packed := io.BytesIO())
            stream.write(packed.getbuffer())
            return whole.height
        for at, frame in enumerate(frames):
            rows += frame.height
            if form in (".jsonl", ".ndjson"):
                _flat(frame, keep_nested=True).write_ndjson(stream, compression=packing)
            else:
                separator = "\t" if form == ".tsv" else ","
                pl.DataFrame(list(map(_shares_as_text, as_text(frame)))).write_csv(
                    stream, include_header=at == 0, separator=separator, compression=packing
                )
    return rows


def _gzipped(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".gz"


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame fit for CSV: nested values as JSON, and no text that a spreadsheet would run.

    >>> as_text(pl.DataFrame({"node": ["=1+1", "-3", "n7"]}))["node"].to_list()
    ["'=1+1", '-3', 'n7']
    """
    columns = [_defused(c) if c.dtype == pl.String else c for c in _flat(frame)]
    names = _defused(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame([column.rename(name) for column, name in zip(columns, names, strict=True)])


def _defused(cells: pl.Series) -> pl.Series:
    if not cells.unique().str.contains(_FORMULA).any():
        return cells
    risky = cells.str.contains(_FORMULA)
    number = cells.str.contains(r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$")
    return ("'" + cells).zip_with(risky & ~number, cells)


def _shares_as_text(cells: pl.Series) -> pl.Series:
    """A long column of shares as the same text that polars would write, but twice as fast.

    A share has few possible values, so its text is looked up. That saves a twentieth of the time
    of `analyze links`. Other columns stay as they are.
    """
    if cells.dtype != pl.Float64 or cells.count() < _STEPS or abs(cells[0] or 0) > 1:
        return cells
    values = cells.to_numpy()
    steps = np.rint(values * _STEPS)
    if np.count_nonzero((steps / _STEPS == values) & (abs(values) <= 1)) < cells.count():
        return cells
    places = pl.Series(steps + _STEPS, nan_to_null=True).cast(pl.UInt32)
    return _text_of_each_share()[places].rename(cells.name)


@cache
def _text_of_each_share() -> pl.Series:
    return pl.Series(np.arange(-_STEPS, _STEPS + 1) / _STEPS).cast(pl.String)


def _flat(frame: pl.DataFrame, *, keep_nested: bool = False) -> pl.DataFrame:
    for column in frame:
        if column.dtype == pl.Object or (column.dtype.is_nested() and not keep_nested):
            cells = [
                None if value is None else to_json(value).decode() for value in column.to_list()
            ]
            frame = frame.with_columns(pl.Series(column.name, cells, pl.String))
    return frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))


@contextmanager
def created(path: Path | None) -> Iterator[IO[bytes]]:
    """A file appears only once it is complete, so a failure leaves an earlier result as it was."""
    if path is None or path == Path("-"):
        try:
            yield sys.stdout.buffer
        except OSError as error:
            # `| head` is no failure. Typer tells it by the error's number, which polars drops.
            if os.strerror(errno.EPIPE) in str(error):
                raise OSError(errno.EPIPE, str(error)) from error
            raise Refusal(f"cannot write standard output: {error.strerror or error}") from error
        return
    special = path.exists() and not path.is_file()
    draft = path if special else path.resolve().with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as stream:
            yield stream
        if not special:
            draft.replace(path.resolve())
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if not special:
            draft.unlink(missing_ok=True)
