"""When the private Mosquitto saves. Each save rewrites all of its state, which wears an SD card."""

import signal
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from motewatch.messages.outputs import Status
from motewatch_services.runtime.service import HEARTBEAT
from motewatch_services.settings import Settings
from motewatch_services.stack.brokers.probe import round_trip
from motewatch_services.stack.supervisor import Child

BEHIND_SECONDS = 5.0
"""A service whose input or status is later than this is behind. A shorter delay is just a burst."""
ROUTINE_SAVE_SECONDS = 6 * 3600
"""Between saves while no input waits. These keep the user's own sessions and retained messages."""


class SavedState:
    """Mosquitto's file, and whether the queues in it are `spent`: already delivered.

    A save that is made with every service caught up holds only the few messages that were on
    their way. Those were delivered a moment later, so a restart from that save discards them.
    """

    def __init__(self, folder: Path) -> None:
        self.file = folder / "mosquitto.db"
        self._spent_mark = folder / "saved-queues-are-spent"

    @property
    def spent(self) -> bool:
        return self._spent_mark.exists() and self._spent_mark.read_text() == self._version()

    def mark_spent(self) -> None:
        """The mark lapses with the next save, such as the one that Mosquitto makes as it stops."""
        self._spent_mark.write_text(self._version())

    def _version(self) -> str:
        return str(self.file.exists() and self.file.stat().st_mtime_ns)


class SavePolicy:
    """A service puts its input on its own disk at once. So the broker has something to keep only
    while a service is behind, and one more save afterwards clears that from the broker's file.
    """

    def __init__(self, started: float) -> None:
        self.started = self._saved = started
        self._behind_since: float | None = started

    def is_due(self, now: float, behind: bool) -> bool:
        if behind:
            self._behind_since = now if self._behind_since is None else self._behind_since
            # A service that stays away for days must not cause a save every few seconds.
            due = now - self._saved >= (now - self._behind_since) / 4
        else:
            due = self._behind_since is not None or now - self._saved >= ROUTINE_SAVE_SECONDS
            self._behind_since = None
        if due:
            self._saved = now
        return due


class Saver:
    """Has a running Mosquitto save what it keeps for these `services`."""

    def __init__(
        self, broker: Child, settings: Settings, state: SavedState, services: Collection[str]
    ) -> None:
        self._broker, self._settings = broker, settings
        self._state, self._services = state, services
        self._policy = SavePolicy(broker.started)

    def save_if_due(self, statuses: Mapping[str, Status]) -> None:
        if self._policy.started != self._broker.started:
            self._policy = SavePolicy(self._broker.started)
        behind = any(_is_behind(statuses.get(service)) for service in self._services)
        if self._policy.is_due(time.monotonic(), behind):
            self._broker.signal(signal.SIGUSR1)
            # Mosquitto has one thread, so it answers only once it has saved.
            if not behind and round_trip(self._settings) is not None:
                with suppress(OSError):  # on a full disk, the workers say so
                    self._state.mark_spent()


def _is_behind(status: Status | None) -> bool:
    if status is None or status.state != "online":
        return True
    overdue = time.time() - (status.time or 0) - HEARTBEAT
    return max(status.lag or 0, overdue) > BEHIND_SECONDS
