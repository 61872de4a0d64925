"""The delay from a packet to its subscribers, with the link worker at half of its full load.

The store is in the temporary folder, so `TMPDIR=/dev/shm` shows how much of it is the disk's.
"""

import json
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np

from benchmarks.bench_workers import rate
from benchmarks.harness import Figure
from tests.support import traffic
from tests.support.client import Listener
from tests.support.processes import MOTEWATCH, Mosquitto, Process, accepts, free_port, until

PROBES, SECONDS = 1000, 30
FRAMES = 2000
"""Of the load, generated at a time."""


def delays(web, port, load):
    """Each probe is a new link, which the once-a-second rule cannot hold back."""
    client, sent, arrived = Listener(port), {}, {"MQTT": {}, "events": {}}
    done = threading.Event()

    def note(way, payload):
        link = json.loads(payload)
        arrived[way].setdefault((link["src"], link["received"]), time.monotonic())

    def stream():
        with web.stream("GET", "probe/events?kinds=links") as reply:
            for line in reply.iter_lines():
                if line.startswith("data:"):
                    note("events", line[5:])
                if done.is_set() or len(arrived["events"]) == PROBES:
                    return

    client.client.on_message = lambda _client, _data, message: note("MQTT", message.payload)
    client.client.subscribe("motewatch/probe/links/#", 0)
    (reader := threading.Thread(target=stream)).start()
    time.sleep(1)
    began, every = time.monotonic(), len(load) // PROBES
    for at, payload in enumerate(load):
        time.sleep(max(0, began + at * SECONDS / len(load) - time.monotonic()))
        client.client.publish("motewatch/load/packets", payload, 1)
        if at % every == 0 and len(sent) < PROBES:
            packet = {"src": f"p{len(sent)}", "dst": "gw", "seq": 0}
            sent[packet["src"], 1] = time.monotonic()
            client.client.publish("motewatch/probe/packets", json.dumps(packet), 1)
    until(lambda: all(len(way) == PROBES for way in arrived.values()))
    done.set()
    reader.join()
    client.close()
    return {way: [1000 * (at[key] - sent[key]) for key in sent] for way, at in arrived.items()}


def half_load():
    """Arrays of 100 for the whole run."""
    full = rate("links", "packets", traffic.packets(50, 4, 6000, seed=3), 100)
    load, wanted, first = [], int(full / 2 * SECONDS / 100), 0
    while len(load) < wanted:
        load += traffic.payloads(traffic.packets(50, 4, FRAMES, seed=first, first=first), 100)
        first += FRAMES
    return load[:wanted]


def measure():
    load = half_load()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        folder, port = Path(scratch), free_port()
        cleanup.callback((broker := Mosquitto(folder / "broker")).kill)
        where = "--broker", broker.url, "--data", folder
        for command in ("worker", "links"), ("gateway", "--port", port):
            cleanup.callback(Process([*MOTEWATCH, *command, *where], folder / "log").kill)
        web = httpx.Client(base_url=f"http://127.0.0.1:{port}/api/sites/", timeout=120)
        cleanup.enter_context(web)
        until(lambda: accepts(port) and web.get(web.base_url.join("/health")).is_success)
        web.post("warm/packets", json=traffic.packets(10, 4, 200)).raise_for_status()
        until(lambda: web.get("warm/curves").json()["total"], 300)
        detail = f"under {100 * len(load) // SECONDS:,} packets a second in arrays of 100"
        for way, times in delays(web, broker.port, load).items():
            name = f"A changed link, packet to subscriber by {way}, p99"
            median = f"median {np.median(times):.0f} ms, {detail}"
            yield Figure(name, np.percentile(times, 99), "ms", at_most=100, detail=median)
