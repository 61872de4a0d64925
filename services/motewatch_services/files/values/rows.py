"""A table's cells, once they are under our names, as the checked frame of one kind of input."""

import time
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from motewatch.messages.columns import rules
from motewatch.messages.inputs import INPUTS
from motewatch_services.files import experiments
from motewatch_services.files.columns import shapes
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.columns.layout import LENGTHS, Layout
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.report import Report
from motewatch_services.files.values import units
from motewatch_services.files.values.cells import ids, misread, without_padding
from motewatch_services.files.values.numbers import Numbers
from motewatch_services.files.values.times import Times

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class RowReader:
    """Reads one table's rows, and reports those that are bad."""

    def __init__(
        self,
        kind: str,
        columns: Collection[str],
        layout: Layout,
        dialect: Dialect,
        numbers: Numbers,
        report: Report,
    ) -> None:
        self._kind, self._columns, self._layout = kind, columns, layout
        self._by, self._numbers, self._report = dialect.by, numbers, report
        self._times = Times(numbers, report, dialect.dates, layout.export.dates)
        self._times.follow_header(layout.unit("time"))
        self._latest_time: float | None = None
        self._fields = shapes.fields(kind)
        self._measures = INPUTS[kind].measures if kind in INPUTS else ()
        self.texts = [n for n in self._fields if INPUTS[kind].columns[n] is pl.String] + [*self._by]
        """The columns that are ids, however much they look like numbers."""
        self.live = False
        """Whether a row with no time takes the present one."""
        self.length_unit_given = False

    def checked(self, cells: pl.DataFrame) -> pl.DataFrame:
        """One chunk of cells as a checked frame."""
        spec = INPUTS[self._kind]
        # A row of empty cells is a scan that heard nothing; in other files it is padding.
        if self._kind != "scans":
            cells = without_padding(cells)
        fields = (self._field(cells, name) for name in self._fields)
        frame = pl.DataFrame([cells[LINE].rename("row"), *fields, *self.experiment(cells)])
        readable = self._readable(cells, frame)
        if not readable.all():
            cells, frame = cells.filter(readable), frame.filter(readable)
        frame = self._timed(frame)
        if spec.long:
            named = "name" in self._layout.theirs and "name" in cells
            frame = _line_per_value(
                frame, self.measured(cells), ids(cells["name"]) if named else None
            )
        frame = frame.select(*spec.schema, *experiments.keys(frame))
        frame, refused = rules.check(self._kind, frame)
        self._report.rows += cells.height - refused.height
        self._report.skip_all(refused)
        return frame

    def experiment(self, cells: pl.DataFrame) -> list[pl.Series]:
        """The columns that say which experiment each row is from."""
        return [
            ids(cells[name]).rename(experiments.PREFIX + name) for name in self._by if name in cells
        ]

    def measured(self, cells: pl.DataFrame) -> list[pl.Series]:
        """The attributes, access points or features among the cells, as numbers."""
        others = {LINE, "node", *self._layout.theirs, *self._layout.bookkeeping} - {"value"}
        columns = [self.measure(cells, name) for name in cells.columns if name not in others]
        if self._kind in ("scans", "survey"):
            return [column.rename(column.name.removeprefix("rssi.")) for column in columns]
        return columns

    def measure(self, cells: pl.DataFrame, name: str) -> pl.Series:
        """A cell that is no number is a missing value, and its row still counts."""
        values = self._numbers.read(cells[name])
        if (wrong := misread(cells[name], values)) is not None:
            # A long table's `value` may hold text in one series, and numbers in the next.
            if values.null_count() == len(values) and name != "value":
                self._report.note(f"{name} holds no numbers, and is not used")
            else:
                example = cells[name].filter(wrong)[0]
                reason = f"{name}: not a number, so left empty (got {example!r:.40})"
                self._report.mention(cells[LINE].filter(wrong).to_list(), reason)
        return values

    def metres(self, cells: pl.DataFrame, name: str) -> pl.Series:
        """Lengths, from the unit in the header or in each cell."""
        unit = self._layout.unit(name).lower()
        scale = units.ratio(unit, "m")
        self.length_unit_given |= bool(scale)
        self._numbers.units[name] = unit if scale else "m"
        is_place = name in ("x", "y", "z")  # A bad place costs its row, and is reported as such.
        values = self._numbers.read(cells[name]) if is_place else self.measure(cells, name)
        return (values * scale).round(9) if scale else values

    def _field(self, cells: pl.DataFrame, name: str) -> pl.Series:
        dtype = INPUTS[self._kind].columns[name]
        if name not in cells:
            stand_ins = {} if name in self._columns else shapes.STAND_INS.get(self._kind, {})
            stand_in = stand_ins.get(name)
            return pl.Series(name, [stand_in], dtype).new_from_index(0, cells.height)
        if name == "sf" and cells[name].dtype == pl.String:  # LoRaWAN writes SF9, or SF9BW125.
            cells = cells.with_columns(pl.col(name).str.replace(r"(?i)^\s*SF ?(\d+).*", "$1"))
        if dtype is pl.String:
            return ids(cells[name])
        if dtype is pl.Boolean:
            flags = ids(cells[name]).str.to_lowercase()
            return flags.replace_strict(_FLAGS, default=None, return_dtype=dtype)
        if dtype is pl.Int64:
            return self._numbers.read_whole(cells[name])
        if name in ("time", "until"):
            return self._times.read(cells[name])
        if name in LENGTHS:
            return self.metres(cells, name)
        return (
            self.measure(cells, name) if name in self._measures else self._numbers.read(cells[name])
        )

    def _readable(self, cells: pl.DataFrame, frame: pl.DataFrame) -> pl.Series:
        """The rows whose counter, time and place could be read; the others are reported."""
        readable = pl.repeat(True, cells.height, eager=True)
        for name in self._fields:
            if name not in cells or name in (*self._measures, *self.texts):
                continue
            if (wrong := misread(cells[name], frame[name])) is not None:
                what = {"seq": "a whole number", "time": "a time"}.get(name, "readable")
                reason = pl.format(
                    f"{name}: not {what} (got {{}})", pl.col(name).cast(pl.String).str.head(40)
                )
                self._report.skip_all(
                    cells.filter(wrong & readable).select(row=LINE, reason=reason)
                )
                readable &= ~wrong
        return readable

    def _timed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """An empty time is that of the row above. With no times at all, rows are 1 s apart."""
        if "time" not in frame or self._kind == "labels" or frame.is_empty():
            return frame
        times = frame["time"].forward_fill()
        if self._latest_time is not None and "time" in self._columns:
            times = times.fill_null(self._latest_time)
        times = times.backward_fill()
        if times.has_nulls():
            # Ranges with no times are one picture of a network, and none may age out of it.
            step = 1e-6 if self.live or self._kind == "ranges" else 1.0
            start = time.time() if self.live else self._latest_time or 0
            times = pl.Series("time", start + step * np.arange(1, frame.height + 1))
        self._latest_time = times[-1]
        return frame.with_columns(times)


def _line_per_value(
    frame: pl.DataFrame, measured: Sequence[pl.Series], value_names: pl.Series | None
) -> pl.DataFrame:
    """A line per value, and one with nulls for a row that has none.

    In a long table, `value_names` says what each row's `value` is.
    """
    values = np.column_stack([*(c.to_numpy() for c in measured), np.full(frame.height, np.nan)])
    present = ~np.isnan(values)
    present[:, -1] = ~present.any(axis=1)
    rows, columns = np.nonzero(present)
    names = pl.Series("name", [*(column.name for column in measured), None], pl.String)[columns]
    if value_names is not None:
        names = value_names[rows].fill_null("value").zip_with(names.eq_missing("value"), names)
    return frame[rows].with_columns(name=names, value=pl.Series(values[present], nan_to_null=True))
