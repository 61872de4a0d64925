"""The truth about the nodes and the site, published when it changes."""

from typing import get_args

import numpy as np

from motewatch_simulator.frames import Columns, Tables
from motewatch_simulator.mesh.sensors.faults import Fault
from motewatch_simulator.mesh.world import World
from motewatch_simulator.messages import Action
from motewatch_simulator.randomness import Floats, Ints, Schedule

STEP_SECONDS = 1.0
"""How often a walker's place is published."""


class WorldTruth:
    def __init__(self, world: World) -> None:
        self._world = world
        self._steps = Schedule(STEP_SECONDS, np.zeros(len(world.network.walkers)))
        self.values_per_second = len(world.network.walkers) / STEP_SECONDS
        self._published_nodes = np.full((len(world.network.names), 4), np.nan)
        """x, y, z, and whether it was stopped."""
        self._published_faults: dict[int, Fault] = {}
        self._published_site: object = None

    def until(self, end: float) -> Tables:
        times, rounds, members = self._steps.until(end)
        # The first step is where the walk begins, which is published as a change.
        nodes = self._world.network.walkers[members[rounds > 0]]
        return self._nodes(nodes, times[rounds > 0])

    def changes(self, now: float) -> Tables:
        network, faults = self._world.network, self._world.sensing.faults
        nodes = np.column_stack([network.places, network.down_until > now])
        published = self._published_faults
        differs = (nodes != self._published_nodes).any(axis=1)
        for node in faults.keys() | published.keys():
            differs[node] |= faults.get(node) is not published.get(node)
        self._published_nodes, self._published_faults = nodes, dict(faults)
        changed = np.flatnonzero(differs)
        return self._site(now) | self._nodes(changed, np.full(len(changed), now))

    def _nodes(self, nodes: Ints, times: Floats) -> Tables:
        if not len(nodes):
            return {}
        network, faults = self._world.network, self._world.sensing.faults
        kinds = [faults[node].kind if node in faults else None for node in nodes.tolist()]
        truth: Columns = {
            "node": network.named(nodes),
            "time": network.stamp(times),
            **dict(zip("xyz", network.at(nodes, times).round(3).T, strict=True)),
            "role": [network.roles[node] for node in nodes.tolist()],
            "anchor": network.anchor[nodes],
            "stopped": network.down_until[nodes] > times,
            "fault": kinds,
        }
        return {"truth/nodes": truth}

    def _site(self, now: float) -> Tables:
        world, interference = self._world, self._world.traffic.interference
        jammers = [source.reach.model_dump() for source in interference.jammers.values()]
        room = world.climate.room.label
        if (jammers, room) == self._published_site:
            return {}
        self._published_site = jammers, room
        wifi = [source.reach.model_dump() for source in interference.wifi]
        truth: Columns = {
            "time": world.network.stamp(np.array([now])),
            "scenario": [world.scenario.name],
            "width": [world.scenario.area.width],
            "depth": [world.scenario.area.depth],
            "jammers": [jammers],
            "wifi": [wifi],
            "room": [room],
            "actions": [list(get_args(Action))],
        }
        return {"truth/world": truth}
