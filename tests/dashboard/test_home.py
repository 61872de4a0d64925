"""A Zigbee home, whose devices report on change and have no frame counter."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.screen import assert_every_view_fits, card, column, press, traces


def test_what_is_dead_flat_or_lying_is_said_on_a_phone(phone, demo, home):
    phone.goto(demo.address("home", "nodes"))
    press(phone, "In trouble")
    for kind, words in ("dead", "Silent"), ("bias", "Faulty temperature"), ("battery", "Battery"):
        row = phone.locator("tr", has_text=home.planted(kind)["subject"])
        expect(row).to_contain_text(words)
        expect(row).not_to_contain_text("Good")


@pytest.mark.parametrize(("words", "planted"), [("bias", "bias"), ("battery low", "battery")])
def test_the_page_and_rest_find_a_device_by_its_trouble(page, demo, home, words, planted):
    page.goto(demo.address("home", "nodes"))
    page.get_by_label("Search devices").fill(words)
    found = [node["name"] or node["node"] for node in demo.get("home", "nodes", q=words)["items"]]
    assert found == [home.planted(planted)["subject"]]
    expect(column(page, 1)).to_have_text(found)


def test_a_lasting_fault_is_explained_in_any_span_and_can_be_accepted(page, demo, home):
    page.goto(demo.address("home", "nodes", home.planted("bias")["subject"]) + "?span=604800")
    lines, shaded = traces(card(page, "Readings"))
    assert "Normal range" in lines and "Faulty" in shaded

    page.get_by_label("Time span").select_option("7200")
    flags = card(page, "Flagged readings")
    expect(flags).to_contain_text(re.compile("Bias in temperature since .*began before this span"))
    press(flags, "This is the new normal")
    expect(page.locator(".heading")).not_to_contain_text("Faulty")
    page.reload()
    press(flags, "Undo")
    expect(flags).not_to_contain_text("New normal")


def test_every_view_of_the_home_fits_a_phone(phone, demo, home):
    link = demo.get("home", "links", sort="-received")["items"][0]
    assert_every_view_fits(phone, demo, "home", link["src"], link["dst"])


def test_no_name_on_the_map_is_cut_off_at_its_sides(phone, demo, home):
    phone.goto(demo.address("home"))
    names = phone.locator("g.node text")
    expect(names.first).to_be_visible()
    edges = "all => all.map(one => one.getBoundingClientRect()).flatMap(b => [b.left, b.right])"
    left, right = phone.locator(".surface").evaluate_all(edges)
    assert all(left <= edge <= right for edge in names.evaluate_all(edges))
