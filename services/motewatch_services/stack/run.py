"""`run` and `demo`: start every service in the right order, and keep them running."""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from typing import NamedTuple

from motewatch.errors import Refusal
from motewatch.messages.topics import DEMO_SITE
from motewatch_services import workers
from motewatch_services.gateway.guard import check_exposure
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.runtime.ports import listen
from motewatch_services.runtime.service import read_statuses, stop_signal
from motewatch_services.runtime.store.database import exclusive
from motewatch_services.settings import Settings
from motewatch_services.stack import brokers, services
from motewatch_services.stack.brokers import sessions
from motewatch_services.stack.brokers.probe import round_trip
from motewatch_services.stack.supervisor import Child, Supervisor, stop

log = logging.getLogger(__name__)

SHARED_PROCESSES = (
    ("links", "outliers", "positions", "fusion"),
    ("gateway", "alerts", "homeassistant"),
)
"""To save memory, the workers that need numba share a process, and their readers another."""
PROBE_EVERY = 5.0
"""Seconds between round trips through the private broker."""
FAILED_PROBES = 3
"""So many failures in a row mean that the broker is stuck, and not merely busy."""
BROKER_START_SECONDS = 120.0
"""How long a broker may take to load its saved queues before it first answers."""


class Demo(NamedTuple):
    simulate: Callable[..., None]
    """Publishes the simulated network. With `past=True`, its past comes first."""
    past_seconds: float


def run(settings: Settings, demo: Demo | None = None) -> None:
    """Run until SIGINT or SIGTERM."""
    check_exposure(settings)
    names = [*workers.NAMES]
    if settings.servers():
        names.append("router")
    if settings.homeassistant.enabled:
        names.append("homeassistant")
    with exclusive(settings.data, "run"), Supervisor() as supervisor:
        listen(settings.host, settings.port, "--port").close()
        stack = _Stack(settings, supervisor)
        stack.check_broker()
        services.preload()
        stack.start_broker()
        stack.start_services(["gateway", *names])
        # Sources come last, since a broker keeps nothing for a worker that has never subscribed.
        if settings.bridge.sources:
            stack.start_services(["bridge"])
        if not stack.stopping.is_set():
            print(_welcome(settings, DEMO_SITE if demo else "+"), flush=True)
        stack.wait_until_compiled()
        if demo and not stack.stopping.is_set():
            _start_demo(demo, settings, supervisor)
        stack.supervise()


def on_free_broker_port(settings: Settings) -> Settings:
    """The settings with the private broker moved past any port in use, unless one was chosen."""
    if "broker_port" in settings.model_fields_set:
        return settings
    port = next(filter(_is_free, count(settings.broker_port)))
    return settings.model_copy(update={"broker_port": port})


def _is_free(port: int) -> bool:
    try:
        listen("127.0.0.1", port, "--broker-port").close()
    except Refusal:
        return False
    return True


class _Stack:
    def __init__(self, settings: Settings, supervisor: Supervisor) -> None:
        self._settings, self._supervisor = settings, supervisor
        self._broker: Child | None = None
        self._probed, self._broker_answered, self._failed_probes = 0.0, 0.0, 0
        self._compiling: set[str] = set()
        self.stopping = stop_signal()

    def check_broker(self) -> None:
        """Refuse at once if the private broker cannot start, or the user's does not answer."""
        if self._settings.address.private:
            brokers.check(self._settings)
        else:
            with Connection(self._settings.address):
                pass

    def start_broker(self) -> None:
        """Start the private broker, if there is to be one, and wait for it."""
        settings = self._settings
        if not settings.address.private:
            return
        serve = partial(brokers.serve, settings, "broker", sessions.of_services(settings))
        [self._broker] = self._supervisor.start({"broker": serve})
        self._settings = settings.with_supervised_broker()
        while round_trip(settings) is None and self._keep_waiting(0.1):
            pass
        self._broker_answered = time.monotonic()

    def start_services(self, names: list[str]) -> None:
        """Start them as one stage, and wait until each is online or says that it is compiling."""
        settings, awaited = self._settings, set(names)
        if self.stopping.is_set():
            return
        # Each child inherits this connection's socket, which is harmless once we have said goodbye.
        with Connection(settings.address, {settings.topics.every("status"): 0}) as broker:
            groups = _processes(names, settings)
            self._supervisor.start(
                {_title(group): partial(services.serve, group, settings) for group in groups}
            )
            while awaited and self._keep_waiting(0):
                # A retained status may be from an earlier run.
                news = read_statuses(each for each in broker.receive(0.1) if not each.retained)
                for name in awaited & news.keys():
                    if news[name].state != "offline":
                        awaited.remove(name)
                    if news[name].state == "starting":
                        self._compiling.add(name)

    def wait_until_compiled(self) -> None:
        if not self._compiling or self.stopping.is_set():
            return
        print(
            "This first start compiles for a minute or more. Input is kept meanwhile.", flush=True
        )
        filters = {self._settings.topics.status(name): 0 for name in self._compiling}
        with closing(Connection(self._settings.address, filters)) as broker:
            while self._compiling and not self.stopping.is_set():
                news = read_statuses(broker.receive(0.25))
                self._compiling -= {name for name in news if news[name].state == "online"}
                self._look_after_children()
        if not self._compiling:
            print("Compiled.", flush=True)

    def supervise(self) -> None:
        while not self.stopping.wait(0.25):
            self._look_after_children()

    def _look_after_children(self) -> None:
        for child in self._supervisor.children:
            child.revive()
        if self._broker and self._broker.alive and time.monotonic() - self._probed > PROBE_EVERY:
            self._stop_if_stuck(self._broker)
            self._probed = time.monotonic()

    def _stop_if_stuck(self, broker: Child) -> None:
        if round_trip(self._settings) is not None:
            self._broker_answered, self._failed_probes = time.monotonic(), 0
            return
        young = time.monotonic() - broker.started < BROKER_START_SECONDS
        still_starting = young and self._broker_answered < broker.started
        self._failed_probes = 0 if still_starting else self._failed_probes + 1
        if self._failed_probes >= FAILED_PROBES:
            log.warning("the broker no longer passes messages on")
            stop([broker])

    def _keep_waiting(self, seconds: float) -> bool:
        # A child that cannot even start has said why, and would only fail again.
        if not all(child.alive for child in self._supervisor.children):
            sys.exit(1)
        return not self.stopping.wait(seconds)


def _processes(names: list[str], settings: Settings) -> list[list[str]]:
    """The services that each process runs."""
    groups = () if settings.separate_workers else SHARED_PROCESSES
    shared = [[name for name in group if name in names] for group in groups]
    alone = [[name] for name in names if not any(name in group for group in shared)]
    return [group for group in shared + alone if group]


def _title(group: list[str]) -> str:
    return " ".join(group if "gateway" in group else ["worker", *group])


def _start_demo(demo: Demo, settings: Settings, supervisor: Supervisor) -> None:
    _clear_demo(settings)
    [simulator] = supervisor.start({"simulate": partial(demo.simulate, past=True)})
    simulator.function = demo.simulate  # started again, it must not publish the past twice
    if days := round(demo.past_seconds / 86_400):
        print(f"Loading {days} days of history, which takes up to a minute.", flush=True)


def _clear_demo(settings: Settings) -> None:
    topics = settings.topics
    with Connection(settings.address, {topics.of(DEMO_SITE, "truth/#"): 0}) as broker:
        broker.publish(topics.of(DEMO_SITE, "reset"), b"{}")
        while retained := [old for old in broker.receive(0.2, linger=0.2) if old.retained]:
            for old in retained:
                broker.publish(old.topic, b"", retain=True)


def _welcome(settings: Settings, site: str) -> str:
    host = "127.0.0.1" if settings.host in ("0.0.0.0", "::") else settings.host
    web = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    broker = settings.address
    listing = f"/api/sites/{site}/links" if site == DEMO_SITE else "/api/sites"
    login = f"-u {broker.user} -P PASSWORD " if broker.private and broker.user else ""
    return (
        f"motewatch is running. Ctrl-C stops it.\n"
        f"  Dashboard  {web}/\n"
        f"  REST       curl {web}{listing}\n"
        f"  MQTT       mosquitto_sub -h {broker.host} -p {broker.port} {login}"
        f"-t '{settings.prefix}/{site}/links/#'\n"
        f"  Broker     {brokers.describe(settings) if broker.private else broker}\n"
        f"  Data       {'in PostgreSQL' if settings.store else settings.data}"
    )
