"""The radio model, in a trial of 25 static motes in a 40 m square: 2,000 frames, five seeds."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
import pytest

from motewatch_services.simulation.scenarios import load
from motewatch_simulator.mesh.radio.reception import ideal_prr
from motewatch_simulator.scenario import Scenario
from motewatch_simulator.simulator import START, Simulator

FRAMES = 2000
TRIAL = Scenario().vary(radio={"reboot_every": 0}, sensors={"enabled": False})
BARE = {"shadowing": 0, "hardware": "none", "fading": 0, "frame_noise": 0, "wifi": []}


@dataclass
class Trial:
    heard: np.ndarray
    """By sender, receiver and frame."""
    rssi: np.ndarray
    truth: pl.DataFrame

    @property
    def prr(self):
        return self.heard.mean(axis=2)

    @property
    def intermediate(self):
        return (self.prr >= 0.1) & (self.prr <= 0.9)

    def excess_loss(self, lag):
        lost = ~self.heard[self.intermediate]
        again = (lost[:, lag:] & lost[:, :-lag]).sum(axis=1) / lost[:, :-lag].sum(axis=1)
        return np.mean(again - lost.mean(axis=1))

    def asymmetric(self):
        either = (self.prr > 0) | (self.prr.T > 0)
        return np.mean(abs(self.prr - self.prr.T)[either] > 0.2)


def numbers(names):
    return names.str.slice(1).cast(int).to_numpy() - 1


@cache
def trials(**radio):
    found = []
    for seed in range(5):
        frames = Simulator(TRIAL.vary(radio=radio), seed).advance(FRAMES)
        packets, rssi = frames["packets"], np.full((25, 25, FRAMES), np.nan, np.float32)
        rssi[numbers(packets["src"]), numbers(packets["dst"]), packets["seq"]] = packets["rssi"]
        truth = frames["truth/links"].group_by("src", "dst").agg(pl.col("prr").mean())
        found.append(Trial(~np.isnan(rssi), rssi, truth))
    return found


def mean(figure, **radio):
    return np.mean([figure(trial) for trial in trials(**radio)])


def pair(distance=10, **radio):
    nodes = [
        {"name": "a", "role": "sensor", "at": [[0, 0]]},
        {"name": "b", "role": "gateway", "at": [[distance, 0]]},
    ]
    return TRIAL.vary(nodes=nodes, radio={**BARE, "duplicates": 0, **radio})


def test_the_ideal_receiver_follows_the_standards_error_model():
    prr = ideal_prr(np.array([-30, -3, -2, -1.5, -1, 0, 1, 2, 30]), 40)
    expected = [0, 0.0050, 0.1887, 0.4390, 0.6922, 0.9496, 0.9959, 0.9998, 1]
    assert prr == pytest.approx(expected, abs=1e-4)


def test_many_links_are_intermediate():
    assert 0.25 < mean(lambda t: t.intermediate.sum() / (t.prr > 0).sum()) < 0.5


def test_rssi_varies_by_about_two_db_within_a_link():
    assert 1.5 < mean(lambda t: np.median(np.nanstd(t.rssi[t.prr >= 0.05], axis=1))) < 2.5


def test_losses_come_in_bursts_that_pass():
    assert mean(lambda t: t.excess_loss(1)) > 0.15
    assert mean(lambda t: t.excess_loss(300)) < 0.05


def test_losses_are_independent_without_fading_and_wifi():
    assert abs(mean(lambda t: t.excess_loss(1), fading=0, wifi=())) < 0.03


def test_hardware_makes_links_asymmetric():
    assert 0.1 < mean(Trial.asymmetric) < 0.3
    assert mean(Trial.asymmetric, hardware="none") < 0.01


def test_wifi_loses_frames_without_lowering_the_survivors_rssi():
    for noisy, quiet in zip(trials(), trials(wifi=()), strict=True):
        links = noisy.prr > 0.1
        assert (quiet.prr - noisy.prr)[links].mean() > 0.01
        falls = np.nanmean(quiet.rssi[links], axis=1) - np.nanmean(noisy.rssi[links], axis=1)
        assert falls.max() < 0.5


def test_every_counted_prr_is_close_to_the_truth():
    for trial in trials():
        truth = np.zeros((25, 25))
        truth[numbers(trial.truth["src"]), numbers(trial.truth["dst"])] = trial.truth["prr"]
        assert abs(trial.prr - truth).max() < 0.05


def test_reports_are_whole_numbers_in_the_chips_range():
    packets = Simulator(TRIAL, 1).advance(100)["packets"]
    assert packets["rssi"].is_between(-100, 0).all()
    assert packets["lqi"].is_between(50, 110).all()
    assert not (packets.select("rssi", "snr", "lqi").to_numpy() % 1).any()
    assert packets.filter(pl.col("snr") > 20)["lqi"].median() == 107
    assert not (packets["src"] == packets["dst"]).any()


def test_power_falls_with_the_logarithm_of_distance():
    packets = Simulator(pair(10)).advance(5)["packets"]
    assert packets.select("rssi", "snr").unique().rows() == [(-85, 13)]


def test_shadowing_is_symmetric_and_alike_for_neighbours():
    nodes = [{"at": [[0, 0], [0, 0.3], [100, 0], [100, 0.3]]}]
    scenario = TRIAL.vary(nodes=nodes, radio={**BARE, "shadowing": 5.5, "exponent": 0})
    links = [("n1", "n3"), ("n3", "n1"), ("n2", "n4")]
    rssi = []
    for seed in range(100):
        packets = Simulator(scenario, seed).advance(1)["packets"]
        heard = {(src, dst): dbm for src, dst, dbm in packets.select("src", "dst", "rssi").rows()}
        rssi.append([heard[link] for link in links])
    there, back, beside = np.transpose(rssi)
    assert (there == back).all()
    assert there.std() == pytest.approx(5.5, rel=0.2)
    assert 0.8 < np.corrcoef(there, beside)[0, 1] < 0.97


def test_a_walkers_shadowing_changes_as_it_goes():
    nodes = [{"name": "tag", "role": "tag"}, {"name": "b", "role": "gateway"}]
    scenario = TRIAL.vary(nodes=nodes, radio={**BARE, "shadowing": 5.5, "exponent": 0})
    rssi = Simulator(scenario).advance(3000)["packets"]["rssi"].to_numpy()
    assert rssi.std() == pytest.approx(5.5, rel=0.15)
    assert np.corrcoef(rssi[1:], rssi[:-1])[0, 1] == pytest.approx(np.exp(-1 / 6), abs=0.03)


def test_the_counter_wraps():
    packets = Simulator(pair(counter_bits=8)).advance(300)["packets"]
    assert packets["seq"].to_list() == [*range(256), *range(44)]


def test_a_reboot_is_a_silence_and_then_a_counter_at_zero():
    packets = Simulator(pair(reboot_every=500)).advance(10_000)["packets"]
    steps = packets.select("seq", pl.col("time").diff().round(), step=pl.col("seq").diff())[1:]
    reboots = steps.filter(pl.col("step") != 1)
    assert 10 < len(reboots) < 35
    assert (reboots["seq"] == 0).all()
    assert reboots["time"].median() == 11


def test_one_report_in_a_thousand_comes_twice():
    packets = Simulator(TRIAL).advance(300)["packets"].drop("row")
    assert 1 - packets.n_unique() / len(packets) == pytest.approx(0.001, rel=0.35)


@pytest.mark.parametrize(("factor", "floor"), [(7, -7.5), (10, -15), (12, -20)])
def test_lora_gets_half_of_its_frames_at_the_floor_of_its_spreading_factor(factor, floor):
    radio = {"kind": "lora", "spreading_factor": factor, "loss_at_1m": 98 - floor}
    frames = Simulator(pair(1, **radio)).advance(1000)
    assert frames["truth/links"]["prr"].unique().to_list() == [0.5]
    assert len(frames["packets"]) == pytest.approx(500, abs=50)
    assert frames["packets"].select("sf", "snr", "lqi").unique().rows() == [(factor, floor, None)]


def test_a_lora_node_that_also_listens_is_not_its_own_best_link():
    # The other node hears it at an SNR of −20 dB, which takes the slowest rate.
    routers = [{"role": "router", "at": [[0, 0], [100, 0]]}]
    scenario = pair(kind="lora", loss_at_1m=52).vary(nodes=routers)
    assert set(Simulator(scenario).advance(100)["packets"]["sf"]) == {12}


def test_the_farms_spreading_factors_suit_each_sensor_and_change():
    packets = Simulator(load("farm")).advance(86_400)["packets"]
    sensors = packets.group_by("src").agg(
        pl.col("snr").max(), pl.col("sf").mean(), factors=pl.col("sf").n_unique()
    )
    assert set(packets["sf"]) == {7, 8, 9, 10, 11, 12}
    assert (sensors["factors"] > 1).mean() > 0.25
    assert np.corrcoef(sensors["snr"], sensors["sf"])[0, 1] < -0.6
    assert set(packets["snr"] % 1) == {0, 0.25, 0.5, 0.75}


@pytest.mark.parametrize(
    ("control", "prr", "cause"),
    [
        ({"action": "start", "node": "a"}, 1, None),
        ({"action": "power", "node": "a", "power": -25}, 0, "weak_signal"),
        ({"action": "move", "node": "a", "x": 500, "y": 0}, 0, "weak_signal"),
        ({"action": "jam", "x": 10, "y": 0, "share": 0.7}, 0.3, "interference"),
        ({"action": "jam", "x": 0, "y": 0, "radius": 5}, 1, None),
        ({"action": "stop", "node": "a"}, None, "sender_down"),
        ({"action": "stop", "node": "b"}, 0, "receiver_down"),
    ],
)
def test_the_truth_names_the_cause_of_a_links_losses(control, prr, cause):
    simulator = Simulator(pair(truth_frames=500))
    simulator.advance(500)
    simulator.control(control)
    frames = simulator.advance(500)
    assert frames["truth/links"].select("time", "prr", "cause").rows() == [
        (START + 1000, prr, cause)
    ]
    assert len(frames.get("packets", ())) / 500 == pytest.approx(prr or 0, abs=0.06)


def test_overlapping_jammers_hit_independently():
    simulator = Simulator(pair(truth_frames=2000))
    for _ in range(2):
        simulator.control({"action": "jam", "x": 10, "y": 0, "share": 0.5})
    frames = simulator.advance(2000)
    assert frames["truth/links"].select("prr", "prr_clear").rows() == [(0.25, 1)]
    assert len(frames["packets"]) == pytest.approx(500, abs=60)
