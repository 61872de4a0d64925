"""One trace gives the same rollups and transitions however it reaches a worker."""

import random
from itertools import pairwise

import pytest
from polars.testing import assert_frame_equal

from motewatch.messages.columns.wire import payloads
from motewatch.messages.rollups import Merge
from motewatch.parsing import parse
from motewatch.stream.rollups import merge
from motewatch_services import workers
from motewatch_services.gateway.stored.catalog import Catalog
from motewatch_services.runtime.batch import Batch
from motewatch_services.settings import load
from motewatch_simulator.trace import simulate
from tests.runtime.rig import Worker

HOUR = 3600


@pytest.fixture(scope="module", params=["links", "outliers"])
def job(request):
    return workers.job(request.param)


@pytest.fixture(scope="module")
def messages(job):
    """`kind, time, payload` of a small town's week, with every kind of incident in it."""
    found = []
    for kind, rows in simulate("town", seed=3, days=7, devices=30).batches(seconds=900):
        if kind in job.inputs:
            time = rows["time"].max()
            found += [(kind, time, payload) for payload in payloads(kind, rows, 10)]
    return found


def rollup_kinds(job):
    return [kind for kind in job.outputs if kind.nature == "rollup"]


@pytest.fixture(scope="module")
def from_a_file(job, messages):
    """What the processor alone gives, with no store and no ticks."""
    processor = job.build(load())
    outputs = [
        processor.process(kind, parse(kind, [body], [at]).rows) for kind, at, body in messages
    ]
    frames = {topic: [each[topic] for each in outputs if topic in each] for topic in job.messages}
    hourly = [merge(kind, frames[kind.topic], HOUR) for kind in rollup_kinds(job)]
    transitions = [row for frame in frames["transitions"] for row in frame.to_dicts()]
    assert hourly and all(len(each) > 1000 for each in hourly) and len(transitions) > 3
    return hourly, transitions


def take(worker, messages):
    kinds, times, bodies = zip(*messages, strict=True)
    topics = [f"motewatch/town/{kind}" for kind in kinds]
    worker.shard.take(Batch(topics, bodies, times, "motewatch"), lambda: None)


def in_batches(messages, count, chance):
    cuts = [0, *sorted(chance.sample(range(1, len(messages)), count - 1)), len(messages)]
    return (messages[start:end] for start, end in pairwise(cuts))


def at_full_speed(worker, messages, chance):
    take(worker, messages)


def live(worker, messages, chance):
    """The site is ticked through the second after each small batch."""
    for batch in in_batches(messages, 300, chance):
        take(worker, batch)
        worker.shard.tick({"town": 1.0})
        worker.turn()


def killed(worker, messages, chance):
    """Before or after the outputs of a batch were stored, and before or after a snapshot."""
    for batch in in_batches(messages, 16, chance):
        take(worker, batch)
        for step, likelihood in (worker.turn, 0.6), (worker.shard.save, 0.3):
            if chance.random() < likelihood:
                step()
        if chance.random() < 0.5:
            worker.kill()
            worker.start()


@pytest.mark.parametrize(("way", "seed"), [(at_full_speed, 0), (live, 0), (killed, 0), (killed, 1)])
def test_the_past_is_the_same(job, messages, from_a_file, data, way, seed):
    worker = Worker(job, data)
    way(worker, messages, random.Random(seed))
    worker.stop()
    hourly, transitions = from_a_file
    for kind, expected in zip(rollup_kinds(job), hourly, strict=True):
        stored = Catalog(worker.settings).sums("town", kind, period=HOUR)
        # A pause closes a frame before the next one does, so an estimate may be a frame newer.
        lasts = [name for name, rule in kind.merges().items() if rule is Merge.LAST]
        left_out = ["last_time", *lasts] if way is live and job.name == "links" else []
        both = (rows.sort(*kind.keys, "time").drop(left_out) for rows in (stored, expected))
        assert_frame_equal(*both, rel_tol=1e-12, abs_tol=1e-9)
    stored = worker.get("town/transitions", limit=10_000)
    assert {each["id"]: each for each in stored} == {each["id"]: each for each in transitions}
