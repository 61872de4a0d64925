"""Times as people write them, as Unix seconds. A time with no zone is UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.moments import MILLISECONDS_FROM
from motewatch.messages.rules import in_seconds
from motewatch_services.files.dialect import Dates
from motewatch_services.files.report import Report
from motewatch_services.files.values import units
from motewatch_services.files.values.numbers import SAMPLED_ROWS, Numbers

DAY = 86_400
# Spreadsheets count days from 30 December 1899.
SERIAL_EPOCH = 25_569
SERIAL_2000_TO_2050 = (36_526, 54_789)
_SERIAL_ERROR = 0.01
"""Seconds by which a spreadsheet's fraction of a day may miss the whole second that it means."""

# Its groups are all up to the hour, the minutes, the seconds, and all that follows them.
_MINUTES_AND_SECONDS = r"^(.*?\d):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?(.*)$"
_YEAR_LAST = r"^\s*(\d{1,2})[-/.](\d{1,2})[-/.]\d\d"
# dateutil would make a date of a lone word or number, such as "sat" or "12 h".
_LIKE_A_TIME = r"\d:\d\d|\d[-/.]\w+[-/.]\d|\d,? \d{4}|[A-Za-z]{3}\.? \d{4}|\d{8}T\d"
# 20260309143000, with or without its seconds. As a Unix time it would be in 2612, or in 1976.
_DIGITS_ONLY = r"^20\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3])([0-5]\d){1,2}(\.0)?$"
_TIME_OF_DAY = r"^\s*\d\d?:[\d:.,]+ ?([aApP][mM])?\s*$"
_MIDNIGHT_STEP = -20 * 3600
"""A time of day that goes back by more seconds than this has passed midnight."""
# Hours east of UTC. CST is also China's zone and IST is three countries', so they are left out.
_ZONES = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2},
    **{"EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EST": -5, "EDT": -4},
    **{"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
# How HOBO loggers name a zone that changes for the summer.
_SEASONAL = {
    **{"CET/CEST": "Europe/Berlin", "GMT/BST": "Europe/London", "EET/EEST": "Europe/Helsinki"},
    **{"EST/EDT": "America/New_York", "CST/CDT": "America/Chicago"},
    **{"MST/MDT": "America/Denver", "PST/PDT": "America/Los_Angeles"},
}


@dataclass
class Times:
    """Reads one file's times, and keeps to one order of day and month."""

    numbers: Numbers
    report: Report
    dates: Dates | None = None
    usual_dates: Dates | None = None
    """The order to take if the dates themselves leave it open."""
    _zone: tzinfo = UTC
    _seconds_per_unit: float | None = None
    _order_is_guessed: bool = False
    _seen_numbers: bool = False
    _last_time_of_day: float | None = None
    _midnights: int = 0

    def follow_header(self, qualifier: str) -> None:
        """Take up the unit or zone in the column's name, as in `Time (ms)` or `Time, GMT+01:00`."""
        unit = qualifier.lower()
        if order := re.search(r"^(dd?\Wmm?|mm?\Wdd?)\Wyy", unit):
            self.dates = self.dates or ("dmy" if order[1].startswith("d") else "mdy")
        self._seconds_per_unit = units.ratio(unit, "s")
        self.numbers.units["time"] = unit if self._seconds_per_unit else "s"
        if offset := re.search(r"(?i)(?:GMT|UTC|^) ?([-+])(\d\d?):?(\d\d)?$", qualifier):
            east = timedelta(hours=int(offset[2]) % 24, minutes=int(offset[3] or 0) % 60)
            self._zone = timezone(east if offset[1] == "+" else -east)
        elif qualifier and not self._seconds_per_unit and not re.search("(?i)yy|hh|iso", qualifier):
            self._zone = self._named_zone(qualifier)

    def _named_zone(self, name: str) -> tzinfo:
        if name.upper() in _ZONES:
            return timezone(timedelta(hours=_ZONES[name.upper()]))
        if (place := _SEASONAL.get(name, name)) in available_timezones():
            return ZoneInfo(place)
        self.report.note(f"{name} is not a known unit or time zone, so times are read as UTC")
        return UTC

    def _zone_in_cell(self, name: str | None, offset: int | None) -> tzinfo | None:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        return self._named_zone(name) if name else None

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is no time."""
        if cells.dtype in (pl.Datetime, pl.Date):
            return in_seconds(cells.dt.epoch("us"), 10**6)
        if not self._seconds_per_unit and _are_dates_in_digits(cells):
            digits = cells.cast(pl.String).str.strip_suffix(".0").str.pad_end(14, "0")
            cells = digits.str.replace(r"^(\d{8})(\d\d)(\d\d)", "$1 $2:$3:")
        if cells.dtype != pl.String or cells.cast(float, strict=False).count() == cells.count():
            return self._counted(cells)
        written = self._written(cells.set(~cells.str.contains(_LIKE_A_TIME).fill_null(False), None))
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
            self.report.note("the times have no date, and are taken to go on past midnight")
        return times + DAY * midnights.cast(float)

    def _counted(self, cells: pl.Series) -> pl.Series:
        """Times that are numbers: in the header's unit, a spreadsheet's days, or Unix time."""
        values = self.numbers.read(cells)
        if self._seconds_per_unit not in (None, 1):
            return (values * self._seconds_per_unit).round(6)
        if self.dates is None and not self._seen_numbers and len(days := values.drop_nulls()):
            self._seen_numbers = True
            if days.is_between(*SERIAL_2000_TO_2050).all() and (days != days.round(6)).any():
                # Long fractions that all come to whole seconds of a day are no coincidence.
                if ((days * DAY - (days * DAY).round()).abs() < _SERIAL_ERROR).all():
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
        """dateutil takes 20 s for a million cells, so it reads only each whole hour, once."""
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
        """Decide whether 03/09 has its day or its month first, unless the user has said.

        A number above 12 is the day. Failing that, the right order has smaller leaps in time.
        Failing that too, times with AM or PM are American, and so have the month first.
        """
        unsure = spellings.filter(spellings.str.contains(_YEAR_LAST))
        if unsure.is_empty() or (self.dates and not self._order_is_guessed):
            return
        first, second = unsure.str.extract_groups(_YEAR_LAST).struct.unnest().cast(pl.Int8)
        example = cells.filter(cells.str.contains(_YEAR_LAST))[0].strip()
        american = example.upper().endswith(("AM", "PM"))
        usual = self.dates or self.usual_dates or ("mdy" if american else "dmy")
        misfits: dict[Dates, int] = {"dmy": sum(second > 12), "mdy": sum(first > 12)}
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
        self.dates, self._order_is_guessed = best, True

    def _parsed(self, spellings: pl.Series, order: Dates | None) -> pl.Series:
        day_first = spellings.str.contains(_YEAR_LAST) & (order != "mdy")
        month = spellings.str.extract(_YEAR_LAST, 1 if order == "mdy" else 2)
        # dateutil would swap a 13th month with the day, and take GMT+1 to mean an hour west.
        spellings = spellings.str.replace(r"(?:GMT|UTC)([-+])", "$1")
        # JavaScript and Go write the zone's name after its offset, which dateutil refuses.
        spellings = spellings.str.replace(r"([-+]\d{4}) (\(.*\)|[A-Z]+)$", "$1")
        moments = pl.Series(list(map(self._moment, spellings, day_first)), dtype=pl.Float64)
        return moments.set((month.cast(pl.Int8, strict=False) > 12).fill_null(False), None)

    def _moment(self, text: str, day_first: bool) -> float | None:
        from dateutil.parser import parse

        try:
            moment: datetime = parse(
                text, default=datetime(1970, 1, 1), dayfirst=day_first, tzinfos=self._zone_in_cell
            )
            return moment.replace(tzinfo=moment.tzinfo or self._zone).timestamp()
        except (ValueError, ArithmeticError):
            return None


def _are_dates_in_digits(cells: pl.Series) -> bool:
    sample = cells.head(SAMPLED_ROWS).drop_nulls().cast(pl.String)
    return len(sample) > 0 and sample.str.contains(_DIGITS_ONLY).all()
