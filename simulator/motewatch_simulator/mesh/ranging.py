"""Measured distances between nodes, as from ultra-wideband radios."""

import numpy as np

from motewatch_simulator.frames import Columns, Tables
from motewatch_simulator.mesh.network import Network
from motewatch_simulator.randomness import Schedule, Seed
from motewatch_simulator.scenario import Ranges


class Ranging:
    """Each pair within the radius is measured once, at the start of every period."""

    def __init__(self, ranges: Ranges, network: Network, seed: Seed) -> None:
        self._ranges, self._network = ranges, network
        nodes = network.having("mote", "router", "sensor", "gateway", "tag")
        src, dst = nodes[np.array(np.triu_indices(len(nodes) * ranges.enabled, 1))]
        allowed = network.anchor[src] | network.anchor[dst] | (not ranges.anchors_only)
        self._src, self._dst = src[allowed], dst[allowed]
        pairs = len(self._src)
        self.values_per_second = pairs / ranges.period
        blocked, false = seed("blocked"), seed("false links")
        self._detours = blocked.exponential(ranges.detour, pairs)
        self._detours *= blocked.random(pairs) < ranges.blocked
        self._false = false.random(pairs) < ranges.false_links
        self._claimed = false.uniform(0.2, 1, pairs) * ranges.radius
        """The range that each pair reports if it is a false link, however far apart it is."""
        self._schedule, self._noise = Schedule(ranges.period, np.zeros(1)), seed("range noise")

    def until(self, end: float) -> Tables:
        if not self.values_per_second or not len(times := self._schedule.until(end)[0]):
            return {}
        network, src, dst = self._network, self._src, self._dst
        nodes, moments = np.meshgrid(np.arange(len(network.names)), times)
        places = network.at(nodes.ravel(), moments.ravel()).reshape(*nodes.shape, 3)
        far = np.linalg.norm(places[:, src] - places[:, dst], axis=2)
        running = moments >= network.down_until
        made = ((far <= self._ranges.radius) | self._false) & running[:, src] & running[:, dst]
        moment, pair = np.nonzero(made)
        lengths = np.where(self._false[pair], self._claimed[pair], far[made] + self._detours[pair])
        lengths += self._ranges.noise * self._noise.standard_normal(len(pair))
        ranges: Columns = {
            "src": network.named(src[pair]),
            "dst": network.named(dst[pair]),
            "time": network.stamp(times)[moment],
            "range": np.abs(lengths).round(3),
        }
        return {"ranges": ranges}
