"""The town's past on disk: how much room it takes, and how quickly a month of it is added up."""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import Figure
from motewatch_services import workers
from motewatch_services.gateway.stored.catalog import Catalog
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.results import Results
from motewatch_services.settings import load
from motewatch_simulator.trace import simulate

DAYS, YEAR = 30, 365
HOUR, DAY = 3600, 86_400


def fill(folder, job, trace):
    """Store the job's rollups; return the bytes of a whole year, whose months are like this one."""
    processor, kinds = job.build(load()), rollups(job)
    with writing(folder, job.name) as db:
        results = Results(db, f"{job.name}/0", job.messages, 1024e6)
        for kind, rows in trace.batches(seconds=6 * HOUR):
            if kind in (*job.inputs, *job.borrowed):
                outputs = processor.process(kind, rows)
                results.store(
                    [("town", {topic: outputs[topic] for topic in outputs.keys() & kinds})]
                )
        hourly = "SELECT sum(size), max(until) - min(since) FROM rollups WHERE period = ?"
        size, span = db.rows(hourly, HOUR)[0]
        in_use = (db.value("PRAGMA page_count") - db.value("PRAGMA freelist_count")) * db.value(
            "PRAGMA page_size"
        )
        chunks = db.value("SELECT sum(size) FROM rollups") or 1
        return in_use * (1 + (size or 0) / chunks * (YEAR * DAY / (span or 1) - 1))


def rollups(job):
    return {kind.topic: kind for kind in job.outputs if kind.nature == "rollup"}


def seconds(work):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def measure():
    trace = simulate("town", seed=5, days=DAYS)
    jobs = [job for job in workers.jobs() if rollups(job)]
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {job.name: fill(Path(scratch), job, trace) / 1e6 for job in jobs}
        detail = ", ".join(f"{name} {size:.0f}" for name, size in sizes.items())
        total = sum(sizes.values())
        yield Figure(
            "A year of the town's history, from a month", total, "MB", at_most=1000, detail=detail
        )
        catalog = Catalog(load(data=Path(scratch)))
        for kind in (kind for job in jobs for kind in rollups(job).values()):
            took = seconds(lambda kind=kind: catalog.sums("town", kind))
            yield Figure(f"A month's {kind.topic}, every field", took, "s", at_most=1)
