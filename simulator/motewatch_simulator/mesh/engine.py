"""Runs the parts of a mesh from one change to the next."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from motewatch.errors import Refusal
from motewatch_simulator.frames import Tables
from motewatch_simulator.mesh.ranging import Ranging
from motewatch_simulator.mesh.scanning import Scanning
from motewatch_simulator.mesh.script import Script
from motewatch_simulator.mesh.sensors.climate import ATTRIBUTES
from motewatch_simulator.mesh.world import SENSOR_ACTIONS, World
from motewatch_simulator.mesh.world_truth import WorldTruth
from motewatch_simulator.messages import Control
from motewatch_simulator.randomness import Seed
from motewatch_simulator.scenario import Scenario

_VALUES_AT_ONCE = 200_000
"""Keeps the working arrays in the processor's cache, and spreads numpy's cost per call."""


class Mesh:
    """Its times are seconds since the start."""

    attributes = ATTRIBUTES

    def __init__(self, scenario: Scenario, seed: int, start: float) -> None:
        seeds, self.elapsed = Seed(seed), 0.0
        world = self._world = World(scenario, seeds, start)
        self._script = Script(world, seeds)
        self._truth = WorldTruth(world)
        self._scanning = Scanning(scenario.scans, world.network, seeds)
        ranging = Ranging(scenario.ranges, world.network, seeds)
        self._radios = world.traffic, ranging, self._scanning
        """Long steps are cheaper, so these do not stop for a change that affects only sensors."""
        values = sum(part.values_per_second for part in (*self._radios, world.sensing, self._truth))
        self.stride = _VALUES_AT_ONCE / max(values, 1.0)
        self._pending = self.references()
        self._next_change = 0.0

    def references(self) -> list[Tables]:
        everyone = np.arange(len(self._world.network.names))
        return [self._world.anchors(everyone), self._scanning.survey()]

    def control(self, control: Control) -> None:
        self._pending += self._apply_due_changes()
        self._pending.append(self._world.apply(control, self.elapsed))
        self._next_change = self.elapsed

    def run(self, end: float) -> Iterator[Tables]:
        pending, self._pending = self._pending, []
        yield from pending
        while self.elapsed < end:
            yield from self._sense(min(end, self.elapsed + self.stride))
            yield from self._transmit()

    def _sense(self, end: float) -> Iterator[Tables]:
        """Run the sensors, stopping at each scripted change and at each expiry."""
        while self.elapsed < end:
            if self._next_change <= self.elapsed:
                yield from self._apply_due_changes()
                yield self._truth.changes(self.elapsed)
                self._next_change = min(self._script.next, self._world.next_change(self.elapsed))
            self.elapsed = min(end, self._next_change)
            yield self._world.sensing.until(self.elapsed)
            yield self._truth.until(self.elapsed)

    def _transmit(self) -> Iterator[Tables]:
        """Bring the radios up to the present."""
        for radio in self._radios:
            yield radio.until(self.elapsed)
        self._world.network.forget(self.elapsed)

    def _apply_due_changes(self) -> Iterator[Tables]:
        if self._world.expiry_concerns_radios(self.elapsed):
            yield from self._transmit()
        yield self._world.expire(self.elapsed)
        for control in self._script.due(self.elapsed):
            if control.action not in SENSOR_ACTIONS:
                yield from self._transmit()
            # A user may have removed the script's jammer, or used up the limit.
            with suppress(Refusal):
                yield self._world.apply(control, self.elapsed)
