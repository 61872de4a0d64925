"""Real processes under load, and what can happen to them. Counts must end as if nothing had."""

import json
import math
import os
import random
import resource
import signal
import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import httpx
import pytest

from tests.support import traffic
from tests.support.processes import Mosquitto, accepts, free_port, run, until
from tests.support.proxy import Proxy

PACKETS, READINGS = "motewatch/farm/packets", "motewatch/farm/readings"
KILLS = int(os.environ.get("KILLS", 10))


@contextmanager
def load(client, topic, messages, pause=0.02):
    """Sends `messages` steadily while the block runs, and the rest at once after it."""
    done = threading.Event()

    def send():
        for at in range(0, len(messages), 10):
            client.send(topic, *messages[at : at + 10])
            done.wait(pause)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        done.set()
        sender.join()


def kill_at_random(process, client, name, times, seed=0):
    """Mostly while it works, and sometimes while it starts."""
    chance = random.Random(seed)
    until(lambda: client.latest[f"motewatch/status/{name}"].get("rows"), 300)  # it has compiled
    for _ in range(times):
        if chance.random() < 0.8:
            client.wait_for(name)
        time.sleep(chance.uniform(0, 0.7))
        process.kill()
        client.wait_for(name, "offline")
        process.start()


def exact(client, rows):
    until(lambda: traffic.published(client, "farm") == traffic.totals(rows))


@pytest.fixture
def often(tmp_path):
    """An environment in which snapshots follow each other closely, so that kills land in them."""
    (tmp_path / "sitecustomize.py").write_text(
        "from motewatch_services.runtime.shard import shard\n"
        "shard.REPLAY_SECONDS, shard.SNAPSHOT_SHARE = 0.02, 1\n"
    )
    return {**os.environ, "PYTHONPATH": str(tmp_path)}


@pytest.mark.parametrize("timed", [True, False])
def test_kills_leave_the_counts_exact(worker, client, often, timed):
    process = worker(env=often if timed else None)
    rows = traffic.packets(10, 3, 400 * KILLS, timed=timed)
    with load(client, PACKETS, traffic.payloads(rows, 5)):
        kill_at_random(process, client, "links", KILLS if timed else KILLS // 2)
    exact(client, rows)
    assert process.output == ""


def test_kills_lose_and_double_none_of_many_identical_messages(worker, client):
    process, sent = worker(), 800 * KILLS
    with load(client, PACKETS, [{"src": "a", "dst": "b", "rssi": -70}] * sent):
        kill_at_random(process, client, "links", KILLS // 2)
    client.send(PACKETS, {"src": "last", "dst": "b"})
    until(lambda: client.latest.get("motewatch/farm/links/last/b"))
    until(lambda: client.latest["motewatch/farm/links/a/b"]["received"] == sent)


def test_kills_on_the_fallback_broker_leave_timeless_counts_exact(start, listen, data):
    fallback = os.environ | {"MOTEWATCH_BROKER_PROGRAM": "amqtt"}
    start("broker", "--broker-port", port := free_port(), "--data", data, env=fallback)
    until(lambda: accepts(port))
    client = listen(port, "motewatch/status/#", "motewatch/farm/links/#")
    process = start("worker", "links", "--broker-port", port, "--data", data)
    client.wait_for("links")
    rows = traffic.packets(10, 3, 200 * KILLS, timed=False)
    names = [{"node": "n0", "name": f"Mote {n}"} for n in range(300 * KILLS)]
    with (
        load(client, PACKETS, traffic.payloads(rows, 5)),
        load(client, "motewatch/farm/devices", names, pause=0.04),
    ):
        kill_at_random(process, client, "links", KILLS // 2)
    exact(client, rows)


def test_kills_lose_no_outlier_and_a_repeated_one_keeps_its_id(worker, client, often):
    process = worker("outliers", env=often)
    rows = traffic.readings(8, 120 * KILLS, spikes=0.01)
    client.send("motewatch/calm/readings", *traffic.payloads(rows, 1000))
    with load(client, READINGS, traffic.payloads(rows, 1), pause=0.01):
        kill_at_random(process, client, "outliers", KILLS // 2)

    def finished(site):
        times = [(client.latest.get(f"motewatch/{site}/sensors/n{n}") or {}) for n in range(8)]
        return all(each.get("time") == rows[-1]["time"] for each in times)

    def found(site):
        return {json.dumps(each) for each in client.on(f"motewatch/{site}/outliers")}

    until(lambda: finished("calm") and finished("farm") and found("farm") == found("calm"))
    assert len(found("farm")) > 5 * KILLS


def test_kills_leave_fused_values_and_positions_as_accurate(worker, client, often):
    fusion, positions = worker("fusion", env=often), worker("positions", env=often)
    corners = {"a": (0, 0), "b": (8, 0), "c": (0, 6), "d": (8, 6)}
    client.send(
        "motewatch/farm/anchors", [{"node": n, "x": x, "y": y} for n, (x, y) in corners.items()]
    )
    noise, rows = random.Random(0), traffic.readings(5, 100 * KILLS)
    # A still node is not published with every fix, so the tag ends at a place that only the last
    # ranges tell of.
    places = [(4, 3)] * 200 * KILLS + [(2, 2)] * 100
    ranges = [
        {"src": "t", "dst": anchor, "range": noise.gauss(math.dist(place, corner), 0.1), "time": at}
        for at, place in enumerate(places, int(traffic.START))
        for anchor, corner in corners.items()
    ]
    with load(client, READINGS, rows):
        kill_at_random(fusion, client, "fusion", KILLS // 4)
    with load(client, "motewatch/farm/ranges", ranges):
        kill_at_random(positions, client, "positions", KILLS // 4)
    until(
        lambda: client.latest.get("motewatch/farm/fused/site", {}).get("time") == rows[-1]["time"]
    )
    fused = client.latest["motewatch/farm/fused/site"]["values"]["humidity"]
    assert (fused["value"], fused["nodes"]) == pytest.approx((rows[-1]["humidity"], 5), abs=0.4)

    def placed():
        position = client.latest.get("motewatch/farm/positions/t", {})
        return position.get("x"), position.get("y")

    until(lambda: placed() == pytest.approx(places[-1], abs=0.3))


def test_a_killed_gateway_serves_the_current_state_at_once(worker, client, start, mosquitto, data):
    links, rows, port = worker(), traffic.packets(4, 2, 200), free_port()
    gateway = start("gateway", "--broker", mosquitto.url, "--data", data, "--port", port)
    client.send(PACKETS, rows)
    exact(client, rows)
    links.kill()
    for _ in range(KILLS // 5):
        until(lambda: accepts(port))
        items = httpx.get(f"http://127.0.0.1:{port}/api/sites/farm/links", timeout=60).json()[
            "items"
        ]
        assert {(i["src"], i["dst"]): (i["received"], i["lost"]) for i in items} == traffic.totals(
            rows
        )
        gateway.kill()
        gateway.start()


@pytest.mark.parametrize("fault", ["cut", "freeze"])
def test_a_broken_connection_loses_nothing(worker, client, mosquitto, fault):
    rows = traffic.packets(10, 3, 1500)
    with closing(Proxy(mosquitto.port)) as proxy:
        worker(broker=f"{proxy.url}?keepalive=2")
        client.send(PACKETS, rows[:100])
        until(lambda: traffic.published(client, "farm"))
        with load(client, PACKETS, traffic.payloads(rows[100:], 5)):
            for _ in range(2):
                time.sleep(0.5)
                before = proxy.connections
                getattr(proxy, fault)()
                until(lambda before=before: proxy.connections > before)
        exact(client, rows)


def test_what_a_broker_loses_is_no_radio_loss_and_its_retained_come_back(
    worker, client, mosquitto, listen
):
    before, after = traffic.packets(10, 3, 300), traffic.packets(10, 3, 300, first=500)
    worker()
    client.send(PACKETS, before)
    exact(client, before)
    mosquitto.kill()
    (mosquitto.log.parent / "mosquitto.db").unlink(missing_ok=True)
    mosquitto.start()
    watcher = listen(mosquitto.port, "motewatch/status/#", "motewatch/farm/blind")
    watcher.wait_for("links")
    newcomer = listen(mosquitto.port, "motewatch/farm/links/#")
    exact(newcomer, before)
    watcher.send(PACKETS, after)
    first, second = traffic.totals(before), traffic.totals(after)
    heard = {link: tuple(map(sum, zip(first[link], second[link], strict=True))) for link in first}
    until(lambda: traffic.published(newcomer, "farm") == heard)
    (blind,) = until(lambda: watcher.on("motewatch/farm/blind"))
    assert blind["until"] - blind["time"] == pytest.approx(200, abs=5)


def test_what_a_default_mosquitto_drops_from_its_queue_is_no_radio_loss(
    tmp_path, start, listen, data, request
):
    broker = Mosquitto(tmp_path / "plain", shipped=False)
    request.addfinalizer(broker.kill)
    client = listen(broker.port, "motewatch/status/#", "motewatch/farm/links/#")
    process = start("worker", "links", "--broker", broker.url, "--data", data)
    frames = [
        [{"src": f"n{n}", "dst": "gw", "seq": seq, "time": traffic.START + seq} for n in range(5)]
        for seq in range(2200)
    ]
    client.wait_for("links")
    client.send(PACKETS, *frames[:100])
    until(lambda: traffic.published(client, "farm").get(("n0", "gw")) == (100, 0))
    process.stop()
    client.send(PACKETS, *frames[100:2100])
    process.start()
    until(lambda: traffic.published(client, "farm")["n0", "gw"][0] >= 1100)
    client.send(PACKETS, *frames[2100:])
    until(lambda: client.latest["motewatch/farm/links/n4/gw"]["seq"] == 2199)
    assert {lost for _, lost in traffic.published(client, "farm").values()} == {0}
    assert traffic.published(client, "farm")["n0", "gw"][0] < 2200


def test_a_full_disk_is_a_clear_refusal_and_nothing_is_lost(worker, client):
    process, rows = worker(), traffic.packets(10, 3, 3000)
    client.send(PACKETS, rows[:100])
    until(lambda: traffic.published(client, "farm"))
    resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, (2**20, 2**20))
    client.send(PACKETS, *traffic.payloads(rows[100:], 100))
    assert process.popen.wait(90) == 1
    assert process.output.startswith("motewatch: cannot use the store")
    assert process.output.count("\n") == 1
    worker()
    exact(client, rows)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("UPDATE snapshots SET bytes = zeroblob(length(bytes)) WHERE part = 3", "is damaged"),
        ("DELETE FROM snapshots WHERE part = 2", "is damaged"),
        ("PRAGMA user_version = 99", "from a newer motewatch"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_refused_and_left_as_it_is(
    worker, client, mosquitto, data, damage, complaint
):
    process, rows = worker(), traffic.packets(3, 2, 100)
    client.send(PACKETS, rows)
    exact(client, rows)
    process.stop()
    with closing(sqlite3.connect(data / "links.db")) as db, db:
        db.execute(damage)
    before = (data / "links.db").read_bytes()
    done = run("worker", "links", "--broker", mosquitto.url, "--data", data)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert complaint in done.stderr
    assert (data / "links.db").read_bytes() == before


@pytest.mark.parametrize("jump", [-400 * 86_400, 400 * 86_400])
def test_a_jump_of_the_machines_clock_changes_no_count(worker, client, tmp_path, jump):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time\nreal = time.time\n"
        f"time.time = lambda: real() + {jump} * os.path.exists({str(tmp_path / 'jump')!r})\n"
    )
    worker(env={**os.environ, "PYTHONPATH": str(tmp_path)})
    first, second = (traffic.packets(4, 2, 200, first=at, timed=False) for at in (0, 200))
    client.send(PACKETS, *first)
    exact(client, first)
    (tmp_path / "jump").touch()
    client.send(PACKETS, *second)
    exact(client, first + second)
    until(lambda: abs(client.latest["motewatch/status/links"]["time"] - time.time() - jump) < 99)


def test_a_second_instance_on_the_same_folder_is_refused(worker, client, mosquitto, data):
    worker()
    done = run("worker", "links", "--broker", mosquitto.url, "--data", data)
    assert done.stderr == f"motewatch: another `links` is using {data}: stop it, or use --data\n"
    client.send(PACKETS, rows := traffic.packets(2, 2, 50))
    exact(client, rows)


def test_a_backup_taken_under_load_carries_on_to_exact_counts(worker, client, data, tmp_path):
    process, rows = worker(), traffic.packets(10, 3, 1500)
    messages = traffic.payloads(rows, 5)
    with load(client, PACKETS, messages):
        until(lambda: traffic.published(client, "farm"))
        assert run("backup", tmp_path / "copy", "--data", data).returncode == 0
    exact(client, rows)
    process.stop()
    assert "not empty" in run("backup", tmp_path / "copy", "--data", data).stderr
    client.latest.clear()
    worker(folder=tmp_path / "copy")
    until(lambda: len(traffic.published(client, "farm")) == 30)
    restored = sum(received for received, _ in traffic.published(client, "farm").values())
    assert restored % 5 == 0 or restored == len(rows)
    assert restored > 0
    client.send(PACKETS, *messages[restored // 5 :])
    exact(client, rows)


def test_a_backlog_shows_as_lag_and_a_small_site_is_served_during_it(worker, client):
    process, rows = worker(), traffic.packets(20, 3, 2000)
    process.stop()
    client.send(PACKETS, *rows[:100])
    client.send("motewatch/small/packets", {"src": "a", "dst": "b", "seq": 1})
    client.send(PACKETS, *rows[100:])
    client.messages.clear()
    process.start()
    until(lambda: "motewatch/small/links/a/b" in client.latest, every=0.002)
    # A status comes once a second, and a fast machine would be through the backlog by then.
    process.popen.send_signal(signal.SIGSTOP)
    time.sleep(1.1)
    process.popen.send_signal(signal.SIGCONT)
    exact(client, rows)
    topics = [topic for topic, _ in client.messages]
    first_small = topics.index("motewatch/small/links/a/b")
    assert any(topic.startswith("motewatch/farm/links") for topic in topics[first_small:])
    assert max(status["lag"] or 0 for status in client.on("motewatch/status/links")) > 0
    until(lambda: client.latest["motewatch/status/links"]["lag"] == 0)
