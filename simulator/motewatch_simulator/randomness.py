"""Random processes whose values do not depend on how time is cut into calls.

A generator yields the same numbers whether they are drawn at once or a few at a time. So each
effect has its own generator, and draws from it in the order of time.
"""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Seed:
    """Gives each named effect its own generator, so that switching one off changes no other."""

    value: int

    def __call__(self, effect: str) -> np.random.Generator:
        return np.random.default_rng([self.value, zlib.crc32(effect.encode())])


class Schedule:
    """Members that each have one turn per round of `period` seconds, at their own phase."""

    def __init__(self, period: float, phases: Floats) -> None:
        self._period = period
        self._order = np.argsort(phases)
        self._phases = phases[self._order]
        self._done = 0

    def until(self, end: float) -> tuple[Floats, Ints, Ints]:
        """The time, round and member of each turn since the last call and before `end`."""
        members = len(self._order)
        turns = np.arange(self._done, (int(end / self._period) + 1) * members)
        rounds, ranks = np.divmod(turns, max(members, 1))
        times = (rounds + self._phases[ranks]) * self._period
        due = int(np.searchsorted(times, end))
        self._done += due
        return times[:due], rounds[:due], self._order[ranks[:due]]


class GaussMarkov:
    """Gauss-Markov processes of unit variance, whose correlation per round is `memory`."""

    def __init__(self, memory: Floats, random: np.random.Generator) -> None:
        self._memory, self._random = memory, random
        self._round, self._values = 0, random.standard_normal(len(memory))

    def at(self, rounds: Ints, processes: Ints) -> Floats:
        """The values of a row of `processes` in each of `rounds`, which must never decrease."""
        values = np.empty((rounds[-1] - self._round + 1, len(self._memory)))
        values[0] = self._values
        self._random.standard_normal(out=values[1:])
        values[1:] *= np.sqrt(1 - self._memory**2)
        for step in range(1, len(values)):
            values[step] += self._memory * values[step - 1]
        chosen = values[rounds[:, None] - self._round, processes]
        self._round, self._values = int(rounds[-1]), values[-1].copy()
        return chosen


class RandomField:
    """A smooth random function of unit variance, made of plane waves (random Fourier features).

    Its correlation falls as a Gaussian of the distance, with `scales` as σ along each axis.
    """

    WAVES = 32

    def __init__(self, scales: tuple[float, ...], random: np.random.Generator) -> None:
        numbers = random.standard_normal((len(scales), self.WAVES)) / np.c_[list(scales)]
        self._frequencies, self._phases = numbers / (2 * np.pi), random.random(self.WAVES)

    def at(self, points: Floats) -> Floats:
        """The value at each row of `points`."""
        turns = points @ self._frequencies
        turns += self._phases
        # Within a turn, single precision is ample, and its cosine is many times as fast.
        turns -= np.rint(turns)
        waves = np.cos(2 * np.pi * turns.astype(np.float32))
        return np.asarray(waves.sum(axis=1) * np.sqrt(2 / self.WAVES), np.float64)
