import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.screen import (
    assert_every_view_fits,
    card,
    centre,
    column,
    downloaded,
    figure,
    mark,
    open_simulation,
    press,
)
from tests.support.processes import until

PERCENT = re.compile(r"^[\d.]+%$")


def test_the_overview_shows_estimates_beside_the_truth_without_loading_charts(page, demo):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(demo.url)

    expect(page).to_have_url(demo.address("demo"))
    expect(figure(page, "Devices")).to_have_text("30")
    expect(page.locator("[data-node]")).to_have_count(31)
    expect(page.locator('.surface [data-kind="anchor"]')).to_have_count(4)
    expect(mark(page, "sink")).to_have_attribute("data-kind", "gateway")
    expect(figure(page, "Position error")).to_have_text(re.compile(r"^0\.\d+ m$"))
    expect(page.locator(".summary")).to_contain_text("pts")
    for layer in ("errors", "tracks", "truth"):
        expect(page.locator(f".surface path.{layer}")).to_have_attribute("d", re.compile("^M"))
    painted = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    until(lambda: page.locator("canvas").evaluate(painted))
    expect(card(page, "Fused readings")).to_contain_text("temperature")
    expect(page.locator("#pulse")).to_have_text("Live")
    assert not [url for url in requests if "plotly" in url]


def test_a_second_browser_gets_the_truth_too(page, demo):
    open_simulation(page, demo)
    open_simulation(second := page.context.new_page(), demo, "n01")
    expect(second.get_by_role("button", name="Stop")).to_be_visible()


def test_the_map_pans_and_zooms_by_pointer_and_by_key(page, demo):
    def width():
        return round(centre(mark(page, "a2"))[0] - centre(mark(page, "sink"))[0])

    open_simulation(page, demo)
    fitted, (x, y) = width(), centre(mark(page, "sink"))
    press(page, "Zoom out")
    until(lambda: width() == pytest.approx(fitted / 1.4, abs=2))

    box = page.locator(".surface").bounding_box()
    page.mouse.move(box["x"] + 10, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 60, box["y"] + 40)
    page.mouse.up()
    until(lambda: centre(mark(page, "sink")) == pytest.approx((x + 50, y + 30), abs=1))
    page.keyboard.press("ArrowRight")
    until(lambda: centre(mark(page, "sink")) == pytest.approx((x + 10, y + 30), abs=1))
    page.mouse.wheel(0, 100)
    until(lambda: width() < fitted / 1.5)
    page.keyboard.press("0")
    until(lambda: width() == fitted)


def test_a_links_page_charts_its_prr_its_signal_and_its_curve(page, demo):
    page.goto(demo.address("demo", "links"))
    press(page, "Far ones too")
    page.get_by_label("Search links").fill("n01 a1")
    page.get_by_role("link", name="n01 → a1").click()

    expect(page).to_have_url(demo.address("demo", "links", "n01", "a1"))
    for label in ("Counted PRR", "Estimated", "Forecast", "Truth"):
        expect(figure(page, label)).to_have_text(PERCENT)
    names = ["90% band", "Forecast", "Estimated", "Counted", "Truth"]
    expect(card(page, "PRR over time").locator(".legend span")).to_have_text(names)
    for title in ("PRR over time", "Learned PRR by signal", "RSSI, dBm", "SNR, dB", "LQI"):
        expect(card(page, title).locator(".scatterlayer .trace").first).to_be_attached()

    with page.expect_request(re.compile("/history")):
        page.get_by_label("Time span").select_option("Last 2 hours")
    page.get_by_role("link", name="Other direction").click()
    page.reload()
    expect(page.get_by_label("Time span")).to_have_value("7200")


def test_the_links_in_use_are_listed_and_the_far_ones_are_a_choice(page, demo):
    page.goto(demo.address("demo", "links"))
    expect(page.locator(".meter").first).to_be_visible()
    used = downloaded(page, page)
    press(page, "Far ones too")
    every = [row["In use"] for row in downloaded(page, page)]
    assert {row["In use"] for row in used} == {"true"} and len(every) > 3 * len(used)
    assert every == sorted(every, reverse=True)


def test_find_a_node_says_what_it_found_and_brings_it_into_view(page, demo):
    open_simulation(page, demo)
    for _ in range(5):
        press(page, "Zoom in")
    expect(mark(page, "a3")).to_have_count(0)
    finder, outcome = page.get_by_label("Find a node"), page.locator(".finder output")
    finder.fill("A3")
    assert centre(mark(page, "a3")) == pytest.approx(centre(page.locator(".surface")), abs=3)
    finder.fill("zz")
    expect(outcome).to_have_text("No such node")
    finder.fill("n2")
    expect(outcome).to_contain_text("5 match")
    finder.press("Enter")
    expect(page.locator(".inspector h2")).to_have_text(re.compile("^n2"))


def test_a_links_page_names_its_site_s_own_window(page, demo):
    page.goto(demo.address("short", "links", "a", "b"))
    demo.post("short", "packets", [{"src": "a", "dst": "b", "seq": n} for n in range(30)])
    expect(page.locator(".figures")).to_contain_text("last 20 frames")


def test_a_nodes_page_shows_its_readings_route_and_links(page, demo):
    page.goto(demo.address("demo", "nodes"))
    page.get_by_label("Search devices").fill("n02")
    page.get_by_role("link", name="n02").click()

    expect(figure(page, "Delivery, last 10 minutes")).to_have_text(PERCENT)
    expect(figure(page, "Route")).to_have_text(re.compile("^n02 → .*sink$"))
    expect(card(page, "Readings").locator(".legend span")).to_contain_text(
        ["Expected", "Reading", "Truth"]
    )
    humidity = page.get_by_role("button", name=re.compile("^humidity.*fused"))
    humidity.click()
    expect(humidity).to_have_attribute("aria-pressed", "true")
    press(page, "Far ones too")
    links = column(card(page, "Its links"), 1)
    expect(links).to_have_text([re.compile("n02")] * 10)

    page.get_by_role("link", name="Show on the map").click()
    expect(page.locator("[data-selected]")).to_have_attribute("data-node", "n02")


@pytest.mark.parametrize(
    ("levels", "words"),
    [
        (["nodes", "x"], "no such node"),
        (["links", "x", "y"], "no such link"),
        (["x"], "no such page"),
    ],
)
def test_an_address_of_nothing_says_so(page, demo, levels, words):
    page.goto(demo.address("demo", *levels))
    expect(page.get_by_text(words)).to_be_visible()


def test_every_view_of_the_office_fits_a_phone(phone, demo):
    assert_every_view_fits(phone, demo, "demo", "n09", "sink")


def test_the_theme_follows_the_system_until_it_is_chosen(page, demo):
    light, dark = "rgb(244, 245, 247)", "rgb(14, 18, 24)"
    page.goto(demo.address("demo", "system"))
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_only_the_pages_own_files_are_served_and_may_run(demo):
    page = httpx.get(demo.url)
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    assert "script-src" not in page.headers["content-security-policy"]
    assert httpx.get(f"{demo.url}static/%2e%2e/dashboard.py").status_code == 404
    charts = f"{demo.url}static/plotly.min.js"
    cached = {"If-None-Match": httpx.get(charts).headers["etag"]}
    assert httpx.get(charts, headers=cached).status_code == 304
