"""The latest measurement between each two nodes, and how long it counts."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from motewatch.messages import limits
from motewatch.positions.fixes import Floats, Ints
from motewatch.positions.settings import PositionSettings
from motewatch.stream.clock import Clock
from motewatch.stream.compiling import jit
from motewatch.stream.processor import State
from motewatch.stream.table import Table


class Kind(IntEnum):
    """What a pair measures."""

    RANGE = 0
    SIGNAL = 1
    SCAN = 2
    """A scanning node is paired with itself, which gives it a clock and drops its duplicates."""


LETTERS = "rsc"
"""Each kind in a pair's id."""

PAIR = np.dtype(
    [
        *((name, "i8") for name in ("src", "dst", "kind")),
        *((name, "f8") for name in ("time", "before", "value")),
        ("doubted", "?"),
    ]
)
HEARD = np.dtype([("time", "f8"), ("seen", "f8"), ("sent", "f8")])
"""A node's latest event `time`, and the site's `elapsed` when it last was `seen` in a measurement
and when it last `sent` one."""

SMOOTHING = (0.2, 2.0, 1.0)
"""Seconds, by kind. A range is precise enough to show a step; a signal must be averaged first."""
LEAP = (3.0, 25.0, math.inf)
"""Metres and dB. A larger change than this and any motion is believed only when it lasts."""
OWN_PACES = 5
SENDER_PACES = np.array([3, 20, 3])
"""A measurement ages out when its sender has gone on for `OWN_PACES` of the pair's and for this
many of its own. Weak links lose most frames, so signals get longer."""
SHORTEST_LIFE = 2.0
"""Seconds for which a measurement counts, however brisk its sender."""
STRAY = 60.0
"""Seconds. A time so far behind the last, yet after the one before, shows that the last was off."""
REDELIVERY, REDELIVERY_STEPS = 3600.0, 100
"""No duplicate is further behind than both so many seconds and so many of its pair's steps."""
MOST_PAIRS = 2 * limits.LINKS
"""Each link may have a range beside its signal."""
PAIRS_FULL, NODES_FULL = -1, -2


class Pairs:
    """Directed pairs of the rows of `nodes`, whose field `heard` is a `HEARD`.

    Each pair is a sender to the clock: a node ranges to its neighbours in a burst, so only a pair
    has a steady pace.
    """

    def __init__(self, nodes: Table, settings: PositionSettings) -> None:
        self._nodes, self._settings = nodes, settings
        self.table = Table(PAIR, MOST_PAIRS, src=-1, time=-math.inf, before=-math.inf)
        self.clock = Clock()
        self.taken = [0] * len(Kind)
        """How many measurements there have been of each kind."""

    def find(self, kinds: Ints, src: list[str], dst: list[str]) -> Ints:
        """Each pair's row, made if it is new; or `PAIRS_FULL` or `NODES_FULL`."""
        letters = map(LETTERS.__getitem__, kinds.tolist())
        keys = list(map("\0".join, zip(src, dst, letters, strict=True)))
        index = self.table.index
        try:
            return np.fromiter(map(index.__getitem__, keys), np.int64, len(keys))
        except KeyError:
            return np.array([index[key] if key in index else self._add(key) for key in keys])

    def take(self, pairs: Ints, times: Floats, values: Floats) -> tuple[Ints, Floats]:
        """Learn measurements in their order. Returns which were new, and `elapsed` at each."""
        rows = self.table.rows
        new = np.flatnonzero(_smooth(rows, pairs, times, values, self._settings.speed))
        pairs, times = pairs[new], times[new]
        elapsed = self.clock.observe(pairs, times)
        _hear(self._nodes.rows, rows, pairs, times, elapsed)
        counts = np.bincount(rows["kind"][pairs], minlength=len(Kind))
        self.taken = (self.taken + counts).tolist()
        return new, elapsed

    def by_age(self) -> tuple[Ints, Ints]:
        """The rows that still count, and those that have aged out."""
        used = np.flatnonzero(self.table.rows["src"] >= 0)
        src, kind = self.table.rows["src"][used], self.table.rows["kind"][used]
        pulses = self.clock.pulses[used]
        paces = np.full((len(self._nodes.ids), len(Kind)), math.inf)
        np.minimum.at(paces, (src, kind), np.where(pulses["beats"] > 1, pulses["pace"], math.inf))
        life = np.maximum(OWN_PACES * pulses["pace"], SENDER_PACES[kind] * paces[src, kind])
        passed = self._nodes.rows["heard"]["sent"][src] - pulses["seen"]
        old = passed > np.maximum(life, SHORTEST_LIFE)
        old |= self.clock.elapsed - pulses["seen"] > self._settings.max_age
        return used[~old], used[old]

    def forget(self, rows: Ints) -> None:
        self.table.forget(rows)
        self.clock.forget(rows)

    def snapshot(self) -> State:
        return {"table": self.table.snapshot(), "clock": self.clock.snapshot(), "taken": self.taken}

    def restore(self, state: State) -> None:
        self.table.restore(state["table"])
        self.clock.restore(state["clock"])
        self.taken = list(state["taken"])

    def _add(self, key: str) -> int:
        if len(self.table.index) >= self.table.limit:
            return PAIRS_FULL
        src, dst, kind = key.split("\0")
        nodes = self._nodes
        if len(nodes.index) + len({src, dst} - nodes.index.keys()) > nodes.limit:
            return NODES_FULL
        row = self.table.row(key)
        pair = self.table.rows[row]
        pair["src"], pair["dst"], pair["kind"] = nodes.row(src), nodes.row(dst), LETTERS.index(kind)
        return row


@jit(allocates=True)
def _smooth(
    rows: NDArray[np.void], pairs: Ints, times: Floats, values: Floats, speed: float
) -> NDArray[np.bool_]:
    new = np.zeros(len(pairs), np.bool_)
    for at in range(len(pairs)):
        pair, time = rows[pairs[at]], times[at]
        step = time - pair["time"]
        # A time no later than the last is a duplicate, unless the sender's clock was put right:
        # after one stray date, or by more than any redelivery could be behind.
        stray = step < -STRAY and time > pair["before"]
        oldest = max(REDELIVERY, REDELIVERY_STEPS * (pair["time"] - pair["before"]))
        if -oldest <= step <= 0 and not stray:
            continue
        new[at], kind, change = True, pair["kind"], values[at] - pair["value"]
        pair["before"], pair["time"] = pair["time"], time
        leap = abs(change) > LEAP[kind] + 2 * speed * abs(step)
        if not leap:
            pair["value"] += change * (1 - math.exp(-abs(step) / SMOOTHING[kind]))
        elif pair["doubted"]:
            pair["value"] = values[at]
        pair["doubted"] = leap and not pair["doubted"]
    return new


@jit(allocates=True)
def _hear(
    nodes: NDArray[np.void],
    rows: NDArray[np.void],
    pairs: Ints,
    times: Floats,
    elapsed: Floats,
) -> None:
    for at in range(len(pairs)):
        pair = rows[pairs[at]]
        src, dst = nodes[pair["src"]]["heard"], nodes[pair["dst"]]["heard"]
        # A node that sends is dated by its own clock, never by a neighbour's.
        if math.isnan(dst["sent"]):
            dst["time"] = times[at]
        src["time"], src["sent"] = times[at], elapsed[at]
        src["seen"] = dst["seen"] = elapsed[at]
