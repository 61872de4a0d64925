"""The home's Zigbee devices, and what there is for each to measure."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from motewatch_simulator.deployments.dice import Dice, lagged
from motewatch_simulator.deployments.home.household import (
    BATHROOM,
    BEDROOM,
    HALL,
    KITCHEN,
    LIVING_ROOM,
    PEOPLE,
    STAY,
    STUDY,
    is_awake,
    is_in_use,
    is_out,
)
from motewatch_simulator.deployments.sensors import THERMOMETER, Battery, Profile, Sensor, Values
from motewatch_simulator.deployments.weather import (
    DAY,
    HOUR,
    MINUTE,
    Weather,
    between_hours,
    relative_humidity,
)
from motewatch_simulator.randomness import Flags, Floats, Ints

POLL = 30.0
"""Seconds between a device's looks at its sensors."""
SWITCHES = "contact", "occupancy"
"""The attributes that Zigbee2MQTT publishes as true or false."""
STEAM = {BATHROOM: 9.0, KITCHEN: 4.0}
"""The degrees that use adds to a room's dew point. Elsewhere it is one."""
COIN_CELL = Battery("battery", "%"), Battery("voltage", 3000, 5)


def _indoors(room: int, dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    def heating(at: Floats) -> Flags:
        return is_awake(dice, at + HOUR) & ~is_out(dice, PEOPLE[:, None], at).all(axis=0)

    used = lagged(partial(is_in_use, dice, room), times, STAY, STAY)
    unheated = 14.5 + 0.3 * weather.mean_temperature(times - DAY / 2)
    thermostat = 20.5 + dice.normal("radiator", nodes)
    heated = lagged(heating, times, HOUR, 2 * HOUR)
    temperature = unheated + heated * np.maximum(thermostat - unheated, 0)
    temperature += 0.7 * used + 2.5 * dice.uniform("window size", nodes) * weather.sunshine(times)
    temperature += 0.15 * dice.smooth("draught", times / (2 * HOUR), nodes)
    if room == BEDROOM:
        aired = lagged(partial(_window_is_open, dice), times, STAY, STAY)
        temperature += 0.2 * aired * (weather.temperature(times) - temperature)
    dew_point = 6.5 + 0.45 * weather.dew_point(times - 3 * HOUR) + STEAM.get(room, 1.0) * used
    humidity = relative_humidity(temperature, dew_point)
    return {"temperature": temperature, "humidity": humidity, "pressure": weather.pressure(times)}


def _garden(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    temperature = weather.temperature(times) + 3 * weather.sunshine(times)
    humidity = relative_humidity(temperature, weather.dew_point(times))
    return {"temperature": temperature, "humidity": humidity, "pressure": weather.pressure(times)}


def _fridge(dice: Dice, times: Floats) -> Floats:
    """Watts. The compressor runs for a third of the time."""
    cycle = times / (50 * MINUTE) + 0.2 * dice.smooth("compressor", times / (2 * HOUR))
    return np.where(cycle % 1 < 0.35, 85 - 30 * (cycle % 1), 1.0)


def _washer(dice: Dice, times: Floats) -> Floats:
    """Watts. On some evenings it heats, tumbles and spins."""
    minutes = times % DAY / MINUTE - 60 * (18.5 + 2 * dice.uniform("wash time", times / DAY))
    stage = np.searchsorted((0, 5, 25, 80, 90), minutes)
    stage *= dice.uniform("wash day", times / DAY) < 0.45
    tumbling = 60 + 120 * dice.uniform("drum", times)
    return np.select([stage == step for step in (1, 2, 3, 4)], [30, 2050, tumbling, 420])


def _television(dice: Dice, times: Floats) -> Floats:
    watched = is_in_use(dice, LIVING_ROOM, times) & between_hours(times, 17, 24)
    return np.where(watched, 95 + 8 * dice.smooth("picture", times / (2 * MINUTE)), 0.0)


def _plug(load: Callable[[Dice, Floats], Floats]) -> Profile:
    def measure(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
        watts, evening = load(dice, times), np.cos(2 * np.pi * (times - 19 * HOUR) / DAY)
        volts = 232 - 2 * evening + 1.5 * dice.smooth("mains", times / (15 * MINUTE)) - watts / 700
        energy = watts * POLL / 3.6e6
        return {"power": watts, "voltage": volts, "current": watts / volts, "energy": energy}

    sensors = {
        "power": Sensor(change=5),
        "voltage": Sensor(offset=1.5, noise=0.3, change=3),
        "current": Sensor(0.01, change=0.05),
        "energy": Sensor(0.01, cumulative=True, change=0.05),
    }
    return Profile("plug", 10 * MINUTE, measure, sensors)


def _front_door_is_open(dice: Dice, times: Floats) -> Floats:
    now, before = (is_out(dice, PEOPLE[:, None], at) for at in (times, times - POLL))
    return np.asarray(1.0 * (now != before).any(axis=0))


def _back_door_is_open(dice: Dice, times: Floats) -> Floats:
    return 1.0 * is_in_use(dice, KITCHEN, times) * (dice.uniform("back door", times / POLL) < 0.004)


def _window_is_open(dice: Dice, times: Floats) -> Floats:
    return 1.0 * between_hours(times, 7, 8) * (dice.uniform("airing", times / STAY) < 0.25)


def _contact(is_open: Callable[[Dice, Floats], Floats]) -> Profile:
    def measure(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
        return {"contact": 1 - is_open(dice, times)}

    return Profile("contact", 4 * HOUR, measure, {"contact": Sensor()}, COIN_CELL)


def _light(room: int, dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    daylight, in_use = 700 * weather.sunshine(times), is_in_use(dice, room, times)
    moving = in_use & (dice.uniform("moving", nodes, times / (2 * MINUTE)) < 0.6)
    return {"illuminance": daylight + 160 * (in_use & (daylight < 80)), "occupancy": 1.0 * moving}


_CLIMATE = {
    "temperature": replace(THERMOMETER, step=0.01, noise=0.02, change=0.3),
    "humidity": Sensor(0.01, offset=2, noise=0.15, limits=(0, 100), change=3),
    "pressure": Sensor(0.1, offset=0.8, noise=0.05, change=2),
}
_LIGHT = {"illuminance": Sensor(change=20)}


def _climate(room: int) -> Profile:
    return Profile("climate", 55 * MINUTE, partial(_indoors, room), _CLIMATE, COIN_CELL)


def _motion(room: int) -> Profile:
    sensors = _LIGHT | {"occupancy": Sensor()}
    return Profile("motion", 55 * MINUTE, partial(_light, room), sensors, COIN_CELL)


DEVICES: dict[str, tuple[int, Profile]] = {
    "living_room/climate": (LIVING_ROOM, _climate(LIVING_ROOM)),
    "kitchen/climate": (KITCHEN, _climate(KITCHEN)),
    "study/climate": (STUDY, _climate(STUDY)),
    "bedroom/climate": (BEDROOM, _climate(BEDROOM)),
    "bathroom/climate": (BATHROOM, _climate(BATHROOM)),
    "garden/climate": (
        KITCHEN,
        Profile("climate", 55 * MINUTE, _garden, _CLIMATE, COIN_CELL, outdoors=True),
    ),
    "kitchen/fridge": (KITCHEN, _plug(_fridge)),
    "bathroom/washer": (BATHROOM, _plug(_washer)),
    "living_room/television": (LIVING_ROOM, _plug(_television)),
    "hall/front_door": (HALL, _contact(_front_door_is_open)),
    "kitchen/back_door": (KITCHEN, _contact(_back_door_is_open)),
    "bedroom/window": (BEDROOM, _contact(_window_is_open)),
    "hall/motion": (HALL, _motion(HALL)),
    "living_room/motion": (LIVING_ROOM, _motion(LIVING_ROOM)),
    "study/light": (STUDY, Profile("light", HOUR, partial(_light, STUDY), _LIGHT, COIN_CELL[:1])),
}
"""By friendly name: the room that it is in or beside, and its make."""
