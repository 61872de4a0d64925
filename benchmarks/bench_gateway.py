"""REST on small and large stores."""

import statistics
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.harness import Figure
from motewatch.links.messages import Link
from motewatch.messages.rollups import LinkRollup
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.results import Results
from tests.support.processes import MOTEWATCH, Mosquitto, Process, accepts, free_port, until

HOUR, WEEK = 3600, 7 * 86_400
FIGURES = "prr_counted", "prr_estimated", "prr_forecast", "forecast_low", "forecast_high"


def links(count, now):
    random, number = np.random.default_rng(int(now)), np.arange(count)
    figures = {name: random.random(count).round(3) for name in (*FIGURES, "quality")}
    ids = {"src": [f"n{n // 10}" for n in number], "dst": [f"gw{n % 10}" for n in number]}
    return {"links": pl.DataFrame({**ids, "time": float(now), "state": "good", **figures})}


def increments(count, times):
    """Of links that each get a frame at each of these times."""
    rows = links(count, times[0])["links"].drop("time", "state", "quality")
    rows = rows.join(pl.DataFrame({"time": np.array(times, float)}), how="cross")
    return {LinkRollup.topic: rows.with_columns(sent=1, received=1)}


@contextmanager
def gateway(fill):
    """A gateway on a store that `fill` has written."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        folder = Path(scratch)
        db = cleanup.enter_context(writing(folder, "links"))
        fill(Results(db, "links/0", {kind.topic: kind for kind in (Link, LinkRollup)}, 1024e6))
        cleanup.callback((broker := Mosquitto(folder / "broker")).kill)
        port = free_port()
        command = [*MOTEWATCH, "gateway", "--broker", broker.url, "--data", folder, "--port", port]
        cleanup.callback(Process(command, folder / "log").kill)
        until(lambda: accepts(port))
        web = httpx.Client(base_url=f"http://127.0.0.1:{port}/api/sites/", timeout=60)
        yield cleanup.enter_context(web), folder


def milliseconds(web, path):
    replies = [web.get(path).raise_for_status() for _ in range(100)]
    return 1000 * statistics.median(reply.elapsed.total_seconds() for reply in replies)


def ratio(name, web, small, large, goal):
    quick, slow = milliseconds(web, small), milliseconds(web, large)
    return Figure(name, slow / quick, at_most=goal, detail=f"{slow:.1f} against {quick:.1f} ms")


def measure():
    def two_sites(results):
        results.store([("small", links(1000, 0)), ("large", links(100_000, 0))])

    with gateway(two_sites) as (web, _):
        for name, query in ("A page of links", ""), ("One sender's links", "?src=n7"):
            paths = f"small/links{query}", f"large/links{query}"
            yield ratio(f"{name} by REST, at 100,000 links against 1,000", web, *paths, 3)

    def two_spans(results):
        for site, count, span in ("hour", 1, HOUR), ("week", 1000, WEEK):
            for start in range(0, span, HOUR):
                results.store([(site, increments(count, range(start, start + HOUR, 60)))])

    with gateway(two_spans) as (web, folder):
        paths = (f"{site}/links/n0/gw0/history" for site in ("hour", "week"))
        yield ratio("A link's history, a week of 1,000 links against an hour", web, *paths, 2)
        size = (folder / "links.db").stat().st_size / 1e6
        yield Figure("That week on disk", size, "MB", at_most=1024)
