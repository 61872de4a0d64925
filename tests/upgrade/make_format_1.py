"""Makes `format-1.tar.xz`. Run it with the Python of a checkout of 39d2161, and Mosquitto on PATH.

The archive holds the data folder and `answers.json`: what that release's REST API gave. The store
has a snapshot, then input that was processed before a kill, then input that was only journalled.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import psutil
import traffic

from motewatch_services.runtime.batch import Batch
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.journal import Journal

LISTS = "links nodes sensors positions fused open-alerts muted outliers alerts blind rejected"
HISTORIES = [
    "farm/links/n0/gw1",
    "farm/links/n3/gw0",
    "farm/nodes/n0/delivery",
    "farm/nodes/n1",
    "farm/positions/tag",
    "hall/positions/phone",
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(data, broker, how_it_ends):
    port = free_port()
    flags = ["--data", str(data), "--broker", broker, "--port", str(port)]
    # The traffic is old by today's date, and must raise alerts all the same.
    environment = os.environ | {"MOTEWATCH_ALERTS__MAX_AGE": "1e10"}
    command = [sys.executable, "-m", "motewatch_services", "run", *flags]
    stack = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
    try:
        next(line for line in stack.stdout if "Dashboard" in line)
        yield httpx.Client(base_url=f"http://127.0.0.1:{port}/api/sites/", timeout=60)
    finally:
        family = [psutil.Process(stack.pid), *psutil.Process(stack.pid).children()]
        for process in family if how_it_ends == signal.SIGKILL else family[:1]:
            process.send_signal(how_it_ends)
        psutil.wait_procs(family, 60)


def post(web, path, rows):
    assert web.post(path, json=rows).json()["accepted"] == len(rows)


def wait(web, path, holds):
    while True:
        with suppress(KeyError, IndexError, TypeError):
            if holds(web.get(path).json()):
                return
        time.sleep(0.5)


def feed(web, first, end):
    """History is sampled by the wall clock, so it goes in slices."""
    for start in range(first, end, 20):
        steps = range(start, start + 20)
        post(web, "farm/packets", traffic.packets(steps))
        post(web, "farm/readings", traffic.readings(steps))
        post(web, "farm/ranges", traffic.ranges(steps))
        post(web, "hall/scans", traffic.scans(steps[-2:]))
        last = traffic.at(steps[-1])
        for path in "farm/nodes/n0", "farm/sensors/n0", "farm/fused/site":
            wait(web, path, lambda body, last=last: body["time"] >= last - traffic.SECONDS_APART)
        for path in "farm/positions/tag", "hall/positions/phone":
            wait(web, path, lambda body: body["x"] is not None)
        time.sleep(1.2)


def teach(web):
    at = traffic.at
    spans = ("empty", 5, 35), ("meeting", 42, 68), ("empty", 75, 95)
    states = [{"group": "site", "label": s, "time": at(a), "until": at(b)} for s, a, b in spans]
    post(web, "farm/labels", [*states, {"node": "n1", "time": at(100), "label": "normal"}])
    wait(web, "farm/fused/site", lambda body: body["label"])


def journal_unprocessed(data):
    """What a worker leaves that is killed just after it has acknowledged a batch."""
    steps = range(160, 180)
    inputs = {
        "links": ("packets", traffic.packets(steps)),
        "outliers": ("readings", traffic.readings(steps)),
        "fusion": ("readings", traffic.readings(steps)),
        "positions": ("anchors", [{"node": "a4", "x": 15, "y": 25}]),
        "alerts": ("devices", [{"node": "n2", "muted": True}]),
    }
    for job, (kind, rows) in inputs.items():
        topics, payloads = [f"motewatch/farm/{kind}"], [json.dumps(rows).encode()]
        batch = Batch(topics, payloads, [time.time()], "motewatch", [60_000])
        with writing(data, job) as db:
            Journal(db, f"{job}/0").append(batch.pack(), durable=True)


def make(data, broker):
    with running(data, broker, signal.SIGTERM) as web:
        anchors = [{"node": node, "x": x, "y": y} for node, (x, y) in traffic.ANCHORS.items()]
        post(web, "farm/anchors", anchors)
        post(web, "hall/survey", traffic.survey())
        early = count(-100)
        while web.get("hall/positions/phone").json().get("x") is None:  # until it has learned
            post(web, "hall/scans", traffic.scans([next(early)]))
            time.sleep(1)
        post(web, "past/packets", traffic.months())
        post(web, "farm/devices", [{"node": "n0", "name": "Café"}, {"node": "n4", "muted": True}])
        web.post("farm/packets", json=[{"src": "no receiver"}, *traffic.packets([0])[:1]])
        feed(web, 0, 120)
        teach(web)
        wait(web, "farm/open-alerts", lambda body: body["total"])
    with running(data, broker, signal.SIGKILL) as web:
        feed(web, 120, 160)
        time.sleep(3)
        paths = [f"{site}/{name}" for site in ("farm", "hall", "past") for name in LISTS.split()]
        paths += ["past/retired/links", "past/retired/nodes"]
        paths += [f"{path}/history" for path in HISTORIES]
        answers = {path: web.get(path).json()["items"] for path in paths}
    journal_unprocessed(data)
    (data / "answers.json").write_text(json.dumps({p: a for p, a in answers.items() if a}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        data, port = Path(folder), free_port()
        mosquitto = subprocess.Popen(["mosquitto", "-p", str(port)], stderr=subprocess.DEVNULL)
        try:
            make(data, f"mqtt://127.0.0.1:{port}")
        finally:
            mosquitto.terminate()
        with tarfile.open(Path(__file__).with_name("format-1.tar.xz"), "w:xz") as archive:
            for path in [*sorted(data.glob("*.db")), data / "answers.json"]:
                archive.add(path, path.name)
