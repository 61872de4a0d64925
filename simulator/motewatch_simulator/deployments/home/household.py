"""A house, and the days of the two people who live in it."""

from typing import NamedTuple

import numpy as np

from motewatch_simulator.deployments.dice import Dice
from motewatch_simulator.deployments.weather import DAY, MINUTE, between_hours, is_weekday
from motewatch_simulator.randomness import Flags, Floats, Ints


class Room(NamedTuple):
    name: str
    x: float
    y: float
    """The middle, in metres."""
    use: float
    """The share of their waking time at home that people spend in it."""


SIZE = 12.0, 9.0
ROOMS = (
    Room("living_room", 3, 2.5, 0.45),
    Room("kitchen", 9.5, 2.5, 0.25),
    Room("study", 10, 7, 0.15),
    Room("bedroom", 2.5, 7, 0.06),
    Room("bathroom", 6.5, 7.5, 0.05),
    Room("hall", 6.5, 2, 0.04),
)
LIVING_ROOM, KITCHEN, STUDY, BEDROOM, BATHROOM, HALL = range(len(ROOMS))
AWAY = -1
PEOPLE = np.arange(2)
STAY = 20 * MINUTE
"""How long a person stays in one spot."""


def is_awake(dice: Dice, times: Floats) -> Flags:
    rising = np.where(is_weekday(times), 6.5, 8) + 0.5 * dice.uniform("rising", times / DAY)
    return between_hours(times, rising, 22.5 + dice.uniform("bedtime", times / DAY))


def is_out(dice: Dice, people: Ints, times: Floats) -> Flags:
    """They go to work on four weekdays in five, and out for a few hours at weekends."""
    days, weekday = times / DAY, is_weekday(times)
    leaves = np.where(weekday, 7.8, 11) + dice.uniform("leaving", people, days)
    hours = np.where(weekday, 8.5, 2) + 2 * dice.uniform("returning", people, days)
    stays_in = dice.uniform("day at home", people, days) < 0.2
    return between_hours(times, leaves, leaves + hours) & ~stays_in


def room_of(dice: Dice, people: Ints, times: Floats) -> Ints:
    """The number of the room that each person is in, or `AWAY`."""
    shares = np.cumsum([room.use for room in ROOMS[:-1]])
    chosen = np.searchsorted(shares, dice.uniform("room", people, times / STAY))
    return np.where(
        is_out(dice, people, times), AWAY, np.where(is_awake(dice, times), chosen, BEDROOM)
    )


def is_in_use(dice: Dice, rooms: Ints | int, times: Floats) -> Flags:
    """Whether somebody is up and about in each room."""
    present = room_of(dice, PEOPLE[:, None], times) == rooms
    return np.asarray(present.any(axis=0) & is_awake(dice, times))
