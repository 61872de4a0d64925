"""The order of journal, processing and store, with a processor that only counts."""

import time
from unittest.mock import Mock

import polars as pl
import pytest

from motewatch.messages.rollups import NodeRollup
from motewatch.stream.processor import Processor
from motewatch_services.gateway.stored.catalog import Catalog
from motewatch_services.runtime.job import Job
from tests.runtime.rig import Worker

POISON = 13, 71, 72


class Counter(Processor):
    """It fails halfway through a batch, having already counted the rows before the bad one."""

    def __init__(self, _settings):
        self.seen, self.idle = [], 0.0

    def process(self, kind, rows):
        for seq in rows.get_column("seq", default=()):
            if seq in POISON:
                raise ZeroDivisionError
            self.seen.append(seq)
        return {NodeRollup.topic: rows.select("time", node="src", received=1)}

    def tick(self, idle):
        self.idle += idle
        return {}

    def changes(self, now):
        return {}

    def snapshot(self):
        return vars(self)

    def restore(self, state):
        vars(self).update(state)


@pytest.fixture
def worker(data, monkeypatch):
    monkeypatch.setattr("motewatch_services.runtime.shard.sites.log.disabled", True)
    worker = Worker(Job("links", f"{__name__}:Counter", ("packets",), (NodeRollup,)), data)
    yield worker
    worker.kill()


def send(worker, counters, site="farm"):
    worker.send(site, "packets", *({"src": "a", "dst": "b", "seq": n} for n in counters))


def received(worker, site="farm"):
    return Catalog(worker.settings).sums(site, NodeRollup)["received"].sum()


def test_a_failing_message_is_rejected_alone_and_its_neighbours_count_once(worker):
    send(worker, range(5))
    worker.shard.save()
    for start in range(5, 100, 19):
        send(worker, range(start, start + 19))
        send(worker, [0], site="other")
        worker.turn()
    good = [n for n in range(100) if n not in POISON]
    for _ in "live", "replayed":
        assert worker.shard.sites.processors["farm"].seen == good
        assert worker.shard.sites.processors["other"].seen == [0] * 5
        worker.until(lambda: received(worker) == len(good))
        reasons = [each["reason"] for each in worker.get("farm/rejected")]
        assert reasons == ["could not be processed: ZeroDivisionError()"] * len(POISON)
        worker.kill()
        worker.start()


def test_a_panic_in_one_sites_tick_spares_the_others_but_a_lack_of_memory_stops_all(worker):
    send(worker, [0])
    send(worker, [0], site="other")
    farm, other = worker.shard.sites.processors.values()
    farm.tick = Mock(side_effect=[pl.exceptions.PanicException(), MemoryError()])
    other.tick = Mock(return_value={})
    worker.shard.tick({"farm": 1.0, "other": 2.0})
    other.tick.assert_called_once_with(2.0)
    with pytest.raises(MemoryError):
        worker.shard.tick({"farm": 1.0})


def test_rollups_count_once_whether_or_not_they_were_written_before_a_kill(worker):
    send(worker, range(3))
    worker.turn()
    send(worker, range(3, 10))
    assert received(worker) == 3
    for _ in range(2):
        worker.kill()
        worker.start()
    worker.stop()
    assert received(worker) == 10


def test_a_replayed_reset_keeps_what_came_after_it(worker):
    send(worker, range(3), "demo")
    worker.turn()
    worker.send("demo", "reset", {})
    send(worker, range(5), "demo")
    worker.turn()
    worker.kill()
    worker.start()
    worker.stop()
    assert received(worker, "demo") == 5


def test_a_quiet_site_is_ticked_but_writes_nothing_until_something_follows(worker):
    send(worker, [0])
    worker.turn()
    written, counter = (
        worker.db.value("SELECT total_changes()"),
        worker.shard.sites.processors["farm"],
    )
    while counter.idle < 0.5:
        worker.shard.turn(listening=True, backlog=False)
    assert worker.db.value("SELECT total_changes()") == written
    send(worker, [1])
    worker.kill()
    worker.start()
    assert worker.shard.sites.processors["farm"].idle == counter.idle


def test_a_long_trickle_is_written_in_fewer_pieces(worker, monkeypatch):
    start = time.monotonic()
    for step in range(150):
        monkeypatch.setattr(time, "monotonic", lambda step=step: start + 6 * step)
        send(worker, [0])
        worker.turn()
        if step % 24 == 0:
            assert step + 1 - received(worker) <= (0 if step < 60 else 5)
    assert worker.db.value("SELECT max(number) FROM rollups") < 95


def test_progress_tells_old_input_from_live(worker):
    worker.send("farm", "packets", [{"src": "a", "dst": "b", "time": 1e9 + n} for n in range(3)])
    worker.turn()
    progress = worker.get("farm/progress/links")
    assert (progress["time"], worker.get("farm/progress")) == (1e9 + 1, [progress])
    assert progress["arrival"] > 1.7e9
