"""The simulator's controls. Each test plays with a node of its own."""

import math
import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.screen import (
    card,
    centre,
    column,
    fact,
    figure,
    mark,
    open_simulation,
    pixel,
    press,
    tab,
)
from tests.support.processes import until


def test_a_dragged_nodes_estimate_follows(page, demo):
    open_simulation(page, demo)
    target = pixel(page.locator(".area"), 16 / 48, 21 / 30)
    assert math.dist(centre(mark(page, "n08")), target) > 100

    page.mouse.move(*centre(mark(page, "n08")))
    page.mouse.down()
    page.mouse.move(*target, steps=3)
    page.mouse.up()

    until(lambda: math.dist(centre(mark(page, "n08")), target) < 20)
    position = demo.get("demo", "positions", "n08")
    assert (position["x"], position["y"]) == pytest.approx((16, 21), abs=2)


def test_a_node_is_moved_by_the_keyboard_alone(page, demo, listen):
    controls = listen(demo.broker_port, "motewatch/demo/control")
    open_simulation(page, demo)
    page.get_by_label("Find a node").press_sequentially("N15")
    page.get_by_role("button", name="Move", exact=True).press("Enter")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")

    [move] = until(lambda: controls.on(""))
    assert (move["action"], move["node"], move["x"]) == ("move", "n15", 24)
    assert 16 < move["y"] < 20


def test_a_drag_ends_with_no_move_at_escape_or_off_the_map(page, demo, listen):
    controls = listen(demo.broker_port, "motewatch/demo/control")
    open_simulation(page, demo)
    inside, outside = pixel(page.locator(".area"), 0.5, 0.1), centre(card(page, "Needs attention"))
    for target, key in (inside, "Escape"), (outside, "Shift"), (inside, "Shift"):
        assert not controls.on("")
        page.mouse.move(*centre(mark(page, "a1")))
        page.mouse.down()
        page.mouse.move(*target, steps=3)
        page.keyboard.press(key)
        page.mouse.up()
    expect(page.locator("#toast")).to_contain_text("It is an anchor")
    until(lambda: math.dist(centre(mark(page, "a1")), inside) < 5)
    assert len(controls.on("")) == 1


def test_a_stopped_node_is_one_incident_that_ends_and_moves_nothing_on_a_phone(phone, demo):
    until(lambda: demo.get("demo", "nodes", "n21").get("state") == "good")
    open_simulation(phone, demo)
    phone.locator(".surface").scroll_into_view_if_needed()
    phone.touchscreen.tap(*centre(mark(phone, "n21")))
    expect(fact(phone, "Delivery")).to_be_in_viewport()
    jammer = phone.get_by_role("button", name="Drop a jammer")
    top = "button => button.getBoundingClientRect().top + scrollY"
    before = jammer.evaluate(top)
    press(phone, "Stop")

    incident = card(phone, "Needs attention").locator("li", has_text="n21 is silent")
    expect(incident).to_contain_text("Since")
    expect(mark(phone, "n21")).to_have_attribute("data-kind", "silent")
    expect(phone.locator(".verdict")).to_contain_text("problem")
    assert jammer.evaluate(top) == before

    press(phone, "Start")
    expect(incident).to_contain_text(re.compile(r", for \d+ s"))
    tab(phone, "Incidents")
    expect(phone.locator("tr", has_text="n21 is silent")).to_have_count(1)


def test_a_mark_stays_with_its_flag_as_others_arrive_and_can_be_undone(page, demo):
    until(lambda: demo.get("demo", "sensors", "n13").get("state") == "healthy")
    open_simulation(page, demo, "n13")
    page.get_by_label("Kind of fault").select_option("spike")
    press(page, "Inject fault")
    (first, *_) = until(lambda: demo.get("demo", "outliers", node="n13", sort="time")["items"])
    page.locator(".inspector h2 a").click()
    expect(card(page, "Readings").locator(".legend")).to_contain_text("Outlier")
    row = page.locator(f'tr[data-key="{first["id"]}"]')
    expect(row).to_contain_text(first["reason"])
    row.get_by_role("button", name="Wrong flag").focus()

    demo.post("demo", "control", {"action": "fault", "node": "n13", "kind": "bias"})
    expect(page.locator(".heading")).to_contain_text("Faulty temperature")
    demo.post("demo", "control", {"action": "clear", "node": "n13"})
    expect(column(card(page, "Flagged readings"), 1).first).not_to_contain_text(first["reason"])
    page.keyboard.press("Enter")
    (stored,) = until(lambda: demo.get("demo", "marks", node="n13")["items"])
    assert (stored["time"], stored["label"]) == (first["time"], "normal")

    page.reload()
    expect(row).to_contain_text("Marked normal")
    press(row, "Undo")
    expect(row).to_contain_text("Wrong flag")


def test_jamming_lowers_a_links_prr_and_names_interference(page, demo):
    until(lambda: demo.get("demo", "links", "n24", "a3").get("state") == "good")
    open_simulation(page, demo)
    press(page, "Drop a jammer")
    page.mouse.click(*centre(mark(page, "a3")))
    expect(page.locator(".jammer")).to_have_count(1)

    page.goto(demo.address("demo", "links", "n24", "a3"))
    expect(figure(page, "Counted PRR")).to_have_text(re.compile(r"^[1-8]?\d%$"))
    expect(page.locator(".heading")).to_contain_text("Interference")

    page.go_back()
    press(page, "Remove jammers")
    expect(page.locator(".jammer")).to_have_count(0)
