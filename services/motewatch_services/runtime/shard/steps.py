"""What a journal entry asks of each site's processor, one call at a time."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from motewatch.messages.outputs import Status
from motewatch.messages.topics import DEMO_SITE, Topics
from motewatch.stream.processor import State
from motewatch_services.runtime.batch import Batch


class Messages(NamedTuple):
    """A site's consecutive messages of one kind."""

    site: str
    kind: str
    batch: Batch


class Broadcast(NamedTuple):
    """Messages that concern every site, as a service's status does."""

    kind: str
    batch: Batch


class Reset(NamedTuple):
    """The site starts again from nothing. Only the demo's can be told to."""

    site: str


class Tick(NamedTuple):
    site: str
    idle: float


class TaskResult(NamedTuple):
    site: str
    result: State


SiteStep = Messages | Reset | Tick | TaskResult
Step = SiteStep | Broadcast


def steps(entry: State | Batch) -> Iterator[Step]:
    if isinstance(entry, Batch):
        yield from _runs(entry)
    elif "topics" in entry:
        yield from _runs(Batch.unpack(entry))
    elif "ticks" in entry:
        yield from (Tick(site, idle) for site, idle in entry["ticks"].items())
    else:
        yield TaskResult(entry["site"], entry["result"])


def _runs(batch: Batch) -> Iterator[Step]:
    """Each site's messages stay in order, but sites do not interrupt each other."""
    if len(set(batch.topics)) == 1:  # as most batches are
        yield _step(*route(batch.prefix, batch.topics[0]), batch)
        return
    routes = [route(batch.prefix, topic) for topic in batch.topics]
    by_site: dict[str, list[int]] = {}
    for at, (site, _) in enumerate(routes):
        by_site.setdefault(site, []).append(at)
    for own in by_site.values():
        for (site, kind), run in groupby(own, routes.__getitem__):
            yield _step(site, kind, batch.select(list(run)))


def _step(site: str, kind: str, batch: Batch) -> Step:
    if site == Status.topic:  # Its topic names no site.
        return Broadcast(Status.topic, batch)
    return Reset(site) if (site, kind) == (DEMO_SITE, "reset") else Messages(site, kind, batch)


@lru_cache(2**14)
def route(prefix: str, topic: str) -> tuple[str, str]:
    """The site and the kind."""
    return Topics(prefix).split(topic)
