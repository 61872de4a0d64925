"""An operator's questions about a LoRaWAN town, whose twelve days came through the adapter."""

import math
import re
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.dashboard.screen import (
    assert_every_view_fits,
    card,
    centre,
    column,
    downloaded,
    fact,
    figure,
    mark,
    press,
    tab,
    traces,
)
from tests.support.processes import until

MONTH = "?span=2592000"


def seconds(cell):
    return datetime.fromisoformat(cell).replace(tzinfo=UTC).timestamp()


def busiest_gateway(demo):
    gateways = demo.get("town", "nodes", role="receiver")["items"]
    return max(gateways, key=lambda gateway: len(gateway["dependants"] or ()))


def test_the_overview_says_what_is_wrong_with_whom_since_when_and_what_to_do(page, demo, town):
    dead = town.planted("dead")
    page.goto(demo.address("town"))

    expect(page.locator(".verdict")).to_contain_text(re.compile(r"problems.*affected.*As of.*2026"))
    expect(page.locator("#pulse")).to_have_text(re.compile(r"^(Replaying|Ended) .*2026"))
    incident = card(page, "Needs attention").locator("li", has_text=f"{dead['name']} is silent")
    expect(incident).to_contain_text(re.compile(r"Since \d+ Mar 2026.*\(\d+ [dh]\)"))
    expect(incident.locator(".advice")).to_contain_text("battery")
    expect(column(card(page, "Devices, worst first"), 2).first).to_contain_text("Silent")
    expect(figure(page, "Gateways")).to_have_text("8")

    page.get_by_label("Find a node").fill(dead["name"].upper())
    expect(fact(page, "Delivery")).to_have_text("None now")
    expect(mark(page, dead["subject"])).to_have_attribute("data-kind", "silent")


def test_a_past_outage_is_one_incident_with_its_length(page, demo, town):
    outage = town.planted("gateway_outage")
    page.goto(demo.address("town", "alerts"))
    page.get_by_label("Search incidents").fill(f"{outage['name']} receiver down")
    expect(column(page, 2)).to_have_text(["Receiver down"])

    (row,) = downloaded(page, page)
    assert (row["Subject"], row["Subject id"]) == (outage["name"], outage["subject"])
    assert seconds(row["Began"]) == pytest.approx(outage["since"], abs=1800)
    assert 60 * float(row["Lasted (min)"]) == pytest.approx(
        outage["until"] - outage["since"], abs=3600
    )


def test_a_gateways_dependants_are_named_marked_and_told_what_they_would_lose(page, demo, town):
    gateway = busiest_gateway(demo)
    page.goto(demo.address("town") + MONTH)
    expect(page.locator("[data-gateway] text")).to_have_count(8)
    page.get_by_label("Find a node").fill(gateway["node"])
    for node in gateway["dependants"]:
        expect(page.locator(f'[data-node="{node}"][data-dependant]')).to_be_attached()
    expect(fact(page, "Dependants").get_by_role("link").first).to_be_visible()

    page.locator(".inspector h2 a").click()
    expect(page.get_by_role("columnheader", name="Without it")).to_be_visible()
    worst = downloaded(page, card(page, "If it fails"))[0]
    others = town.trace.frames["packets"].filter(src=worst["Device id"])
    kept = others.filter(others["dst"] != gateway["node"])["time"].n_unique()
    sent = town.nodes[worst["Device id"]]["sent_while_heard"]
    assert float(worst["Without it (%)"]) == pytest.approx(100 * kept / sent, abs=2)


def test_a_gateways_page_shows_its_antenna_failing(page, demo, town):
    page.goto(demo.address("town", "nodes", town.planted("antenna_loss")["subject"]) + MONTH)
    lines, _ = traces(card(page, "Change in signal, dB"))
    changes = [change for change in lines[None] if change is not None]
    # All of its senders are faint, so only their lucky frames arrive, which hide half of the 12 dB.
    assert abs(sum(changes[:10]) / 10) < 1 and sum(changes[-10:]) / 10 < -4


def test_days_of_silence_lower_delivery_and_are_a_gap_in_every_chart(page, demo, town):
    node = town.planted("unheard")["subject"]
    page.goto(demo.address("town", "nodes", node) + MONTH)
    expect(figure(page, "Delivery, last 30 days")).to_have_text(re.compile(r"^[1-8]\d\.?\d?%$"))
    assert "Silent" in traces(card(page, "Frames sent"))[1]
    lines, shaded = traces(card(page, "Readings"))
    assert None in lines["Reading"] and "Silent" in shaded

    card(page, "Its links").locator("tbody a").first.click()
    lines, shaded = traces(card(page, "RSSI, dBm"))
    assert None in lines[None] and "Silent" in shaded


def test_a_group_filters_every_view_and_the_download_is_whole(page, demo, town):
    devices = [node for node in town.nodes.values() if node["role"] != "gateway"]
    group = devices[0]["group"]
    members = {node["node"] for node in devices if node["group"] == group}
    page.goto(demo.address("town", "nodes"))
    expect(page.locator(".meter").first).to_be_visible()
    rows = downloaded(page, page)
    assert {row["Device"] for row in rows} == {node["name"] for node in devices}
    assert len(rows) > page.locator("tbody tr").count()

    page.get_by_label("Group").select_option(group)
    assert {row["Device id"] for row in downloaded(page, page)} == members
    tab(page, "Links")
    assert {row["Sender id"] for row in downloaded(page, page)} == members
    tab(page, "Overview")
    expect(figure(page, "Devices")).to_have_text(str(len(members)))
    expect(page.locator("[data-node]:not([data-gateway])")).to_have_count(len(members))


def test_the_batteries_that_are_running_down_come_first(page, demo, town):
    page.goto(demo.address("town"))
    figure(page, "Batteries").get_by_role("link").click()
    first = downloaded(page, page)[0]
    assert first["Device id"] in town.trace.incidents.filter(kind="battery")["subject"]


def test_a_report_is_made_for_any_dates(page, demo, town):
    page.goto(demo.address("town", "report"))
    page.get_by_label("From").fill("2026-03-03")
    page.get_by_label("To", exact=True).fill("2026-03-12")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text(
        town.planted("dead")["name"]
    )
    link = page.get_by_role("link", name="Download JSON").get_attribute("href")
    asked = {name: value for name, (value,) in parse_qs(urlsplit(link).query).items()}
    assert [float(asked[end]) for end in ("since", "until")] == [
        seconds("2026-03-03"),
        seconds("2026-03-13"),
    ]
    until(lambda: page.locator("iframe").bounding_box()["height"] > 1000)


def test_no_tile_is_fetched_until_asked_and_then_each_lies_where_it_belongs(
    page, demo, town, tiles
):
    gateway = demo.get("town", "positions", busiest_gateway(demo)["node"])
    page.goto(demo.address("town"))
    switch = page.get_by_role("button", name="Show streets")
    expect(switch).to_contain_text(f"tells {urlsplit(tiles.url).netloc} where this site is")
    assert not tiles.asked
    switch.click()
    expect(page.get_by_text("© Loopback Maps")).to_be_visible()

    zoom = int(until(lambda: tiles.asked)[0].split("/")[1])
    north = math.log(math.tan(math.pi / 4 + math.radians(gateway["latitude"]) / 2))
    x, y = (gateway["longitude"] / 360 + 0.5) * 2**zoom, (0.5 - north / math.tau) * 2**zoom
    tile = page.locator(f'image[href$="/{zoom}/{int(x)}/{int(y)}.png"]').bounding_box()
    place = tile["x"] + x % 1 * tile["width"], tile["y"] + y % 1 * tile["height"]
    assert centre(mark(page, gateway["node"])) == pytest.approx(place, abs=2)
    page.mouse.move(*place)
    shown = re.findall(r"−?\d+\.\d+", page.locator(".remark").inner_text())
    degrees = [float(number.replace("−", "-")) for number in shown]
    assert degrees == pytest.approx([gateway["latitude"], gateway["longitude"]], abs=1e-3)

    press(page, "Coverage")
    expect(page.locator(".coverage path").first).to_be_attached()
    press(page, "Hide streets")
    expect(page.locator(".tiles image")).to_have_count(0)


def test_every_view_of_the_town_fits_a_phone(phone, demo, town):
    link = demo.get("town", "links", used=True, state="good")["items"][0]
    assert_every_view_fits(phone, demo, "town", link["src"], link["dst"])
