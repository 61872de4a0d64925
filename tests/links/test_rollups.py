"""Rollups add up to the truth, however the frames come in."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from motewatch.messages.rollups import LinkRollup, NodeRollup
from tests.links.site import START, Site, between, frame, run_of, traffic

HOUR = 3600


def messy(seed):
    """Three receivers, with some packets late and some sent twice."""
    sent, random = traffic(6, 3, frames=200, prr=0.6, seed=seed), np.random.default_rng(seed)
    sent = pl.concat([sent, sent.sample(50, seed=seed)])
    delays = (random.random(len(sent)) < 0.05) * random.uniform(0, 9, len(sent))
    return sent.sort(pl.col("time") + delays)


@pytest.mark.parametrize("seed", range(4))
def test_sums_match_the_packets_and_the_totals(seed):
    site, packets = Site().send(messy(seed)), messy(seed).unique(["src", "dst", "seq"])
    packets = packets.with_columns(alone=pl.len().over("src", "seq") == 1)
    links, nodes = site.sums(LinkRollup), site.sums(NodeRollup)
    by_link = packets.group_by("src", "dst").agg(
        pl.sum("alone"), received=pl.len(), snr_sum=pl.sum("snr"), snr_least=pl.min("snr")
    )
    assert_frame_equal(links[by_link.columns], by_link.sort("src", "dst"), check_dtypes=False)
    totals = {
        (a, b): (got, sent - got)
        for a, b, sent, got in links["src", "dst", "sent", "received"].rows()
    }
    assert totals == site.all_totals()

    seq = pl.col("seq")
    by_sender = packets.group_by(node="src").agg(
        sent=seq.max() - seq.min() + 1, received=seq.n_unique()
    )
    assert nodes.drop_nulls("sent")[by_sender.columns].rows() == sorted(by_sender.rows())
    for node, sent, received in by_sender.rows():
        assert (site.node(node).received, site.node(node).lost) == (received, sent - received)
    assert nodes["frames"].sum() == len(packets)


def test_sums_are_the_same_live_in_pieces_and_across_restarts():
    sent = traffic(5, frames=60, period=30)
    whole, live, parts = Site().send(sent).wait(5), Site(), []
    for (_,), rows in sent.group_by("time", maintain_order=True):
        parts.append(live := live.restarted() if len(parts) % 50 == 0 else live)
        live.send(rows).wait(0.5).wait(5)
    for kind in LinkRollup, NodeRollup:
        live.rollups[kind.topic] = [
            rows for site in dict.fromkeys(parts) for rows in site.rollups[kind.topic]
        ]
        assert_frame_equal(live.sums(kind, kind.finest), whole.sums(kind, kind.finest))
    assert whole.sums(LinkRollup)["prr_estimated"].is_not_null().all()
    assert whole.sums(NodeRollup)["delivery"].count() == 5


@pytest.mark.parametrize("period", [1, 600])
def test_lost_frames_lie_in_the_hours_in_which_they_were_sent(period):
    each, start = HOUR // period, -START % HOUR
    heard = [*range(each), *range(9 * each, 10 * each)]
    site = Site().send([frame(n, start + period * (n + 0.5)) for n in heard])
    hours = site.sums(NodeRollup, HOUR).filter(node="a")
    assert hours["received"].to_list() == [each, *[0] * 8, each]
    assert hours["sent"].to_list() == pytest.approx([each] * 10, rel=0.01)
    assert hours["sent"].sum() == 10 * each


def test_frames_that_we_missed_are_not_sent():
    sent = traffic(prr=1)
    site = Site().send(sent.filter(between(0, 100))).away().send(sent.filter(between(200, 300)))
    assert set(site.sums(LinkRollup)["sent", "received", "missed"].rows()) == {(200, 200, 100)}


def test_airtime_spreading_factors_and_joins_count_once_for_each_frame():
    copies = [frame(n, dst=dst, sf=7 + n % 2 * 5, airtime=0.5) for n in range(9) for dst in "xy"]
    site = Site().send(copies).send([{"node": "a", "joined": True, "time": START + 9}], "devices")
    assert site.sums(NodeRollup)["airtime", "sf7", "sf12", "joins"].row(0) == (4.5, 5, 4, 1)


def test_without_a_counter_nothing_is_known_to_be_sent():
    site = Site().send([frame(None, n, dst=dst) for n in range(9) for dst in "xy"[: 1 + n % 2]])
    assert site.sums(LinkRollup)["sent", "received", "alone"].rows() == [(None, 9, 5), (None, 4, 0)]
    assert site.sums(NodeRollup)["sent", "received"].row(0) == (None, 9)


def test_a_frame_from_an_unset_clock_goes_into_the_present():
    packets = run_of(range(30))
    packets[20]["time"] = 5
    assert Site().send(packets).sums(LinkRollup, HOUR)["received"].to_list() == [30]
