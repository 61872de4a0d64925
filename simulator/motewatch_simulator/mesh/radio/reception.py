"""The two radios: a frame's chance at a given SINR, and what the receiver reports of it."""

import math
from functools import cache

import numpy as np

from motewatch_simulator import lora
from motewatch_simulator.randomness import Floats, GaussMarkov, Ints, Seed
from motewatch_simulator.scenario import Radio

IMPLEMENTATION_LOSS = 6.0
"""dB by which a CC2420 falls short of the ideal receiver."""
LQI_RANGE, LQI_RISE, LQI_MIDPOINT, LQI_WIDTH = (50, 110), 57, 4.4, 2.8
"""A CC2420's LQI rises along a logistic curve of SINR in dB, fitted to a measured trace."""
LQI_SCATTER = (10, 17), (9, 1)
"""Its σ falls from 9 to 1 as the SINR rises from 10 to 17 dB."""

_STEP, _LOWEST, _HIGHEST = 0.002, -10.0, 6.0
"""dB of SINR. Outside this range, a frame is as good as lost or received."""


def ideal_prr(sinr: Floats, frame_bytes: int) -> Floats:
    """The O-QPSK error model of IEEE 802.15.4, from a table in steps of 0.002 dB."""
    steps = (np.clip(sinr, _LOWEST, _HIGHEST) - _LOWEST) / _STEP + 0.5
    return _prr_table(frame_bytes)[steps.astype(np.intp)]


@cache
def _prr_table(frame_bytes: int) -> Floats:
    ratio = 10 ** (np.arange(_LOWEST, _HIGHEST + _STEP, _STEP) / 10)
    terms = [(-1) ** k * math.comb(16, k) * np.exp(20 * ratio * (1 / k - 1)) for k in range(2, 17)]
    table: Floats = (1 - np.sum(terms, axis=0) / 30) ** (8 * frame_bytes)
    table[0] = 0
    return table


class Cc2420:
    """IEEE 802.15.4 at 2.4 GHz."""

    def __init__(self, radio: Radio, seed: Seed) -> None:
        self._frame_bytes, self._random = radio.frame_bytes, seed("lqi")

    def tune(self, snr: Floats, rounds: Ints, senders: Ints) -> None:
        """It has one rate only."""

    def prr(self, sinr: Floats) -> Floats:
        return ideal_prr(sinr - IMPLEMENTATION_LOSS, self._frame_bytes)

    def report(self, frames: Ints, power: Floats, floor: Floats, sinr: Floats) -> dict[str, Floats]:
        rssi = np.clip(np.rint(power), -100, 0)
        lqi = LQI_RANGE[0] + LQI_RISE * _logistic((sinr - LQI_MIDPOINT) / LQI_WIDTH)
        lqi += np.interp(sinr, *LQI_SCATTER) * self._random.standard_normal(len(sinr))
        return {
            "rssi": rssi,
            "snr": np.rint(rssi - floor),
            "lqi": np.clip(np.rint(lqi), *LQI_RANGE),
        }


class Lora:
    """LoRa at 125 kHz, with a network that adapts each sender's spreading factor."""

    # The network judges a link by its recent frames, so its view strays by a few dB for hours.
    MISJUDGEMENT, MISJUDGEMENT_TIME = 2.5, 6 * 3600

    def __init__(self, radio: Radio, senders: int, seed: Seed) -> None:
        self._radio = radio
        memory = np.full(senders, np.exp(-radio.period / self.MISJUDGEMENT_TIME))
        self._misjudged = GaussMarkov(memory, seed("data rate"))
        self._factors = np.zeros(0)

    def tune(self, snr: Floats, rounds: Ints, senders: Ints) -> None:
        """Give each frame the fastest rate that leaves the margin on its sender's best link."""
        best = snr.max(axis=1)
        best += self.MISJUDGEMENT * self._misjudged.at(rounds, senders[:, None])[:, 0]
        self._factors = lora.lowest_factor(best, self._radio.margin)
        if self._radio.spreading_factor:
            self._factors[:] = self._radio.spreading_factor

    def prr(self, sinr: Floats) -> Floats:
        return _logistic(sinr - lora.snr_floor(self._factors)[:, None])

    def report(self, frames: Ints, power: Floats, floor: Floats, sinr: Floats) -> dict[str, Floats]:
        return {
            "rssi": np.clip(np.rint(power), -200, 0),
            "snr": np.clip(np.rint(4 * (power - floor)) / 4, -32, 31.75),  # A signed byte.
            "sf": self._factors[frames],
        }


def _logistic(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)
