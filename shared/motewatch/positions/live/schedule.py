"""When the next live solve is due."""

from dataclasses import dataclass

PAIRS_A_SECOND = 5_000
"""A site with more pairs than this waits longer than a second between solves."""
SIGNAL_INTERVALS = 2
"""Signals are smoothed over seconds, so they wait at least this many intervals."""
NEWS_SHARE, LONGEST_WAIT = 0.5, 3600.0
"""Signals are also solved only once there is a new one for every second pair, or a new node, or
after an hour. So a town whose devices report every half hour is solved a few times an hour."""
ALMOST = 0.9
"""This share of a wait is enough. Otherwise measurements that come once an interval would miss
every other solve by their jitter."""
FROM_SCRATCH_EVERY = 32
"""Every so many solves also start from nothing, in case the map has folded."""


@dataclass(frozen=True)
class Progress:
    """How far a site had got, at some moment."""

    at: float = -1e9
    """The site's elapsed time. At first it is long ago, but finite, as a snapshot is JSON."""
    ranges: int = 0
    signals: int = 0
    nodes: int = 0
    """How many there have ever been."""
    layout: int = 0
    """Counts the changes of anchors and of method, which can move any node."""


def ranges_due(now: Progress, solved: Progress, pairs: int, interval: float) -> bool:
    return now.ranges != solved.ranges and _intervals(now, solved, pairs, interval) >= 1


def all_due(now: Progress, solved: Progress, pairs: int, interval: float) -> bool:
    """Whether the signals are to be solved as well. `solved` is when they last were."""
    waited, news = _intervals(now, solved, pairs, interval), now.signals - solved.signals
    if now.layout != solved.layout:
        return waited >= 1
    enough = news >= NEWS_SHARE * pairs or now.nodes != solved.nodes
    return news > 0 and waited >= SIGNAL_INTERVALS and (enough or now.at - solved.at > LONGEST_WAIT)


def _intervals(now: Progress, solved: Progress, pairs: int, interval: float) -> float:
    return (now.at - solved.at) / ALMOST / max(interval, pairs / PAIRS_A_SECOND, 1e-9)
