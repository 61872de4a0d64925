"""A shard's processors, one per site. It has no clock, so a replay does the same again."""

import logging
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain, islice
from operator import methodcaller

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.messages.rejections import Rejections
from motewatch.messages.topics import NOWHERE, check_site
from motewatch.stream.processor import Outputs, Processor, State
from motewatch_services.runtime.batch import Batch
from motewatch_services.runtime.job import Job, Parser
from motewatch_services.runtime.shard import progress
from motewatch_services.runtime.shard.steps import (
    Broadcast,
    Messages,
    Reset,
    SiteStep,
    TaskResult,
    Tick,
    steps,
)
from motewatch_services.runtime.store import codec
from motewatch_services.runtime.store.journal import Journal
from motewatch_services.runtime.store.snapshots import Snapshots
from motewatch_services.settings import Settings

log = logging.getLogger(__name__)

MACHINE_FAULTS = MemoryError, OSError
"""These stop the worker. They are no message's fault, and a restart replays the journal."""
PROCESSOR_FAULTS = Exception, pl.exceptions.PanicException


class ProcessingFailed(Exception):
    """Some message could not be processed, and the others may have been in part."""


class Sites:
    """Applies the journal's entries, and gathers the outputs."""

    def __init__(
        self, job: Job, settings: Settings, journal: Journal, snapshots: Snapshots
    ) -> None:
        self.processors: dict[str, Processor] = {}
        self.outputs: list[tuple[str, Outputs | None]] = []
        """In order. None says that the site was reset."""
        self.rows, self.rejections = 0, Rejections()
        self._job, self._settings = job, settings
        self._journal, self._snapshots = journal, snapshots
        self._progress = progress.ProgressReports(job.name)
        self._unsaved: set[str] = set()
        self._steps_done = 0  # since the snapshot
        self._failed_steps: set[int] = set()
        self._broadcasts: dict[str, Broadcast] = {}
        """The latest on each topic, for sites that appear later."""

    def restore(self, site: str) -> None:
        """Go back to the site's snapshot."""
        state = self._snapshots.load(site)
        try:
            self._replace(site, state)
        except (LookupError, TypeError) as error:
            raise self._snapshots.damaged(site) from error

    def save(self) -> None:
        """Snapshot the sites that changed, and trim the journal. Inside a transaction."""
        for site in self._unsaved:
            self._snapshots.save(site, self._state(site))
        self._journal.trim()
        self._unsaved, self._steps_done, self._failed_steps = set(), 0, set()

    def apply(self, entry: State | Batch) -> set[str]:
        """Apply the next entry of the journal; return the sites that it names."""
        named = set()
        for step in steps(entry):
            if isinstance(step, Broadcast):
                self._broadcast(step)
            else:
                named.add(step.site)
                self._step_or_recover(step)
            self._steps_done += 1
        return named

    def gather(self, site: str, now: float) -> bool:
        """Add a site's retained messages that are due to the outputs; False if none is."""
        return self._call(site, methodcaller("changes", now))

    def reject(self, site: str, batch: Batch, faults: Iterable[tuple[int, str]]) -> None:
        """`faults` pairs a message's index in `batch` with a reason."""
        told = (
            self.rejections.add(batch.arrivals[at], batch.topics[at], reason, batch.payloads[at])
            for at, reason in faults
        )
        if rows := [message.model_dump(by_alias=True) for message in told if message]:
            self.outputs.append((site, {"rejected": pl.DataFrame(rows)}))

    def _step_or_recover(self, step: SiteStep) -> None:
        """If a message fails, the site goes back, and takes the step's other messages again."""
        try:
            self._step(step, carefully=False)
        except ProcessingFailed:
            self._roll_back(step.site)
            self._failed_steps.add(self._steps_done)
            self._step(step, carefully=True)

    def _step(self, step: SiteStep, carefully: bool) -> None:
        match step:
            case Tick(site, idle):
                self._unsaved.add(site)
                self._call(site, methodcaller("tick", idle))
            case TaskResult(site, result):
                self._unsaved.add(site)
                self._call(site, methodcaller("finish", result))
            case Reset(site):
                self._replace(site, None)
                self._progress.forget(site)
                self._unsaved.add(site)
                self.outputs.append((site, None))
            case Messages(site, kind, batch) if kind in (*self._job.inputs, *self._job.borrowed):
                if site in self.processors or self._admits(site, batch):
                    new = site not in self.processors
                    (self._process_carefully if carefully else self._process)(site, kind, batch)
                    for broadcast in self._broadcasts.values() if new else ():
                        self._tell(site, broadcast)

    def _broadcast(self, broadcast: Broadcast) -> None:
        kind, batch = broadcast
        if kind not in self._job.borrowed:
            return
        if len(self._broadcasts) < limits.SERVICES or batch.topics[0] in self._broadcasts:
            self._broadcasts[batch.topics[0]] = Broadcast(kind, batch.select([-1]))
        for site in self.processors:
            self._tell(site, broadcast)

    def _admits(self, site: str, batch: Batch) -> bool:
        """Whether there may be such a new site. If not, its messages are rejected."""
        try:
            check_site(site)
            if len(self.processors) >= limits.SITES:
                raise Refusal(f"a worker holds at most {limits.SITES:,} sites")
        except Refusal as refusal:
            self.reject(NOWHERE, batch, [(at, str(refusal)) for at in range(len(batch.topics))])
            return False
        return True

    def _process(self, site: str, kind: str, batch: Batch) -> None:
        # Outside the `try`: a broken installation must stop the worker, not reject good messages.
        parse = self._parse
        try:
            parsed = parse(kind, batch.payloads, batch.arrivals)
            if kind in self._job.borrowed:  # Another worker reports its malformed messages.
                parsed.rejected.clear()
            if len(parsed.rows):
                self._unsaved.add(site)
                outputs = self._processor(site).process(kind, parsed.rows)
                if (refused := outputs.pop("rejected", None)) is not None:
                    parsed.blame(refused)
                if kind in progress.KINDS and kind in self._job.inputs:
                    outputs |= self._progress.after(site, parsed.rows, batch.arrivals[-1])
                if outputs:
                    self.outputs.append((site, outputs))
                self.rows += parsed.ends[-1]
        except MACHINE_FAULTS:
            raise
        except PROCESSOR_FAULTS as error:
            raise ProcessingFailed(f"could not be processed: {error!r:.200}") from error
        self.reject(site, batch, parsed.rejected)

    def _process_carefully(self, site: str, kind: str, batch: Batch) -> None:
        """Halve the batch until each failing message is alone, undoing each attempt that fails."""
        before = codec.encode({"state": self._state(site)})
        try:
            self._process(site, kind, batch)
        except ProcessingFailed as failure:
            self._replace(site, codec.decode(before)["state"])
            if (count := len(batch.topics)) == 1:
                log.error("a message on %s failed", batch.topics[0], exc_info=failure.__cause__)
                self.reject(site, batch, [(0, str(failure))])
                return
            for half in range(count // 2), range(count // 2, count):
                self._process_carefully(site, kind, batch.select(half))

    def _roll_back(self, site: str) -> None:
        """Rebuild a site as it was before the current step, from its snapshot and the journal."""
        earlier = Sites(self._job, self._settings, self._journal, self._snapshots)
        earlier.restore(site)
        done = islice(chain.from_iterable(map(steps, self._journal.replay())), self._steps_done)
        for number, step in enumerate(done):
            if isinstance(step, Broadcast):
                earlier._broadcast(step)
            elif step.site == site:
                earlier._step(step, carefully=number in self._failed_steps)
            earlier.outputs.clear()
        self.processors.pop(site, None)
        self.processors |= earlier.processors

    def _tell(self, site: str, broadcast: Broadcast) -> None:
        kind, batch = broadcast
        if len(rows := self._parse(kind, batch.payloads, batch.arrivals).rows):
            self._unsaved.add(site)
            self._call(site, methodcaller("process", kind, rows))

    def _call(self, site: str, action: Callable[[Processor], Outputs]) -> bool:
        """Whether it gave outputs. A fault at one site must not stop the others."""
        if site not in self.processors:
            return False
        try:
            outputs = action(self.processors[site])
        except MACHINE_FAULTS:
            raise
        except PROCESSOR_FAULTS:
            log.exception("the %s processor of site %r failed", self._job.name, site)
            return False
        if outputs:
            self.outputs.append((site, outputs))
        return bool(outputs)

    @cached_property
    def _parse(self) -> Parser:
        return self._job.load()

    def _processor(self, site: str) -> Processor:
        if site not in self.processors:
            self.processors[site] = self._job.build(self._settings.site(site))
        return self.processors[site]

    def _state(self, site: str) -> State | None:
        return self.processors[site].snapshot() if site in self.processors else None

    def _replace(self, site: str, state: State | None) -> None:
        self.processors.pop(site, None)
        if state is not None:
            self._processor(site).restore(state)
