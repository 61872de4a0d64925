"""Reports on the simulator's town and home, against their truth and against each other."""

import json
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from typer.testing import CliRunner

from motewatch.reports.builder import build
from motewatch.reports.evidence import LINKS, NODES, READINGS
from motewatch.stream.rollups import LAST_TIME
from motewatch_services.cli import app
from motewatch_services.files.contents import Files
from motewatch_services.reporting import recorded as recorded_module
from motewatch_services.reporting.stored import StoredHistory
from motewatch_services.runtime.store.readers import readers
from motewatch_services.settings import load
from motewatch_simulator.trace import simulate
from tests.reports.histories import DAY, HOUR, by_node, day, recorded, store


@pytest.fixture(scope="module")
def town():
    return simulate("town", seed=2, days=30, devices=100)


@pytest.fixture(scope="module")
def month(town):
    return build(recorded(town.batches()), "town")


def test_a_month_s_delivery_is_exact(town, month):
    """For the frames from each device's first one heard to its last.

    No counter can show those that were lost between the last one heard and a rejoin.
    """
    time, heard = pl.col("time"), pl.col("receivers") > 0
    session = (pl.col("seq").diff() != 1).fill_null(True).cum_sum().over("node")
    shown = time.is_between(
        time.filter(heard).min().over("node"), time.filter(heard).max().over("node", "session")
    )
    frames = town.frames["truth/frames"].with_columns(session=session).filter(shown)
    truth = frames.group_by("node").agg(pl.len(), heard.sum())
    found = {device.node: (device.sent, device.received) for device in month.nodes if device.sent}
    assert found == {node: tuple(counts) for node, *counts in truth.rows()}
    assert len(found) == 100


def test_devices_that_died_or_went_unheard_do_not_pass_as_whole(town, month):
    planted, devices = town.incidents.filter(rule="node_silent"), by_node(month.nodes)
    assert {"dead", "unheard"} <= set(planted["kind"])
    for subject, since, until in planted["subject", "since", "until"].rows():
        if (lasted := (until or month.until) - since) > DAY:
            assert devices[subject].availability < 1 - 0.8 * lasted / (30 * DAY)
            assert (devices[subject].status == "silent") == (until is None)


def test_delivery_without_a_gateway_is_what_the_others_received(town, month):
    packets, devices = town.frames["packets"], by_node(month.nodes)
    for receiver in month.receivers:
        others = packets.filter(pl.col("dst") != receiver.node).unique(["src", "seq", "time"])
        heard = dict(others["src"].value_counts().rows())
        would_miss = set()
        for node, device in devices.items():
            if device.sent:
                without = heard.get(node, 0) / device.sent
                assert device.delivery_without.get(receiver.node, device.delivery) == without
                would_miss |= {node} if without < 0.95 <= device.delivery else set()
        assert {d.node for d in receiver.dependants if d.delivery >= 0.95} == would_miss
    assert any(receiver.dependants for receiver in month.receivers)


def test_gateways_show_their_outages_and_the_one_bad_antenna(town, month):
    (antenna,) = town.incidents.filter(rule="receiver_degraded")["subject"]
    for receiver in month.receivers:
        outages = town.incidents.filter(rule="receiver_down", subject=receiver.node)
        down = (outages["until"].fill_null(month.until) - outages["since"]).sum()
        assert receiver.uptime == approx(1 - down / (30 * DAY), abs=0.002)
        assert receiver.signal_change == approx(-12 * (receiver.node == antenna), abs=4)


def test_a_home_with_no_counters_is_judged_by_its_silences():
    home = simulate("home", seed=2, days=7)
    report = build(recorded(home.batches()), "home")
    silent = home.incidents.filter(rule="node_silent")["subject"]
    assert {d.node for d in report.nodes if d.status in ("silent", "missed")} == set(silent)
    assert len(report.nodes) == 15
    assert report.totals.delivery is None


def command(*words):
    done = CliRunner().invoke(app, ["report", *map(str, words), "-o", "-"], catch_exceptions=False)
    return json.loads(done.stdout)


@pytest.mark.parametrize(("kind", "seed"), [("town", 3), ("home", 4)])
def test_a_trace_gives_one_report_from_its_file_and_from_the_store_in_any_batches(
    kind, seed, tmp_path, monkeypatch
):
    dice = random.Random(seed)
    trace, path = simulate(kind, seed, days=7, devices=40), tmp_path / f"{kind}.jsonl"
    line = '{{"topic":"{}","time":{},"payload":{}}}'
    path.write_text("\n".join(line.format(*row) for row in trace.messages().rows()))

    def inputs():
        """In batches of another length each time, and each cut again at a random row."""
        for name, frame in Files(load()).in_time_order(path, grain=dice.uniform(6 * HOUR, 3 * DAY)):
            early = pl.col("row") < dice.choice(frame["row"])
            yield from (
                (name, frame.filter(part))
                for part in (early, ~early)
                if frame.select(part.any()).item()
            )

    settings = store(inputs(), kind, tmp_path / "data")
    monkeypatch.setattr(recorded_module, "ROWS_BETWEEN_MERGES", 5000)
    since, until = day(2) + dice.randrange(24) * HOUR, day(6) + dice.randrange(12) * HOUR
    from_file = command(path, "--since", since, "--until", until)
    assert len(from_file["incidents"]) >= 4
    assert command("--data", tmp_path / "data", "--since", since, "--until", until) == from_file
    rebatched = recorded(inputs(), since, until)
    assert build(rebatched, kind, since, until).model_dump(mode="json") == from_file
    stored = StoredHistory(readers(settings), kind)
    for rollup in NODES, LINKS, READINGS:
        one, other = (h.sums(rollup, since, until, 6 * HOUR) for h in (stored, rebatched))
        one, other = (sums.drop(LAST_TIME).sort(*rollup.keys, "time") for sums in (one, other))
        assert_frame_equal(one, other, rel_tol=1e-12)


def test_a_site_whose_times_all_lie_ahead_is_reported_on(tmp_path, monkeypatch):
    settings = store(simulate("town", seed=2, days=1, devices=10).batches(), "town", tmp_path)
    monkeypatch.setattr("time.time", lambda: day(-1))
    assert len(build(StoredHistory(readers(settings), "town"), "town", None, None).nodes) == 10
