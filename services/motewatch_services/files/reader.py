"""The one way in for files: any table or recording, as the checked frames that processors take."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from motewatch.errors import Refusal
from motewatch.messages import rules
from motewatch.messages.inputs import INPUTS
from motewatch_services.files import order
from motewatch_services.files.analysis import experiments
from motewatch_services.files.columns import header, shapes
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.formats import tables, text
from motewatch_services.files.report import Report
from motewatch_services.files.values import numbers
from motewatch_services.files.values.cells import ids, misread, without_padding
from motewatch_services.files.values.times import Times

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# WiFi and Bluetooth radios hear little outside this span, in dBm; surveys mark the rest.
_LIKE_RSSI, _NOT_HEARD = (-127, -10), 100
_GUESSED_FROM_ROWS = 100


class Reader:
    """One file, read once. A frame's `row` is the line number, and it keeps the `by` columns."""

    def __init__(
        self, path: Path, kind: str | None, dialect: Dialect, *, strict: bool = True
    ) -> None:
        """With no `kind`, the columns decide. `strict` insists on those that `dialect` names."""
        self.dialect, self._strict = dialect, strict
        self.report = Report("standard input" if path == text.STDIN else path.name)
        self.numbers = numbers.Numbers(self.report.name, dialect.decimal)
        self.times = Times(self.numbers, self.report, dialect.dates)
        # Of the synonyms only this marks a header: a title may well have a cell that says "Date".
        expected = (*shapes.known(kind), *dialect.columns.values(), *dialect.by, "timestamp")
        self.content = tables.load(path, set(map(header.plain, expected)), dialect, self.report)
        self.recorded = isinstance(self.content, tables.Recording)
        self.kind = kind or ""
        self.live = False
        """Whether rows are being published as a pipe delivers them."""
        self.columns: list[str] = []
        self._ours: dict[str, str] = {}
        self._latest_time: float | None = None

    def cells(self) -> Iterator[pl.DataFrame]:
        """The rows under our names for the columns."""
        if isinstance(self.content, tables.Recording):
            raise Refusal(f"{self.report.name} is a recording of messages, not a table")
        chunks = (chunk for chunk in self.content.chunks if chunk.height)
        if (first := next(chunks, None)) is None:
            raise self.nothing_usable()
        given = [name for name in first.columns if name != LINE]
        # Only a training file has labels.
        named = [yours for ours, yours in self.dialect.columns.items() if ours != "label"]
        for name in (*named, *self.dialect.by) * self._strict:
            if header.plain(self.dialect.columns.get(name, name)) not in map(header.plain, given):
                raise Refusal(f"{self.report.name}: no column {name} among {', '.join(given):.200}")
        self.kind = self.kind or self._guess(first)
        self.columns = self._renamed(first).drop(LINE).columns
        self._check_header()
        for chunk in chain([first], chunks):
            cells = self._renamed(chunk)
            self.numbers.learn(cells.drop(self._texts(), strict=False), self.content.delimiter)
            yield cells

    def frames(self) -> Iterator[pl.DataFrame]:
        """The usable rows, chunk by chunk, in time order if the file needs putting in it."""
        frames: Iterator[pl.DataFrame] = map(self.checked, self.cells())
        frames = chain([next(frames)], frames)  # by then the kind and the columns are known
        self._expect_numbers()
        if self.kind == "packets" and "time" not in self.columns and not self.live:
            frames = order.by_counter(frames)
        yield from frames if self.live else order.in_time(frames, self.dialect, self.report)
        if not self.report.rows:
            raise self.nothing_usable()

    def experiment(self, cells: pl.DataFrame) -> list[pl.Series]:
        """The columns that say which experiment each row is from."""
        given = (name for name in self.dialect.by if name in cells)
        return [ids(cells[name]).rename(experiments.PREFIX + name) for name in given]

    def nothing_usable(self) -> Refusal:
        flaw = self.report.first_flaw()
        return Refusal(f"{self.report.name} has no usable rows{f'; {flaw}' if flaw else ''}")

    def measured(self, cells: pl.DataFrame) -> list[pl.Series]:
        """The attributes, access points or features among the cells, as numbers."""
        others = {LINE, *shapes.known(self.kind), *self.dialect.by}
        columns = [self._measure(cells, name) for name in cells.columns if name not in others]
        return [
            column.rename(column.name.removeprefix("rssi."))
            if self.kind in ("scans", "survey")
            else column
            for column in columns
        ]

    def checked(self, cells: pl.DataFrame) -> pl.DataFrame:
        """One chunk of cells as a checked frame."""
        spec = INPUTS[self.kind]
        # A row of empty cells is a scan that heard nothing; in other files it is padding.
        if self.kind != "scans":
            cells = without_padding(cells)
        frame = pl.DataFrame(
            [cells[LINE].rename("row"), *(self._field(cells, n) for n in shapes.fields(self.kind))]
        )
        frame = frame.with_columns(self.experiment(cells))
        readable = self._readable(cells, frame)
        if not readable.all():
            cells, frame = cells.filter(readable), frame.filter(readable)
        frame = self._timed(frame)
        if spec.long:
            frame = _lengthened(frame, self.measured(cells))
        frame, refused = rules.check(
            self.kind, frame.select(*spec.schema, *experiments.keys(frame))
        )
        self.report.rows += cells.height - refused.height
        self.report.skip_all(refused)
        return frame

    def _expect_numbers(self) -> None:
        """With a decimal point, what parses as a number means the same as its text would."""
        if isinstance(self.content, tables.Table) and self.numbers.decimal == "point":
            for given, name in self._ours.items():
                dtype = INPUTS[self.kind].columns.get(name)
                if dtype in (pl.Int64, pl.Float64) and name not in self.dialect.by:
                    self.content.types[given] = dtype()

    def _texts(self) -> list[str]:
        columns = INPUTS[self.kind].columns if self.kind in INPUTS else {}
        return [*(n for n in shapes.fields(self.kind) if columns[n] is pl.String), *self.dialect.by]

    def _renamed(self, cells: pl.DataFrame) -> pl.DataFrame:
        names = header.renaming(cells.columns, shapes.known(self.kind or None), self.dialect)
        cells, self._ours = cells.rename(names), names
        day = next((name for name in cells.columns if header.plain(name) == "date"), None)
        if (
            day
            and "time" in cells
            and cells["time"].cast(pl.String).str.contains(r"^\s*\d\d?:").any()
        ):
            date = pl.col(day).cast(pl.String).str.strip_suffix(" 00:00:00")
            cells = cells.with_columns(time=pl.concat_str(date, "time", separator=" ")).drop(day)
        return cells

    def _guess(self, first: pl.DataFrame) -> str:
        cells = self._renamed(first.head(_GUESSED_FROM_ROWS))
        self.numbers.learn(cells, None)
        others = cells.drop(LINE, *shapes.known(None), strict=False)
        values = pl.concat(
            [pl.Series(dtype=pl.Float64), *map(self.numbers.read, others)]
        ).drop_nulls()
        heard = values.filter(values != _NOT_HEARD)
        # A freezer's temperatures look alike, but seldom come three to a row.
        like_rssi = others.width > 2 and len(heard) > 0 and heard.is_between(*_LIKE_RSSI).all()
        nested = any(name.startswith("rssi.") for name in others.columns)
        return shapes.guess(cells.drop(LINE).columns, like_rssi or nested)

    def _check_header(self) -> None:
        try:
            shapes.require(self.kind, self.columns)
        except Refusal as refusal:
            raise Refusal(f"{self.report.name}: {refusal}") from None
        lacking = [n for n in shapes.STAND_INS.get(self.kind, ()) if n not in self.columns]
        if self.kind == "packets":
            lacking += [name for name in ("seq", "time") if name not in self.columns]
        unused = [n for n in self.columns if n not in (*shapes.known(self.kind), *self.dialect.by)]
        if lacking and unused and self.kind != "scans":
            self.report.note(
                f"no column {', '.join(lacking)}; if {', '.join(unused):.100} "
                f"includes it, add --column {lacking[0]}=NAME"
            )

    def _field(self, cells: pl.DataFrame, name: str) -> pl.Series:
        dtype = INPUTS[self.kind].columns[name]
        if name not in cells:
            stand_in = (
                None if name in self.columns else shapes.STAND_INS.get(self.kind, {}).get(name)
            )
            return pl.Series(name, [stand_in], dtype).new_from_index(0, cells.height)
        if dtype is pl.String:
            return ids(cells[name])
        if dtype is pl.Boolean:
            return (
                ids(cells[name])
                .str.to_lowercase()
                .replace_strict(_FLAGS, default=None, return_dtype=dtype)
            )
        if dtype is pl.Int64:
            return self.numbers.read_whole(cells[name])
        if name in ("time", "until"):
            return self.times.read(cells[name])
        if name in (*rules.POSSIBLE, "range"):
            return self._measure(cells, name)
        return self.numbers.read(cells[name])

    def _measure(self, cells: pl.DataFrame, name: str) -> pl.Series:
        """A cell that is no number is a missing value, and its row still counts."""
        values = self.numbers.read(cells[name])
        if (wrong := misread(cells[name], values)) is not None:
            if values.null_count() == len(values):
                self.report.note(f"{name} holds no numbers, and is not used")
            else:
                example = cells[name].filter(wrong)[0]
                reason = f"{name}: not a number, so left empty (got {example!r:.40})"
                self.report.mention(cells[LINE].filter(wrong).to_list(), reason)
        return values

    def _readable(self, cells: pl.DataFrame, frame: pl.DataFrame) -> pl.Series:
        """The rows whose counter, time and place could be read; the others are reported."""
        readable = pl.repeat(True, cells.height, eager=True)
        for name in shapes.fields(self.kind):
            if name not in cells or name in (*rules.POSSIBLE, "range", *self._texts()):
                continue
            if (wrong := misread(cells[name], frame[name])) is not None:
                what = {"seq": "a whole number", "time": "a time"}.get(name, "readable")
                reason = pl.format(
                    f"{name}: not {what} (got {{}})", pl.col(name).cast(pl.String).str.head(40)
                )
                self.report.skip_all(cells.filter(wrong & readable).select(row=LINE, reason=reason))
                readable &= ~wrong
        return readable

    def _timed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A row with no time takes that of the row above; with none at all, a second more."""
        if "time" not in frame or self.kind == "labels" or frame.is_empty():
            return frame
        times = frame["time"].forward_fill()
        if self._latest_time is not None and "time" in self.columns:
            times = times.fill_null(self._latest_time)
        times = times.backward_fill()
        if times.has_nulls():
            # Ranges with no times are one picture of a network, and none may age out of it.
            step = 1e-6 if self.live or self.kind == "ranges" else 1.0
            start = time.time() if self.live else self._latest_time or 0
            times = pl.Series("time", start + step * np.arange(1, frame.height + 1))
        self._latest_time = times[-1]
        return frame.with_columns(times)


def _lengthened(frame: pl.DataFrame, measured: Sequence[pl.Series]) -> pl.DataFrame:
    """A line per value, and one with nulls for a row that has none."""
    values = np.column_stack([*(c.to_numpy() for c in measured), np.full(frame.height, np.nan)])
    present = ~np.isnan(values)
    present[:, -1] = ~present.any(axis=1)
    rows, columns = np.nonzero(present)
    names = pl.Series("name", [*(column.name for column in measured), None], pl.String)
    return frame[rows].with_columns(
        names.gather(columns), value=pl.Series(values[present], nan_to_null=True)
    )
