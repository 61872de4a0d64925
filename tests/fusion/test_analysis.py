"""Classifying a table from a labelled one."""

import polars as pl
import pytest

from motewatch.errors import Refusal
from motewatch.fusion.analysis import analyze
from motewatch.fusion.settings import FusionSettings

DEFAULT = FusionSettings()
TRAIN = pl.DataFrame(
    {"lux": [5, 8, 6, 400, 420, 410], "co2": [400, 410, None, 900, 950, 920], "label": [*"aaabbb"]}
)
ASKED = pl.DataFrame({"co2": [930.0, 405.0], "lux": [415, 7]})


@pytest.mark.parametrize("labels", [("busy", "empty"), (10, 9), (0.5, 2.5), (True, False)])
def test_labels_keep_their_type(labels):
    train = TRAIN.with_columns(label=pl.Series([labels[0]] * 3 + [labels[1]] * 3))
    found = analyze(ASKED, train, DEFAULT)
    assert found.schema == {"label": train["label"].dtype}
    assert found["label"].to_list() == [labels[1], labels[0]]


@pytest.mark.parametrize(
    "method", ["default", "plain-dag-svm", "svm", "sklearn.linear_model:LogisticRegression"]
)
def test_every_method_takes_missing_values(method):
    asked = pl.DataFrame({"lux": [None, 7.0, float("inf")], "co2": ["930", "n/a", None]})
    found = analyze(asked, TRAIN, FusionSettings(method=method))
    assert found["label"].to_list() == ["b", "a", None]


def test_unlabelled_rows_and_unshared_columns_are_left_out():
    train = TRAIN.vstack(TRAIN.with_columns(label=None)).with_columns(note=pl.lit("x"), age=1)
    asked = ASKED.with_columns(note=pl.lit("y"), other=5, label=pl.lit("a"))
    assert analyze(asked, train, DEFAULT)["label"].to_list() == ["b", "a"]
    assert analyze(asked.clear(), train, DEFAULT).is_empty()


def test_the_settings_can_name_the_features():
    asked = pl.DataFrame({"lux": [415], "co2": [405]})
    for name, label in ("lux", "b"), ("co2", "a"):
        assert analyze(asked, TRAIN, FusionSettings(features=(name,))).item() == label


@pytest.mark.parametrize(
    ("train", "method", "cause"),
    [
        (TRAIN.drop("label"), "default", "column named label"),
        (TRAIN.head(3), "default", "two different labels"),
        (TRAIN.rename({"lux": "a", "co2": "b"}), "default", "no column has numbers"),
        (TRAIN, "forest", "unknown method"),
        (TRAIN, "sklearn.svm:SVR", "not a scikit-learn classifier"),
        (TRAIN[2:5], "sklearn.neighbors:KNeighborsClassifier", "cannot learn"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(train, method, cause):
    with pytest.raises(Refusal, match=cause):
        analyze(ASKED, train, FusionSettings(method=method))


def test_a_long_training_table_is_thinned_and_says_so(caplog, monkeypatch):
    monkeypatch.setattr("motewatch.fusion.analysis.SVM_ROWS", 200)
    train = pl.concat(
        [TRAIN] * 1000 + [TRAIN[:1].with_columns(lux=9000, label=pl.lit("c"))],
        how="vertical_relaxed",
    )
    assert analyze(ASKED, train, DEFAULT)["label"].to_list() == ["b", "a"]
    assert "195 of 6001 rows" in caplog.text


def test_hundreds_of_states_are_refused():
    train = pl.DataFrame({"lux": range(400), "label": range(400)})
    with pytest.raises(Refusal, match="400 different labels"):
        analyze(ASKED, train, DEFAULT)
