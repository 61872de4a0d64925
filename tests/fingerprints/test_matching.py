"""From a survey and scans to positions, by every method."""

import subprocess
import sys
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from motewatch.errors import Refusal
from motewatch.fingerprints import places, training
from motewatch.fingerprints.analysis import analyze
from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fingerprints.survey import Survey
from motewatch.positions.geodesy import Origin
from motewatch_services.runtime.store.codec import decode, encode
from tests.fingerprints import building

DEFAULT = FingerprintSettings()
METHODS = [
    "default",
    "i-adaboost",
    "knn",
    "svm",
    "adaboost",
    "sklearn.naive_bayes:GaussianNB",
    "sklearn.svm:SVR",
]
VISITS = building.visits()
HEARD = building.hear(VISITS, seed=2)
SCANS = building.scans(building.named(HEARD))


@cache
def trained(method):
    survey = Survey()
    survey.add(building.survey(building.grid()))
    return training.train(survey.snapshot(), FingerprintSettings(method=method))


def locate(scans, method="default"):
    return training.load(trained(method), FingerprintSettings(method=method)).locate(scans)


def errors(found):
    return np.hypot(found["x"] - VISITS[:, 0], found["y"] - VISITS[:, 1]).to_numpy()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_places_and_floors_with_an_honest_radius(method):
    found = locate(SCANS, method)
    assert found.columns == ["row", "x", "y", "floor", "error_m"]
    assert errors(found).mean() < 4
    assert (found["floor"] == VISITS[:, 2]).mean() > 0.95
    assert (errors(found) <= found["error_m"].to_numpy()).mean() > 0.85
    assert found["error_m"].mean() < 3.5 * errors(found).mean()


def test_the_default_beats_the_baselines():
    mean = {method: errors(locate(SCANS, method)).mean() for method in METHODS[:5]}
    assert min(mean, key=mean.get) == "default"


@pytest.mark.parametrize("method", METHODS)
def test_a_trained_matcher_can_be_stored(method):
    stored = training.load(decode(encode(trained(method))), FingerprintSettings(method=method))
    assert_frame_equal(stored.locate(SCANS), locate(SCANS, method))


def test_a_scan_is_placed_alike_alone_and_among_others():
    alone = [locate(SCANS.filter(pl.col("row") == row)) for row in (0, 255, 256, 299)]
    assert_frame_equal(pl.concat(alone), locate(SCANS)[[0, 255, 256, 299]])


def test_new_access_points_are_ignored():
    more = [scan | {"new": -30} for scan in building.named(HEARD)]
    assert_frame_equal(locate(building.scans(more)), locate(SCANS))


def test_vanished_access_points_cost_the_default_far_less_than_knn():
    fewer = HEARD.copy()
    fewer[:, ::5] = np.nan
    scans = building.scans(building.named(fewer))
    assert errors(locate(scans)).mean() < 0.6 * errors(locate(scans, "knn")).mean()


@pytest.mark.parametrize("method", METHODS[:3])
def test_a_scan_with_no_known_access_point_gets_nulls(method):
    found = locate(building.scans([{}, {"ap1": -50}, {"new": -50}, {"ap1": 100}]), method)
    assert found["row"].to_list() == [0, 1, 2, 3]
    for name in "x", "y", "floor", "error_m":
        assert found[name].is_null().to_list() == [True, False, True, True]
    assert locate(SCANS.clear(), method).is_empty()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [1, 2, 6])
def test_a_tiny_survey_without_floors_gives_answers_within_it(method, count):
    survey = building.survey(VISITS[:count].repeat(2, axis=0), columns=("x", "y"))
    found = analyze(SCANS.filter(pl.col("row") < 6), survey, FingerprintSettings(method=method))
    assert found["x"].is_between(0, building.WIDTH).fill_null(False).all()
    assert found["floor"].is_null().all()
    assert (found["error_m"] > 0).all()


def test_map_coordinates_in_the_millions_lose_nothing():
    survey = building.survey(building.grid()).with_columns(pl.col("x", "y") + 5e6)
    found = analyze(SCANS, survey, DEFAULT).with_columns(pl.col("x", "y") - 5e6)
    assert_frame_equal(found, locate(SCANS), abs_tol=1e-4)


def test_radios_that_hear_far_below_wifi_work_too():
    weaker = pl.col("value") - 45
    survey = building.survey(building.grid()).with_columns(weaker)
    found = analyze(SCANS.with_columns(weaker), survey, DEFAULT)
    assert errors(found).mean() < 1.25 * errors(locate(SCANS)).mean()


def test_a_walked_survey_is_merged_to_a_bounded_number_of_places():
    walk = building.visits(3 * places.MOST_PLACES)
    merged, place = places.distinct(walk)
    assert places.MOST_PLACES / 3 < len(merged) <= places.MOST_PLACES
    assert np.abs(merged[place] - walk).max() < 1


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("nearest", "unknown method 'nearest': use default, i-adaboost"),
        ("no.such:Model", "cannot load"),
        ("fractions:Fraction", "not a scikit-learn model"),
        ("sklearn.cluster:KMeans", "neither a classifier nor a regressor"),
        ("sklearn.naive_bayes:MultinomialNB", "cannot learn this survey"),
    ],
)
def test_an_unusable_method_is_refused(method, cause):
    with pytest.raises(Refusal, match=cause):
        trained(method)


def test_an_empty_survey_is_refused():
    with pytest.raises(Refusal, match="survey has no point"):
        training.train(Survey().snapshot(), DEFAULT)


def test_a_stored_model_of_another_method_gives_way_to_the_settings():
    assert_frame_equal(training.load(trained("svm"), DEFAULT).locate(SCANS), locate(SCANS))


def test_a_worker_can_load_a_matcher_without_scikit_learn():
    check = "import sys, motewatch.fingerprints.training; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_survey_in_degrees_gives_answers_in_degrees():
    survey = building.survey(building.grid())
    latitude, longitude = Origin(48.1, 11.5).degrees(survey["x"].to_numpy(), survey["y"].to_numpy())
    survey = survey.with_columns(pl.col("x", "y") * None, latitude=latitude, longitude=longitude)
    found = analyze(SCANS, survey, DEFAULT)
    x, y = Origin(48.1, 11.5).metres(*found["latitude", "longitude"].to_numpy().T)
    assert errors(pl.DataFrame({"x": x, "y": y})).mean() < 1.1 * errors(locate(SCANS)).mean()


def test_a_walked_survey_has_a_radius_that_holds_nine_in_ten():
    walk = np.random.default_rng(9).uniform(0, (building.WIDTH, building.DEPTH, 2), (1500, 3))
    walk[:, 2] //= 1
    found = analyze(SCANS, building.survey(walk), DEFAULT)
    assert 0.83 < (errors(found) <= found["error_m"].to_numpy()).mean() < 0.97
