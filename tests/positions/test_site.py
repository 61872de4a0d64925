"""Setting up a site: anchors, rooms and the survey; and what passers-by cost it."""

import numpy as np
import polars as pl
import pytest

from motewatch.messages import limits
from motewatch.positions.messages import Area, SurveyPoint
from tests.positions.site import CORNERS, Site, anchors, frame, ranges
from tests.positions.test_processor import heard_at, scan, settled, survey, surveyed

HOUR = 3600


def test_an_anchor_for_an_unknown_id_is_warned_of_and_can_be_removed_without_trace():
    site = settled()
    site.step(anchors=anchors({"typo": (3, 3)}))
    assert "in no measurement" in site.latest["typo"]["warning"]
    assert site.latest["a"]["warning"] is None
    site.step(anchors=frame("anchors", [{"node": "typo", "remove": True}]))
    assert site.latest["typo"]["gone"]
    assert site.latest["typo"]["passer_by"]
    assert "typo" not in {message["node"] for message in site.restarted().step()}


@pytest.mark.parametrize(("given", "node"), [("Living Room", "living_room"), ("Mast", "70b3d5")])
def test_an_anchor_finds_its_node_by_slug_or_by_name(given, node):
    others = {name: CORNERS[name] for name in "bc"}
    site, places = Site(), anchors(others | {given: (0, 0)})
    site.step(anchors=places, devices=frame("devices", [{"node": "70b3d5", "name": "Mast"}]))
    site.step(ranges=ranges("tag", (5, 7), 0, to=others | {node: (0, 0)}))
    site.step(idle=1)
    assert site.place("tag") == pytest.approx((5, 7), abs=0.01)
    assert (site.latest[node]["anchor"], site.latest[given]["gone"]) == (True, True)
    assert site.step(anchors=places) == []
    site.step(anchors=frame("anchors", [{"node": given, "remove": True}]))
    assert not site.latest[node]["anchor"]


def test_a_position_says_which_room_it_is_in():
    site = settled()
    ell = [[0, 0], [10, 0], [10, 5], [4, 5], [4, 10], [0, 10]]
    rooms = [{"room": "Hall", "corners": ell}, {"room": "Flat", "corners": list(CORNERS.values())}]
    site.step(rooms=frame("rooms", rooms))
    assert site.latest["tag"]["room"] == "Flat"
    assert [Area(**area).room for area in site.told["areas"]] == ["Flat", "Hall"]
    site.step(idle=1, ranges=ranges("key", (2, 8), 10))
    assert site.latest["key"]["room"] == "Hall"
    site = site.restarted()
    site.step(rooms=frame("rooms", [{"room": "Hall", "remove": True}]))
    assert site.latest["key"]["room"] == "Flat"
    assert [area["gone"] for area in site.told["areas"]] == [False, True]


def test_a_room_on_another_floor_does_not_count():
    site, corners = surveyed(), list(CORNERS.values())
    rooms = [{"room": f"Floor {floor}", "floor": floor, "corners": corners} for floor in (1, 2, 3)]
    site.step(rooms=frame("rooms", rooms), scans=scan("phone", 0, heard_at((6, 12))))
    assert site.latest["phone"]["room"] == "Floor 2"


def test_survey_points_are_listed_counted_and_deleted():
    site = surveyed()
    site.step(survey=survey().filter(x=6, y=12).with_columns(pl.col("value") - 1))
    points = {point["id"]: SurveyPoint(**point) for point in site.told["survey-points"]}
    assert sorted(point.scans for point in points.values()) == [1] * 120 + [2]
    remove = [{"x": p.x, "y": p.y, "floor": p.floor, "remove": True} for p in points.values()]
    site.step(survey=frame("survey", remove))
    assert all(point["gone"] for point in site.told["survey-points"][-121:])
    site.step()
    site.step(scans=scan("phone", 0, heard_at((6, 12))))
    assert "no survey" in site.latest["phone"]["reason"]


def test_no_setting_deletes_an_anchor_or_a_survey_point():
    site = surveyed()
    site.step(anchors=anchors())
    tight = {"method": "mds", "max_age": 1, "fingerprints": {"method": "knn", "survey_scans": 1}}
    site = site.restarted(**tight)
    site.step(idle=2 * limits.FORGET_SECONDS)
    site = site.restarted()
    site.step()
    assert (site.latest.keys(), len(site.told["survey-points"])) == (CORNERS.keys(), 121)


def phones(count, rotation):
    """Addresses that are each heard three times before they change."""
    turn, phone, beat = np.indices((count // 20, 20, 3)).reshape(3, -1)
    rows = {
        "src": [f"{t}-{p}" for t, p in zip(turn, phone, strict=True)],
        "dst": "a",
        "rssi": -70.0,
    }
    rows = pl.DataFrame(rows).with_columns(time=(turn + beat / 2.01) * rotation)
    return rows.sort("time", maintain_order=True).with_row_index("row").cast({"row": pl.Int64})


@pytest.mark.parametrize("rotation", [900, 10])
def test_twelve_thousand_passers_by_leave_room_for_a_new_tag_and_are_forgotten(rotation):
    site = Site()
    counted = [{"src": "meter", "dst": "a", "time": 0, "seq": 1, "rssi": -70}]
    site.step(packets=frame("packets", counted))
    site.step(packets=phones(12_000, rotation), anchors=anchors())
    site.step(ranges=ranges("tag", (5, 7), 600 * rotation), idle=2)
    assert site.place("tag") == pytest.approx((5, 7), abs=0.01)
    site.step(idle=27 * HOUR)
    kept = site.processor.snapshot()
    assert set(kept["nodes"]["ids"]) == {None, "meter", *CORNERS}
    assert set(kept["pairs"]["table"]["ids"]) == {None}
