"""A shard's processors, one per site, and the routing of journalled inputs to them."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from operator import methodcaller

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.messages.rejections import Rejections
from motewatch.messages.topics import DEMO_SITE, Topics, check_site
from motewatch.stream.processor import Outputs, Processor, State
from motewatch_services.runtime.batch import Batch
from motewatch_services.runtime.job import Job, Parser
from motewatch_services.settings import Settings

log = logging.getLogger(__name__)

NOWHERE = "unknown"
"""Where a message is rejected whose own site cannot be named."""


class Sites:
    """Applies inputs and gathers the outputs. It has no clock, so a replay does the same again."""

    def __init__(self, job: Job, settings: Settings, erase: Callable[[str], None]) -> None:
        self.processors: dict[str, Processor] = {}
        self.outputs: list[tuple[str, Outputs]] = []
        self.unsaved: set[str] = set()
        self.rows, self.rejections = 0, Rejections()
        self._job, self._settings, self._erase = job, settings, erase
        self._statuses: dict[str, tuple[bytes, float]] = {}  # for sites that appear later

    def restore(self, site: str, state: State) -> None:
        self._processor(site).restore(state)

    def apply(self, entry: State) -> None:
        """Apply a journal entry."""
        if "topics" in entry:
            self.take(Batch.unpack(entry))
        for site, idle in entry.get("ticks", {}).items():
            self.unsaved.add(site)
            self._call(site, methodcaller("tick", idle))
        if "result" in entry:
            self.unsaved.add(entry["site"])
            self._call(entry["site"], methodcaller("finish", entry["result"]))

    def gather(self, site: str, now: float) -> bool:
        """Add a site's retained messages that are due to the outputs; False if none is."""
        return self._call(site, methodcaller("changes", now))

    def take(self, batch: Batch) -> list[str]:
        """Process each site's messages in order, a run of one kind at a time; return the sites."""
        routes = [_route(batch.prefix, topic) for topic in batch.topics]
        by_site: dict[str, list[int]] = {}
        for at, (site, _) in enumerate(routes):
            by_site.setdefault(site, []).append(at)
        for site, own in by_site.items():
            new = site not in self.processors
            for kind, run in groupby(own, lambda at: routes[at][1]):
                self._take_run(site, kind, batch, list(run))
            if new and site in self.processors and self._statuses:
                topics, (payloads, arrivals) = (
                    list(self._statuses),
                    zip(*self._statuses.values(), strict=True),
                )
                known = Batch(topics, payloads, arrivals, batch.prefix)
                self._process(site, "status", known, list(range(len(topics))))
        return list(by_site)

    def _call(self, site: str, action: Callable[[Processor], Outputs]) -> bool:
        """Whether it gave outputs. A fault at one site must not stop the others."""
        if site not in self.processors:
            return False
        try:
            outputs = action(self.processors[site])
        except Exception:
            log.exception("the %s processor of site %r failed", self._job.name, site)
            return False
        if outputs:
            self.outputs.append((site, outputs))
        return bool(outputs)

    def _take_run(self, site: str, kind: str, batch: Batch, run: list[int]) -> None:
        if site == "status" and "status" in self._job.borrowed:
            for at in run:
                if len(self._statuses) < limits.SERVICES or batch.topics[at] in self._statuses:
                    self._statuses[batch.topics[at]] = batch.payloads[at], batch.arrivals[at]
            for everywhere in self.processors:
                self._process(everywhere, "status", batch, run)
        elif kind == "reset":
            if site == DEMO_SITE:
                self.processors.pop(site, None)
                self.outputs = [output for output in self.outputs if output[0] != site]
                self.unsaved.add(site)
                self._erase(site)
        elif kind in self._job.inputs or kind in self._job.borrowed:
            self._process(site, kind, batch, run)

    def _process(self, site: str, kind: str, batch: Batch, run: list[int]) -> None:
        try:
            self._check(site)
        except Refusal as refusal:
            self._reject(NOWHERE, batch, [(at, str(refusal)) for at in run])
            return
        # Outside the `try`: a broken installation must stop the worker, not reject good messages.
        parse = self._parse
        try:
            payloads, arrivals = [batch.payloads[i] for i in run], [batch.arrivals[i] for i in run]
            parsed = parse(kind, payloads, arrivals)
            if kind in self._job.borrowed:
                parsed.rejected.clear()
            if len(parsed.rows):
                self.unsaved.add(site)
                outputs = self._processor(site).process(kind, parsed.rows)
                if (refused := outputs.pop("rejected", None)) is not None:
                    parsed.blame(refused)
                if outputs:
                    self.outputs.append((site, outputs))
                self.rows += parsed.ends[-1]
        except (MemoryError, OSError):
            raise  # not the message's fault, and the journal has it
        except (Exception, pl.exceptions.PanicException) as error:
            if len(run) == 1:
                log.exception("could not process a message on %s", batch.topics[run[0]])
                self._reject(site, batch, [(run[0], f"could not be processed: {error!r:.200}")])
                return
            # Find the message at fault. Its neighbours may be taken twice, which changes nothing.
            self._process(site, kind, batch, run[: len(run) // 2])
            self._process(site, kind, batch, run[len(run) // 2 :])
        else:
            self._reject(site, batch, [(run[at], reason) for at, reason in parsed.rejected])

    @cached_property
    def _parse(self) -> Parser:
        return self._job.load()

    def _check(self, site: str) -> None:
        if site not in self.processors:
            check_site(site)
            if len(self.processors) >= limits.SITES:
                raise Refusal(f"a process holds at most {limits.SITES:,} sites")

    def _processor(self, site: str) -> Processor:
        if site not in self.processors:
            self.processors[site] = self._job.build(self._settings.site(site))
        return self.processors[site]

    def _reject(self, site: str, batch: Batch, faults: Sequence[tuple[int, str]]) -> None:
        told = (
            self.rejections.add(batch.arrivals[at], batch.topics[at], reason, batch.payloads[at])
            for at, reason in faults
        )
        if rows := [message.model_dump(by_alias=True) for message in told if message]:
            self.outputs.append((site, {"rejected": pl.DataFrame(rows)}))


@lru_cache(2**14)
def _route(prefix: str, topic: str) -> tuple[str, str]:
    return Topics(prefix).split(topic)
