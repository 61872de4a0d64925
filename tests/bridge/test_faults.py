import json
import os
import random
import signal
import threading
import time
from collections import Counter
from types import SimpleNamespace

import psutil
import pytest

from motewatch_services.runtime.mqtt import Connection
from motewatch_services.settings.address import Address
from tests.bridge.rig import UP, Rig, uplink
from tests.support.processes import accepts, free_port, until

KILLS = int(os.environ.get("BRIDGE_KILLS", 2))
WALLET = "espresense/devices/wallet/hall"


@pytest.fixture
def fallback(start, tmp_path):
    port = free_port()
    amqtt = os.environ | {"MOTEWATCH_BROKER_PROGRAM": "amqtt"}
    start("broker", "--broker-port", port, "--data", tmp_path, env=amqtt)
    until(lambda: accepts(port))
    return SimpleNamespace(port=port, url=f"mqtt://127.0.0.1:{port}")


def kill_under_load(rig, bridge, network, message):
    """Send `message(n)` for n = 0, 1, … while the bridge is killed; return how many were sent."""
    done, chance, sent = threading.Event(), random.Random(7), [0]

    def send():
        while not done.wait(0.002):
            network.send(*message(sent[0]))
            sent[0] += 1

    (sender := threading.Thread(target=send)).start()
    try:
        for _ in range(KILLS):
            aways = len(rig.heard.on("motewatch/site/away"))
            time.sleep(chance.uniform(0, 0.15))
            bridge.kill()
            bridge.start()
            until(lambda n=aways: len(rig.heard.on("motewatch/site/away")) > n, every=0.002)
    finally:
        done.set()
        sender.join()
    return sent[0]


@pytest.mark.parametrize("upstream", ["theirs", "fallback"])
def test_kills_lose_and_double_nothing_of_a_source_without_times(
    request, upstream, listen, start, tmp_path
):
    if upstream == "fallback":
        broker = request.getfixturevalue("fallback")
        rig = Rig(broker, listen, start, tmp_path / "data")
        rig.flags = "--broker-port", broker.port, "--data", tmp_path / "data"
        source = "espresense@site"
    else:
        rig, broker = request.getfixturevalue("rig"), request.getfixturevalue("theirs")
        source = f"espresense@site={broker.url}"
    bridge, network = rig.bridge(source), listen(broker.port)
    # Few distinct payloads: the same bytes again are a new message, not a redelivery.
    levels = random.Random(3).choices(range(2, 6), k=10**5)
    sent = kill_under_load(rig, bridge, network, lambda n: (WALLET, {"distance": levels[n]}))
    network.send(WALLET, {"distance": 1})
    until(lambda: any(row["range"] == 1 for row in rig.rows("site", "ranges")))
    distinct = sorted({(row["time"], row["range"]) for row in rig.rows("site", "ranges")})
    assert [level for _, level in distinct] == [*levels[:sent], 1]


def test_kills_leave_frames_and_readings_exact(rig, theirs, listen):
    rig.worker("links")
    bridge, network = rig.bridge(f"chirpstack@site={theirs.url}"), listen(theirs.port)
    sent = kill_under_load(rig, bridge, network, lambda n: uplink(2 * n, object={"n": n}))
    until(lambda: rig.totals("motewatch/site/links/00ab00000000c0de/g1") == (sent, sent - 1))
    until(lambda: any(row["n"] == sent - 1 for row in rig.rows("site", "readings")))
    distinct = {(row["time"], row["n"]) for row in rig.rows("site", "readings")}
    assert Counter(n for _, n in distinct) == Counter(range(sent))


def test_a_message_that_our_broker_never_confirmed_survives_a_kill(rig, theirs, listen, tmp_path):
    bridge, network = rig.bridge(f"espresense={theirs.url}"), listen(theirs.port)
    until(lambda: rig.heard.on("motewatch/espresense/away"))
    rig.broker.popen.send_signal(signal.SIGSTOP)
    network.send("espresense/devices/wallet/hall", {"distance": 2})
    until(lambda: b"wallet" in (tmp_path / "data" / "bridge.db-wal").read_bytes())
    bridge.kill()
    killed = time.time()
    rig.broker.kill()
    rig.broker.start()
    heard = listen(rig.broker.port, "motewatch/espresense/ranges/#")
    bridge.start()
    network.send("espresense/devices/wallet/hall", {"distance": 3})
    until(lambda: sum(map(len, heard.on(""))) >= 2)
    first, second = (row for rows in heard.on("") for row in rows)
    assert (first["range"], second["range"]) == (2, 3) and first["time"] < killed


@pytest.mark.parametrize("how", ["frozen", "gone"])
def test_the_backlog_waits_upstream_while_our_broker_takes_nothing(rig, theirs, listen, how):
    bridge, network = rig.bridge(f"chirpstack={theirs.url}"), listen(theirs.port)
    session = Address.parse(rig.broker.url), {"motewatch/+/packets/#": 1}, "subscriber"
    with Connection(*session):
        pass
    network.send(*uplink(0))
    until(lambda: rig.rows("chirpstack", "packets"))
    memory = psutil.Process(bridge.popen.pid).memory_info
    before = memory().rss
    if how == "gone":
        rig.broker.stop()
    else:
        rig.broker.popen.send_signal(signal.SIGSTOP)
    try:
        padding = "x" * 50_000
        network.send(UP, *(uplink(count, data=padding)[1] for count in range(1, 2001)))  # 100 MB
        grown = memory().rss - before
    finally:
        if how == "gone":
            rig.broker.start()
        else:
            rig.broker.popen.send_signal(signal.SIGCONT)
    assert grown < 40e6
    counts = set()
    with Connection(*session) as broker:
        while len(counts) < 2001:
            for delivery in until(lambda: broker.receive(0.1)):
                counts |= {row["seq"] for row in json.loads(delivery.payload)}
            broker.acknowledge()
    assert counts == set(range(2001))
