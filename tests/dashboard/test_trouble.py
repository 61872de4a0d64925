"""What the page says when there is nothing to show, or when something is not working."""

import re
import shlex
import subprocess
import time
from contextlib import contextmanager

import httpx
import psutil
from playwright.sync_api import expect

from motewatch_services.gateway.live.stream import MOST_BYTES
from tests.dashboard.screen import card, tab
from tests.support.processes import until

GREY, COLOURED = "grayscale(1)", "none"


@contextmanager
def dead(demo, service):
    """The supervisor is paused meanwhile, or it would mend things before the page could tell."""
    supervisor = psutil.Process(demo.popen.pid)
    supervisor.suspend()
    try:
        demo.child(service).kill()
        yield
    finally:
        supervisor.resume()


def test_an_empty_site_shows_a_command_that_fills_it_and_why_a_message_did_not(page, demo, listen):
    page.goto(demo.address("new site"))
    expect(page.locator("h1")).to_have_text("Waiting for the first packet")
    expect(page.locator("#pulse")).to_have_text("No data")

    listen(demo.broker_port).send("motewatch/new%20site/packets", {"src": "<i>lonely</i>"})
    rejected = card(page, "Rejected messages").locator("tbody tr").first
    expect(rejected.locator("strong")).to_contain_text("dst")
    expect(rejected).to_contain_text("<i>lonely</i>")

    _, url, *_, body = shlex.split(page.locator("pre", has_text="curl").inner_text())
    httpx.post(url, content=body).raise_for_status()
    expect(page.get_by_role("link", name="node-1")).to_be_visible()


def test_an_empty_site_s_mqtt_command_reaches_this_broker(page, demo):
    page.goto(demo.address("another site"))
    command = page.locator("pre", has_text="mosquitto_pub").inner_text()
    assert f" -p {demo.broker_port} " in command
    subprocess.run(command, shell=True, check=True)
    expect(page.get_by_role("link", name="node-1")).to_be_visible()


def test_a_page_opened_before_any_site_follows_the_first_one(page, demo):
    page.route("**/api/sites", lambda route: route.fulfill(json={"items": [], "total": 0}))
    page.goto(demo.url)
    tab(page, "Links")
    expect(page.locator("h1")).to_have_text("Waiting for the first packet")
    page.unroute_all()
    expect(page).to_have_url(demo.address("demo", "links"))


def pass_time(page, seconds):
    """The page takes the time from `/health`, so that is where it is moved on."""

    def later(route):
        health = route.fetch().json()
        route.fulfill(json=health | {"time": health["time"] + seconds})

    page.route("**/health*", later)


def test_a_replay_is_never_live_and_says_when_it_ended(page, demo):
    rows = [{"src": "a", "dst": "b", "seq": n, "time": 1.1e9 + 60 * n} for n in range(30)]
    page.goto(demo.address("replay"))
    demo.post("replay", "packets", rows)
    expect(page.locator("#pulse")).to_have_text(re.compile("^Replaying 9 Nov 2004"))
    pass_time(page, 600)
    page.reload()
    expect(page.locator("#pulse")).to_have_text("Ended 9 Nov 2004, 12:02")
    expect(page.locator(".verdict")).to_have_text("All was wellAs of 9 Nov 2004, 12:02")


def test_a_site_of_readings_is_live_only_while_they_arrive(page, demo):
    demo.post("cellar", "readings", {"node": "probe", "temperature": 12})
    page.goto(demo.address("cellar"))
    expect(page.locator("#pulse")).to_have_text("Live")
    pass_time(page, 24 * 60)
    page.reload()
    expect(page.locator("#pulse")).to_have_text(re.compile("^Last data 2[45] min ago"))


def test_a_quiet_site_is_grey_after_a_reload_but_for_its_incidents(page, demo):
    now = time.time()
    rows = [{"src": "a", "dst": "b", "seq": n, "time": now - 60 * (29 - n)} for n in range(30)]
    demo.post("hushed", "packets", rows)
    pass_time(page, 600)
    page.goto(demo.address("hushed"))
    expect(page.locator("#pulse")).to_have_text("Quiet")
    expect(page.locator("#notices")).to_contain_text("usually send every 60 s")
    expect(card(page, "Devices, worst first")).to_have_css("filter", GREY)
    expect(card(page, "Needs attention")).to_have_css("filter", COLOURED)


def test_a_service_in_trouble_is_not_called_online_and_its_rejections_are_found(page, demo, listen):
    broker = listen(demo.broker_port)
    broker.send("motewatch/faulty/packets", {"src": "lonely"})
    until(lambda: demo.get("faulty", "rejected")["total"])
    status = {"service": "bridge", "state": "online", "rejected": 1, "trouble": "lns: no answer"}
    page.goto(demo.address("demo", "system"))
    try:
        broker.send("motewatch/status/bridge", status)
        expect(page.locator("#notices")).to_have_text(
            "The bridge service is in trouble: lns: no answer"
        )
        expect(page.locator("tr", has_text="bridge")).to_contain_text("In trouble")
        page.get_by_role("link", name="See faulty.").click()
        expect(card(page, "Rejected messages")).to_contain_text("lonely")
    finally:
        broker.send("motewatch/status/bridge", b"")


def test_a_dead_worker_is_named_and_only_its_figures_grey_until_it_is_back(page, demo):
    page.goto(demo.address("demo"))
    fused, links = card(page, "Fused readings"), card(page, "Devices, worst first")
    expect(fused).to_have_css("filter", COLOURED)
    with dead(demo, "fusion"):
        expect(page.locator("#notices")).to_contain_text("fusion service is offline")
        expect(fused).to_have_css("filter", GREY)
        expect(links).to_have_css("filter", COLOURED)
    expect(page.locator("#notices")).to_be_empty()
    expect(fused).to_have_css("filter", COLOURED)


def test_a_lost_connection_shows_and_mends_itself(page, demo, complaints):
    page.goto(demo.address("demo", "nodes", "n03"))
    expect(page.locator(".scatterlayer .trace").first).to_be_attached()
    with dead(demo, "gateway"):
        expect(page.locator("#notices")).to_contain_text("connection to motewatch is lost")
        expect(card(page, "Readings")).to_have_css("filter", GREY)
        page.get_by_role("button", name="Mute alerts").click()
        expect(page.locator("#toast")).to_contain_text("does not answer")
    expect(page.locator("#pulse")).to_have_text("Live")
    demo.post("demo", "devices", {"node": "n03", "name": "Kitchen"})
    expect(page.locator("h1")).to_have_text("Kitchen")
    # The browser itself reports each request that failed.
    complaints[:] = [line for line in complaints if "net::ERR_" not in line]


def test_a_client_that_stops_reading_is_not_queued_for_and_holds_nobody_up(page, demo, listen):
    page.goto(demo.address("demo", "nodes", "n04"))
    broker, event = listen(demo.broker_port), b'"' + b"x" * 200_000 + b'"'
    url = f"{demo.url}api/sites/flood/events?kinds=rejected"
    with httpx.stream("GET", url, timeout=60) as stalled:
        for _ in range(5 * MOST_BYTES // len(event)):
            broker.send("motewatch/flood/rejected", event)
        demo.post("demo", "devices", {"node": "n04", "name": "Hall"})
        expect(page.locator("h1")).to_have_text("Hall")

        backlog = 0
        for line in stalled.iter_lines():
            if line == "event: resync":
                break
            backlog += len(line)
            assert backlog < 3 * MOST_BYTES and line != ": quiet"
