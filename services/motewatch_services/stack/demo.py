"""What `demo` adds to `run`."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

from motewatch.errors import Refusal
from motewatch.messages.topics import DEMO_SITE
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.runtime.ports import listen
from motewatch_services.settings import Settings
from motewatch_services.stack.supervisor import Supervisor


class Demo(NamedTuple):
    simulate: Callable[..., None]
    """Publishes the simulated network. With `past=True`, its past comes first."""
    past_seconds: float

    def start(self, settings: Settings, supervisor: Supervisor) -> None:
        _clear_site(settings)
        [simulator] = supervisor.start({"simulate": partial(self.simulate, past=True)})
        simulator.function = self.simulate  # started again, it must not publish the past twice
        if days := round(self.past_seconds / 86_400):
            print(f"Loading {days} days of history, which takes up to a minute.", flush=True)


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


def _clear_site(settings: Settings) -> None:
    topics = settings.topics
    with Connection(settings.address, {topics.of(DEMO_SITE, "truth/#"): 0}) as broker:
        broker.publish(topics.of(DEMO_SITE, "reset"), b"{}")
        while retained := [old for old in broker.receive(0.2, linger=0.2) if old.retained]:
            for old in retained:
                broker.publish(old.topic, b"", retain=True)
