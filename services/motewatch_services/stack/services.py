"""The long-running services, by the names that `motewatch worker` and their statuses use."""

from importlib import import_module

from motewatch_services import workers
from motewatch_services.runtime import runner
from motewatch_services.runtime.cluster.extra import require
from motewatch_services.settings import Settings


def serve(name: str, settings: Settings) -> None:
    """Run one service until SIGINT or SIGTERM. Only that service's code is imported."""
    if name in workers.NAMES:
        runner.run(workers.job(name), settings)
    elif name == "gateway":
        import_module("motewatch_services.gateway.app").serve(settings)
    elif name == "router":
        require("pika")
        import_module("motewatch_services.runtime.cluster.router").run(settings, workers.jobs())
    else:
        import_module(f"motewatch_services.{name}.service").run(settings)
