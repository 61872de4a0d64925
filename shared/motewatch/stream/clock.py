"""A site's clock, made from its nodes' event times, and the rule for forgetting silent nodes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewatch.messages.limits import FORGET_SECONDS
from motewatch.stream.compiling import jit
from motewatch.stream.processor import State
from motewatch.stream.records import Record, Records
from motewatch.stream.table import copy_fields, grown

HOUR = 3600.0

LONGEST_STEP = 4.0
"""In a node's own paces. A longer step may be a wrong clock, so only this much of it counts."""
SLOWEST_PACE = 48 * HOUR
"""A longer step between a node's messages is taken for its clock being set, and does not count."""
PACE_MEMORY = 16
"""The number of recent steps that a node's pace is averaged over."""
CLOCK_SKEW = 60.0
"""Seconds by which a working clock may be ahead of the site's."""
LARGEST_ADVANCE = HOUR
"""The most that one message moves a site with several nodes on: too little to forget anybody."""

PASSING_SECONDS = 2 * HOUR
"""A node that has been known for less may be a passer-by. Phones change address within an hour."""
REMEMBERED_PER_SECOND_KNOWN = 15.0
"""So an address seen for 15 minutes goes within 4 hours, and a device seen for 2 days stays 30."""
SECOND_MESSAGE_SECONDS = 26 * HOUR
"""How long a node that was heard only once is waited for, since it may report once a day."""


def forgettable(known: ArrayLike, quiet: ArrayLike, resident: ArrayLike = False) -> NDArray[Any]:
    """Whether nodes that were heard over `known` seconds may go, after `quiet` seconds of silence.

    A `resident` is known not to be a passer-by, for example by its name. It gets the full 30 days.

    >>> forgettable([900, 900, 3 * 86_400], quiet=4 * HOUR, resident=[False, True, False]).tolist()
    [True, False, False]
    """
    span = np.asarray(known)
    earned = np.clip(REMEMBERED_PER_SECOND_KNOWN * span, PASSING_SECONDS, FORGET_SECONDS)
    remembered = np.where(span > 0, earned, SECOND_MESSAGE_SECONDS)
    return np.asarray(np.asarray(quiet) > np.where(resident, FORGET_SECONDS, remembered))


class Pulse(Record):
    """How one node's messages have been spaced."""

    time: float
    """Its latest message's own time."""
    seen: float
    """The site's elapsed time at that message."""
    pace: float
    """Its usual seconds between messages."""
    beats: int
    """How many of its messages have moved its time on."""
    first_seen: float
    """The site's elapsed time at its first message."""
    claimed: float
    """What the site's elapsed time would be at its latest message, by its own clock alone."""


class Readings(Record):
    """The site's two readings, and what its last two speakers said."""

    time: float = np.nan
    elapsed: float
    by: int = -1
    """The node that spoke last."""
    last: float = np.nan
    """The time that it gave."""
    other: float = np.nan
    """The time that the speaker before it gave."""
    last_claimed: float
    other_claimed: float


class Clock:
    """Two readings of one site's time.

    `time` is the date, for stamping messages. It jumps only when two nodes in a row agree.

    `elapsed` is for timeouts. It never jumps and never goes back. It follows the steps between
    each node's own messages, as far as they fit that node's pace. A node whose clock is ahead of
    the date is followed only as far as another node bears it out. So a clock that is wrong, is set
    or runs fast times nothing out.

    Nodes are rows of the caller's table, and `pulses[row]` is that node's `Pulse`.
    """

    def __init__(self) -> None:
        self.readings = Readings.blank()
        self.pulses = Pulse.blank(0)

    @property
    def time(self) -> float:
        """NaN until the first message."""
        return float(self.readings["time"][0])

    @property
    def elapsed(self) -> float:
        return float(self.readings["elapsed"][0])

    def observe(self, nodes: NDArray[np.int64], times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Take messages in their order of arrival; return `elapsed` at each."""
        self.make_room(nodes)
        # One array type, whether polars lent it or numpy made it, is one compilation.
        times = np.require(times, np.float64, ["C", "W"])
        elapsed = np.empty(len(nodes))
        _observe(self.readings, self.pulses, nodes, times, elapsed)
        return elapsed

    def tick(self, idle: float) -> None:
        self.readings["time"][0] += idle
        self.readings["elapsed"][0] += idle

    def known(self, nodes: NDArray[np.integer]) -> NDArray[np.float64]:
        """Seconds from each of these nodes' first message to its last."""
        self.make_room(nodes)
        return np.asarray(self.pulses["seen"][nodes] - self.pulses["first_seen"][nodes])

    def forget(self, nodes: NDArray[np.integer]) -> None:
        self.pulses[nodes[nodes < len(self.pulses)]] = Pulse.blank()

    def snapshot(self) -> State:
        return {"site": self.readings, "pulses": self.pulses}

    def restore(self, state: State) -> None:
        self.readings, self.pulses = Readings.blank(), Pulse.blank(len(state["pulses"]))
        # Format 1 does not say when a node was first seen, so its nodes count as long known.
        self.pulses["first_seen"][:] = -FORGET_SECONDS
        copy_fields(self.readings, state["site"])
        copy_fields(self.pulses, state["pulses"])
        np.minimum(self.pulses["pace"], SLOWEST_PACE, out=self.pulses["pace"])

    def make_room(self, nodes: NDArray[np.integer]) -> None:
        """Make sure that these nodes have a pulse."""
        self.pulses = grown(self.pulses, nodes.max(initial=-1) + 1)


@jit()
def _observe(
    site: Records[Readings],
    pulses: Records[Pulse],
    nodes: NDArray[np.int64],
    times: NDArray[np.float64],
    elapsed: NDArray[np.float64],
) -> None:
    for at in range(len(nodes)):
        node: int = nodes[at]
        advance(site[0], pulses[node], node, times[at])
        elapsed[at] = site[0].elapsed


@jit(inline=True)
def advance(site: Readings, pulse: Pulse, node: int, time: float) -> None:
    """Take one message."""
    step = time - pulse.time
    if pulse.beats == 0:
        pulse.beats, pulse.first_seen = 1, site.elapsed
        _set_date(site, node, time, site.elapsed)
    elif step > 0:
        # Other nodes may have borne out its previous claim since it made it.
        start = max(pulse.seen, min(pulse.claimed, site.elapsed))
        pulse.claimed = start + _credible_step(pulse, step)
        _move_on(site, pulse, node, time)
        _set_date(site, node, time, pulse.claimed)
    # Also after a step back, so that a node whose clock was put right is followed again.
    pulse.time, pulse.seen = time, site.elapsed


@jit(inline=True)
def _credible_step(pulse: Pulse, step: float) -> float:
    """Learn the node's pace; return as much of this step as its earlier ones bear out."""
    if step > SLOWEST_PACE:
        return 0.0
    pulse.beats += 1
    if pulse.beats == 2:
        pulse.pace = step
        return 0.0
    if pulse.beats == 3:
        # The first step may have been a clock being set after the start.
        pulse.pace = min(pulse.pace, LONGEST_STEP * step)
    step = min(step, LONGEST_STEP * pulse.pace)
    pulse.pace += (step - pulse.pace) / min(pulse.beats - 1, PACE_MEMORY)
    return step


@jit(inline=True)
def _move_on(site: Readings, pulse: Pulse, node: int, time: float) -> None:
    """Advance both readings towards what this node claims."""
    target = pulse.claimed
    if node != site.by or not np.isnan(site.other):
        target = min(target, site.elapsed + LARGEST_ADVANCE)
        if pulse.time > site.time + CLOCK_SKEW:
            target = min(target, site.other_claimed if node == site.by else site.last_claimed)
    gained = max(0.0, min(target - site.elapsed, time - site.time))
    site.elapsed += gained
    site.time += gained


@jit(inline=True)
def _set_date(site: Readings, node: int, time: float, claimed: float) -> None:
    """Keep the date between the times of the last two speakers."""
    if node != site.by:
        site.by, site.other, site.other_claimed = node, site.last, site.last_claimed
    site.last, site.last_claimed = time, claimed
    other = time if np.isnan(site.other) else site.other
    date = time if np.isnan(site.time) else site.time
    site.time = min(max(date, min(time, other)), max(time, other))
