"""The nodes: who they are, where they are, and whether they run."""

import math

import numpy as np

from motewatch.errors import Refusal
from motewatch_simulator.frames import Indexed, texts
from motewatch_simulator.messages import Role
from motewatch_simulator.randomness import Floats, Ints, Seed
from motewatch_simulator.scenario import Area, Group, Scenario


class Walk:
    """Straight lines between random waypoints, at a steady speed."""

    def __init__(self, area: Area, speed: float, place: Floats, random: np.random.Generator):
        self._area, self._speed, self._random = area, speed, random
        self._waypoints = [(0.0, float(place[0]), float(place[1]))]

    def at(self, times: Floats) -> Floats:
        self._plan(times.max())
        when, x, y = np.transpose(self._waypoints)
        return on_ground(self._area, np.interp(times, when, x), np.interp(times, when, y))

    def restart(self, now: float, place: Floats) -> None:
        self._plan(now)
        self._waypoints = [(now, float(place[0]), float(place[1]))]

    def forget(self, now: float) -> None:
        while len(self._waypoints) > 1 and self._waypoints[1][0] <= now:
            del self._waypoints[0]

    def _plan(self, end: float) -> None:
        while (last := self._waypoints[-1])[0] <= end:
            x, y = self._random.uniform(0, (self._area.width, self._area.depth))
            self._waypoints.append((last[0] + math.dist(last[1:], (x, y)) / self._speed, x, y))


class Network:
    """Nodes are numbered in the scenario's order. Times are seconds since `start`."""

    def __init__(self, scenario: Scenario, seed: Seed, start: float) -> None:
        self.area, self.start = scenario.area, start
        groups = [group for group in scenario.nodes for _ in group.names]
        self.names = texts([name for group in scenario.nodes for name in group.names])
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self.roles = [group.role for group in groups]
        self.anchor = np.array([group.anchor for group in groups])
        self.places = np.concatenate(
            [_lay_out(group, self.area, seed(f"layout {group.name}")) for group in scenario.nodes]
        )
        """Where each node stands, or where its walk began."""
        self.walkers = self.having("tag", "phone")
        self.speeds = np.zeros(len(groups))
        self.speeds[self.walkers] = [groups[node].speed for node in self.walkers]
        self._walks = {
            node: Walk(self.area, groups[node].speed, self.places[node], seed(f"walk {node}"))
            for node in self.walkers.tolist()
        }
        self.down_until = np.zeros(len(groups))
        self.counters = np.zeros(len(groups), np.int64)
        """The frames that each has sent since it last started."""

    def having(self, *roles: Role) -> Ints:
        return np.flatnonzero(np.isin(self.roles, roles))

    def number(self, name: str) -> int:
        if name not in self._numbers:
            raise Refusal(f"node: the scenario has none named {name!r:.60}")
        return self._numbers[name]

    def named(self, nodes: Ints) -> Indexed:
        return Indexed(self.names, nodes)

    def stamp(self, times: Floats | float) -> Floats:
        """As Unix seconds, to the millisecond."""
        return np.asarray(self.start + times, np.float64).round(3)

    def at(self, nodes: Ints, times: Floats) -> Floats:
        """The place of each of `nodes` at the matching time."""
        places = self.places[nodes]
        for node, walk in self._walks.items():
            if (own := nodes == node).any():
                places[own] = walk.at(times[own])
        return places

    def move(self, now: float, node: int, x: float, y: float, z: float | None) -> float:
        """Put a node elsewhere, by default as high above the ground as it was; return how far."""
        old = self.at(np.array([node]), np.array([now]))[0]
        below, new = on_ground(self.area, np.array([old[0], x]), np.array([old[1], y]))
        new[2] = new[2] + old[2] - below[2] if z is None else z
        self.places[node] = new
        if node in self._walks:
            self._walks[node].restart(now, new)
        return math.dist(old, new)

    def stop(self, node: int, until: float) -> None:
        self.down_until[node] = max(until, self.down_until[node])
        self.counters[node] = 0

    def forget(self, now: float) -> None:
        for walk in self._walks.values():
            walk.forget(now)


def distances(these: Floats, those: Floats) -> Floats:
    """From each of `these` places (rows) to each of `those` (columns), without scipy's import."""
    squares = np.zeros((len(these), len(those)))
    for axis in range(these.shape[1]):
        squares += np.subtract.outer(these[:, axis], those[:, axis]) ** 2
    return np.sqrt(squares)


def on_ground(area: Area, x: Floats, y: Floats) -> Floats:
    """Rows of x, y and the ground's height there, which is 0 unless the area is a saddle."""
    across, along = 2 * x / area.width - 1, 2 * y / area.depth - 1
    return np.column_stack([x, y, area.saddle / 2 * np.abs(1 + across**2 - along**2)])


def spread_out(area: Area, count: int, random: np.random.Generator) -> Floats:
    """Places in the cells of a grid, each off its cell's middle by up to a quarter of the cell."""
    rows = min(count, max(1, round(math.sqrt(count * area.depth / area.width))))
    row, along = np.divmod((np.arange(count) + 0.5) * rows / count, 1)
    shake = random.uniform(-0.25, 0.25, (2, count))
    x = np.clip(along + shake[0] * rows / count, 0, 1) * area.width
    return on_ground(area, x, (row + 0.5 + shake[1]) / rows * area.depth)


def _lay_out(group: Group, area: Area, random: np.random.Generator) -> Floats:
    if group.at:
        places = on_ground(area, *np.transpose([place[:2] for place in group.at]))
        for place, given in zip(places, group.at, strict=True):
            place[: len(given)] = given
        return places
    if group.layout == "grid":
        return spread_out(area, group.count, random)
    return on_ground(area, *random.uniform(0, (area.width, area.depth), (group.count, 2)).T)
