"""Each failure is one transition against its culprit, live and in a replay alike."""

import numpy as np
import polars as pl
import pytest

from motewatch.links.conditions.flags import NAMES
from motewatch_simulator.trace import simulate
from tests.links import simulated
from tests.links.site import START, Site, between, checked, frame, run_of, traffic

HOUR, DAY = 3600, 86_400


def spans(site):
    return [(t.condition, t.subject, t.active, t.since - START) for t in site.events["transitions"]]


def live(packets):
    """Fed at the frames' own pace, with the ticks that come in between."""
    site, before = Site(), START
    for (time,), rows in packets.group_by("time", maintain_order=True):
        site.wait((time - before) / 2).wait((time - before) / 2).send(rows)
        before = time
    return site


FAILURES = {
    "network_silent network": pl.lit(True),
    "receiver_down gw1": pl.col("dst") == "gw1",
    "node_silent n2": pl.col("src") == "n2",
}


@pytest.mark.parametrize("failure", FAILURES)
def test_an_outage_is_told_once_and_alike_live_and_replayed(failure):
    sent = traffic(6, frames=110, prr=1, period=60).filter(
        ~(between(2400, 4800) & FAILURES[failure])
    )
    replayed = Site().send(sent)
    (*start, began), (*end, ended) = spans(replayed)
    assert (start, end) == ([*failure.split(), True], [*failure.split(), False])
    assert (began, ended) == pytest.approx((2400, 4800), abs=60)
    assert spans(live(sent)) == spans(replayed)
    pieces = Site()
    for rows in sent.iter_slices(37):
        pieces.send(rows).wait(0)
    assert pieces.events["transitions"] == replayed.events["transitions"]


def star():
    """n0 to n3 are heard by gw1 alone, and the others by both gateways."""
    return traffic(8, frames=300, prr=1).filter((pl.col("dst") == "gw1") | (pl.col("src") >= "n4"))


def test_a_dead_sender_is_still_to_blame_when_one_of_its_receivers_fails_later():
    dead = (pl.col("src") == "n5") & between(100, 300)
    down = (pl.col("dst") == "gw0") & between(200, 300)
    site = Site().send(star().filter(~dead, ~down))
    assert (site.node("n5").state, site.node("n5").cause) == ("silent", "sender_down")


def test_a_gateway_names_its_dependants_and_answers_for_their_silence():
    site = Site().send(star().filter(between(0, 100)))
    dependants = ["n0", "n1", "n2", "n3"]
    assert (site.node("gw1").dependants, site.node("gw0").dependants) == (dependants, [])
    assert (
        site.link("n0", "gw1").used and site.link("n5", "gw0").used != site.link("n5", "gw1").used
    )
    site.send(star().filter(between(100, 200), dst="gw0"))
    [down] = site.events["transitions"]
    assert (down.subject, down.nodes, site.node("gw1").dependants) == (
        "gw1",
        dependants,
        dependants,
    )
    assert site.link("n0", "gw1").used
    site.send(star().filter(between(200, 300), pl.col("src") != "n3"))
    assert site.told()[1:] == [("receiver_down", "gw1", False), ("node_silent", "n3", True)]


@pytest.mark.parametrize(
    ("last_hop", "culprit"),
    [(False, ("receiver_down", "gw0")), (True, ("network_silent", "network"))],
)
def test_a_quiet_site_blames_its_only_gateway_but_not_a_coordinator(last_hop, culprit):
    sent = traffic(5, 1, 50, prr=1).with_columns(last_hop=pl.lit(last_hop))
    assert Site().send(sent).wait(5).wait(600).told() == [(*culprit, True)]


def test_senders_that_wake_together_raise_nothing_in_between():
    sent = traffic(50, 2, 20, prr=1, period=900)
    sent = sent.with_columns(
        time=START + 900 * pl.col("seq") + (pl.col("time") - START) % 900 / 100
    )
    assert Site().send(sent).told() == live(sent.filter(pl.col("seq") < 5)).told() == []


def test_a_gateway_that_delivers_its_backlog_takes_nobody_else_down():
    held = between(100, 200) & (pl.col("dst") == "gw1")
    arrival = pl.when(held).then(START + 200).otherwise("time")
    site = Site().send(star().sort(arrival, maintain_order=True))
    assert site.told() == [("receiver_down", "gw1", active) for active in (True, False)]
    assert set(site.all_totals().values()) == {(300, 0)}


def test_a_mote_that_stops_is_silent_and_one_that_sends_on_is_deaf():
    def works(n, src, dst):
        return src != dst and (n < 100 or ("a" not in (src, dst) and dst != "b"))

    motes = "abcdef"
    hops = [(n, src, dst) for n in range(150) for src in motes for dst in motes]
    heard = [
        frame(n, n + motes.index(src) / 6, src, dst) for n, src, dst in hops if works(n, src, dst)
    ]
    assert sorted(Site().send(heard).told()) == [
        ("node_silent", "a", True),
        ("receiver_down", "b", True),
    ]


def test_what_the_network_says_is_believed_and_retiring_ends_it():
    site = Site().send(run_of(range(20))).send([{"node": "a", "online": False}], "devices")
    assert site.events["transitions"][0].cause == "offline"
    site.send([{"node": "a", "retired": True}], "devices").wait(600)
    assert site.told() == [("node_silent", "a", True), ("node_silent", "a", False)]
    assert (site.node("a").retired, site.node("a").state) == (True, None)


@pytest.mark.parametrize(("away", "told"), [(30, []), (900, [True, False])])
def test_a_station_may_reconnect_before_it_is_down(away, told):
    said = [{"node": "hall", "online": at > 0, "time": START + at} for at in (0, away)]
    assert Site().send(said, "devices").told() == [("receiver_down", "hall", on) for on in told]


def test_a_door_is_not_missed_at_night_or_at_weekends_but_is_once_it_is_dead():
    random = np.random.default_rng(0)
    days = [day for day in range(19) if day % 7 < 5]
    opened = [DAY * day + at for day in days for at in np.sort(random.uniform(8, 17, 30)) * HOUR]
    door = checked(
        {"src": "door", "dst": "gw0", "seq": range(len(opened)), "time": START + np.array(opened)}
    )
    sent = pl.concat([traffic(3, 1, 24 * 28, prr=1, period=HOUR), door]).sort("time")
    assert spans(Site().send(sent)) == [("node_silent", "door", True, pytest.approx(opened[-1]))]


def test_a_node_that_sends_only_readings_is_missed_and_has_its_name():
    def readings(nodes, minutes):
        return [{"node": node, "time": START + 60 * n, "t": 20} for n in minutes for node in nodes]

    site = Site().send([{"node": "a", "name": "Hall", "group": "Floor 1"}], "devices")
    site.send(readings("abcd", range(20)), "readings").send(
        readings("bcd", range(20, 30)), "readings"
    )
    node = site.node("a")
    assert (node.name, node.group, node.state, node.pace) == ("Hall", "Floor 1", "silent", 60)
    assert site.wait(HOUR).told() == [
        ("node_silent", "a", True),
        ("network_silent", "network", True),
    ]
    assert not site.publish()["links"]


def test_a_lasting_fall_in_delivery_is_told_once_and_a_short_fade_is_not():
    def lossy(start, end):
        return Site().send([frame(n) for n in range(900) if n % 2 or not start < n < end]).told()

    assert lossy(200, 230) == []
    assert lossy(200, 500) == [("delivery_degraded", "a", active) for active in (True, False)]


def test_a_link_that_goes_out_of_range_at_once_has_a_weak_signal():
    packets = [
        frame(n, dst=dst, snr=20) for n in range(200) for dst in "xy" if n < 100 or dst == "x"
    ]
    packets += [frame(n, src="b", dst="y") for n in range(200)]
    packets.sort(key=lambda packet: packet["time"])
    assert Site().send(packets).link(dst="y").cause == "weak_signal"


def test_a_jammer_is_one_condition_for_its_area():
    jam = {"at": 60, "action": "jam", "id": "oven", "radius": 12, "x": 10, "y": 10, "duration": 90}
    told = Site().send(simulated.simulate("office", 260, script=[jam])[0]).events["transitions"]
    assert {(t.condition, t.subject) for t in told} == {("area_degraded", "network")}
    assert [t.active for t in told] == [True] * (len(told) - 1) + [False]
    assert len(told[-2].nodes) >= 3


def test_a_lasting_loss_of_signal_is_told_ever_more_rarely_and_in_full():
    trace, site = simulate("town", 0, 28), Site()
    for batch, rows in trace.batches():
        if batch == "packets":
            site.send(rows, batch)
    told = [t for t in site.events["transitions"] if t.condition == "receiver_degraded"]
    assert 4 < len(told) < 9 and len({t.since for t in told}) == 1
    assert [t.figures["drop_db"] for t in told[3:]] == pytest.approx([12] * len(told[3:]), abs=2.5)


@pytest.mark.parametrize(("kind", "days"), [("town", 10), ("home", 7)])
def test_each_planted_failure_is_found_with_its_figures(kind, days):
    trace, site = simulate(kind, 0, days, devices=120), Site()
    for batch, rows in trace.batches():
        if batch in ("packets", "devices"):
            site.send(rows, batch)
    planted = trace.incidents.filter(pl.col("rule").is_in([*NAMES, "network_silent"]))
    starts = {(t.subject, t.condition, t.since): t for t in site.events["transitions"] if t.active}
    found = [key[:2] for key in starts if key[1] != "delivery_degraded"]
    assert sorted(found) == sorted(planted["subject", "rule"].rows())
    for transition in starts.values():
        assert transition.figures.get("wasted_airtime", 1) > 0
        assert transition.figures.get("drop_db", 12) == pytest.approx(12, abs=3)
