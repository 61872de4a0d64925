"""The commands that keep running: `demo`, `run`, `worker`, `gateway` and `broker`."""

import os
from importlib import import_module
from typing import Annotated, Any, Literal

from typer import Argument, Option

from motewatch_services.cli import options

Worker = Literal[
    "links", "outliers", "positions", "fusion", "alerts", "router", "bridge", "homeassistant"
]
WITH_METHODS = "links", "outliers", "positions", "fusion"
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
    from motewatch.messages.topics import DEMO_SITE
    from motewatch_services import stack
    from motewatch_services.simulation import scenarios

    sinks = [group.name for group in scenarios.load(scenario).nodes if group.name == "sink"]
    flags: dict[str, Any] = {"broker": broker, "broker_port": broker_port, "data": data}
    flags |= {"store": store, "host": host, "port": port}
    # Something happens every few seconds, so notices must not linger as they do on a real site.
    flags |= {"sites": {DEMO_SITE: {"links": {"sinks": sinks or None}, "alerts": {"notice": 30}}}}
    stack.run(config, flags, ("--seed", str(seed), "--speed", str(speed), "--", scenario))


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

    The embedded broker starts too, unless --broker is given.
    """
    from motewatch_services import stack

    flags: dict[str, Any] = {"broker": broker, "broker_port": broker_port, "data": data}
    flags |= {"store": store, "host": host, "port": port}
    flags |= {"bridge": {"sources": source, "site": site}}
    stack.run(config, flags)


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
    # A worker's batches are too small to share out, and idle threads spin.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    from motewatch.errors import Refusal
    from motewatch_services.settings import load

    if method and name not in WITH_METHODS:
        raise Refusal(f"--method is for the workers {', '.join(WITH_METHODS)}")
    if (source or site) and name != "bridge":
        raise Refusal("--source and --site are for `worker bridge`, which reads for all the others")
    flags: dict[str, Any] = {"store": store, "bridge": {"sources": source, "site": site}}
    flags |= {name: {"method": method}} if method else {}
    settings = load(config, broker=broker, broker_port=broker_port, data=data, **flags)
    if name in ("bridge", "homeassistant"):
        import_module(f"motewatch_services.{name}.service").run(settings)
    elif name == "router":
        from motewatch_services.runtime.cluster.extra import require

        require("pika")
        from motewatch_services.runtime.cluster import router

        router.run(settings)
    else:
        from motewatch_services import workers
        from motewatch_services.runtime import runner

        runner.run(workers.job(name), settings)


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


def broker(broker_port: options.BrokerPort = None, config: options.Config = None) -> None:
    """Run the embedded broker alone, on loopback."""
    from motewatch_services.runtime import embedded
    from motewatch_services.settings import load

    embedded.serve(load(config, broker_port=broker_port).broker_port)
