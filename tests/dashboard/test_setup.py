"""Giving a real site its anchors, survey and rooms."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.screen import centre, fact, mark, pixel, press
from tests.support.processes import until


@pytest.fixture
def plant(page, demo):
    """The page, with its panel open."""
    demo.post("plant", "packets", [{"src": src, "dst": "gw", "seq": 1} for src in ("pump", "fan")])
    demo.post("plant", "devices", {"node": "pump", "name": "North pump"})
    page.goto(demo.address("plant"))
    page.get_by_text("Anchors, survey and rooms").click()
    return page


def click_plan(page, across, up):
    expect(page.locator(".prompt")).to_be_visible()
    page.mouse.click(*(spot := pixel(page.locator(".plan"), across, up)))
    return spot


def test_an_anchor_is_placed_by_a_click_and_removed(plant, demo):
    plant.get_by_label("Node, by name or id").fill("fan")
    press(plant, "Place anchor")
    spot = click_plan(plant, 0.25, 0.5)
    expect(mark(plant, "fan")).to_have_attribute("data-kind", "anchor")
    assert centre(mark(plant, "fan")) == pytest.approx(spot, abs=2)
    anchor = demo.get("plant", "positions", "fan")
    assert (anchor["x"], anchor["y"]) == pytest.approx((10, 10), abs=0.1)
    press(plant, "Remove anchor")
    expect(mark(plant, "fan")).to_have_count(0)


def test_an_anchor_is_typed_by_name_and_is_then_in_a_room(plant, demo):
    plant.get_by_label("Node, by name or id").fill("north pump")
    plant.get_by_label("Place (if empty").fill("30.5, 15")
    press(plant, "Place anchor")
    until(lambda: demo.get("plant", "positions", "pump").get("x") == 30.5)

    plant.get_by_label("Room", exact=True).fill("Pump hall")
    press(plant, "Draw room")
    for corner in (0.6, 0.6), (0.9, 0.6), (0.9, 0.9), (0.6, 0.9):
        click_plan(plant, *corner)
    press(plant, "Finish")
    expect(plant.locator(".room text")).to_have_text("Pump hall")
    plant.get_by_label("Find a node").fill("north")
    expect(fact(plant, "Position")).to_contain_text("Pump hall")
    press(plant, "Delete")
    expect(plant.locator(".room")).to_have_count(0)


def test_a_misspelt_anchor_or_place_is_questioned_and_not_sent(plant, demo, listen):
    anchors = listen(demo.broker_port, "motewatch/plant/anchors")
    plant.get_by_label("Node, by name or id").fill("pupm")
    plant.get_by_label("Place (if empty").fill("1,5 2,5")
    press(plant, "Place anchor")
    expect(plant.get_by_text("Nothing called pupm has been heard")).to_be_visible()
    press(plant, "Place it anyway")
    expect(plant.locator("#toast")).to_contain_text("two numbers")
    assert not anchors.on("")


def test_a_survey_point_is_recorded_shown_counted_and_deleted(plant, demo, listen):
    broker = listen(demo.broker_port, "motewatch/plant/survey")
    plant.get_by_label("Node, by name or id").fill("phone")
    plant.get_by_label("Floor").fill("2")
    press(plant, "Record survey point")
    spot = click_plan(plant, 0.25, 0.5)
    own = [{"ap": rssi} for rssi in (-50, -51, -53)]
    scans = [{"node": "other", "rssi": {"ap": -90}}, *({"node": "phone", "rssi": r} for r in own)]
    until(lambda: broker.send("motewatch/plant/scans", scans) or broker.on(""), every=0.3)
    metres = pytest.approx(10, abs=0.1)
    assert broker.on("") == [[{"x": metres, "y": metres, "floor": 2, "rssi": r} for r in own]]

    expect(plant.get_by_text("1 point with 3 scans")).to_be_visible()
    expect(plant.locator("path.survey")).to_have_attribute("d", re.compile("^M"))
    assert centre(plant.locator("path.survey")) == pytest.approx(spot, abs=2)
    press(plant, "Delete point")
    expect(plant.locator("path.survey")).to_have_attribute("d", "")
