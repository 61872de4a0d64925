"""Dates and times of day that are written out, as Unix seconds. dateutil parses them.

What is ours is what it cannot know from one cell: the file's zone, and its order of day and month.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from motewatch.errors import Refusal
from motewatch_services.files.dialect import Dates
from motewatch_services.files.report import Report

# Its groups are all up to the hour, the minutes, the seconds, and all that follows them.
_MINUTES_AND_SECONDS = r"^(.*?\d):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?(.*)$"
_YEAR_LAST = r"^\s*(\d{1,2})[-/.](\d{1,2})[-/.]\d\d"
# dateutil would make a date of a lone word or number, such as "sat" or "12 h".
_LIKE_A_TIME = r"\d:\d\d|\d[-/.]\w+[-/.]\d|\d,? \d{4}|[A-Za-z]{3}\.? \d{4}|\d{8}T\d"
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
class WrittenDates:
    """Reads one file's dates, and keeps to one order of day and month."""

    report: Report
    order: Dates | None
    usual_order: Dates | None
    """The order to take if the dates themselves leave it open."""
    _zone: tzinfo = UTC
    _order_is_guessed: bool = False

    def follow_header(self, qualifier: str) -> None:
        """Take up the format or zone in a name such as `Time (DD/MM/YY)` or `Time, GMT+01:00`."""
        if order := re.match(r"(dd?\Wmm?|mm?\Wdd?)\Wyy", qualifier.lower()):
            self.order = self.order or ("dmy" if order[1].startswith("d") else "mdy")
        if offset := re.search(r"(?i)(?:GMT|UTC|^) ?([-+])(\d\d?):?(\d\d)?$", qualifier):
            east = timedelta(hours=int(offset[2]) % 24, minutes=int(offset[3] or 0) % 60)
            self._zone = timezone(east if offset[1] == "+" else -east)
        elif qualifier and not re.search("(?i)yy|hh|iso", qualifier):
            self._zone = self._named_zone(qualifier)

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is no date or time of day."""
        cells = cells.set(~cells.str.contains(_LIKE_A_TIME).fill_null(False), None)
        # dateutil takes 20 s for a million cells, so it reads only each whole hour, once.
        start, minutes, seconds, end = cells.str.extract_groups(
            _MINUTES_AND_SECONDS
        ).struct.unnest()
        hours = (start + ":00" + end).fill_null(cells)
        spellings = hours.drop_nulls().unique(maintain_order=True)
        self._settle_order(spellings, cells)
        values = hours.replace_strict(
            spellings, self._parsed(spellings, self.order), default=None, return_dtype=pl.Float64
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
        if unsure.is_empty() or (self.order and not self._order_is_guessed):
            return
        first, second = unsure.str.extract_groups(_YEAR_LAST).struct.unnest().cast(pl.Int8)
        example = cells.filter(cells.str.contains(_YEAR_LAST))[0].strip()
        american = example.upper().endswith(("AM", "PM"))
        usual = self.order or self.usual_order or ("mdy" if american else "dmy")
        misfits: dict[Dates, int] = {"dmy": sum(second > 12), "mdy": sum(first > 12)}
        leaps = {order: self._parsed(unsure, order).diff().abs().sum() for order in misfits}
        best = min(misfits, key=lambda order: (misfits[order], leaps[order], order != usual))
        if self.order and best != self.order:
            raise Refusal(
                f"{self.report.name}: {example} does not fit the dates above; add --dates {best}"
            )
        if not self.order and misfits["dmy"] == misfits["mdy"] and (first != second).any():
            leading, other = ("day", "mdy") if best == "dmy" else ("month", "dmy")
            self.report.note(
                f"read {example} with the {leading} first; if not, add --dates {other}"
            )
        self.order, self._order_is_guessed = best, True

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
