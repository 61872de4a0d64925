import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from motewatch.links.messages import Blind, Link
from motewatch.messages import limits
from motewatch_services.runtime.store import codec, queries, schema
from motewatch_services.runtime.store.database import reading, writing
from motewatch_services.runtime.store.results import Results
from motewatch_services.runtime.store.snapshots import Snapshots
from tests.runtime.rig import Worker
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
    snapshots, rows = Snapshots(db, "links/0"), np.arange(10**6)
    snapshots.save("farm", {"rows": rows})
    before = db.value("SELECT total_changes()")
    rows[500_000] = -1
    snapshots.save("farm", {"rows": rows})
    assert db.value("SELECT total_changes()") - before == 1
    assert (snapshots.load("farm")["rows"] == rows).all()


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


def test_months_of_nodes_coming_and_going_leave_the_state_flat_and_their_totals_kept(data):
    worker, size = Worker("links", data), {}
    sites = worker.shard.sites
    for day in range(100):
        # Each day a node arrives, and sends every hour for five days.
        rows = [
            {"src": f"n{n}", "dst": "gw", "seq": hour, "time": traffic.START + 3600 * hour}
            for hour in range(24 * day, 24 * day + 24)
            for n in range(day, day + 5)
        ]
        worker.send("farm", "packets", rows)
        worker.shard.tick({"farm": 0.0})
        sites.gather("farm", 10.0 * day)
        size[day] = len(codec.encode(sites.processors["farm"].snapshot()))
    worker.stop()
    assert size[99] == pytest.approx(size[60], rel=0.15)
    live, retired = len(worker.get("farm/links")), worker.get("farm/retired/links")
    assert live == pytest.approx(limits.FORGET_SECONDS / DAY + 5, abs=2)
    assert (live + len(retired), retired[0]["received"]) == (104, 120)


def test_a_passer_by_leaves_no_row(db):
    results = Results(db, "links/0", {"links": Link}, 1e9)
    results.store(links(0, 2) + links(1, 2, gone=True, passer_by=[True, False]))
    (kept,), _ = queries.retired(db, "farm", Link, 9, 0)
    assert json.loads(kept)["src"] == "n1"


def test_one_sites_events_never_push_out_anothers(db, monkeypatch):
    monkeypatch.setattr("motewatch_services.runtime.store.results.EVENTS_KEPT", 5)
    results = Results(db, "links/0", {"blind": Blind}, 1e9)
    for site, count in ("quiet", 2), ("noisy", 20):
        events = pl.DataFrame({"id": map(str, range(count)), "time": np.arange(count)})
        results.store([(site, {"blind": events})])
    results.trim()
    found = (queries.page(db, site, Blind, queries.Query())[0] for site in ("quiet", "noisy"))
    assert [[json.loads(body)["time"] for body in page] for page in found] == [
        [1, 0],
        [19, 18, 17, 16, 15],
    ]


def test_a_revised_event_replaces_the_stored_one_and_is_published_again(db):
    class Revised(Blind):
        revised = True

    results = Results(db, "links/0", {"blind": Revised}, 1e9)
    for until in 1, 2, 2:
        results.store([("farm", {"blind": pl.DataFrame({"id": "a", "time": 0, "until": until})})])
    ((position, record),) = results.events_after(0, 9)
    assert (position, json.loads(record.body)["until"]) == (2, 2)
