"""Rollups in the store, and the history that the gateway makes of them."""

from math import inf

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from motewatch.messages.rollups import LinkRollup, ReadingRollup
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.results import Results
from motewatch_services.runtime.store.rollups import reading
from motewatch_services.runtime.store.rollups import writing as tiers
from motewatch_services.settings import load
from tests.runtime.rig import reader

HOUR, DAY = 3600, 86_400
START = 20_000 * DAY


@pytest.fixture
def db(data):
    with writing(data, "links") as db:
        yield db


@pytest.fixture
def get(data):
    return reader(load(data=data))


@pytest.fixture(autouse=True)
def sorted_soon(monkeypatch):
    monkeypatch.setattr(tiers, "UNSORTED_CHUNKS", 3)
    monkeypatch.setattr(tiers, "CHUNK_ROWS", 50)


def frames(times, src="n0", **figures):
    rows = {"src": src, "dst": "gw", "time": START + np.array(times, float)}
    return pl.DataFrame(rows | {"sent": 1, "received": 1} | figures)


def store(db, rows, pieces=1, site="farm", budget=1e9, kind=LinkRollup):
    results = Results(db, "links/0", {kind.topic: kind}, budget)
    for piece in rows.iter_slices(-(-len(rows) // pieces)):
        results.store([(site, {kind.topic: piece})])


@pytest.mark.parametrize("seed", range(4))
def test_sums_over_whole_hours_are_exact_however_the_rows_came(db, seed):
    random, count = np.random.default_rng(seed), 3000
    times = np.sort(random.integers(0, 6 * DAY, count))
    times -= random.integers(0, 3 * DAY, count) * (random.random(count) < 0.05)  # late rows
    signal = pl.Series(random.integers(-120, -60, count)).scatter(range(0, count, 3), None)
    senders = random.choice(["a", "é/b", "Z", "a b"], count)
    rows = frames(times, senders, rssi_least=signal, prr_counted=signal / -200)
    store(db, rows, pieces=int(random.integers(1, 40)))
    for first, last in (-inf, inf), *np.sort(random.integers(0, 150, (4, 2))):
        since, until = START + HOUR * first, START + HOUR * last
        within = rows.filter(pl.col("time").is_between(since, until, "left"))
        expected = (
            within.sort("time", maintain_order=True)
            .group_by("src")
            .agg(
                pl.col("sent").sum().cast(pl.Int64),
                pl.col("rssi_least").min().cast(float),
                pl.col("prr_counted").drop_nulls().last(),
                alone=pl.lit(None, pl.Int64),
            )
        )
        found = reading.sums(db, "farm", LinkRollup, since, until)[expected.columns]
        assert_frame_equal(found, expected, check_row_order=False)


def test_history_is_fine_for_the_last_hours_and_hourly_for_the_month(db, get):
    end = 30 * DAY
    store(db, frames([*range(0, end - HOUR, 300), *range(end - HOUR, end)]), pieces=40)
    path = "farm/links/n0/gw/history"
    recent = get(path, since=START + end - HOUR)
    assert {(point["period"], point["received"]) for point in recent} == {(10, 10)}
    month = get(path, points=1000)
    assert ({point["period"] for point in month}, len(month)) == ({HOUR}, 30 * 24)
    for points in 1, 7, 100:
        few = get(path, points=points)
        assert points / 3 < len(few) <= points
        assert sum(point["sent"] for point in few) == sum(point["sent"] for point in month)


def test_silence_is_a_point_with_no_figures_and_a_lost_frame_is_none(db, get):
    hours = np.arange(30 * 24)
    heard = ((hours < 240) | (hours >= 336)) & (hours % 17 != 5) & (hours < 600)
    signal = {"rssi_count": heard.astype(int), "rssi_sum": -90.0 * heard}
    own = frames(HOUR * hours + 60, received=heard.astype(int), **signal)
    store(db, own.filter(hours < 600), pieces=5)
    store(db, frames(HOUR * hours + 60, src="n1"))
    points = get("farm/links/n0/gw/history", points=1000)
    silent = [p for p in points if p["silent"]]
    spans = [(p["start"] - START, p["start"] + p["period"] - START) for p in silent]
    assert np.array(spans) / HOUR == pytest.approx(np.array([(240, 336), (600, 719)]), abs=1)
    assert {p["rssi"] for p in silent} == {None}
    assert {p["rssi"] for p in points if p["received"]} == {-90}
    assert not any(p["silent"] for p in get("farm/links/n1/gw/history"))


def test_a_nodes_attributes_share_a_point(data, get):
    rows = {"node": "n0", "attribute": ["t", "rh", "t"], "time": START + np.array([0, 0, 1.0])}
    figures = dict.fromkeys(("sum", "least", "most", "value"), (20.0, 40.0, 22.0))
    with writing(data, "outliers") as db:
        increments = pl.DataFrame(rows | figures | {"count": 1, "flags": [1, 0, 0]})
        store(db, increments, kind=ReadingRollup)
    (point,) = get("farm/nodes/n0/history")
    assert (point["time"], point["outlier"], point["expected"]) == (START + 1, True, {})
    assert (point["values"], point["mean"]) == ({"t": 22, "rh": 40}, {"t": 21, "rh": 40})


def test_one_wrong_clock_makes_nothing_old(db, get):
    honest = frames(np.repeat(np.arange(0, HOUR, 10), 2), ["n0", "n1"] * 360)
    wrong = honest.with_columns(src=pl.lit("bad"), time=pl.col("time") + 80 * 365 * DAY)
    store(db, pl.concat([honest, wrong]).sort(pl.col("time") % HOUR), pieces=20)
    assert [point["period"] for point in get("farm/links/n0/gw/history")] == [10] * 360


def test_a_crowded_site_pays_for_the_room_alone_and_its_sums_stay_whole(db, get):
    budget, random = 100_000, np.random.default_rng(0)
    store(db, frames(range(0, 2 * HOUR, 10)), pieces=8, site="farm", budget=budget)
    before = get("farm/links/n0/gw/history", points=1000)
    times = np.sort(random.integers(0, 6 * DAY, 20_000))
    crowd = frames(times, [f"phone {t // 7200}-{t % 5}" for t in times])
    store(db, crowd.with_columns(prr_counted=random.random(len(times))), 20, "mall", budget)
    assert budget / 4 < db.value("SELECT sum(length(bytes)) FROM rollups") <= budget
    assert get("farm/links/n0/gw/history", points=1000) == before
    assert reading.sums(db, "mall", LinkRollup)["received"].sum() == len(times)


@pytest.mark.parametrize("ids", [{"src": "n3"}, {"dst": "gw1"}, {"src": "n3", "dst": "gw1"}])
def test_one_nodes_or_links_sums_are_its_part_of_the_sites(db, ids):
    random, count = np.random.default_rng(0), 3000
    rows = frames(np.sort(random.integers(0, 4 * DAY, count)), rssi_most=random.random(count))
    ends = {"src": [f"n{n}" for n in range(9)], "dst": ["gw0", "gw1", "gw10"]}
    rows = rows.with_columns(pl.Series(end, random.choice(of, count)) for end, of in ends.items())
    store(db, rows, pieces=30)
    own = reading.sums(db, "farm", LinkRollup, ids=ids)
    assert own["received"].sum() == len(rows.filter(**ids))
    whole = reading.sums(db, "farm", LinkRollup)
    assert_frame_equal(own, whole.filter(**ids), check_row_order=False)
