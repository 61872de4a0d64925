import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from motewatch.links.messages import Link
from motewatch.messages import limits
from motewatch.stream.processor import Processor
from motewatch_services import workers
from motewatch_services.runtime.batch import Batch
from motewatch_services.runtime.job import Job
from motewatch_services.runtime.sites import Sites
from motewatch_services.runtime.store import codec, history, queries, schema
from motewatch_services.runtime.store.database import reading, writing
from motewatch_services.runtime.store.journal import Journal
from motewatch_services.runtime.store.results import Results
from motewatch_services.settings import load
from tests.support import traffic

DAY = 86_400


@pytest.fixture
def db(data):
    with writing(data, "links") as db:
        yield db


def links(time, count=1, **more):
    names = [f"n{n}" for n in range(count)]
    frame = pl.DataFrame({"src": names, "dst": "gw", "time": float(time), "quality": 1.0, **more})
    return [("farm", {"links": frame})]


def pages_in_use(db):
    return db.value("PRAGMA page_count") - db.value("PRAGMA freelist_count")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    arrays.arrays(
        arrays.floating_dtypes() | arrays.boolean_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    ),
    st.text(),
)
def test_a_state_comes_back_as_it_went(array, text):
    records = np.ones(3, np.dtype([("a", "u1"), ("b", [("c", "f8", (2, 3))])], align=True))
    back = codec.decode(codec.encode({"in": [{"array": array}], "text": text, "r": records[::2]}))
    np.testing.assert_array_equal(back["in"][0]["array"], array, strict=True)
    assert back["text"] == text
    assert back["r"]["b"]["c"].tolist() == records["b"]["c"][::2].tolist()


def test_a_state_never_holds_a_pickle():
    with pytest.raises(TypeError, match="arrays and JSON"):
        codec.encode({"objects": np.array([object()])})


def test_a_snapshot_writes_only_what_changed(db):
    journal, rows = Journal(db, "links/0"), np.arange(10**6)
    journal.save({"farm": {"rows": rows}})
    before = db.value("SELECT total_changes()")
    rows[500_000] = -1
    journal.save({"farm": {"rows": rows}})
    assert db.value("SELECT total_changes()") - before == 2  # the chunk, and the position
    assert (dict(journal.snapshots())["farm"]["rows"] == rows).all()


def test_a_migration_keeps_what_is_stored_and_is_all_or_nothing(data, monkeypatch):
    def open_with(*statements):
        monkeypatch.setattr(schema, "MIGRATIONS", [*released, list(statements)])
        with writing(data, "links"), reading(data, "links") as db:
            return db.rows("SELECT key, note FROM latest")

    with writing(data, "links") as db:
        Results(db, "links/0", {"links": Link}, 1e9).store(links(0))
    released, add = schema.MIGRATIONS, "ALTER TABLE latest ADD note TEXT DEFAULT 'new'"
    with pytest.raises(ValueError, match="no such table"):
        open_with(add, "DROP TABLE missing")
    assert open_with(add) == [("n0/gw", "new")]


def test_history_is_fine_for_the_last_minutes_and_coarse_for_the_last_month(db):
    results, now = Results(db, "links/0", {"links": Link}, 1e9), 30 * DAY
    for time in [*range(0, now - 600, 1800), *range(now - 600, now + 1)]:
        results.store(links(time))

    def times(since, points):
        found = history.read(db, ("farm", "links", "n0/gw"), since, now, points)
        return np.array([json.loads(body)["time"] for body in found])

    assert times(now - 600, 1000).tolist() == list(range(now - 600, now + 1, 2))
    month = times(0, 100)
    assert (len(month), month[0], month[-1]) == (100, 0, now)
    assert np.diff(month).max() <= 1.2 * now / 100


def test_history_stays_within_its_bound_and_keeps_its_reach(db):
    results = Results(db, "links/0", {"links": Link}, budget := 2e6)
    for step, time in enumerate(np.cumsum(np.geomspace(3600, 2, 1200))):
        results.store(links(time, count=min(step + 1, 60), rssi=-71.25))
    assert pages_in_use(db) * db.value("PRAGMA page_size") < budget
    found = history.read(db, ("farm", "links", "n0/gw"), 0, np.inf, 500)
    assert json.loads(found[0])["time"] == 3600


def test_months_of_nodes_coming_and_going_leave_memory_and_disk_flat(db):
    job, size = workers.job("links"), {}
    sites, journal = Sites(job, load(), print), Journal(db, "links/0")
    results = Results(db, "links/0", job.messages, 1e9)
    for day in range(100):
        # Each day a node arrives, and sends every hour for five days.
        rows = [
            {"src": f"n{n}", "dst": "gw", "seq": hour, "time": traffic.START + 3600 * hour}
            for hour in range(24 * day, 24 * day + 24)
            for n in range(day, day + 5)
        ]
        sites.take(Batch(["motewatch/farm/packets"], traffic.payloads(rows, 999), [0], "motewatch"))
        sites.apply({"ticks": {"farm": 0.0}})
        sites.gather("farm", 10.0 * day)
        results.store(sites.outputs)
        sites.outputs = []
        journal.save({"farm": (state := sites.processors["farm"].snapshot())})
        size[day] = len(codec.encode(state)), pages_in_use(db)
    assert size[99] == pytest.approx(size[60], rel=0.15)
    live = queries.page(db, "farm", Link, queries.Query())[1]
    assert live == pytest.approx(limits.FORGET_SECONDS / DAY + 5, abs=2)
    retired, total = queries.retired(db, "farm", Link, 1, 0)
    assert (live + total, json.loads(retired[0])["received"]) == (104, 120)


class Brittle(Processor):
    def __init__(self, _settings):
        self.seen = set()

    def process(self, kind, rows):
        if 13 in rows["seq"]:
            raise ZeroDivisionError
        self.seen |= set(rows["seq"])
        return {}

    tick = changes = snapshot = restore = None


def test_a_message_that_breaks_the_processor_is_rejected_alone_in_a_replay_too(monkeypatch):
    monkeypatch.setattr("motewatch_services.runtime.sites.log.disabled", True)
    job = Job("links", f"{__name__}:Brittle", ("packets",), ())
    payloads = traffic.payloads([{"src": "a", "dst": "b", "seq": n} for n in range(40)], 1)
    batch = Batch(["motewatch/farm/packets"] * 40, payloads, [0.0] * 40, "motewatch")
    sites = Sites(job, load(), print)
    sites.apply(codec.decode(codec.encode(batch.pack())))
    assert sites.processors["farm"].seen == set(range(40)) - {13}
    ((_, outputs),) = sites.outputs
    assert outputs["rejected"]["reason"].to_list() == [
        "could not be processed: ZeroDivisionError()"
    ]
