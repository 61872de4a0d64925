"""The default method, on whole files."""

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from motewatch.positions.analysis import analyze
from motewatch.positions.settings import PositionSettings
from motewatch.positions.solving.solver import METHODS, PAPER
from tests.positions.networks import Mesh, plane
from tests.positions.site import CORNERS, anchors, frame, ranges


def answers(measured, given, **settings):
    found = analyze(measured, given, PositionSettings(**settings))
    return {row["node"]: row for row in found.to_dicts()}


def signals(mesh, exponent, seed=0):
    """The mesh's links as RSSI with 4 dB of shadowing, from radios of unequal power."""
    random = np.random.default_rng(seed)
    gain = random.normal(0, 1.5, len(mesh.places))
    rssi = -45 - 10 * exponent * np.log10(mesh.value + 0.1) + gain[mesh.src] + gain[mesh.dst]
    mesh.value, mesh.column = rssi + random.normal(0, 4, len(rssi)), "rssi"
    return mesh


def test_a_mesh_is_placed_more_precisely_than_its_ranges_with_honest_radii():
    runs = [Mesh.within(plane(150, 12, seed), 6, 2.5, 0.1, seed).solve() for seed in range(4)]
    errors, radii = np.hstack(runs)
    assert errors.mean() < 0.09
    assert 0.8 < (errors <= radii).mean() < 0.98


def test_false_and_blocked_links_hardly_matter():
    mesh, random = Mesh.within(plane(150, 12), 6, 2.5, 0.05), np.random.default_rng(1)
    mesh.value += (random.random(len(mesh.value)) < 0.1) * random.exponential(1, len(mesh.value))
    mesh.src, mesh.dst = np.append(mesh.src, range(30)), np.append(mesh.dst, range(50, 80))
    mesh.value = np.append(mesh.value, random.uniform(1, 2, 30))
    assert mesh.solve()[0].mean() < 0.08


def test_nodes_in_a_volume_get_their_heights():
    places = np.random.default_rng(0).uniform(0, 10, (120, 3))
    assert Mesh.within(places, 10, 4.5, 0.05).solve()[0].mean() < 0.12


def test_a_tag_under_a_ceiling_of_anchors_is_placed_below_it():
    ceiling = {name: (*at, 4) for name, at in (CORNERS | {"e": (8, 6), "f": (10, 16)}).items()}
    tags = {f"tag{n}": (*at, 1) for n, at in enumerate(np.mgrid[2:20:3, 2:20:3].reshape(2, -1).T)}
    measured = pl.concat(ranges(tag, at, to=ceiling) for tag, at in tags.items())
    found = answers(measured, anchors(ceiling))
    for tag, at in tags.items():
        assert [found[tag][axis] for axis in "xyz"] == pytest.approx(at, abs=0.1)


def test_heights_are_unknown_without_anchors_that_have_them_or_in_two_dimensions():
    raised = {name: (*at, 2) for name, at in CORNERS.items()}
    measured = ranges("tag", (5, 7))
    assert answers(measured, anchors(raised))["tag"]["z"] == 2
    assert answers(measured, anchors(raised), dimensions=2)["tag"]["z"] is None
    assert answers(measured, anchors())["tag"]["z"] is None


@pytest.mark.parametrize("exponent", [2, 4])
def test_path_loss_is_learned_from_the_network(exponent):
    errors, radii = signals(Mesh.within(plane(50, 30), 6, 50), exponent).solve()
    assert errors.mean() < 3
    assert (errors <= radii).mean() > 0.85


def test_signal_strength_places_nodes_that_hear_no_anchor():
    mesh = signals(Mesh.within(plane(1000, 125), 30, 10), 3)
    assert mesh.solve()[0].mean() < 4


def test_nodes_fixed_by_ranges_serve_those_with_only_signals():
    tags = {"p": (4, 4), "q": (16, 5), "r": (9, 15)}
    heard = frame("ranges", [{"src": "mote", "dst": tag, "rssi": -65} for tag in tags])
    found = answers(pl.concat([heard, *(ranges(*tag) for tag in tags.items())]), anchors())
    assert np.hypot(found["mote"]["x"] - 10, found["mote"]["y"] - 8) < found["mote"]["error_m"] < 15


def test_a_node_that_could_be_mirrored_has_a_radius_to_match():
    to = {"a": CORNERS["a"], "tag": (10, 10)}
    found = answers(pl.concat([ranges("tag", (10, 10)), ranges("far", (8, 2), to=to)]), anchors())
    assert found["tag"]["error_m"] < 0.5
    assert found["far"]["error_m"] > np.hypot(6, 6)


def too_few(method):
    given = CORNERS | {"e": (10, 0.01)}
    heard = {"fine": "abc", "two": "ab", "lined": "aeb"}
    measured = [ranges(tag, (5, 7), to={n: given[n] for n in to}) for tag, to in heard.items()]
    measured.append(ranges("lost", (50, 50), to={"stray": (55, 50)}))
    return answers(pl.concat(measured), anchors(given), method=method)


def test_ranges_to_too_few_anchors_give_a_radius_that_holds_both_mirror_images():
    found = too_few("default")
    for node in found["two"], found["lined"]:
        assert max(np.hypot(node["x"] - 5, node["y"] - y) for y in (7, -7)) < node["error_m"] < 12
    assert "no path" in found["lost"]["reason"]


def test_a_chain_of_ranges_from_one_anchor_is_placed_with_growing_radii():
    rows = [{"src": src, "dst": dst, "range": 4} for src, dst in ("pa", "qp", "rq")]
    found = answers(frame("ranges", rows), anchors())
    assert [found[node]["error_m"] for node in "pqr"] == pytest.approx([5, 10, 15])


@pytest.mark.parametrize("wrong", [0, 0.3, 25, 655.35])
@pytest.mark.parametrize("place", [(2, 2), (5, 1), (3, 5)])
def test_three_ranges_that_agree_outvote_a_fourth(place, wrong):
    room = {"a": (0, 0), "b": (8, 0), "c": (0, 6), "d": (8, 6)}
    measured = ranges("tag", place, to=room)
    noisy = measured["range"].to_numpy() + np.array([0.02, -0.03, 0.01, 0])
    noisy[3] = wrong
    tag = answers(measured.with_columns(range=noisy), anchors(room))["tag"]
    assert (tag["x"], tag["y"]) == pytest.approx(place, abs=0.2)


@pytest.mark.parametrize("method", PAPER)
def test_nodes_with_no_answer_get_a_reason(method):
    found = too_few(method)
    assert found["fine"]["reason"] is None
    assert found["fine"]["error_m"] > 0
    for node, why in ("two", "too few"), ("lined", "in a line"), ("lost", "no path"):
        assert why in found[node]["reason"]
        assert found[node]["x"] is found[node]["error_m"] is None


def test_empty_input_is_no_error():
    assert "has none" in answers(ranges("tag", (5, 7)), anchors({}))["tag"]["reason"]
    assert answers(frame("ranges", []), anchors())["a"]["error_m"] == 0
    assert answers(frame("ranges", []), anchors({})) == {}


def test_a_national_grid_loses_no_precision():
    grid = {name: (x + 5e5, y + 6e6) for name, (x, y) in CORNERS.items()}
    tag = answers(ranges("tag", (5, 7)), anchors(grid))["tag"]
    assert (tag["x"] - 5e5, tag["y"] - 6e6) == pytest.approx((5, 7), abs=0.01)


@pytest.mark.parametrize("west", [5.7, 179.99])
def test_anchors_in_degrees_give_positions_in_both_forms(west):
    # At 60° north, 0.01° of latitude and 0.02° of longitude are both 1,112 m.
    east = (west + 0.02 + 180) % 360 - 180
    degrees = {"a": (60, west), "b": (60, east), "c": (60.01, east), "d": (60.01, west)}
    rows = [{"node": n, "latitude": at[0], "longitude": at[1]} for n, at in degrees.items()]
    metres = {name: np.multiply(at, 1112 / 20) for name, at in CORNERS.items()}
    found = answers(ranges("tag", (278, 556), to=metres), frame("anchors", rows))
    assert (found["tag"]["x"], found["tag"]["y"]) == pytest.approx((278, 556), abs=0.5)
    assert found["tag"]["latitude"] == pytest.approx(60.005, abs=1e-5)
    assert found["tag"]["longitude"] == pytest.approx(west + 0.005, abs=1e-5)
    assert (found["c"]["latitude"], found["c"]["longitude"]) == pytest.approx(degrees["c"])


NAMES = st.sampled_from("abcdefg")
ROWS = st.fixed_dictionaries(
    {
        "src": NAMES,
        "dst": NAMES,
        "range": st.none() | st.sampled_from([0, 1e-9, 5, 1e9]) | st.floats(0, 50),
        "rssi": st.sampled_from([-200, -60, 126]) | st.floats(-100, 0),
    }
)


@pytest.mark.parametrize("method", METHODS)
@settings(derandomize=True, deadline=None, max_examples=40, phases=[Phase.generate])
@given(st.lists(ROWS, min_size=12, max_size=40), st.lists(st.floats(-9, 9), min_size=4, max_size=4))
def test_any_measurements_give_each_node_a_place_or_a_reason(method, rows, heights):
    given = {name: (*at, z) for (name, at), z in zip(CORNERS.items(), heights, strict=True)}
    for node in answers(frame("ranges", rows), anchors(given), method=method).values():
        numbers = np.array([node[name] for name in ("x", "y", "z", "error_m")], float)
        assert np.isfinite(numbers).all() if node["reason"] is None else np.isnan(numbers).all()


def test_ranges_that_walls_make_too_long_pull_little():
    places, random = plane(76, 20), np.random.default_rng(0)
    anchor, tag = np.indices((16, 60)).reshape(2, -1) + np.array([[0], [16]])
    far = np.linalg.norm(places[tag] - places[anchor], axis=1)
    blocked = random.exponential(0.6, len(far)) * (random.random(len(far)) < 0.5)
    errors, radii = Mesh(places, 16, tag, anchor, random.normal(far + blocked, 0.05)).solve()
    assert errors.mean() < 0.12
    assert 0.83 <= (errors <= radii).mean() <= 0.97
