"""When a shard's sites are ticked, and how much of its time chores may take from the input."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

TICK, LONGEST_TICK = 0.25, 30.0
STIRRED_SECONDS = 2.0
"""What the once-a-second rule holds back comes due well within this."""


@dataclass(slots=True)
class Pace:
    """When a site last had input, was last ticked, and may last have a retained message due."""

    heard: float
    ticked: float
    stirred: float

    def tick_due(self, now: float) -> float:
        # Prompt just after input stops, so that the totals are; lazy once it is long over.
        quiet = now - self.heard
        return self.ticked + (
            TICK if 0.2 < quiet < 1.5 else min(max(0.5, quiet / 20), LONGEST_TICK)
        )


class Paces(dict[str, Pace]):
    """By site."""

    def hear(self, site: str, now: float) -> None:
        self.setdefault(site, Pace(now, now, now)).heard = now

    def ticks(self, now: float, attentive: bool) -> dict[str, float]:
        """The sites to tick now, and for how long each has been idle while we were `attentive`."""
        due = {}
        for site, pace in self.items():
            if now >= pace.tick_due(now):
                idle = attentive and now - pace.heard >= TICK
                due[site] = now - max(pace.heard, pace.ticked) if idle else 0.0
                pace.ticked = now
        return due

    def next_tick(self, now: float) -> float:
        return min((pace.tick_due(now) for pace in self.values()), default=now + LONGEST_TICK)

    def stirred(self, now: float) -> list[str]:
        return [site for site, pace in self.items() if now - pace.stirred < STIRRED_SECONDS]


@dataclass(slots=True)
class Ration:
    """A chore's `share` of the time. It can save up for a `burst` of that many seconds' work."""

    share: float
    burst: float = 0.0
    _earned: float = field(default=float("-inf"), init=False)
    """When the work done so far will have been earned."""

    @property
    def next(self) -> float:
        """When the chore may be done again."""
        return self._earned - self.burst / self.share

    @contextmanager
    def spending(self, rate: float = 1.0) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._earned = max(self._earned, start) + rate * (time.monotonic() - start) / self.share

    def forgive(self) -> None:
        self._earned = float("-inf")
