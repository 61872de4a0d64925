"""The store's one logic on PostgreSQL, and the epochs that fence it."""

import json
import random
from contextlib import closing
from itertools import product

import numpy as np
import polars as pl
import pytest

from motewatch.errors import Refusal
from motewatch.messages.outputs import Message, Rejected
from motewatch.messages.rollups import LinkRollup
from motewatch_services.runtime.store import queries, schema
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.journal import Journal
from motewatch_services.runtime.store.queries import Query
from motewatch_services.runtime.store.results import Record, Results
from motewatch_services.runtime.store.rollups import reading
from motewatch_services.runtime.store.snapshots import Snapshots
from motewatch_services.runtime.transport import QueueLost

pytestmark = pytest.mark.cluster

IDS = ["a", "B", "a.b", "a/b", "a b", "10", "9", "é", "Z_%", "'; --", "\\u0000"]


class Pair(Message):
    topic = "links"
    keys = ("src", "dst")
    rank = "quality"

    src: str
    dst: str
    time: float
    quality: float | None
    count: int
    anchor: bool
    state: str
    name: str | None


KINDS = {kind.topic: kind for kind in (Pair, Rejected, LinkRollup)}


@pytest.fixture
def connect(rig):
    from motewatch_services.runtime.cluster.postgres import Postgres

    opened = []

    def connect():
        opened.append(Postgres(rig.store, "test"))
        opened[-1].open("links")
        return opened[-1]

    yield connect
    for db in opened:
        db.close()


def claim(db, owner, check_still_ours=lambda: None):
    from motewatch_services.runtime.cluster import epochs

    return epochs.claim(db, "links/0", owner, check_still_ours)


def pairs(time, ids=IDS, **fixed):
    chance = random.Random(time)
    rows = [
        {
            "src": src,
            "dst": dst,
            "time": time + chance.random(),
            "quality": chance.choice([None, chance.random()]),
            "count": chance.randrange(200),
            "anchor": chance.random() < 0.3,
            "state": chance.choice(["good", "poor"]),
            "name": chance.choice([None, *IDS[:-1]]),
        }
        | fixed
        for src, dst in product(ids, ids[:3])
    ]
    return [("farm", {"links": pl.DataFrame(rows, infer_schema_length=None)})]


def answers(db):
    results = Results(db, "links/0", KINDS, 1e9)
    for time in range(0, 400, 40):
        results.store(pairs(time))
    results.store(pairs(500, IDS[:2], gone=True))
    events = [(name, at // 2, "t", name, "") for at, name in enumerate(IDS)]
    frame = pl.DataFrame(events, ["id", "time", "topic", "reason", "payload"], orient="row")
    results.store([("farm", {"rejected": frame}), ("farm", {"rejected": frame})])
    for day in range(150):
        increments = pl.DataFrame({"src": IDS, "dst": "B", "time": 8e4 * day, "received": day})
        results.store([("farm", {LinkRollup.topic: increments})])
    results.trim()
    asked = [Query(sort=way + name) for name in Pair.model_fields for way in ("", "-")]
    asked += [Query({name: value}) for name in ("src", "dst", "name") for value in IDS[:-1]]
    asked += [Query({"anchor": True}), Query({"anchor": False, "state": "poor"}, limit=3, offset=2)]
    asked += [Query(search=text) for text in ("b", "%", "_", "É", "'")]
    asked += [Query(), Query(since=360.25, until=360.75)]
    found = [queries.page(db, "farm", Pair, query) for query in asked]
    for query in Query(), Query(sort="topic"), Query(since=2), Query(search="A"):
        found.append(queries.page(db, "farm", Rejected, query))
    found += [queries.retired(db, "farm", Pair, 9, 0), queries.states(db, "farm", Pair)]
    found += [queries.keys(db, "farm", Pair, Query()), queries.tallies(db)]
    for ids in {}, {"src": "a/b"}, {"src": "é", "dst": "B"}:
        sums = reading.sums(db, "farm", LinkRollup, 1e5, ids=ids)
        found.append(sums.sort("src")["src", "time", "received"].rows())
    found.append(reading.extent(db, "farm", LinkRollup))
    found += [results.events_after(3, 5), results.retained_after(Record("farm", "", "", ""), 20)]
    found += [sorted(results.store([("farm", None)])), list(queries.sites_with_events(db))]
    return found


def test_postgresql_gives_the_same_answers_as_sqlite(connect, tmp_path):
    with writing(tmp_path, "links") as sqlite:
        expected = answers(sqlite)
    assert expected[0][1] == 3 * len(IDS) - 4
    assert answers(claim(connect(), "a")) == expected


def test_the_longest_ids_fit_an_index_and_a_nul_spoils_no_query(connect):
    chance, db = random.Random(0), claim(connect(), "a")
    site, *ids = ("".join(map(chr, chance.sample(range(2**16, 2**20), 128))) for _ in range(4))
    ((_, outputs),) = pairs(0, ids, name="a\0b")
    Results(db, "links/0", KINDS, 1e9).store([(site, outputs)])
    bodies, total = queries.page(db, site, Pair, Query(sort="count", search="\0"))
    assert (total, json.loads(bodies[0])["name"]) == (9, "a\0b")


def test_a_new_sites_state_is_found_by_its_primary_key(connect):
    plan = connect().rows("EXPLAIN DELETE FROM latest WHERE (site, topic, key) = ('a', 'b', 'c')")
    assert "latest_pkey" in str(plan)


def test_a_worker_that_lost_its_queue_cannot_write(connect):
    old = claim(connect(), "a")
    journal, results = Journal(old, "links/0"), Results(old, "links/0", KINDS, 1e9)
    with old.transaction():
        Snapshots(old, "links/0").save("farm", {"counts": np.arange(100_000)})
    journal.append({"by": "a"}, durable=True)
    new = claim(connect(), "b")
    for write in (
        lambda: journal.append({"by": "a, too late"}, durable=True),
        journal.trim,
        lambda: results.store(pairs(0)),
        lambda: results.mark("published", 7),
        lambda: results.store([("farm", None)]),
        results.trim,
    ):
        with pytest.raises(QueueLost):
            write()
    successor = Journal(new, "links/0")
    assert list(successor.replay()) == [{"by": "a"}]
    assert Snapshots(new, "links/0").load("farm")["counts"].tolist() == list(range(100_000))
    assert queries.tallies(new) == []


def test_a_worker_paused_inside_a_transaction_neither_holds_up_its_successor_nor_commits(connect):
    old = claim(connect(), "a")
    with pytest.raises(QueueLost), old.transaction():
        old.change("INSERT INTO marks VALUES ('links/0', 'late', ?)", [(1,)])
        new = claim(connect(), "b")
    assert new.rows("SELECT * FROM marks") == []


def test_a_worker_paused_while_it_claims_cannot_depose_its_successor(connect, rig):
    with pytest.raises(QueueLost):
        claim(connect(), "a", check_still_ours=lambda: claim(connect(), "b"))
    assert rig.owners() == {0: "b"}


def test_a_store_is_migrated_with_its_data_and_a_newer_one_is_refused(connect, rig, monkeypatch):
    from motewatch_services.runtime.cluster.postgres import Readers

    Journal(claim(connect(), "a"), "links/0").append({"kept": 1}, durable=True)
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, ["ALTER TABLE marks ADD x TEXT"]])
        with Readers(rig.store).reading("links") as unmigrated:
            assert unmigrated is None
        with closing(connect()) as db:
            assert db.rows("SELECT x FROM marks") == []
            assert list(Journal(db, "links/0").replay()) == [{"kept": 1}]
    with pytest.raises(Refusal, match="from a newer motewatch"):
        connect()
