"""The token, as a script and as a browser give it, and the reference at `/docs`."""

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from motewatch_services.gateway.access import sign_in
from motewatch_services.gateway.access.guard import Guard
from motewatch_services.settings import Settings

TOKEN = "sésame & co"
BROWSER = {"Accept": "text/html"}


def client(token=TOKEN):
    guarded = Guard(PlainTextResponse("inside"), Settings(token=token))
    return TestClient(guarded, base_url="http://localhost", follow_redirects=False)


@pytest.fixture
def signed_in():
    browser = client()
    reply = browser.post("/docs?a=1", data={"token": TOKEN}, headers=BROWSER)
    assert (reply.status_code, reply.headers["location"]) == (303, "./docs?a=1")
    assert "HttpOnly" in reply.headers["set-cookie"]
    return browser


def test_a_script_is_challenged_for_a_password_and_a_browser_never_is():
    assert client().get("/api/sites").headers["www-authenticate"].startswith("Basic")
    assert client().get("/api/sites", auth=("anyone", TOKEN)).text == "inside"
    for headers in BROWSER, {"Referer": "http://localhost/"}:
        reply = client().get("/", headers=headers)
        assert (reply.status_code, reply.headers["www-authenticate"][:6]) == (401, "Bearer")


@pytest.mark.parametrize("given", ["sesame", "", "x" * 100_000])
def test_a_wrong_token_is_told_so_and_signs_nobody_in(given):
    reply = client().post("/", data={"token": given}, headers=BROWSER)
    assert reply.status_code == 401 and sign_in.WRONG_TOKEN in reply.text and not reply.cookies


def test_a_session_ends_with_its_time_or_its_token(signed_in, monkeypatch):
    assert signed_in.post("/api/sites/a/devices").text == "inside"
    (changed := client("another")).cookies = signed_in.cookies
    assert sign_in.ENDED in changed.get("/", headers=BROWSER).text
    monkeypatch.setattr(sign_in, "SESSION_SECONDS", -1)
    cookie = client().post("/", data={"token": TOKEN}, headers=BROWSER).headers["set-cookie"]
    assert client().get("/", headers={"Cookie": cookie.partition(";")[0]}).status_code == 401


def test_a_session_is_of_no_use_to_another_websites_page(signed_in):
    reply = signed_in.post("/api/sites/a/devices", headers={"Origin": "http://localhost:81"})
    assert reply.status_code == 403


def test_each_example_in_the_reference_is_accepted(web):
    paths = web.get("/openapi.json").json()["paths"]
    bodies = {path: ways["post"]["requestBody"] for path, ways in paths.items() if "post" in ways}
    assert len(bodies) == 13
    for path, body in bodies.items():
        content = body["content"]["application/json"]
        assert content["schema"]["oneOf"][0]["properties"]
        reply = web.post(path.format(site="examples"), json=content["example"])
        assert (reply.status_code, reply.json().get("rejected")) == (202, 0), reply.text
