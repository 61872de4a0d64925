"""`node_moved`: a node that stood still is somewhere else. Tags and phones raise nothing."""

import math
from typing import NamedTuple

from motewatch.messages.outputs import Transition
from motewatch.positions.tracking.filters import Fix, Track
from motewatch.stream.compiling import jit
from motewatch.stream.processor import State
from motewatch.stream.records import Record

SETTLING_FIXES, SETTLING_SECONDS = 3, 20.0
"""What it takes to have come to rest. First estimates wander while the solver learns the site."""
DOUBTFUL, CERTAIN = 2.0, 8.0
"""In error radii. A radius is passed one time in ten, and the errors beyond it are long-tailed."""
CONFIRMING = 10
"""Fixes in a row that confirm a move which is not certain. From signal strength a node may have a
second likely place, in which its estimate can stay for several fixes."""
PARKED = 4 * 86_400.0
"""A device with GPS is made to move, so it counts as still only after more than a long weekend."""
LONGER_THAN_BEFORE = 3.0
"""A node that has moved counts as still again only once it has rested this many times longer than
it did before, up to `PARKED`. So a phone on a bedside table raises nothing each morning."""


class Thresholds(NamedTuple):
    """As in the `alerts` settings."""

    moved_m: float
    still: float


class Home(Record):
    """Where a node rests. With no `fixes` it has none yet."""

    x: float
    y: float
    floor: float
    error: float
    fixes: int
    since: float
    """The site's elapsed time when it came to rest."""
    away: int
    """How many fixes in a row have been elsewhere."""
    roams: bool
    """Whether it has been seen to move."""
    longest_rest: float


class Move(Record):
    """A change of home. With no `metres` and no `floors` there was none."""

    metres: float
    floors: float
    was_still: bool


@jit(inline=True)
def watch(home: Home, track: Track, floor: float, gps: bool, rule: Thresholds, move: Move) -> None:
    """Compare a node's latest answer with its home, and describe any `move`."""
    if home.fixes == 0:
        _settle(home, track, floor)
        return
    metres = math.hypot(track.place[0] - home.x, track.place[1] - home.y)
    floors = floor - home.floor if abs(floor - home.floor) >= 1 else 0.0
    error, rested = max(home.error, track.fix_error), track.at - home.since
    needed = PARKED if gps else SETTLING_SECONDS
    if home.roams:
        needed = max(needed, rule.still, min(LONGER_THAN_BEFORE * home.longest_rest, PARKED))
    still = home.fixes > SETTLING_FIXES and rested >= needed

    if metres <= max(rule.moved_m, DOUBTFUL * error) and floors == 0:
        home.fixes, home.away = home.fixes + 1, 0
        if track.moving and not still:
            home.longest_rest = max(home.longest_rest, rested)
            home.since, home.roams = track.at, True
        if track.fix_error < home.error / 2:
            home.x, home.y, home.error = track.place[0], track.place[1], track.fix_error
        return
    home.away += 1
    if still and home.away < CONFIRMING and not (track.moving and metres > CERTAIN * error):
        return
    move.metres, move.floors, move.was_still = metres, floors, still
    home.roams = home.roams or track.moving or still
    home.longest_rest = max(home.longest_rest, rested)
    _settle(home, track, floor)


@jit(inline=True)
def _settle(home: Home, track: Track, floor: float) -> None:
    home.x, home.y, home.floor, home.error = track.place[0], track.place[1], floor, track.fix_error
    home.fixes, home.away, home.since = 1, 0, track.at


class OpenMoves:
    """The nodes for which `node_moved` is active. It ends `notice` seconds after the last move."""

    def __init__(self, notice: float) -> None:
        self._notice = notice
        self._last: dict[str, list[float]] = {}
        """The event time and the site's elapsed time of each node's latest move."""

    def take(self, node: str, fix: Fix, move: Move) -> list[Transition]:
        time, at = float(fix.time), float(fix.at)
        told = self._end([node] if node in self._last and self._lapsed(node, at) else [])
        if node not in self._last:
            if not move.was_still:
                return told
            figures: dict[str, float | None] = {
                "metres": round(move.metres, 1),
                "floors": move.floors,
            }
            told.append(_transition(node, time, True, figures))
        self._last[node] = [time, at]
        return told

    def lapse(self, elapsed: float) -> list[Transition]:
        return self._end([node for node in self._last if self._lapsed(node, elapsed)])

    def forget(self, nodes: list[str | None]) -> list[Transition]:
        return self._end([node for node in nodes if node and node in self._last])

    def snapshot(self) -> State:
        return dict(self._last)

    def restore(self, state: State) -> None:
        self._last = dict(state)

    def _lapsed(self, node: str, elapsed: float) -> bool:
        return elapsed - self._last[node][1] >= self._notice

    def _end(self, nodes: list[str]) -> list[Transition]:
        ends = [(node, self._last.pop(node)[0] + self._notice) for node in nodes]
        return [_transition(node, time, False, {}) for node, time in ends]


def _transition(
    node: str, time: float, active: bool, figures: dict[str, float | None]
) -> Transition:
    return Transition(
        time=time, since=time, subject=node, condition="node_moved", active=active, figures=figures
    )
