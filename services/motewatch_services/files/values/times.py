"""A column of times as Unix seconds, be they dates, times of day or numbers."""

import polars as pl

from motewatch.messages.columns.rules import in_seconds
from motewatch.messages.moments import MILLISECONDS_FROM
from motewatch_services.files.dialect import Dates
from motewatch_services.files.report import Report
from motewatch_services.files.values import units
from motewatch_services.files.values.dates import WrittenDates
from motewatch_services.files.values.numbers import SAMPLED_ROWS, Numbers

DAY = 86_400
# Spreadsheets count days from 30 December 1899.
SERIAL_EPOCH = 25_569
SERIAL_2000_TO_2050 = (36_526, 54_789)
_SERIAL_ERROR = 0.01
"""Seconds by which a spreadsheet's fraction of a day may miss the whole second that it means."""

# 20260309143000, with or without its seconds. As a Unix time it would be in 2612, or in 1976.
_DIGITS_ONLY = r"^20\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3])([0-5]\d){1,2}(\.0)?$"
_TIME_OF_DAY = r"^\s*\d\d?:[\d:.,]+ ?([aApP][mM])?\s*$"
_MIDNIGHT_STEP = -20 * 3600
"""A time of day that goes back by more seconds than this has passed midnight."""


class Times:
    """Reads one file's times."""

    def __init__(
        self, numbers: Numbers, report: Report, dates: Dates | None, usual: Dates | None = None
    ) -> None:
        """`dates` is what the user has said, and `usual` the order of the tool that wrote them."""
        self._numbers, self._report = numbers, report
        self._written = WrittenDates(report, None if dates == "serial" else dates, usual)
        self._serial = None if dates is None else dates == "serial"
        """Whether numbers are a spreadsheet's days; None until that is known."""
        self._seconds_per_unit: float | None = None
        self._last_time_of_day: float | None = None
        self._midnights = 0

    def follow_header(self, qualifier: str) -> None:
        """Take up what the column's name says after it, as in `Time (ms)` or `Time, GMT+01:00`."""
        self._seconds_per_unit = units.ratio(qualifier.lower(), "s")
        self._numbers.units["time"] = qualifier.lower() if self._seconds_per_unit else "s"
        if not self._seconds_per_unit:
            self._written.follow_header(qualifier)

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is no time."""
        if cells.dtype in (pl.Datetime, pl.Date):
            return in_seconds(cells.dt.epoch("us"), 10**6)
        if not self._seconds_per_unit and _are_dates_in_digits(cells):
            digits = cells.cast(pl.String).str.strip_suffix(".0").str.pad_end(14, "0")
            cells = digits.str.replace(r"^(\d{8})(\d\d)(\d\d)", "$1 $2:$3:")
        if cells.dtype != pl.String or cells.cast(float, strict=False).count() == cells.count():
            return self._counted(cells)
        written = self._written.read(cells)
        if written.count() and cells.filter(written.is_not_null()).str.contains(_TIME_OF_DAY).all():
            written = self._past_midnight(written)
        return written.fill_null(self._counted(cells.set(written.is_not_null(), None)))

    def _past_midnight(self, times: pl.Series) -> pl.Series:
        """Times of day that count on through the night: after 23:50, 00:10 is the next day's."""
        known = times.forward_fill()
        before = known.shift(fill_value=self._last_time_of_day)
        midnights = self._midnights + (known - before < _MIDNIGHT_STEP).fill_null(False).cum_sum()
        self._last_time_of_day, self._midnights = known[-1], midnights[-1]
        if self._midnights:
            self._report.note("the times have no date, and are taken to go on past midnight")
        return times + DAY * midnights.cast(float)

    def _counted(self, cells: pl.Series) -> pl.Series:
        """Times that are numbers: in the header's unit, a spreadsheet's days, or Unix time."""
        values = self._numbers.read(cells)
        if self._seconds_per_unit not in (None, 1):
            return (values * self._seconds_per_unit).round(6)
        if self._serial is None and values.count():
            self._serial = self._are_days(values.drop_nulls())
        if self._serial:
            return ((values - SERIAL_EPOCH) * DAY).round(3)
        # Micro- and nanoseconds become milliseconds, which the rules take from there.
        for _ in range(2):
            if (fine := values >= MILLISECONDS_FROM * 1000).any():
                values = (values / 1000).zip_with(fine, values)
        return values

    def _are_days(self, values: pl.Series) -> bool:
        """Long fractions that all come to whole seconds of a day are no coincidence."""
        if not values.is_between(*SERIAL_2000_TO_2050).all() or (values == values.round(6)).all():
            return False
        if ((values * DAY - (values * DAY).round()).abs() < _SERIAL_ERROR).all():
            self._report.note("read time as a spreadsheet's count of days")
            return True
        self._report.note("read time as seconds; if it counts days, add --dates serial")
        return False


def _are_dates_in_digits(cells: pl.Series) -> bool:
    sample = cells.head(SAMPLED_ROWS).drop_nulls().cast(pl.String)
    return len(sample) > 0 and sample.str.contains(_DIGITS_ONLY).all()
