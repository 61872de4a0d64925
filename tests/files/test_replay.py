"""`motewatch replay`, through a real broker."""

import json
import os
import subprocess
import threading
import time

import numpy as np
import pytest

from motewatch.messages.topics import Topics
from motewatch_services.files.contents import Files
from motewatch_services.replay import publishing
from motewatch_services.replay.timeline import Timeline
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.settings import load
from motewatch_services.workers import backlog
from tests.sources.traffic import chirpstack
from tests.support.processes import free_port, run, until


@pytest.fixture
def heard(mosquitto, listen):
    return listen(mosquitto.port, "motewatch/#")


def rows(listener, topic):
    return [row for body in listener.on(f"motewatch/{topic}") for row in body]


def test_a_table_arrives_whole_and_in_order_at_a_site_named_after_it(mosquitto, heard, tmp_path):
    (path := tmp_path / "barn.csv").write_text(
        "src,dst,seq\n" + "".join(f"01,g,{n}\n" for n in range(3000)) + "01,g,x"
    )
    done = run("replay", path, "--broker", mosquitto.url)
    assert "Published 3,000 rows to motewatch/barn/packets" in done.stderr
    assert "line 3002: seq" in done.stderr
    until(lambda: len(rows(heard, "barn/packets")) == 3000)
    assert [(row["src"], row["seq"]) for row in rows(heard, "barn")] == [
        ("01", n) for n in range(3000)
    ]


def test_a_join_stays_between_its_frames(mosquitto, heard, tmp_path):
    traffic = [chirpstack(fCnt=7, object={"t": 1}), chirpstack("join", 5), chirpstack(at=9)]
    (path := tmp_path / "log").write_text(
        "\n".join(json.dumps({"topic": t, "payload": p}) for t, p in traffic)
    )
    run(
        "replay",
        path,
        "--source=chirpstack",
        "--site=a/b",
        "--speed=20",
        "--broker",
        mosquitto.url,
        check=True,
    )
    until(lambda: len(rows(heard, "a%2Fb/packets")) == 2)
    story = [
        row.get("seq", "join") for row in rows(heard, "a%2Fb") if "seq" in row or row.get("joined")
    ]
    assert story == [7, "join", 0]
    assert rows(heard, "a%2Fb/readings")[0]["t"] == 1


@pytest.mark.parametrize("form", [["-v"], ["-F", "%j"], ["-F", "%J"], ["-F", "%I %t %p"]])
def test_what_mosquitto_sub_really_prints_is_read(mosquitto, heard, tmp_path, form):
    packet = {"src": "a b", "dst": "g", "seq": 7}
    heard.send("motewatch/s/packets", packet, retain=True)
    until(lambda: heard.on("motewatch/s/packets"))
    words = ["mosquitto_sub", "-L", f"{mosquitto.url}/motewatch/s/packets", "-C", "1", *form]
    printed = subprocess.check_output(words, env=os.environ | {"TZ": "Asia/Tokyo"}, timeout=30)
    (path := tmp_path / "log").write_bytes(printed)
    packets = Files(load()).whole(path, "packets")
    assert packets["src", "dst", "seq"].to_dicts() == [packet]
    assert packets["time"][0] == pytest.approx(1 if form == ["-v"] else time.time(), abs=600)


def test_standard_input_is_published_as_it_comes(mosquitto, heard, start):
    replay = start("replay", "-", "--site=lab", "--broker", mosquitto.url, stdin=subprocess.PIPE)
    for count, text in enumerate([b"booting\nnode,t\nn1,20\n", b"\xff,,,\nn1,21\n"], 1):
        replay.popen.stdin.write(text)
        replay.popen.stdin.flush()
        until(lambda count=count: len(rows(heard, "lab/readings")) >= count)
    replay.popen.stdin.close()
    assert replay.popen.wait(60) == 0
    first, *_, last = rows(heard, "lab/readings")
    assert (first["t"], last["t"]) == (20, 21)
    assert time.time() - 600 < first["time"] < last["time"]


def test_it_waits_only_for_a_worker_that_is_behind_on_its_rows(
    mosquitto, heard, tmp_path, monkeypatch
):
    monkeypatch.setattr(publishing, "ROWS_PER_MESSAGE", 1)
    monkeypatch.setattr(backlog, "MOST_MESSAGES", 16)
    (path := tmp_path / "log").write_text("seq\n" + "\n".join(map(str, range(100))))
    status = {"service": "links", "state": "online", "lag": 30}
    heard.send("motewatch/status/links", status, retain=True)
    heard.send("motewatch/status/outliers", status | {"service": "outliers"}, retain=True)
    files = Files(load(broker=mosquitto.url))

    def publish():
        with Connection(files.settings.address, {"motewatch/status/#": 0}) as broker:
            publishing.Replay(broker, Topics(), None).publish(files, files.open(path, None), "s")

    (thread := threading.Thread(target=publish, daemon=True)).start()
    until(lambda: len(rows(heard, "s/")) > 16)
    thread.join(0.5)
    assert len(rows(heard, "s/")) < 50
    until(
        lambda: heard.send("motewatch/status/links", status | {"lag": 0}) or not thread.is_alive()
    )
    until(lambda: len(rows(heard, "s/")) == 100)


@pytest.mark.parametrize(
    ("times", "due"),
    [
        ([10, 11, 13, 16], [0, 1, 3, 6]),
        ([9e9, 11, 13, 16], [0, 0, 2, 5]),
        ([10, 11, 9e9, 16], [0, 1, 6, 6]),
        ([10, 11, 1e6, 1e6 + 2], [0, 1, 1, 3]),
    ],
)
def test_the_pace_is_kept_past_a_wrong_time_and_a_long_gap(times, due):
    timeline, times = Timeline(), np.array(times, float)
    assert [*timeline.due(times[:2]), *timeline.due(times[2:])] == due


def test_an_unreachable_broker_is_one_line(tmp_path):
    (path := tmp_path / "log").write_text("seq\n1\n")
    done = run("replay", path, "--broker-port", free_port())
    assert done.returncode == 1
    assert done.stderr.startswith("motewatch: cannot reach the broker")
    assert done.stderr.count("\n") == 1
