"""The truth about the nodes and the site, told when it changes."""

from typing import get_args

import numpy as np

from motewatch_simulator.chance import Beat, Floats, Ints
from motewatch_simulator.faults import Fault
from motewatch_simulator.frames import Columns, Piece
from motewatch_simulator.messages import Action
from motewatch_simulator.world import World

STEP_SECONDS = 1.0
"""How often a walker's place is told."""


class WorldTruth:
    def __init__(self, world: World) -> None:
        self._world = world
        self._steps = Beat(STEP_SECONDS, np.zeros(len(world.network.walkers)))
        self.load = len(world.network.walkers) / STEP_SECONDS
        self._told_nodes = np.full((len(world.network.names), 4), np.nan)
        """x, y, z, and whether it was stopped."""
        self._told_faults: dict[int, Fault] = {}
        self._told_site: object = None

    def until(self, end: float) -> Piece:
        times, rounds, members = self._steps.until(end)
        # The first step is where the walk begins, which is told as a change.
        nodes = self._world.network.walkers[members[rounds > 0]]
        return self._nodes(nodes, times[rounds > 0])

    def changes(self, now: float) -> Piece:
        network, faults = self._world.network, self._world.sensing.faults
        nodes, told = np.column_stack([network.places, network.down_until > now]), self._told_faults
        differs = (nodes != self._told_nodes).any(axis=1)
        for node in faults.keys() | told.keys():
            differs[node] |= faults.get(node) is not told.get(node)
        self._told_nodes, self._told_faults = nodes, dict(faults)
        changed = np.flatnonzero(differs)
        return self._site(now) | self._nodes(changed, np.full(len(changed), now))

    def _nodes(self, nodes: Ints, times: Floats) -> Piece:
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

    def _site(self, now: float) -> Piece:
        world, interference = self._world, self._world.traffic.interference
        jammers = [source.reach.model_dump() for source in interference.jammers.values()]
        room = world.climate.room.label
        if (jammers, room) == self._told_site:
            return {}
        self._told_site = jammers, room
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
