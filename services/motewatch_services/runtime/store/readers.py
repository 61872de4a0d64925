"""Opening any worker's store to read it, on one machine or in a cluster."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from motewatch_services.runtime.cluster.extra import require
from motewatch_services.runtime.store import database
from motewatch_services.runtime.store.base import Sql
from motewatch_services.settings import Settings

CLOCK_TOLERANCE = 3600.0
"""Seconds by which a network's clock may be ahead of ours, and still be believed."""

Reading = Callable[[str], AbstractContextManager[Sql | None]]
"""Takes a job's name, and gives one consistent view of its store; None if it has none yet."""


def readers(settings: Settings) -> Reading:
    if servers := settings.servers():
        require("psycopg")
        from motewatch_services.runtime.cluster.postgres import Readers

        return Readers(servers[1]).reading
    return partial(database.reading, settings.data)
