"""The kernels and the reference against their slow twins."""

import numpy as np
import pytest

from motewatch.outliers.channels import Channels
from motewatch.outliers.default import judging, reference
from motewatch.outliers.default.method import DefaultMethod
from motewatch.outliers.default.quantities import SMOOTH
from motewatch.outliers.default.records import History, Sensor
from motewatch.outliers.default.thresholds import Thresholds
from motewatch.outliers.detector import Detector
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import DRIFT, KINDS
from tests.outliers import naive
from tests.outliers.streams import PACE, days, readings, timed


@pytest.mark.parametrize("seed", range(8))
def test_the_kernel_names_each_value_as_its_twin_does(seed):
    random = np.random.default_rng(seed)
    values = (21.5 + random.normal(0, 0.05, 700)).round(4)
    spike, bias, noise, stuck = random.permutation([100, 250, 400, 550])
    values[spike] += random.choice([-1, 1]) * random.uniform(2, 12)
    values[bias : bias + 60] += random.choice([-1, 1]) * random.uniform(6, 12)
    values[noise : noise + 60] += random.uniform(3, 5) * (-1) ** np.arange(60)
    values[stuck : stuck + 60] = values[stuck]
    found = [KINDS[kind] for kind in Detector().judge(readings(values[:, None]))["kind"]]
    wanted = naive.kinds(values, PACE)
    assert set(wanted) == {None, "spike", "bias", "noise", "stuck"}
    # The kernel tracks its medians and shares approximately, so a fault may start a value apart.
    assert sum(ours != theirs for ours, theirs in zip(found, wanted, strict=True)) <= 2


@pytest.mark.parametrize("seed", range(4))
def test_the_reference_is_that_of_plain_least_squares(seed):
    times, one = days(50, nodes=4, seed=seed, pace=17_000)
    other = days(50, nodes=3, seed=seed + 100, pace=17_000)[1]
    samples = np.column_stack([one, 100 - 2 * other]).T
    samples += np.random.default_rng(seed).normal(0, 0.3, samples.shape)
    sensors, history = Sensor.blank(len(samples)), History.blank()
    sensors["quantity"][:], sensors["node"][:] = SMOOTH, range(len(samples))
    sensors["samples"][:, : len(times)], history["count"][:] = samples, len(times)
    history["ages"][0, : len(times)] = history["dates"][0, : len(times)] = times
    reference.fit(sensors, history[0], Thresholds.blank()[0])
    for fitted, (profile, peers) in zip(sensors, naive.references(samples, times), strict=True):
        # The kernel fits a profile's terms in turn, and they are not quite orthogonal.
        assert [*fitted["profile"], fitted["centre"]] == pytest.approx(profile, abs=0.1)
        ours = {channel: line[:3] for channel, *line in fitted["peers"].tolist() if channel >= 0}
        assert ours.keys() == peers.keys()
        for channel, line in peers.items():
            assert ours[channel] == pytest.approx(line, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_blames_the_sensors_that_its_twin_blames(seed):
    (times, values), start = days(22, nodes=6, seed=seed), 144 * 16
    values[start:, 0] += np.interp(np.arange(144 * 6), (0, 300, 600), (0, 3, 0))
    values[start:, 3] -= np.interp(np.arange(144 * 6), (200, 700), (0, 4))
    lines = Channels(bounded=False).take(timed(times, temperature=values))
    method = DefaultMethod(OutlierSettings())
    method.reserve(6, 1)
    method.judge(lines[: 6 * start])
    rest, state = lines[6 * start :], (method.sensors, method.attributes, History.blank())
    wanted = naive.drifting(method.sensors[:6], values[start:], rest["time"].reshape(-1, 6), 600)
    judging.judge(*state, method.thresholds, rest)
    assert wanted.any(axis=0).tolist() == [True, False, False, True, False, False]
    assert not wanted[-1, 0]
    assert ((rest["kind"] == DRIFT).reshape(-1, 6) == wanted).all()
