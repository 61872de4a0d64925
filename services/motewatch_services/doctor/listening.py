"""Listening in on brokers, with no session and no message of our own."""

import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack

from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch_services.bridge.journal import Arrival
from motewatch_services.runtime.batch import stamps
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.runtime.service import stop_signal
from motewatch_services.settings import Settings
from motewatch_services.settings.address import Address
from motewatch_services.sources import registry

Say = Callable[[str], None]
"""Tells the user of progress."""


def known_filters(settings: Settings) -> dict[Address, list[str]]:
    """Those of the sources in the settings; with none, of every source and native input."""
    wanted: dict[Address, list[str]] = {}
    for feed in settings.bridge.feeds(settings.address):
        source = registry.create(feed.kind, settings.adapters)
        wanted.setdefault(feed.address, []).extend(source.filters + source.optional_filters)
    if not wanted:
        sources = registry.every(settings.adapters).values()
        native = [settings.topics.every(kind) for kind in INPUTS]
        wanted[settings.address] = native + [
            name for one in sources for name in one.filters + one.optional_filters
        ]
    return wanted


def listen(
    wishes: Mapping[Address, Sequence[Sequence[str]]], seconds: float, say: Say
) -> Generator[tuple[Address, list[Arrival]], None, None]:
    """Batches, until the time is up or Ctrl-C. Each broker has lists of filters, best first."""
    with ExitStack() as stack:
        brokers = [_connect(stack, *wish, say) for wish in wishes.items()]
        stop = stop_signal()
        say(f"Listening to {', '.join(map(str, wishes))}")
        deadline, latest = time.monotonic() + seconds, 0.0
        while not stop.is_set() and time.monotonic() < deadline:
            for broker in brokers:
                if deliveries := broker.receive(0.1 / len(brokers)):
                    times = stamps(len(deliveries), latest)
                    latest, stamped = times[-1], zip(deliveries, times, strict=True)
                    yield broker.address, [Arrival(*new[:3], at) for new, at in stamped]


def _connect(
    stack: ExitStack, address: Address, choices: Iterable[Sequence[str]], say: Say
) -> Connection:
    """Subscribed to as much as the broker allows of the first choice that it allows at all."""
    trouble = None
    for filters in choices:
        while filters:
            broker = Connection(address, dict.fromkeys(filters, 0))
            try:
                return stack.enter_context(broker)
            except Refusal:
                if not broker.forbidden:
                    raise
            trouble = broker.trouble
            say(f"{address} refused the subscription to {', '.join(broker.forbidden)}")
            filters = [name for name in filters if name not in broker.forbidden]
    raise Refusal(trouble)
