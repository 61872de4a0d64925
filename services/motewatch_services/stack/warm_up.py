"""Compiling each worker's kernels before it says that it is online.

A kernel is compiled at its first call, which takes seconds and leaves a hundred megabytes behind.
So a process of its own runs the job on a little simulated traffic, and the worker then loads the
compiled code from numba's cache. `python -m` on this module compiles every job, for an image.
"""

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from xxhash import xxh32_hexdigest

from motewatch_services import workers
from motewatch_services.runtime.service import Service
from motewatch_services.settings import Settings, SiteSettings
from motewatch_services.stack.brokers import sessions
from motewatch_services.stack.supervisor import Child, stop

SAMPLES = {"office": 30.0, "town": 1800.0}
"""By scenario, the seconds in each step. Together they have every common kind of input."""
STEPS = 4


def compile_if_needed(names: Sequence[str], settings: Settings) -> None:
    """Meanwhile these workers' status is `starting`, and the broker keeps their input."""
    if not (uncompiled := [name for name in names if not _is_compiled(name)]):
        return
    with ExitStack() as cleanup:
        services = [Service(name, settings) for name in names]
        for service in services:
            cleanup.callback(service.broker.close)
            while not service.broker.ready:
                if service.broker.trouble:  # the worker will say so, after checking its settings
                    return
                service.broker.receive(0.1)
            if not (settings.address.supervised or settings.servers()):
                sessions.subscribe(settings.address, sessions.of_worker(service.name, settings))
        compilers = [Child(f"compile {name}", partial(compile_job, name)) for name in uncompiled]
        cleanup.callback(stop, compilers)
        while any(compiler.alive for compiler in compilers):
            for service in services:
                service.report(state="starting")
                service.broker.receive(0.05)
        for service in services:
            service.broker.withdraw_will()


def compile_job(name: str) -> None:
    # Imported here, so that the worker's own process never holds the simulator.
    from motewatch_services.simulation import scenarios
    from motewatch_simulator.frames import in_order
    from motewatch_simulator.simulator import Simulator

    job = workers.job(name)
    for scenario, seconds in SAMPLES.items():
        simulator, processor = Simulator(scenarios.load(scenario)), job.build(SiteSettings())
        for _ in range(STEPS):
            frames = simulator.advance(seconds)
            taken = {kind: frames[kind] for kind in frames if kind in job.inputs + job.borrowed}
            for kind, rows in in_order(taken):
                processor.process(kind, rows)
            processor.tick(1.0)
            if task := processor.task():
                processor.finish(task())
            processor.changes(time.monotonic())
        job.build(SiteSettings()).restore(processor.snapshot())
    if mark := _compiled_mark(name):
        mark.touch()


def _is_compiled(name: str) -> bool:
    """Also true if the job has no kernels, or if there is nowhere to cache them."""
    workers.job(name).load()
    if "numba" not in sys.modules:
        return True
    return (mark := _compiled_mark(name)) is None or mark.exists()


def _compiled_mark(name: str) -> Path | None:
    """The file whose presence says that a job is compiled. None if nothing can be cached.

    numba uses cached code only on the kind of processor that it was compiled for.
    """
    from llvmlite import binding as llvm  # type: ignore[import-untyped]

    from motewatch.stream.compiling import cache_folder

    processor = llvm.get_host_cpu_name() + llvm.get_host_cpu_features().flatten()
    folder = cache_folder()
    return folder and folder / f"{name}-{xxh32_hexdigest(processor.encode())}.compiled"


if __name__ == "__main__":
    for worker in workers.NAMES:
        compile_job(worker)
