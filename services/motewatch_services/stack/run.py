"""`run` and `demo`: start every service in the right order, and keep them running."""

import logging
import sys
import time
from collections.abc import Callable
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
        stack.start_broker()
        stack.start_services(["gateway", *names])
        # Sources come last, since a broker keeps nothing for a worker that has never subscribed.
        if settings.bridge.sources:
            stack.start_services(["bridge"])
        if stack.stopping.is_set():
            return
        if demo:
            _start_demo(demo, settings, supervisor)
        print(_welcome(settings, DEMO_SITE if demo else "+"), flush=True)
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
        self._broker_answered, self._failed_probes = 0.0, 0
        self.stopping = stop_signal()

    def start_broker(self) -> None:
        """Start the private broker and wait for it, or else check that the user's one answers."""
        settings = self._settings
        if not settings.address.private:
            with Connection(settings.address):
                return
        brokers.check(settings)
        serve = partial(brokers.serve, settings, "broker", sessions.of_services(settings))
        [self._broker] = self._supervisor.start({"broker": serve})
        self._settings = settings.with_supervised_broker()
        while round_trip(settings) is None and self._keep_waiting(0.1):
            pass
        self._broker_answered = time.monotonic()

    def start_services(self, names: list[str]) -> None:
        """Start them as one stage, and wait until each has said that it is online."""
        settings, awaited = self._settings, set(names)
        if self.stopping.is_set():
            return
        with Connection(settings.address, {settings.topics.every("status"): 0}) as broker:
            self._supervisor.start(
                {_command(name): partial(services.serve, name, settings) for name in names}
            )
            while awaited and self._keep_waiting(0):
                # A retained status may be from an earlier run.
                news = read_statuses(each for each in broker.receive(0.1) if not each.retained)
                awaited -= {name for name, status in news.items() if status.state == "online"}

    def supervise(self) -> None:
        probed = time.monotonic()
        while not self.stopping.wait(0.25):
            for child in self._supervisor.children:
                child.revive()
            if self._broker and self._broker.alive and time.monotonic() - probed > PROBE_EVERY:
                self._stop_if_stuck(self._broker)
                probed = time.monotonic()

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


def _command(service: str) -> str:
    return service if service == "gateway" else f"worker {service}"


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
