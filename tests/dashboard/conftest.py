import base64
from importlib.resources import files

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import Stack, chromium

PATIENCE_MS = 90_000
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="  # noqa: E501


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """The office without its script and its meetings: nothing happens but what a test does."""
    folder = tmp_path_factory.mktemp("demo")
    office = (files("motewatch_config") / "scenarios/office.toml").read_text()
    (scenario := folder / "quiet.toml").write_text(office.partition("[room]")[0])
    (plan := folder / "plan.png").write_bytes(base64.b64decode(PIXEL))
    settings = f"[sites.plant]\nfloor_plan = '{plan}'\nfloor_plan_box = [0, 0, 40, 20]\n"
    settings += "[sites.short.links]\nwindow = 20\n"
    (config := folder / "settings.toml").write_text(settings)
    with Stack(folder, "demo", scenario, "--config", config) as stack:
        yield stack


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
def page(browser, demo, complaints):
    """A page that must have no complaint by the end of the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, color_scheme="light")
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("dialog", lambda dialog: complaints.append(dialog.message))
    page.on("request", lambda sent: sent.url.startswith(demo.url) or complaints.append(sent.url))
    yield page
    seen = list(complaints)
    context.close()
    assert not seen
