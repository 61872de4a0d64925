"""The recent measurements between each two nodes, and how long they count."""

import math
from enum import IntEnum

import numpy as np

from motewatch.messages import limits
from motewatch.positions.fixes import Floats, Ints
from motewatch.positions.settings import PositionSettings
from motewatch.positions.tracking.nodes import Node, Nodes
from motewatch.stream.clock import Clock
from motewatch.stream.compiling import jit
from motewatch.stream.processor import State
from motewatch.stream.records import Record, Records
from motewatch.stream.table import SEPARATOR, Table


class Kind(IntEnum):
    """What a pair measures. The last two only give their nodes a clock, and are not solved."""

    RANGE = 0
    SIGNAL = 1
    SCAN = 2
    """A scanning node is paired with itself."""
    GPS = 3


LETTERS = "rscg"
"""Each kind in a pair's id."""

SMOOTHING = (0.2, 2.0, 1.0, 1.0)
"""Seconds, by kind. A range is precise enough to show a step; a signal must be averaged first."""
LEAST_MEMORY = (0.0, 0.6, 0.0, 0.0)
"""The share of its weight that a mean keeps however old it is. So a slow sender's signal is still
averaged over its last few frames."""
MOST_WEIGHT = 32.0
"""Rows with one stamp count alike, up to this many, in case the sender's clock has stopped."""
LEAP = (3.0, 25.0, math.inf, math.inf)
"""Metres and dB. A larger change than this and any motion is believed only when it lasts."""
OWN_PACES = 5
SENDER_PACES = np.array([3, 20, 3, 3])
"""A measurement ages out when its sender has gone on for `OWN_PACES` of the pair's and for this
many of its own. Weak links lose most frames, so signals get longer."""
SHORTEST_LIFE = 2.0
"""Seconds for which a measurement counts, however brisk its sender."""
MOST_PAIRS = 2 * limits.LINKS
"""Each link may have a range beside its signal."""
PAIRS_FULL, NODES_FULL = -1, -2
FULL = {
    PAIRS_FULL: f"a site holds at most {MOST_PAIRS:,} measured pairs",
    NODES_FULL: f"a site holds at most {limits.POSITIONED_NODES:,} positioned nodes",
}


class Pair(Record):
    src: int = -1
    dst: int
    kind: int
    time: float = -math.inf
    value: float
    """The weighted mean of its recent ranges or RSSI."""
    snr: float = math.nan
    sf: float = math.nan
    weight: float
    doubted: bool
    """Whether its last value was set aside until the next confirms it."""


class Pairs:
    """Directed pairs of the rows of `nodes`.

    Each pair is a sender to the clock: a node ranges to its neighbours in a burst, so only a pair
    has a steady pace.
    """

    def __init__(self, nodes: Nodes, settings: PositionSettings) -> None:
        self._nodes, self._settings = nodes, settings
        self.table, self.clock = Table(Pair, MOST_PAIRS), Clock()
        self.taken = [0] * len(Kind)
        """How many measurements there have been of each kind."""

    def find(self, kinds: Ints, src: list[str], dst: list[str], until_full: bool) -> Ints:
        """Each pair's row, made if it is new; or `PAIRS_FULL` or `NODES_FULL`.

        With `until_full`, the result ends before the first pair that does not fit.
        """
        letters = map(LETTERS.__getitem__, kinds.tolist())
        keys = list(map(SEPARATOR.join, zip(src, dst, letters, strict=True)))
        index = self.table.index
        try:
            return np.fromiter(map(index.__getitem__, keys), np.int64, len(keys))
        except KeyError:
            rows = []
            for key in keys:
                if (row := index[key] if key in index else self._add(key)) < 0 and until_full:
                    break
                rows.append(row)
            return np.array(rows, np.int64)

    def take(self, pairs: Ints, measured: Floats) -> Floats:
        """Learn rows of `time, value, snr, sf` in their order. Returns the elapsed time at each."""
        rows = self.table.rows
        elapsed = self.clock.observe(pairs, measured[:, 0])
        _learn(self._nodes.rows, rows, pairs, measured, elapsed, self._settings.speed)
        self.taken = (self.taken + np.bincount(rows["kind"][pairs], minlength=len(Kind))).tolist()
        return elapsed

    def by_age(self) -> tuple[Ints, Ints]:
        """The rows that still count, and those that have aged out."""
        used = np.flatnonzero(self.table.rows["src"] >= 0)
        src, kind = self.table.rows["src"][used], self.table.rows["kind"][used]
        pulses = self.clock.pulses[used]
        life = np.maximum(OWN_PACES * pulses["pace"], SENDER_PACES[kind] * self._sender_pace(used))
        passed = self._nodes.rows["heard"]["sent"][src] - pulses["seen"]
        old = passed > np.maximum(life, SHORTEST_LIFE)
        old |= self.clock.elapsed - pulses["seen"] > self._settings.max_age
        return used[~old], used[old]

    def frames(self, rows: Ints) -> Floats:
        """How many of its sender's latest frames each of these pairs has heard, by their paces."""
        pulses = self.clock.pulses[rows]
        share = self._sender_pace(rows) / pulses["pace"].clip(1e-9)
        return np.asarray((SENDER_PACES[Kind.SIGNAL] * share).clip(1, pulses["beats"]))

    def of(self, nodes: Ints) -> Ints:
        """The pairs that these nodes are in."""
        src, dst = self.table.rows["src"], self.table.rows["dst"]
        return np.flatnonzero((src >= 0) & (np.isin(src, nodes) | np.isin(dst, nodes)))

    def forget(self, rows: Ints) -> None:
        self.table.forget(rows)
        self.clock.forget(rows)

    def snapshot(self) -> State:
        return {"table": self.table.snapshot(), "clock": self.clock.snapshot(), "taken": self.taken}

    def restore(self, state: State) -> None:
        self.table.restore(state["table"])
        self.clock.restore(state["clock"])
        self.taken = list(state["taken"])

    def _sender_pace(self, rows: Ints) -> Floats:
        """For each pair, the quickest pace among its sender's pairs of that kind; inf if none."""
        own, pulses = (
            (self.table.rows["src"][rows], self.table.rows["kind"][rows]),
            self.clock.pulses[rows],
        )
        paces = np.full((len(self._nodes.ids), len(Kind)), math.inf)
        np.minimum.at(paces, own, np.where(pulses["beats"] > 1, pulses["pace"], math.inf))
        return np.asarray(paces[own])

    def _add(self, key: str) -> int:
        if len(self.table.index) >= self.table.limit:
            return PAIRS_FULL
        src, dst, kind = key.split(SEPARATOR)
        nodes = self._nodes
        if len(nodes.index) + sum(end not in nodes.index for end in {src, dst}) > nodes.limit:
            return NODES_FULL
        row = self.table.row(key)
        pair = self.table.rows
        pair["src"][row], pair["dst"][row] = nodes.row(src), nodes.row(dst)
        pair["kind"][row] = LETTERS.index(kind)
        return row


@jit()
def _learn(
    nodes: Records[Node],
    rows: Records[Pair],
    pairs: Ints,
    measured: Floats,
    elapsed: Floats,
    speed: float,
) -> None:
    for at in range(len(pairs)):
        pair, time = rows[pairs[at]], measured[at, 0]
        _smooth(pair, time, measured[at, 1], measured[at, 2], speed)
        pair.sf = measured[at, 3]
        src, dst = nodes[pair.src].heard, nodes[pair.dst].heard
        # A node that sends is dated by its own clock, never by a neighbour's.
        if math.isnan(dst.sent):
            dst.time = time
        src.time, src.sent = time, elapsed[at]
        for end in (src, dst):
            end.seen = elapsed[at]
            if math.isnan(end.first_seen):
                end.first_seen = elapsed[at]


@jit(inline=True)
def _smooth(pair: Pair, time: float, value: float, snr: float, speed: float) -> None:
    """Take a value into the pair's mean, in which older values count less and less."""
    step, pair.time = abs(time - pair.time), time
    leap = abs(value - pair.value) > LEAP[pair.kind] + 2 * speed * step
    pair.doubted = leap and not pair.doubted
    if pair.doubted:
        return
    memory = 0.0 if leap else max(math.exp(-step / SMOOTHING[pair.kind]), LEAST_MEMORY[pair.kind])
    pair.weight = min(memory * pair.weight + 1, MOST_WEIGHT)
    pair.value += (value - pair.value) / pair.weight
    pair.snr = snr if math.isnan(pair.snr) else pair.snr + (snr - pair.snr) / pair.weight
