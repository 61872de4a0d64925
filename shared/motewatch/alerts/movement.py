"""The rule on `positions`: a node that stood still is somewhere else."""

import math
from dataclasses import astuple, dataclass

from motewatch.alerts.ledger import Ledger, Trouble
from motewatch.alerts.settings import AlertSettings
from motewatch.alerts.timeline import Timeline
from motewatch.positions.messages import Position
from motewatch.stream.processor import State

SETTLING_FIXES, SETTLING_SECONDS = 3, 20.0
"""What it takes to have come to rest. First estimates wander while the solver learns the site."""
DOUBTFUL, CERTAIN = 2.0, 8.0
"""In error radii. A radius is passed one time in ten, and the errors beyond it are long-tailed."""
CONFIRMING = 10
"""Fixes in a row that make a move which is neither. From signal strength a node may have a second
likely place, in which its filtered estimate can stay for several fixes."""


@dataclass(slots=True)
class Home:
    """Where a node rests, from the time `since`."""

    x: float
    y: float
    error: float
    floor: float | None
    since: float
    roams: bool = False
    """Whether it has been seen to move."""
    fixes: int = 0
    away: int = 0


class MovementRules:
    """Tags and phones move all day and raise nothing."""

    def __init__(self, settings: AlertSettings, timeline: Timeline, ledger: Ledger) -> None:
        self._settings, self._timeline, self._ledger = settings, timeline, ledger
        self._homes: dict[str, Home] = {}
        self._anchors: dict[str, list[float | None]] = {}

    def judge(self, fix: Position, news: bool) -> None:
        node = fix.node
        if fix.anchor:
            self._homes.pop(node, None)
            if self._anchors.get(node) != [fix.x, fix.y]:
                # Every estimate shifts with the anchors.
                self._anchors[node] = [fix.x, fix.y]
                self._homes = {name: home for name, home in self._homes.items() if home.roams}
        elif news and fix.x is not None and fix.y is not None and fix.time is not None:
            here = Home(fix.x, fix.y, fix.error_m or 0.0, fix.floor, fix.time)
            self._follow(node, self._homes.setdefault(node, here), here, bool(fix.moving))

    def forget(self, node: str) -> None:
        self._homes.pop(node, None)
        self._anchors.pop(node, None)

    def snapshot(self) -> State:
        homes = {node: astuple(home) for node, home in self._homes.items()}
        return {"homes": homes, "anchors": self._anchors}

    def restore(self, state: State) -> None:
        self._homes = {node: Home(*fields) for node, fields in state["homes"].items()}
        self._anchors = state["anchors"]

    def _follow(self, node: str, home: Home, here: Home, moving: bool) -> None:
        rest = max(self._settings.still * home.roams, SETTLING_SECONDS)
        still = home.fixes >= SETTLING_FIXES and here.since - home.since >= rest
        distance = math.hypot(here.x - home.x, here.y - home.y)
        upstairs = abs((here.floor or 0) - (home.floor or 0)) >= 1
        error = max(home.error, here.error)
        if distance <= max(self._settings.moved_m, DOUBTFUL * error) and not upstairs:
            home.fixes, home.away = home.fixes + 1, 0
            if moving and not still:
                home.since, home.roams = here.since, True
            if here.error < home.error / 2:
                home.x, home.y, home.error = here.x, here.y, here.error
            return
        home.away += 1
        if still and home.away < CONFIRMING and not (moving and distance > CERTAIN * error):
            return
        here.roams = home.roams or moving or still
        self._homes[node] = here
        told = self._ledger.holds("node_moved", node)
        if (still or told) and not self._timeline.is_past("positions", node):
            how = "to another floor" if upstairs else f"by {distance:.1f} m"
            message = f"{node} had been still, and has moved {how}"
            self._ledger.report(Trouble("node_moved", node, message, lapses=self._ledger.notice()))
