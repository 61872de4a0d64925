"""`run` and `demo`: start every service in the right order, and keep them running."""

import gc
import logging
from contextlib import closing
from functools import partial

from motewatch.messages.topics import DEMO_SITE
from motewatch_services import workers
from motewatch_services.gateway.access.guard import check_exposure
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.runtime.ports import listen
from motewatch_services.runtime.service import read_statuses, stop_signal
from motewatch_services.runtime.store.database import exclusive
from motewatch_services.settings import Settings
from motewatch_services.stack import brokers, services
from motewatch_services.stack.brokers import sessions
from motewatch_services.stack.brokers.probe import Watchdog
from motewatch_services.stack.demo import Demo
from motewatch_services.stack.supervisor import Child, Supervisor

log = logging.getLogger(__name__)

SHARED_PROCESSES = (
    ("links", "outliers", "positions", "fusion"),
    ("gateway", "alerts", "homeassistant", "bridge"),
)
"""To save memory, the workers that need numba share a process, and the other services another."""


def run(settings: Settings, demo: Demo | None = None) -> None:
    """Run until SIGINT or SIGTERM."""
    check_exposure(settings)
    with exclusive(settings.data, "run"), Supervisor() as supervisor:
        listen(settings.host, settings.port, "--port").close()
        stack = _Stack(settings, supervisor)
        stack.check_broker()
        services.preload()
        stack.start_broker()
        for stage in _stages(settings):
            stack.start_services(stage)
        if not stack.stopping.is_set():
            print(_welcome(settings, DEMO_SITE if demo else "+"), flush=True)
        stack.wait_until_compiled()
        if demo and not stack.stopping.is_set():
            demo.start(settings, supervisor)
        stack.supervise()


class _Stack:
    def __init__(self, settings: Settings, supervisor: Supervisor) -> None:
        self._settings, self._supervisor = settings, supervisor
        self._watchdog: Watchdog | None = None
        self._compiling: set[str] = set()
        self._groups: dict[Child, list[str]] = {}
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
        kept = sessions.of_services(settings)
        self._watchdog = brokers.start(self._supervisor, settings, "broker", kept)
        self._settings = settings.with_supervised_broker()
        while not self._watchdog.has_answered and self._keep_waiting(0.05):
            pass

    def start_services(self, names: list[str]) -> None:
        """Start them as one stage, and wait until each is online or says that it is compiling."""
        settings, awaited = self._settings, set(names)
        if self.stopping.is_set():
            return
        # Each child inherits this connection's socket, which is harmless once we have said goodbye.
        with Connection(settings.address, {settings.topics.every("status"): 0}) as broker:
            self._start(_processes(names, settings))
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
        print("This first start compiles for about a minute. Input is kept meanwhile.", flush=True)
        filters = {self._settings.topics.status(name): 0 for name in self._compiling}
        with closing(Connection(self._settings.address, filters)) as broker:
            while self._compiling and self._keep_waiting(0):
                news = read_statuses(broker.receive(0.25))
                self._compiling -= {name for name in news if news[name].state == "online"}
        if not self._compiling:
            print("Compiled.", flush=True)

    def supervise(self) -> None:
        while not self.stopping.wait(0.25):
            self._separate_failed()
            self._look_after_children()
            gc.collect()  # each probe of the broker leaves a connection, which is a cycle

    def _start(self, groups: list[list[str]]) -> None:
        functions = {
            _title(group): partial(services.serve, group, self._settings) for group in groups
        }
        self._groups |= zip(self._supervisor.start(functions), groups, strict=True)

    def _separate_failed(self) -> None:
        """A service that fails may well fail again, and must not keep its neighbours down."""
        for child, group in list(self._groups.items()):
            if child.failed and len(group) > 1:
                log.warning("%s failed; starting each in a process of its own", child.name)
                self._supervisor.dismiss(child)
                self._start([[name] for name in self._groups.pop(child)])

    def _look_after_children(self) -> None:
        self._supervisor.revive()
        if self._watchdog:
            self._watchdog.check()

    def _keep_waiting(self, seconds: float) -> bool:
        self._supervisor.exit_if_any_failed()
        self._look_after_children()
        return not self.stopping.wait(seconds)


def _stages(settings: Settings) -> list[list[str]]:
    """The services to run. Those of one stage start together."""
    names = ["gateway", *workers.NAMES]
    if settings.servers():
        names.append("router")
    if settings.homeassistant.enabled:
        names.append("homeassistant")
    if not settings.bridge.sources:
        return [names]
    # Unlike our own, the user's broker keeps nothing for a worker that has never subscribed.
    return [[*names, "bridge"]] if settings.address.private else [names, ["bridge"]]


def _processes(names: list[str], settings: Settings) -> list[list[str]]:
    """The services that each process runs."""
    groups = () if settings.separate_workers or settings.rabbit else SHARED_PROCESSES
    shared = [[name for name in group if name in names] for group in groups]
    alone = [[name] for name in names if not any(name in group for group in shared)]
    return [group for group in shared + alone if group]


def _title(group: list[str]) -> str:
    return " ".join(group if "gateway" in group else ["worker", *group])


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
