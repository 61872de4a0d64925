"""Starting, supervising and stopping."""

import json
import os
import signal
import socket
from importlib.metadata import version

import httpx
import psutil
import pytest

from tests.support import traffic
from tests.support.processes import Mosquitto, accepts, free_port, run, until

GATEWAY = "gateway --port {free} --broker-port {shut}"


def plan(file, box):
    return {"MOTEWATCH_SITES": json.dumps({"a": {"floor_plan": file, "floor_plan_box": box}})}


def child(stack, word):
    children = psutil.Process(stack.popen.pid).children()
    return next(each for each in children if word in each.cmdline())


def problems(web):
    return web.get("/health").json()["problems"]


def test_everything_listens_on_loopback(stack):
    children = psutil.Process(stack.popen.pid).children(recursive=True)
    listening = {c.laddr for p in children for c in p.net_connections() if c.status == "LISTEN"}
    assert listening == {("127.0.0.1", stack.port), ("127.0.0.1", stack.broker_port)}


def test_a_dead_worker_shows_in_health_and_is_started_again(stack, web):
    until(lambda: web.get("/health").status_code == 200)
    child(stack, "fusion").kill()
    until(lambda: "fusion is offline" in problems(web), every=0.01)
    until(lambda: web.get("/health").status_code == 200)


def test_after_the_private_broker_dies_every_retained_estimate_is_back(stack, web, listen):
    rows = traffic.packets(100, 12, 3)
    web.post("/api/sites/farm/packets", json=rows)
    until(lambda: web.get("/api/sites/farm/links").json()["total"] == 1200, 300)
    child(stack, "mosquitto.conf").kill()
    until(lambda: problems(web) == ["the broker is unreachable"], every=0.01)
    assert web.get("/api/sites/farm/links").json()["total"] == 1200
    until(lambda: not problems(web) and "links" in web.get("/health").json()["services"])
    assert f"broker ended with code -9 (see {stack.data}/broker/mosquitto.log)" in stack.output
    client = listen(stack.broker_port, "motewatch/status/#")
    client.client.subscribe("motewatch/farm/links/#", 0)
    until(lambda: traffic.published(client, "farm") == traffic.totals(rows))


def test_the_welcome_names_the_broker(stack):
    assert "Broker     a private Mosquitto, for this machine only" in stack.output


def test_a_broker_that_passes_nothing_on_is_started_again(stack, web):
    stuck = child(stack, "mosquitto.conf")
    stuck.suspend()
    until(lambda: not stuck.is_running())
    assert "the broker no longer passes messages on" in stack.output
    until(lambda: not problems(web) and "links" in web.get("/health").json()["services"])


def test_a_service_that_keeps_failing_keeps_no_other_down(start, tmp_path):
    theirs, port = Mosquitto(tmp_path / "theirs", "allow_anonymous false"), free_port()
    theirs.stop()
    flags = "--data", tmp_path, "--port", port, "--broker-port", free_port()
    stack = start("run", *flags, "--source", f"chirpstack={theirs.url}")
    until(lambda: "Dashboard" in stack.output)
    theirs.start()
    try:
        until(lambda: stack.output.count("worker bridge ended with code 1") >= 2 and accepts(port))
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as web:
            until(lambda: problems(web) == ["bridge is offline"])
    finally:
        theirs.stop()
    assert "gateway ended" not in stack.output and "alerts ended" not in stack.output


def test_a_paused_worker_is_seen_as_offline_until_it_resumes(start, mosquitto, listen, tmp_path):
    client = listen(mosquitto.port, "motewatch/status/#")
    url = f"{mosquitto.url}?keepalive=2"
    worker = start("worker", "alerts", "--broker", url, "--data", tmp_path)
    client.wait_for("alerts")
    worker.popen.send_signal(signal.SIGSTOP)
    try:
        client.wait_for("alerts", "offline")
    finally:
        worker.popen.send_signal(signal.SIGCONT)
    client.wait_for("alerts")


def test_a_first_start_says_that_it_compiles_and_keeps_the_input(
    start, mosquitto, listen, tmp_path
):
    client = listen(mosquitto.port, "motewatch/status/#", "motewatch/farm/fused/#")
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    start("worker", "fusion", "--broker", mosquitto.url, "--data", tmp_path, env=cold)
    client.wait_for("fusion", "starting")
    client.send("motewatch/farm/readings", traffic.readings(5, 100))
    until(lambda: client.on("motewatch/farm/fused"), 300)
    states = [status["state"] for status in client.on("motewatch/status/fusion")]
    assert list(dict.fromkeys(states)) == ["starting", "online"]


def test_a_second_run_on_the_same_folder_is_refused(stack):
    done = run("run", "--data", stack.data, "--port", free_port(), "--broker-port", free_port())
    assert done.stderr.startswith("motewatch: another `run` is using")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_it(stack, how):
    children = psutil.Process(stack.popen.pid).children(recursive=True)
    assert len(children) == 4
    assert stack.stop(how) == (0 if how == signal.SIGINT else -how)
    until(lambda: not any(p.is_running() and p.status() != "zombie" for p in children))
    assert "Traceback" not in stack.output
    if how == signal.SIGINT:
        stack.start()
        until(lambda: stack.output.count("Dashboard") == 2)


@pytest.mark.parametrize(
    ("words", "variables", "complaint"),
    [
        ("run --port {busy} --broker-port {free}", {}, "in use; see --port"),
        ("run --port {free} --broker-port {busy}", {}, "in use; see --broker-port"),
        ("run --port {free} --broker mqtt://ann:hunter2@127.0.0.1:{shut}", {}, "cannot reach"),
        ("worker links --broker-port {shut}", {}, "refused; start `motewatch run` first"),
        (GATEWAY, {}, "cannot reach the broker"),
        ("worker links --broker mqtt://ann:hunter2/x@127.0.0.1", {}, "percent-encoded"),
        ("worker links --broker-port {shut} --method nonsense", {}, "nonsense"),
        ("gateway --host 0.0.0.0 --broker-port {shut}", {}, "set MOTEWATCH_TOKEN"),
        ("run", {"MOTEWATCH_LINKS__WINDOW": "-4"}, "links.window"),
        ("run", {"MOTEWATCH_LINKS__WINDOWS": "4"}, "links.windows"),
        ("run", {"MOTEWATCH_ALLOWED_HOSTS": "pi"}, "MOTEWATCH_ALLOWED_HOSTS: a list or a table"),
        ("worker alerts --broker-port {shut} --method svm", {}, "--method is for"),
        ("worker links --broker-port {shut} --source tts", {}, "`worker bridge`"),
        (GATEWAY, plan("no.png", None), "sites.a.floor_plan: it and floor_plan_box"),
        (GATEWAY, plan("no.png", [0, 9, 9, 0]), "left, bottom, right, top"),
        (GATEWAY, plan("no.png", [0, 0, 9, 9]), "there is no file no.png"),
        ("backup copy", {"MOTEWATCH_STORE": "postgresql://ann:hunter2@127.0.0.1"}, "pg_dump"),
        ("run", {"MOTEWATCH_BROKER_HOST": "127.0.0.2"}, "set broker_password"),
        ("run --config missing.toml", {}, "missing.toml"),
        ("demo nowhere", {}, "nowhere"),
    ],
)
def test_a_mistake_gives_one_clear_line(tmp_path, words, variables, complaint):
    with socket.create_server(("127.0.0.1", busy := free_port())):
        words = words.format(busy=busy, free=free_port(), shut=free_port()).split()
        done = run(*words, "--data", tmp_path, env=os.environ | variables)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert complaint in done.stderr
    assert "hunter2" not in done.stderr


def test_it_tells_its_version():
    assert run("--version").stdout == f"motewatch {version('motewatch')}\n"


def test_a_token_guards_everything_but_health(start, mosquitto, tmp_path):
    port, variables = free_port(), os.environ | {"MOTEWATCH_TOKEN": "sesame"}
    start("gateway", "--port", port, "--broker", mosquitto.url, "--data", tmp_path, env=variables)
    until(lambda: accepts(port))
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as web:
        for path in (
            "/",
            "/api/sites",
            "/api/sites/a/events",
            "/metrics",
            "/docs",
            "/health/../docs",
        ):
            assert web.get(path).status_code == 401
        assert web.post("/api/sites/a/devices", json={"node": "a"}).status_code == 401
        assert web.get("/api/sites", headers={"Authorization": "Bearer sesam"}).status_code == 401
        assert web.get("/api/sites", headers={"Authorization": "Bearer sesame"}).status_code == 200
        assert web.get("/", auth=("anyone", "sesame")).status_code == 200
        reply = web.get("/health")
        assert (reply.status_code, reply.json()["problems"]) == (503, ["no worker has reported"])
