"""What holds for every scenario: the form of the output, its seed, and controls."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from motewatch import parsing
from motewatch.errors import Refusal
from motewatch.messages.columns import wire
from motewatch.messages.inputs import INPUTS
from motewatch_services.simulation.scenarios import load
from motewatch_simulator.messages import TRUTHS
from motewatch_simulator.scenario import Scenario
from motewatch_simulator.simulator import START, Simulator
from motewatch_simulator.trace import simulate

OFFICE = load("office")
BUSY = Scenario(
    area={"width": 12, "depth": 12},
    nodes=[
        {"count": 4},
        {"name": "a", "role": "gateway", "anchor": True},
        {"name": "tag", "role": "tag", "speed": 3},
        {"name": "phone", "role": "phone"},
    ],
    radio={"period": 0.3, "reboot_every": 40, "wifi": [{"x": 6, "y": 6, "on": 1, "off": 2}]},
    sensors={"period": 0.7},
    room={"states": [{"label": "a"}, {"label": "b", "adds": {"light": 99}}], "dwell": 6},
    ranges={"radius": 8, "blocked": 0.2},
    scans={"access_points": 3, "survey_spacing": 6},
    script=[
        *(
            {"at": at, "every": 9, "jitter": 0.5, "action": "fault", "kind": kind, "duration": 3}
            for at, kind in enumerate(["spike", "noise", "stuck", "drift"])
        ),
        {"at": 20, "action": "fault", "kind": "battery", "duration": 5},
        {"at": 4, "every": 7, "action": "move"},
        {"at": 5, "every": 8, "action": "move", "node": "tag"},
        {"at": 6, "every": 9, "action": "jam", "radius": 9, "duration": 4},
        {"at": 7, "action": "event", "duration": 9},
    ],
)
LORA = BUSY.vary(radio={"kind": "lora", "loss_at_1m": 70})


def assert_same(these, those):
    assert these.keys() == those.keys()
    for kind in these:
        assert_frame_equal(these[kind], those[kind], check_exact=True)


def join(pieces):
    whole = {}
    for piece in pieces:
        for kind, frame in piece.items():
            if kind in whole and "row" in frame:
                frame = frame.with_columns(pl.col("row") + whole[kind]["row"][-1] + 1)
            whole[kind] = pl.concat([whole[kind], frame]) if kind in whole else frame
    return whole


def after(*controls, seconds=10):
    simulator = Simulator(OFFICE.vary(script=[]))
    simulator.advance(5)
    for control in controls:
        simulator.control(control)
    return simulator, simulator.advance(seconds)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.sampled_from([BUSY, LORA]), st.integers(0, 99), st.lists(st.floats(0, 30), max_size=12))
def test_the_output_does_not_depend_on_how_time_is_cut(scenario, seed, cuts):
    simulator = Simulator(scenario, seed)
    pieces = [simulator.advance(max(0, cut - simulator.elapsed)) for cut in [*sorted(cuts), 31.05]]
    assert_same(join(pieces), Simulator(scenario, seed).advance(31.05))


def test_another_seed_gives_another_network():
    first, second = (Simulator(BUSY, seed).advance(1)["truth/nodes"] for seed in (1, 2))
    assert set(first["x"]).isdisjoint(second["x"])


def test_switching_one_effect_off_changes_no_other():
    whole = Simulator(BUSY).advance(30)
    part = Simulator(BUSY.vary(radio={"fading": 0}, ranges={"enabled": False})).advance(30)
    assert not whole["packets"].equals(part["packets"])
    assert all(whole[kind].equals(part[kind]) for kind in ("readings", "scans", "truth/nodes"))


@pytest.mark.parametrize("scenario", [BUSY, LORA])
def test_inputs_are_exactly_what_a_worker_would_parse_from_the_wire(scenario):
    frames = Simulator(scenario).advance(30)
    assert frames.keys() & INPUTS == {
        "anchors",
        "survey",
        "packets",
        "readings",
        "ranges",
        "scans",
        "labels",
    }
    for kind in frames.keys() & INPUTS:
        payloads = list(wire.payloads(kind, frames[kind], 50))
        parsed = parsing.parse(kind, payloads, [0.0] * len(payloads))
        assert parsed.rejected == []
        assert_frame_equal(parsed.rows, frames[kind], check_exact=True)


@pytest.mark.parametrize("truth", TRUTHS)
def test_truth_has_the_fields_of_its_message_and_comes_in_order(truth):
    frames = Simulator(BUSY).advance(30)
    frame = (frames if truth.topic in frames else simulate("home", days=4).frames)[truth.topic]
    assert frame.columns == list(truth.model_fields)
    assert frame["time"].is_sorted()
    assert [truth(**row).model_dump() for row in frame.to_dicts()] == frame.to_dicts()


def test_a_moved_node_is_measured_at_its_new_place():
    _, frames = after({"action": "move", "node": "n01", "x": 27, "y": 19})
    assert frames["truth/nodes"].filter(node="n01").select("time", "x", "y").rows() == [
        (START + 5, 27, 19)
    ]
    assert frames["ranges"].filter(src="n01", dst="sink")["range"].mean() == pytest.approx(5, 0.05)
    assert frames["truth/links"].filter(src="n01", dst="sink")["prr"].min() > 0.9


def test_a_moved_anchor_is_published_again():
    simulator, frames = after({"action": "move", "node": "a1", "x": 5, "y": 6, "z": 2})
    for anchors in frames["anchors"], simulator.references()["anchors"]:
        assert anchors.filter(node="a1").select("x", "y", "z").rows() == [(5, 6, 2)]


def test_a_moved_tag_walks_on_from_there():
    _, frames = after({"action": "move", "node": "tag", "x": 1, "y": 1})
    track = frames["truth/nodes"].filter(node="tag").select("x", "y").to_numpy()
    assert tuple(track[0]) == (1, 1)
    assert np.median(np.hypot(*np.diff(track[1:], axis=0).T)) == pytest.approx(1, abs=0.01)


def test_a_stopped_node_neither_sends_nor_hears_until_it_is_started():
    simulator, frames = after(*({"action": "stop", "node": node} for node in ("n07", "phone")))
    for kind, column in [("packets", "src"), ("packets", "dst"), ("readings", "node")]:
        assert "n07" not in frames[kind][column]
    assert "n07" not in {*frames["ranges"]["src"], *frames["ranges"]["dst"]}
    assert "scans" not in frames
    simulator.control({"action": "start", "node": "n07"})
    frames = simulator.advance(2)
    assert frames["truth/nodes"].filter(node="n07")["stopped"].to_list() == [False]
    assert set(frames["packets"].filter(src="n07")["seq"]) == {0, 1, 2, 3}


def test_jammers_come_and_go():
    jam = {"action": "jam", "x": 1, "y": 1}
    simulator, frames = after(jam, {**jam, "id": "温度"}, {**jam, "id": "brief", "duration": 2})
    simulator.control({"action": "unjam", "id": "jammer-1"})
    worlds = [frames["truth/world"], simulator.advance(1)["truth/world"]]
    simulator.control({"action": "unjam"})
    worlds.append(simulator.advance(1)["truth/world"])
    assert [[each["id"] for each in now] for now in pl.concat(worlds)["jammers"].to_list()] == [
        ["jammer-1", "温度", "brief"],
        ["jammer-1", "温度"],
        ["温度"],
        [],
    ]


def test_a_cleared_fault_ends():
    simulator, frames = after({"action": "fault", "node": "n03", "kind": "bias", "size": 7})
    assert frames["truth/faults"]["error"].to_list() == [7] * 10
    simulator.control({"action": "clear", "node": "n03"})
    frames = simulator.advance(5)
    assert "truth/faults" not in frames
    assert frames["truth/nodes"].filter(node="n03")["fault"].to_list() == [None]


@pytest.mark.parametrize(
    ("control", "reason"),
    [
        ({"action": "explode"}, "action: Input should be 'move'"),
        ({"action": "move", "node": "n01", "x": 1}, "^move needs y$"),
        ({"action": "move", "node": "n01", "x": 1, "y": float("nan")}, "^y: "),
        ({"action": "stop", "node": "nobody"}, "none named 'nobody'"),
        ({"action": "stop", "node": "n01", "kind": "bias"}, "stop takes no kind"),
        ({"action": "stop", "node": "n01", "duration": -1}, "^duration: "),
        ({"action": "fault", "node": "tag", "kind": "bias"}, "'tag' has no sensors"),
        ({"action": "unjam", "id": "none"}, "no jammer is named 'none'"),
        ("stop", "must be an object"),
    ],
)
def test_a_bad_control_is_refused_and_changes_nothing(control, reason):
    simulator = Simulator(OFFICE)
    with pytest.raises(Refusal, match=reason):
        simulator.control(control)
    assert_same(simulator.advance(2), Simulator(OFFICE).advance(2))


@pytest.mark.parametrize("action", ["jam", "event"])
def test_jammers_and_events_are_limited(action):
    simulator = Simulator(BUSY)
    for _ in range(100):
        simulator.control({"action": action, "x": 1, "y": 1})
    with pytest.raises(Refusal, match="at most 100"):
        simulator.control({"action": action, "x": 1, "y": 1})
    assert "packets" in simulator.advance(8)


NUMBERS = st.sampled_from([0.01, 1, 40, 1e6, -1e6, 0])
NODES = st.sampled_from(["n1", "n2", "a", "tag", "phone"])
KINDS = st.sampled_from(["spike", "noise", "stuck", "bias", "drift", "battery"])
SIZE, PLACE = {"size": NUMBERS, "duration": NUMBERS}, {"x": NUMBERS, "y": NUMBERS}
CONTROLS = st.one_of(
    st.fixed_dictionaries({"action": st.just(action), **needed}, optional=optional)
    for action, needed, optional in [
        ("move", {"node": NODES, **PLACE}, {"z": NUMBERS}),
        ("jam", PLACE, {"radius": NUMBERS, "power": NUMBERS, "share": NUMBERS}),
        ("stop", {"node": NODES}, {"duration": NUMBERS}),
        ("power", {"node": NODES, "power": NUMBERS}, {}),
        ("fault", {"node": NODES, "kind": KINDS}, SIZE),
        ("event", PLACE, {"radius": NUMBERS, **SIZE}),
    ]
)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(CONTROLS, min_size=3, max_size=8))
def test_no_extreme_control_spoils_the_output(controls):
    simulator = Simulator(BUSY)
    for control in controls:
        try:
            simulator.control(control)
        except Refusal:
            continue
        for frame in simulator.advance(1.5).values():
            assert all(c.is_finite().all() for c in frame if c.dtype == pl.Float64)


@pytest.mark.parametrize("role", ["mote", "router", "sensor", "gateway", "tag", "phone"])
def test_a_lone_node_of_any_role_runs(role):
    scenario = BUSY.vary(nodes=[{"name": "tag", "role": role}])
    assert set(Simulator(scenario).advance(30)["truth/nodes"]["role"]) == {role}
