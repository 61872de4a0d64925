"""What is known of each node's place, and which of several sources it follows."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from motewatch.messages import limits
from motewatch.positions.fixes import Ints, Reason
from motewatch.positions.site.drive import SAME_UPLINK
from motewatch.positions.tracking.filters import FAR, Filters, Fix, Point, Track, follow
from motewatch.positions.tracking.movement import Home, Move, Thresholds, watch
from motewatch.stream.changes import Changes
from motewatch.stream.clock import PASSING_SECONDS, forgettable
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record, Records
from motewatch.stream.table import Table

REFRESH_FIXES, SOONEST_REFRESH, LATEST_REFRESH = 30, 30.0, 6 * 3600.0
"""A still node is published again after 30 fixes, within these seconds, to show that it lives."""
OVERDUE = 5
"""A node's finer source of fixes gives way to a coarser once it has missed so many."""
LONGEST_DELAY = 86_400.0
"""A GPS fix that is older than the last by more seconds shows that a clock was put right."""
JUST_HEARD = 60.0
"""Seconds for which even a passer-by keeps its row in a full table."""


class Source(IntEnum):
    """Where a node's answer, or its reason for having none, came from."""

    NOTHING = 0
    ANCHOR = 1
    SOLVER = 2
    SCAN = 3
    GPS = 4
    REGISTRY = 5


class Heard(Record):
    """When a node was in measurements. All but `time` are the site's elapsed time."""

    time: float = math.nan
    """The latest event time; NaN if it was never in one."""
    first_seen: float = math.nan
    seen: float = math.nan
    sent: float = math.nan


class Node(Record):
    serial: int
    """Tells it from an earlier node in the same row."""
    heard: Heard
    resident: bool
    """Whether a name, a frame counter or a known place shows that it is no passer-by."""
    source: int
    reason: int
    left_out: bool
    """Whether its given place contradicts the measurements."""
    track: Track
    home: Home
    time: float = math.nan
    """Of the latest measurement behind its answer."""
    floor: float = math.nan
    fix: Point = np.full(3, np.nan)
    """The solver's last answer, from which the next solve starts."""
    latitude: float = math.nan
    """Its own place, from GPS or the network's registry."""
    longitude: float = math.nan
    published: float
    """The site's elapsed time when its answer last changed."""


class Report(Record):
    """A fix for one node, or a reason for having none, and then what came of it."""

    row: int
    source: int
    reason: int
    fix: Fix
    """Afterwards, this holds the node's answer."""
    latitude: float = math.nan
    longitude: float = math.nan
    changed: bool
    """Whether the node is to be published again."""
    move: Move


class Nodes(Table[Node]):
    """A `Node` for each id, and which of them are due to be published."""

    def __init__(self, speed: float, thresholds: Thresholds) -> None:
        super().__init__(Node, limits.POSITIONED_NODES)
        self.changes, self.created = Changes(), 0
        self._speed, self._thresholds = speed, thresholds

    def row(self, name: str) -> int:
        new, row = name not in self.index, super().row(name)
        if new and row >= 0:
            self.created += 1
            self.rows["serial"][row] = self.created
        return row

    def reset(self, rows: Ints, source: Source, reason: Reason = Reason.NONE) -> None:
        """Drop these nodes' tracks."""
        nodes = self.rows
        nodes["source"][rows], nodes["reason"][rows] = source, reason
        nodes["track"][rows], nodes["floor"][rows] = 0, math.nan
        self.changes.mark(rows)

    def republish(self) -> None:
        self.changes.mark(np.flatnonzero(self.rows["source"] != Source.NOTHING))

    def take(self, reports: Records[Report]) -> None:
        """Take reports in their order, and fill in what came of each."""
        _take(self.rows, reports, self._speed, self._thresholds, Filters.blank())
        self.changes.mark(reports["row"][reports["changed"]])

    def rearrange(self, reports: Records[Report]) -> None:
        """Prepare for a solve with other anchors. The nodes that it shifts have not moved."""
        nodes, rows = self.rows, reports["row"]
        track = nodes["track"][rows]
        shift = np.hypot(*(reports["fix"]["place"] - track["place"]).T[:2])
        solved = nodes["source"] == Source.SOLVER
        nodes["track"]["fixes"][rows[solved[rows] & ~(shift < track["error"] / 2)]] = 0
        nodes["home"]["fixes"][solved] = 0

    def passers_by(self) -> NDArray[np.bool_]:
        heard = self.rows["heard"]
        stayed = heard["seen"] - heard["first_seen"] >= PASSING_SECONDS
        return np.asarray(~(self.rows["resident"] | stayed))

    def expired(self, elapsed: float, crowded: bool) -> Ints:
        """The nodes to forget. A `crowded` table also sheds its tenth of quietest passers-by."""
        heard = self.rows["heard"]
        known, quiet = heard["seen"] - heard["first_seen"], elapsed - heard["seen"]
        gone = forgettable(known, quiet, self.rows["resident"])
        if crowded:
            passing = np.flatnonzero(self.passers_by() & (quiet > JUST_HEARD))
            gone[passing[np.argsort(-quiet[passing], kind="stable")[: self.limit // 10]]] = True
        return np.flatnonzero(gone)


@jit()
def _take(
    nodes: Records[Node],
    reports: Records[Report],
    speed: float,
    thresholds: Thresholds,
    scratch: Records[Filters],
) -> None:
    for number in range(len(reports)):
        report = reports[number]
        node, fix = nodes[report.row], report.fix
        track = node.track
        if not _follows(node, report):
            continue
        node.time = fix.time
        if report.reason != Reason.NONE.value:
            report.changed = node.reason != report.reason
            node.source, node.reason, node.floor = report.source, report.reason, math.nan
            track.fixes, track.moving = 0, False
            continue
        before = _answer(node)
        gps = report.source == Source.GPS.value
        if gps:
            _follow_gps(node, report, scratch[0])
        else:
            track.fixes *= node.source != Source.GPS.value
            follow(track, fix, speed, scratch[0])
        node.source, node.reason, node.floor = report.source, Reason.NONE.value, fix.floor
        if not track.doubted:
            watch(node.home, track, node.floor, gps, thresholds, report.move)
        refresh = min(max(REFRESH_FIXES * track.step, SOONEST_REFRESH), LATEST_REFRESH)
        report.changed = _answer(node) != before or fix.at - node.published >= refresh
        if report.changed:
            node.published = fix.at
        for axis in range(3):
            fix.place[axis] = track.place[axis]
        fix.error = track.error


@jit(inline=True)
def _follows(node: Node, report: Report) -> bool:
    """Whether a node takes a report from this source."""
    track, fix = node.track, report.fix
    if node.source == Source.ANCHOR.value:
        return False
    if report.source == Source.GPS.value:
        # Each receiver reports the same fix, and a tracker may send stored fixes late.
        late = 0 < node.time - fix.time < LONGEST_DELAY
        same = report.latitude == node.latitude and report.longitude == node.longitude
        repeated = same and abs(fix.time - node.time) < SAME_UPLINK
        return node.source != Source.GPS.value or not (late or repeated)
    if node.source == Source.REGISTRY.value:
        return False
    if report.source == node.source or track.fixes == 0 or fix.error < track.fix_error:
        return True
    if node.source == Source.GPS.value:
        # A device may send its GPS position rarely. It stands until the signals rule it out.
        away = math.hypot(fix.place[0] - track.place[0], fix.place[1] - track.place[1])
        return away > FAR * fix.error
    return fix.at - track.at >= OVERDUE * max(track.step, 1.0)


@jit(inline=True)
def _follow_gps(node: Node, report: Report, scratch: Filters) -> None:
    """GPS receivers filter their own fixes, so these are taken as they are."""
    track, fix = node.track, report.fix
    away = math.hypot(fix.place[0] - track.place[0], fix.place[1] - track.place[1])
    follow(track, fix, 0.0, scratch)
    track.moving = node.source == Source.GPS.value and away > FAR * fix.error
    node.latitude, node.longitude = report.latitude, report.longitude


@jit(inline=True)
def _answer(node: Node) -> tuple[float, float, float, float, float, bool, int]:
    """What is published of a node, in a form that can be compared."""
    track = node.track
    z = 0.0 if math.isnan(track.place[2]) else track.place[2]
    floor = 0.0 if math.isnan(node.floor) else node.floor
    source = node.source if track.fixes else Source.NOTHING.value
    return track.place[0], track.place[1], z, floor, track.error, track.moving, source
