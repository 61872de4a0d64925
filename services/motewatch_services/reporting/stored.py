"""A site's history as the workers have stored it."""

import time

import polars as pl

from motewatch.alerts.messages import Incident, Muted
from motewatch.links.messages import Node
from motewatch.messages.moments import EARLIEST_REAL_TIME
from motewatch.messages.outputs import ARCHIVED
from motewatch.messages.rollups import LinkRollup, NodeRollup, ReadingRollup, Rollup
from motewatch.outliers.messages import Battery
from motewatch.reports.history import Kind, identity
from motewatch.reports.model import Interval
from motewatch.stream.rollups import merge
from motewatch_services.runtime.store import queries
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.readers import CLOCK_TOLERANCE, Reading
from motewatch_services.runtime.store.rollups import reading as rollups
from motewatch_services.runtime.store.rollups.writing import TIERS

WRITERS = {
    **dict.fromkeys((Node.topic, NodeRollup.topic, LinkRollup.topic), "links"),
    **dict.fromkeys((Battery.topic, ReadingRollup.topic), "outliers"),
    **dict.fromkeys((Incident.topic, Muted.topic), "alerts"),
}
"""By topic, the worker in whose store it is."""
ALL = 2**62
"""As the limit of a query."""


class StoredHistory:
    """A `History` for one report: it keeps the present at which it was made."""

    def __init__(self, reading: Reading, site: str) -> None:
        self._reading, self._site = reading, site
        now, times = time.time(), list[float]()
        for kind in NodeRollup, ReadingRollup:
            with reading(WRITERS[kind.topic]) as db:
                times += _extent(db, site, kind, now) if db else ()
        self.extent: Interval | None = (min(times), max(times)) if times else None
        self.present = max([now, *times])

    def resolution(self, time: float) -> int:
        age = self.extent[1] - time if self.extent else 0
        tier = next(tier for tier in TIERS if tier.kept is None or age <= tier.kept)
        return max(tier.period, NodeRollup.finest)

    def sums(
        self, kind: type[Rollup], since: float, until: float, period: int | None = None
    ) -> pl.DataFrame:
        with self._reading(WRITERS[kind.topic]) as db:
            if not db:
                return merge(kind, [])
            return rollups.sums(db, self._site, kind, since, until, period)

    def messages(self, kind: type[Kind]) -> list[Kind]:
        with self._reading(WRITERS[kind.topic]) as db:
            if not db:
                return []
            bodies, _ = queries.page(db, self._site, kind, queries.Query(limit=ALL))
            if kind.topic in ARCHIVED:
                bodies += queries.retired(db, self._site, kind, ALL, 0)[0]
        # The newest come first, and must win.
        messages = map(kind.model_validate_json, reversed(bodies))
        return list({identity(kind, vars(message)): message for message in messages}.values())


def _extent(db: Sql, site: str, kind: type[Rollup], now: float) -> tuple[float, ...]:
    """The first and last time, if any. Among real dates, those of an unset clock do not count."""
    # Times that lie ahead count only if all do, as in a fast simulation or a wrong time zone.
    times = rollups.extent(db, site, kind, now + CLOCK_TOLERANCE) or rollups.extent(db, site, kind)
    if not times or not times[0] < EARLIEST_REAL_TIME <= times[1]:
        return times or ()
    query = "SELECT min(until) FROM rollups WHERE site = ? AND topic = ? AND until >= ?"
    until = db.value(query, site, kind.topic, EARLIEST_REAL_TIME) + 1
    dated = rollups.sums(db, site, kind.only(), EARLIEST_REAL_TIME, until, kind.finest)
    return dated["time"].sort()[0], times[1]
