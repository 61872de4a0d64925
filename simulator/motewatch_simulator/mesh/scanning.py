"""WiFi scans. Each access point has a fixed field, so that a place keeps its fingerprint."""

import numpy as np

from motewatch_simulator.frames import Indexed, Tables, texts
from motewatch_simulator.mesh.network import Network, distances, on_ground, spread_out
from motewatch_simulator.randomness import Floats, RandomField, Schedule, Seed
from motewatch_simulator.scenario import Scans

DBM_AT_1M, EXPONENT, SENSITIVITY = -35.0, 3.3, -90.0
SHADOWING_DISTANCE = 4.0
"""Metres. A Gaussian correlation of this σ falls to 1/e at about 6 m, as the motes' does."""


class Scanning:
    def __init__(self, scans: Scans, network: Network, seed: Seed) -> None:
        self._scans, self._network, self._seed = scans, network, seed
        self._phones = network.having("phone")[: None if scans.enabled else 0]
        count = scans.access_points
        self.values_per_second = len(self._phones) * count / scans.period
        self._names = texts(scans.names)
        self._places = spread_out(network.area, count, seed("access points"))
        fields = seed("fingerprints")
        self._fields = [RandomField((SHADOWING_DISTANCE,) * 2, fields) for _ in range(count)]
        self._schedule = Schedule(scans.period, seed("scan phases").random(len(self._phones)))
        self._noise = seed("scan noise")

    def survey(self) -> Tables:
        """The same scans every time, on a grid over the whole area."""
        scans, area = self._scans, self._network.area
        if not scans.enabled:
            return {}
        axes = [
            np.arange(0, side + 1e-9, scans.survey_spacing) for side in (area.width, area.depth)
        ]
        x, y = (axis.ravel().repeat(scans.survey_scans) for axis in np.meshgrid(*axes))
        heard = self._scan(on_ground(area, x, y), self._seed("survey"))
        return {"survey": {"x": x, "y": y, "value": heard}}

    def until(self, end: float) -> Tables:
        times, _, members = self._schedule.until(end)
        nodes, network = self._phones[members], self._network
        running = times >= network.down_until[nodes]
        if not running.any():
            return {}
        times, nodes = times[running], nodes[running]
        heard = self._scan(network.at(nodes, times), self._noise)
        return {
            "scans": {"node": network.named(nodes), "time": network.stamp(times), "value": heard}
        }

    def _scan(self, places: Floats, random: np.random.Generator) -> Indexed:
        rssi = DBM_AT_1M - 10 * EXPONENT * np.log10(np.maximum(distances(places, self._places), 1))
        shadowing = np.column_stack([field.at(places[:, :2]) for field in self._fields])
        rssi += self._scans.shadowing * shadowing + random.normal(0, self._scans.noise, rssi.shape)
        rssi = np.minimum(np.rint(rssi), 0)
        return Indexed(self._names, np.where(rssi >= SENSITIVITY, rssi, np.nan))
