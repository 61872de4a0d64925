import doctest

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river.checks import check_estimator

from motewatch.errors import Refusal
from motewatch.links import regressor
from motewatch.links.analysis import analyze
from motewatch.links.regressor import EFDTRegressor
from motewatch.links.settings import LinkSettings
from tests.links import naive
from tests.links.site import checked


def samples(count, seed=0, by="snr"):
    random = np.random.default_rng(seed)
    x = pd.DataFrame({"lqi": random.uniform(50, 110, count), "snr": random.uniform(0, 12, count)})
    y = 1 / (1 + np.exp(-3 * (x[by] - x[by].mean()) / x[by].std()))
    return x, y + random.normal(0, 0.03, count)


def test_it_passes_rivers_checks():
    check_estimator(EFDTRegressor())
    assert doctest.testmod(regressor) == (0, 3)


@pytest.mark.parametrize(("scaled", "tau"), [(True, 0.05), (False, 0.1)])
def test_it_agrees_with_a_naive_tree_through_a_change(scaled, tau):
    model = EFDTRegressor(20, 0.05, tau, 999, memory=None, leaf_memory=None, scale_gain=scaled)
    twin = naive.Tree(20, 0.05, tau, scaled)
    for x, y in (samples(200), samples(800, seed=1, by="lqi")):
        for row, target in zip(x.to_dict("records"), y, strict=True):
            assert model.predict_one(row) == pytest.approx(twin.predict(row), abs=1e-5)
            model.learn_one(row, target)
            twin.learn(row, target)
    assert model.splits[0] == (twin.split[0], pytest.approx(twin.split[1]))
    assert len(model.splits) > 2


def test_it_replaces_a_split_after_a_change_where_a_vfdt_does_not():
    efdt, vfdt = EFDTRegressor(max_nodes=7), EFDTRegressor(max_nodes=7, revise=False)
    x, y = samples(500, seed=2, by="lqi")
    for model in (efdt, vfdt):
        model.learn_many(*samples(1000))
        assert model.splits[0][0] == "snr"
        model.learn_many(*samples(4000, seed=1, by="lqi"))
    assert (efdt.splits[0][0], vfdt.splits[0][0]) == ("lqi", "snr")
    assert abs(efdt.predict_many(x) - y).mean() < abs(vfdt.predict_many(x) - y).mean() / 2


def test_a_full_tree_follows_a_signal_that_moves_on():
    model, random = EFDTRegressor(max_nodes=9), np.random.default_rng(0)
    for centre in (0, 100, 200):
        x = pd.DataFrame({"snr": centre + random.uniform(-1, 1, 3000)})
        model.learn_many(x, x["snr"] > centre)
    assert model.predict_one({"snr": 199.1}) < 0.2 < 0.8 < model.predict_one({"snr": 200.9})
    assert len(model.splits) <= 4


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_many_at_once_is_one_at_a_time(library):
    x, y = samples(500)
    one, many, table = EFDTRegressor(), EFDTRegressor(), library(x.to_dict("list"))
    for row, target in zip(x.to_dict("records"), y, strict=True):
        one.learn_one(row, target)
    many.learn_many(table, y)
    assert list(many.predict_many(table)) == [one.predict_one(row) for row in x.to_dict("records")]


def test_missing_and_extreme_features_do_no_harm():
    model = EFDTRegressor(grace_period=2)
    for at, value in enumerate([None, 0, 5e-324, 1e299, -1e299, np.inf, np.nan, 1e308, 1] * 9):
        model.learn_one({"snr": value, "lqi": at % 2}, at % 2)
    assert model.predict_one({"lqi": 0}) < 0.1 < 0.9 < model.predict_one({"lqi": 1, "new": 3})


def test_impossible_parameters_and_targets_are_refused():
    for wrong in ({"delta": 0}, {"max_nodes": 0}, {"leaf_memory": 0}):
        with pytest.raises(Refusal, match=next(iter(wrong))):
            EFDTRegressor(**wrong)
    with pytest.raises(Refusal, match="finite"):
        EFDTRegressor().learn_one({"snr": 1}, np.nan)


def test_the_links_jobs_default_tree_is_for_links():
    random, seq = np.random.default_rng(0), np.arange(3000)
    snr = (5 + 4 * np.sin(seq / 100)).round()
    sent = checked({"src": "a", "dst": "gw", "seq": seq, "time": seq, "snr": snr})
    sent = sent.filter(random.random(len(seq)) < snr / 10)
    ours, own = (
        pl.concat(analyze([("packets", sent)], LinkSettings(method=method)))["prr_estimated"]
        for method in ("default", "motewatch.links.regressor:EFDTRegressor.for_links")
    )
    assert ours.count() > 900
    assert ours.equals(own)
