"""A site's channels, one for each attribute of each node, and which of their values are new."""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.messages import limits
from motewatch.stream.clock import LONGEST_STEP, Clock
from motewatch.stream.compiling import Records, jit, record
from motewatch.stream.processor import State
from motewatch.stream.shortcuts import Shortcuts
from motewatch.stream.table import Rows, Table

CHANNELS = 200_000
"""The most that a live site holds: about 250 MB."""
CROWDED = f"a node has at most {limits.ATTRIBUTES} attributes, and a site {CHANNELS:,} in all"
SWEEP_SECONDS = 3600.0
"""Between searches for silent channels, which may stay for days."""
LEAP = 100.0
"""In paces. After a longer step the clock may be wrong, so we remember where it came from."""
RESET_AFTER = 8
"""Old times in a row, amid other nodes' new ones, that show a clock which was set back."""

CHANNEL = record(
    node="i8",
    attribute="i8",
    behind="i8",  # old times in a row
    turn="i8",  # the site's count of new values when it last sent any
    values="i8",  # bits for each value taken at `time`
    first="f8",  # its earliest own time
    time="f8",  # and its latest
    before="f8",  # its last leap went from here
    leap="f8",  # to here
    late="f8",  # the last old time
    pace="f8",
    seen="f8",  # the site's elapsed time at its last value
    idle="f8",  # and the site's idle time then
    # Its last value, and the verdict on it.
    value="f8",
    expected="f8",
    score="f8",
)
"""One attribute of one node, whatever the method."""
OWNER = record(channels="i8")
"""A node or an attribute. It is forgotten with its last channel."""

_PARTS = ("table", "nodes", "attributes", "clock")


@dataclass(frozen=True, slots=True)
class Lines:
    """The lines of a long frame as arrays. `channel` is -1 with no value, or past a limit."""

    row: NDArray[np.int64]
    channel: NDArray[np.int64]
    time: NDArray[np.float64]
    value: NDArray[np.float64]
    fresh: NDArray[np.bool_]
    """False for a duplicate, a late line, or one with no value."""
    elapsed: NDArray[np.float64]
    """The site's `Clock.elapsed` at each fresh line."""
    pace: NDArray[np.float64]
    """Its channel's usual seconds between values."""

    @property
    def crowded_out(self) -> list[int]:
        """The rows with a value for which there was no room. Their other values were taken."""
        return sorted(set(self.row[(self.channel < 0) & np.isfinite(self.value)].tolist()))


class Channels:
    """Gives every channel a row, drops what was seen before, and forgets the silent."""

    def __init__(self, bounded: bool) -> None:
        self.table = Table(
            CHANNEL, CHANNELS if bounded else sys.maxsize, node=-1, time=np.nan, leap=np.nan
        )
        self.nodes, self.attributes = Table(OWNER, sys.maxsize), Table(OWNER, sys.maxsize)
        self.clock = Clock()
        """It follows event time alone, so that no pause in the input can change a verdict."""
        self.idle = 0.0
        """The wall time for which the site has been silent, in all."""
        self.of: dict[str, dict[str, int]] = {}
        """Each node's channels, by attribute."""
        self._widest = limits.ATTRIBUTES if bounded else sys.maxsize
        self._taken = np.zeros(1, np.int64)
        self._swept = 0.0
        self._shortcuts = Shortcuts()

    def take(self, readings: pl.DataFrame) -> Lines:
        """Find or make each line's channel, and move the clocks on."""
        row, time, value = (readings[n].to_numpy(writable=True) for n in ("row", "time", "value"))
        channel, known = np.full(len(row), -1), pl.Series(np.isfinite(value))
        nodes, names = readings["node"].filter(known), readings["name"].filter(known)
        channel[known] = self._shortcuts.find(nodes, names, self._look_up)
        fresh, pace = np.zeros(len(row), np.bool_), np.zeros(len(row))
        _admit(self.table.rows, self._taken, channel, time, value.view(np.int64), fresh, pace)
        elapsed, owners = np.zeros(len(row)), self.table.rows["node"][channel[fresh]]
        elapsed[fresh] = self.clock.observe(owners, time[fresh])
        self.table.rows["seen"][channel[fresh]] = elapsed[fresh]
        self.table.rows["idle"][channel[fresh]] = self.idle
        return Lines(row, channel, time, value, fresh, elapsed, pace)

    def tick(self, idle: float) -> list[int]:
        """The channels to forget. It looks only now and then, so that an idle tick is cheap."""
        self.idle += idle
        if self.clock.elapsed + self.idle < self._swept + SWEEP_SECONDS:
            return []
        self._swept, rows = self.clock.elapsed + self.idle, self.table.rows
        quiet = np.maximum(self.clock.elapsed - rows["seen"], self.idle - rows["idle"])
        old = quiet > limits.FORGET_SECONDS
        return np.flatnonzero(old & (rows["node"] >= 0)).tolist()

    def name(self, channel: int) -> tuple[str, str]:
        """A channel's node and attribute."""
        node, _, attribute = (self.table.ids[channel] or "").partition("\0")
        return node, attribute

    def forget(self, channel: int) -> None:
        node, name = self.name(channel)
        del self.of[node][name]
        if not self.of[node]:
            del self.of[node]
            self.clock.forget(self.nodes.lookup([node]))
        for owners, row in (
            (self.nodes, self.nodes.row(node)),
            (self.attributes, self.attributes.row(name)),
        ):
            owners.rows["channels"][row] -= 1
            if not owners.rows["channels"][row]:
                owners.forget(np.array([row]))
        self.table.forget(np.array([channel]))
        self._shortcuts = Shortcuts()

    def snapshot(self) -> State:
        parts = {name: getattr(self, name).snapshot() for name in _PARTS}
        return {**parts, "taken": self._taken, "swept": self._swept, "idle": self.idle}

    def restore(self, state: State) -> None:
        for name in _PARTS:
            getattr(self, name).restore(state[name])
        self._taken, self._swept, self.of = state["taken"].copy(), state["swept"], {}
        self.idle, self._shortcuts = state["idle"], Shortcuts()
        for channel in self.table.index.values():
            node, name = self.name(channel)
            self.of.setdefault(node, {})[name] = channel

    def _look_up(self, nodes: pl.Series, names: pl.Series) -> Rows:
        return np.fromiter(map(self._channel, nodes.to_list(), names.to_list()), np.int64)

    def _channel(self, node: str, name: str) -> int:
        try:
            return self.of[node][name]
        except KeyError:
            crowded = len(self.of.get(node, ())) >= self._widest
        channel = -1 if crowded else self.table.row(f"{node}\0{name}")
        if channel >= 0:
            self.of.setdefault(node, {})[name] = channel
            for field, owners, key in (
                ("node", self.nodes, node),
                ("attribute", self.attributes, name),
            ):
                self.table.rows[field][channel] = row = owners.row(key)
                owners.rows["channels"][row] += 1
        return channel


@jit()
def _admit(
    channels: Records,
    taken: NDArray[np.int64],
    rows: NDArray[np.int64],
    times: NDArray[np.float64],
    bits: NDArray[np.int64],
    fresh: NDArray[np.bool_],
    paces: NDArray[np.float64],
) -> None:
    for at in range(len(rows)):
        if rows[at] < 0:
            continue
        channel, time = channels[rows[at]], times[at]
        # Coarse clocks, and arrays with no times, give several values one time. Two bits of a
        # Fibonacci hash tell those from a redelivery.
        mixed = (bits[at] ^ (bits[at] >> 32)) * -0x61C8864680B583EB
        mask = 1 << (mixed >> 58 & 63) | 1 << (mixed >> 52 & 63)
        step = time - channel["time"]
        if np.isnan(step):
            fresh[at], channel["first"] = True, time
        elif step == 0:
            fresh[at] = channel["values"] & mask != mask
        elif step > 0:
            fresh[at] = time != channel["leap"]
            if fresh[at] and channel["pace"] == 0:
                channel["pace"] = step
            elif fresh[at]:
                if step > LEAP * channel["pace"]:
                    channel["before"], channel["leap"] = channel["time"], time
                channel["pace"] += (min(step, LONGEST_STEP * channel["pace"]) - channel["pace"]) / 8
        else:
            # Nothing from before its first time, or from within a leap, can be a redelivery.
            unseen = time < channel["first"] or channel["before"] < time < channel["leap"]
            if time > channel["late"] and (unseen or channel["turn"] != taken[0]):
                channel["behind"] += 1
            channel["late"] = time
            corrected = channel["time"] == channel["leap"] and time > channel["before"]
            fresh[at] = corrected or channel["behind"] >= RESET_AFTER
            if fresh[at]:
                channel["first"], channel["before"] = min(time, channel["first"]), np.inf
        if fresh[at]:
            channel["values"] = mask | (channel["values"] if step == 0 else 0)
            channel["time"], channel["behind"] = time, 0
            taken[0] += 1
        channel["turn"], paces[at] = taken[0], channel["pace"]
