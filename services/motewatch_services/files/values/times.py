"""Times as people write them, as Unix seconds. A time with no zone is UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.rules import MILLISECONDS_FROM, in_seconds
from motewatch_services.files.dialect import Dates
from motewatch_services.files.report import Report
from motewatch_services.files.values.numbers import Numbers

DAY = 86_400
# Spreadsheets count days from 30 December 1899.
SERIAL_EPOCH = 25_569
SERIAL_2000_TO_2050 = (36_526, 54_789)

_MINUTES_AND_SECONDS = r"^(.*?\d):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?(.*)$"
_YEAR_LAST = r"^\s*(\d{1,2})[-/.](\d{1,2})[-/.]\d\d"
# The parser would make a date of a lone word or number, such as "sat" or "12 h".
LIKE_A_TIME = r"\d:\d\d|\d[-/.]\w+[-/.]\d|\d,? \d{4}|[A-Za-z]{3}\.? \d{4}|\d{8}T\d"


@dataclass
class Times:
    """Reads one file's times, and keeps to one order of day and month."""

    numbers: Numbers
    report: Report
    dates: Dates | None = None
    _order_is_ours: bool = False
    _seen_numbers: bool = False

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is no time."""
        if cells.dtype in (pl.Datetime, pl.Date):
            return in_seconds(cells.dt.epoch("us"), 10**6)
        if cells.dtype != pl.String:
            return self._counted(self.numbers.read(cells))
        if not cells.cast(pl.Float64, strict=False).has_nulls():
            return self._counted(self.numbers.read(cells))
        written = cells.str.contains(LIKE_A_TIME).fill_null(False)
        counted = self._counted(self.numbers.read(cells.set(written, None)))
        return counted.fill_null(self._written(cells.set(~written, None)))

    def _counted(self, values: pl.Series) -> pl.Series:
        if self.dates is None and not self._seen_numbers and len(days := values.drop_nulls()):
            self._seen_numbers = True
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
        """The parser is slow, so it reads each whole hour once, and the rest is added to that."""
        start, minutes, seconds, end = cells.str.extract_groups(
            _MINUTES_AND_SECONDS
        ).struct.unnest()
        hours = (start + ":00" + end).fill_null(cells)
        spellings = hours.drop_nulls().unique(maintain_order=True)
        self._settle_order(spellings, cells)
        values = hours.replace_strict(
            spellings, self._parsed(spellings, self.dates), default=None, return_dtype=pl.Float64
        )
        values += 60 * minutes.cast(pl.Float64, strict=False).fill_null(0)
        values += seconds.str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        return values.round(6).rename(cells.name)

    def _settle_order(self, spellings: pl.Series, cells: pl.Series) -> None:
        """A number above 12 is the day. Failing that, take the order with fewer leaps in time."""
        unsure = spellings.filter(spellings.str.contains(_YEAR_LAST))
        if unsure.is_empty() or (self.dates and not self._order_is_ours):
            return
        first, second = unsure.str.extract_groups(_YEAR_LAST).struct.unnest().cast(pl.Int8)
        example = cells.filter(cells.str.contains(_YEAR_LAST))[0].strip()
        usual = self.dates or ("mdy" if example.upper().endswith("M") else "dmy")
        misfits: dict[Dates, float] = {"dmy": (second > 12).sum(), "mdy": (first > 12).sum()}
        leaps = {order: self._parsed(unsure, order).diff().abs().sum() for order in misfits}
        best = min(misfits, key=lambda order: (misfits[order], leaps[order], order != usual))
        if self.dates and best != self.dates:
            raise Refusal(
                f"{self.report.name}: {example} does not fit the dates above; add --dates {best}"
            )
        if not self.dates and misfits["dmy"] == misfits["mdy"] and (first != second).any():
            leading, other = ("day", "mdy") if best == "dmy" else ("month", "dmy")
            self.report.note(
                f"read {example} with the {leading} first; if not, add --dates {other}"
            )
        self.dates, self._order_is_ours = best, True

    def _parsed(self, spellings: pl.Series, order: Dates | None) -> pl.Series:
        day_first = spellings.str.contains(_YEAR_LAST) & (order != "mdy")
        # The parser takes GMT+1 to mean an hour west, as POSIX does and no logger does.
        spellings = spellings.str.replace(r"(?:GMT|UTC)([-+])", "$1")
        return pl.Series(list(map(self._moment, spellings, day_first)), dtype=pl.Float64)

    def _moment(self, text: str, day_first: bool) -> float | None:
        from dateutil.parser import parse

        try:
            moment = parse(text, default=datetime(1970, 1, 1), dayfirst=day_first)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, ArithmeticError):
            return None
