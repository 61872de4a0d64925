"""Faulty sensors, shared events, limits and batteries, as the alerts job is told of them."""

import numpy as np
import pytest

from motewatch.alerts.settings import AlertSettings
from motewatch.messages.limits import FORGET_SECONDS
from motewatch.outliers.messages import Battery
from motewatch.outliers.processor import OutlierProcessor
from motewatch.outliers.settings import OutlierSettings
from tests.outliers.streams import START, readings, room, time_of, timed, transitions

HOURS = START + 3600 * np.arange(24 * 20)


def site(**alerts):
    return OutlierProcessor(OutlierSettings(), AlertSettings(**alerts))


def told(running, condition, attribute, values):
    """For each value of one node, `+` for each start and `-` for each end."""
    rows = timed(HOURS[: len(values)], **{attribute: np.array(values)[:, None]})
    outputs = (
        transitions(running.process("readings", row), condition) for row in rows.iter_slices(1)
    )
    return ["".join("-+"[each["active"]] for each in some) for some in outputs]


def test_a_lasting_fault_is_one_condition_and_a_spike_is_none():
    values, humidity = room(), room(seed=1)
    values[100, 1] += 4
    values[200:300, 0] += 3
    humidity[220:320, 0] += 5
    start, end = transitions(site().process("readings", readings(values, humidity=humidity)))
    assert (start["subject"], start["detail"], start["cause"]) == ("n0", "temperature", "bias")
    assert (start["since"], start["time"]) == (time_of(200), time_of(203))
    assert start["figures"]["value"] - start["figures"]["expected"] == pytest.approx(3, abs=0.2)
    assert (end["detail"], end["active"], end["time"]) == ("temperature", False, time_of(327))


def test_forgetting_a_node_ends_its_conditions():
    values, running = room(100, 1), site(limits=[{"attribute": "temperature", "above": 25}])
    values[50:] += 8
    began = transitions(running.process("readings", readings(values, batt=np.full((100, 1), 9))))
    ended = running.tick(FORGET_SECONDS)
    assert len(began) == 3
    assert {(each["condition"], each["active"]) for each in transitions(ended)} == {
        (each["condition"], False) for each in began
    }
    assert ended["batteries"]["gone"].all()


def test_a_shared_event_is_one_condition_that_lapses():
    values, running = room(340), site()
    values[300:] += 6
    start, end = transitions(running.process("readings", readings(values)))
    assert (start["condition"], len(start["nodes"])) == ("shared_event", 6)
    assert (end["subject"], end["active"]) == (start["subject"], False)
    assert end["time"] - start["time"] == 600


@pytest.mark.parametrize(("felt", "abruptness"), [(2, 3), (8, 1000)])
def test_an_event_among_few_or_not_abrupt_enough_is_no_condition(felt, abruptness):
    values = room(340, 8)
    values[300:, :felt] += np.minimum(np.arange(40), 10)[:, None] * 0.3
    outputs = site(abruptness=abruptness).process("readings", readings(values))
    assert transitions(outputs, "shared_event") == []


@pytest.mark.parametrize(
    ("limit", "values", "wanted"),
    [
        ({"above": 30}, [30, 31, 29.5, 32, 28], ["", "+", "", "", "-"]),
        ({"below": 2, "margin": 3}, [1, *[4] * 12, 5], ["+", *[""] * 12, "-"]),
        ({"below": 0}, [-1, *[0.1] * 10], ["+", *[""] * 9, "-"]),
        ({"below": 2, "above": 8}, [9, 1], ["+", "-+"]),
        ({"above": 30, "nodes": ["b"]}, [99], [""]),
    ],
)
def test_limits_have_hysteresis(limit, values, wanted):
    assert told(site(limits=[{"attribute": "t", **limit}]), "value_limit", "t", values) == wanted


def test_a_limit_that_leaves_the_settings_ends():
    running, restarted = site(limits=[{"attribute": "t", "above": 30}]), site()
    told(running, "value_limit", "t", [31])
    restarted.restore(running.snapshot())
    [end] = transitions(restarted.tick(0))
    assert (end["detail"], end["active"]) == ("t above 30", False)


@pytest.mark.parametrize(
    ("attribute", "values", "wanted"),
    [
        ("battery", [16, 14.5, 15, 14, 100], ["", "+", "", "", "-"]),
        ("battery", [8], ["+"]),
        ("battery", [3.0, 3.1, 3.0, 2.9], ["", "", "", ""]),
        ("voltage", [2.7, 2.39, 2.45, 3.0], ["", "+", "", "-"]),
        ("voltage", [1.5, 0], ["", ""]),
        ("voltage", [230, 12, 2], ["", "", ""]),
        ("external_voltage", [3.0, 2.0], ["", ""]),
        ("messages.upload_battery.battery", [50, 10], ["", "+"]),
    ],
)
def test_a_low_battery_is_told_from_one_in_other_units(attribute, values, wanted):
    assert told(site(), "battery_low", attribute, values) == wanted


def test_a_level_in_the_settings_names_an_attribute_and_its_unit():
    running = site(battery={"cell": 3.3, "battery": 40})
    assert told(running, "battery_low", "cell", [3.6, 3.4, 3.25]) == ["", "", "+"]
    assert told(site(battery={"battery": 40}), "battery_low", "battery", [50, 39]) == ["", "+"]


def test_volts_beside_a_percentage_are_one_battery_that_is_not_low():
    running, shape = site(), (len(HOURS), 1)
    rows = timed(HOURS, battery=np.full(shape, 3.6), battery_level=np.full(shape, 87))
    assert transitions(running.process("readings", rows)) == []
    [battery] = running.changes(0)["batteries"].to_dicts()
    assert (battery["level"], battery["days_left"], battery["state"]) == (87, None, "good")


@pytest.mark.parametrize(
    ("name", "full", "empty"), [("batt", 100, 0), ("BatV", 3.0, 2.3), ("vdd", 3600, 2750)]
)
def test_a_battery_that_runs_down_is_low_in_good_time_and_never_faulty(name, full, empty):
    noise = np.random.default_rng(0).normal(0, 0.003, (len(HOURS), 4))
    left = np.column_stack([np.linspace(1, end, len(HOURS)) for end in (1, 0.6, 0, 1)])
    values = empty + (full - empty) * np.clip(left + noise, 0, 1)
    running = site()
    first, *later = transitions(running.process("readings", timed(HOURS, **{name: values})))
    assert {(each["subject"], each["condition"]) for each in later} == {("n2", "battery_low")}
    assert first["figures"]["days_left"] == pytest.approx(
        (HOURS[-1] - first["time"]) / 86_400, abs=1
    )
    assert 12 < first["figures"]["days_left"] < 14
    listed = running.changes(0)["batteries"].sort("priority").to_dicts()
    assert [Battery(**each).node for each in listed[:2]] == ["n2", "n1"]
    assert listed[1]["days_left"] == pytest.approx(30, rel=0.25)
