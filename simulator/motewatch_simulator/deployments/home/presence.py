"""Bluetooth: the residents' phones, and passers-by, as the rooms' base stations hear them."""

from collections.abc import Iterator

import numpy as np

from motewatch_simulator.deployments.deployment import Deployment
from motewatch_simulator.deployments.dice import Timers
from motewatch_simulator.deployments.home.household import AWAY, ROOMS, SIZE, STAY, room_of
from motewatch_simulator.deployments.weather import HOUR, MINUTE, between_hours
from motewatch_simulator.frames import Columns, Tables
from motewatch_simulator.randomness import Flags, Floats, Ints

REPORT_SECONDS = 15.0
RSSI_AT_1M, ASSUMED_EXPONENT, FARTHEST = -59.0, 2.7, 16.0
"""How a base station turns RSSI into metres, and beyond how many it reports nothing."""
EXPONENT, WALL_LOSS_PER_METRE = 2.2, 0.7
"""The true path loss: nearly free space, and a wall of 3 dB every four metres or so."""
SHADOWING, FADING = 3.0, 1.5
"""σ in dB for each spot where a phone lies, and for each report."""
MISSED = 0.1
"""The share of reports that a station misses while it is busy with WiFi."""
ADDRESS_SECONDS, PASSER_BY_CHANCE = 15 * MINUTE, 0.6
"""How often a stranger's phone takes a new address, and the chance by day that one passes then."""
PAVEMENT = -3.0
"""The y at which strangers pass, in metres."""

_MIDDLES = np.array([(room.x, room.y) for room in ROOMS])


class Presence:
    def __init__(self, home: Deployment, phones: Ints, stations: Ints) -> None:
        self._home, self._dice, self._phones, self._stations = home, home.dice, phones, stations
        self._timers = Timers(np.full(len(phones) + 1, REPORT_SECONDS), home.dice, "bluetooth")
        """One for each resident, and the last for whoever is passing."""

    def between(self, begin: float, end: float) -> Iterator[Tables]:
        home, dice = self._home, self._dice
        people, times = self._timers.between(begin, end)
        if not len(people):
            return
        stranger = people == len(self._phones)
        nodes = self._phones[np.where(stranger, 0, people)]
        rooms, visits = room_of(dice, people, times), times // ADDRESS_SECONDS
        spot = dice.uniform("spot", people[:, None], times[:, None] / STAY, np.arange(2))
        places = _MIDDLES[rooms] + 3 * (spot - 0.5)
        places[stranger, 0] = SIZE[0] * dice.uniform("pavement", visits[stranger])
        places[stranger, 1] = PAVEMENT
        at_home = ~stranger & (rooms != AWAY) & ~home.incidents.during(nodes, times, "dead")
        yield home.true_nodes(nodes[at_home], times[at_home], places[at_home])

        rssi = self._rssi(people, times, places)
        metres = 10 ** ((RSSI_AT_1M - rssi) / (10 * ASSUMED_EXPONENT))
        heard = (at_home | (stranger & self._is_passing(times)))[:, None] & (metres <= FARTHEST)
        heard &= dice.uniform("missed", self._stations, times[:, None] * 1000) >= MISSED
        heard &= ~home.incidents.during(
            self._stations, times[:, None], "gateway_outage", "server_outage"
        )
        report, station = np.nonzero(heard)
        names = np.array(home.ids.to_list(), object)[nodes]
        addresses = (2**40 * dice.uniform("address", visits[stranger])).astype(np.int64)
        names[stranger] = [f"42{address:010x}" for address in addresses.tolist()]
        ranges: Columns = {
            "src": names[report].tolist(),
            "dst": home.named(self._stations[station]),
            "time": times[report],
            "range": metres[heard].round(2),
            "rssi": rssi[heard].round(2),
        }
        yield {"ranges": ranges}

    def _is_passing(self, times: Floats) -> Flags:
        """Most strangers are gone within a minute or two, and a few wait for a bus."""
        visits, so_far = np.divmod(times, ADDRESS_SECONDS)
        comes = between_hours(times, 7, 22) & (
            self._dice.uniform("passing", visits) < PASSER_BY_CHANCE
        )
        return comes & (so_far < ADDRESS_SECONDS * self._dice.uniform("lingering", visits) ** 3)

    def _rssi(self, people: Ints, times: Floats, places: Floats) -> Floats:
        dice, link, when = self._dice, (people[:, None], self._stations), times[:, None]
        apart = np.linalg.norm(places[:, None] - self._home.places[self._stations], axis=2)
        metres = np.hypot(apart, 1)
        rssi = RSSI_AT_1M - 10 * EXPONENT * np.log10(metres) - WALL_LOSS_PER_METRE * apart
        rssi += SHADOWING * dice.normal("body", *link, when / STAY)
        rssi += dice.smooth("station gain", when / (6 * HOUR), self._stations)
        return np.asarray(rssi + FADING * dice.normal("advertisement", *link, when))
