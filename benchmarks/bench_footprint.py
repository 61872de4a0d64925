"""What `run` costs a small machine: idle, and then on the town at its real pace.

Every process counts, Mosquitto too. Writes are the bytes that Linux sends to the disk for them,
so the temporary folder must be on a disk, and no other program should call `sync`, which makes
SQLite's shared index dirty anew. `FOOTPRINT_SECONDS` sets the length of each measurement.
"""

import os
import tempfile
import time
from array import array
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import accumulate, pairwise
from mmap import PAGESIZE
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
PRESENT_FILE_PAGE = 1 << 63 | 1 << 61
"""The bits of an entry in Linux's `pagemap`."""


def family(process):
    parent = psutil.Process(process.popen.pid)
    return [parent, *parent.children(recursive=True)]


def name(process):
    if process.name() in ("mosquitto", "sh"):
        return process.name()
    return "+".join(word for word in " ".join(process.cmdline()).split()[1:] if word != "worker")


def figure(title, amounts, unit, goal):
    """`amounts` is by process; the first is `run` itself."""
    names = ["run", *map(name, list(amounts)[1:])]
    detail = ", ".join(f"{n} {a:.0f}" for n, a in zip(names, amounts.values(), strict=True))
    return Figure(title, sum(amounts.values()), unit, at_most=goal, detail=detail)


def memory(title, processes):
    """PSS, as on a machine where no other program shares the libraries' pages and their cost."""
    own, file_pages = {}, set()
    for each in processes:
        rollup = Path(f"/proc/{each.pid}/smaps_rollup").read_text()
        own[each] = int(rollup.partition("Pss_Anon:")[2].split()[0]) * 1024 / 1e6
        file_pages.update(resident_file_pages(each))
    files = len(file_pages) * PAGESIZE / 1e6
    found = figure(title, own, "MB", 400)
    return replace(found, value=found.value + files, detail=f"{found.detail}, files {files:.0f}")


def resident_file_pages(process):
    """Each as its file's inode and its number within that file."""
    with Path(f"/proc/{process.pid}/pagemap").open("rb", buffering=0) as pagemap:
        for mapping in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
            addresses, _, offset, _, inode, *_ = mapping.split()
            if inode != "0":
                start, end = (int(address, 16) // PAGESIZE for address in addresses.split("-"))
                entries = array("Q", os.pread(pagemap.fileno(), 8 * (end - start), 8 * start))
                for page, entry in enumerate(entries, int(offset, 16) // PAGESIZE):
                    if entry & PRESENT_FILE_PAGE == PRESENT_FILE_PAGE:
                        yield inode, page


def use_dashboard(web):
    """Ask for the page, every list, some charts and the report."""

    def get(path, **query):
        return web.get(path, params=query).raise_for_status()

    site = "/api/sites/chirpstack"
    for path in "/", "/static/plotly.min.js", "/health", "/metrics", "/api/sites", site:
        get(path)
    for listing in "links", "nodes", "sensors", "positions", "incidents", "batteries":
        get(f"{site}/{listing}", limit=1000)
    for link in get(f"{site}/links", limit=5).json()["items"]:
        get(f"{site}/links/{link['src']}/{link['dst']}/history")
        get(f"{site}/nodes/{link['src']}/history")
        get(f"{site}/nodes/{link['dst']}/reception/history")
    for form in "json", "html":
        get(f"{site}/report", format=form)


def written(title, processes, goal, wait):
    os.sync()  # a page that is still dirty is not counted when it is written again
    before = {each: each.io_counters().write_bytes for each in processes}
    began = time.monotonic()
    wait()
    days = (time.monotonic() - began) / DAY
    daily = {each: (each.io_counters().write_bytes - before[each]) / 1e6 / days for each in before}
    return figure(f"{title}, written", daily, "MB a day", goal)


def publish(client, messages, paced):
    began, first = time.monotonic(), messages["time"][0]
    for topic, at, payload in messages.select("topic", "time", "payload").iter_rows():
        if paced:
            time.sleep(max(0, at - first - (time.monotonic() - began)))
        client.send(topic, payload if isinstance(payload, bytes) else payload.encode())


@contextmanager
def running(folder):
    """`run`, once every service is online: its processes, a web client and an MQTT client."""
    port, broker_port = free_port(), free_port()
    flags = "--data", folder, "--port", port, "--broker-port", broker_port
    with ExitStack() as cleanup:
        run = Process([*MOTEWATCH, "run", "--source", "chirpstack", *flags], folder / f"{port}.log")
        cleanup.callback(run.stop)
        until(lambda: "Dashboard" in run.output)
        web = cleanup.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60))
        client = cleanup.enter_context(closing(Listener(broker_port, "motewatch/status/#")))
        until(lambda: len(client.latest) >= 7 and caught_up(client), 900)
        yield family(run), web, client


def caught_up(client):
    statuses = client.latest.copy().values()
    return all(status["state"] == "online" and not status["lag"] for status in statuses)


def measure():
    messages = simulate("town", seed=5, days=PAST_DAYS + 1).messages()
    spans = PAST_DAYS * DAY, SETTLING_SECONDS, SECONDS, SETTLING_SECONDS
    past, settling, live, later = (
        messages.filter(pl.col("time").is_between(since, until, closed="left"))
        for since, until in pairwise(accumulate(spans, initial=messages["time"][0]))
    )
    with tempfile.TemporaryDirectory() as scratch:
        with running(Path(scratch)) as (processes, web, client):
            time.sleep(10)  # for the broker's one save after the start
            yield written("Before any traffic", processes, 50, lambda: time.sleep(SECONDS))
            publish(client, past, paced=False)
            bridge = "motewatch/status/bridge"
            until(lambda: client.latest[bridge]["messages"] >= len(past) * 0.9, 900)
            until(lambda: caught_up(client), 900)
            publish(client, settling, paced=True)
            title = "The town at its real pace"
            yield written(title, processes, 1500, lambda: publish(client, live, paced=True))
            yield memory(f"{title}, memory (PSS)", processes)
            use_dashboard(web)
            yield memory("The same, just after the dashboard and a report", processes)
        # The past came as one backlog, and the allocators keep some of what that took.
        with running(Path(scratch)) as (processes, web, client):
            publish(client, later, paced=True)
            yield memory("Started again on the same store, memory (PSS)", processes)
            use_dashboard(web)
            yield memory("The same, just after the dashboard and a report", processes)
