"""One live solve: a task that works on copies of the processor's state."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import Floats
from motewatch.positions.live.pairs import Kind
from motewatch.positions.live.tracking import SETTLING
from motewatch.positions.network import Links
from motewatch.positions.settings import PositionSettings
from motewatch.positions.solver import FIRM, solve
from motewatch.stream.processor import State


def fix_nodes(
    nodes: NDArray[np.void],
    pairs: NDArray[np.void],
    seen: Floats,
    known: Floats,
    settings: PositionSettings,
    rearranged: bool,
    afresh: bool,
) -> State:
    """The `rows` of the nodes that have news, and their `fixes`: x, y, z, error, reason, and when
    they were measured, in event time and on the site's `elapsed`.

    `seen` is when each of `pairs` was measured. All nodes have news if the site was `rearranged`.
    """
    track, count = nodes["track"], len(nodes)
    links = Links(count, pairs["src"].copy(), pairs["dst"].copy(), pairs["value"].copy())
    ranged = pairs["kind"] == Kind.RANGE
    ranges, signals = links.where(ranged), links.where(pairs["kind"] == Kind.SIGNAL)

    # Packets say nothing new about a node that its ranges hold in place.
    time, at = nodes["heard"]["time"].copy(), nodes["heard"]["seen"].copy()
    last = _latest(ranges, seen[ranged])
    firm = ranges.degree >= FIRM
    at[firm] = last[firm]
    time[firm] = np.fmin(time, _latest(ranges, pairs["time"][ranged]))[firm]

    ages = [track["moving"][end] * (last[end] - seen[ranged]) for end in (ranges.src, ranges.dst)]
    ranges = replace(ranges, slack=settings.speed * np.maximum(*ages))
    fixes = solve(ranges, signals, known, settings, nodes["fix"], afresh or rearranged)
    news = rearranged | (at > track["at"]) | (track["fixes"] < SETTLING)
    rows = np.flatnonzero(news & (ranges.degree + signals.degree > 0) & np.isnan(known[:, 0]))
    return {"rows": rows.astype(np.int32), "fixes": np.column_stack([*fixes, time, at])[rows]}


def _latest(links: Links, moments: Floats) -> Floats:
    latest = np.full(links.count, -math.inf)
    np.maximum.at(latest, links.src, moments)
    np.maximum.at(latest, links.dst, moments)
    return latest
