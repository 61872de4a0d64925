import pickle

import numpy as np
import polars as pl
import pytest
from river import anomaly, base
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import minmax_scale

from motewatch.errors import Refusal
from motewatch.outliers.detector import Detector
from motewatch.outliers.estimators import FaultDetector, FusionBayes
from tests.outliers.streams import (
    between,
    brief,
    mark,
    outliers,
    processor,
    readings,
    reported,
    room,
    time_of,
)


class Distance(base.AnomalyDetector):
    """A user's own detector: the distance from the last reading learned."""

    last = 0.0

    def learn_one(self, x):
        self.last = x["temperature"]

    def score_one(self, x):
        return abs(x["temperature"] - self.last)


def trained(model):
    for x, y in np.random.default_rng(0).normal((21, 40), 0.1, (200, 2)):
        model.learn_one({"x": x, "y": y})
    return model


@pytest.mark.parametrize("kind", [FaultDetector, FusionBayes])
def test_both_follow_rivers_interface(kind):
    assert kind().score_one({"x": 1}) == 0
    model = trained(kind())
    state = pickle.dumps(model)
    assert model.score_one({"x": 21, "y": 40}) < 0.5 < model.score_one({"x": 25, "y": 40})
    assert model.score_one({"y": 50, "new": 1}) > 0.5
    assert model.score_one({}) == 0
    assert pickle.dumps(model) == state
    assert pickle.loads(state).score_one({"x": 21.3}) == model.score_one({"x": 21.3})
    assert model.clone().score_one({"x": 25}) == 0
    guarded = trained(anomaly.ThresholdFilter(kind(), threshold=0.999))
    assert guarded.classify(guarded.score_one({"x": 85}))


@pytest.mark.parametrize("kind", [FaultDetector, FusionBayes])
def test_a_jump_from_21_to_50_passes_a_threshold_of_one_in_a_thousand(kind):
    guarded = trained(anomaly.ThresholdFilter(kind(), threshold=0.999))
    assert guarded.classify(guarded.score_one({"x": 50}))


@pytest.mark.parametrize("kind", [FaultDetector, FusionBayes])
def test_what_is_no_measurement_poisons_neither(kind):
    model = trained(kind())
    for wild in "n/a", None, np.nan, -np.inf, 327.67:
        model.learn_one({"x": wild, "y": 40.0})
    model.learn_one({"x": 21.0})
    assert model.score_one({"x": 21.05}) < 0.5 < model.score_one({"x": 25})


def test_one_reading_at_a_time_scores_as_a_whole_frame_does():
    values, humidity = room(300, 4), room(300, 4, seed=1)
    values[100, 0] += 3
    values[150:200, 1] -= 2
    model, scores = FaultDetector(), []
    for step, node in np.ndindex(values.shape):
        reading = {"node": node, "temperature": values[step, node], "rh": humidity[step, node]}
        scores.append(model.score_one(reading))
        model.learn_one(reading)
    # The estimator takes the readings of one round to be simultaneous.
    rows = readings(values, rh=humidity).with_columns(time=time_of(pl.col("row") // 4))
    whole = (
        rows.with_columns(score=Detector().judge(rows)["score"]).group_by("row").max().sort("row")
    )
    assert scores == pytest.approx(whole["score"].to_list(), abs=0.01)
    assert sum(score > 0.5 for score in scores) == 51


def test_fusion_bayes_agrees_with_gaussian_naive_bayes_on_a_subset():
    random = np.random.default_rng(1)
    labels = random.random(2000) < 0.2
    values = np.where(
        labels[:, None], random.uniform(0, 9, (2000, 3)), random.normal(4, 0.6, (2000, 3))
    )
    model, rows = FusionBayes(["a", "c"]), [dict(zip("abc", row, strict=True)) for row in values]
    for row, label in zip(rows, labels.tolist(), strict=True):
        model.learn_one(row, label)
    scaled = minmax_scale(values[:, [0, 2]])
    peer = GaussianNB().fit(scaled, labels).predict_proba(scaled)[:, 1]
    assert [model.score_one(row) for row in rows] == pytest.approx(peer, abs=0.01)


def test_fusion_bayes_learns_from_marks():
    values = np.random.default_rng(2).normal(21, 1, (400, 1))
    values[100:300:10] = values[350] = 24
    rows, running = readings(values), processor(method="fusion-bayes")
    assert ("n0", "anomaly", 350) not in brief(reported(rows, method="fusion-bayes"))
    running.process("readings", between(rows, 0, 300))
    for step in range(100, 300, 10):
        running.process("labels", mark("faulty", time_of(step)))
    assert running.process("readings", between(rows, 300))["reading-rollups"]["flags"][50]


@pytest.mark.parametrize("time", [time_of(300), None])
def test_a_mark_later_than_every_reading_teaches_fusion_bayes_the_latest_outlier(time):
    values = room(200, 1)
    values[[120, 150], 0] = 60, 40
    running = processor(method="fusion-bayes")
    running.process("readings", readings(values))
    running.process("labels", mark("faulty", time))
    learned = running.snapshot()["detector"]["models"]["fusion-bayes"]["n0"]["model"]["learned"]
    assert learned["temperature"]["outlier"][:2] == [1, 40]


def test_a_users_detector_is_run_for_each_node_and_rebuilt_after_a_restart():
    values = room(300, 2)
    values[210, 1] += 5
    rows, method = readings(values), "tests.outliers.test_estimators:Distance"
    running, restored = processor(method=method), processor(method=method)
    running.process("readings", between(rows, 0, 200))
    restored.restore(running.snapshot())
    reports = outliers(running.process("readings", between(rows, 200)))
    assert ("n1", "anomaly", 210) in brief(reports)
    assert outliers(restored.process("readings", between(rows, 200))) == reports


@pytest.mark.parametrize(
    ("method", "why"),
    [
        ("bayes", "use default, fusion-bayes or module:Class"),
        ("nowhere:Model", "cannot load"),
        ("builtins:dict", "needs score_one and learn_one"),
        ("river.anomaly:ThresholdFilter", "with no arguments"),
        ("river.anomaly:GaussianScorer", "failed on 'n0'"),
    ],
)
def test_a_method_that_cannot_work_is_refused(method, why):
    with pytest.raises(Refusal, match=why):
        reported(readings(room(50, 1)), method=method)
