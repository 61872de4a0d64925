import json
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from motewatch.errors import Refusal
from motewatch.links.analysis import analyze
from motewatch.links.messages import Link
from motewatch.links.settings import LinkSettings
from motewatch.messages import limits
from tests.links.site import START, Site, between, checked, frame, run_of, traffic

MESSY = pl.concat(
    [
        traffic(4, frames=400, bits=8).filter(~between(150, 170) | (pl.col("src") != "n1")),
        traffic(4, frames=150, seed=1).with_columns(pl.col("time") + 1000),
    ]
)


def rows_of(sent, **options):
    return pl.concat(analyze([("packets", sent)], LinkSettings(**options)))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.integers(0, len(MESSY)), max_size=12), st.booleans())
def test_results_do_not_depend_on_batches_or_restarts(cuts, restart):
    site, edges = Site(), [0, *sorted(cuts), len(MESSY)]
    for start, end in pairwise(edges):
        site = (site.restarted() if restart else site).send(MESSY[start:end])
    assert site.publish() == Site().send(MESSY).publish()


def test_a_snapshot_holds_only_json_and_arrays():
    site = Site().send(MESSY).send([{"node": "n0", "name": "Hall"}], "devices")

    def describe(array):
        assert not array.dtype.hasobject
        return array.shape

    assert "Hall" in json.dumps(site.processor.snapshot(), default=describe)


@pytest.mark.parametrize(
    "change",
    [{"window": 40}, {"window": 300}, {"step": 7}, {"method": "leil"}, {"counter": "link"}],
)
def test_totals_carry_on_under_other_settings(change):
    sent = traffic(frames=600).filter(~between(299, 301))
    sent = pl.concat([sent, traffic(frames=301, prr=1).filter(between(299, 301))]).sort("time")
    site = Site().send(sent.filter(between(0, 300))).wait(1)
    after = site.restarted(**change)
    assert after.all_totals() == site.all_totals()
    after.send(sent.filter(between(300, 600)))
    calm = Site(**change).send(sent)
    assert after.all_totals() == calm.all_totals()
    assert after.link("n0", "gw0").prr_counted == calm.link("n0", "gw0").prr_counted


def test_analysis_gives_a_row_per_step_and_the_live_totals_last():
    sent = traffic(2, frames=300)
    chunks = [("packets", chunk) for chunk in sent.iter_slices(100)]
    *steps, last = analyze([("readings", sent), *chunks], LinkSettings())
    assert last.columns == list(Link.model_fields)
    totals = {
        (src, dst): (r, lost) for src, dst, r, lost in last["src", "dst", "received", "lost"].rows()
    }
    assert totals == Site().send(sent).all_totals()
    assert set(pl.concat(steps).filter(src="n0", dst="gw0")["seq"].diff().drop_nulls()) == {3}
    assert pl.concat([*steps, last]).equals(rows_of(sent))


def test_analysis_of_nothing_has_the_columns():
    assert rows_of(traffic().clear()).shape == (0, len(Link.model_fields))


def test_a_large_batch_gives_what_small_ones_do():
    sent = traffic(20, frames=700)
    small = analyze((("packets", rows) for rows in sent.iter_slices(999)), LinkSettings())
    assert rows_of(sent).equals(pl.concat(small))


def test_a_link_is_published_at_most_once_a_second_and_only_when_it_changed():
    site = Site().send([frame(0)])
    site.publish()
    site.send([frame(1)]).publish(wall=0.5)
    assert site.published["links"] == 1
    site.publish(wall=0.5), site.publish()
    assert site.published["links"] == 2


def test_a_link_past_the_limit_is_refused_and_the_others_go_on(monkeypatch):
    monkeypatch.setattr(limits, "LINKS", 2)
    site = Site().send([frame(0, src=src) for src in "abca"])
    assert site.events["rejected"] == [{"row": 2, "reason": "a site holds at most 2 links"}]
    assert site.send([frame(1)]).totals() == (2, 0)


def test_a_node_unheard_for_30_days_is_retired_and_its_row_is_used_again():
    site = Site().send(run_of(range(200), snr=5) + run_of(range(200), src="b"))
    assert len(site.publish()["curves"]) == 2
    for day in range(1, 33):
        site.wait(86_400).send([frame(199 + day, 86_400 * day, src="b")])
    assert {topic: set(held) for topic, held in site.publish().items()} == {
        "links": {("b", "gw")},
        "curves": {("b", "gw")},
        "nodes": {("b",), ("gw",)},
    }
    link = site.send(run_of(range(2), 86_400 * 33, src="c")).wait(1).link("c")
    assert (link.received, link.snr, link.prr_estimated) == (2, None, None)
    assert len(site.processor.snapshot()["packets"]["links"]["rows"]) == 2
    assert site.totals("b") == (232, 0)


def test_a_receiver_is_kept_while_its_sender_is_heard_elsewhere_unless_it_is_retired():
    site = Site().send([frame(0, dst=dst) for dst in ("gw", "far", "old")])
    site.send([{"node": "old", "retired": True}], "devices")
    for day in range(1, 40):
        site.wait(86_400).send([frame(day, 86_400 * day)])
    assert site.all_totals() == {("a", "gw"): (40, 0), ("a", "far"): (1, 39)}


def test_names_and_availability_appear_whether_or_not_the_node_is_heard():
    site = Site().send([{"node": "a", "name": "Hall", "online": True}], "devices")
    assert (site.node("a").name, site.node("a").role, site.node("a").state) == ("Hall", None, None)
    site.send([frame(0, sf=9)]).send([{"node": "a", "online": False}], "devices")
    node = site.restarted().node("a")
    assert (node.name, node.online, node.time, site.link().sf) == ("Hall", False, START, 9)


def test_a_curve_rises_with_the_signal_and_is_seldom_published():
    number = np.arange(12_000)
    snr = 5 + 4 * np.sin(number / 200)
    heard = np.random.default_rng(0).random(len(snr)) < snr / 10
    sent = checked({"src": "a", "dst": "gw", "seq": number, "time": START + number, "snr": snr})
    site = Site()
    for rows in sent.filter(heard).iter_slices(60):
        site.send(rows).publish()
    curve = site.retained["curves"]["a", "gw"]
    assert curve.signal == "snr"
    assert curve.prr == pytest.approx(np.array(curve.levels) / 10, abs=0.12)
    assert site.published["curves"] < site.published["links"] / 4


def test_a_river_model_of_ones_own_gives_the_estimates():
    sent = traffic(2, prr=0.7)
    own = rows_of(sent, method="river.tree:HoeffdingTreeRegressor")
    assert own["prr_estimated"].tail(100).mean() == pytest.approx(0.7, abs=0.1)
    assert not own["prr_estimated"].equals(rows_of(sent)["prr_estimated"])
    assert own.drop("prr_estimated").equals(rows_of(sent).drop("prr_estimated"))


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        ("magic", "use default, leil, vfdt"),
        ("builtins:dict", "learn_one"),
        ("math:sqrt", "arguments"),
    ],
)
def test_a_method_that_cannot_work_is_refused(method, reason):
    with pytest.raises(Refusal, match=reason):
        Site(method=method)


def test_thresholds_must_be_in_order():
    with pytest.raises(ValidationError, match="must not be above"):
        LinkSettings(good=0.4)
