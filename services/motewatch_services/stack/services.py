"""The long-running services, by the names that `motewatch worker` and their statuses use."""

import gc
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from importlib import import_module

from motewatch_services import workers
from motewatch_services.runtime import runner
from motewatch_services.runtime.cluster.extra import require
from motewatch_services.runtime.service import stop_signal
from motewatch_services.settings import Settings
from motewatch_services.stack import warm_up


def preload() -> None:
    """Import the libraries that several services use, so that forked processes share one copy."""
    # Collecting garbage would leave holes in the heap. A child that fills one copies its page.
    gc.disable()
    import_module("motewatch.parsing")
    gc.freeze()
    gc.enable()


def serve(names: Sequence[str], settings: Settings) -> None:
    """Run services in threads of one process, until SIGINT or SIGTERM, or until one of them ends.

    Each still has its own connection and store, so a kill of the process is a kill of each.
    """
    if jobs := [name for name in names if name in workers.NAMES]:
        warm_up.compile_if_needed(jobs, settings)
    # Imported here and not in the threads, where two could each wait for the other's module.
    functions = [_main_function(name, settings) for name in names]
    if len(functions) == 1:
        functions[0]()
        return
    stop = stop_signal()
    with ThreadPoolExecutor(len(names)) as pool:
        running = [pool.submit(function) for function in functions]
        wait(running, return_when=FIRST_COMPLETED)
        stop.set()
    for service in running:
        service.result()


def _main_function(name: str, settings: Settings) -> Callable[[], None]:
    """Only this service's code is imported."""
    if name in workers.NAMES:
        return partial(runner.run, workers.job(name), settings)
    if name == "gateway":
        return partial(import_module("motewatch_services.gateway.app").serve, settings)
    if name == "router":
        require("pika")
        router = import_module("motewatch_services.runtime.cluster.router")
        return partial(router.run, settings, workers.jobs())
    return partial(import_module(f"motewatch_services.{name}.service").run, settings)
