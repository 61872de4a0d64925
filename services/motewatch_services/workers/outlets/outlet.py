"""Passing alerts on straight from the store, so that a crash loses none."""

from __future__ import annotations

import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from motewatch.alerts.messages import Alert

if TYPE_CHECKING:
    from motewatch_services.runtime.store.results import Results

Alerts = dict[int, dict[str, Any]]
"""Raisings and clearings, each with its `site`, by their position among the stored events."""


class Outlet(ABC):
    """Follows the alerts of the sites that it `serves`, in order.

    The store is read and marked in the runner's thread. Another thread sends a page at a time, and
    after a crash it may send again what had not been marked.
    """

    page: ClassVar[int]
    """The most stored events that are read at once."""

    def __init__(self, mark: str, serves: Callable[[str], bool], results: Results) -> None:
        self._mark, self._serves, self._results = mark, serves, results
        # The store keeps the next position to send under the name `mark`. That is 0 for an outlet
        # that is new, which starts at the present.
        present = results.newest_event + 1
        self.position = self._marked = min(results.marks[mark] or present, present)
        results.mark(mark, self._marked)
        self._sender: threading.Thread | None = None

    def turn(self) -> None:
        busy = self._sender is not None and self._sender.is_alive()
        if (position := self.position) != self._marked:
            self._results.mark(self._mark, position)
            self._marked = position
        if busy or position > self._results.newest_event or not self.is_due():
            return
        events = self._results.events_after(position - 1, self.page)
        last = events[-1][0] if len(events) == self.page else self._results.newest_event
        alerts = {
            at: {"site": event.site, **json.loads(event.body)}
            for at, event in events
            if event.topic == Alert.topic and self._serves(event.site)
        }
        self._sender = threading.Thread(target=self._pass_on, args=(alerts, last), daemon=True)
        self._sender.start()

    def is_due(self) -> bool:
        """Asked while events are waiting: whether to send them now."""
        return True

    @abstractmethod
    def send(self, alerts: Alerts) -> bool:
        """Return whether they are dealt with. If not, they are given again with any newer ones."""

    def _pass_on(self, alerts: Alerts, last: int) -> None:
        if self.send(alerts):
            self.position = last + 1


def inert(text: str) -> str:
    """The text with no mention or link left in it that a chat would act on.

    A node may be called `@everyone` or `<!channel>`. A zero-width space breaks each of them.
    """
    return re.sub(r"[@<!\]](?=\S)", "\\g<0>\u200b", text)
