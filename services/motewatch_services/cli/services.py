"""The commands that keep running: `demo`, `run`, `worker`, `gateway` and `broker`."""

import os
import sys
from functools import partial
from typing import Annotated, Any, Literal

from typer import Argument, Option

from motewatch_services.cli import options
from motewatch_services.cli.simulate import simulate

Worker = Literal[
    "links", "outliers", "positions", "fusion", "alerts", "router", "bridge", "homeassistant"
]
WITH_METHODS = "links", "outliers", "positions", "fusion"
SMALL_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": "65536",
    "MALLOC_TRIM_THRESHOLD_": "131072",
    "NUMPY_MADVISE_HUGEPAGE": "0",
}
"""Left alone, glibc keeps all the memory that a backlog once needed. It reads these at start."""
SMALL_POLARS = "narenas:1,tcache:false,dirty_decay_ms:0,muzzy_decay_ms:0,background_thread:false"
"""Has polars' allocator, jemalloc, give freed memory back at once. It would leave that to a thread,
which a forked process lacks."""
Sources = Annotated[
    list[str] | None,
    Option(
        metavar="KIND[@SITE][=URL]",
        help="A real network to read, and its broker if not ours. May be repeated.",
    ),
]
Site = Annotated[str | None, Option(help="The sources' site. Default: each one's kind.")]


def demo(
    scenario: Annotated[str, Argument(help="As for `simulate`.")] = "office",
    seed: Annotated[int, Option(help="The same seed gives the same network.")] = 0,
    speed: Annotated[float, Option(min=0, help="Simulated seconds per second.")] = 1,
    broker: options.Broker = None,
    broker_port: options.BrokerPort = None,
    host: options.Host = None,
    port: options.Port = None,
    data: options.Data = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Run everything on a simulated network.

    Its site is `demo`, which is cleared first.
    """
    _use_one_thread()
    from motewatch.messages.topics import DEMO_SITE
    from motewatch_services.settings import load
    from motewatch_services.simulation import scenarios
    from motewatch_services.stack import run as stack
    from motewatch_services.stack.demo import Demo, on_free_broker_port

    described = scenarios.load(scenario)
    sinks = [group.name for group in described.nodes if group.name == "sink"]
    flags: dict[str, Any] = {"broker": broker, "broker_port": broker_port, "data": data}
    flags |= {"store": store, "host": host, "port": port}
    # Without a past, something happens every few seconds, so notices must not linger.
    alerts = {"notice": None if described.past else 30}
    flags |= {"sites": {DEMO_SITE: {"links": {"sinks": sinks or None}, "alerts": alerts}}}
    settings = on_free_broker_port(load(config, **flags))
    where: dict[str, Any] = {
        "broker": broker,
        "broker_port": settings.broker_port,
        "config": config,
    }
    play = partial(simulate, scenario, DEMO_SITE, seed, speed=speed, **where)
    stack.run(settings, Demo(play, described.past))


def run(
    source: Sources = None,
    site: Site = None,
    broker: options.Broker = None,
    broker_port: options.BrokerPort = None,
    host: options.Host = None,
    port: options.Port = None,
    data: options.Data = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Run every worker and the gateway.

    A private broker starts too, unless --broker is given.
    """
    _use_one_thread()
    _restart_to_save_memory()
    from motewatch_services.settings import load
    from motewatch_services.stack import run as stack

    flags: dict[str, Any] = {"broker": broker, "broker_port": broker_port, "data": data}
    flags |= {"store": store, "host": host, "port": port}
    flags |= {"bridge": {"sources": source, "site": site}}
    stack.run(load(config, **flags))


def worker(
    name: Annotated[Worker, Argument()],
    method: options.Method = None,
    source: Sources = None,
    site: Site = None,
    broker: options.Broker = None,
    broker_port: options.BrokerPort = None,
    data: options.Data = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Run one worker."""
    _use_one_thread()
    from motewatch.errors import Refusal
    from motewatch_services.settings import load
    from motewatch_services.stack.services import serve

    if method and name not in WITH_METHODS:
        raise Refusal(f"--method is for the workers {', '.join(WITH_METHODS)}")
    if (source or site) and name != "bridge":
        raise Refusal("--source and --site are for `worker bridge`, which reads for all the others")
    flags: dict[str, Any] = {"store": store, "bridge": {"sources": source, "site": site}}
    flags |= {name: {"method": method}} if method else {}
    serve([name], load(config, broker=broker, broker_port=broker_port, data=data, **flags))


def gateway(
    broker: options.Broker = None,
    broker_port: options.BrokerPort = None,
    host: options.Host = None,
    port: options.Port = None,
    data: options.Data = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Serve the dashboard and the REST API."""
    from motewatch_services.gateway.app import serve
    from motewatch_services.settings import load

    flags: dict[str, Any] = {"broker": broker, "broker_port": broker_port, "data": data}
    serve(load(config, store=store, host=host, port=port, **flags))


def broker(
    broker_port: options.BrokerPort = None, data: options.Data = None, config: options.Config = None
) -> None:
    """Run the private broker alone."""
    from motewatch_services.settings import load
    from motewatch_services.stack import brokers

    settings = load(config, broker_port=broker_port, data=data)
    brokers.serve_alone(settings.model_copy(update={"broker": None}))


def _use_one_thread() -> None:
    """Call before polars is imported. Our batches are too small to share out among threads."""
    os.environ.setdefault("POLARS_MAX_THREADS", "1")


def _restart_to_save_memory() -> None:
    """Replace this process with the same command under `SMALL_MEMORY`, unless it has them all.

    `demo` does without, since loading a town's past would take a quarter longer.
    """
    if SMALL_MEMORY.keys() - os.environ.keys():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], SMALL_MEMORY | os.environ)
    # Not a mere default: any program that uses polars leaves its own value to its children.
    os.environ["_RJEM_MALLOC_CONF"] = SMALL_POLARS
