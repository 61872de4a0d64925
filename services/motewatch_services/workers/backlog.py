"""How far ahead of the workers a fast publisher is, so that it can wait before a broker drops."""

import time
from contextlib import suppress
from functools import cache

from pydantic import ValidationError

from motewatch.messages.outputs import Status
from motewatch_services import workers

MOST_BYTES = 2**24
"""A broker drops what it cannot hold. Ours holds several times this much for a worker."""
MOST_MESSAGES = 900
"""So few that they fit the queue of a Mosquitto with its default settings."""
CAUGHT_UP_LAG = 1.0
"""Seconds of lag under which a worker counts as having taken all that it was sent."""
PATIENCE = 120.0
"""Seconds to wait for a worker that says nothing."""


class Backlog:
    """Tell it each status that arrives and each input that is sent, and wait while it is `full`."""

    def __init__(self) -> None:
        self._shares: dict[str, float] = {}
        """By service online: what it was sent since it last caught up, as a share of the limits."""
        self._last_status: dict[str, float] = {}

    @property
    def full(self) -> bool:
        return any(
            share > 1 and time.monotonic() - self._last_status[service] < PATIENCE
            for service, share in self._shares.items()
        )

    def sent(self, kind: str | None, payload: bytes) -> None:
        """`kind` is None for a real network's message, which goes to the bridge."""
        for service in self._shares.keys() & _takers(kind):
            self._shares[service] += max(len(payload) / MOST_BYTES, 1 / MOST_MESSAGES)

    def hear(self, payload: bytes) -> None:
        """Take a message from a status topic."""
        with suppress(ValidationError):
            status = Status.model_validate_json(payload)
            self._last_status[status.service] = time.monotonic()
            share = self._shares.pop(status.service, 0.0)
            if status.state == "online":
                behind = (status.lag or 0) >= CAUGHT_UP_LAG
                self._shares[status.service] = share if behind else 0.0


@cache
def _takers(kind: str | None) -> set[str]:
    """Only these services are waited for, since one with nothing to do seldom reports."""
    if kind is None:
        return {"bridge"} | _takers("packets") | _takers("readings")
    jobs = map(workers.job, workers.NAMES)
    return {job.name for job in jobs if kind in (*job.inputs, *job.borrowed)}
