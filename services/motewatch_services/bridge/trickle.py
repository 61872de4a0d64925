"""Gathering a slow network's messages, to spare the workers' disk."""

from math import inf

from motewatch_services.bridge.journal import Native

LORAWAN_SECONDS = 15.0
"""Between a trickle's batches. A LoRaWAN device's next frame is minutes away, so this is prompt
enough. It must stay well within `RESEND_SECONDS`, which is what a restart sends again."""
BURST = 30
"""So many small batches pass at once, as when someone tries out a new device."""
FULL_BATCH = 20
"""So many of a network's messages are no trickle, and never wait."""


class Trickle:
    """Holds journalled messages back, so that they reach the workers together.

    Each batch costs the workers some 60 kB of writes, however little it holds.
    """

    def __init__(self, every: float) -> None:
        self._every, self._burst_refilled_at = every, -inf
        self._held: list[Native] = []
        self._messages = 0

    def add(self, natives: list[Native], messages: int) -> None:
        """The `natives` stand for so many of the network's `messages`."""
        self._held += natives
        self._messages += messages

    def due(self, now: float) -> list[Native]:
        """Release all that is held, or nothing yet."""
        if self._held and self._messages < FULL_BATCH:
            if now < self._burst_refilled_at - BURST * self._every:
                return []
            self._burst_refilled_at = max(self._burst_refilled_at, now) + self._every
        return self.release()

    def release(self) -> list[Native]:
        held, self._held, self._messages = self._held, [], 0
        return held
