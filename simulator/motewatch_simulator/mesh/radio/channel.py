"""The power that each receiver gets from each sender.

Log-normal shadowing with hardware offsets, after Zuniga and Krishnamachari, with shadowing that is
correlated in space and fading that is correlated in time.
"""

import numpy as np

from motewatch_simulator.mesh.network import Network, distances
from motewatch_simulator.randomness import Floats, GaussMarkov, Ints, Seed
from motewatch_simulator.scenario import Radio

HARDWARE = {
    "mica2": [[3.7, -3.3], [-3.3, 6.0]],
    "mild": [[0.9, -0.7], [-0.7, 1.2]],
    "none": [[0.0, 0.0], [0.0, 0.0]],
}
"""The covariance, in dB², of a node's offsets in noise floor and in transmit power."""


class Channel:
    """Both directions of a link share one pair's shadowing and fading."""

    def __init__(self, radio: Radio, network: Network, seed: Seed) -> None:
        self._radio, self._network = radio, network
        self.senders = network.having("mote", "router", "sensor", "tag")
        self.receivers = network.having("mote", "router", "gateway")
        count = len(network.names)
        src, dst = np.meshgrid(self.senders, self.receivers, indexing="ij")
        codes = np.minimum(src, dst) * count + np.maximum(src, dst)
        pairs, self._pair = np.unique(codes, return_inverse=True)
        self._ends = np.divmod(pairs, count)

        offsets = seed("hardware").multivariate_normal([0, 0], HARDWARE[radio.hardware], count)
        self.noise_floor = radio.noise_floor + offsets[self.receivers, 0]
        self._power_offset = offsets[:, 1]
        self.power = np.full(count, radio.power)

        speed = network.speeds[self._ends[0]] + network.speeds[self._ends[1]]
        self._walking = speed > 0
        self._shadowing = _shadowing(network.places, radio, seed("shadowing"))[self._ends]
        self._walk_shadowing = GaussMarkov(
            np.exp(-speed * radio.period / radio.shadowing_distance), seed("strides")
        )
        self._fading = GaussMarkov(
            np.full(len(pairs), np.exp(-radio.period / radio.fading_time)), seed("fading")
        )
        self._moves, self._frame_noise = seed("moves"), seed("frame noise")

    def mean(self, times: Floats, rounds: Ints, senders: Ints) -> Floats:
        """dBm before fading, a row per frame. `senders` are places in `self.senders`."""
        radio, nodes, pair = self._radio, self.senders[senders], self._pair[senders]
        far = distances(self._network.at(nodes, times), self._network.places[self.receivers])
        shadowing = self._shadowing[pair]
        if self._walking.any():
            shadowing = np.where(
                self._walking[pair], self._walk_shadowing.at(rounds, pair), shadowing
            )
        sent = (self.power + self._power_offset)[nodes, None]
        loss = radio.loss_at_1m + 10 * radio.exponent * np.log10(np.maximum(far, 1))
        return np.asarray(sent - loss + radio.shadowing * shadowing)

    def fading(self, rounds: Ints, senders: Ints) -> Floats:
        """The dB that each frame gains or loses on top of the mean."""
        slow = self._fading.at(rounds, self._pair[senders])
        fast = self._frame_noise.standard_normal(slow.shape)
        return self._radio.fading * slow + self._radio.frame_noise * fast

    def moved(self, node: int, distance: float) -> None:
        """The farther a node is carried, the less of its old shadowing remains."""
        own = (self._ends[0] == node) | (self._ends[1] == node)
        kept = np.exp(-distance / self._radio.shadowing_distance)
        fresh = self._moves.standard_normal(own.sum())
        self._shadowing[own] = kept * self._shadowing[own] + np.sqrt(1 - kept**2) * fresh


def _shadowing(places: Floats, radio: Radio, random: np.random.Generator) -> Floats:
    """Symmetric, of unit variance, and alike for links whose ends are near each other's."""
    correlation = np.exp(-distances(places, places) / radio.shadowing_distance)
    # Two nodes in one place would make the matrix singular.
    root = np.linalg.cholesky(correlation + 1e-9 * np.eye(len(places)))
    mixed = root @ random.standard_normal(correlation.shape) @ root.T
    return np.asarray((mixed + mixed.T) / np.sqrt(2 + 2 * correlation**2))
