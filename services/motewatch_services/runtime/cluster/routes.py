"""From a topic, as RabbitMQ's plugin delivers it, to the queues that take it."""

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from motewatch.messages.inputs import INPUTS
from motewatch.messages.topics import DEMO_SITE, Topics
from motewatch_services.runtime.cluster.layout import Layout
from motewatch_services.runtime.job import Job, kinds_of

MOST_DOTS = 3
"""In a site's name, if a device does not percent-encode them. Enough for an IP address."""


class Route(NamedTuple):
    topic: str
    """As its sender meant it."""
    queues: tuple[str, ...]


class Routes:
    """A site's messages go to one queue of each job that wants them; a status goes to all."""

    def __init__(self, layout: Layout, jobs: list[Job]) -> None:
        self._layout, self._topics = layout, Topics(layout.prefix)
        self._takers: dict[str, list[str]] = {}
        for job in jobs:
            for kind in (*job.inputs, *job.borrowed, "reset"):
                self._takers.setdefault(kind, []).append(job.name)
        self._kinds = kinds_of(jobs)
        self.of = lru_cache(2**14)(self._route)

    @property
    def filters(self) -> list[str]:
        topics, kinds = self._topics, self._takers.keys() - {"reset"}
        dotted = (
            f"{topics.prefix}/{'+/' * (dots + 1)}{kind}/#"
            for kind in kinds & INPUTS.keys()
            for dots in range(1, MOST_DOTS + 1)
        )
        return [topics.of(DEMO_SITE, "reset"), *map(topics.every, kinds), *dotted]

    def everywhere(self, kind: str) -> tuple[str, ...]:
        """Every queue of the jobs that take `kind`."""
        jobs, numbers = self._takers.get(kind, ()), range(self._layout.queues)
        return tuple(self._layout.queue(job, number) for job in jobs for number in numbers)

    def _route(self, topic: str) -> Route:
        prefix = self._topics.prefix
        levels = topic[len(prefix) + 1 :].split("/")
        if levels[0] == "status":
            return Route(topic, self.everywhere("status"))
        # The plugin has turned each `.` into `/`, and each `*` into `+`.
        for at, kind in enumerate(levels[1:], 1):
            if kind in self._kinds:
                site = "%2E".join(levels[:at]).replace("+", "%2A")
                number = self._layout.number(unquote(site))
                queues = (self._layout.queue(job, number) for job in self._takers.get(kind, ()))
                return Route("/".join([prefix, site, *levels[at:]]), tuple(queues))
        return Route(topic, ())
