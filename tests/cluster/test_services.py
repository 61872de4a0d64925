"""The commands as an operator runs them, and what devices and clients see."""

import json
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.cluster.servers import LOGIN
from tests.support import traffic
from tests.support.processes import free_port, run, until

pytestmark = pytest.mark.cluster


def test_the_servers_listen_on_loopback_only(servers):
    sockets = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            sockets += [each for each in child.net_connections() if each.status == "LISTEN"]
    assert len(sockets) >= 5
    assert {each.laddr.ip for each in sockets} <= {"127.0.0.1", "::1"}


def test_run_serves_every_job_and_any_gateway_gives_the_same_answers(rig, listen):
    del rig.environment["MOTEWATCH_BROKER"], rig.environment["MOTEWATCH_STORE"]
    port, client = free_port(), listen(rig.rabbit.mqtt_port, f"{rig.prefix}/farm/#")
    stack = rig.start("run", "--broker", rig.rabbit.url, "--store", rig.store, "--port", port)
    until(lambda: "is running" in stack.output or stack.popen.poll() is not None, 240)
    children = psutil.Process(stack.popen.pid).children
    until(lambda: len(children(recursive=True)) == 7, 240)  # there are more while it compiles
    assert not any("s3cret" in " ".join(child.cmdline()) for child in children(recursive=True))
    rig.environment |= {"MOTEWATCH_BROKER": rig.rabbit.url, "MOTEWATCH_STORE": rig.store}
    first = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
    second, packets = rig.gateway(), traffic.packets(3, 2, 150)
    readings = traffic.readings(4, 300, spikes=0.01)
    corners = {"a": (0, 0), "b": (8, 0), "c": (0, 6), "d": (8, 6)}
    inputs = {
        "packets": packets,
        "readings": readings,
        "anchors": [{"node": node, "x": x, "y": y} for node, (x, y) in corners.items()],
        "ranges": [{"src": "t", "dst": anchor, "range": 5} for anchor in corners],
        "devices": {"node": "n1", "muted": True},
    }
    for kind, body in inputs.items():
        assert second.post(f"/api/sites/farm/{kind}", json=body).status_code == 202
    client.send(f"{rig.prefix}/farm/packets", b"not json")
    until(lambda: traffic.published(client, "farm") == traffic.totals(packets), 240)
    for kind in "outliers", "fused", "positions/t", "muted", "rejected":
        until(lambda kind=kind: client.on(f"{rig.prefix}/farm/{kind}"), 240)
    lists = "links", "nodes", "positions", "outliers", "fused", "muted", "rejected"
    for path in *lists, "links?sort=-rssi&dst=gw1", "links/n0/gw0/history":

        def agree(path=f"/api/sites/farm/{path}"):
            answer = first.get(path).json()
            return answer["items"] and answer == second.get(path).json()

        until(agree)
    for gateway in first, second:
        until(lambda gateway=gateway: gateway.get("/health").status_code == 200)
        health = gateway.get("/health")
        assert health.json()["services"].keys() >= {"router", "links", "alerts"}
        assert "s3cret" not in health.text
        assert "motewatch_link_received" in gateway.get("/metrics").text
    assert stack.stop() == 0
    until(lambda: "router is offline" in second.get("/health").json()["problems"])


def test_ids_with_dots_or_slashes_and_topics_past_255_bytes_arrive_whole(rig, listen):
    rig.router()
    rig.workers("a")
    client = listen(rig.rabbit.mqtt_port, f"{rig.prefix}/+/links/+/+")
    frame = {"src": "10.0.0.7", "dst": "a/b*"}
    paths = "x.y/packets", "x%2Ey/packets/a.b", f"x%2Ey/packets/{'long' * 100}"
    for seq, path in enumerate(paths):
        rig.send(path, json.dumps(frame | {"seq": seq}).encode())
    rig.send("p%2Fq/packets", json.dumps(frame | {"seq": 0}).encode())
    rig.send("r*s/packets", json.dumps(frame | {"seq": 0}).encode())
    topic = f"{rig.prefix}/{{}}/links/10%2E0%2E0%2E7/a%2Fb%2A"
    right = {topic.format("x%2Ey"): 3, topic.format("p%2Fq"): 1, topic.format("r%2As"): 1}
    until(lambda: {name: link["received"] for name, link in client.latest.copy().items()} == right)
    assert rig.totals("x.y") == {("10.0.0.7", "a/b*"): (3, 0)}


def test_a_job_has_one_status_and_health_knows_of_a_missing_router(rig):
    (_, a), (survivor, b) = rig.pair().items()
    gateway = rig.gateway()
    until(lambda: gateway.get("/health").json()["problems"] == ["router is offline"])
    rig.router()
    with rig.load(rows := traffic.packets(2, 2, 50), pause=0):
        pass
    until(lambda: (rig.status("links").get("rows") or 0) >= len(rows) * len(rig.sites()))
    a.stop()
    rig.settle(survivor)
    until(lambda: gateway.get("/health").status_code == 200)
    b.kill()
    until(lambda: gateway.get("/health").json()["problems"] == ["links is offline"])
    late = rig.gateway()
    until(lambda: late.get("/health").json()["problems"] == ["links is offline"])
    for words in ("worker", "links"), ("worker", "outliers"), ("worker", "router"):
        other = rig.start(*words, cluster__queues=5)
        assert other.popen.wait(90) == 1
        assert "cluster.queues is 5" in other.output


@pytest.mark.parametrize(
    ("variable", "spoil", "complaint"),
    [
        ("BROKER", lambda url: url.replace(LOGIN, "motewatch:s3cret"), "refused the login"),
        ("BROKER", lambda url: url.replace("?", "/nowhere?"), "refused the login"),
        ("STORE", lambda url: url.replace(LOGIN, "motewatch:s3cret"), "authentication failed"),
        ("STORE", lambda url: url.replace("%40", "@"), "percent-encoded"),
        ("STORE", lambda url: url.replace("%2F", "%"), "percent-encoded"),
        ("STORE", lambda url: "", "needs both"),
    ],
)
def test_a_bad_url_is_refused_in_one_line_without_its_password(rig, variable, spoil, complaint):
    name = f"MOTEWATCH_{variable}"
    done = run("worker", "links", env=rig.environment | {name: spoil(rig.environment[name])})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert complaint in done.stderr
    assert "s3cret" not in done.stderr


@pytest.mark.parametrize(("package", "words"), [("pika", "worker router"), ("psycopg", "gateway")])
def test_a_missing_package_of_the_extra_is_named(rig, package, words):
    script = f"import sys; sys.modules[{package!r}] = None\n"
    script += "from motewatch_services.cli import main; main()"
    command = [sys.executable, "-c", script, *words.split()]
    environment = rig.environment | {"MOTEWATCH_PORT": str(free_port())}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=90)
    remedy = "pip install '.[cluster]' in a clone"
    assert done.stderr == f"motewatch: a cluster needs {package}: {remedy}\n"
