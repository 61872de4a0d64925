import json
import os
import signal
import time

import httpx
import pytest

from motewatch.errors import Refusal
from motewatch.messages.topics import Topics
from motewatch_services.bridge.journal import Arrival
from motewatch_services.bridge.translator import Translator
from motewatch_services.settings import load
from motewatch_services.sources.chirpstack import ChirpStack
from tests.bridge.rig import UP, Rig, uplink
from tests.brokers.guarded import ENCODED, PASSWORD, TELLTALE
from tests.sources.traffic import GOOD, T0, chirpstack, raw
from tests.support.processes import Mosquitto, accepts, free_port, run, until

JSON_SOURCE = """
[adapters]
base = { chirpstack = "eu/application" }
[adapters.json]
topic = "#"
readings = { node = "id", "*" = "data" }
"""


def test_a_guarded_network_gives_links_and_no_password(rig, guarded, listen, tmp_path):
    network = listen(guarded.port, "#")
    rig.worker("links")
    url = guarded.at("wss", f"reader:{ENCODED}", version="5")
    bridge = rig.bridge(f"chirpstack={url}")
    frames = [uplink(count)[1] for count in (0, 1, 4, 4, 5)]
    rejoin = chirpstack("join", time=T0 + 55)
    network.send(UP, *frames[:2], b"\x0a\x24\xff protobuf", *frames[2:])
    network.send(*rejoin)
    network.send(*chirpstack(time=T0 + 60, devAddr="bb"))

    until(lambda: rig.totals() == (5, 2))
    (rejected,) = rig.heard.on("motewatch/chirpstack/rejected")
    assert rejected["topic"] == UP and "protobuf" in rejected["reason"]
    until(lambda: (rig.status()["messages"], rig.status()["rejected"]) == (8, 1))
    assert bridge.stop() == 0
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").glob("bridge*"))
    assert TELLTALE not in f"{bridge.output} {rig.heard.messages} {stored}"


def test_each_source_fills_its_own_site_and_nothing_goes_upstream(rig, theirs, listen):
    network = listen(theirs.port, "#")
    kinds = [kind for kind in GOOD if kind not in ("json", "tts")]
    bridge = rig.bridge(*(f"{kind}={theirs.url}" for kind in kinds), "tts@bay")
    sent = [message for kind in kinds for message in GOOD[kind]]
    for topic, payload in sent:
        network.send(topic, raw(payload))
    rig.heard.send(*GOOD["tts"][0])
    until(lambda: all(rig.rows(site, "readings") for site in (*kinds, "bay")))
    assert bridge.stop() == 0
    network.send("end", 1)
    until(lambda: "end" in network.latest)
    assert [topic for topic, _ in network.messages[:-1]] == [topic for topic, _ in sent]


def test_other_prefixes_and_a_filter_that_covers_our_own_topics(mosquitto, listen, start, tmp_path):
    (config := tmp_path / "m.toml").write_text(f'prefix = "lab/watch"\n{JSON_SOURCE}')
    rig = Rig(mosquitto, listen, start, tmp_path / "data", "lab/watch")
    rig.bridge("json", "chirpstack", env=os.environ | {"MOTEWATCH_CONFIG": str(config)})
    rig.heard.send("any/where", {"id": "n1", "data": {"t": 4}})
    until(lambda: rig.rows("json", "readings"))
    rig.heard.send(f"eu/{UP}", uplink(3)[1])
    until(lambda: rig.rows("chirpstack", "packets") and rig.status()["messages"] >= 3)
    assert [row["t"] for row in rig.rows("json", "readings")] == [4]
    rejected = until(lambda: rig.heard.on("lab/watch/json/rejected"))
    assert [one["topic"] for one in rejected] == [f"eu/{UP}"]


def test_a_retained_message_is_no_new_reading(rig):
    rig.heard.send("zigbee2mqtt/attic", {"temperature": 1}, retain=True)
    rig.bridge("zigbee2mqtt")
    rig.heard.send("zigbee2mqtt/attic", {"temperature": 2})
    assert until(lambda: rig.rows("zigbee2mqtt", "readings"))[0]["temperature"] == 2


def test_rejections_are_all_counted_but_few_are_published_and_none_with_an_identity_key(rig):
    rig.bridge("espresense")
    key = "5f" * 16
    rig.heard.send(f"espresense/devices/irk:{key}/hall", *[f'{{"irk":"{key}",'.encode()] * 200)
    until(lambda: rig.status()["rejected"] == 200)
    assert 1 <= len(until(lambda: rig.heard.on("motewatch/espresense/rejected"))) <= 120
    assert key not in json.dumps(rig.heard.messages)


def test_a_network_of_which_nothing_can_be_read_shows_why_in_rest(rig, start):
    start("gateway", *rig.flags, "--port", port := free_port())
    bridge = rig.bridge("chirpstack")
    rig.heard.send(UP, b"\x0a\x24\xff protobuf", b"{")
    until(lambda: len(rig.heard.on("motewatch/chirpstack/rejected")) == 2 and accepts(port))
    bridge.kill()
    del rig.heard.latest["motewatch/status/bridge"]
    rig.bridge("chirpstack")
    sites = f"http://127.0.0.1:{port}/api/sites"
    assert [each["site"] for each in httpx.get(sites).json()["items"]] == ["chirpstack"]
    listed = httpx.get(f"{sites}/chirpstack/rejected", params={"sort": "time"}).json()["items"]
    assert listed == rig.heard.on("motewatch/chirpstack/rejected")[:2]
    assert "protobuf" in listed[0]["reason"]


def test_a_broker_that_is_down_holds_up_no_other_source_and_is_tried_again(rig, theirs, listen):
    theirs.stop()
    bridge = rig.bridge(f"chirpstack={theirs.url}", "espresense")
    rig.heard.send(*GOOD["espresense"][0])
    until(lambda: rig.rows("espresense", "ranges"))
    assert f"chirpstack: cannot reach the broker at {theirs.url}" in bridge.output
    theirs.start()
    until(lambda: "chirpstack: reading" in bridge.output)
    listen(theirs.port).send(*uplink(1))
    until(lambda: rig.rows("chirpstack", "packets"))


def test_refusals_end_the_bridge_with_one_line(rig, guarded, picky):
    wrong = guarded.at("mqtts", f"reader:{ENCODED}x")
    for source, cause in (
        (f"tts={wrong}", "refused the login"),
        (f"tts={picky.url}", "refused the subscription to v3/"),
    ):
        ended = run("worker", "bridge", *rig.flags, "--source", source)
        assert ended.returncode == 1 and ended.stderr.count("\n") == 1
        assert cause in ended.stderr and TELLTALE not in ended.stderr


def test_the_bridge_stops_if_our_broker_says_that_it_throws_its_messages_away(guarded, tmp_path):
    ours = guarded.at("mqtt", f"reader:{ENCODED}", version="5")
    ended = run("worker", "bridge", "--broker", ours, "--data", tmp_path, "--source", "chirpstack")
    assert ended.returncode == 1 and "refused a message of ours" in ended.stderr


def test_a_row_too_large_for_a_payload_is_rejected_and_its_neighbours_pass():
    swollen = uplink(2, object={f"value{n:020}": 1 for n in range(50)})
    arrivals = [Arrival(UP, raw(body), False, T0) for _, body in (uplink(1), swollen, uplink(3))]
    translator = Translator(ChirpStack(), Topics(), "s")
    translator.payload_bytes = 1000
    sent = {topic: json.loads(payload) for topic, payload in translator.translate(arrivals)}
    assert "at most 1,000" in sent["motewatch/s/rejected"]["reason"]
    assert [row["seq"] for row in sent["motewatch/s/packets"]] == [1, 3]


@pytest.mark.parametrize(
    ("limit", "options"),
    [(131_072, ""), (131_072, "?version=5"), (4096, "?version=5"), (4096, "?max_packet_size=4096")],
)
def test_a_burst_is_cut_to_fit_our_brokers_largest_packet(
    theirs, listen, start, tmp_path, request, limit, options
):
    ours = Mosquitto(tmp_path / "small", f"max_packet_size {limit}")
    request.addfinalizer(ours.kill)
    ours.url += options
    rig = Rig(ours, listen, start, tmp_path / "data")
    bridge = rig.bridge(f"chirpstack={theirs.url}")
    heard = [{"gatewayId": f"{n:016x}", "rssi": -80, "snr": 7} for n in (1, 2, 3)]
    bridge.popen.send_signal(signal.SIGSTOP)
    listen(theirs.port).send(UP, *(uplink(count, rxInfo=heard)[1] for count in range(600)))
    bridge.popen.send_signal(signal.SIGCONT)
    until(lambda: len(rig.rows("chirpstack", "packets")) == 1800)
    assert "trying again" not in bridge.output


def test_a_slow_bridge_that_missed_nothing_does_not_say_that_it_was_away(rig, theirs, listen):
    rig.bridge(f"chirpstack={theirs.url}")
    until(lambda: rig.heard.on("motewatch/chirpstack/away"))
    rig.broker.popen.send_signal(signal.SIGSTOP)
    listen(theirs.port).send(UP, *(uplink(count)[1] for count in range(3000)))
    time.sleep(2.5)
    rig.broker.popen.send_signal(signal.SIGCONT)
    until(lambda: {row["seq"] for row in rig.rows("chirpstack", "packets")} == set(range(3000)))
    assert [notice["exact"] for notice in rig.heard.on("motewatch/chirpstack/away")] == [True]


def test_time_that_the_bridge_was_away_is_not_radio_loss(rig, tmp_path, listen):
    forgetful = Mosquitto(tmp_path / "forgetful", shipped=False)
    try:
        rig.worker("links")
        bridge = rig.bridge(f"chirpstack={forgetful.url}")
        network = listen(forgetful.port)
        network.send(UP, *(uplink(count)[1] for count in range(100) if count != 50))
        until(lambda: rig.totals() == (99, 1))
        bridge.stop()
        for count in range(100, 160):  # at QoS 0, which no session keeps
            network.client.publish(UP, raw(uplink(count)[1]), 0)
        network.send("sync", 1)
        bridge.start()
        until(lambda: bridge.output.count("chirpstack: reading") == 2)
        network.send(UP, *(uplink(count)[1] for count in range(160, 200)))
        until(lambda: rig.totals()[0] == 139)
        assert rig.totals() == (139, 1)
        assert until(lambda: rig.heard.on("motewatch/chirpstack/blind"))
    finally:
        forgetful.kill()


@pytest.mark.parametrize(
    "sources",
    [
        [f"chirpstak=mqtt://ann:{PASSWORD}@host"],
        [f"ann:{TELLTALE}@host"],
        f"tts@ann:{TELLTALE}@host",
        [f"tts=ann:{PASSWORD}@host"],
        ["tts@status"],
    ],
)
def test_a_mistyped_source_is_refused_without_being_quoted(sources):
    with pytest.raises(Refusal) as caught:
        settings = load(bridge={"sources": sources})
        settings.bridge.feeds(settings.address)
    assert TELLTALE not in str(caught.value)


def test_a_site_is_the_source_s_own_or_the_common_one_or_its_kind():
    sources = ["tts@bay=mqtt://a:b@host", "chirpstack", "chirpstack"]
    for site, expected in (None, ["bay", "chirpstack"]), ("farm", ["bay", "farm"]):
        settings = load(broker_port=free_port(), bridge={"sources": sources, "site": site})
        feeds = settings.bridge.feeds(settings.address)
        assert [feed.site for feed in feeds] == expected
        assert [feed.address.private for feed in feeds] == [False, True]
