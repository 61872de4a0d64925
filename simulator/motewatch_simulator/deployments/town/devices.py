"""The town's makes of device, and what there is for each to measure."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from motewatch_simulator.deployments.dice import Dice, lagged
from motewatch_simulator.deployments.sensors import THERMOMETER, Battery, Profile, Sensor, Values
from motewatch_simulator.deployments.weather import (
    DAY,
    HOUR,
    MINUTE,
    Weather,
    between_hours,
    is_weekday,
    relative_humidity,
)
from motewatch_simulator.randomness import Flags, Floats, Ints

ROOMS_PER_BUILDING = 5
"""Room sensors are the town's first nodes, so a room's number tells its building."""
HYGROMETER = Sensor(0.5, offset=2, noise=0.3, limits=(0, 100))


@dataclass(frozen=True, slots=True, kw_only=True)
class Make(Profile):
    group: str
    """Its ChirpStack application."""
    count: int
    """How many there are among 300 devices."""
    wall_loss: tuple[float, float]
    """The least and the most dB that walls, lids or a low antenna cost."""
    payload_bytes: int
    state: Callable[[Dice, Ints, Floats], Flags] | None = None
    """If given, the device also reports whenever this changes."""
    status: bool = True
    """Whether it answers the server's daily request for its battery level."""


def _room(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    buildings = nodes // ROOMS_PER_BUILDING
    opens = 7 + np.floor(3 * dice.uniform("opening hour", buildings))
    open_at_weekends = dice.uniform("open at weekends", buildings) < 0.2

    def is_open(at: Floats) -> Flags:
        return (is_weekday(at) | open_at_weekends) & between_hours(at, opens, opens + 9)

    def fullness(at: Floats) -> Floats:
        """A room is booked by the hour, and now and then for an evening."""
        evening = between_hours(at, 19, 21) & (dice.uniform("evening", nodes, at / DAY) < 0.07)
        booking = np.clip(1.6 * dice.uniform("booking", nodes, at / HOUR) - 0.5, 0, 1)
        return (is_open(at) | evening) * booking

    def window_open(at: Floats) -> Flags:
        return is_open(at) & (dice.uniform("window", nodes, at / (20 * MINUTE)) < 0.01)

    crowd, present = lagged(fullness, times, HOUR, HOUR), fullness(times)
    heated = lagged(lambda at: is_open(at + HOUR), times, HOUR, 2.5 * HOUR)
    aired = lagged(window_open, times, 20 * MINUTE, 15 * MINUTE)
    daylight = weather.sunshine(times) * dice.uniform("window size", nodes)
    unheated = 15 + 0.3 * weather.mean_temperature(times - DAY / 2)
    thermostat = 21 + 0.8 * dice.normal("thermostat", nodes)
    temperature = unheated + heated * np.maximum(thermostat - unheated, 0) + 1.3 * crowd
    temperature += 2.5 * daylight + 0.2 * dice.smooth("draught", times / (3 * HOUR), nodes)
    temperature += 0.2 * aired * (weather.temperature(times) - temperature)
    dew_point = 5 + 0.55 * weather.dew_point(times - 3 * HOUR) + 2.5 * crowd
    stuffiness = 500 + 1200 * dice.uniform("ventilation", nodes)
    return {
        "temperature": temperature,
        "humidity": relative_humidity(temperature, dew_point),
        "co2": 425 + stuffiness * crowd * (1 - 0.8 * aired),
        "light": 900 * daylight + 380 * (present > 0),
        "motion": 25 * present * dice.uniform("motion", nodes, times),
    }


def _outdoor(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    """Each spot has its own climate, and the sun warms a sensor's housing."""
    temperature = weather.temperature(times) + 0.5 * dice.normal("shelter", nodes)
    temperature += 4 * dice.uniform("exposure", nodes) * weather.sunshine(times)
    temperature += 0.35 * dice.smooth("microclimate", times / (2 * HOUR), nodes)
    humidity = relative_humidity(temperature, weather.dew_point(times))
    return {"temperature": temperature, "humidity": humidity}


def _station(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    gust, veer = dice.normal("gust", nodes, times), dice.normal("veer", nodes, times)
    return _outdoor(dice, weather, nodes, times) | {
        "pressure": 100 * weather.pressure(times),
        "wind_speed": weather.wind_speed(times) * np.exp(0.25 * gust),
        "wind_direction": np.rint(weather.wind_direction(times) + 14 * veer) % 360,
        "rain": 1.5 * weather.rain(times),
    }


def _water(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    """The cubic metres that a household used in the last hour. Some weeks it is away."""
    hour = (times / HOUR - 1.5 * ~is_weekday(times)) % 24
    demand = np.interp(hour, (0, 5, 7.5, 10, 16, 19.5, 24), (0.1, 0.03, 1, 0.4, 0.35, 0.9, 0.1))
    at_home = dice.uniform("holiday", nodes, times / (7 * DAY)) > 0.05
    used = at_home & (dice.uniform("tap", nodes, times) < 1.5 * demand)
    spread = 0.5 * dice.normal("household", nodes) + 0.8 * dice.normal("draw", nodes, times)
    return {"volume": 0.025 * used * demand * np.exp(spread)}


def _door_is_open(dice: Dice, nodes: Ints, times: Floats) -> Flags:
    """Some doors open dozens of times in a working day, and some hardly once."""
    busy = is_weekday(times) & between_hours(times, 7.5, 18)
    chance = np.where(busy, 0.08, 0.001) * dice.uniform("door use", nodes) ** 2
    return dice.uniform("door", nodes, times / MINUTE) < chance


def _door(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    is_open = _door_is_open(dice, nodes, times).astype(np.float64)
    return {"door_open": is_open, "open_count": is_open}


def _bin(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    """A bin fills by day, and is emptied on a morning every three to seven days."""
    interval = 3 + np.floor(5 * dice.uniform("collection interval", nodes))
    days = (times - 7 * HOUR) / DAY + np.floor(7 * dice.uniform("collection day", nodes))
    collection, age = np.divmod(days, interval)
    filling = (np.floor(age) + np.minimum(age % 1 / 0.6, 1)) / interval
    fill = 100 * filling * (0.5 + 0.7 * dice.uniform("litter", nodes, collection))
    return {"fill_level": fill, "temperature": _outdoor(dice, weather, nodes, times)["temperature"]}


def bay_is_taken(dice: Dice, nodes: Ints, times: Floats) -> Flags:
    demand = np.where(between_hours(times, 8, 18), np.where(is_weekday(times), 0.6, 0), -1.3)
    return dice.smooth("parking", times / (50 * MINUTE), nodes) < demand


def _bay(dice: Dice, weather: Weather, nodes: Ints, times: Floats) -> Values:
    return {"occupied": bay_is_taken(dice, nodes, times).astype(np.float64)}


ROOM = Make(
    "room",
    15 * MINUTE,
    _room,
    {
        "temperature": THERMOMETER,
        "humidity": Sensor(1, offset=2, noise=0.3, limits=(0, 100)),
        "co2": Sensor(1, offset=25, noise=9),
        "light": Sensor(),
        "motion": Sensor(),
    },
    (Battery("vdd", 3600),),
    group="Buildings",
    count=60,
    wall_loss=(8, 20),
    payload_bytes=17,
)
OUTDOOR = Make(
    "outdoor",
    15 * MINUTE,
    _outdoor,
    {"temperature": Sensor(0.01, 0.3, 0.04, THERMOMETER.limits), "humidity": HYGROMETER},
    (Battery("BatV", 3.05, 0.001),),
    outdoors=True,
    group="Environment",
    count=16,
    wall_loss=(0, 4),
    payload_bytes=11,
    status=False,
)
STATION = Make(
    "weather",
    10 * MINUTE,
    _station,
    {
        "temperature": THERMOMETER,
        "humidity": HYGROMETER,
        "pressure": Sensor(1, offset=60, noise=4),
        "wind_speed": Sensor(0.1),
        "wind_direction": Sensor(),
        "rain": Sensor(0.2),
    },
    outdoors=True,
    group="Environment",
    count=4,
    wall_loss=(0, 2),
    payload_bytes=22,
    status=False,
)
WATER = Make(
    "water",
    HOUR,
    _water,
    {"volume": Sensor(0.001, cumulative=True)},
    (Battery("battery", 3.6, 0.1),),
    group="Water",
    count=99,
    wall_loss=(12, 28),
    payload_bytes=12,
)
DOOR = Make(
    "door",
    6 * HOUR,
    _door,
    {"door_open": Sensor(), "open_count": Sensor(cumulative=True)},
    (Battery("BAT_V", 3.0, 0.006),),
    group="Buildings",
    count=35,
    wall_loss=(6, 18),
    payload_bytes=10,
    state=_door_is_open,
    status=False,
)
BIN = Make(
    "bin",
    HOUR,
    _bin,
    {"fill_level": Sensor(1, offset=2, noise=2, limits=(0, 100)), "temperature": THERMOMETER},
    (Battery("batt", "%"),),
    outdoors=True,
    group="Waste",
    count=40,
    wall_loss=(4, 12),
    payload_bytes=8,
    status=False,
)
PARKING = Make(
    "parking",
    HOUR,
    _bay,
    {"occupied": Sensor()},
    outdoors=True,
    group="Parking",
    count=42,
    wall_loss=(6, 12),
    payload_bytes=4,
    state=bay_is_taken,
)
TRACKER = Make(
    "tracker",
    10 * MINUTE,
    lambda *_: {},
    batteries=(Battery("BatV", 3.6, 0.002),),
    outdoors=True,
    group="Fleet",
    count=4,
    wall_loss=(3, 6),
    payload_bytes=14,
    status=False,
)
MAKES = ROOM, OUTDOOR, STATION, WATER, DOOR, BIN, PARKING, TRACKER
