"""Times as people write them, as Unix seconds. A time with no zone is UTC."""

from dataclasses import dataclass

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.rules import MILLISECONDS_FROM, in_seconds
from motewatch_services.files.dialect import Dates
from motewatch_services.files.numbers import Numbers
from motewatch_services.files.report import Report

DAY = 86_400
# Spreadsheets count days from 30 December 1899.
SERIAL_EPOCH = 25_569
SERIAL_2000_TO_2050 = (36_526, 54_789)

_CLOCKS = (
    " %H:%M:%S%.f%#z",
    " %H:%M:%S%.f",
    " %H:%M%#z",
    " %H:%M",
    " %I:%M:%S%.f %p",
    " %I:%M %p",
    "",
)
_DAYS = ("%Y-%m-%d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y")
_YEAR_LAST = r"^(\d{1,2})[-/.](\d{1,2})[-/.](?:(19|20)?(\d\d))\b"
_TIDYING = (
    (r"(\d)(?:T|,? +)(\d{1,2}:)", "$1 $2"),
    (r"(:\d\d),(\d)", "$1.$2"),
    (r" ?(?:UTC|GMT)| ([-+]\d\d:?\d\d)$", "$1"),
    (r"^(\d{4})[/.](\d+)[/.]", "$1-$2-"),
    (r"^(\d+)-([A-Za-z]{3})-", "$1 $2 "),
    (r"^([A-Za-z]+ \d+),", "$1"),
    (r"^(\d{1,2}:)", "1970-01-01 $1"),
)


@dataclass
class Times:
    """Reads one file's times, and keeps to one order of day and month."""

    numbers: Numbers
    report: Report
    dates: Dates | None = None
    _guessed: bool = False
    _counting: bool = False

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is no time."""
        if cells.dtype in (pl.Datetime, pl.Date):
            return _seconds(cells)
        values = self._counted(self.numbers.read(cells))
        if cells.dtype == pl.String and values.null_count() > cells.null_count():
            values = values.fill_null(self._written(cells))
        return values

    def _counted(self, values: pl.Series) -> pl.Series:
        if self.dates is None and not self._counting and len(days := values.drop_nulls()):
            self._counting = True
            if days.is_between(*SERIAL_2000_TO_2050).all() and (days != days.round(6)).any():
                # Long fractions that all come to whole seconds of a day are no coincidence.
                if ((days * DAY - (days * DAY).round()).abs() < 0.01).all():
                    self.dates = "serial"
                    self.report.note("read time as a spreadsheet's count of days")
                else:
                    self.report.note("read time as seconds; if it counts days, add --dates serial")
        if self.dates == "serial":
            return ((values - SERIAL_EPOCH) * DAY).round(3)
        # Micro- and nanoseconds become milliseconds, which the rules take from there.
        for _ in range(2):
            if (fine := values >= MILLISECONDS_FROM * 1000).any():
                values = (values / 1000).zip_with(fine, values)
        return values

    def _written(self, cells: pl.Series) -> pl.Series:
        text = cells.str.replace_all(r"\s+", " ").str.strip_chars()
        for pattern, replacement in _TIDYING:
            text = text.str.replace(pattern, replacement)
        if not (unsure := text.str.contains(_YEAR_LAST)).any():
            return _parsed(text)

        def read_as(month_and_day: str) -> pl.Series:
            iso = text.str.replace(_YEAR_LAST, f"~$3~$4-{month_and_day}")
            return _parsed(iso.str.replace("^~~", "20").str.replace_all("~", ""))

        readings: dict[Dates, pl.Series] = {"dmy": read_as("$2-$1"), "mdy": read_as("$1-$2")}
        if self._guessed or self.dates not in readings:
            self._choose(readings, text.filter(unsure)[0])
        return readings["mdy" if self.dates == "mdy" else "dmy"]

    def _choose(self, readings: dict[Dates, pl.Series], example: str) -> None:
        """Take the order that gives more real dates, or else the one with fewer leaps."""
        american = example.upper().endswith("M")
        usual = self.dates or ("mdy" if american else "dmy")
        best = min(
            readings,
            key=lambda order: (
                readings[order].null_count(),
                round(readings[order].diff().abs().sum()),
                order != usual,
            ),
        )
        if self._guessed and best != self.dates:
            raise Refusal(
                f"{self.report.name}: {example} does not fit the dates above; add --dates {best}"
            )
        dmy, mdy = readings.values()
        if dmy.null_count() == mdy.null_count() and not self._guessed and not dmy.equals(mdy):
            first, other = ("day", "mdy") if best == "dmy" else ("month", "dmy")
            self.report.note(f"read {example} with the {first} first; if not, add --dates {other}")
        self.dates, self._guessed = best, True


def _parsed(text: pl.Series) -> pl.Series:
    values = pl.Series(text.name, dtype=pl.Float64).clear(len(text))
    for form in (day + clock for day in _DAYS for clock in _CLOCKS):
        if text.null_count() == len(text):
            break
        found = _seconds(text.str.to_datetime(form, time_unit="us", strict=False, cache=False))
        values, text = values.fill_null(found), text.set(found.is_not_null(), None)
    return values


def _seconds(moments: pl.Series) -> pl.Series:
    return in_seconds(moments.dt.epoch("us"), 10**6)
