"""One queue's sites, and the order that makes them safe: journal, acknowledge, process, publish."""

import time
from collections.abc import Callable, Sequence
from itertools import compress

from motewatch.stream.processor import State
from motewatch_services.runtime.batch import Batch, stamps
from motewatch_services.runtime.job import Job
from motewatch_services.runtime.mqtt import Connection, Delivery
from motewatch_services.runtime.outbox import Outbox
from motewatch_services.runtime.pacing import TICK, Paces, Ration
from motewatch_services.runtime.repeats import Repeats
from motewatch_services.runtime.sites import Sites
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.journal import Journal
from motewatch_services.runtime.store.results import Results
from motewatch_services.runtime.tasks import Tasks
from motewatch_services.settings import Settings

PUBLISH_EVERY = 0.01
PUBLISHING_SHARE, PUBLISHING_BURST = 0.2, 0.25
"""Of the time, while input is waiting. The once-a-second rule makes messages come due together."""
SNAPSHOT_EVERY, SNAPSHOT_BYTES, SNAPSHOT_SHARE = 60.0, 2**27, 0.05
HANDOVER_SHARE = 1 / 8
"""Of those seconds and bytes, where a successor's replay of them would hold its sites up."""


class Shard:
    """Made from its snapshot and journal, so that it carries on where its last owner stopped."""

    def __init__(
        self, name: str, job: Job, settings: Settings, db: Sql, broker: Connection, alone: bool
    ) -> None:
        """Unless it is `alone`, another worker may have to take over at any moment."""
        self._alone = alone
        self._prefix, self._broker = settings.prefix, broker
        self._journal = Journal(db, name)
        self.results = Results(db, name, job.messages, settings.history_mb * 1e6)
        self.outbox = Outbox(self.results, broker, settings.topics)
        self.sites = Sites(job, settings, lambda site: self.outbox.retain(self.results.erase(site)))
        self._tasks = Tasks(broker.wake)
        self._follower = job.follower(settings, self.results) if job.follower else None
        self._repeats, self._paces = Repeats(self._journal, broker.filters), Paces()
        self._publishing = Ration(PUBLISHING_SHARE, PUBLISHING_BURST)
        self._saving = Ration(SNAPSHOT_SHARE)
        for site, state in self._journal.snapshots():
            try:
                self.sites.restore(site, state)
            except (LookupError, TypeError) as error:
                raise self._journal.damaged(f"the snapshot of site {site!r}") from error
        for entry in self._journal.replay():
            self.sites.apply(entry)
            self._store()
        self._saved = self._published = self._behind = time.monotonic()
        self._arrived = 0.0
        self._hear(list(self.sites.processors))

    def take(
        self,
        deliveries: Sequence[Delivery],
        acknowledge: Callable[[], None],
        arrivals: Sequence[float] | None = None,
    ) -> None:
        """Once `acknowledge` is called, a crash can no longer lose these messages."""
        arrivals = arrivals or stamps(len(deliveries), self._arrived)
        self._arrived = arrivals[-1]
        if not any(fresh := self._repeats.fresh(deliveries)):
            acknowledge()
            return
        deliveries, arrivals = list(compress(deliveries, fresh)), list(compress(arrivals, fresh))
        batch = Batch.of(deliveries, arrivals, self._prefix)
        self._journal.append(batch.pack(), durable=True)
        acknowledge()
        self._hear(self.sites.take(batch))

    def turn(self, listening: bool, backlog: bool, among: int = 1) -> float:
        """Do what is due: results of tasks, ticks, publishing, a snapshot. Return seconds to wait.

        Time passes for a quiet site only while we are `listening` and have no `backlog`. The
        shard is one `among` so many that share this process's time.
        """
        for site, result in self._tasks.results(self.sites.processors):
            self._apply({"site": site, "result": result})
            self._stir(site)
        now = time.monotonic()
        if ticks := self._paces.ticks(now, attentive=listening and not backlog):
            self._apply({"ticks": ticks})
            for site in ticks:
                self._stir(site)
        self._tasks.start(self.sites.processors)
        if backlog:
            self._behind = now
        elif now - self._behind > TICK:  # the input has paused, so there is nothing to starve
            self._publishing.forgive()
        publish_at = max(self._published + PUBLISH_EVERY, self._publishing.next)
        if not (held := now < publish_at or self._broker.congested):
            with self._publishing.spending(among * backlog):
                self._publish(now)
        self._store()
        self.outbox.turn()
        if self._follower:
            self._follower.turn()
        if self._snapshot_due():
            self.save()
        now = time.monotonic()
        due = self._paces.next_tick(now)
        if held:
            due = min(due, max(publish_at, now + PUBLISH_EVERY))
        return 0.0 if self.outbox.busy else min(max(0.0, due - now), 1.0)

    def save(self, last: bool = False) -> None:
        with self._saving.spending():
            self._store()
            known = self.sites.processors
            changed = {s: known[s].snapshot() if s in known else None for s in self.sites.unsaved}
            self._journal.save(changed, last)
            self.sites.unsaved.clear()
            self.results.trim()
        self._saved = time.monotonic()

    def close(self) -> None:
        """Store and publish the last of everything."""
        later = time.monotonic() + 60
        for site in self.sites.processors:
            while self.sites.gather(site, later):
                self._store()
        self.outbox.turn()
        self._broker.flush(2.0)
        self.outbox.turn()
        self.save(last=self._alone and self._broker.ready)

    def _apply(self, entry: State) -> None:
        self._journal.append(entry, durable=False)
        self.sites.apply(entry)

    def _hear(self, sites: list[str]) -> None:
        now = time.monotonic()
        for site in sites:
            if site in self.sites.processors:
                self._paces.hear(site, now)
                self._stir(site)

    def _stir(self, site: str) -> None:
        self._paces[site].stirred = time.monotonic()
        self._tasks.consider(site)

    def _publish(self, now: float) -> None:
        self._published = now
        for site in self._paces.stirred(now):
            if self.sites.gather(site, now):
                self._paces[site].stirred = now
        self._store()

    def _store(self) -> None:
        if outputs := self.sites.outputs:
            self.sites.outputs = []
            self.outbox.retain(self.results.store(outputs))

    def _snapshot_due(self) -> bool:
        now, unsaved = time.monotonic(), self._journal.unsaved_bytes
        share = 1.0 if self._alone else HANDOVER_SHARE
        overdue = unsaved > 0 and now - self._saved > SNAPSHOT_EVERY * share
        wanted = overdue or unsaved > SNAPSHOT_BYTES * share
        return wanted and now >= self._saving.next
