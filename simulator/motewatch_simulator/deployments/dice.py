"""Random numbers that are looked up by a key, instead of being drawn in turn.

The noise on a frame is a hash of its sender and its time. So any span can be worked out by itself,
and a run is the same however it is cut into spans.
"""

from collections.abc import Callable
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from motewatch_simulator.randomness import Flags, Floats, Ints

Key = Floats | Ints | float
"""Only its whole part counts. Several keys are broadcast against each other."""

_QUANTILE_BITS = 14
"""A table of this many bits reaches four standard deviations."""


class Dice:
    """The same effect and keys always give the same number."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def uniform(self, effect: str, *keys: Key) -> Floats:
        """From 0 to 1, made of the 53 bits that a float holds."""
        return np.asarray((self._bits(effect, keys) >> 11) * 2.0**-53)

    def normal(self, effect: str, *keys: Key) -> Floats:
        return np.asarray(_normal_quantiles()[self._bits(effect, keys) >> (64 - _QUANTILE_BITS)])

    def smooth(self, effect: str, position: Floats, *keys: Key) -> Floats:
        """Normal noise that changes gradually, and is unrelated two units of `position` later."""
        position = position + self.uniform(effect, *keys)
        angle = position % 1 * (np.pi / 2)
        before, after = (self.normal(effect, *keys, position + step) for step in (0, 1))
        return before * np.cos(angle) + after * np.sin(angle)

    def _bits(self, effect: str, keys: tuple[Key, ...]) -> NDArray[np.uint64]:
        """Each key is mixed in with the finaliser of SplitMix64."""
        bits = np.array([xxh3_64_intdigest(f"{self._seed} {effect}".encode())], np.uint64)
        for key in keys:
            bits = bits + np.asarray(key).astype(np.int64).view(np.uint64)
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
                bits ^= bits >> shift
                bits *= np.uint64(factor)
            bits ^= bits >> 31
        return bits


class Timers:
    """Timers that each fire once a period, up to `jitter` seconds late."""

    def __init__(self, periods: Floats, dice: Dice, effect: str, jitter: float = 2.0) -> None:
        self._periods, self._dice, self._effect, self._jitter = periods, dice, effect, jitter
        self._phases = dice.uniform(effect, np.arange(len(periods)))

    def between(self, begin: float, end: float) -> tuple[Ints, Floats]:
        """Each timer that fires from `begin` until before `end`, and when, in order of time."""
        first, last = (np.floor(edge / self._periods - self._phases) for edge in (begin, end))
        counts = (last - first + 1).astype(np.int64)
        timers = np.repeat(np.arange(len(counts)), counts)
        starts = counts.cumsum() - counts
        rounds = first[timers] + np.arange(len(timers)) - starts[timers]
        late = self._jitter * self._dice.uniform(self._effect, timers, rounds)
        exact = (rounds + self._phases[timers]) * self._periods[timers] + late
        times = np.ceil(exact * 1e3) / 1e3  # to the millisecond
        due = np.flatnonzero((begin <= times) & (times < end))
        due = due[np.argsort(times[due], kind="stable")]
        return timers[due], times[due]


def lagged(
    level: Callable[[Floats], Floats | Flags], times: Floats, slot: float, lag: float
) -> Floats:
    """How something with the time constant `lag` follows a `level` that changes once a `slot`."""
    followed, age = np.zeros(len(times)), times % slot
    # After four time constants, less than 2 % of a slot's effect remains.
    for back in range(int(4 * lag / slot) + 2):
        oldest = age + back * slot
        weight = np.exp(-np.maximum(oldest - slot, 0) / lag) - np.exp(-oldest / lag)
        followed += weight * level(times - oldest + slot / 2)
    return followed


@cache
def _normal_quantiles() -> Floats:
    count = 1 << _QUANTILE_BITS
    return np.array([NormalDist().inv_cdf((step + 0.5) / count) for step in range(count)])
