"""Jammers and WiFi sources. They cost frames without lowering the survivors' RSSI."""

import math
from dataclasses import dataclass

import numpy as np

from motewatch.errors import Refusal
from motewatch_simulator.messages import Interferer
from motewatch_simulator.randomness import Flags, Floats, Seed
from motewatch_simulator.scenario import Wifi

MOST_JAMMERS = 100


class Bursts:
    """A Gilbert-Elliott switch, with exponential times off and on."""

    def __init__(self, wifi: Wifi, random: np.random.Generator) -> None:
        # Times are drawn in blocks of one size, so that they do not depend on what is asked for.
        self._means, self._random = np.tile([wifi.off, wifi.on], 64), random
        self._edges = np.zeros(1)
        """When a pause begins, then a burst, then a pause, and so on."""

    def on(self, times: Floats) -> Flags:
        edges = [self._edges]
        while edges[-1][-1] <= times[-1]:
            edges.append(edges[-1][-1] + np.cumsum(self._random.exponential(self._means)))
        known = np.concatenate(edges)
        passed = np.searchsorted(known, times, side="right") - 1
        # Keep the edges from the latest pause on, so that an odd index still begins a burst.
        self._edges = known[passed[-1] // 2 * 2 :]
        return np.asarray(passed % 2 == 1)


@dataclass(frozen=True, slots=True)
class Source:
    """It hits `share` of the frames at the receivers in its reach, which hear it at `power`."""

    reach: Interferer
    power: float
    share: float
    until: float = math.inf
    bursts: Bursts | None = None

    def hits(self, times: Floats, receivers: Floats) -> Floats:
        """The chance of a hit, by frame and receiver."""
        near = np.hypot(*(receivers[:, :2] - (self.reach.x, self.reach.y)).T) <= self.reach.radius
        on = self.bursts.on(times) if self.bursts else np.ones(len(times))
        return np.outer(on, near * self.share)


class Interference:
    def __init__(self, wifi: list[Wifi], seed: Seed) -> None:
        self.wifi = [
            Source(
                Interferer(id=f"wifi-{number}", x=each.x, y=each.y, radius=each.radius),
                each.power,
                each.share,
                bursts=Bursts(each, seed(f"wifi {number}")),
            )
            for number, each in enumerate(wifi, 1)
        ]
        self.jammers: dict[str, Source] = {}

    def strongest_first(self) -> list[Source]:
        return sorted([*self.wifi, *self.jammers.values()], key=lambda source: -source.power)

    def free_name(self) -> str:
        names = (f"jammer-{number}" for number in range(1, MOST_JAMMERS + 2))
        return next(name for name in names if name not in self.jammers)

    def jam(self, jammer: Source) -> None:
        if len(self.jammers) >= MOST_JAMMERS and jammer.reach.id not in self.jammers:
            raise Refusal(f"there are at most {MOST_JAMMERS} jammers")
        self.jammers[jammer.reach.id] = jammer

    def unjam(self, name: str | None) -> None:
        if name is None:
            self.jammers.clear()
        elif self.jammers.pop(name, None) is None:
            raise Refusal(f"id: no jammer is named {name!r:.60}")

    def expire(self, now: float) -> None:
        self.jammers = {name: each for name, each in self.jammers.items() if each.until > now}
