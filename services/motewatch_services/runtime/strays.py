"""Messages under our prefix that no service takes, such as `motewatch/farm/packet`."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from difflib import get_close_matches
from functools import lru_cache
from queue import Queue
from typing import NamedTuple

from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch.messages.topics import NOWHERE, is_site
from motewatch_services.runtime.batch import Batch, cut
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.settings import Settings

log = logging.getLogger(__name__)

DEPTHS = "+", "+/+", "+/+/+"
"""MQTT cannot subscribe to all but some topics. Deeper ones would bring every link's state too."""
MOST_WAITING = 1000
"""Past this they wait at the broker, since the worker is not taking them."""


class Stray(NamedTuple):
    site: str
    message: Batch
    reason: str


class Strays:
    """Listens in a thread, on a connection of its own, so that it holds up no input."""

    def __init__(
        self, settings: Settings, kinds: Collection[str], wake: Callable[[], None]
    ) -> None:
        """`kinds` are the levels below a site that some service reads or writes."""
        self._settings, self._topics = settings, settings.topics
        self._kinds, self._wake = kinds, wake
        self._found = Queue[Stray](MOST_WAITING)
        self._judge = lru_cache(2**14)(self._fault)
        filters = {f"{settings.prefix}/{depth}": 0 for depth in DEPTHS}
        self._broker, self._stop = Connection(settings.address, filters), threading.Event()
        try:
            self._broker.__enter__()
        except Refusal as refusal:  # a broker's access rules may allow only our own topics
            log.warning("messages on mistyped topics will go unnoticed: %s", refusal)
            return
        threading.Thread(target=self._listen, daemon=True).start()

    def take(self) -> Iterator[Stray]:
        for _ in range(self._found.qsize()):
            yield self._found.get()

    def close(self) -> None:
        self._stop.set()
        self._broker.wake()

    def _listen(self) -> None:
        with closing(self._broker):
            while not self._stop.is_set():
                for topic, payload, retained, *_ in self._broker.receive(1.0):
                    # A retained one was rejected when it was published.
                    if not retained and (fault := self._judge(topic)):
                        message = Batch([topic], [cut(payload)], [time.time()], self._topics.prefix)
                        self._found.put(Stray(fault[0], message, fault[1]))
                        self._wake()

    def _fault(self, topic: str) -> tuple[str, str] | None:
        """The site at which to reject a message on `topic`, and why; None if the topic is ours."""
        site, kind = self._topics.split(topic)
        # RabbitMQ turns the dots in a site's name into levels.
        is_dotted = self._settings.rabbit and topic.rpartition("/")[2] in self._kinds
        if site == "status" or kind in self._kinds or is_dotted:
            return None
        reason = f"nothing reads this topic: inputs go to {self._topics.prefix}/SITE/KIND, "
        if meant := get_close_matches(kind.lower(), INPUTS, 1):
            reason += f"and {kind!r} is no kind; did you mean {meant[0]!r}?"
        else:
            reason += f"where KIND is one of {', '.join(INPUTS)}"
        return site if kind and is_site(site) else NOWHERE, reason
