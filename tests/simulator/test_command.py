"""`motewatch simulate`, as a process: to files, and to a real broker."""

import signal
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from motewatch_services.files.dialect import Dialect
from motewatch_services.files.reader import Reader
from motewatch_services.simulation.scenarios import load
from motewatch_simulator.simulator import Simulator
from tests.support.processes import free_port, run, until


def rows(listener, topic):
    return [row for array in listener.on(topic) for row in array]


def test_files_read_back_as_the_simulated_inputs(tmp_path):
    done = run("simulate", "--seed", 3, "--duration", 100, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    frames = Simulator(load("office"), 3).advance(100)
    assert len(done.stdout.splitlines()) == len(frames) == 13
    for kind, frame in frames.items():
        path = tmp_path / "out" / f"{kind}.csv"
        if kind.startswith("truth/"):
            assert pl.read_csv(path).shape == frame.shape
        else:
            read = pl.concat(Reader(path, kind, Dialect()).frames())
            assert_frame_equal(read.drop("row"), frame.drop("row"))


@pytest.mark.parametrize(
    ("scenario", "output", "packets"),
    [
        ("town", "town.jsonl", "town.jsonl"),
        ("town", ".", "packets.csv"),
        ("home", "a.jsonl", "a.jsonl"),
    ],
)
def test_a_deployments_files_hold_all_of_its_links(tmp_path, scenario, output, packets):
    assert run("simulate", scenario, "--duration", 7200, "-o", tmp_path / output).returncode == 0
    source = ["--source", "chirpstack" if scenario == "town" else "zigbee2mqtt"] * (output != ".")
    done = run("analyze", "links", tmp_path / packets, *source)
    assert done.returncode == 0, done.stderr
    found = pl.read_csv(done.stdout.encode(), infer_schema=False)
    sent = Simulator(load(scenario)).advance(7200)["packets"]
    assert set(found["src", "dst"].rows()) == set(sent["src", "dst"].rows())


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--duration", "0"], "--duration must be"),
        (["--speed", "nan"], "--speed must be"),
        (["--seed", "-1"], "seed: must not be negative"),
        (["--site", "status"], "not a site name"),
        (["-o", __file__], "cannot write to"),
        (["-o", "office.jsonl"], "imitates no real network"),
        (["-o", "out", "--past"], "are for publishing"),
        ([], "cannot reach the broker"),
    ],
)
def test_a_mistake_gets_one_line(words, reason):
    done = run("simulate", "--broker", f"mqtt://127.0.0.1:{free_port()}", *words)
    assert done.returncode == 1
    assert reason in done.stderr
    assert done.stderr.count("\n") == 1


def test_a_timed_run_publishes_every_row_and_leaves_its_truth_retained(mosquitto, listen):
    listener, began = listen(mosquitto.port, "motewatch/a%2Fb/packets"), time.time()
    words = "--site", "a/b", "--duration", 60, "--speed", 0, "--broker", mosquitto.url
    done = run("simulate", "office", *words)
    assert done.returncode == 0, done.stderr

    frames = Simulator(load("office")).advance(60)
    until(lambda: len(rows(listener, "motewatch")) >= len(frames["packets"]))
    packets, fields = pl.DataFrame(rows(listener, "motewatch")), ["src", "dst", "seq", "rssi"]
    assert_frame_equal(packets[fields], frames["packets"][fields])
    assert began <= packets["time"][0] <= time.time()

    late = listen(mosquitto.port, "motewatch/a%2Fb/truth/#", "motewatch/status/#")
    late.wait_for("simulator", "offline")
    links = frames["truth/links"].unique(["src", "dst"], keep="last")
    until(lambda: len(late.on("motewatch/a%2Fb/truth/links")) == len(links))
    for src, dst, prr in links.select("src", "dst", "prr").rows():
        assert late.latest[f"motewatch/a%2Fb/truth/links/{src}/{dst}"]["prr"] == prr
    assert late.latest["motewatch/a%2Fb/truth/world"]["width"] == 48


def test_controls_are_obeyed_or_refused_with_a_reason(mosquitto, listen, start):
    topics = "motewatch/office/truth/nodes/#", "motewatch/office/rejected", "motewatch/status/#"
    listener, control = listen(mosquitto.port, *topics), "motewatch/office/control"
    listener.send(control, {"action": "stop", "node": "sink"}, retain=True)
    process = start("simulate", "--broker", mosquitto.url)
    listener.wait_for("simulator")

    move = {"action": "move", "node": "n01", "x": 7, "y": 8}
    listener.send(control, b"\xff", [{"action": "stop", "node": "nobody"}, move])
    until(lambda: listener.latest.get("motewatch/office/truth/nodes/n01", {}).get("x") == 7)
    until(lambda: listener.latest["motewatch/status/simulator"]["rejected"] == 3)
    retained, garbled, unknown = listener.on("motewatch/office/rejected")
    assert "retained" in retained["reason"]
    assert (garbled["topic"], garbled["reason"][:8]) == (control, "not JSON")
    assert unknown["reason"] == "row 1: node: the scenario has none named 'nobody'"
    assert not listener.latest["motewatch/office/truth/nodes/sink"]["stopped"]

    assert process.stop(signal.SIGINT) == 0
    listener.wait_for("simulator", "offline")


def test_it_carries_on_after_the_broker_is_killed(mosquitto, listen, start):
    process = start("simulate", "--broker", mosquitto.url)
    listen(mosquitto.port, "motewatch/status/#").wait_for("simulator")
    mosquitto.kill()
    mosquitto.start()

    listener = listen(mosquitto.port, "motewatch/#")
    listener.wait_for("simulator")
    until(lambda: listener.on("motewatch/office/truth/nodes/sink"))
    until(lambda: listener.on("motewatch/office/packets"))
    until(
        lambda: listener.on("motewatch/office/anchors") and listener.on("motewatch/office/survey")
    )
    listener.send("motewatch/office/control", {"action": "stop", "node": "sink"})
    until(lambda: listener.latest["motewatch/office/truth/nodes/sink"]["stopped"])
    assert process.stop() == 0


def test_the_past_comes_first_and_ends_at_the_present(mosquitto, listen):
    listener, began = listen(mosquitto.port, "motewatch/farm/packets"), time.time()
    done = run("simulate", "farm", "--past", "--duration", 0.1, "--broker", mosquitto.url)
    assert done.returncode == 0, done.stderr
    until(lambda: rows(listener, "motewatch")[-1]["time"] > began - 60)
    times = [row["time"] for row in rows(listener, "motewatch")]
    assert times[0] == pytest.approx(began - 2 * 86_400, abs=60)
    assert times == sorted(times) and times[-1] <= time.time()


def test_it_waits_for_a_worker_that_lags(mosquitto, listen, start):
    listener = listen(mosquitto.port, "motewatch/town/packets")
    status = {"service": "links", "state": "online", "lag": 5}
    listener.send("motewatch/status/links", status, retain=True)
    start("simulate", "town", "--past", "--broker", mosquitto.url)

    def settled():
        before = len(listener.on("motewatch"))
        time.sleep(2)
        return len(listener.on("motewatch")) == before > 0

    until(settled)
    held = listener.on("motewatch")[-1][-1]["time"]
    assert held < time.time() - 20 * 86_400
    listener.send("motewatch/status/links", status | {"lag": 0})
    until(lambda: listener.on("motewatch")[-1][-1]["time"] > held + 86_400)


def test_the_networks_own_messages_are_published_on_request(mosquitto, listen):
    listener = listen(mosquitto.port, "application/#", "motewatch/town/packets")
    words = "--format", "network", "--duration", 600, "--speed", 0, "--broker", mosquitto.url
    done = run("simulate", "town", *words)
    assert done.returncode == 0, done.stderr
    until(lambda: len(listener.on("application")) > 50)
    assert listener.on("application")[0]["deviceInfo"]["tenantName"] == "Town"
    assert not listener.on("motewatch")


def test_an_anchor_that_the_user_removed_is_not_put_back(mosquitto, listen, start):
    topic = "motewatch/office/anchors"
    listener = listen(mosquitto.port, topic, "motewatch/office/survey")
    start("simulate", "--broker", mosquitto.url)
    until(lambda: listener.on(topic))
    other = next(row["node"] for row in listener.on(topic)[0] if row["node"] != "sink")
    listener.send(topic, [{"node": "sink", "remove": True}])
    listener.send("motewatch/office/control", {"action": "move", "node": other, "x": 1, "y": 2})
    surveyed = len(Simulator(load("office")).references()["survey"].unique("row"))
    until(lambda: len(rows(listener, "motewatch/office/survey")) >= 2 * surveyed)
    assert [[row["node"] for row in array] for array in listener.on(topic)[1:]] == [
        ["sink"],
        [other],
    ]
