"""The long-running services, by the names that `motewatch worker` and their statuses use."""

import gc
from collections.abc import Iterable
from importlib import import_module

from motewatch_services import workers
from motewatch_services.runtime import runner
from motewatch_services.runtime.cluster.extra import require
from motewatch_services.settings import Settings


def preload(names: Iterable[str]) -> None:
    """Import these services' code, so that processes that are forked later share one copy of it."""
    import numba

    for name in names:
        if name in workers.NAMES:
            workers.job(name).load()
    import_module("motewatch_services.stack.warm_up")
    import_module("motewatch_services.gateway.app")
    numba.njit(lambda x: x)(0)  # numba builds its tables of types, some 25 MB, at its first use
    gc.collect()
    gc.freeze()  # a search for garbage writes to every object, which would copy its page


def serve(name: str, settings: Settings) -> None:
    """Run one service until SIGINT or SIGTERM. Only that service's code is imported."""
    if name in workers.NAMES:
        import_module("motewatch_services.stack.warm_up").compile_if_needed(name, settings)
        runner.run(workers.job(name), settings)
    elif name == "gateway":
        import_module("motewatch_services.gateway.app").serve(settings)
    elif name == "router":
        require("pika")
        import_module("motewatch_services.runtime.cluster.router").run(settings, workers.jobs())
    else:
        import_module(f"motewatch_services.{name}.service").run(settings)
