"""One queue's sites, and the order that makes them safe: journal, acknowledge, process, publish."""

import time
from collections.abc import Callable, Iterable

from motewatch.stream.processor import State
from motewatch_services.runtime.batch import Batch
from motewatch_services.runtime.job import Job
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.runtime.redelivery import RedeliveryFilter
from motewatch_services.runtime.shard.outbox import Outbox
from motewatch_services.runtime.shard.pacing import SHORTEST_TICK, Schedule, TimeBudget
from motewatch_services.runtime.shard.pending import PendingRollups
from motewatch_services.runtime.shard.sites import Sites
from motewatch_services.runtime.shard.steps import route
from motewatch_services.runtime.shard.tasks import Tasks
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.journal import Journal
from motewatch_services.runtime.store.results import Results
from motewatch_services.runtime.store.snapshots import Snapshots
from motewatch_services.settings import Settings

PUBLISH_EVERY = 0.01
PUBLISHING_SHARE, PUBLISHING_BURST = 0.2, 0.25
"""Of the time, while input is waiting. The once-a-second rule makes messages come due together."""
REPLAY_SECONDS, REPLAY_BYTES = 5.0, 2**27
"""A snapshot is taken when a restart would have this much processing, or this much input, to
replay. So a quiet network's disk is left alone for hours."""
HANDOVER_SHARE = 1 / 8
"""Of those limits, in a cluster, where the replay holds up a worker that has other sites."""
SNAPSHOT_SHARE = 0.05
"""Of the time, at most."""
HELD_ENTRIES = 1000
"""Entries of the journal that may wait in memory for something worth writing."""


class Shard:
    """Made from its snapshot and journal, so that it carries on where its last owner stopped."""

    def __init__(
        self, name: str, job: Job, settings: Settings, db: Sql, broker: Connection, alone: bool
    ) -> None:
        """Unless it is `alone`, another worker may have to take over at any moment."""
        self._job, self._db, self._broker, self._alone = job, db, broker, alone
        self._journal, snapshots = Journal(db, name), Snapshots(db, name)
        self.results = Results(db, name, job.messages, settings.history_mb * 1e6)
        self.outbox = Outbox(self.results, broker, settings.topics)
        self.sites = Sites(job, settings, self._journal, snapshots)
        self.redeliveries = RedeliveryFilter(self._journal)
        self._rollups, self._tasks = PendingRollups(job.messages), Tasks(broker.wake)
        self._follower = job.follower(settings, self.results) if job.follower else None
        self._schedule, self._saving = Schedule(), TimeBudget(SNAPSHOT_SHARE)
        self._publishing = TimeBudget(PUBLISHING_SHARE, PUBLISHING_BURST)
        self._published_at = self._backlog_at = time.monotonic()
        self._replay_seconds = 0.0
        for site in snapshots.sites():
            self.sites.restore(site)
        self._replay()
        self._hear(self.sites.processors)

    def take(self, batch: Batch, acknowledge: Callable[[], None]) -> None:
        """Once `acknowledge` is called, a crash can no longer lose these messages."""
        self._journal.hold(batch.pack())
        if not (self._alone and self._comes_again_anyway(batch)):
            self._journal.flush(durable=True)
        acknowledge()
        self._hear(self._apply(batch))

    def turn(self, listening: bool, backlog: bool, among: int = 1) -> float:
        """Do what is due: results of tasks, ticks, publishing, a snapshot. Return seconds to wait.

        Time passes for a quiet site only while we are `listening` and have no `backlog`. The
        shard is one `among` so many that share this process's time.
        """
        for site, result in self._tasks.results(self.sites.processors):
            self._journal.append(entry := {"site": site, "result": result}, durable=False)
            self._mark_changed(self._apply(entry))
        if ticks := self._schedule.ticks(time.monotonic(), listening and not backlog):
            self.tick(ticks)
        self._tasks.start(self.sites.processors)
        postponed_until = self._gather_states(backlog, among)
        self._store()
        self.outbox.turn()
        if self._follower:
            self._follower.turn(self.sites.processors)
        if self._snapshot_due():
            self.save()
        now = time.monotonic()
        due = min(self._schedule.next_tick(now), self._rollups.due_at, postponed_until)
        return 0.0 if self.outbox.busy else min(max(0.0, due - now), 1.0)

    def tick(self, idle: dict[str, float]) -> None:
        """Tick these sites, each with the seconds for which it has been idle."""
        self._journal.hold(entry := {"ticks": idle})
        self._mark_changed(self._apply(entry))

    def save(self) -> None:
        with self._saving.spending():
            self._store(everything=True)
            with self._db.transaction(durable=True):
                self.sites.save()
                self.results.trim()
        self._replay_seconds = 0.0

    def close(self) -> None:
        """Store and publish the last of everything."""
        later = time.monotonic() + 60  # by when no message is held back any more
        for site in self.sites.processors:
            while self.sites.gather(site, later):
                self._store()
        self.outbox.turn()
        self._broker.flush(2.0)
        self.outbox.turn()
        self.save()

    def _replay(self) -> None:
        """Rollups are sums, so the outputs up to the mark must not be stored again."""
        stored = self.results.marks["stored"]
        for position, entries in self._journal.rows():
            for entry in entries:
                self._apply(entry)
            if position <= stored:
                self.sites.outputs.clear()
            else:
                self._store(position=position)

    def _apply(self, entry: State | Batch) -> set[str]:
        start = time.thread_time()
        sites = self.sites.apply(entry)
        self._replay_seconds += time.thread_time() - start
        return sites

    def _store(self, everything: bool = False, position: int | None = None) -> None:
        """Store the outputs so far, with the entries that they follow from, then publish them.

        Rollups may wait for more, unless `everything` is asked for. Whenever none waits, the mark
        `stored` moves to the journal's `position`, by default its end.
        """
        outputs, self.sites.outputs = self._rollups.hold_back(self.sites.outputs), []
        reset = any(frames is None for _, frames in outputs)
        rollups_due = everything or reset or time.monotonic() >= self._rollups.due_at
        if not (outputs or rollups_due or len(self._journal.held) >= HELD_ENTRIES):
            return
        with self._db.transaction():
            self._journal.flush()
            if rollups_due or not self._rollups:
                outputs += self._rollups.release()
                self.results.marks["stored"] = position or self._journal.position
            retained = self.results.store(outputs)
        self.outbox.retain(retained)

    def _gather_states(self, backlog: bool, among: int) -> float:
        """Publish the retained messages that are due, or else return when to try again."""
        now = time.monotonic()
        if backlog:
            self._backlog_at = now
        elif now - self._backlog_at > SHORTEST_TICK:  # the input has paused: nothing can starve
            self._publishing.reset()
        allowed_at = max(self._published_at + PUBLISH_EVERY, self._publishing.available_at)
        if now < allowed_at or self._broker.congested:
            return max(allowed_at, now + PUBLISH_EVERY)
        self._published_at = now
        with self._publishing.spending(among * backlog):
            for site in self._schedule.recently_changed(now):
                if self.sites.gather(site, now):
                    self._schedule[site].changed = now
            self._store()
        return float("inf")

    def _comes_again_anyway(self, batch: Batch) -> bool:
        """Whether it holds only other services' retained messages, which each start brings."""
        routes = (route(batch.prefix, topic) for topic in batch.topics)
        return all(site == "status" or kind in self._job.retained_inputs for site, kind in routes)

    def _hear(self, sites: Iterable[str]) -> None:
        known = [site for site in sites if site in self.sites.processors]
        for site in known:
            self._schedule.hear(site, time.monotonic())
        self._mark_changed(known)

    def _mark_changed(self, sites: Iterable[str]) -> None:
        for site in sites:
            self._schedule[site].changed = time.monotonic()
            self._tasks.consider(site)

    def _snapshot_due(self) -> bool:
        used = max(
            self._replay_seconds / REPLAY_SECONDS, self._journal.unsaved_bytes / REPLAY_BYTES
        )
        limit = 1.0 if self._alone else HANDOVER_SHARE
        return used > limit and time.monotonic() >= self._saving.available_at
