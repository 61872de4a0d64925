"""When a shard's sites are ticked, and how much of its time other work may take from the input."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

SHORTEST_TICK, USUAL_TICK, LONGEST_TICK = 0.25, 0.5, 30.0
JUST_STOPPED = 0.2, 1.5
"""Between so many seconds after a site's last input, ticks are at their shortest. The last frames
are then counted promptly."""
TICKS_PER_SILENCE = 20
"""Later, the time between ticks grows with the silence, which is so timed to within 5 %."""
CHANGES_DUE_WITHIN = 2.0
"""Seconds. A retained message that the once-a-second rule holds back comes due within this."""


@dataclass(slots=True)
class SiteTimes:
    """When a site last had input, was last ticked, and last changed in any way."""

    heard: float
    ticked: float
    changed: float

    def next_tick(self, now: float) -> float:
        quiet = now - self.heard
        if JUST_STOPPED[0] < quiet < JUST_STOPPED[1]:
            return self.ticked + SHORTEST_TICK
        return self.ticked + min(max(USUAL_TICK, quiet / TICKS_PER_SILENCE), LONGEST_TICK)


class Schedule(dict[str, SiteTimes]):
    """By site, on the monotonic clock."""

    def hear(self, site: str, now: float) -> None:
        self.setdefault(site, SiteTimes(now, now, now)).heard = now

    def ticks(self, now: float, listening: bool) -> dict[str, float]:
        """The sites to tick now, and for how long each has been idle while we were `listening`."""
        due = {}
        for site, times in self.items():
            if now >= times.next_tick(now):
                idle = listening and now - times.heard >= SHORTEST_TICK
                due[site] = round(now - max(times.heard, times.ticked), 3) if idle else 0.0
                times.ticked = now
        return due

    def next_tick(self, now: float) -> float:
        return min((times.next_tick(now) for times in self.values()), default=now + LONGEST_TICK)

    def recently_changed(self, now: float) -> list[str]:
        """The sites that may have a retained message to publish."""
        return [site for site, times in self.items() if now - times.changed < CHANGES_DUE_WITHIN]


@dataclass(slots=True)
class TimeBudget:
    """Keeps some work to a `share` of the time. It can save up for a `burst` of so many seconds."""

    share: float
    burst: float = 0.0
    _balanced_at: float = field(default=float("-inf"), init=False)
    """When the work done so far will have come down to its share."""

    @property
    def available_at(self) -> float:
        """The earliest time at which more work fits the budget."""
        return self._balanced_at - self.burst / self.share

    @contextmanager
    def spending(self, weight: float = 1.0) -> Iterator[None]:
        start = time.monotonic()
        yield
        spent = weight * (time.monotonic() - start)
        self._balanced_at = max(self._balanced_at, start) + spent / self.share

    def reset(self) -> None:
        self._balanced_at = float("-inf")
