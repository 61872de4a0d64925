"""A site's channels: one for each attribute of each node."""

import sys
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from motewatch.messages import limits
from motewatch.outliers.verdicts import Line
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
NAMED = 100_000
"""The most nodes that are remembered to have a name."""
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
    """Its latest value. The verdict on it follows."""
    expected: float = np.nan
    band: float = np.nan
    score: float


class Owner(Record):
    """A node or an attribute's name. It is forgotten with its last channel."""

    channels: int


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
        self._named: dict[str, None] = {}
        self._created: list[int] = []
        self._index = PairIndex(self.table)

    def take(self, readings: pl.DataFrame) -> Records[Line]:
        """Find or make each line's channel, and move the clocks on. Verdicts are left blank."""
        lines = Line.blank(len(readings))
        for field in "row", "time", "value":
            lines[field] = readings[field].to_numpy()
        known = np.isfinite(lines["value"])
        ids = readings["node", "name"] if known.all() else readings["node", "name"].filter(known)
        lines["channel"][known] = self._index.find(ids["node"], ids["name"], self._look_up)
        rows = self.table.rows
        _admit(rows, lines)
        fresh = lines["fresh"].copy()
        taken = lines["channel"][fresh]
        elapsed = self.clock.observe(rows["node"][taken], lines["time"][fresh])
        lines["elapsed"][fresh], rows["seen"][taken], rows["idle"][taken] = (
            elapsed,
            elapsed,
            self.idle,
        )
        return lines

    def created(self) -> list[int]:
        """The channels that have been made since this was last called."""
        created, self._created = self._created, []
        return created

    def note_names(self, devices: pl.DataFrame) -> None:
        """A node that has a name is no passer-by, however seldom it is heard."""
        self._named |= dict.fromkeys(devices.drop_nulls("name")["node"])
        for node in list(islice(self._named, max(len(self._named) - NAMED, 0))):
            del self._named[node]

    def tick(self, idle: float) -> list[int]:
        """The channels to forget: soon for a passer-by, after 30 days for a node known for long."""
        self.idle += idle
        if self.clock.elapsed + self.idle < self._swept + SWEEP_SECONDS:
            return []
        self._swept = self.clock.elapsed + self.idle
        used = np.flatnonzero(self.table.rows["node"] >= 0)
        rows = self.table.rows[used]
        quiet = np.maximum(self.clock.elapsed - rows["seen"], self.idle - rows["idle"])
        named = np.array([node in self._named for node in self.nodes.ids], np.bool_)[rows["node"]]
        return list(map(int, used[forgettable(self.clock.known(rows["node"]), quiet, named)]))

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
        return {**parts, "swept": self._swept, "idle": self.idle, "named": list(self._named)}

    def restore(self, state: State) -> None:
        for name in self._PARTS:
            getattr(self, name).restore(state[name])
        self._swept, self.idle, self.of = state["swept"], state["idle"], {}
        self._named = dict.fromkeys(state["named"])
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
            self._created.append(channel)
            owned_by = ("node", self.nodes, node), ("attribute", self.attributes, name)
            for field, owners, owner in owned_by:
                self.table.rows[field][channel] = row = owners.row(owner)
                owners.rows["channels"][row] += 1
        return channel


def refused(lines: Records[Line]) -> Iterator[tuple[int, str]]:
    """The rows with a value for which there was no room, and why. Their other values were taken."""
    for row in lines["row"][(lines["channel"] < 0) & np.isfinite(lines["value"])].tolist():
        yield row, CROWDED


@jit()
def _admit(channels: Records[Channel], lines: Records[Line]) -> None:
    for at in range(len(lines)):
        line = lines[at]
        if line.channel >= 0:
            channel = channels[line.channel]
            line.fresh = _is_fresh(channel, line.time)
            line.pace, line.attribute = channel.pace, channel.attribute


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
