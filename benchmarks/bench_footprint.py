"""What `run` costs a small machine: idle, and then on the town at its real pace.

Every process counts, Mosquitto too. Writes are the bytes that Linux sends to the disk for them,
so the temporary folder must be on a disk. `FOOTPRINT_SECONDS` sets the length of each measurement.
"""

import os
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import httpx
import polars as pl
import psutil

from benchmarks.harness import Figure
from motewatch_simulator.trace import simulate
from tests.support.client import Listener
from tests.support.processes import MOTEWATCH, Process, free_port, until

SECONDS = float(os.environ.get("FOOTPRINT_SECONDS", 1800))
DAY, PAST_DAYS = 86_400, 2
SETTLING_SECONDS = 90


def family(process):
    parent = psutil.Process(process.popen.pid)
    return [parent, *parent.children(recursive=True)]


def name(process):
    return (
        "mosquitto"
        if process.name() == "mosquitto"
        else "+".join(word for word in " ".join(process.cmdline()).split()[1:] if word != "worker")
    )


def figure(title, amounts, unit, goal):
    """`amounts` is by process; the first is `run` itself."""
    names = ["run", *map(name, list(amounts)[1:])]
    detail = ", ".join(f"{n} {a:.0f}" for n, a in zip(names, amounts.values(), strict=True))
    return Figure(title, sum(amounts.values()), unit, at_most=goal, detail=detail)


def memory(processes):
    """PSS, as on a machine where no other program shares the libraries' pages and their cost."""
    own, libraries = {}, Counter()
    for each in processes:
        rollup = Path(f"/proc/{each.pid}/smaps_rollup").read_text()
        own[each] = int(rollup.partition("Pss_Anon:")[2].split()[0]) * 1024 / 1e6
        libraries |= {m.path: m.rss - m.anonymous for m in each.memory_maps() if m.path[0] == "/"}
    shared = libraries.total() / 1e6
    found = figure("The town at its real pace, memory (PSS)", own, "MB", 400)
    return replace(found, value=found.value + shared, detail=f"{found.detail}, files {shared:.0f}")


def megabytes_a_day(processes, wait):
    os.sync()  # a page that is still dirty is not counted when it is written again
    before = {each: each.io_counters().write_bytes for each in processes}
    began = time.monotonic()
    wait()
    days = (time.monotonic() - began) / DAY
    return {each: (each.io_counters().write_bytes - before[each]) / 1e6 / days for each in before}


def publish(client, messages, paced):
    began, first = time.monotonic(), messages["time"][0]
    for topic, at, payload in messages.select("topic", "time", "payload").iter_rows():
        if paced:
            time.sleep(max(0, at - first - (time.monotonic() - began)))
        client.send(topic, payload if isinstance(payload, bytes) else payload.encode())


def measure():
    messages = simulate("town", seed=5, days=PAST_DAYS + 1).messages()
    now = messages["time"][0] + PAST_DAYS * DAY
    time_ = pl.col("time")
    past = messages.filter(time_ < now)
    settling = messages.filter(time_.is_between(now, now + SETTLING_SECONDS))
    live = messages.filter((time_ - now - SETTLING_SECONDS).is_between(0, SECONDS, closed="right"))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        port, broker_port = free_port(), free_port()
        flags = "--data", scratch, "--port", port, "--broker-port", broker_port
        run = Process([*MOTEWATCH, "run", "--source", "chirpstack", *flags], Path(scratch, "log"))
        cleanup.callback(run.stop)
        until(lambda: "Dashboard" in run.output)
        web = cleanup.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60))
        client = cleanup.enter_context(closing(Listener(broker_port, "motewatch/status/#")))

        def caught_up():
            statuses = client.latest.copy().values()
            return all(status["state"] == "online" and not status["lag"] for status in statuses)

        until(lambda: len(client.latest) >= 7 and caught_up(), 900)
        processes = family(run)
        time.sleep(10)  # for the broker's one save after the start
        written = megabytes_a_day(processes, lambda: time.sleep(SECONDS))
        yield figure("Before any traffic, written", written, "MB a day", 50)
        publish(client, past, paced=False)
        until(lambda: client.latest["motewatch/status/bridge"]["messages"] >= len(past) * 0.9, 900)
        until(caught_up, 900)
        publish(client, settling, paced=True)
        written = megabytes_a_day(processes, lambda: publish(client, live, paced=True))
        yield figure("The town at its real pace, written", written, "MB a day", 1500)
        for listing in "links", "nodes", "sensors", "positions":
            web.get(f"/api/sites/chirpstack/{listing}").raise_for_status()
        yield memory(processes)
