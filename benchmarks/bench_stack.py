"""A whole installation: starting, idling, and taking packets by POST."""

import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil

from benchmarks.harness import Figure
from tests.support import traffic
from tests.support.processes import MOTEWATCH, Process, accepts, free_port, until

IDLE_SECONDS = 30


@contextmanager
def running(*command, **options):
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        port, broker_port = free_port(), free_port()
        flags = "--data", scratch, "--port", port, "--broker-port", broker_port
        process = Process([*MOTEWATCH, *command, *flags], Path(scratch, "log"), **options)
        cleanup.callback(process.stop)
        until(lambda: "Dashboard" in process.output and accepts(port))
        web = httpx.Client(base_url=f"http://127.0.0.1:{port}/api/sites/", timeout=120)
        yield psutil.Process(process.popen.pid), cleanup.enter_context(web), broker_port


def starts():
    with tempfile.TemporaryDirectory() as cache:
        for name, goal in ("first start, compiling", 45), ("later starts", 15):
            began = time.monotonic()
            with running("demo", env=os.environ | {"NUMBA_CACHE_DIR": cache}) as (_, web, _):

                def has(kind, field, web=web):
                    return any(item[field] for item in web.get(f"demo/{kind}").json()["items"])

                until(lambda: has("links", "prr_estimated"), 300, every=0.5)
                took = time.monotonic() - began
                yield Figure(f"`demo` to the first estimate, {name}", took, "s", at_most=goal)
                wanted = {"links": "prr_forecast", "positions": "error_m", "fused": "values"}
                wanted |= {"outliers": "kind", "alerts": "rule"}
                until(lambda wanted=wanted: all(has(*each) for each in wanted.items()), 300, 0.5)
                took = time.monotonic() - began
                yield Figure(f"`demo` to a result of every job, {name}", took, "s", at_most=120)


def town_past():
    began = time.monotonic()
    with running("demo", "town") as (_, web, _):

        def is_live():
            links = web.get("demo/links", params={"sort": "-time", "limit": 1}).json()["items"]
            services = web.get(web.base_url.join("/health")).json()["services"].values()
            behind = any(service["lag"] for service in services)
            return links and links[0]["time"] > time.time() - 600 and not behind

        until(is_live, 300, every=0.5)
        took = time.monotonic() - began
        detail = f"{(time.time() - web.get('demo').json()['since']) / 86_400:.0f} days"
        return Figure("`demo town` to the end of its past", took, "s", at_most=60, detail=detail)


def idling(name, parent):
    family = [parent, *parent.children(recursive=True)]
    before = sum(sum(each.cpu_times()[:2]) for each in family)
    time.sleep(IDLE_SECONDS)
    share = (sum(sum(each.cpu_times()[:2]) for each in family) - before) / IDLE_SECONDS
    memory = sum(each.memory_full_info().pss for each in family) / 1e6
    detail = f"{memory:.0f} MB in {len(family)} processes (PSS)"
    return Figure(f"The idle `run`, {name}", 100 * share, "% of a core", at_most=2, detail=detail)


def measure():
    def help_seconds():
        began = time.monotonic()
        subprocess.run([*MOTEWATCH, "--help"], check=True, capture_output=True)
        return time.monotonic() - began

    yield Figure("`motewatch --help`", min(help_seconds() for _ in range(5)), "s", at_most=0.3)
    yield from starts()
    yield town_past()
    rows = traffic.packets(senders=50, receivers=4, frames=1500, seed=3)
    with running("run") as (parent, web, _):
        yield idling("before any traffic", parent)
        warm = traffic.payloads(rows[:200_000], 5000)
        web.post("warm/packets", content=warm[0]).raise_for_status()
        began = time.monotonic()
        for payload in warm[1:]:
            web.post("warm/packets", content=payload).raise_for_status()
        posted = 195_000 / (time.monotonic() - began)
        yield Figure("POST of arrays of 5,000, one client", posted, "packets/s")
        web.post("warm/readings", json=traffic.readings(25, 100)).raise_for_status()
        until(
            lambda: web.get("warm/fused").json()["total"] and web.get("warm/nodes/n0").is_success,
            300,
        )
        time.sleep(30)
        yield idling("after traffic", parent)
