from collections import Counter

import pytest

from motewatch_services.simulation.scenarios import load
from motewatch_simulator.scenario import Deployed, Scenario
from motewatch_simulator.simulator import START, Simulator
from tests.outliers.streams import processor, transitions
from tests.outliers.trial import HOUR, QUIET, eventful, planted, run, tally


@pytest.mark.parametrize("drift", [{}, {"size": 2}])
def test_faults_are_found_and_real_events_told_apart(drift):
    counts = sum((tally(*run(eventful(**drift), seed, 48 * HOUR)) for seed in range(3)), Counter())
    assert min(counts["faults"], 3 * counts["events"]) > 75
    assert counts["found"] >= 0.9 * counts["faults"]
    assert counts["as events"] >= 0.8 * counts["events"]
    assert counts["as faults"] < 0.05 * counts["events"]
    assert counts["more than once"] == 0


@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_day_raises_no_fault(seed):
    _, reports = run(QUIET, seed, 24 * HOUR)
    assert [report for report in reports if report["kind"] != "event"] == []
    assert len(reports) <= 4


def test_humidity_that_parts_from_temperature_on_every_node_has_not_drifted():
    _, reports = run(QUIET, 50, 36 * HOUR)
    assert [report for report in reports if report["kind"] != "event"] == []


@pytest.mark.parametrize("seed", [3, 4, 16, 23])
def test_a_farm_that_starts_in_the_dark_takes_daylight_for_no_fault(seed):
    farm = load("farm").vary(radio={"enabled": False}, script=[])
    _, reports = run(farm, seed, 24 * HOUR)
    # Of its 300 light sensors, a very few may be unlucky in their neighbours.
    assert sum(report["kind"] != "event" for report in reports) <= 2


@pytest.mark.parametrize("hour", range(0, 24, 3))
def test_a_towns_first_day_raises_no_storm_whatever_hour_it_starts(hour):
    town = Scenario(name="town", deployment=Deployed(kind="town", incidents=False))
    frames = Simulator(town, 1 + hour // 3, START + hour * HOUR).advance(24 * HOUR)
    assert transitions(processor().process("readings", frames["readings"]), "sensor_faulty") == []


def test_a_noisy_light_sensor_is_found_on_a_farms_first_day():
    fault = {"action": "fault", "kind": "noise", "attribute": "light", "node": "s007"}
    script = [fault | {"at": 10 * HOUR, "size": 200, "duration": 6 * HOUR}]
    _, reports = run(load("farm").vary(radio={"enabled": False}, script=script), 3, 16 * HOUR)
    assert {report["node"] for report in reports if report["kind"] == "noise"} == {"s007"}


def test_a_noisy_thermometer_is_found_on_a_farms_first_day():
    fault = {"action": "fault", "kind": "noise", "node": "s007"}
    script = [fault | {"at": 10 * HOUR, "size": 5, "duration": 6 * HOUR}]
    _, reports = run(load("farm").vary(radio={"enabled": False}, script=script), 3, 16 * HOUR)
    assert {report["node"] for report in reports if report["kind"] != "event"} == {"s007"}


@pytest.mark.parametrize(
    ("name", "size"), [("home", {"days": 7}), ("town", {"days": 14, "devices": 100})]
)
def test_every_planted_fault_is_told_once_and_stays_open(name, size):
    found = planted(name, 0, **size)
    assert found["faults"] >= 2
    assert found["found"] == found["held"] == found["faults"]
    assert found["batteries told"] == found["batteries"] > 0
    assert found["false"] <= 1


def test_a_spike_is_found_half_a_minute_after_the_start():
    script = [{"at": 30, "action": "fault", "kind": "spike"}]
    frames, reports = run(QUIET.vary(sensors={"period": 1}, script=script), 0, 35)
    spikes = frames["truth/faults"].select("node", "time").rows()
    assert [(report["node"], report["time"]) for report in reports] == spikes


@pytest.mark.parametrize("start", [45, 400, 1500])
@pytest.mark.parametrize(("kind", "seconds"), [("spike", 3), ("bias", 5), ("noise", 20)])
def test_a_fault_in_the_office_shows_within_seconds_whenever_it_starts(kind, seconds, start):
    script = [{"at": start, "action": "fault", "kind": kind, "node": "n07"}]
    unused = {part: {"enabled": False} for part in ("radio", "ranges", "scans")}
    _, reports = run(load("office").vary(script=script, **unused), 0, start + seconds)
    alarms = [each for each in reports if each["kind"] != "event" and each["time"] >= START + start]
    assert {alarm["node"] for alarm in alarms} == {"n07"}
