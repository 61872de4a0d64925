"""The one way in for files: any table or recording, as the checked frames that processors take."""

from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch_services.files import order
from motewatch_services.files.columns import doubts, guessing, header, layout, reshaping, shapes
from motewatch_services.files.columns.header import LINE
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
        self._per_anchor: dict[str, str] = {}
        """In a log with a column for each anchor, the anchor by the column's name."""
        self._measure = "range"
        """What those columns hold: `range` or `rssi`."""

    def cells(self) -> Iterator[pl.DataFrame]:
        """The rows under our names for the columns."""
        if not isinstance(self.content, Table):
            raise Refusal(f"{self.report.name} is a recording of messages, not a table")
        chunks: Iterator[pl.DataFrame] = (chunk for chunk in self.content.chunks if chunk.height)
        if self.kind == "packets":
            chunks = (documents.row_per_receiver(chunk, self.report) for chunk in chunks)
        if (first := next(chunks, None)) is None:
            raise self.report.refusal("has no usable rows")
        export = layout.export_of(first.columns)
        first = reshaping.below_units(first, export) if export.rows_under_header else first
        if self.kind in ("packets", "ranges") and {"_field", "_value"} <= {*first.columns}:
            first = reshaping.field_per_column(chain([first], chunks), export)
        try:
            self._understand(first)
        except Refusal as refusal:
            cause = str(refusal).removeprefix(f"{self.report.name}: ")
            raise Refusal(f"{self.report.name}: {cause}") from None
        for chunk in chain([first], chunks):
            cells = reshaping.without_footer(self.layout.renamed(chunk), self.report)
            texts = (*self.rows.texts, *self.layout.bookkeeping)
            self.numbers.learn(cells.drop(texts, strict=False), self.content.delimiter)
            yield self._row_per_anchor(cells) if self._per_anchor else cells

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

    def _understand(self, first: pl.DataFrame) -> None:
        """Settle what the table holds, and what each column is, or say why that cannot be done."""
        if self._strict:
            self._require_named(first)
        self.kind = self.kind or guessing.kind_of(first, self.dialect, self.numbers)
        self.layout = layout.Layout(first, self.kind, self.dialect)
        if self.kind == "ranges" and not {"dst", "range"} & self.layout.theirs.keys():
            self._find_anchor_columns(self.layout.renamed(first))
        if self.kind in ("packets", "ranges") and not self._per_anchor:
            self.layout.take_signals(first)
        cells = self.layout.renamed(first)
        columns = [*cells.drop(LINE).columns, *(("dst", self._measure) if self._per_anchor else ())]
        shapes.require(self.kind, columns)
        self.rows = RowReader(
            self.kind, columns, self.layout, self.dialect, self.numbers, self.report
        )
        self.rows.live = self.live

        placed = {*self.layout.theirs, *self.layout.bookkeeping, *self._per_anchor, "node"}
        others = [name for name in cells.drop(LINE).columns if name not in placed]
        lacking = [name for name in shapes.WORTH_HAVING.get(self.kind, ()) if name not in columns]
        if self.kind == "readings" and "value" in map(header.key, others):
            lacking.append("name")
        if not self.layout.export.kind:  # Otherwise every column is known.
            doubts.check(cells, lacking, others, denied=self.dialect.columns)
        self._describe(cells, others, lacking)

    def _require_named(self, first: pl.DataFrame) -> None:
        """Refuse a table that lacks a column which `--column` or `--by` names."""
        given = first.drop(LINE).columns
        # Only a training file has labels.
        named = [yours for ours, yours in self.dialect.columns.items() if yours and ours != "label"]
        for name in (*named, *self.dialect.by):
            if header.key(self.dialect.columns.get(name) or name) not in map(header.key, given):
                raise Refusal(f"no column {name} among {', '.join(given):.200}")

    def _describe(self, cells: pl.DataFrame, others: list[str], lacking: list[str]) -> None:
        """Tell the user how each column was read. `others` are those with no name of ours."""
        others_are_values = self.kind == "features" or INPUTS[self.kind].long
        values = list(self._per_anchor) or (others if others_are_values else [])
        unused = [n for n in (*others, *self.layout.bookkeeping) if n not in values and n in cells]
        lists = {
            "columns": self.layout.described(),
            f"{self._measure} to" if self._per_anchor else "values": values,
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
        names = [column.name for column in others if not holds_text(column)]
        if self.anchors is None:
            names = list(filter(reshaping.names_an_anchor, names)) or names
        self._per_anchor = reshaping.anchor_columns(names, self.anchors)
        self.numbers.learn(others, None)
        values = [self.numbers.read(others[name]) for name in self._per_anchor]
        # A range is at least 0, or -1 for none, so lower numbers are dBm.
        like_dbm = sum((column < -1).sum() for column in values)
        if like_dbm > sum((column > 0).sum() for column in values):
            self._measure = "rssi"

    def _row_per_anchor(self, cells: pl.DataFrame) -> pl.DataFrame:
        read = self.rows.metres if self._measure == "range" else self.rows.measure
        named = self._per_anchor.items()
        measured = [(anchor, read(cells, name)) for name, anchor in named if name in cells]
        if not measured:
            return cells.clear()
        return reshaping.row_per_anchor(cells, measured, self._measure)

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
