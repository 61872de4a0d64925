"""Sites with no simulator behind them, each fed by its own test."""

import itertools
import math
import re
import time

import pytest
from playwright.sync_api import expect

from tests.dashboard.screen import card, column, downloaded, figure, press, tab
from tests.support.processes import until

START = 1_500_000_000
ODD_NAMES = ["<img src=x onerror=alert(1)>", "a/b+#", "温度 1", "50%?&=", "__proto__"]


def packets(src, dst="gw", every=1):
    """A minute apart, so that nothing falls silent during a test. One in `every` is received."""
    frames = [*range(0, 60, every), 60]
    return [{"src": src, "dst": dst, "seq": n, "time": START + 60 * n, "rssi": -70} for n in frames]


def send(demo, site, *links):
    demo.post(site, "packets", sorted(itertools.chain(*links), key=lambda row: row["time"]))


def test_odd_names_show_as_typed_and_their_pages_open(page, demo):
    site = "north <b>/#1"
    send(demo, site, *map(packets, ODD_NAMES))
    readings = [{"node": name, "time": START + 3600, name: 20} for name in ODD_NAMES]
    demo.post(site, "readings", readings)
    page.goto(demo.address("demo", "system"))
    page.get_by_label("Site").select_option(site)
    expect(page).to_have_url(demo.address(site, "system"))
    page.locator("#brand").click()
    expect(page.locator(".node text", has_text="温度 1")).to_be_visible()

    for name in ODD_NAMES:
        tab(page, "Links")
        page.get_by_role("link", name=f"{name} → gw", exact=True).click()
        expect(page.locator("h1")).to_have_text(f"{name} → gw")
        expect(page.locator(".scatterlayer .trace").first).to_be_attached()
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("h1")).to_have_text(name)
        expect(page.locator(".attributes .label")).to_have_text(name)
        expect(card(page, "Readings").locator(".legend")).to_contain_text("Reading")
        expect(page.locator("main img")).to_have_count(0)
    assert page.title().endswith(f"{site} · motewatch")


def test_links_come_worst_first_and_can_be_sorted_and_searched(page, demo):
    send(demo, "mesh", packets("a"), packets("b", every=4), packets("c", every=2))
    demo.post("mesh", "devices", {"node": "c", "name": "Boiler"})
    page.goto(demo.address("mesh", "links"))
    links, (a, b, c) = column(page, 1), ("a → gw", "b → gw", "Boiler → gw")

    expect(links).to_have_text([b, c, a])
    press(page, "PRR")
    page.get_by_role("button", name="PRR").click()
    expect(links).to_have_text([a, c, b])
    page.reload()
    expect(links).to_have_text([a, c, b])
    page.get_by_label("Search links").fill("good")
    expect(links).to_have_text([a])
    page.get_by_label("Search links").fill("boil unstable")
    expect(links).to_have_text([c])
    assert [link["src"] for link in demo.get("mesh", "links", q="boil unstable")["items"]] == ["c"]


def test_a_network_with_no_positions_is_laid_out_and_has_no_simulator_controls(page, demo):
    nodes = [f"s{number}" for number in range(60)]
    send(demo, "star", *map(packets, nodes))
    page.goto(demo.address("star"))

    expect(page.get_by_text("not to scale")).to_be_visible()
    expect(page.locator("[data-node]")).to_have_count(61)
    places = "marks => marks.map(m => m.getBoundingClientRect()).map(box => [box.x, box.y])"

    def closest():
        pairs = itertools.combinations(page.locator(".node .mark").evaluate_all(places), 2)
        return min(itertools.starmap(math.dist, pairs))

    until(lambda: closest() > 30)
    expect(page.locator(".verdict h1")).to_have_text("All was well")
    expect(page.get_by_text("Simulated")).to_be_hidden()
    expect(figure(page, "Position error")).to_have_count(0)

    devices = card(page, "Devices, worst first")
    press(devices, "Next")
    column(devices, 1).get_by_role("link").first.click()
    expect(page.get_by_role("button", name="Retire")).to_be_visible()
    page.go_back()
    expect(devices).to_contain_text("11–20 of 60")


def test_without_a_counter_the_page_says_why_there_is_no_prr(page, demo):
    send(demo, "zigbee", [row | {"seq": None} for row in packets("lamp")])
    page.goto(demo.address("zigbee", "links"))
    expect(page.get_by_text("signal figures and no PRR")).to_be_visible()
    page.get_by_role("link", name="lamp → gw").click()
    expect(page.locator(".heading")).to_contain_text("signal figures and no PRR")
    expect(card(page, "RSSI, dBm").locator(".trace")).to_be_attached()
    expect(page.get_by_text("PRR over time")).to_be_hidden()


def test_a_silent_node_is_snoozed_acknowledged_and_retired_out_of_the_way(page, demo):
    send(demo, "shed", packets("door"), packets("lamp", every=2))
    demo.post("shed", "devices", {"node": "door", "online": False})
    page.goto(demo.address("shed"))
    attention, verdict = card(page, "Needs attention"), page.locator(".verdict h1")
    expect(verdict).to_have_text(re.compile("problem"))
    incident = attention.locator("li", has_text="door is silent")
    press(incident, "Acknowledge")
    expect(incident.locator(".tag")).to_have_text("Acknowledged")
    press(incident, "Undo")
    incident.get_by_label("Snooze").select_option("1 hour")
    page.reload()
    expect(incident.locator(".tag")).to_contain_text("Snoozed until")

    devices = column(card(page, "Devices, worst first"), 1)
    expect(devices).to_have_text(["door", "lamp"])
    devices.get_by_role("link").first.click()
    press(page, "Mute alerts")
    press(page, "Retire")
    expect(page.locator(".heading .badges")).to_have_text("Retired")
    expect(page.get_by_role("button", name="Unmute")).to_have_count(0)
    tab(page, "Overview")
    expect(devices).to_have_text(["lamp", "door"])
    expect(page.locator(".summary")).not_to_contain_text("silent")


def test_maintenance_is_planned_for_a_group_and_ended(page, demo):
    send(demo, "works", packets("crane"))
    demo.post("works", "devices", {"node": "crane", "group": "Yard"})
    page.goto(demo.address("works", "alerts"))
    page.get_by_label("Raise no alerts for").select_option("Yard")
    press(page, "Plan maintenance")
    (window,) = until(lambda: demo.get("works", "maintenance-windows")["items"])
    assert (window["scope"], window["target"]) == ("group", "Yard")
    assert window["until"] == pytest.approx(time.time() + 3600, abs=120)
    press(page, "End maintenance")
    expect(card(page, "Maintenance")).not_to_contain_text("Yard:")


def test_a_large_reading_keeps_its_digits(page, demo):
    demo.post("mast", "readings", {"node": "barometer", "pressure": 101_349})
    page.goto(demo.address("mast", "nodes", "barometer"))
    expect(page.locator(".attributes strong")).to_have_text("101,349")
    expect(card(page, "Frames sent")).to_be_hidden()
    pair = """import("./static/base/format.js").then(({reading}) =>
        [reading(101349.2, 101349.4), reading(101349.4, 101349.2), reading(21.5, 21.5)])"""
    assert page.evaluate(pair) == ["101,349.2", "101,349.4", "21.5"]


def test_a_download_keeps_names_as_text_and_has_readable_times(page, demo):
    send(demo, "sheet", packets("a"), packets("b", every=2))
    page.goto(demo.address("sheet", "nodes", "a"))
    page.get_by_text("Name and group").click()
    page.get_by_label("Name", exact=True).fill('=1+1, "温度"')
    press(page, "Save")
    expect(page.locator("h1")).to_have_text('=1+1, "温度"')
    tab(page, "Devices")
    press(page, "Device")
    rows = [(row["Device"], row["Last heard"]) for row in downloaded(page, page)]
    assert rows == [('\'=1+1, "温度"', "2017-07-14 03:40:00"), ("b", "2017-07-14 03:40:00")]
