"""Dates and times of day that are written out, as Unix seconds. dateutil parses them.

What is ours is what it cannot know from one cell: the file's zone, and its order of day and month.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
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
# dateutil takes GMT+1 for an hour west, and refuses the name that JavaScript puts after +0100.
_AROUND_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[-+])|(?<=[-+]\d{4}) (\(.*\)|[A-Z]+)$")
# Hours east of UTC. CST is also China's zone and IST is three countries', so they are left out.
_ZONES = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2},
    **{"EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "ADT": -3, "EST": -5},
    **{"EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKDT": -8, "HST": -10},
}
# HOBO loggers name a zone that changes by its two seasons. Here they are in alphabetical order.
_SEASONAL = {
    **{"CEST/CET": "Europe/Berlin", "BST/GMT": "Europe/London", "EEST/EET": "Europe/Helsinki"},
    **{"EDT/EST": "America/New_York", "CDT/CST": "America/Chicago", "MDT/MST": "America/Denver"},
    **{"PDT/PST": "America/Los_Angeles", "AEDT/AEST": "Australia/Sydney"},
}
_places = cache(available_timezones)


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
        elif re.search(r"[-+]\d", qualifier) and (midnight := self._moment(f"0:00 {qualifier}")):
            self._zone = midnight.tzinfo or UTC
        elif qualifier and not re.search("(?i)yy|hh|iso", qualifier):
            self._zone = self._zone_of(qualifier) or UTC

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
        """Decide which of day, month and year comes first in 03/09/26, unless the user has said.

        The right order makes more cells a date. Failing that, it has smaller leaps in time.
        Failing that too, times with AM or PM are American, and so have the month first.
        """
        unsure = spellings.filter(spellings.str.contains(_YEAR_LAST))
        if unsure.is_empty() or (self.order and not self._order_is_guessed):
            return
        example = cells.filter(cells.str.contains(_YEAR_LAST))[0].strip()
        american = example.upper().endswith(("AM", "PM"))
        usual = self.order or self.usual_order or ("mdy" if american else "dmy")
        orders: list[Dates] = ["dmy", "mdy", "ymd"]
        read = {order: self._parsed(unsure, order) for order in orders}
        best, *others = sorted(
            orders, key=lambda o: (read[o].null_count(), read[o].diff().abs().sum(), o != usual)
        )
        # Nearly any date such as 09/03/26 also fits the year first, which is too rare to offer.
        other = next(order for order in others if order != "ymd")
        if self.order in others:
            raise Refusal(
                f"{self.report.name}: {example} does not fit the dates above; add --dates {best}"
            )
        both_fit = read[best].count() == read[other].count()
        if not self.order and both_fit and not read[best].equals(read[other]):
            first = {"dmy": "day", "mdy": "month", "ymd": "year"}[best]
            self.report.note(f"read {example} with the {first} first; if not, add --dates {other}")
        self.order, self._order_is_guessed = best, True

    def _parsed(self, spellings: pl.Series, order: Dates | None) -> pl.Series:
        return pl.Series([self._seconds(text, order) for text in spellings], dtype=pl.Float64)

    def _seconds(self, text: str, order: Dates | None) -> float | None:
        if order == "ymd" and re.match(_YEAR_LAST, text):
            short = re.match(r"\s*\d\d[-/.]\d\d?[-/.]\d\d\b", text)
            return self._seconds(f"20{text.lstrip()}", None) if short else None
        if " 24:00" in text:  # Campbell loggers can write midnight as the end of the day before.
            last_hour = self._seconds(text.replace(" 24:00", " 23:00"), order)
            return last_hour and last_hour + 3600
        date = re.match(_YEAR_LAST, text)
        moment = self._moment(text, day_first=bool(date) and order != "mdy")
        # dateutil would swap a 13th month with the day.
        if not moment or (date and int(date[1 if order == "mdy" else 2]) > 12):
            return None
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            self.report.note(f"the clocks changed at {text}, so that hour's times may be 1 h off")
        return moment.timestamp()

    def _moment(self, text: str, day_first: bool = False) -> datetime | None:
        from dateutil.parser import parse

        text, day_one = _AROUND_OFFSET.sub("", text), datetime(1970, 1, 1)
        try:
            moment: datetime = parse(
                text, default=day_one, dayfirst=day_first, tzinfos=self._zone_of
            )
        except (ValueError, ArithmeticError):
            return None
        return moment.replace(tzinfo=moment.tzinfo or self._zone)

    def _zone_of(self, name: str | None, offset: int | None = None) -> tzinfo | None:
        """The zone that a header or a cell names. dateutil knows only those given by offset."""
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        if name is None:
            return None
        if name.upper() in _ZONES:
            return timezone(timedelta(hours=_ZONES[name.upper()]))
        place = _SEASONAL.get("/".join(sorted(name.split("/"))), name)
        if place in _places():
            return ZoneInfo(place)
        self.report.note(f"{name} is not a known unit or time zone, so times are read as UTC")
        return UTC
