"""Estimates, states and causes, on traffic whose truth is plain."""

import doctest

import numpy as np
import polars as pl
import pytest

from motewatch.links.analysis import analyze
from motewatch.links.forecast import routes
from motewatch.links.settings import LinkSettings
from tests.links.site import START, Site, between, checked, frame, run_of, traffic


def one_link(prr, seed=0, **figures):
    """A link with this chance for each frame; each figure is a value, or one for each frame."""
    random, seq = np.random.default_rng(seed), np.arange(len(prr))
    columns = {name: np.broadcast_to(value, len(seq)) for name, value in figures.items()}
    if "snr" in columns:
        columns["snr"] = columns["snr"] + random.normal(0, 1, len(seq))
    sent = checked({"src": "a", "dst": "gw", "seq": seq, "time": START + seq, **columns})
    return sent.filter(random.random(len(seq)) < prr)


def rows_of(sent, **settings):
    return pl.concat(analyze([("packets", sent)], LinkSettings(**settings)))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("before", [0.9, 1.0])
def test_the_estimate_stays_above_the_count_when_frames_drop_at_the_same_signal(seed, before):
    rows = rows_of(one_link(np.repeat([before, 0.5], [1500, 300]), seed, snr=12))
    after = rows.filter(pl.col("seq").is_between(1530, 1630))
    assert (after["prr_estimated"] > after["prr_counted"]).all()
    assert (after["prr_estimated"] - after["prr_counted"]).mean() > 0.08
    assert rows["cause"][-1] == "interference"


def test_the_estimate_follows_a_signal_that_it_has_seen_before():
    strong = np.arange(8000) // 500 % 2 == 0
    rows = rows_of(one_link(np.where(strong, 0.98, 0.4), snr=np.where(strong, 12, 4)))
    late = rows.filter(pl.col("seq") > 4000)
    assert (late["prr_estimated"] - late["prr_counted"]).abs().mean() < 0.05
    assert (rows["state"][-1], rows["cause"][-1]) in {
        ("poor", "weak_signal"),
        ("unstable", "weak_signal"),
    }


def test_leil_reads_only_lqi_and_snr_and_moves_only_on_a_packet():
    prr = np.where(np.arange(6000) // 500 % 2, 0.4, 0.9)
    sent = one_link(prr, snr=8, rssi=-100 + 30 * prr)
    rows = rows_of(sent, method="leil")
    blind = rows_of(sent.with_columns(rssi=pl.lit(-70.0)), method="leil")
    assert rows["prr_estimated"].equals(blind["prr_estimated"])
    assert rows["seq"].is_in(sent["seq"].implode()).all()
    assert rows.filter(pl.col("seq") < 99)["prr_estimated"].is_null().all()


def test_losses_before_a_higher_spreading_factor_remain_weak_signal():
    sent = one_link(np.repeat([0.4, 1], [100, 60]), snr=-8, sf=np.repeat([7, 12], [100, 60]))
    assert set(rows_of(sent)["cause"].drop_nulls()) == {"weak_signal"}


def test_with_no_signal_figures_the_cause_is_unknown():
    assert rows_of(one_link(np.full(200, 0.6)))["cause"][-1] == "unknown"


def test_states_follow_the_count_and_rank_worst_first():
    def state(frames, every):
        link = Site().send([frame(n) for n in range(frames) if n % 10 < every]).wait(1).link()
        return link.state, link.quality

    assert [state(9, 10), state(10, 10), state(201, 7), state(201, 3)] == [
        *(("warming", 1), ("good", 1), ("unstable", 0.7), ("poor", 0.3))
    ]


@pytest.mark.parametrize("period", [1, 60, 3600])
def test_a_stopped_sender_is_silent_within_ten_of_its_periods(period):
    sent = traffic(prr=0.97, period=period)
    sent = sent.filter((pl.col("src") != "n0") | between(0, 200 * period))
    site = Site().send(sent.filter(between(0, 205 * period))).wait(0)
    assert site.node("n0").state == "good"
    site.send(sent.filter(between(205 * period, 209 * period))).wait(0)
    node, link = site.node("n0"), site.link("n0", "gw0")
    assert (node.state, node.cause, node.receivers) == ("silent", "sender_down", 0)
    assert (node.last_heard, node.pace) == (START + 199 * period, pytest.approx(period))
    assert (link.state, link.cause, link.prr_forecast) == ("silent", "sender_down", None)
    assert site.node("gw0").state == site.node("n1").state == "good"
    assert site.send([frame(200, 209 * period, "n0", "gw0")]).node("n0").state == "good"


def test_a_lone_sender_falls_silent_by_the_wall_clock_and_its_receiver_is_not_blamed():
    site = Site().send(run_of(range(100))).wait(60)
    assert (site.link().cause, site.node("gw").state) == ("sender_down", "good")


def test_a_dead_receiver_is_blamed_for_its_senders_and_for_their_lost_frames():
    sent = traffic(receivers=1, prr=1)
    site = Site().send(sent.filter(between(0, 100))).wait(30)
    assert site.node("gw0").state == "down"
    assert (site.node("n3").state, site.node("n3").cause) == ("silent", "receiver_down")
    site.send(sent.filter(between(130, 130.2))).wait(0)
    assert (site.node("gw0").state, site.node("n3").cause) == ("good", "receiver_down")
    link = site.send(sent.filter(between(130.2, 150))).link("n3", "gw0")
    assert (link.state, link.cause) == ("unstable", "receiver_down")


def test_senders_that_wake_together_do_not_make_their_receiver_down():
    sent = traffic(50, 1, 20, prr=1, period=900).with_columns(time=START + 900.0 * pl.col("seq"))
    assert Site().send(sent).wait(899).node("gw0").state == "good"


def test_a_node_gets_the_share_that_any_receiver_heard():
    site = Site().send(traffic(receivers=2, frames=1000, prr=0.7))
    nodes = [site.node(f"n{at}") for at in range(10)]
    assert np.mean([node.delivery for node in nodes]) == pytest.approx(0.91, abs=0.02)
    assert np.mean([node.delivery_forecast for node in nodes]) == pytest.approx(0.91, abs=0.03)
    assert {(node.receivers, node.sole_receiver) for node in nodes} == {(2, None)}
    assert (site.node("gw0").role, site.node("gw0").senders) == ("receiver", 10)


def test_a_node_hangs_on_one_receiver_when_the_other_is_poor():
    packets = [frame(n, dst=dst) for n in range(99) for dst in "xy" if dst == "x" or n % 4 == 0]
    node = Site().send(packets).node("a")
    assert (node.receivers, node.sole_receiver, node.route) == (2, "x", ["a", "x"])


def test_a_route_avoids_a_link_whose_way_back_is_poor_and_follows_a_change():
    def mesh(frames, back):
        hops = [("a", "b"), ("b", "a"), ("b", "s"), ("s", "b"), ("a", "s"), ("s", "a")]
        return [
            frame(n, None, *hop) for n in frames for hop in hops if hop != hops[-1] or n % back == 0
        ]

    site = Site(sinks=["s"]).send(mesh(range(200), back=4))
    assert (site.node("a").route, site.node("a").etx) == (
        ["a", "b", "s"],
        pytest.approx(2, abs=0.1),
    )
    assert site.send(mesh(range(200, 900), back=1)).node("a").route == ["a", "s"]
    assert doctest.testmod(routes) == (0, 3)
