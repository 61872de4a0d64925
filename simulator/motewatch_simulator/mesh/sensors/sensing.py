"""Readings: the climate as each node's imperfect, and sometimes faulty, sensors report it."""

import numpy as np

from motewatch_simulator.frames import Columns, Indexed, Tables, texts
from motewatch_simulator.mesh.network import Network
from motewatch_simulator.mesh.sensors.climate import ATTRIBUTES, Climate
from motewatch_simulator.mesh.sensors.faults import Fault
from motewatch_simulator.randomness import Floats, Ints, Schedule, Seed
from motewatch_simulator.scenario import Sensors

# For temperature, humidity, light and voltage: σ between sensors, σ between readings, and the
# resolution. Light's errors are shares of the value; the others' are in their own units.
OFFSETS = np.array([0.9, 2.0, 0.1, 0.03])
NOISE = np.array([0.02, 0.08, 0.005, 0.002])
STEPS_PER_UNIT = np.array([100, 100, 100, 1000])

_LIGHT = ATTRIBUTES.index("light")
_NAMES = texts(ATTRIBUTES)


class Sensing:
    def __init__(self, sensors: Sensors, network: Network, climate: Climate, seed: Seed) -> None:
        self._sensors, self._network, self._climate = sensors, network, climate
        self.nodes = network.having("mote", "sensor")[: None if sensors.enabled else 0]
        self.values_per_second = len(self.nodes) * len(ATTRIBUTES) / sensors.period
        self.faults: dict[int, Fault] = {}
        self._schedule = Schedule(sensors.period, seed("reading phases").random(len(self.nodes)))
        self._noise = seed("sensor noise")
        count = len(network.names)
        self._offsets = sensors.offsets * seed("sensor offsets").normal(
            0, OFFSETS, (count, len(OFFSETS))
        )
        self._last = _measure(climate.at(network.places, np.zeros(count)), self._offsets)

    def until(self, end: float) -> Tables:
        times, _, members = self._schedule.until(end)
        nodes, network = self.nodes[members], self._network
        noise = self._sensors.noise * self._noise.normal(0, NOISE, (len(nodes), len(NOISE)))
        running = times >= network.down_until[nodes]
        if not running.any():
            return {}
        times, nodes = times[running], nodes[running]
        true = self._climate.at(network.places[nodes], times)
        sound = _measure(true, self._offsets[nodes] + noise[running])
        values = sound.copy()
        for node, fault in self.faults.items():
            own = nodes == node
            values[own] = _quantise(fault.distort(sound[own], times[own], self._last[node]))
        seen, latest = np.unique(nodes[::-1], return_index=True)
        self._last[seen] = values[::-1][latest]

        who: Columns = {"node": network.named(nodes), "time": network.stamp(times)}
        perfect: Columns = dict(zip(ATTRIBUTES, true.round(3).T, strict=True))
        return {
            "readings": who | {"value": Indexed(_NAMES, values)},
            "truth/readings": who | perfect,
        } | self._faulty(nodes, times, values - sound)

    def _faulty(self, nodes: Ints, times: Floats, errors: Floats) -> Tables:
        rows = np.flatnonzero(np.isin(nodes, list(self.faults)))
        if not len(rows):
            return {}
        faults = [self.faults[node] for node in nodes[rows].tolist()]
        faulty: Columns = {
            "node": self._network.named(nodes[rows]),
            "time": self._network.stamp(times[rows]),
            "kind": [fault.kind for fault in faults],
            "attribute": [fault.attribute for fault in faults],
            "since": self._network.stamp(np.array([fault.since for fault in faults])),
            "error": errors[rows, [fault.column for fault in faults]].round(3),
        }
        return {"truth/faults": faulty}


def _measure(true: Floats, errors: Floats) -> Floats:
    values = true + errors
    values[:, _LIGHT] = np.maximum(true[:, _LIGHT], 0) * np.exp(errors[:, _LIGHT])
    return _quantise(values)


def _quantise(values: Floats) -> Floats:
    return np.asarray(np.rint(values * STEPS_PER_UNIT) / STEPS_PER_UNIT)
