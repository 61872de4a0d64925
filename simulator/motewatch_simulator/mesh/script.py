"""What happens by itself: the scenario's incidents, and reboots."""

import math
from collections.abc import Iterator

import numpy as np

from motewatch_simulator.mesh.world import World
from motewatch_simulator.messages import Control
from motewatch_simulator.randomness import Ints, Seed
from motewatch_simulator.scenario import Incident


class Script:
    def __init__(self, world: World, seed: Seed) -> None:
        self._world, self._incidents = world, world.scenario.script
        for incident in self._incidents:
            if incident.node is not None:
                world.subject(incident)
        self._times = [incident.at for incident in self._incidents]
        self._randoms = [seed(f"incident {number}") for number in range(len(self._incidents))]
        self._reboots = seed("reboots")
        self._next_reboot = self._reboot_gap()

    @property
    def next(self) -> float:
        return min([self._next_reboot, *self._times])

    def due(self, now: float) -> Iterator[Control]:
        """The controls whose time has come. Apply each before taking the next."""
        for number, incident in enumerate(self._incidents):
            if self._times[number] <= now:
                random = self._randoms[number]
                stretch = 1 + incident.jitter * random.uniform(-1, 1)
                self._times[number] += stretch * incident.every if incident.every else math.inf
                yield from self._complete(incident, now, random)
        if self._next_reboot <= now:
            self._next_reboot += self._reboot_gap()
            node = self._reboots.choice(self._world.traffic.channel.senders)
            name, radio = self._world.network.names[int(node)], self._world.scenario.radio
            yield Control(action="stop", node=name, duration=radio.reboot_time)

    def _reboot_gap(self) -> float:
        radio, senders = self._world.scenario.radio, len(self._world.traffic.channel.senders)
        if not (radio.enabled and radio.reboot_every and senders):
            return math.inf
        return float(self._reboots.exponential(radio.reboot_every / senders))

    def _complete(
        self, incident: Incident, now: float, random: np.random.Generator
    ) -> Iterator[Control]:
        """The incident with its node and place drawn; nothing if no node is free for it."""
        network, needs = self._world.network, Control.needs(incident)
        x, y = random.uniform(0, (network.area.width, network.area.depth)).tolist()
        drawn: dict[str, object] = {"x": x, "y": y}
        if "node" in needs and incident.node is None:
            if not len(free := self._healthy_nodes(incident, now)):
                return
            drawn["node"] = network.names[int(random.choice(free))]
        missing = [name for name in needs if getattr(incident, name) is None]
        yield incident.model_copy(update={name: drawn[name] for name in missing})

    def _healthy_nodes(self, incident: Incident, now: float) -> Ints:
        network, sensing = self._world.network, self._world.sensing
        nodes = network.having("mote", "sensor")
        if incident.action in ("fault", "clear"):
            nodes = sensing.nodes
        return nodes[(network.down_until[nodes] <= now) & ~np.isin(nodes, list(sensing.faults))]
