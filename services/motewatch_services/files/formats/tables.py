"""Tables as chunks of named cells with their line numbers; and Parquet and workbooks as such."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from motewatch.errors import Refusal
from motewatch_services.files.columns import header
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.report import Report

CHUNK_ROWS = 100_000
"""Of a table that is not text, at a time: about as many as a block of text holds."""

Types = dict[str, pl.DataType]


@dataclass(frozen=True)
class Table:
    """Cells are text, except where the format itself has types."""

    chunks: Iterator[pl.DataFrame]
    delimiter: str | None = None
    types: Types = field(default_factory=dict)
    """A reader may enter columns here that later chunks can give as numbers, which is quicker."""


def named(cells: pl.DataFrame, names: list[str | None], report: Report) -> pl.DataFrame:
    """Numbered columns under the header's names. Those with no name are left out."""
    if twice := [name for at, name in enumerate(names) if name and name in names[:at]]:
        raise Refusal(f"{report.name}: two columns are called {twice[0]!r}")
    columns = [pl.nth(at).alias(name) for at, name in enumerate(names) if name]
    return cells.select(*columns, LINE)


def parquet(path: Path, report: Report) -> Iterator[pl.DataFrame]:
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


def workbook(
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
    return iter([named(below, header.names(cells.row(at)), report)])
