import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.outliers.detector import Detector
from motewatch.outliers.verdicts import EVENT, SPIKE
from tests.outliers.streams import brief, days, frame, readings, reported, room, time_of, timed


def flags(rows):
    return Detector().judge(rows)["kind"] > EVENT


@pytest.mark.parametrize("nodes", [1, 2, 6])
def test_a_healthy_room_raises_nothing(nodes):
    assert reported(readings(room(3000, nodes))) == []


@pytest.mark.parametrize("nodes", [1, 6])
def test_a_spike_says_what_was_read_and_what_was_expected(nodes):
    values = room(nodes=nodes)
    sound = values[200, 0]
    values[200, 0] += 4
    [report] = reported(readings(values))
    assert brief([report]) == [("n0", "spike", 200)]
    assert (report["attribute"], report["value"]) == ("temperature", values[200, 0])
    assert report["expected"] == pytest.approx(sound, abs=0.2)
    assert report["score"] > 0.9


@pytest.mark.parametrize("nodes", [1, 6])
@pytest.mark.parametrize("kind", ["bias", "noise", "stuck"])
def test_a_lasting_fault_is_named_once_and_flagged_until_it_ends(kind, nodes):
    values = room(nodes=nodes)
    noise = np.random.default_rng(1).normal(0, 1, 100)
    spoilt = {"bias": values[200:300, 0] + 3, "noise": values[200:300, 0] + noise}
    values[200:300, 0] = spoilt.get(kind, values[199, 0])
    kinds = [report["kind"] for report in reported(readings(values))]
    assert kinds.count(kind) == 1
    assert len(kinds) <= 3
    flagged = flags(readings(values)).reshape(values.shape)
    assert flagged[230:300, 0].all()
    assert not flagged[315:].any()
    assert not flagged[:, 1:].any()


@pytest.mark.parametrize("seed", range(5))
def test_a_node_that_leaves_its_neighbours_has_drifted(seed):
    values = room(2000, seed=seed)
    values[1200:, 0] += np.arange(800) * 0.2 / 120
    [report] = reported(readings(values))
    assert (report["node"], report["kind"]) == ("n0", "drift")
    assert report["value"] - report["expected"] > 0.3


def test_a_drift_of_a_degree_a_day_is_found_among_slow_sensors():
    times, values = days(16)
    values[144 * 12 :, 0] += np.arange(144 * 4) / 144
    [report] = [r for r in reported(timed(times, temperature=values)) if r["kind"] != "event"]
    assert (report["node"], report["kind"]) == ("n0", "drift")
    assert 0.3 < report["value"] - report["expected"] < 1
    assert report["expected_high"] < report["value"]
    assert "has drifted to" in report["reason"]


@pytest.mark.parametrize("shift", [2, 50])
def test_a_lone_sensors_shift_is_accepted_and_so_is_its_end(shift):
    values = room(1500, 1)
    values[200:1000, 0] += shift
    values[900, 0] += 5
    assert brief(reported(readings(values))) == [("n0", "bias", 200), ("n0", "spike", 900)]
    assert flags(readings(values))[700:].sum() == 1


def test_a_small_shift_among_neighbours_is_named_once_and_does_not_come_back_as_drift():
    values = room(3000, 5)
    values[300:, 0] += 1
    assert brief(reported(readings(values))) == [("n0", "bias", 300)]


def test_a_sensor_that_was_always_stuck_is_shown_up_by_its_neighbours():
    values = room()
    values[:, 0], values[:, 1] = 85, 0
    [report] = reported(readings(values))
    assert (report["node"], report["kind"]) == ("n0", "stuck")
    assert report["expected"] < 25


@pytest.mark.parametrize("fault", ["bias", "drift", "noise", "stuck"])
def test_a_fault_lasts_for_as_long_as_other_sensors_contradict_it(fault):
    (times, values), span = days(40), slice(144 * 14, 144 * 34)
    size = 144 * 20
    values[span, 0] = {
        "bias": values[span, 0] + 5,
        "drift": values[span, 0] + np.minimum(np.arange(size) / 144, 6),
        "noise": values[span, 0] + np.random.default_rng(1).normal(0, 2, size),
        "stuck": values[span.start, 0],
    }[fault]
    flagged = flags(timed(times, temperature=values)).reshape(values.shape)
    assert flagged[144 * 18 : span.stop, 0].mean() > 0.99
    assert not flagged[: span.start].any()
    assert not flagged[span.stop + 10 :].any()
    assert not flagged[:, 1:].any()


def test_a_bias_that_starts_as_the_room_changes_is_found():
    values = room(400, 8)
    values[300:] += np.minimum(np.arange(100), 5)[:, None] * 0.2
    values[302:, 0] += 5
    assert flags(readings(values)).reshape(values.shape)[302:, 0].all()


def test_attributes_are_compared_because_they_move_together():
    times, values = days(20, nodes=3)
    values[144 * 12 :, 0] += np.minimum(np.arange(144 * 8) / 144, 6)
    names = {"a": values[:, :1], "b": 900 - 7 * values[:, 1:2], "c": 32 + 1.8 * values[:, 2:]}
    assert flags(timed(times, **names)).reshape(-1, 3)[-144:].mean(axis=0).tolist() == [1, 0, 0]


def test_a_steady_sensor_is_not_stuck_because_others_of_its_name_change():
    voltage = np.random.default_rng(0).normal(230, 2, (3000, 8)).round(1)
    voltage[:, :3] = 3005
    assert not flags(timed(days(21)[0][:3000], supply=voltage)).any()


def test_wind_that_passes_north_is_no_fault():
    direction = 300 + np.cumsum(np.random.default_rng(0).normal(0.2, 4, (2000, 2)), axis=0)
    assert not flags(readings(direction.round() % 360)).any()


@pytest.mark.parametrize("levels", [(160, 45_800, 3100, 160), (20, 300, 20, 300)])
def test_a_lamp_that_is_switched_is_flagged_a_few_times_at_most(levels):
    light = np.repeat(levels, 100)[:, None] * np.random.default_rng(0).normal(1, 0.01, (400, 1))
    assert flags(readings(light)).sum() <= 6
    assert reported(readings(light)) == []


@pytest.mark.parametrize(("standby", "on"), [(0, 90), (0.5, 90), (2, 1800), (7, 120)])
def test_a_plug_on_standby_is_no_fault_unless_it_sticks_at_an_error_code(standby, on):
    times, random = days(10, pace=60)[0], np.random.default_rng(7)
    hours = (times - times[0])[:, None] / 3600
    in_use = (hours - (9, 14, 18)) % (24, 48, 72) < 3
    power = np.where(in_use, random.normal(on, on / 20, in_use.shape).round(1), standby)
    assert Detector().judge(timed(times, power=power))["kind"].max() <= SPIKE
    power[1440 * 8 :, 0] = 65_535
    assert ("n0", "stuck") in {each[:2] for each in brief(reported(timed(times, power=power)))}


def test_each_run_of_zeros_from_a_sensor_with_no_echo_is_flagged():
    distance = (310 - np.arange(400) / 10 + np.random.default_rng(0).normal(0, 1, 400)).round()
    for start in 10, 60, 150, 260, 330:
        distance[start : start + 30] = 0
    flagged = flags(timed(days(12, pace=2400)[0][:400], distance=distance[:, None]))
    assert flagged[[60, 150, 260, 330]].all()
    assert not flagged[distance > 0].any()


@pytest.mark.parametrize("hours", [20, 70])
def test_a_bin_that_is_emptied_is_no_lasting_fault(hours):
    times, random = days(20, pace=1800)[0], np.random.default_rng(hours)
    filled = ((times - times[0]) / 3600 - hours) % 120 / 120
    distance = 1200 - 900 * filled[:, None] + random.normal(0, 15, (len(times), 1))
    assert flags(timed(times, distance=distance.round())).sum() <= 2 * 4


@pytest.mark.parametrize("full", [700, 900])
def test_bins_that_are_emptied_early_are_no_fault_once_a_week_has_shown_their_course(full):
    times, random = days(40, pace=1800)[0], np.random.default_rng(full)
    filled = ((times - times[0])[:, None] / 3600 - random.uniform(0, 168, 6)) % 168 / 168
    distance = 1200 - (1200 - full) * filled + random.normal(0, 10, filled.shape)
    flagged = flags(timed(times, distance=distance.round())).reshape(distance.shape)
    assert not flagged[48 * 14 :].any()


@pytest.mark.parametrize("pace", [300, 1200, 3600])
@pytest.mark.parametrize(("start", "end"), [(1200, 400), (400, 1200)])
def test_a_saw_tooth_is_no_lasting_fault_whenever_it_is_first_reset(start, end, pace):
    times, first_resets = days(20, pace=pace)[0], np.array([10, 20, 30, 45, 70, 100])
    run = ((times - times[0])[:, None] / 3600 - first_resets) % 120 / 120
    level = start + (end - start) * run + np.random.default_rng(0).normal(0, 15, run.shape)
    assert Detector().judge(timed(times, level=level.round()))["kind"].max() <= SPIKE


@pytest.mark.parametrize(("start", "bias"), [(20, 8), (20, 40), (9, 8)])
def test_a_bias_after_a_first_night_of_cooling_is_no_reset(start, bias):
    times, random = days(1, pace=60)[0], np.random.default_rng(0)
    values = start - (times - times[0])[:, None] / 14_400 + random.normal(0, 0.05, (len(times), 5))
    values[720:, 0] += bias
    assert flags(timed(times, temperature=values)).reshape(values.shape)[720:, 0].all()


def test_a_bias_that_multiplies_a_winter_temperature_is_no_switch():
    times, values = days(16)
    values += 1.5 - values[144 * 14, 0]
    values[144 * 14 :, 0] += 8
    assert flags(timed(times, temperature=values)).reshape(values.shape)[144 * 14 :, 0].all()


def test_a_thermometer_in_whole_degrees_shows_a_spike_of_five():
    times, values = days(14, nodes=1, pace=1800)
    values = np.random.default_rng(0).normal(21 + (values - 20) / 6, 0.15).round()
    values[600] += 5
    assert np.flatnonzero(flags(timed(times, temperature=values))).tolist() == [600]


def test_co2_in_an_occupied_room_is_no_lasting_fault_unless_it_sticks():
    times, random = days(21)[0], np.random.default_rng(0)
    hours, co2 = times % 86_400 / 3600, np.full((len(times), 3), 420.0)
    for step in range(1, len(times)):
        people = random.integers(0, 8, 3) * (9 < hours[step] < 17)
        co2[step] = co2[step - 1] + 35 * people - 0.15 * (co2[step - 1] - 420)
    co2 = (co2 + random.normal(0, 8, co2.shape)).round()
    assert {report["kind"] for report in reported(timed(times, co2=co2))} <= {"spike", "event"}
    night = 144 * 15 + hours[144 * 15 :].argmin()
    co2[night:, 0] = 407
    assert ("n0", "stuck") in {each[:2] for each in brief(reported(timed(times, co2=co2)))}


@pytest.mark.parametrize("night", [4, 8, 12])
def test_a_dawn_among_the_first_values_is_natural(night):
    light = room(60, 1) + np.interp(np.arange(60), (night, night + 8), (0, 30))[:, None]
    assert not flags(readings(light)).any()


def test_lasting_noise_is_accepted():
    values = room(1500, 1)
    values[200:, 0] += np.random.default_rng(1).normal(0, 1, 1300)
    assert not flags(readings(values))[1000:].any()


@pytest.mark.parametrize("per_hour", [0.2, 2])
def test_a_drift_is_flagged_for_as_long_as_it_grows_and_its_end_is_no_fault(per_hour):
    values = room(3200)
    values[1200:3000, 0] += np.arange(1800) * per_hour / 120
    assert [report[:2] for report in brief(reported(readings(values)))] == [("n0", "drift")]
    flagged = flags(readings(values)).reshape(values.shape)[:, 0]
    assert flagged[2100:3000].all()
    assert not flagged[3002:].any()


def test_an_attribute_that_switches_by_nature_is_learned():
    power = room(2000, 1) + 80 * (np.arange(2000)[:, None] // 50 % 2)
    assert flags(readings(power))[:200].any()
    assert not flags(readings(power))[500:].any()


def test_constant_binary_rising_and_cached_attributes_raise_nothing():
    random, shape = np.random.default_rng(2), (3000, 4)
    fresh = np.where(random.random(shape) < 0.1, np.arange(3000)[:, None], 0)
    rows = readings(
        np.take_along_axis(room(*shape), np.maximum.accumulate(fresh), 0),
        version=np.full(shape, 7),
        door=np.cumsum(random.random(shape) < 0.01, 0) % 2,
        energy=np.cumsum(random.exponential(1, shape) * (1, 2, 5, 0.1), 0),
        uptime=np.arange(3000)[:, None] * np.full(shape, 30),
        battery=100 - np.arange(3000)[:, None] // np.full(shape, 700),
    )
    assert [report for report in reported(rows) if report["kind"] != "event"] == []


@pytest.mark.parametrize("on", [1e-6, 1, 255, 1e6])
def test_a_switch_in_any_unit_is_no_fault(on):
    state = np.cumsum(np.random.default_rng(5).random((1000, 3)) < 0.02, 0) % 2
    assert reported(readings(state * on)) == []


def test_meters_that_all_rise_are_no_event():
    used = np.random.default_rng(6).exponential(1, (4, 200, 5))
    assert [reported(readings(np.cumsum(each, 0))) for each in used] == [[]] * 4


@settings(derandomize=True, deadline=None, max_examples=15)
@given(scale=st.sampled_from([1e-6, -1, 1000, 1e6, 1e9]), seed=st.integers(0, 100))
def test_units_do_not_matter(scale, seed):
    values = room(200, 4, seed)
    values[120, 1] += 3
    assert brief(reported(readings(values * scale))) == [("n1", "spike", 120)]


def test_gaps_uneven_timing_and_missing_attributes_are_borne():
    random, values = np.random.default_rng(3), room(2000, 1)[:, 0]
    values[1500] += 4
    steps = [s for s in range(2000) if s == 1500 or (random.random() < 0.5 and not 500 < s < 900)]
    rows = [
        {"node": "n0", "time": time_of(step), "temperature": values[step]}
        | ({"humidity": 40 + random.normal(0, 0.1)} if step % 3 else {})
        for step in steps
    ]
    assert brief(reported(frame(rows))) == [("n0", "spike", 1500)]


@pytest.mark.parametrize("method", ["default", "fusion-bayes"])
@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e300, 327.67, -999])
@pytest.mark.parametrize("at", [0, 15, 100])
def test_a_wild_value_poisons_nothing(at, wild, method):
    values = np.random.default_rng(4).normal(21, 0.05, (300, 1))
    values[at], values[250] = wild, 24
    found = [step for _, _, step in brief(reported(readings(values), method=method))]
    assert 250 in found
    assert len(set(found) - {at, 250}) <= (0 if method == "default" else 3)


@pytest.mark.parametrize("nodes", [1, 5])
@pytest.mark.parametrize("spoilt", [slice(3), slice(13, 16), slice(20)])
def test_a_run_of_sentinels_at_the_start_poisons_nothing(spoilt, nodes):
    values = room(200, nodes)
    values[spoilt, 0] = 327.67
    values[70, 0] += 3
    assert brief(reported(readings(values))) == [("n0", "spike", 70)]
    assert flags(readings(values)).sum() == 1


@pytest.mark.parametrize("first", [0, 5, 50])
def test_a_sentinel_on_a_constant_attribute_does_not_hide_the_next(first):
    values = np.full((200, 1), 5.0)
    values[[first, 150]] = 327.67
    assert brief(reported(readings(values)))[-1] == ("n0", "spike", 150)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-50, 500), st.floats()), max_size=120))
def test_any_values_at_any_times_get_a_score(drawn):
    rows = [{"node": f"n{n}", "time": time_of(step), "x": x} for n, step, x in drawn]
    calm = [
        {"node": f"n{n}", "time": time_of(s), "x": 0.0} for s in range(-70, -50) for n in (0, 1)
    ]
    score = Detector().judge(frame(calm + rows))["score"]
    assert ((score >= 0) & (score <= 1)).all()


def test_settings_choose_what_is_judged():
    values = room()
    values[100, 0] += 4
    values[200:, 1] = values[199, 1]
    rows = readings(values)
    assert {report["kind"] for report in reported(rows)} == {"spike", "stuck"}
    assert "stuck" not in {report["kind"] for report in reported(rows, stuck=False)}
    assert reported(rows, ignore=["temperature"]) == []
    assert reported(rows, attributes=["humidity"]) == []
    assert reported(rows, tolerance=100) == []
