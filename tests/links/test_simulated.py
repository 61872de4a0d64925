"""Estimates, forecasts, causes and routes, against the simulator's truth."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse.csgraph import dijkstra

from motewatch.links.analysis import analyze
from motewatch.links.settings import LinkSettings
from tests.links.simulated import simulate, watch
from tests.links.site import START, Site

LINK = ["src", "dst"]


def steps(packets, **settings):
    return pl.concat(list(analyze([("packets", packets)], LinkSettings(**settings)))[:-1])


def estimate_error(seed, method="default"):
    """The mean over the five links of each one's MAE, on whole windows that end in a packet."""
    packets, _ = simulate("five-links", 9000, seed)
    rows = steps(packets, method=method).join(packets, on=[*LINK, "seq"], how="semi")
    error = (pl.col("prr_estimated") - pl.col("prr_counted")).abs().mean()
    errors = rows.filter(pl.col("seq") > 100).group_by(LINK).agg(error)["prr_estimated"]
    assert len(errors) == 5
    return errors.mean()


def cause_accuracy(name, seconds, every, seed):
    """Over the intervals in which a link is truly degraded. Giving no cause counts as wrong."""
    packets, truth = simulate(name, seconds, seed)
    said = [
        (*ends, time, link.cause or "none")
        for time, retained in watch(Site(), packets, every)
        for ends, link in retained["links"].items()
    ]
    said = pl.DataFrame(said, [*LINK, "time", "said"], orient="row")
    both = said.join(truth.drop_nulls("cause"), on=[*LINK, "time"])
    assert len(both) > 200
    return (both["said"] == both["cause"]).mean()


def route_deliveries(seed, tries=3):
    """The true delivery to the sink, with `tries` per hop, by ETX, by hop count and by RSSI."""
    packets, truth = simulate("office", 260, seed, script=[], radio={"power": -5})
    known = Site(sinks=["a1"]).send(packets.filter(pl.col("time") < START + 200)).publish()
    future = truth.filter(pl.col("time") > START + 200).group_by(LINK).agg(pl.col("prr").mean())
    prr = {(src, dst): share or 0 for src, dst, share in future.rows()}
    nodes = [name for (name,) in known["nodes"] if name != "tag"]

    def delivery(route):
        hops = zip(route or [], (route or [])[1:], strict=False)
        return np.prod([1 - (1 - prr.get(hop, 0)) ** tries for hop in hops]) if route else 0

    def shortest(cost):
        graph = np.zeros((len(nodes), len(nodes)))
        for (src, dst), link in known["links"].items():
            if link.state != "silent" and "tag" not in (src, dst):
                graph[nodes.index(dst), nodes.index(src)] = cost(link)
        _, hop = dijkstra(graph, indices=nodes.index("a1"), return_predecessors=True)
        for at in range(len(nodes)):
            route = [nodes[at]]
            while (at := hop[at]) >= 0:
                route.append(nodes[at])
            yield route if route[-1] == "a1" else None

    ours = [known["nodes"][name,].route for name in nodes]
    by_rssi = shortest(lambda link: 10 ** (-link.rssi / 10))
    return [np.mean([*map(delivery, routes)]) for routes in (ours, shortest(lambda _: 1), by_rssi)]


@pytest.mark.parametrize("seed", range(3))
def test_the_five_links_are_estimated_better_than_in_the_paper(seed):
    assert estimate_error(seed) < min(
        0.0528, estimate_error(seed, "leil"), estimate_error(seed, "vfdt")
    )


def test_forecasts_beat_the_last_window_and_their_intervals_hold():
    rows = steps(simulate("office", 500)[0], step=1).sort("time", maintain_order=True)
    rows = rows.with_columns(future=pl.col("prr_counted").shift(-100).over(LINK))
    rows = rows.drop_nulls("future").filter(pl.col("received") + pl.col("lost") >= 100)
    errors = [
        (rows[name] - rows["future"]).abs().mean() for name in ("prr_forecast", "prr_counted")
    ]
    assert errors[0] < 0.9 * errors[1]
    assert (
        0.85 < rows["future"].is_between(rows["forecast_low"], rows["forecast_high"]).mean() < 0.95
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("name", "seconds", "every"), [("office", 500, 15), ("five-links", 9000, 50)]
)
def test_the_cause_is_mostly_right(name, seconds, every, seed):
    assert cause_accuracy(name, seconds, every, seed) >= 0.85


def test_routes_from_forecasts_deliver_more_than_by_hop_count_or_rssi():
    ours, by_hops, by_rssi = np.mean([route_deliveries(seed) for seed in range(4)], axis=0)
    assert ours > max(by_hops, by_rssi)


def test_changes_of_spreading_factor_do_not_read_as_interference():
    rows = steps(simulate("farm", 86_400, script=[])[0])
    assert rows.select(pl.col("sf").n_unique().over(LINK) > 1).to_series().mean() > 0.2
    assert (rows["cause"].drop_nulls() == "interference").mean() < 0.01


@pytest.mark.parametrize("seed", range(2))
def test_a_dead_gateway_is_found_in_ten_minutes_after_a_day_with_no_false_alarm(seed):
    stop = {"at": 86_400, "action": "stop", "node": "gw2"}
    packets, _ = simulate("farm", 87_000, seed, script=[stop], radio={"reboot_every": 0})
    site = Site()
    site.send(packets.filter(pl.col("time") < START + 86_400)).wait(0.0)
    nodes = site.processor.snapshot()["packets"]["nodes"]["rows"]
    assert not nodes["receiver"]["returned"].any(), "a receiver was taken to be down"
    retained = site.send(packets.filter(pl.col("time") >= START + 86_400)).wait(0.0).publish()
    assert [node.node for node in retained["nodes"].values() if node.state == "down"] == ["gw2"]
    assert {link.cause for link in retained["links"].values() if link.dst == "gw2"} == {
        "receiver_down"
    }
