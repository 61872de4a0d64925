"""What the page says when there is nothing to show, or when something is not working."""

import shlex
import subprocess
from contextlib import contextmanager

import httpx
import psutil
from playwright.sync_api import expect

from motewatch_services.gateway.stream import MOST_BYTES
from tests.dashboard.screen import card, figure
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

    listen(demo.broker_port).send("motewatch/new%20site/packets", {"src": "<i>lonely</i>"})
    rejected = card(page, "Rejected messages").locator("li").first
    expect(rejected.locator("strong")).to_contain_text("dst")
    expect(rejected).to_contain_text("<i>lonely</i>")

    _, url, *_, body = shlex.split(page.locator("pre").first.inner_text())
    httpx.post(url, content=body).raise_for_status()
    expect(page.get_by_role("link", name="node-1 → gateway")).to_be_visible()


def test_an_empty_site_s_mqtt_command_reaches_this_broker(page, demo):
    page.goto(demo.address("another site"))
    command = page.locator("pre", has_text="mosquitto_pub").inner_text()
    assert f" -p {demo.broker_port} " in command
    subprocess.run(command, shell=True, check=True)
    expect(page.get_by_role("link", name="node-1 → gateway")).to_be_visible()


def test_a_replayed_site_is_live_until_its_own_traffic_stops(page, demo):
    def send(frames):
        rows = [{"src": "a", "dst": "b", "seq": n, "time": 1e9 + 60 * n} for n in frames]
        demo.post("replay", "packets", rows)

    page.clock.install()
    page.goto(demo.address("replay"))
    send(range(30))
    expect(figure(page, "Links")).to_have_text("1")
    expect(page.locator("#pulse")).to_have_text("Live")

    expect(page.locator("tbody .meter")).to_be_visible()
    pulse = page.locator("#pulse")
    until(lambda: pulse.inner_text() == "Quiet" or page.clock.fast_forward("05:00"), every=1)
    expect(page.locator("#notices")).to_contain_text("sent nothing since Sep")
    expect(card(page, "Links, worst first")).to_have_css("filter", GREY)
    send(range(30, 60))
    expect(page.locator("#pulse")).to_have_text("Live")


def test_a_dead_worker_is_named_and_only_its_figures_grey_until_it_is_back(page, demo):
    page.goto(demo.address("demo"))
    fused, links = card(page, "Fused readings"), card(page, "Links, worst first")
    expect(fused).to_have_css("filter", COLOURED)
    with dead(demo, "fusion"):
        expect(page.locator("#notices")).to_contain_text("fusion is offline")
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
    expect(page.locator("h1")).to_have_text("Kitchen n03")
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
        expect(page.locator("h1")).to_have_text("Hall n04")

        backlog = 0
        for line in stalled.iter_lines():
            if line == "event: resync":
                break
            backlog += len(line)
            assert backlog < 3 * MOST_BYTES and line != ": quiet"
