"""The workers' stores, seen as one."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from math import inf, nextafter
from typing import TYPE_CHECKING

from motewatch.links.messages import Link, Node
from motewatch.messages.outputs import Message
from motewatch.messages.rollups import Rollup
from motewatch.messages.topics import key_of
from motewatch.outliers.messages import Sensor
from motewatch_services import workers
from motewatch_services.gateway.stored import search
from motewatch_services.runtime.job import COMMON_OUTPUTS
from motewatch_services.runtime.store import queries
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.queries import Query
from motewatch_services.runtime.store.readers import CLOCK_TOLERANCE, readers
from motewatch_services.settings import Settings

if TYPE_CHECKING:
    import polars as pl

Page = tuple[list[str], int]
"""Messages as JSON, and how many there are in all."""

EVERY_ROW = 10**9
"""A limit of more rows than any store holds, and few enough not to overflow in SQL."""

WRITERS = {kind: job.name for job in workers.jobs() for kind in job.outputs}
KINDS: tuple[type[Message], ...] = tuple(
    dict.fromkeys(kind for kind in (*WRITERS, *COMMON_OUTPUTS) if kind.nature != "rollup")
)


class Catalog:
    """Opens a store for each question, so it always sees what is on disk now."""

    def __init__(self, settings: Settings) -> None:
        self.reading = readers(settings)
        # A cluster's bridge has no store.
        self._services = workers.NAMES if settings.servers() else (*workers.NAMES, "bridge")

    def sites(self) -> dict[str, dict[str, int]]:
        """How many states of each kind every site has."""
        found: dict[str, dict[str, int]] = {}
        for db in self._stores():
            for site, topic, total in queries.tallies(db):
                counts = found.setdefault(site, {})
                counts[topic] = counts.get(topic, 0) + total
            for site in queries.sites_with_events(db):
                found.setdefault(site, {})
        return dict(sorted(found.items()))

    def states(self, site: str, kind: type[Message]) -> dict[str, int]:
        with self._store(kind) as db:
            return queries.states(db, site, kind) if db else {}

    def page(self, site: str, kind: type[Message], query: Query) -> Page:
        if kind in COMMON_OUTPUTS:
            return self._from_all(site, kind, query)
        if query.search and kind in (Node, Link):
            return self._searched(site, kind, query, query.search)
        if kind is Node:
            return self._nodes(site, query)
        return self.stored(site, kind, query)

    def stored(self, site: str, kind: type[Message], query: Query) -> Page:
        """A page of the messages just as their worker published them."""
        with self._store(kind) as db:
            return queries.page(db, site, kind, query) if db else ([], 0)

    def one(self, site: str, kind: type[Message], *ids: str) -> str | None:
        if kind in COMMON_OUTPUTS:
            found = [queries.one(db, site, kind, key_of(*ids)) for db in self._stores()]
            return next(filter(None, found), None)
        body = self._one(site, kind, key_of(*ids))
        if kind is not Node:
            return body
        sensor = self._one(site, Sensor, key_of(*ids))
        return _node(body, sensor) if body or sensor else None

    def retired(self, site: str, kind: type[Message], limit: int, offset: int) -> Page:
        with self._store(kind) as db:
            return queries.retired(db, site, kind, limit, offset) if db else ([], 0)

    def sums(
        self,
        site: str,
        kind: type[Rollup],
        since: float = -inf,
        until: float = inf,
        period: int | None = None,
        ids: Mapping[str, str] | None = None,
    ) -> "pl.DataFrame":
        """A row for each key in the span, or for each key and `period` of so many seconds."""
        # These load polars, which a gateway needs for nothing else that it is asked to read.
        from motewatch.stream.rollups import merge
        from motewatch_services.runtime.store.rollups import reading

        with self._store(kind) as db:
            return (
                reading.sums(db, site, kind, since, until, period, ids) if db else merge(kind, [])
            )

    def extent(self, site: str, kind: type[Rollup]) -> tuple[float, float] | None:
        """The times of a site's first and last rollups, but for those dated in the future."""
        from motewatch_services.runtime.store.rollups import reading

        with self._store(kind) as db:
            return reading.extent(db, site, kind, time.time() + CLOCK_TOLERANCE) if db else None

    def periods(
        self, site: str, kind: type[Rollup], since: float, until: float, ids: Mapping[str, str]
    ) -> "pl.DataFrame":
        """The rows that have these `ids`, as fine as they are stored. `until` is included."""
        from motewatch.stream.rollups import merge
        from motewatch_services.runtime.store.rollups import reading

        with self._store(kind) as db:
            if not db:
                return merge(kind, [])
            return reading.periods(db, site, kind, since, nextafter(until, inf), ids)

    def _one(self, site: str, kind: type[Message], key: str) -> str | None:
        with self._store(kind) as db:
            return queries.one(db, site, kind, key) if db else None

    def _searched(self, site: str, kind: type[Message], query: Query, words: str) -> Page:
        def rows(kind: type[Message], **equal: str | bool) -> Iterator[search.Row]:
            return map(json.loads, self.stored(site, kind, Query(equal, limit=EVERY_ROW))[0])

        bodies, _ = self.page(site, kind, replace(query, search=None, limit=EVERY_ROW, offset=0))
        found = (search.nodes if kind is Node else search.links)(bodies, words, rows)
        return found[query.offset :][: query.limit], len(found)

    def _nodes(self, site: str, query: Query) -> Page:
        """The links worker's nodes with their sensors, then the nodes that only send readings."""
        with self._store(Node) as radio, self._store(Sensor) as sensing:
            bodies, total = queries.page(radio, site, Node, query) if radio else ([], 0)
            if not sensing:
                return [_node(body, None) for body in bodies], total
            items = [
                _node(body, queries.one(sensing, site, Sensor, key_of(json.loads(body)["node"])))
                for body in bodies
            ]
            if query.equal.keys() - {"node"}:
                return items, total
            heard = set(queries.keys(radio, site, Node, Query()) if radio else ())
            others = [k for k in queries.keys(sensing, site, Sensor, query) if k not in heard]
            shown = others[max(0, query.offset - total) :][: query.limit - len(items)]
            items += [_node(None, queries.one(sensing, site, Sensor, key)) for key in shown]
            return items, total + len(others)

    def _from_all(self, site: str, kind: type[Message], query: Query) -> Page:
        """A page of the messages that every worker, and the bridge, has its own of."""
        sort = query.sort or "-time"
        reach = replace(query, limit=query.offset + query.limit, offset=0, sort=sort)
        pages = [queries.page(db, site, kind, reach) for db in self._stores()]
        bodies = sorted(
            (body for bodies, _ in pages for body in bodies),
            key=lambda body: _sortable(json.loads(body)[sort.removeprefix("-")]),
            reverse=sort.startswith("-"),
        )
        return bodies[query.offset : reach.limit], sum(total for _, total in pages)

    def _store(self, kind: type[Message]) -> AbstractContextManager[Sql | None]:
        return self.reading(WRITERS[kind])

    def _stores(self) -> Iterator[Sql]:
        for name in self._services:
            with self.reading(name) as db:
                if db:
                    yield db


def _sortable(value: object) -> tuple[bool, object]:
    """Nulls and objects cannot be compared with each other as they are."""
    return value is None, str(value) if value is None or isinstance(value, dict) else value


def _node(radio: str | None, sensor: str | None) -> str:
    """A node's message with its `sensor` inside. At least one of the two is there."""
    if radio is None:
        known = {name: json.loads(sensor or "")[name] for name in ("node", "time")}
        radio = json.dumps(dict.fromkeys(Node.model_fields) | known)
    return f'{radio[:-1]},"sensor":{sensor or "null"}}}'
