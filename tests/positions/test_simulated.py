"""Positions against the simulator's truth."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from motewatch.positions.analysis import analyze
from motewatch.positions.settings import PositionSettings
from motewatch_services.simulation import scenarios
from motewatch_simulator.scenario import Scenario
from motewatch_simulator.simulator import Simulator
from tests.positions.site import Site, frame

OFF = {"enabled": False}
RANGE_NOISE = scenarios.load("office").ranges.noise


class Office(Site):
    def __init__(self, seed=0, ranges=True, **settings):
        super().__init__(**settings)
        scenario = scenarios.load("office").vary(sensors=OFF, ranges={"enabled": ranges})
        self.simulator, self.truth = Simulator(scenario, seed), {}
        self.errors, self.messages = defaultdict(list), defaultdict(list)

    def run(self, seconds):
        for _ in range(seconds):
            frames = self.simulator.advance(1)
            if "truth/nodes" in frames:
                self.truth |= frames["truth/nodes"]["node", "x", "y"].rows_by_key(
                    "node", unique=True
                )
            for message in self.step(**frames):
                self.messages[message["node"]].append(message)
            for node in self.latest.keys() & self.truth.keys():
                self.errors[node].append(np.linalg.norm(self.place(node) - self.truth[node]))
        return self

    @property
    def motes(self):
        return [node for node in self.truth if node.startswith("n")]


@pytest.fixture(scope="module")
def tracked():
    return Office().run(120)


def test_tracking_beats_the_unfiltered_fixes(tracked):
    unfiltered = Office(tracking=False).run(120)
    for node in "tag", "phone":
        assert np.mean(tracked.errors[node][5:]) < 0.95 * np.mean(unfiltered.errors[node][5:])
        assert np.mean([message["moving"] for message in tracked.messages[node][5:]]) > 0.8


def test_still_nodes_stay_still(tracked):
    for node in tracked.motes:
        assert not any(message["moving"] for message in tracked.messages[node])
        assert len(tracked.messages[node]) < 25
        assert np.mean(tracked.errors[node][10:]) < 0.2


@pytest.mark.parametrize(("ranges", "within"), [(True, 0.3), (False, 10)])
def test_a_moved_node_settles_within_20_seconds(ranges, within):
    office = Office(ranges=ranges).run(15)
    office.simulator.control({"action": "move", "node": "n01", "x": 38, "y": 22})
    office.run(20)
    assert office.errors["n01"][-1] < within < 25 < max(office.errors["n01"])
    moved = [n for n in office.motes if any(message["moving"] for message in office.messages[n])]
    assert moved == ["n01"]
    assert not office.run(15).latest["n01"]["moving"]


@pytest.mark.parametrize("pair", [("n01", "n02"), ("n01", "n24"), ("new", "n05")])
def test_one_range_of_5_km_moves_no_node(pair):
    plain, hit = Office().run(12), Office().run(12)
    wild = {"src": pair[0], "dst": pair[1], "time": hit.simulator.time - 0.01, "range": 5000}
    hit.processor.process("ranges", frame("ranges", [wild]))
    for _ in range(8):
        plain.run(1), hit.run(1)
        for node in [*plain.motes, "tag"]:
            assert hit.place(node) == pytest.approx(plain.place(node), abs=RANGE_NOISE)


def test_signal_strength_alone_gives_radii_that_hold():
    office = Office(ranges=False).run(20)
    assert np.mean([office.errors[node][-1] for node in office.motes]) < 6
    held = [office.errors[node][-1] <= office.latest[node]["error_m"] for node in office.motes]
    assert np.mean(held) > 0.8


def test_radii_hold_in_a_large_mesh_that_reaches_far_beyond_its_anchors():
    nodes = [{"count": 200}, {"name": "a", "role": "router", "count": 6, "anchor": True}]
    scenario, held = Scenario(area={"width": 110, "depth": 110}, nodes=nodes, sensors=OFF), []
    for seed in range(3):
        frames = Simulator(scenario, seed).advance(10)
        signals = frames["packets"].with_columns(range=pl.lit(None, pl.Float64))
        found = analyze(signals, frames["anchors"], PositionSettings())
        both = found.join(frames["truth/nodes"].filter(~pl.col("anchor")), on="node")
        misses = np.hypot(both["x"] - both["x_right"], both["y"] - both["y_right"])
        held.append((misses <= both["error_m"]).mean())
    assert 0.75 < np.mean(held) < 0.97


@pytest.mark.parametrize(("method", "goal"), [("pls-kisomap", 0.178), ("default", 0.03)])
def test_the_saddle_is_mapped_as_well_as_in_the_paper(method, goal):
    scenario, errors = scenarios.load("saddle"), []
    for seed in range(3):
        frames = Simulator(scenario, seed).advance(1)
        found = analyze(frames["ranges"], frames["anchors"], PositionSettings(method=method))
        both = found.join(frames["truth/nodes"].filter(~pl.col("anchor")), on="node")
        misses = both["x", "y", "z"].to_numpy() - both["x_right", "y_right", "z_right"].to_numpy()
        errors.append(np.linalg.norm(misses, axis=1).mean())
    assert np.mean(errors) / scenario.ranges.radius < goal
