"""What a report is made from, and the span of it that the report covers."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, floor
from typing import Any, Protocol, TypeVar

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.moments import MILLISECONDS_FROM
from motewatch.messages.outputs import Message
from motewatch.messages.rollups import Rollup
from motewatch.reports.model import Interval

Kind = TypeVar("Kind", bound=Message)

MINUTE, HOUR, DAY = 60, 3600, 86_400
_WEEKS = tuple(7 * DAY * 4**n for n in range(8))
PERIODS = (10, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, *_WEEKS)
"""The lengths into which a span may be cut. Each is a multiple of the one before."""
MOST_PERIODS = 72
"""As many as a chart shows clearly across a page."""


class History(Protocol):
    """One site's past, in the store or worked out from a file."""

    @property
    def extent(self) -> Interval | None:
        """The times of its first and last rollups; None if it has none."""

    @property
    def present(self) -> float:
        """Up to when it would know of anything that had arrived."""

    def resolution(self, time: float) -> int:
        """The seconds in the periods by which it knows that time."""

    def sums(
        self, kind: type[Rollup], since: float, until: float, period: int | None = None
    ) -> pl.DataFrame:
        """The rollups from `since` to just before `until`: a row for each key and `period`."""

    def messages(self, kind: type[Kind]) -> list[Kind]:
        """The last message on each subject, forgotten ones included."""


def identity(kind: type[Message], fields: Mapping[str, Any]) -> tuple[Any, ...]:
    """What a message shares with the one that replaces it."""
    return tuple(fields[name] for name in (("id",) if kind.nature == "event" else kind.keys))


@dataclass(frozen=True)
class Span:
    """From `since` to just before `until`, in periods that start at multiples of their length."""

    since: float
    until: float
    period: int

    @classmethod
    def of(cls, history: History, since: float | None, until: float | None) -> "Span":
        """The span asked for, widened to what the history can tell apart. By default all of it."""
        check_span(since, until)
        first, last = history.extent or (history.present, history.present)
        if since is None:
            since = first if until is None or first < until else until - 1
        if until is None:
            until = max(last, since) + 1
        early, late = history.resolution(since), history.resolution(until)
        since, until = floor(since / early) * early, ceil(until / late) * late
        return cls(since, until, max(period_for(until - since), early))

    @property
    def length(self) -> float:
        return self.until - self.since

    @property
    def periods(self) -> range:
        """Their numbers: each starts at its number times `period`."""
        return range(floor(self.since / self.period), ceil(self.until / self.period))

    def earlier(self, lengths: float) -> float:
        """The start of the period that lies so many times the span's length before it."""
        return (self.since - lengths * self.length) // self.period * self.period


def check_span(since: float | None, until: float | None) -> None:
    for name, time in ("since", since), ("until", until):
        if time is not None and not abs(time) < MILLISECONDS_FROM:
            raise Refusal(f"{name}: must be Unix seconds or ISO 8601 (got {time:g})")
    if since is not None and until is not None and since >= until:
        raise Refusal("since must be earlier than until")


def period_for(length: float) -> int:
    """The period into which a span of this length is cut.

    >>> [period_for(days * DAY) / HOUR for days in (1, 7, 31, 365)]
    [1.0, 6.0, 24.0, 168.0]
    """
    return next((period for period in PERIODS if length <= MOST_PERIODS * period), PERIODS[-1])
