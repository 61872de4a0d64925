"""`motewatch report` on the town: from its ChirpStack JSON, and from the store."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Figure, child_seconds
from motewatch.reports.builder import build
from motewatch_services.reporting.forms import render
from motewatch_services.reporting.stored import StoredHistory
from motewatch_services.runtime.store.readers import readers
from motewatch_simulator.trace import simulate
from tests.reports.histories import day, store

MOTEWATCH = sys.executable, "-m", "motewatch_services"
SEED, DAY = 5, 86_400


def measure() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        _from_file(Path(folder), days=1)  # it compiles the kernels
        yield _from_file(Path(folder), days=3)
        yield _from_file(Path(folder), days=30, at_most=20)
        yield from _from_store(Path(folder))


def _from_file(folder: Path, days: int, **goal: float) -> Figure:
    path = folder / "town.jsonl"
    child_seconds(
        *MOTEWATCH, "simulate", "town", "--seed", SEED, "--duration", days * DAY, "-o", path
    )
    seconds = child_seconds(*MOTEWATCH, "report", path, "-o", folder / "report.html")
    start = time.process_time()
    with path.open("rb") as lines:
        count = sum(1 for _ in map(json.loads, lines))
    detail = f"{count:,} messages; json.loads alone takes {time.process_time() - start:.1f} s"
    return Figure(
        f"report on {days} days of ChirpStack JSON", seconds, "CPU s", **goal, detail=detail
    )


def _from_store(folder: Path) -> Iterator[Figure]:
    """The store holds two months, since a report reads the span before its own too."""
    reading = readers(store(simulate("town", SEED, days=60).batches(), "town", folder / "data"))
    for days, goal in (3, {}), (30, {"at_most": 1}):
        times = []
        for _ in range(3):
            start = time.perf_counter(), time.process_time()
            render(build(StoredHistory(reading, "town"), "town", day(60 - days), day(60)), "html")
            times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
        wall, cpu = min(times)
        yield Figure(
            f"report on {days} days from the store", wall, "s", **goal, detail=f"{cpu:.2f} CPU s"
        )
