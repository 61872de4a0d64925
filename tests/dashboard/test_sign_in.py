"""A second gateway on the same motewatch, which asks for a token."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

from tests.dashboard.screen import press
from tests.support.processes import MOTEWATCH, Process, accepts, free_port, until

TOKEN = "open sesame"
VARIABLES = os.environ | {"MOTEWATCH_TOKEN": TOKEN}


@pytest.fixture(scope="module")
def guarded(demo):
    port, broker = free_port(), f"mqtt://127.0.0.1:{demo.broker_port}"
    flags = "--port", port, "--broker", broker, "--data", demo.folder / "data"
    gateway = Process([*MOTEWATCH, "gateway", *flags], demo.folder / "guarded.log", env=VARIABLES)
    until(lambda: accepts(port))
    yield f"http://127.0.0.1:{port}/"
    gateway.stop()


@pytest.fixture(autouse=True)
def expecting_refusals(page, complaints):
    yield
    complaints[:] = [line for line in complaints if "401" not in line]


def sign_in(page, token=TOKEN):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def shell(command):
    done = subprocess.run(command, shell=True, env=VARIABLES, capture_output=True, text=True)
    return done.stdout


def test_signing_in_explains_a_wrong_token_and_returns_to_the_address(page, guarded):
    page.goto(f"{guarded}#/locked/links")
    expect(page.locator("form")).to_contain_text("MOTEWATCH_TOKEN")
    sign_in(page, "close sesame")
    expect(page.get_by_role("alert")).to_contain_text("not this gateway's token")
    sign_in(page)
    expect(page).to_have_url(f"{guarded}#/locked/links")

    assert '"accepted":1' in shell(page.locator("pre", has_text="curl").inner_text())
    expect(page.get_by_role("link", name="node-1 → gateway")).to_be_visible()
    page.context.clear_cookies()
    expect(page.get_by_label("Token")).to_be_visible()


def test_signing_out_asks_for_the_token_again(page, guarded):
    page.goto(f"{guarded}#/demo/system")
    sign_in(page)
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert not page.context.cookies()


def test_the_reference_posts_its_example_and_shows_a_command_that_works(page, guarded):
    page.goto(f"{guarded}docs")
    sign_in(page)
    press(page, "Authorize")
    page.locator(".modal-ux input").fill(TOKEN)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux .btn-done").click()

    route = page.locator(".opblock-post", has_text="/packets")
    route.locator(".opblock-summary-control").click()
    press(route, "Try it out")
    route.get_by_placeholder("site").fill("tried")
    press(route, "Execute")
    expect(route.locator(".live-responses-table")).to_contain_text('"accepted": 1')
    assert '"accepted":1' in shell(route.locator(".curl-command pre").inner_text())
