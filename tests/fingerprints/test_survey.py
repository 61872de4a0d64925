"""The store of surveyed scans."""

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fingerprints.survey import Survey, table
from tests.fingerprints import building

ROWS = building.survey(building.grid(step=10, scans=2))


def point(x=0, **rssi):
    return {"x": x, "y": 0, "rssi": rssi}


@settings(derandomize=True, deadline=None, max_examples=20)
@given(cut=st.integers(0, 48))
def test_cuts_and_restores_change_nothing(cut):
    whole, first, second = Survey(), Survey(), Survey()
    whole.add(ROWS)
    first.add(ROWS.filter(pl.col("row") < cut))
    second.restore(first.snapshot())
    second.add(ROWS.filter(pl.col("row") >= cut))
    assert second.version == whole.version == 48
    np.testing.assert_equal(second.snapshot(), whole.snapshot())


def test_a_scan_that_comes_twice_changes_nothing_unless_its_point_was_removed():
    rows = building.checked("survey", [point(a=-50, b=-60), point(b=-60, a=-50)])
    survey, restored = Survey(), Survey()
    survey.add(rows)
    restored.restore(survey.snapshot())
    restored.add(rows)
    assert (len(survey), len(restored)) == (1, 1)
    restored.add(rows[:1].with_columns(remove=True))
    assert len(restored) == 0
    restored.add(rows)
    assert len(restored) == 1


def test_a_removed_point_takes_its_access_points_along_and_its_file_does_not_bring_it_back():
    survey, rows = Survey(), [point(0, a=-50), point(0.1, a=-52), point(5, b=-60)]
    file = building.checked("survey", rows).with_columns(once=True)
    survey.add(file)
    remove = building.checked("survey", [{"x": 0, "y": 0, "remove": True}])
    assert survey.add(remove) == []
    survey.add(file)
    assert (len(survey), survey.snapshot()["access_points"]) == (1, ["b"])
    assert survey.add(remove) == [(0, "the survey has no point at 0.0,0.0")]


def test_lower_limits_delete_nothing():
    whole, limited = Survey(), Survey(FingerprintSettings(survey_scans=1, survey_access_points=1))
    whole.add(ROWS)
    limited.restore(whole.snapshot())
    np.testing.assert_equal(limited.snapshot(), whole.snapshot())


def test_a_snapshot_is_not_changed_by_later_points():
    survey = Survey()
    survey.add(building.checked("survey", [point(a=-50)]))
    snapshot = survey.snapshot()
    survey.add(building.checked("survey", [point(b=-70)]))
    assert table(snapshot).tolist() == [[-50]]
    np.testing.assert_equal(table(survey.snapshot()), [[-50, np.nan], [np.nan, -70]])


def test_each_refusal_names_its_cause_and_costs_no_other_point():
    survey = Survey(FingerprintSettings(survey_scans=2, survey_access_points=2))
    rows = [point(a=-50), point(a=100), point(b=-1, c=-2), point(1, b=-3), point(2, a=-4)]
    refused = dict(survey.add(building.checked("survey", rows)))
    assert list(refused) == [1, 2, 4]
    assert "must hear" in refused[1]
    assert "at most 2 access points" in refused[2]
    assert "at most 2 scans" in refused[4]
    assert survey.version == 2
