"""LoRa's spreading factors at 125 kHz."""

import numpy as np

from motewatch_simulator.randomness import Floats

SF7_FLOOR, GAIN_PER_FACTOR = -7.5, 2.5
"""The SNR in dB that SF7 needs, and how much less each higher spreading factor needs."""


def snr_floor(sf: Floats) -> Floats:
    return SF7_FLOOR - GAIN_PER_FACTOR * (sf - 7)


def lowest_factor(snr: Floats, margin: float) -> Floats:
    """The fastest spreading factor that leaves `margin` dB above its floor, or else 12."""
    steps: Floats = np.ceil((SF7_FLOOR + margin - snr) / GAIN_PER_FACTOR)
    return (7 + steps).clip(7, 12)
