"""The overview in Chromium, on a live site of 1,000 nodes and 10,000 links.

`DASHBOARD_SECONDS` sets for how long its memory is watched; the goal is set for 600.
"""

import os
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Figure
from tests.dashboard.browser import Stack, chromium
from tests.support.processes import until

SITE, COLUMNS, ROWS, NEIGHBOURS = "large", 40, 25, 10
NODES = COLUMNS * ROWS
PERIOD = 3.0
"""Seconds between a node's frames."""
SECONDS = float(os.environ.get("DASHBOARD_SECONDS", 30))
REPEATS = 12
ACTIONS = {
    "a step of panning": """document.querySelector(".surface").dispatchEvent(
        new KeyboardEvent("keydown", {key: turn % 2 ? "ArrowUp" : "ArrowDown"}))""",
    "a search of the devices": """const box = document.querySelector(".tools input");
        box.value = turn % 2 ? "" : `n${turn}`; box.dispatchEvent(new Event("input"))""",
    "a whole redraw": "document.querySelector('.map .choices :nth-child(2)').click()",
}
"""Their goal is the 200 ms within which the web's INP metric calls a page responsive."""
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def feed(stack, stop):
    """A grid with an anchor at every seventh node, where each is heard by its nearest ten."""
    random = np.random.default_rng(0)
    places = 5.0 * np.indices((COLUMNS, ROWS)).reshape(2, -1).T + random.normal(0, 1, (NODES, 2))
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    src, dst = (
        np.repeat(np.arange(NODES), NEIGHBOURS),
        apart.argsort()[:, 1 : NEIGHBOURS + 1].ravel(),
    )
    level = -45 - 30 * np.log10(apart[src, dst])
    prr = random.choice([1, 0.8, 0.4], len(src), p=[0.9, 0.07, 0.03])
    anchors = [{"node": f"n{n}", "x": x, "y": y} for n, (x, y) in enumerate(places.tolist())]
    stack.post(SITE, "anchors", anchors[::7])
    start, seq = time.time(), 0
    # The first frames come at once, so that the links are past warming when the page opens.
    while not stop.wait(start + (seq - 12) * PERIOD - time.time()):
        heard = random.random(len(src)) < (prr if seq else 1)
        rssi = (level + random.normal(0, 2, len(src))).round()
        frame = {"seq": seq, "time": start + (seq - 12) * PERIOD}
        links = zip(src[heard].tolist(), dst[heard].tolist(), rssi[heard].tolist(), strict=True)
        rows = [{"src": f"n{a}", "dst": f"n{b}", "rssi": dbm, **frame} for a, b, dbm in links]
        stack.post(SITE, "packets", rows)
        seq += 1


class Meter:
    """The page's own counters. Time is the CPU time of its main thread."""

    def __init__(self, page):
        self._page, self._tools = page, page.context.new_cdp_session(page)
        self._tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read(self, name):
        metrics = self._tools.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == name)

    def milliseconds(self, action):
        """From a script of `turn` to its painted result, with any live update: the median."""
        costs = []
        for turn in range(REPEATS):
            before = self.read("TaskDuration")
            self._page.evaluate(f"turn => {{ {action}; return {PAINTED}; }}", turn)
            costs.append(1000 * (self.read("TaskDuration") - before))
        return float(np.median(costs))

    def held(self):
        """Megabytes of heap and DOM nodes that outlive a collection."""
        self._tools.send("HeapProfiler.collectGarbage")
        return self.read("JSHeapUsedSize") / 1e6, self.read("Nodes")


def watch(page):
    page.locator("[data-node]").nth(NODES - 1).wait_for(state="attached")
    meter = Meter(page)
    for name, action in ACTIONS.items():
        yield Figure(f"dashboard: {name}", meter.milliseconds(action), "ms", at_most=200)

    samples, busy = [], 0.0
    for _ in range(REPEATS):
        before = meter.read("TaskDuration")
        page.wait_for_timeout(1000 * SECONDS / REPEATS)
        busy += meter.read("TaskDuration") - before
        samples.append(meter.held())
    assert page.locator("#pulse").inner_text() == "Live"
    yield Figure("dashboard: main thread busy", 100 * busy / SECONDS, "%", at_most=50)
    first, *_, last = np.median(np.reshape(samples, (4, -1, 2)), axis=1)
    for what, unit, early, late in zip(("heap", "DOM"), ("MB", "nodes"), first, last, strict=True):
        detail = f"{early:.1f} to {late:.1f} {unit}, first to last quarter of {SECONDS:g} s"
        yield Figure(f"dashboard: growth of the {what}", late / early, at_most=1.1, detail=detail)


def measure():
    stop = threading.Event()
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder), "run") as stack:
        (feeder := threading.Thread(target=feed, args=(stack, stop))).start()
        try:
            until(lambda: stack.get(SITE).get("counts", {}).get("links") == NODES * NEIGHBOURS, 300)
            with chromium() as browser:
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                page.set_default_timeout(300_000)
                page.goto(f"{stack.address(SITE)}?links=all&layout=places")
                yield from watch(page)
        finally:
            stop.set()
            feeder.join()
