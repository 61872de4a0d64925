"""From the simulator through the real processors to alerts."""

import pytest

from motewatch_services.simulation.scenarios import load
from motewatch_simulator.scenario import Scenario
from tests.alerts.pipeline import Pipeline


@pytest.mark.parametrize("seed", range(3))
def test_a_stopped_node_is_one_alert_within_ten_of_its_periods(seed):
    network = Pipeline(Scenario(), seed, ["links"]).run(120, step=4)
    assert network.told == []
    network.simulator.control({"action": "stop", "node": "n07", "duration": 20})
    assert network.run(10, step=0.5).told == [("raised", "node_silent", "n07")]
    assert network.run(30, step=1).told[1:] == [("cleared", "node_silent", "n07")]


@pytest.mark.parametrize("seed", range(2))
def test_a_dead_lora_gateway_is_one_alert_within_ten_minutes(seed):
    farm = Pipeline(load("farm").vary(script=[]), seed, ["links"], speed=300).run(54_000, 3600)
    farm.simulator.control({"action": "stop", "node": "gw2", "duration": 10_800})
    assert farm.run(600, step=120).told == [("raised", "receiver_down", "gw2")]
    assert farm.run(28_800, step=900).told[1:] == [("cleared", "receiver_down", "gw2")]


@pytest.mark.parametrize("seed", range(2))
def test_a_healthy_network_raises_nothing_in_a_day(seed):
    mesh = Scenario().vary(radio={"period": 60})
    assert Pipeline(mesh, seed, speed=600).run(86_400, step=900).told == []


def test_the_office_shows_an_alert_within_two_minutes():
    office = Pipeline(load("office"), 0, ["links", "outliers"]).run(120, step=1)
    assert {"node_silent", "sensor_faulty"} <= {rule for _, rule, _ in office.told}


def test_a_mote_that_is_carried_off_is_alerted_and_the_walking_tag_is_not():
    office = Pipeline(load("office").vary(script=[]), 0, ["positions"]).run(50, step=1)
    office.simulator.control({"action": "move", "node": "n01", "x": 30, "y": 20})
    assert office.run(30, step=1).told == [("raised", "node_moved", "n01")]


def test_a_mesh_that_stops_altogether_is_one_alert():
    network = Pipeline(Scenario(), 0, ["links"]).run(120, step=4).wait(60, step=0.5)
    assert network.told == [("raised", "network_silent", "network")]


def test_last_years_trace_replayed_raises_nothing():
    trace = Pipeline(load("office"), 0, ["links", "outliers"], speed=5, age=365 * 86_400)
    trace.run(120, step=5).wait(60, step=1)
    assert "network_silent" in {incident["rule"] for incident in trace.site.incidents.values()}
    assert trace.told == []
