"""Every format of table, as chunks of named cells with their line numbers."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import from_json

from motewatch.errors import Refusal
from motewatch_services.files.columns import header
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.formats import delimited, text
from motewatch_services.files.report import Report
from motewatch_services.sources.fields import flatten

CHUNK_ROWS = 100_000
"""Of a Parquet file at a time: about as many as a block of text holds."""
_SIGNATURE_LENGTH = 32
_PREAMBLE_LENGTH = 10_000
"""A device may print this many characters as it starts, before its first line of JSON."""

Objects = list[tuple[int, dict[str, Any]]]


@dataclass(frozen=True)
class Table:
    """Cells are text, except where the format itself has types."""

    chunks: Iterator[pl.DataFrame]
    delimiter: str | None = None
    types: delimited.Types = field(default_factory=dict)
    """A reader may enter columns here that later chunks can give as numbers, which is quicker."""


@dataclass(frozen=True)
class Recording:
    """MQTT messages, with their line numbers."""

    chunks: Iterator[Objects]


def load(
    path: Path, expected: Collection[str], dialect: Dialect, report: Report
) -> Table | Recording:
    """Tell the format by the content, since a name may say nothing."""
    if path.is_file():
        with text.opened(path) as stream:
            magic = stream.read(4)
        if magic == b"PAR1":
            return Table(_parquet(path, report))
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return Table(_workbook(path, expected, dialect, report))
    blocks = text.blocks(path, dialect.encoding, report)
    first = next((block for block in blocks if not block.text.isspace()), None)
    if first is None:
        raise Refusal(f"{report.name} is empty")
    # Two NULs in a row, so early, are the mark of a binary format.
    if path.is_file() and "\0\0" in first.text[:_SIGNATURE_LENGTH]:
        raise Refusal(f"{report.name} is not CSV, JSON Lines, Parquet or a workbook")
    blocks = chain([first], blocks)
    if re.match(r"\s*\[\s*[{\]]", first.text):
        return _json(iter([_array(blocks, report)]))
    if re.search(r'(?m)^\s*\{\s*"', first.text[:_PREAMBLE_LENGTH]):
        return _json(_objects(block, report) for block in blocks)
    types: delimited.Types = {}
    delimiter, names, chunks = delimited.read(blocks, expected, types, report)
    return Table(_named(chunks, names, report), delimiter, types)


def _named(
    chunks: Iterable[pl.DataFrame], names: list[str | None], report: Report
) -> Iterator[pl.DataFrame]:
    if twice := [name for at, name in enumerate(names) if name and name in names[:at]]:
        raise Refusal(f"{report.name}: two columns are called {twice[0]!r}")
    columns = [pl.nth(at).alias(name) for at, name in enumerate(names) if name]
    return (chunk.select(*columns, LINE) for chunk in chunks)


def _parquet(path: Path, report: Report) -> Iterator[pl.DataFrame]:
    try:
        frame = pl.scan_parquet(path, glob=False)
        total = frame.select(pl.len()).collect().item()
        frame = frame.with_row_index(LINE, 1).drop("__index_level_0__", strict=False)
        for start in range(0, total, CHUNK_ROWS):
            report.done = start / total
            chunk = frame.slice(start, CHUNK_ROWS).collect().cast({LINE: pl.Int64})
            yield chunk.unnest(pl.selectors.struct(), separator=".").drop(pl.selectors.nested())
    except pl.exceptions.PolarsError as error:
        raise Refusal(f"cannot read {path}: {str(error).splitlines()[0]}") from error


def _workbook(
    path: Path, expected: Collection[str], dialect: Dialect, report: Report
) -> Iterator[pl.DataFrame]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        if dialect.sheet and dialect.sheet not in book.sheet_names:
            raise Refusal(
                f"{path} has no sheet {dialect.sheet!r}: only {', '.join(book.sheet_names)}"
            )
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in ([dialect.sheet] if dialect.sheet else book.sheet_names)
        }
    except fastexcel.FastExcelError as error:
        raise Refusal(f"cannot read {path}: {str(error).splitlines()[0]}") from error
    headers = {
        name: header.find(cells.head(header.SEARCHED_ROWS).rows(), expected)
        for name, cells in sheets.items()
        if cells.height
    }
    if not headers:
        raise Refusal(f"{report.name} is empty")
    name = max(headers, key=lambda name: headers[name][1])
    if len(headers) > 1:
        report.note(f"read the sheet {name!r}; choose another with --sheet")
    cells, (at, _) = sheets[name], headers[name]
    below = cells.with_columns(pl.int_range(1, cells.height + 1).alias(LINE))[at + 1 :]
    return _named([below], header.names(cells.row(at)), report)


def _objects(block: text.Block, report: Report) -> Objects:
    objects = []
    for line, content in block.lines():
        try:
            value = from_json(content.rstrip().removesuffix(","))
        except ValueError as error:
            report.skip(line, f"not JSON (got {str(error).partition(' at line')[0]})")
        else:
            objects += _dictionaries([(line, value)], report)
    return objects


def _array(blocks: Iterable[text.Block], report: Report) -> Objects:
    try:
        return _dictionaries(enumerate(from_json("".join(b.text for b in blocks)), 1), report)
    except ValueError as error:
        raise Refusal(f"{report.name}: not JSON: {error}") from error


def _dictionaries(values: Iterable[tuple[int, Any]], report: Report) -> Objects:
    objects = []
    for line, value in values:
        if isinstance(value, dict):
            objects.append((line, value))
        else:
            report.skip(line, "not a JSON object")
    return objects


def _json(chunks: Iterator[Objects]) -> Table | Recording:
    chunks = filter(None, chunks)
    if not (first := next(chunks, None)):
        return Table(iter([]))
    if any("topic" in row and "payload" in row for _, row in first[: header.SEARCHED_ROWS]):
        return Recording(chain([first], chunks))
    return Table(map(_columns, chain([first], chunks)))


def _columns(objects: Objects) -> pl.DataFrame:
    rows = [flatten(row) for _, row in objects]
    columns = [pl.Series(LINE, [line for line, _ in objects], pl.Int64)]
    for name in dict.fromkeys(chain.from_iterable(rows)):
        values = [row.get(name) for row in rows]
        cells = [value if value is None else str(value) for value in values]
        columns.append(pl.Series(name, cells, pl.String))
    return pl.DataFrame(columns)
