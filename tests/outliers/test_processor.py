import copy
import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.messages import limits
from motewatch.outliers.messages import Outlier, Sensor
from tests.outliers.streams import (
    between,
    brief,
    days,
    frame,
    outliers,
    processor,
    readings,
    reported,
    room,
    time_of,
    timed,
    transitions,
)
from tests.runtime.rig import Worker

METHODS = ["default", "fusion-bayes"]


def lively():
    values = room(260, 5)
    values[60, 0] += 4
    values[80:120, 1] -= 3
    values[150:] += np.interp(np.arange(110), (0, 10), (0, 4))[:, None]
    values[210:, 2] = values[209, 2]
    return readings(values, humidity=70 - 1.5 * room(260, 5, seed=1))


LIVELY = lively()


def fed(running, *batches):
    """Everything that it says about these batches, in a form that can be compared."""
    outputs = [running.process("readings", batch) for batch in batches]
    samples = pl.concat([each["reading-rollups"] for each in outputs]).fill_nan(None).to_dicts()
    reports = [report for each in outputs for report in outliers(each)]
    told = [transition for each in outputs for transition in transitions(each)]
    return samples, *(sorted(each, key=lambda row: row["id"]) for each in (reports, told))


def sensors(running, now):
    return {row["node"]: row for row in running.changes(now)["sensors"].to_dicts()}


@pytest.mark.parametrize("method", METHODS)
@settings(derandomize=True, deadline=None, max_examples=5)
@given(cuts=st.sets(st.integers(1, 1299), max_size=60))
def test_results_do_not_depend_on_batches(method, cuts):
    edges = pairwise([0, *sorted(cuts), 1300])
    batches = [LIVELY[2 * start : 2 * end] for start, end in edges]
    whole = fed(processor(method=method), LIVELY)
    assert len(whole[1]) >= 3
    assert fed(processor(method=method), *batches) == whole


@pytest.mark.parametrize("distinct", [1000, 1])
def test_every_reading_of_an_array_counts_though_they_share_a_stamp(distinct):
    rows = [{"node": "n0", "time": time_of(0), "x": at % distinct} for at in range(1000)]
    assert len(fed(processor(), frame(rows))[0]) == 1000


def test_a_late_reading_reaches_the_history_and_is_not_the_latest():
    running = processor()
    samples, *_ = fed(running, between(LIVELY, 10, 20), between(LIVELY, 0, 3))
    assert len(samples) == 13 * 5 * 2
    assert sensors(running, 0)["n0"]["time"] == time_of(19)


def test_a_passer_by_is_forgotten_within_hours():
    running = processor()
    running.process("readings", between(LIVELY, 0, 30))
    assert running.tick(3600) == {}
    assert running.tick(4 * 3600)["sensors"]["gone"].sum() == 5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("step", [5, 61, 82, 158])
def test_a_restored_snapshot_carries_on_with_the_same_ids(method, step):
    running, restored = processor(method=method), processor(method=method)
    running.process("readings", between(LIVELY, 0, step))
    state = copy.deepcopy(running.snapshot())
    json.dumps(state, default=np.ndarray.__len__)
    restored.restore(state)
    assert sensors(restored, 0) == sensors(running, 0)
    assert fed(restored, between(LIVELY, step)) == fed(running, between(LIVELY, step))


def test_a_snapshot_of_another_method_is_learned_anew():
    running, restored = processor(method="fusion-bayes"), processor()
    running.process("readings", between(LIVELY, 0, 20))
    restored.restore(running.snapshot())
    assert ("n0", "spike", 60) in brief(fed(restored, between(LIVELY, 20))[1])


def test_outputs_are_the_documented_messages():
    running = processor()
    outputs = running.process("readings", LIVELY) | running.changes(0)
    for message in Outlier, Sensor:
        assert outputs[message.topic].columns == list(message.model_fields)
        for row in outputs[message.topic].to_dicts():
            message.model_validate(row, strict=True)
    assert outputs["outliers"]["id"].is_unique().all()
    spike, sound = outputs["reading-rollups"][60 * 10 : 60 * 10 + 2].to_dicts()
    assert (spike["flags"], sound["flags"]) == (1, 0)
    assert spike["value"] > spike["expected_high"]
    assert sound["expected_low"] < sound["value"] < sound["expected_high"]
    assert running.changes(5) == running.tick(0.5) == {}


def test_a_sensor_goes_from_warming_to_healthy_to_faulty_and_back():
    running, states = processor(), []
    for first, last in pairwise([0, 5, 70, 81, 100, 140]):
        running.process("readings", between(LIVELY, first, last))
        sensor = sensors(running, last)["n1"]
        states.append((sensor["state"], sensor["attribute"], sensor["kind"]))
    assert states == [
        ("warming", None, None),
        ("healthy", None, None),
        ("suspect", "temperature", "spike"),
        ("faulty", "temperature", "bias"),
        ("healthy", None, None),
    ]
    assert sensor["values"] == pytest.approx(sensor["expected"], abs=0.3)


def test_a_spike_in_the_last_reading_is_reported_when_input_pauses():
    running = processor()
    assert fed(running, between(LIVELY, 0, 61))[1] == []
    assert running.tick(0.5) == {}
    assert brief(outliers(running.tick(2))) == [("n0", "spike", 60)]


def test_with_no_hold_a_spike_is_reported_at_once():
    assert brief(reported(between(LIVELY, 0, 61), hold=0)) == [("n0", "spike", 60)]


def test_readings_that_share_one_time_are_all_judged():
    rows = [{"node": "n0", "time": time_of(s // 4), "x": x} for s, x in enumerate(room()[:, 0])]
    rows[202]["x"] += 4
    assert brief(reported(frame(rows))) == [("n0", "spike", 50)]


@pytest.mark.parametrize("wrong", [slice(200, 201), slice(0, 200)])
def test_a_clock_that_is_put_right_is_followed(wrong):
    values = room(400, 2)
    values[300, 0] += 4
    late = pl.col("row").is_in(list(range(0, 800, 2))[wrong]) * 1e7
    rows = readings(values).with_columns(pl.col("time") + late)
    assert brief(reported(rows)) == [("n0", "spike", 300)]


def test_a_node_known_for_days_is_retired_only_after_a_month():
    running = processor()
    times, values = days(10, nodes=1, pace=3600)
    running.process("readings", timed(times, temperature=values))
    assert "sensors" not in running.tick(limits.FORGET_SECONDS - 10)
    assert running.tick(4000)["sensors"]["gone"].to_list() == [True]


def test_a_silent_node_is_retired_and_its_room_used_again():
    running = processor()
    running.process("readings", between(LIVELY, 0, 100))
    running.tick(10 * 3600)
    running.process("readings", between(LIVELY, 100, 101).filter(node="n0"))
    gone = running.tick(4 * 3600)["sensors"]
    assert gone.select("node", "gone").rows() == [(f"n{n}", True) for n in range(1, 5)]
    assert list(sensors(running, 0)) == ["n0"]
    newcomers = LIVELY.with_columns(node="new " + pl.col("node"), name="new " + pl.col("name"))
    found = {(node, kind) for node, kind, _ in brief(fed(running, newcomers)[1])}
    assert {("new n0", "spike"), ("new n1", "bias")} <= found


def test_a_retired_node_that_returns_is_not_taken_for_the_one_in_its_room():
    running, few = processor(), between(LIVELY, 0, 5).filter(node="n0")
    running.process("readings", few)
    running.tick(limits.FORGET_SECONDS + 3600)
    running.process("readings", few.with_columns(node=pl.lit("heir")))
    running.process("readings", few)
    assert set(sensors(running, 0)) == {"heir", "n0"}


def test_a_node_with_a_name_is_no_passer_by():
    running = processor()
    running.process("devices", pl.DataFrame({"node": ["n0", "n1"], "name": ["Hall", None]}))
    running.process("readings", between(LIVELY, 0, 30))
    assert running.tick(5 * 3600)["sensors"]["node"].to_list() == ["n1", "n2", "n3", "n4"]


def test_a_worker_stores_every_output(tmp_path):
    worker, values = Worker("outliers", tmp_path), room(60, 1)[:, 0]
    values[40:] += 5
    rows = [{"node": "a", "time": time_of(s), "t": t, "batt": 9} for s, t in enumerate(values)]
    worker.send("farm", "readings", rows)
    worker.send("farm", "labels", [{"node": "a", "time": time_of(20), "label": "faulty"}])
    [report] = worker.until(lambda: worker.get("farm/outliers"))
    [marked] = worker.until(lambda: worker.get("farm/marks"))
    [battery] = worker.until(lambda: worker.get("farm/batteries"))
    told = {each["condition"] for each in worker.get("farm/transitions")}
    worker.stop()
    assert report["reason"].startswith("t jumped to 26.")
    assert (marked["time"], battery["state"]) == (time_of(20), "low")
    assert told == {"sensor_faulty", "battery_low"}


def test_a_node_with_ever_new_attributes_is_refused_by_the_limit():
    rows = [{"node": "n0", "time": time_of(s), f"x{s}": 1.0} for s in range(limits.ATTRIBUTES + 1)]
    [(row, reason)] = processor().process("readings", frame(rows))["rejected"].rows()
    assert row == limits.ATTRIBUTES
    assert "64 attributes" in reason


def test_the_default_method_does_without_river():
    code = "import sys, motewatch.outliers.processor; sys.exit('river' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
