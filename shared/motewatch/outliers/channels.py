"""A site's channels: one for each attribute of each node."""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.messages import limits
from motewatch.stream.clock import LONGEST_STEP, Clock, forgettable
from motewatch.stream.compiling import jit
from motewatch.stream.processor import State
from motewatch.stream.records import Record, Records
from motewatch.stream.table import SEPARATOR, PairIndex, Rows, Table

CHANNELS = 200_000
"""The most that a live site holds: about 300 MB."""
CROWDED = f"a node has at most {limits.ATTRIBUTES} attributes, and a site {CHANNELS:,} in all"
SWEEP_SECONDS = 900.0
"""The time between searches for channels to forget, so that an idle tick costs nothing."""
LEAP = 100.0
"""In paces. After a longer step forwards, a step back is taken for a wrong clock put right."""
RESET_AFTER = 8
"""This many old times in a row mean that the node's clock was set back, and is followed again."""
PACE_MEMORY = 8
"""The number of recent intervals that a channel's pace is averaged over."""


class Channel(Record):
    """What is kept about one attribute of one node, whichever method judges it."""

    node: int = -1
    attribute: int
    time: float = np.nan
    """The time of its latest value, by the node's own clock."""
    before_leap: float = np.inf
    """The time of the value before, if the step between them was a leap."""
    behind: int
    """How many late values have come in a row."""
    pace: float
    """Its usual seconds between values; 0 until known."""
    seen: float
    """The site's elapsed time at its latest value."""
    idle: float
    """The site's idle time at its latest value."""
    value: float
    expected: float = np.nan
    low: float = np.nan
    """The lower end of the band in which `value` would have been normal."""
    high: float = np.nan
    score: float


class Owner(Record):
    """A node or an attribute's name. It is forgotten with its last channel."""

    channels: int


@dataclass(frozen=True, slots=True)
class Lines:
    """The lines of a long frame as arrays. `channel` is -1 with no value, or past a limit."""

    row: NDArray[np.int64]
    channel: NDArray[np.int64]
    time: NDArray[np.float64]
    value: NDArray[np.float64]
    fresh: NDArray[np.bool_]
    """False for a line with no channel, or one that is older than its channel's latest."""
    elapsed: NDArray[np.float64]
    """The site's `Clock.elapsed` at each fresh line."""
    pace: NDArray[np.float64]
    """Its channel's usual seconds between values."""

    @property
    def crowded_out(self) -> list[int]:
        """The rows with a value for which there was no room. Their other values were taken."""
        return sorted(set(self.row[(self.channel < 0) & np.isfinite(self.value)].tolist()))


class Channels:
    """Gives every channel a row, tells late values from fresh ones, and finds the silent."""

    _PARTS = ("table", "nodes", "attributes", "clock")

    def __init__(self, bounded: bool) -> None:
        self.table = Table(Channel, CHANNELS if bounded else sys.maxsize)
        self.nodes, self.attributes = Table(Owner, sys.maxsize), Table(Owner, sys.maxsize)
        self.clock = Clock()
        """It follows event time alone, so that no pause in the input can change a verdict."""
        self.idle = 0.0
        """The wall time for which the site has been silent, in all."""
        self.of: dict[str, dict[str, int]] = {}
        """Each node's channels, by attribute."""
        self._most_attributes = limits.ATTRIBUTES if bounded else sys.maxsize
        self._swept = 0.0
        self._index = PairIndex(self.table)

    def take(self, readings: pl.DataFrame) -> Lines:
        """Find or make each line's channel, and move the clocks on."""
        row, time, value = (readings[n].to_numpy(writable=True) for n in ("row", "time", "value"))
        channel, known = np.full(len(row), -1), np.isfinite(value)
        ids = readings["node", "name"] if known.all() else readings["node", "name"].filter(known)
        channel[known] = self._index.find(ids["node"], ids["name"], self._look_up)
        fresh, pace, rows = np.zeros(len(row), np.bool_), np.zeros(len(row)), self.table.rows
        _admit(rows, channel, time, fresh, pace)
        elapsed, taken = np.zeros(len(row)), channel[fresh]
        elapsed[fresh] = self.clock.observe(rows["node"][taken], time[fresh])
        rows["seen"][taken], rows["idle"][taken] = elapsed[fresh], self.idle
        return Lines(row, channel, time, value, fresh, elapsed, pace)

    def tick(self, idle: float) -> list[int]:
        """The channels to forget: soon for a passer-by, after 30 days for a node known for long."""
        self.idle += idle
        if self.clock.elapsed + self.idle < self._swept + SWEEP_SECONDS:
            return []
        self._swept = self.clock.elapsed + self.idle
        used = np.flatnonzero(self.table.rows["node"] >= 0)
        rows = self.table.rows[used]
        quiet = np.maximum(self.clock.elapsed - rows["seen"], self.idle - rows["idle"])
        silent: list[int] = used[forgettable(self.clock.known(rows["node"]), quiet)].tolist()
        return silent

    def name(self, channel: int) -> tuple[str, str]:
        """A channel's node and attribute."""
        node, _, attribute = (self.table.ids[channel] or "").partition(SEPARATOR)
        return node, attribute

    def forget(self, channel: int) -> None:
        node, name = self.name(channel)
        del self.of[node][name]
        if not self.of[node]:
            del self.of[node]
            self.clock.forget(self.nodes.lookup([node]))
        for owners, owner in (self.nodes, node), (self.attributes, name):
            row = owners.row(owner)
            owners.rows["channels"][row] -= 1
            if not owners.rows["channels"][row]:
                owners.forget(np.array([row]))
        self.table.forget(np.array([channel]))

    def snapshot(self) -> State:
        parts = {name: getattr(self, name).snapshot() for name in self._PARTS}
        return {**parts, "swept": self._swept, "idle": self.idle}

    def restore(self, state: State) -> None:
        for name in self._PARTS:
            getattr(self, name).restore(state[name])
        self._swept, self.idle, self.of = state["swept"], state["idle"], {}
        for channel in self.table.index.values():
            node, name = self.name(channel)
            self.of.setdefault(node, {})[name] = channel

    def _look_up(self, nodes: pl.Series, names: pl.Series) -> Rows:
        return np.fromiter(map(self._channel, nodes.to_list(), names.to_list()), np.int64)

    def _channel(self, node: str, name: str) -> int:
        try:
            return self.of[node][name]
        except KeyError:
            crowded = len(self.of.get(node, ())) >= self._most_attributes
        channel = -1 if crowded else self.table.row(node + SEPARATOR + name)
        if channel >= 0:
            self.of.setdefault(node, {})[name] = channel
            owned_by = ("node", self.nodes, node), ("attribute", self.attributes, name)
            for field, owners, owner in owned_by:
                self.table.rows[field][channel] = row = owners.row(owner)
                owners.rows["channels"][row] += 1
        return channel


@jit()
def _admit(
    channels: Records[Channel],
    rows: NDArray[np.int64],
    times: NDArray[np.float64],
    fresh: NDArray[np.bool_],
    paces: NDArray[np.float64],
) -> None:
    for at in range(len(rows)):
        row: int = rows[at]
        if row >= 0:
            fresh[at], paces[at] = _is_fresh(channels[row], times[at]), channels[row].pace


@jit(inline=True)
def _is_fresh(channel: Channel, time: float) -> bool:
    """Whether a value is its channel's latest. If so, the channel's time and pace follow it."""
    step = time - channel.time
    if step < 0:
        channel.behind += 1
        if time < channel.before_leap and channel.behind < RESET_AFTER:
            return False
        channel.before_leap = np.inf
    elif step > 0:
        channel.pace = channel.pace or step
        channel.before_leap = channel.time if step > LEAP * channel.pace else np.inf
        channel.pace += (min(step, LONGEST_STEP * channel.pace) - channel.pace) / PACE_MEMORY
    channel.time, channel.behind = time, 0
    return True
