"""A source's rejections, stored as a worker's are, for the REST API and the dashboard."""

import json
from collections.abc import Iterable

import polars as pl

from motewatch.messages.outputs import Rejected
from motewatch.messages.topics import Topics
from motewatch_services.bridge.translator import Native
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.results import Results


class Rejects:
    def __init__(self, db: Sql, name: str, topics: Topics, site: str) -> None:
        self._results = Results(db, name, {Rejected.topic: Rejected}, history_bytes=0)
        self._site, self._topic = site, topics.of(site, Rejected.topic)

    def keep(self, messages: Iterable[Native]) -> None:
        """Those of the `messages` that are rejections. Keeping one again changes nothing."""
        if rows := [json.loads(payload) for topic, payload in messages if topic == self._topic]:
            self._results.store([(self._site, {Rejected.topic: pl.DataFrame(rows)})])
            self._results.trim()
