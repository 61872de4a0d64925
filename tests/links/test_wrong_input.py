"""Wrong clocks, passers-by and rows that are no ordinary packets."""

import polars as pl
import pytest

from tests.links.site import START, Site, between, checked, frame, run_of, traffic

HOUR = 3600


def test_a_fleet_that_starts_and_reboots_in_1970_keeps_its_links_and_totals():
    def fleet(seq, time):
        return [{**frame(seq, src=f"n{node}"), "time": time + node / 100} for node in range(12)]

    site = Site().send(fleet(0, 5))
    for seq in range(1, 20):
        site.send(fleet(seq, START + 10 * seq)).wait(0)
    for seq in range(4):
        site.send(fleet(seq, 5 + 10 * seq)).wait(0)
    for seq in range(4, 9):
        site.send(fleet(seq, START + 200 + 10 * seq)).wait(0)
    assert site.all_totals() == {(f"n{node}", "gw"): (29, 0) for node in range(12)}
    assert "node_silent" not in {condition for condition, *_ in site.told()}


@pytest.mark.parametrize(
    "times",
    [
        [0, START + 50, 2**32],
        [START + 50 + 86_400 * day for day in range(60)],
        [*[START + n for n in range(50)], START + 4000],
    ],
    ids=["1970 then 2106", "a day a frame", "an hour ahead once"],
)
def test_one_wrong_clock_costs_no_link_anything(times):
    sent, wrong = (
        traffic(9, 1, 100, prr=1),
        [{**frame(n), "time": at} for n, at in enumerate(times)],
    )
    site = Site().send(sent.filter(between(0, 50))).send(wrong).wait(0)
    site.send(sent.filter(between(50, 53)))
    assert not [told for told in site.told() if told[1] not in ("a", "gw")]
    assert site.totals() == (len(times), 0)
    assert {site.totals(f"n{node}", "gw0") for node in range(9)} == {(53, 0)}


def test_a_sender_that_gives_its_uptime_is_followed_through_a_reboot():
    site = Site()
    for seq in (*range(50), *range(30)):
        site.send([{**frame(seq), "time": 60 * seq}]).wait(60)
    # The first two frames after the reboot cannot be told from duplicates.
    assert site.totals() == (78, 0)


def test_passers_by_are_forgotten_within_hours_and_raise_nothing():
    site = Site().send([{"node": "named", "name": "Key"}], "devices")
    site.send([frame(0, src="slow"), frame(None, 0, src="named"), frame(None, 60, src="named")])
    for hour in range(12):
        minutes = range(60 * hour, 60 * hour + 60)
        heard = [frame(None, 60 * n, src) for n in minutes for src in ("beacon", f"p{n // 15}")]
        site.send(heard).wait(0)
    senders = {src for src, _ in site.publish()["links"]}
    assert {"slow", "named", "beacon", "p47"} < senders
    assert not senders & {f"p{n}" for n in range(30)}
    assert (site.node("p47").passer_by, site.node("beacon").passer_by) == (True, False)
    assert site.told() == []


def test_the_last_hops_signal_is_marked_as_such():
    site = Site().send([frame(None, 0, lqi=250, last_hop=True), frame(0, src="b")])
    assert (site.link().lqi, site.link().last_hop, site.link("b").last_hop) == (250, True, False)


def test_a_neighbour_table_gives_a_signal_and_revives_nobody():
    site = Site().send(run_of(range(30))).wait(60)
    site.send([frame(None, 90, dst="router", lqi=80, neighbour_table=True)])
    link, node = site.link(dst="router"), site.node("a")
    assert (link.lqi, link.received, link.state) == (80, 0, None)
    assert (node.state, node.last_heard, node.delivery) == ("silent", START + 29, None)


def test_an_exact_notice_excuses_only_a_hole_right_there():
    sent = traffic(prr=1, frames=400)
    site = Site().send(sent.filter(between(0, 100))).away(exact=True)
    site.send(sent.filter(between(100, 150) | between(200, 300))).away(exact=True)
    site.send(sent.filter(between(350, 400)))
    assert set(site.all_totals().values()) == {(300, 50)}


def test_small_holes_of_a_lasting_overflow_are_not_loss():
    rounds = {"src": [f"n{n % 50}" for n in range(5000)], "seq": [n // 50 for n in range(5000)]}
    sent = checked(rounds | {"dst": "gw"}).with_columns(time=START + pl.col("seq"))
    site = Site().send(sent[:1000])
    for start in range(1000, 5000, 200):
        site.away(exact=True).send(sent[start + 20 : start + 200])
    assert {lost for _, lost in site.all_totals().values()} == {0}
    assert site.events["blind"]


def test_a_backlog_that_comes_sender_by_sender_holds_no_blind_period():
    sent = traffic(5, 1, 300, prr=0.9).filter(~(between(200, 240) & (pl.col("src") == "n3")))
    site = Site().send(sent.filter(between(0, 100))).away()
    site.send(sent.filter(between(100, 300)).sort("src", "time"))
    assert site.all_totals() == Site().send(sent).all_totals()
