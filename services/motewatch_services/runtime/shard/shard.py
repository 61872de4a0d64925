"""A shard is the sites whose input comes through one queue of the broker, for one job.

Each batch of input is written to the journal, acknowledged to the broker, and then processed. Its
outputs are stored, and only then published. After a crash, the shard loads its last snapshot and
processes the journal's later entries again, so acknowledged input is neither lost nor doubled.

Outputs are of three kinds. States are retained messages, such as a link's latest PRR. Events happen
once. Rollups are increments to the history, and are the only kind that must not be stored twice.
"""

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
"""While input is waiting, publishing states may take this share of the time, in bursts of so many
seconds. Each state is published at most once a second, so many of them come due together."""
REPLAY_SECONDS, REPLAY_BYTES = 5.0, 2**27
"""A snapshot is taken when a restart would have this much processing, or this much input, to
replay. So a quiet network's disk is left alone for hours."""
HANDOVER_SHARE = 1 / 8
"""In a cluster a snapshot is taken at this share of those limits, because the replay holds up the
other sites of the worker that takes over."""
SNAPSHOT_SHARE = 0.05
"""Taking snapshots may use at most this share of the time."""
HELD_ENTRIES = 1000
"""Entries that a crash may safely lose, such as ticks, wait in memory until there is an output to
store, or until there are this many."""


class Shard:
    """Made from its snapshot and journal, so that it carries on where its last owner stopped."""

    def __init__(
        self, name: str, job: Job, settings: Settings, db: Sql, broker: Connection, alone: bool
    ) -> None:
        """`alone` is false in a cluster, where another worker may take over at any moment."""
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
        """Journal a batch, call `acknowledge` once no crash can lose it, and then process it."""
        self._journal.hold(batch.pack())
        if not (self._alone and self._comes_again_anyway(batch)):
            self._journal.flush(durable=True)
        acknowledge()
        self._hear(self._apply(batch))

    def turn(self, listening: bool, backlog: bool, among: int = 1) -> float:
        """Do what is due: results of tasks, ticks, publishing, a snapshot. Return seconds to wait.

        A site counts as idle only while we are `listening` to the broker and have no `backlog` of
        input, since otherwise its silence may be our own doing. `among` is the number of shards
        that share this process's time.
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
        """Tell each site's processor how many more seconds have passed without input.

        Ticks are journalled like input, so that a replay gives the same results.
        """
        self._journal.hold(entry := {"ticks": idle})
        self._mark_changed(self._apply(entry))

    def save(self) -> None:
        """Store all outputs and take a snapshot, so that a restart has nothing to replay."""
        with self._saving.spending():
            self._store(everything=True)
            with self._db.transaction(durable=True):
                self.sites.save()
                self.results.trim()
        self._replay_seconds = 0.0

    def close(self) -> None:
        """Store and publish the last of everything."""
        later = time.monotonic() + 60  # By then every state is due to be published.
        for site in self.sites.processors:
            while self.sites.gather(site, later):
                self._store()
        self.outbox.turn()
        self._broker.flush(2.0)
        self.outbox.turn()
        self.save()

    def _replay(self) -> None:
        """Process the journal's entries since the snapshot again.

        The outputs up to the position marked `stored` are in the database already. They are
        dropped, because storing a rollup again would add it to the history twice.
        """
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

        Rollups are held back so that many are written at once, unless `everything` is asked for.
        Whenever none is left waiting, the mark `stored` moves to `position`, which is by default
        the end of the journal.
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
        """Publish the states that are due and return infinity, or return when to try again."""
        now = time.monotonic()
        if backlog:
            self._backlog_at = now
        elif now - self._backlog_at > SHORTEST_TICK:  # No input waits, so publishing delays none.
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
        """Whether the batch holds only other services' retained messages.

        The broker sends those again at each start, so they need not be on disk to be acknowledged.
        """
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
