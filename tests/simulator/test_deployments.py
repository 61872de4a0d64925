"""The town and the home: their traffic agrees with their truth, and with the real adapters."""

from collections import defaultdict
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from motewatch import parsing
from motewatch.errors import Refusal
from motewatch.messages.columns import rules
from motewatch_services.settings.adapters import AdapterSettings
from motewatch_services.simulation.scenarios import load
from motewatch_services.sources.registry import every
from motewatch_simulator.deployments.town.radio import airtime
from motewatch_simulator.simulator import Simulator
from motewatch_simulator.trace import MONDAY, simulate

HOUR, DAY = 3600, 86_400
TIME = pl.col("time")


@cache
def fortnight(kind="town", incidents=True):
    return simulate(kind, seed=3, days=14, devices=100, incidents=incidents)


def planted(kind, trace=None):
    """Each incident of a kind, and a filter for its time."""
    incidents = (trace or fortnight()).incidents.filter(kind=kind).to_dicts()
    assert incidents
    return [(each, TIME.is_between(each["since"], each["until"] or np.inf)) for each in incidents]


def small(kind, **plan):
    scenario = load(kind).vary(deployment={"devices": 24, **plan})
    return Simulator(scenario, seed=2, start=MONDAY)


@pytest.mark.parametrize("kind", ["town", "home"])
def test_every_row_passes_the_checks_on_input_and_comes_in_order(kind):
    latest, rows = defaultdict(float), defaultdict(int)
    for name, frame in fortnight(kind).batches():
        assert_frame_equal(rules.check(name, frame)[0], frame)
        rows[name] += len(frame)
        if "time" in frame:
            assert frame["time"].is_sorted() and frame["time"][0] >= latest[name]
            latest[name] = frame["time"][-1]
    frames = fortnight(kind).frames
    assert rows == {name: len(frame) for name, frame in frames.items() if "/" not in name}


@pytest.mark.parametrize("kind", ["town", "home"])
def test_the_rows_do_not_depend_on_how_time_is_cut(kind):
    whole = small(kind, round_days=7).advance(5 * DAY)
    simulator = small(kind, round_days=7)
    cuts = [*np.sort(np.random.default_rng(0).integers(0, 5 * DAY, 12)), 5 * DAY]
    pieces = [simulator.advance(float(cut - simulator.elapsed)) for cut in cuts]
    for name, frame in whole.items():
        joined = pl.concat(piece[name] for piece in pieces if name in piece)
        assert_frame_equal(joined.drop("row", strict=False), frame.drop("row", strict=False))


@pytest.mark.parametrize(
    ("kind", "name", "columns"),
    [
        ("town", "packets", "src dst session time seq rssi snr sf airtime latitude longitude"),
        ("town", "readings", "node time name value"),
        ("home", "packets", "src dst time lqi last_hop"),
        ("home", "readings", "node time name value"),
        ("home", "ranges", "src dst time range rssi"),
    ],
)
def test_the_adapters_read_the_same_rows_from_the_networks_own_messages(kind, name, columns):
    frames, adapted = through_adapters(kind)
    read = parsing.to_columns(name, adapted[name]).with_columns(TIME.round(3))
    columns = columns.split()
    assert_frame_equal(read[columns], frames[name][columns], check_row_order=False, rel_tol=1e-13)


@cache
def through_adapters(kind):
    simulator, sources = small(kind), every(AdapterSettings()).values()
    frames, rows = simulator.advance(12 * HOUR), defaultdict(list)
    for topic, time, payload in simulator.messages(frames).rows():
        source = next(source for source in sources if source.matches(topic))
        for name, found in source.translate(topic, payload.encode(), False, time).items():
            rows[name] += found
    return frames, rows


def test_a_join_is_published_before_the_first_frame_of_each_new_session():
    events = (
        simulate("town", seed=1, days=7, devices=60)
        .messages()
        .select(
            "topic",
            node=pl.col("payload").str.json_path_match("$.deviceInfo.devEui"),
            address=pl.col("payload").str.json_path_match("$.devAddr"),
            counter=pl.col("payload").str.json_path_match("$.fCnt"),
        )
    )
    following = pl.col("address", "counter").shift(-1).over("node").name.prefix("next_")
    joins = events.with_columns(following).filter(pl.col("topic").str.ends_with("join"))
    assert len(joins) > 20
    assert (joins["address"] == joins["next_address"]).all()
    assert set(joins["next_counter"]) == {"0"}


def test_the_truth_counts_what_the_counters_show():
    trace = fortnight(incidents=False)
    seq = pl.col("seq")
    counted = trace.frames["packets"].group_by(node="src")
    counted = counted.agg(
        heard=TIME.n_unique(), span=seq.max() - seq.min() + 1, sessions=pl.n_unique("session")
    )
    nodes = trace.nodes.join(counted, on="node")
    steady = nodes.filter(sessions=1)
    assert len(nodes) == 100 and len(steady) > 70
    assert (nodes["heard"] == nodes["delivered"]).all()
    assert (steady["span"] == steady["sent_while_heard"]).all()
    assert 0 < (nodes["delivered"] / nodes["sent"] < 0.95).mean() < 0.3


def test_outages_silence_their_subject_and_nothing_is_sent_by_the_dead():
    packets, sent = fortnight().frames["packets"], fortnight().frames["truth/frames"]
    for _, during in planted("server_outage"):
        assert packets.filter(during).is_empty() and len(sent.filter(during)) > 100
    for outage, during in planted("gateway_outage"):
        assert set(packets["dst"]) - set(packets.filter(during)["dst"]) == {outage["subject"]}
    for unheard, during in planted("unheard"):
        assert set(sent.filter(during, node=unheard["subject"])["receivers"]) == {0}
    for dead, during in planted("dead"):
        assert sent.filter(during, node=dead["subject"]).is_empty()


def test_misbehaving_devices_show_it():
    packets, healthy = fortnight().frames["packets"], fortnight(incidents=False).frames["packets"]

    def both(kind):
        ((incident, during),) = planted(kind)
        return (frame.filter(during, src=incident["subject"]) for frame in (packets, healthy))

    stuck, usual = both("stuck_at_sf12")
    assert (stuck["sf"].min(), usual["sf"].median()) == (12, 7)
    often, usual = both("sends_too_often")
    assert often["time"].n_unique() / usual["time"].n_unique() == pytest.approx(20, rel=0.15)
    looping, usual = both("rejoin_loop")
    assert looping["session"].n_unique() > 50 * usual["session"].n_unique()


def test_the_antenna_loses_12_db():
    ((incident, during),) = planted("antenna_loss")
    own = fortnight().frames["packets"].filter(during, dst=incident["subject"])
    pairs = own.join(fortnight(incidents=False).frames["packets"], on=["src", "dst", "time"])
    # Near the noise floor, RSSI is mostly noise.
    strong = pairs.filter(pl.col("rssi_right") > -98)
    assert (strong["rssi_right"] - strong["rssi"]).median() == pytest.approx(12, abs=1)


@pytest.mark.parametrize("kind", ["town", "home"])
def test_sensor_faults_and_failing_batteries_show_in_the_readings(kind):
    trace = fortnight(kind)

    def values(incident, during, of=trace):
        own = of.frames["readings"].filter(node=incident["subject"], name=incident["attribute"])
        return own.filter(during)["value"]

    for stuck, during in planted("stuck", trace):
        assert values(stuck, during & (stuck["since"] + HOUR < TIME)).n_unique() == 1
    for bias, during in planted("bias", trace):
        error = values(bias, during).mean() - values(bias, during, fortnight(kind, False)).mean()
        assert error == pytest.approx(bias["size"], abs=0.3)
    for battery, during in planted("battery", trace):
        assert values(battery, during)[-1] < 0.93 * values(battery, during)[0]


def test_rooms_fill_on_working_days_and_meters_never_run_backwards():
    readings = fortnight(incidents=False).frames["readings"]
    noon = readings.filter((TIME % DAY).is_between(11 * HOUR, 15 * HOUR), name="co2")
    weekend = (TIME - MONDAY) // DAY % 7 >= 5
    assert noon.filter(~weekend)["value"].median() > noon.filter(weekend)["value"].median() + 150
    steps = readings.filter(name="volume").select(pl.col("value").diff().over("node"))["value"]
    assert steps.min() == 0 and 0.05 < 24 * steps.mean() < 0.5


def test_airtime_is_what_published_calculators_give_for_ten_bytes():
    assert airtime(np.array([7.0, 12.0]), np.array([10, 10])).tolist() == [0.061696, 1.482752]


def test_controls_stop_start_and_break_a_device():
    simulator, node = small("town", incidents=False), "02c5000000000001"

    def temperatures():
        return simulator.advance(3 * HOUR)["readings"].filter(node=node, name="temperature")[
            "value"
        ]

    simulator.control({"action": "fault", "node": node, "kind": "bias", "size": 40})
    assert temperatures().min() > 50
    simulator.control({"action": "clear", "node": node})
    assert temperatures().max() < 30
    simulator.control({"action": "stop", "node": node})
    assert temperatures().is_empty()
    simulator.control({"action": "start", "node": node})
    assert simulator.advance(HOUR)["packets"].filter(src=node)["seq"].min() == 0


@pytest.mark.parametrize(
    ("control", "reason"),
    [
        ({"action": "jam", "x": 1, "y": 1}, "takes only move, stop"),
        ({"action": "stop", "node": "nobody"}, "none named 'nobody'"),
        ({"action": "fault", "node": "kitchen", "kind": "bias"}, "has no sensors"),
        ({"action": "move", "node": "phone:first", "x": 1, "y": 1}, "its own route"),
    ],
)
def test_a_control_that_cannot_apply_is_refused(control, reason):
    with pytest.raises(Refusal, match=reason):
        small("home").control(control)


def test_a_deployment_refuses_the_keys_of_a_mesh():
    with pytest.raises(ValueError, match="radio does not apply"):
        load("town").vary(radio={"period": 5})
