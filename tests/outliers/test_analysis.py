import polars as pl
import pytest

from motewatch.outliers import analysis
from motewatch.outliers.analysis import analyze
from motewatch.outliers.settings import OutlierSettings
from tests.outliers.streams import frame, mark, readings, room, time_of

DEFAULT = OutlierSettings()


def spiked():
    values = room(300, 1)
    values[[100, 200], 0] += 2
    return readings(values, humidity=room(300, 1, seed=1))


def test_every_row_gets_a_line():
    rows = [{"node": "a", "time": time_of(s), "x": x} for s, x in enumerate(room(60)[:, 0])]
    rows[50]["x"] += 5
    result = analyze(frame([*rows, rows[50], {"node": "a", "time": time_of(61)}]), DEFAULT)
    assert result.columns == ["row", "score", "outlier", "attribute", "kind"]
    assert result["row"].to_list() == list(range(62))
    assert result.filter("outlier")["row", "attribute"].rows() == [(50, "x"), (60, "x")]
    assert result.row(61) == (61, 0.0, False, None, None)


def test_a_file_need_not_be_in_order_of_time():
    backwards = spiked().with_columns(row=299 - pl.col("row")).sort("row", maintain_order=True)
    assert analyze(backwards, DEFAULT).filter("outlier")["row"].to_list() == [99, 199]


def test_later_readings_change_no_score():
    assert analyze(spiked(), DEFAULT)[:150].equals(analyze(spiked()[:300], DEFAULT))


def test_a_mark_affects_only_what_follows_it():
    result = analyze(spiked(), DEFAULT, mark("normal", time_of(100)))
    assert result.filter("outlier")["row"].to_list() == [100]


@pytest.mark.parametrize("lines", [1, 7, 100])
def test_a_long_file_is_judged_in_parts_as_it_is_whole(lines, monkeypatch):
    again = spiked().filter(pl.col("row").is_in([100, 150, 200]))
    given = pl.concat([spiked(), again.with_columns(pl.col("row") + 1000)])
    whole = analyze(given, DEFAULT, mark("normal", time_of(100)))
    assert whole.filter("outlier")["row"].to_list() == [100, 1100]
    monkeypatch.setattr(analysis, "AT_ONCE", lines)
    assert analyze(given, DEFAULT, mark("normal", time_of(100))).equals(whole)


def test_there_is_no_limit_on_attributes():
    values = room(60, 100)
    values[50, 99] += 5
    rows = [
        {"node": "a", "time": time_of(step)} | {f"x{at}": x for at, x in enumerate(reading)}
        for step, reading in enumerate(values)
    ]
    assert analyze(frame(rows), DEFAULT)["attribute"][50] == "x99"


@pytest.mark.parametrize("method", ["default", "fusion-bayes"])
def test_no_readings_give_no_lines(method):
    assert analyze(spiked().clear(), OutlierSettings(method=method)).is_empty()
