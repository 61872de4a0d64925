"""One running motewatch serves every test: the office live, and other sites beside it."""

from importlib.resources import files

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import Stack, chromium
from tests.dashboard.recordings import Recording
from tests.dashboard.tiles import PIXEL, tile_server

PATIENCE_MS = 90_000
DESK, PHONE = {"width": 1440, "height": 900}, {"width": 360, "height": 740}


@pytest.fixture(scope="package")
def tiles():
    with tile_server() as server:
        yield server


@pytest.fixture(scope="package")
def demo(tmp_path_factory, tiles):
    """The office without its script and its meetings: nothing happens but what a test does."""
    folder = tmp_path_factory.mktemp("demo")
    office = (files("motewatch_config") / "scenarios/office.toml").read_text()
    (scenario := folder / "quiet.toml").write_text(office.partition("[room]")[0])
    (plan := folder / "plan.png").write_bytes(PIXEL)
    (config := folder / "settings.toml").write_text(f"""
        [positions]
        tile_url = "{tiles.url}{{z}}/{{x}}/{{y}}.png"
        tile_credit = "© Loopback Maps"
        [sites.plant]
        floor_plan = '{plan}'
        floor_plan_box = [0, 0, 40, 20]
        [sites.short.links]
        window = 20
    """)
    with Stack(folder, "demo", scenario, "--config", config) as stack:
        yield stack


@pytest.fixture(scope="package")
def town(demo):
    """Twelve days of a town of 60 devices, as ChirpStack's own messages."""
    return Recording(demo, "town", "chirpstack", days=12, devices=60)


@pytest.fixture(scope="package")
def home(demo):
    """A week of the home, as Zigbee2MQTT's own messages."""
    return Recording(demo, "home", "zigbee2mqtt", days=7)


@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def complaints():
    """What the console said, uncaught errors, dialogs, and requests to other hosts."""
    return []


@pytest.fixture
def page(browser, tiles, complaints):
    yield from _watched(browser, tiles, complaints, viewport=DESK)


@pytest.fixture
def phone(browser, tiles, complaints):
    yield from _watched(browser, tiles, complaints, viewport=PHONE, has_touch=True, is_mobile=True)


def _watched(browser, tiles, complaints, **device):
    """A page that must have no complaint by the end of the test."""
    context = browser.new_context(color_scheme="light", locale="en-GB", timezone_id="UTC", **device)
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()

    def check_host(request):
        host = request.url.split("/")[2]
        if request.url.startswith(tiles.url) or request.is_navigation_request():
            return
        if host != page.url.split("/")[2]:
            complaints.append(request.url)

    page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("dialog", lambda dialog: complaints.append(dialog.message))
    page.on("request", check_host)
    yield page
    seen = list(complaints)
    context.close()
    assert not seen
