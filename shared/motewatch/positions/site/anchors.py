"""The nodes whose places the operator or the network gives."""

import re
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from motewatch.positions.fixes import Floats
from motewatch.positions.site.coordinates import Coordinates
from motewatch.stream.processor import State

UNSET_DEGREES = 0.001
"""A receiver with no fix reports 0°, 0° or very nearly. No network is within 100 m of there."""
UNSET = "its place is nearly 0°, 0°, which means that none is set"


def is_unset(row: Mapping[str, Any]) -> bool:
    """Whether an `anchors` row has no place but the one that receivers report for none."""
    degrees = row["latitude"], row["longitude"]
    if row["remove"] or row["x"] is not None or None in degrees:
        return False
    return all(abs(angle) < UNSET_DEGREES for angle in degrees)


class Anchors:
    """Places by node. Those that were given in degrees are kept so, in case the origin moves."""

    def __init__(self, coordinates: Coordinates) -> None:
        self._coordinates = coordinates
        self.given: dict[str, list[float | None]] = {}
        """x, y, z, latitude, longitude."""
        self._aliases: dict[str, str] = {}

    def node(self, name: str) -> str:
        """The node that an anchor of this name stands for."""
        return self._aliases.get(name, name)

    def update(self, row: Mapping[str, Any]) -> bool:
        """Take a checked `anchors` row; return whether it changed anything."""
        node = self.node(row["node"])
        if row["remove"]:
            self._aliases = {name: own for name, own in self._aliases.items() if own != node}
            return self.given.pop(node, None) is not None
        place = [row[name] for name in ("x", "y", "z", "latitude", "longitude")]
        if place == self.given.get(node):
            return False
        self.given[node] = place
        self._coordinates.take_place(place[:2], place[3:])
        return True

    def centre_origin(self) -> None:
        in_degrees = [place[3:] for place in self.given.values() if None in place[:2]]
        self._coordinates.centre_on(np.array(in_degrees, np.float64))

    def match(self, measured: Container[str], names: Mapping[str, str]) -> dict[str, str]:
        """Give each anchor that is in no measurement to the node that it seems to mean.

        That is the node with its name among `names`, or whose id is its slug: `living_room` for
        "Living Room". Returns the nodes by the anchors' old names.
        """
        found = {}
        for name in [name for name in self.given if name not in measured]:
            node = names.get(name) or re.sub(r"[\W_]+", "_", name.lower()).strip("_")
            if node in measured:
                self.given[node] = self.given.pop(name)
                self._aliases[name] = found[name] = node
        return found

    def places(self) -> Floats:
        """x, y, z of each of the `given`, in their order."""
        given = np.array(list(self.given.values()), np.float64).reshape(-1, 5)
        by_degrees = np.isnan(given[:, 0] + given[:, 1])
        given[by_degrees, :2] = self._coordinates.metres(given[by_degrees, 3:]).round(4) + 0.0
        return given[:, :3]

    def snapshot(self) -> State:
        return {"given": dict(self.given), "aliases": dict(self._aliases)}

    def restore(self, state: State) -> None:
        self.given, self._aliases = dict(state["given"]), dict(state["aliases"])
