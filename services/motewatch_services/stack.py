"""`run` and `demo`: every service on one machine."""

import json
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from motewatch.messages.topics import DEMO_SITE
from motewatch_services import workers
from motewatch_services.gateway.guard import check_exposure
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.runtime.ports import listen
from motewatch_services.runtime.service import is_online, stop_signal
from motewatch_services.runtime.store.database import exclusive
from motewatch_services.runtime.supervisor import Supervisor
from motewatch_services.settings import Settings, load

BUSY_BROKER_PORT = "--broker-port to move the embedded broker, or --broker to use the one there"


def run(config: Path | None, flags: dict[str, Any], simulate: tuple[str, ...] = ()) -> None:
    """Until SIGINT or SIGTERM. With the words of a `simulate` command, it is the demo."""
    settings = load(config, **flags)
    check_exposure(settings)
    clustered = settings.servers() is not None
    stop = stop_signal()
    environment = dict(_variables("MOTEWATCH_", {"config": config, **flags}))
    with exclusive(settings.data, "run"), Supervisor(environment) as children:
        listen(settings.host, settings.port, "--port").close()
        if settings.address.embedded:
            listen("127.0.0.1", settings.broker_port, BUSY_BROKER_PORT).close()
            children.start(("broker",))
        with _connected(settings, children, stop) as broker:
            names = [*workers.NAMES, *["homeassistant"] * settings.homeassistant.enabled]
            names += ["router"] * clustered
            children.start(("gateway",), *(("worker", name) for name in names))
            _await(broker, settings, {"gateway", *names}, children, stop)
            # Sources come last: a broker keeps nothing for a worker that has never subscribed.
            if settings.bridge.sources:
                children.start(("worker", "bridge"))
                _await(broker, settings, {"bridge"}, children, stop)
            if simulate:
                _clear_demo(broker, settings)
                children.start(("simulate", "--site", DEMO_SITE, *simulate))
        if not stop.is_set():
            print(_welcome(settings, DEMO_SITE if simulate else "+"), flush=True)
        while not stop.wait(0.25):
            children.revive()


def _variables(prefix: str, flags: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in flags.items():
        if isinstance(value, dict):
            yield from _variables(f"{prefix}{name.upper()}__", value)
        elif value is not None:
            yield (
                prefix + name.upper(),
                json.dumps(value) if isinstance(value, list) else str(value),
            )


def _connected(settings: Settings, children: Supervisor, stop: threading.Event) -> Connection:
    """A connection that hears statuses. The embedded broker is given time to start."""
    broker = Connection(settings.address, {settings.topics.every("status"): 0})
    while settings.address.embedded and not broker.ready and not stop.is_set():
        _check(children)
        broker.receive(0.05)
    return broker


def _await(
    broker: Connection,
    settings: Settings,
    services: set[str],
    children: Supervisor,
    stop: threading.Event,
) -> None:
    awaited = {settings.topics.status(name) for name in services}
    while awaited and not stop.is_set():
        _check(children)
        heard = broker.receive(0.1)
        awaited -= {new.topic for new in heard if not new.retained and is_online(new.payload)}


def _check(children: Supervisor) -> None:
    """A child that cannot even start has said why, and would only fail again."""
    if children.dead():
        sys.exit(1)


def _clear_demo(broker: Connection, settings: Settings) -> None:
    topics = settings.topics
    broker.publish(topics.of(DEMO_SITE, "reset"), b"{}")
    broker.listen({topics.of(DEMO_SITE, "truth/#"): 0})
    while retained := [old for old in broker.receive(0.2, linger=0.2) if old.retained]:
        for old in retained:
            broker.publish(old.topic, b"", retain=True)


def _welcome(settings: Settings, site: str) -> str:
    host = "127.0.0.1" if settings.host in ("0.0.0.0", "::") else settings.host
    web = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    broker = settings.address
    listing = f"/api/sites/{site}/links" if site == DEMO_SITE else "/api/sites"
    return (
        f"motewatch is running. Ctrl-C stops it.\n"
        f"  Dashboard  {web}/\n"
        f"  REST       curl {web}{listing}\n"
        f"  MQTT       mosquitto_sub -h {broker.host} -p {broker.port} "
        f"-t '{settings.prefix}/{site}/links/#'\n"
        f"  Data       {'in PostgreSQL' if settings.store else settings.data}"
    )
