import csv
import json
import random
import shlex
import signal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.messages.topics import Topics
from motewatch_services.bridge.journal import Arrival
from motewatch_services.doctor.counters import advise
from motewatch_services.doctor.findings import find
from motewatch_services.doctor.recording import line
from motewatch_services.settings import load
from motewatch_services.settings.adapters import AdapterSettings
from motewatch_services.sources import registry
from tests.bridge.rig import UP, uplink
from tests.brokers.guarded import ENCODED, PASSWORD, TELLTALE
from tests.sources.test_meshtastic import WEATHER, envelope
from tests.sources.traffic import GOOD, T0, raw
from tests.support.processes import run, until


def listening(process):
    until(lambda: "Listening" in process.output or process.popen.poll())
    assert process.popen.poll() is None, process.output
    return process


def report(process):
    """What it says once its listening time is up."""
    assert process.popen.wait(120) == 0, process.output
    return process.output


def findings(*messages):
    arrivals = [
        Arrival(topic, raw(body), False, 1e9 + n) for n, (topic, body) in enumerate(messages)
    ]
    return find(arrivals, registry.every(AdapterSettings()), Topics())


def test_doctor_names_sources_rejections_and_a_command_that_logs_in(
    guarded, listen, start, monkeypatch
):
    network = listen(guarded.port)
    doctor = listening(start("doctor", "--broker", guarded.at("mqtts"), "--seconds", 3))
    for message in uplink(1), (UP, b"\x0a\xff"), GOOD["zigbee2mqtt"][0], ("lab\u202e/x", b"1"):
        network.send(*message)
    said = report(doctor)
    assert "chirpstack: 2 messages, with 1 packet" in said and "1 link: PRR" in said
    assert "LQI only. No frame counter, so no PRR" in said
    assert "1 × not JSON: if it is protobuf" in said and "1 message on lab?/" in said
    assert TELLTALE not in said

    words = shlex.split(said.splitlines()[-1])
    assert words[:2] == ["motewatch", "run"] and set(words[2::2]) == {"--source"}
    monkeypatch.setenv("MQTT_PASSWORD", PASSWORD)
    advised, given = load(bridge={"sources": words[3::2]}), load(broker=guarded.at("mqtts"))
    feeds = [(feed.kind, feed.address) for feed in advised.bridge.feeds(advised.address)]
    assert feeds == [("chirpstack", given.address), ("zigbee2mqtt", given.address)]


def test_doctor_makes_do_with_the_subscriptions_that_it_is_allowed(picky, listen, start):
    network = listen(picky.port, "application/none")
    doctor = listening(start("doctor", "--broker", picky.url, "--seconds", 2))
    network.send(*uplink(1))
    said = report(doctor)
    assert "refused the subscription to #" in said
    assert said.endswith(f"motewatch run --source chirpstack={picky.url}\n")


def test_doctor_keeps_native_traffic_on_its_broker_and_advises_its_counter(
    mosquitto, listen, start
):
    network = listen(mosquitto.port)
    doctor = listening(start("doctor", "--broker", mosquitto.url, "--seconds", 2))
    network.send("motewatch/mesh/packets", [*unicast(own_counters=True), {"src": "a"}])
    said = report(doctor)
    assert 'sites."mesh".links.counter = "link"' in said and "dst" in said
    assert said.endswith(f"motewatch run --broker {mosquitto.url}\n")


@pytest.mark.parametrize(
    ("given", "heard", "advice"),
    [
        ("", [uplink(1)], "--broker-port {next} --source chirpstack={url}"),
        ("--broker {url}", [uplink(1)], "--broker-port {next} --source chirpstack={url}"),
        ("--source chirpstack={url}", [], "--broker-port {next} --source chirpstack={url}"),
        ("", [("motewatch/a/packets", {"src": "a", "dst": "b"})], "--broker {url}"),
        (
            "",
            [uplink(1), ("motewatch/status/links", {})],
            "--broker-port {port} --source chirpstack",
        ),
    ],
)
def test_doctor_never_sends_the_private_broker_to_another_s_port(
    mosquitto, listen, given, heard, advice
):
    for message in heard:
        listen(mosquitto.port).send(*message, retain=True)
    names = {"url": mosquitto.url, "port": mosquitto.port, "next": mosquitto.port + 1}
    words = given.format(**names).split()
    done = run("doctor", *words, "--broker-port", mosquitto.port, "--seconds", 1)
    assert done.stdout.endswith(f"motewatch run {advice.format(**names)}\n"), done.stderr


def test_doctor_explains_silence_and_a_refused_login(guarded):
    silent = run("doctor", "--source", f"tts={guarded.at('ws')}", "--seconds", 0)
    assert "Nothing to estimate from" in silent.stdout and TELLTALE not in silent.stdout
    refused = run("doctor", "--broker", guarded.at("mqtt", f"nobody:{ENCODED}"))
    assert refused.returncode == 1 and "refused the login" in refused.stderr


def test_a_moved_base_topic_is_noticed():
    moved = findings((f"eu/{UP}", {}), ("z2m/bridge/devices", []), ("other/thing", 1))
    assert moved.bases == {"chirpstack": "eu/application", "zigbee2mqtt": "z2m"}
    assert findings(("valley/2/e/LongFast/!000000aa", b"\xff")).bases == {"meshtastic": "valley"}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from([UP, "zigbee2mqtt/a", "motewatch/a/packets", "motewatch//scans"]), st.binary()
)
def test_rubbish_costs_doctor_none_of_the_good_messages(topic, payload):
    first, *_ = findings(uplink(1), (topic, payload), uplink(2)).networks
    assert first.rows["packets"]["seq"].to_list() == [1, 2]


def unicast(own_counters):
    return [
        {"src": "a", "dst": "xy"[n % 2], "seq": n // 2 if own_counters else n, "time": 1e9 + n}
        for n in range(40)
    ]


def broadcast(seq):
    return [
        {"src": "a", "dst": dst, "seq": seq[n], "time": 1e9 + n + delay}
        for n in range(40)
        for dst, delay in (("x", 0), ("y", 0.01))
        if dst == "x" or n % 3
    ]


@pytest.mark.parametrize(
    ("rows", "counter"),
    [
        (broadcast(range(40)), "sender"),
        (broadcast([(240 + n) % 256 for n in range(40)]), "sender"),
        (broadcast(random.Random(1).sample(range(256), 40)), "none"),
        (broadcast([7] * 40), "none"),
        (unicast(own_counters=True), "link"),
        (unicast(own_counters=False), "none"),
        (unicast(own_counters=True)[::2], "sender"),
        (broadcast(range(40))[:4], None),
    ],
)
def test_the_counter_setting_is_told_from_the_frames(rows, counter):
    assert advise(pl.DataFrame(rows)).counter == counter


def test_a_recording_is_what_analyze_reads(guarded, listen, start, tmp_path):
    network, file = listen(guarded.port), tmp_path / "traffic.jsonl"
    recorder = listening(start("record", file, "--source", f"chirpstack={guarded.at('wss')}"))
    network.send("unrelated", 1)
    network.send(UP, *(uplink(count)[1] for count in (0, 1, 3)), b"\xff\n")
    until(lambda: file.read_text().count("\n") == 4)
    assert recorder.stop(signal.SIGINT) == 0 and "Saved 4 messages" in recorder.output
    assert file.stat().st_mode & 0o077 == 0
    done = run("analyze", "links", file, "--source", "chirpstack", "-o", tmp_path / "links.csv")
    assert done.returncode == 0, done.stderr
    *_, last = csv.DictReader((tmp_path / "links.csv").read_text().splitlines())
    assert (last["received"], last["lost"]) == ("3", "1")


def test_a_recording_keeps_a_payload_that_is_not_text(tmp_path):
    topic, protobuf = envelope(*WEATHER)
    (file := tmp_path / "mesh.jsonl").write_bytes(line(Arrival(topic, protobuf, False, T0)))
    done = run("analyze", "outliers", file, "--source", "meshtastic")
    assert "7.3" in done.stdout, done.stderr


def test_record_stops_at_a_count_marks_retained_messages_and_keeps_the_file(
    mosquitto, listen, tmp_path
):
    (file := tmp_path / "traffic.jsonl").write_text("{}\n")
    for topic in "lab/a", "lab/b":
        listen(mosquitto.port).send(topic, b"online", retain=True)
    done = run("record", file, "--broker", mosquitto.url, "--topic", "lab/+", "--count", 1)
    assert done.returncode == 0, done.stderr
    old, new = map(json.loads, file.read_text().splitlines())
    assert old == {} and (new["payload"], new["retained"]) == ("online", True)
    bad = run("record", file, "--broker", mosquitto.url, "--topic", "lab/#/a")
    assert bad.returncode == 1 and "no topic filter" in bad.stderr
