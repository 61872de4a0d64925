"""What there is to measure: the day, slow local changes, the room's state and real events."""

import math
from dataclasses import dataclass
from typing import get_args

import numpy as np

from motewatch_simulator.messages import Attribute
from motewatch_simulator.randomness import Floats, RandomField, Seed
from motewatch_simulator.scenario import Room, Scenario

ATTRIBUTES: tuple[Attribute, ...] = get_args(Attribute)

HUMIDITY_PER_DEGREE, VOLTS_PER_DEGREE = -1.5, 0.008
VOLTS_PER_DAY = 0.005
DEEPEST_DISCHARGE = 0.15
"""Volts. A battery runs flat only as a fault, so that a long run stays healthy."""
NIGHT_LUX, DAY_LUX = 5.0, 550.0
MEAN_DEGREES, MEAN_HUMIDITY, MEAN_VOLTS, DAILY_AMPLITUDE = 22, 36, 2.65, 4.1
LOCAL_DEGREES, LOCAL_HUMIDITY, LOCAL_LIGHT_SHARE = 1.2, 4.5, 0.1
"""σ of the slow changes that neighbours share."""


@dataclass(frozen=True, slots=True)
class Event:
    """A heater or an open window."""

    time: float
    until: float
    x: float
    y: float
    radius: float
    size: float

    def reach(self, places: Floats) -> Floats:
        squares = (places[:, 0] - self.x) ** 2 + (places[:, 1] - self.y) ** 2
        return np.asarray(np.exp(-squares / (2 * self.radius**2)))

    def at(self, places: Floats, times: Floats) -> Floats:
        strength = np.interp(times, np.linspace(self.time, self.until, 4), (0, 1, 1, 0))
        return self.size * strength * self.reach(places)


class Occupancy:
    """The room's present state, which sets in gradually between `since` and `settled`."""

    def __init__(self, room: Room, random: np.random.Generator) -> None:
        self._room, self._random = room, random
        self._coming: list[int] = []
        self._before = self._after = np.zeros(len(ATTRIBUTES))
        self.label: str | None = None
        self.since = self.settled = 0.0
        self.until = math.inf
        if room.states:
            self.change(0.0)
            self._before, self.settled = self._after, 0.0

    def change(self, now: float) -> None:
        states = self._room.states
        if not self._coming:
            self._coming = self._random.permutation(len(states)).tolist()
            if states[self._coming[-1]].label == self.label:
                self._coming.reverse()
        state = states[self._coming.pop()]
        dwell = self._room.dwell * self._random.uniform(0.75, 1.25)
        self._before = self._after
        self._after = np.array([state.adds.get(name, 0.0) for name in ATTRIBUTES])
        self.label, self.since = state.label, now
        self.settled, self.until = now + self._room.ramp * dwell, now + dwell

    def at(self, times: Floats) -> Floats:
        reached = np.interp(times, (self.since, self.settled), (0, 1))
        return self._before + np.outer(reached, self._after - self._before)


class Climate:
    """Its figures are those of the Intel Berkeley Research Lab's readings. Days are UTC's."""

    def __init__(self, scenario: Scenario, seed: Seed, start: float) -> None:
        self._sensors, self._start = scenario.sensors, start
        # Neighbours share most of a field, and opposite ends of the site little.
        reach = 0.4 * max(scenario.area.width, scenario.area.depth)
        self._warmth = RandomField((reach, reach, 3 * 3600), seed("warmth"))
        self._damp = RandomField((3 * reach, 3 * reach, 12 * 3600), seed("damp"))
        self._shade = RandomField((reach, reach, 3600), seed("shade"))
        self.room = Occupancy(scenario.room, seed("room"))
        self.events: list[Event] = []

    def at(self, places: Floats, times: Floats) -> Floats:
        """A row of `ATTRIBUTES` for each place and time."""
        sensors, where = self._sensors, np.column_stack([places[:, :2], times])
        hour = (self._start + times) / 3600 % 24
        # The day warms from 06:00 to 13:00, and cools for the other 17 hours.
        cycle = -np.cos(np.interp((hour - 6) % 24, (0, 7, 24), (0, np.pi, 2 * np.pi)))
        warmer = DAILY_AMPLITUDE * sensors.daily * cycle
        warmer += LOCAL_DEGREES * sensors.field * self._warmth.at(where)
        for event in self.events:
            warmer += event.at(places, times)
        dark = np.interp(hour, (6, 8, 17, 19), (1, 0, 0, 1)) * min(sensors.daily, 1)
        light = DAY_LUX + (NIGHT_LUX - DAY_LUX) * dark
        spent = np.minimum(VOLTS_PER_DAY * sensors.discharge * times / 86_400, DEEPEST_DISCHARGE)
        damper = LOCAL_HUMIDITY * sensors.field * self._damp.at(where)
        values = [
            MEAN_DEGREES + warmer,
            MEAN_HUMIDITY + HUMIDITY_PER_DEGREE * warmer + damper,
            light * np.exp(LOCAL_LIGHT_SHARE * sensors.field * self._shade.at(where)),
            MEAN_VOLTS + VOLTS_PER_DEGREE * warmer - spent,
        ]
        return np.column_stack(values) + self.room.at(times)
