"""Delimited text. `csv.Sniffer` tells the delimiter, and polars cuts the cells.

What is ours is finding the header, and telling by line which rows are bad.
"""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np
import polars as pl

from motewatch.errors import Refusal
from motewatch_services.files.columns import header
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.formats.tables import Types, named
from motewatch_services.files.formats.text import Block
from motewatch_services.files.report import Report

# In order of preference: a file with tabs or semicolons may well have commas in its numbers.
DELIMITERS = "\t;,|"
_SNIFFER = csv.Sniffer()
_SNIFFER.preferred = list(DELIMITERS)
_ONE_COLUMN = "\t"
"""A delimiter that leaves such a file's lines whole."""
# A pipe may deliver a title before its header. This many lines are waited for, and no more.
TITLE_LINES = 10
# InfluxDB describes each header in the lines above it.
_ANNOTATION = re.compile(r"(?m)^#(group|datatype|default)\b.*")


def read(
    blocks: Iterator[Block], expected: Collection[str], types: Types, report: Report
) -> tuple[str, list[str | None], Iterator[pl.DataFrame]]:
    """The delimiter, the header's names, and the rows under it.

    Cells are text, but for the columns in `types` until one of their cells is of another type.
    """
    first = next(blocks)
    while True:
        lines = first.text.split("\n", header.SEARCHED_ROWS)[:-1]
        delimiter = _delimiter(lines, expected)
        at, known = header.find([_split(line, delimiter) for line in lines], expected)
        if known or len(lines) >= TITLE_LINES or not (following := next(blocks, None)):
            break
        first = Block(first.line, first.text + following.text)
    *_, line, rest = first.text.split("\n", at + 1)
    below = chain([Block(first.line + at + 1, rest)], blocks)
    chunks = (
        named(_cells(block, delimiter, names, types, report), names, report)
        for names, block in _sections(line, below, delimiter)
        if block.text
    )
    return delimiter, header.names(_split(line, delimiter)), chunks


def _sections(
    heading: str, blocks: Iterator[Block], delimiter: str
) -> Iterator[tuple[list[str | None], Block]]:
    """Each block with the names above it. InfluxDB and joined files have many headers."""
    start = delimiter.join(heading.split(delimiter)[: header.TELLING_NAMES])
    repeated_header = re.compile(f"(?m)^({re.escape(start)}(?:{re.escape(delimiter)}.*)?)\n")
    has_names = not header.is_data(_split(heading, delimiter))
    for block in blocks:
        # Looking for the plain text first is far quicker than the patterns.
        if not has_names or (start not in block.text and "#" not in block.text):
            yield header.names(_split(heading, delimiter)), block
            continue
        line, pieces = block.line, [heading, *repeated_header.split(block.text)]
        for heading, text in zip(pieces[::2], pieces[1::2], strict=True):
            yield header.names(_split(heading, delimiter)), Block(line, _ANNOTATION.sub("", text))
            line += text.count("\n") + 1


def _delimiter(lines: list[str], expected: Collection[str]) -> str:
    """The sniffer is shown only the header or a row, since a title or a ragged row defeats it."""
    lines = [line.strip() for line in lines if line.strip()]
    at, known = header.find([re.split(f"[{DELIMITERS}]", line) for line in lines], expected)
    if not known and header.key(lines[0]) in expected:
        return _ONE_COLUMN  # Any commas in it mark decimals.
    try:
        return _SNIFFER.sniff(lines[at if known else len(lines) // 2], DELIMITERS).delimiter
    except csv.Error:
        # Names and dates hold spaces too, so those separate cells only if that shows more names.
        _, known_if_spaced = header.find([line.split() for line in lines], expected)
        return " " if known_if_spaced > known else _ONE_COLUMN


def _split(line: str, delimiter: str) -> list[str]:
    try:
        line = line.strip(" ")
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise Refusal(f"not a table of text: {error}") from error


def _cells(
    block: Block, delimiter: str, names: list[str | None], types: Types, report: Report
) -> pl.DataFrame:
    """The cells in numbered columns, and each row's line.

    A bad row is left empty, so that results given row by row stay in step with the file.
    """
    if delimiter == " ":  # Columns that are aligned with spaces have any number between them.
        block = block.replaced(r"(?m)^ +| +$|(?<= ) +", "")
    width = len(names)
    # One column more than the header has catches rows whose cells have shifted.
    schema = pl.Schema({str(at): pl.String for at in range(width + 1)})
    typed = {str(at): types[name] for at, name in enumerate(names) if name in types}
    cells = _parsed(block.data, delimiter, pl.Schema(schema | typed))
    if typed and cells.is_empty():
        types.clear()
        cells = _parsed(block.data, delimiter, schema)
    space_before_quote = '"' in block.text and f'{delimiter} "' in block.text
    if cells.height == block.height and not space_before_quote:
        cells = cells.hstack([pl.Series(LINE, np.arange(block.line, block.line + block.height))])
        if cells["1"].has_nulls():  # Polars makes a row of each blank line.
            cells = cells.filter(pl.Series(block.text.split("\n")[:-1]).str.contains("[^ ]"))
    else:
        rows = _records(block, delimiter, width + 1, report)
        cells = pl.DataFrame(list(rows), {**schema, LINE: pl.Int64}, orient="row")
    if cells[str(width)].count():
        shifted = cells[str(width)].str.strip_chars().fill_null("") != ""
        reason = pl.lit(f"more cells than the header's {width}")
        report.skip_all(cells.filter(shifted).select(row=LINE, reason=reason))
        cells = cells.with_columns(pl.when(~shifted).then(pl.exclude(LINE)).name.keep())
    cells.drop_in_place(str(width))
    return cells


def _parsed(data: bytes, delimiter: str, schema: pl.Schema) -> pl.DataFrame:
    """Empty if a cell is not of its type, or a quotation mark is out of place."""
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=delimiter,
            schema=schema,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.PolarsError:
        return pl.DataFrame()


def _records(
    block: Block, delimiter: str, width: int, report: Report
) -> Iterator[list[str | int | None]]:
    """Each row's cells and line, where polars cannot tell which line a row is from.

    That is so with line breaks inside quotes, and with a stray quote, which costs only its line.
    """
    lines = block.text.split("\n")
    start = 0
    while start < len(lines):
        rest = (lines[at] + "\n" for at in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            row = next(reader)
        except csv.Error:
            report.skip(block.line + start, "a quotation mark is out of place")
            yield [*[None] * width, block.line + start]
            start += 1
            continue
        if lines[start].strip(" "):
            padding = [None] * (width - len(row))
            yield [*(cell or None for cell in row[:width]), *padding, block.line + start]
        start += reader.line_num
