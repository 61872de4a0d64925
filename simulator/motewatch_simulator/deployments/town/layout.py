"""Where the town's gateways and devices stand, and where its vehicles drive."""

import numpy as np

from motewatch_simulator.deployments.deployment import Node
from motewatch_simulator.deployments.dice import Dice
from motewatch_simulator.deployments.town.devices import (
    MAKES,
    PARKING,
    ROOM,
    ROOMS_PER_BUILDING,
    TRACKER,
)
from motewatch_simulator.deployments.weather import MINUTE, between_hours, is_weekday
from motewatch_simulator.randomness import Floats, Ints

SIZE = 6000.0, 5000.0
GATEWAYS = {
    "Town hall": (3000, 2500),
    "Water tower": (1500, 3500),
    "Hospital": (4300, 3400),
    "Railway station": (3900, 1400),
    "Sports ground": (1700, 1400),
    "North school": (3000, 4400),
    "Depot": (5400, 2100),
    "West farm": (500, 2400),
}
"""Each stands about 150 m from here, depending on the seed."""
CLUSTERS = {ROOM.name: (ROOMS_PER_BUILDING, 15), PARKING.name: (7, 25)}
"""How many devices share a building or a car park, and the σ of their places there in metres."""
CENTRAL_SHARE = 0.6
"""The share of sites that crowd round the centre. The rest are anywhere."""
LEG_SECONDS = 30 * MINUTE
"""How long a vehicle takes from one stop to the next."""


def lay_out(devices: int, random: np.random.Generator) -> list[Node]:
    """The devices in the order of `MAKES`, at least one of each, and then the gateways."""
    gateways = [
        Node(f"02aa{number:012x}", name, None, "gateway", *random.normal(place, 150))
        for number, (name, place) in enumerate(GATEWAYS.items(), 1)
    ]
    shares = np.cumsum([0, *(make.count - 1 for make in MAKES)])
    counts = 1 + np.diff(np.rint(shares / shares[-1] * (devices - len(MAKES)))).astype(int)
    nodes: list[Node] = []
    for make, count in zip(MAKES, counts, strict=True):
        together, spread = CLUSTERS.get(make.name, (1, 0))
        sites = _sites(count, random)[np.arange(count) // together]
        for number, (x, y) in enumerate(random.normal(sites, spread), 1):
            eui, name = f"02c5{len(nodes) + 1:012x}", f"{make.name}-{number:03}"
            nodes.append(
                Node(eui, name, make.group, "tag" if make is TRACKER else "sensor", x, y, make)
            )
    return nodes + gateways


def drive(dice: Dice, nodes: Ints, times: Floats, garages: Floats) -> Floats:
    """Where vehicles are. In working hours they go from stop to stop, all over the town."""

    def stop(legs: Floats) -> Floats:
        working = is_weekday(legs * LEG_SECONDS) & between_hours(legs * LEG_SECONDS, 7, 16)
        anywhere = dice.uniform("stop", nodes[:, None], legs[:, None], np.arange(2)) * SIZE
        return np.where(working[:, None], anywhere, garages)

    legs, progress = np.divmod(times / LEG_SECONDS, 1)
    return stop(legs) + progress[:, None] * (stop(legs + 1) - stop(legs))


def _sites(count: int, random: np.random.Generator) -> Floats:
    central = np.clip(random.normal(0.5, 0.15, (count, 2)), 0.02, 0.98)
    anywhere = random.uniform(0.02, 0.98, (count, 2))
    return np.where(random.random((count, 1)) < CENTRAL_SHARE, central, anywhere) * SIZE
