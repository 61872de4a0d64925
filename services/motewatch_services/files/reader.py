"""The one way in for files: any table or recording, as the checked frames that processors take."""

from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch_services.files import order
from motewatch_services.files.columns import (
    anchors,
    doubts,
    guessing,
    header,
    layout,
    reshaping,
    shapes,
)
from motewatch_services.files.columns.header import LINE, key
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.formats import documents, opening, text
from motewatch_services.files.formats.tables import Table
from motewatch_services.files.report import Report
from motewatch_services.files.values.cells import holds_text
from motewatch_services.files.values.numbers import Numbers
from motewatch_services.files.values.rows import RowReader

_LISTED_CHARACTERS = 120


class Reader:
    """One file, read once. A frame's `row` is the line number, and it keeps the `by` columns."""

    # These two are set once `cells` has given its first chunk.
    layout: layout.Layout
    rows: RowReader

    def __init__(
        self, path: Path, kind: str | None, dialect: Dialect, *, strict: bool = True
    ) -> None:
        """With no `kind`, the columns decide. `strict` insists on those that `dialect` names."""
        self.dialect, self._strict = dialect, strict
        self.report = Report("standard input" if path == text.STDIN else path.absolute().name)
        self.numbers = Numbers(self.report.name, dialect.decimal)
        self.content = opening.load(path, layout.expected(kind, dialect), dialect, self.report)
        self.recorded = not isinstance(self.content, Table)
        self.kind = kind or ""
        self.live = False
        """Whether rows are being published as a pipe delivers them."""
        self.anchors: Collection[str] | None = None
        """The anchors' names, by which to find a ranging log's column for each."""
        self._per_anchor = anchors.AnchorColumns({})

    def cells(self) -> Iterator[pl.DataFrame]:
        """The rows under our names for the columns."""
        if not isinstance(self.content, Table):
            raise Refusal(f"{self.report.name} is a recording of messages, not a table")
        chunks: Iterator[pl.DataFrame] = (chunk for chunk in self.content.chunks if chunk.height)
        if self.kind in ("", "packets", "readings"):
            asked = (*self.dialect.columns, *self.dialect.columns.values(), *self.dialect.by)
            chunks = (reshaping.with_time_from_parts(chunk, asked) for chunk in chunks)
        if self.kind in ("", "packets"):
            chunks = (documents.row_per_receiver(chunk, self.report) for chunk in chunks)
        if (first := next(chunks, None)) is None:
            raise self.report.refusal("has no usable rows")
        first, units = reshaping.below_units(first)
        if self.kind in ("packets", "ranges") and {"_field", "_value"} <= {*first.columns}:
            first = reshaping.field_per_column(chain([first], chunks))
        try:
            self._understand(first, units)
        except Refusal as refusal:
            cause = str(refusal).removeprefix(f"{self.report.name}: ")
            raise Refusal(f"{self.report.name}: {cause}") from None
        for chunk in chain([first], chunks):
            cells = reshaping.without_footer(self.layout.renamed(chunk), self.report)
            if self.kind == "packets":
                prefix = self.layout.export.counter_prefix
                cells = reshaping.counted_frames(cells, prefix, self.report)
            texts = (*self.rows.texts, *self.layout.bookkeeping)
            self.numbers.learn(cells.drop(texts, strict=False), self.content.delimiter)
            if self._per_anchor.anchors:
                in_metres = self._per_anchor.measure == "range"
                read = self.rows.metres if in_metres else self.rows.measure
                cells = self._per_anchor.as_rows(cells, read)
            yield cells

    def frames(self, *, sort: bool = True) -> Iterator[pl.DataFrame]:
        """The usable rows, chunk by chunk. With `sort`, in time order if the file needs that."""
        frames: Iterator[pl.DataFrame] = (self.rows.checked(cells) for cells in self.cells())
        frames = chain([next(frames)], frames)  # by then the kind and the columns are known
        self._expect_numbers()
        if self.kind == "packets" and "time" not in self.layout.theirs and not self.live:
            frames = order.by_counter(frames)
        yield from self.in_time(frames) if sort and not self.live else frames
        if not self.report.rows:
            raise self.report.refusal("has no usable rows")

    def in_time(self, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        sort = self.dialect.sort
        if sort is None and self.layout.export.by_series:
            sort = True
        return order.in_time(frames, sort, self.report)

    def _understand(self, first: pl.DataFrame, units: dict[str, str]) -> None:
        """Settle what the table holds, and what each column is, or say why that cannot be done."""
        if self._strict:
            self._require_named(first)
        self.kind = self.kind or guessing.kind_of(first, self.dialect, self.numbers)
        self.layout = layout.Layout(first, self.kind, self.dialect)
        self.layout.units = units
        if self.kind == "ranges" and not {"dst", "range"} & self.layout.theirs.keys():
            self._find_anchor_columns(self.layout.renamed(first))
        per_anchor = self._per_anchor.anchors
        if self.kind in ("packets", "ranges") and not per_anchor:
            self.layout.take_signals(first)
        cells = self.layout.renamed(first)
        columns = cells.drop(LINE).columns
        columns += ["dst", self._per_anchor.measure] if per_anchor else []
        shapes.require(self.kind, columns)
        self.rows = RowReader(
            self.kind, columns, self.layout, self.dialect, self.numbers, self.report
        )
        self.rows.live = self.live

        placed = {*self.layout.theirs, *self.layout.bookkeeping, *per_anchor, "node"}
        others = [name for name in cells.drop(LINE).columns if name not in placed]
        lacking = [name for name in shapes.WORTH_HAVING.get(self.kind, ()) if name not in columns]
        if self.kind == "readings" and header.is_data(first.drop(LINE).columns):
            raise Refusal("its first row holds numbers: add a line that names the columns")
        if self.kind == "readings" and "value" in map(key, others):
            lacking.append("name")
        # In a known tool's table, a column that looks like an id is a status.
        doubted = [name for name in lacking if name == "time" or not self.layout.export.kind]
        doubts.check(cells, doubted, others, denied=self.dialect.columns)
        self._describe(cells, others, lacking)

    def _require_named(self, first: pl.DataFrame) -> None:
        """Refuse a table that lacks a column which `--column` or `--by` names."""
        given = first.drop(LINE).columns
        # Only a training file has labels.
        named = [yours for ours, yours in self.dialect.columns.items() if yours and ours != "label"]
        for name in (*named, *self.dialect.by):
            if key(self.dialect.columns.get(name) or name) not in map(key, given):
                raise Refusal(f"no column {name} among {', '.join(given):.200}")

    def _describe(self, cells: pl.DataFrame, others: list[str], lacking: list[str]) -> None:
        """Tell the user how each column was read. `others` are those with no name of ours."""
        others_are_values = self.kind == "features" or INPUTS[self.kind].long
        per_anchor = list(self._per_anchor.anchors)
        values = per_anchor or (others if others_are_values else [])
        unused = [n for n in (*others, *self.layout.bookkeeping) if n not in values and n in cells]
        lists = {
            "columns": self.layout.described(),
            f"{self._per_anchor.measure} to" if per_anchor else "values": values,
            "not used": [name for name in unused if name not in self.layout.tags],
            "none for": [name for name in lacking if name != "name"],
        }
        parts = (f"{what}: {_listed(names)}" for what, names in lists.items() if names)
        self.report.read_as = f"{self.kind} in {self.layout.export.name} ({'; '.join(parts)})"
        counters = [name for name in unused if not holds_text(cells[name])]
        if "seq" in lacking and "seq" not in self.dialect.columns and counters:
            self.report.note(
                f"with no counter, loss is not counted; if it is among {_listed(counters)}, "
                "add --column seq=NAME"
            )

    def _find_anchor_columns(self, cells: pl.DataFrame) -> None:
        others = cells.drop(LINE, *self.layout.theirs, *self.layout.bookkeeping, strict=False)
        self.numbers.learn(others, None)
        measured = [self.numbers.read(column) for column in others if not holds_text(column)]
        self._per_anchor = anchors.find(measured, self.anchors)

    def _expect_numbers(self) -> None:
        """Let polars read our numeric columns as numbers from now on, which is quicker than text.

        That is safe only in a file with decimal points: in others, 1.234 may mean 1234.
        """
        if isinstance(self.content, Table) and self.numbers.decimal == "point":
            for name, given in self.layout.theirs.items():
                dtype = INPUTS[self.kind].columns.get(name)
                if dtype in (pl.Int64, pl.Float64) and name not in self.dialect.by:
                    self.content.types[given] = dtype()


def _listed(names: list[str]) -> str:
    text = ", ".join(names)
    return text if len(text) <= _LISTED_CHARACTERS else f"{text[:_LISTED_CHARACTERS]}…"
