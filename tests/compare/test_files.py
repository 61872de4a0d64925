"""The experiments on the user's own files, and what is refused."""

import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from motewatch.errors import Refusal
from motewatch_services.cli.on_files.compare import app
from tests.support import traffic

PACKETS = pl.DataFrame(traffic.packets(4, 2, 400))
READINGS = pl.DataFrame(traffic.readings(2, 200))
GRID = pl.DataFrame(
    [(f"n{x}{y}", x, y) for x in range(5) for y in range(5)], ["node", "x", "y"], orient="row"
)
ANCHORS = GRID.filter(pl.col("x") % 2 == 0, pl.col("y") % 4 == 0)
RANGES = (
    GRID.join(GRID, how="cross", suffix="2")
    .select(
        src="node",
        dst="node2",
        range=((pl.col("x") - pl.col("x2")) ** 2 + (pl.col("y") - pl.col("y2")) ** 2).sqrt(),
    )
    .filter(pl.col("range").is_between(0.5, 3))
)
SURVEY = pl.concat([GRID] * 2).select(
    "x", "y", east=-40 - 9 * pl.col("x"), north=-40 - 9 * pl.col("y")
)
ROOMS = pl.DataFrame({"heat": [*range(20), *range(50, 70)], "label": ["cold"] * 20 + ["hot"] * 20})


def in_degrees(places):
    """At 60° north a degree of longitude is half as long as one of latitude."""
    degrees = {"latitude": 60 + pl.col("y") / 111_195, "longitude": 10 + pl.col("x") / 55_597}
    return places.with_columns(**degrees).drop("x", "y")


def test_many_links_are_grouped_and_another_environment_can_be_given(compare):
    found = compare("links", file=PACKETS, elsewhere=PACKETS.with_columns(pl.col("snr") + 10))
    table = found.table("Mean absolute error")
    assert {"good links", "medium links"} <= set(table["default"])
    assert found.samples["src", "dst"].n_unique() == 8
    errors = found.means()
    assert errors["offline, elsewhere"] > 2 * errors["default"]


def test_a_window_counts_only_if_its_own_last_frame_was_heard(compare):
    frames = [n for n in range(900) if n % 5]
    wrapping = pl.DataFrame({"time": frames, "fCnt": np.mod(frames, 256), "rssi": -80})
    found = compare("links", "--column=seq=fCnt", file=wrapping)
    assert (found.samples["time"].round() % 5 != 0).all()
    assert set(found.samples["prr_counted"]) == {0.8}
    assert "offline, elsewhere" not in found.means()
    assert "neither LQI nor SNR" in " ".join(found.shown.split())


def test_a_files_labels_are_the_truth_and_unknown_ones_are_not_scored(compare):
    step = pl.int_range(pl.len()) // 2
    label = pl.when(step < 40).then(-1).otherwise((step % 10 == 0).cast(int))
    spiked = READINGS.with_columns(label=label).with_columns(
        pl.col("temperature") + 30 * (pl.col("label") == 1)
    )
    found = compare("outliers", file=spiked)
    assert found.samples["time"].min() >= traffic.START + 30 * 40
    assert (found.samples["faulty"] == (found.samples["time"] % 300 == traffic.START % 300)).all()
    errors = found.means()
    assert len(errors) == 8
    assert errors["bayes: temperature"] == 0 < errors["bayes: light"]


def test_many_attributes_are_tried_alone_all_but_one_and_all(compare):
    wide = READINGS.with_columns(**{f"more{n}": pl.col("light") * n for n in (1, 2, 3)})
    found = compare("outliers", file=wide)
    assert len(found.means()) == 1 + 6 + 6 + 1
    assert found.samples["faulty"].mean() == 0.1


def test_positions_are_scored_against_the_truth_and_unplaced_nodes_are_counted(compare):
    truth = pl.concat([GRID, pl.DataFrame({"node": "unheard", "x": 9, "y": 9})])
    found = compare("positions", file=RANGES, anchors=ANCHORS, truth=truth)
    assert set(found.samples["node"]) == set(truth["node"]) - set(ANCHORS["node"])
    shown = found.table("file.csv: mean")["default"]
    assert (shown["0.0"], shown["placed"]) == ("0.000", "95.0%")


def test_a_recording_of_packets_and_anchors_serves_as_it_does_for_analyze(compare, tmp_path):
    packets = RANGES.select("src", "dst", rssi=-40 - 25 * pl.col("range").log10())
    messages = {"packets": packets, "anchors": ANCHORS}
    (tmp_path / "log").write_text(
        "\n".join(
            json.dumps({"topic": f"motewatch/lab/{kind}", "payload": rows.to_dicts()})
            for kind, rows in messages.items()
        )
    )
    found = compare("positions", "log", truth=GRID)
    assert set(found.samples["node"]) == set(GRID["node"]) - set(ANCHORS["node"])
    assert found.means(noise=0)["default"] < 0.1


def test_with_no_truth_each_anchor_is_left_out_in_turn(compare):
    corners = ANCHORS.filter(pl.col("x") != 2)
    found = compare("positions", file=RANGES, anchors=corners)
    scored = found.samples.filter(method="default", noise=0.4)
    assert scored["node"].to_list() == corners["node"].to_list()
    assert scored["error"].min() > 0


def test_scans_are_placed_by_another_survey_floor_by_floor(compare):
    floors = pl.concat(SURVEY.with_columns(floor=n, UP=-90 + 50 * n) for n in (0, 1))
    scans = floors.rename({"UP": "up"})
    found = compare("fingerprints", file=scans, survey=floors)
    assert list(found.table("Scans placed within")["knn"]) == ["floor 0", "floor 1"]
    assert found.table("Error in metres")["knn"]["right floor"] == "100.0%"


def test_a_lone_survey_is_tested_on_places_that_were_left_out(compare):
    found = compare("fingerprints", file=SURVEY)
    scored = found.samples.filter(method="svm")
    assert 0 < scored.height < SURVEY.height / 2
    assert (scored.group_by("true_x", "true_y").len()["len"] == 2).all()


def test_places_in_degrees_are_scored_in_metres(compare):
    found = compare("positions", file=RANGES, anchors=in_degrees(ANCHORS), truth=in_degrees(GRID))
    assert found.means(noise=0)["default"] < 0.01
    assert found.samples["true_x"].max() == pytest.approx(4, abs=0.01)
    found = compare("fingerprints", file=in_degrees(SURVEY.reverse()), survey=in_degrees(SURVEY))
    assert found.means()["default"] < 0.5
    assert compare("fingerprints", file=in_degrees(SURVEY)).samples["error"].max() < 6


def test_rows_are_split_by_class_unless_a_training_file_is_given(compare):
    found = compare("fusion", file=ROOMS)
    assert set(found.samples["row"]) == {*range(14, 22), *range(34, 42)}
    assert found.samples["error"].max() == 0
    swapped = ROOMS.with_columns(pl.col("label").reverse())
    assert compare("fusion", file=ROOMS, train=swapped).samples["error"].min() == 1


def test_a_feature_is_matched_to_the_training_files_in_any_letter_case(compare):
    found = compare("fusion", file=ROOMS.rename({"heat": "Heat"}), train=ROOMS)
    assert found.samples["error"].max() == 0


@pytest.mark.parametrize(
    ("words", "frames", "why"),
    [
        (["links", "--method=nowhere:Model", "--size=0.01"], {}, "cannot load method"),
        (["links", "--method=my_methods:Hampel", "--size=0.01"], {}, "needs learn_one and predict"),
        (["links", "--size=2"], {"file": PACKETS}, "--size is for simulated"),
        (["links"], {"elsewhere": PACKETS}, "--elsewhere goes with a FILE"),
        (["links"], {"file": PACKETS.head(50)}, "no link has more than 100 frames"),
        (["links"], {"file": PACKETS.drop("seq")}, "with a counter"),
        (["links"], {"file": PACKETS.drop("rssi", "snr")}, "no rssi, snr or lqi"),
        (["links", "--errors=file.csv"], {"file": PACKETS}, "is an input"),
        (["links", "--errors=errors.xlsx"], {}, "cannot write .xlsx"),
        (["links", "-o", "plot.png"], {}, "takes an .html file"),
        (["links", "-o", "file.csv/plots"], {"file": PACKETS}, "cannot write to"),
        (["outliers"], {"file": READINGS.head(10)}, "no node has 20 readings"),
        (["positions"], {"file": RANGES}, "need anchors"),
        (["positions"], {"file": RANGES, "anchors": ANCHORS.head(3)}, "four anchors"),
        (["positions"], {"file": RANGES, "anchors": GRID, "truth": GRID}, "others in --truth"),
        (["fingerprints"], {"file": SURVEY.drop("x")}, "no column x"),
        (["fingerprints"], {"file": SURVEY.head(3)}, "too few places"),
        (["fingerprints"], {"file": SURVEY, "survey": in_degrees(SURVEY)}, "one of them in both"),
        (["fusion"], {"file": ROOMS.drop("label")}, "no column label"),
        (["fusion"], {"file": ROOMS.head(20)}, "two different labels"),
        (["fusion"], {"file": ROOMS.drop("heat")}, "no column of features"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_the_cause(compare, tmp_path, words, frames, why):
    with pytest.raises(Refusal, match=why):
        compare(*words, **frames)
    assert not list(tmp_path.glob("*.html"))


@pytest.mark.parametrize(
    ("flags", "written"),
    [
        (["-o", "new"], ["new/compare-links-errors.csv", "new/compare-links.html"]),
        (["-o", "a.html"], ["a-errors.csv", "a.html"]),
        (["--errors=e.parquet"], ["compare-links.html", "e.parquet"]),
    ],
)
def test_the_outputs_go_where_they_are_asked_for(tmp_path, monkeypatch, flags, written):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["links", "--size=0.01", *flags]).exit_code == 0
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*")) == written
