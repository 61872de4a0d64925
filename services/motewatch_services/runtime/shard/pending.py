"""Increments of rollups, gathered in memory so that many are written at once."""

import time
from collections.abc import Mapping
from math import inf

import polars as pl

from motewatch.messages.outputs import Message
from motewatch.stream.processor import Outputs

WRITE_EVERY = 1.0
"""Seconds, so that the history is no further behind than the latest states."""
TRICKLE_ROWS, TRICKLE_EVERY, TRICKLE_BURST = 100, 30.0, 60
"""A write of fewer rows than this is mostly overhead. After a burst of 60 of them, one is made only
every 30 s, which spares a town's disk about 75 MB a day."""
MOST_ROWS = 200_000

SiteOutputs = list[tuple[str, Outputs | None]]


class PendingRollups:
    """A crash loses nothing here: replaying the journal gives the same increments again."""

    def __init__(self, messages: Mapping[str, type[Message]]) -> None:
        self._topics = {topic for topic, kind in messages.items() if kind.nature == "rollup"}
        self._frames: dict[str, dict[str, list[pl.DataFrame]]] = {}
        self._rows, self._released_at = 0, -inf
        self._burst_refilled_at = -inf

    def __bool__(self) -> bool:
        return bool(self._frames)

    @property
    def due_at(self) -> float:
        """When to `release` them, on the monotonic clock."""
        if not self._frames:
            return inf
        due = self._released_at + (WRITE_EVERY if self._rows < MOST_ROWS else 0.0)
        if self._rows < TRICKLE_ROWS:
            return max(due, self._burst_refilled_at - TRICKLE_BURST * TRICKLE_EVERY)
        return due

    def hold_back(self, outputs: SiteOutputs) -> SiteOutputs:
        """Keep the increments among `outputs`, and return the rest."""
        rest: SiteOutputs = []
        for site, frames in outputs:
            if frames is None:
                self._frames.pop(site, None)
            for topic in self._topics.intersection(frames or ()):
                if frames and len(frame := frames.pop(topic)):
                    self._frames.setdefault(site, {}).setdefault(topic, []).append(frame)
                    self._rows += len(frame)
            if frames != {}:
                rest.append((site, frames))
        return rest

    def release(self) -> SiteOutputs:
        if not self._frames:
            return []
        now = time.monotonic()
        if self._rows < TRICKLE_ROWS:
            self._burst_refilled_at = max(self._burst_refilled_at, now) + TRICKLE_EVERY
        held, self._frames, self._rows, self._released_at = self._frames, {}, 0, now
        return [
            (site, {topic: pl.concat(some, how="diagonal_relaxed") for topic, some in own.items()})
            for site, own in held.items()
        ]
