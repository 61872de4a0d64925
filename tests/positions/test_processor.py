"""The live job: what it publishes, when it works, and what it forgets."""

import copy
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.lib.recfunctions import repack_fields

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.positions.messages import Position
from motewatch_services.simulation import scenarios
from motewatch_simulator.simulator import Simulator
from tests.positions.site import CORNERS, KINDS, Site, anchors, frame, ranges

ACCESS_POINTS = np.array(list(CORNERS.values()))


def heard_at(place):
    rssi = -40 - 25 * np.log10(1 + np.linalg.norm(ACCESS_POINTS - place, axis=1))
    return [{"name": f"ap{number}", "value": value} for number, value in enumerate(rssi)]


def survey():
    places = np.mgrid[0:21:2, 0:21:2].reshape(2, -1).T.tolist()
    rows = [
        {"row": row, "x": x, "y": y, "floor": 2, **line}
        for row, (x, y) in enumerate(places)
        for line in heard_at((x, y))
    ]
    return frame("survey", rows)


def scan(node, time, lines):
    return frame("scans", [{"row": 0, "node": node, "time": time, **line} for line in lines])


def surveyed():
    site = Site()
    site.step(survey=survey())
    site.step()
    return site


def settled(seconds=10, **settings):
    site = Site(**settings)
    site.step(anchors=anchors())
    for time in range(seconds):
        site.step(ranges=ranges("tag", (5, 7), time))
    return site


def as_json(state):
    """Fails on anything but JSON values and arrays."""
    return json.dumps(
        state, default=lambda array: repack_fields(array, recurse=True).tobytes().hex()
    )


def test_anchors_and_nodes_are_published_as_the_message_says():
    site = settled()
    assert site.latest["tag"].keys() == Position.model_fields.keys()
    tag, anchor = Position(**site.latest["tag"]), Position(**site.latest["b"])
    assert (tag.x, tag.y) == pytest.approx((5, 7), abs=0.01)
    assert (tag.z, tag.latitude, tag.reason) == (None, None, None)
    assert (tag.method, tag.anchor, tag.moving) == ("default", False, False)
    assert (anchor.x, anchor.error_m, anchor.method, anchor.anchor) == (20, 0, "anchor", True)


def test_a_site_without_anchors_says_so_and_solves_nothing_until_it_has_some():
    site = Site()
    site.step(ranges=ranges("tag", (5, 7), 0))
    assert site.step(ranges=ranges("tag", (5, 7), 1)) == []
    assert "has none" in site.latest["tag"]["reason"]
    assert site.tasks == 0
    site.step(anchors=anchors())
    assert site.place("tag") == pytest.approx((5, 7), abs=0.01)


def test_a_town_loads_neither_the_solvers_of_scipy_nor_scikit_learn():
    code = """
import sys
from motewatch_simulator.trace import simulate
from tests.positions.site import KINDS, Site
site = Site()
for kind, rows in simulate("town", days=0.5).batches(seconds=4 * 3600):
    site.step(**{kind: rows})
assert sum(position["method"] == "default" for position in site.latest.values()) > 250
loaded = {"scipy.sparse", "scipy.spatial", "scipy.special", "sklearn"} & sys.modules.keys()
assert not loaded, loaded
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_idle_site_and_repeated_references_cost_no_work():
    site = settled()
    once = survey().with_columns(once=True)
    site.step(survey=once)
    site.step()
    tasks = site.tasks
    for _ in range(5):
        assert site.step(idle=20, anchors=anchors(), survey=once) == []
    assert site.tasks == tasks


def test_ranges_sent_once_in_several_messages_add_up():
    site = Site()
    site.step(anchors=anchors())
    for row in ranges("tag", (5, 7), 0).iter_slices(1):
        site.step(idle=600, ranges=row)
    assert site.place("tag") == pytest.approx((5, 7), abs=0.01)


def test_a_corrected_anchor_shifts_nodes_without_calling_them_moving():
    site = settled()
    site.step(idle=1, anchors=anchors({name: (x + 3, y) for name, (x, y) in CORNERS.items()}))
    assert site.place("tag") == pytest.approx((8, 7), abs=0.01)
    assert not site.latest["tag"]["moving"]


def test_removed_anchors_widen_the_radius_and_then_leave_a_reason():
    site = settled()
    site.step(idle=1, anchors=frame("anchors", [{"node": n, "remove": True} for n in "abz"]))
    assert np.linalg.norm(site.place("tag") - (5, 7)) < site.latest["tag"]["error_m"] < 25
    assert site.latest["tag"]["y"] == 20
    assert not site.latest["a"]["anchor"]
    assert "z" not in site.latest
    site.step(idle=1, anchors=frame("anchors", [{"node": n, "remove": True} for n in "cd"]))
    assert all("has none" in message["reason"] for message in site.latest.values())


def test_gateways_in_degrees_place_a_lora_device_in_both_forms():
    degrees = {"a": (45.0, 5.0), "b": (45.0, 5.04), "c": (45.03, 5.02)}
    rows = [{"node": n, "latitude": at[0], "longitude": at[1]} for n, at in degrees.items()]
    heard = zip(degrees, (-95, -112, -113), strict=True)
    packets = [{"src": "meter", "dst": dst, "time": 0, "rssi": rssi} for dst, rssi in heard]
    site = Site()
    site.step(anchors=frame("anchors", rows), packets=frame("packets", packets))
    meter = site.latest["meter"]
    assert np.hypot(meter["x"], meter["y"]) < 1500
    assert 200 < meter["error_m"] < 4000
    assert meter["latitude"] == pytest.approx(45 + meter["y"] / 111_195, abs=1e-4)
    assert site.latest["c"]["longitude"] == pytest.approx(5.02)


def test_ranges_age_out_once_their_sender_has_gone_on_without_them():
    site = settled()
    two = {name: CORNERS[name] for name in "ab"}
    for time in range(10, 20):
        site.step(ranges=ranges("tag", (5, 7), time, to=two))
    assert site.latest["tag"]["error_m"] > 7


def test_a_named_node_keeps_its_place_for_a_month_and_anchors_for_ever():
    site = settled()
    site.step(devices=frame("devices", [{"node": "tag", "name": "Forklift"}]))
    assert site.step(idle=limits.FORGET_SECONDS - 60) == []
    (message,) = site.step(idle=120)
    assert (message["node"], message["gone"], message["x"]) == ("tag", True, 5)
    site.step(ranges=ranges("new", (9, 9), 1e7))
    assert site.place("new") == pytest.approx((9, 9), abs=0.01)


def test_one_stray_date_does_not_freeze_a_node():
    site = settled()
    site.step(ranges=ranges("tag", (5, 7), 4e9))
    for time in range(11, 25):
        site.step(ranges=ranges("tag", (15, 3), time))
    assert site.place("tag") == pytest.approx((15, 3), abs=0.1)
    assert site.latest["tag"]["time"] < 25


def test_nodes_past_the_limit_are_refused_and_the_rest_are_kept():
    count = limits.POSITIONED_NODES + 1
    rows = [{"src": f"n{n}", "dst": "gateway", "time": 0, "rssi": -70} for n in range(count)]
    processor = Site().processor
    refused = processor.process("packets", frame("packets", rows))["rejected"]
    assert refused["row"].to_list() == [count - 2, count - 1]
    assert "10,000 positioned nodes" in refused["reason"][0]
    assert len(processor.process("anchors", anchors())["rejected"]) == 4
    assert len(processor.changes(0)["positions"]) == limits.POSITIONED_NODES


def test_packets_without_a_signal_make_no_node():
    rows = [{"src": "a", "dst": "b", "time": 0}, {"src": "a", "dst": "a", "time": 0, "rssi": -9}]
    assert Site().step(packets=frame("packets", rows)) == []


def test_a_scan_is_matched_with_the_survey():
    site = surveyed()
    site.step(scans=scan("phone", 0, heard_at((6, 12))))
    assert site.place("phone") == pytest.approx((6, 12), abs=1)
    assert (site.latest["phone"]["floor"], site.latest["phone"]["method"]) == (2, "fingerprints")


def test_scans_with_no_answer_get_a_reason():
    site = Site()
    site.step(scans=scan("phone", 0, heard_at((6, 12))))
    assert "no survey" in site.latest["phone"]["reason"]
    site = surveyed()
    site.step(scans=scan("phone", 0, heard_at((6, 12))))
    site.step(scans=scan("phone", 1, [{"name": "new", "value": -50}]))
    assert "no known access point" in site.latest["phone"]["reason"]
    assert site.latest["phone"]["x"] is None


def test_an_unknown_fingerprint_method_is_refused_at_the_start():
    with pytest.raises(Refusal, match="unknown method 'kmm'"):
        Site(fingerprints={"method": "kmm"})


def test_a_node_that_both_scans_and_ranges_follows_the_finer():
    site = surveyed()
    site.step(anchors=anchors())
    for time in range(10):
        site.step(ranges=ranges("tag", (5, 7), time))
        site.step(scans=scan("tag", time, heard_at((7, 9))))
    assert site.place("tag") == pytest.approx((5, 7), abs=0.05)
    for time in range(10, 30):
        site.step(scans=scan("tag", time, heard_at((7, 9))))
    assert site.place("tag") == pytest.approx((7, 9), abs=1.5)


@pytest.fixture(scope="module")
def office():
    """A site after five seconds of the office, and the next steps of three seconds."""
    scenario = scenarios.load("office").vary(sensors={"enabled": False}, script=[])
    simulator, site = Simulator(scenario, seed=1), Site()
    for _ in range(5):
        site.step(**simulator.advance(1))
    return site, [simulator.advance(3) for _ in range(3)]


@settings(derandomize=True, deadline=None, max_examples=8, phases=[Phase.generate])
@given(size=st.integers(1, 40), restart=st.integers(0, 2))
def test_batches_and_restarts_change_nothing(office, size, restart):
    whole, cut = copy.deepcopy(office[0]), copy.deepcopy(office[0])
    for step, frames in enumerate(office[1]):
        if step == restart:
            state, cut = copy.deepcopy(cut.processor.snapshot()), Site()
            cut.processor.restore(state)
        whole.step(**frames)
        for kind in sorted(frames.keys() & KINDS):
            rows = frames[kind]
            batch = pl.col("row") // (1 + size * rows["row"].n_unique() // 100)
            parts = rows.with_columns(batch=batch).partition_by("batch", include_key=False)
            for part in parts:
                cut.processor.process(kind, part)
        cut.step()
    expected, found = whole.processor.snapshot(), cut.processor.snapshot()
    assert [part for part in expected if as_json(found[part]) != as_json(expected[part])] == []
    assert cut.latest.keys() == whole.latest.keys()
    assert cut.latest["tag"] == whole.latest["tag"]


def test_input_goes_on_during_a_solve_which_changes_no_state():
    site = settled()
    processor = site.processor
    processor.process("ranges", ranges("tag", (5, 7), 10))
    before, task = as_json(processor.snapshot()), processor.task()
    task()
    assert as_json(processor.snapshot()) == before
    processor.process("ranges", ranges("new", (9, 9), 10))
    processor.finish(task())
    site.step(idle=1)
    assert site.place("new") == pytest.approx((9, 9), abs=0.01)


def test_a_restart_under_another_method_solves_again():
    site = Site(method="mds")
    site.processor.restore(settled().processor.snapshot())
    site.step(idle=1)
    assert (site.tasks, site.latest["tag"]["method"]) == (1, "mds")
