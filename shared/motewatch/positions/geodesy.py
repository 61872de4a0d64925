"""Between degrees and a site's metres."""

from typing import NamedTuple

import numpy as np

from motewatch.positions.fixes import Floats

EARTH_RADIUS = 6_371_008.8


class Origin(NamedTuple):
    """One point in both forms. Around it x is east and y north (azimuthal equidistant).

    >>> x, y = Origin(60.0, 10.0).metres(np.array([60.001]), np.array([10.0]))
    >>> round(float(y[0]))
    111
    """

    latitude: float
    longitude: float
    x: float = 0.0
    y: float = 0.0

    def metres(self, latitude: Floats, longitude: Floats) -> tuple[Floats, Floats]:
        east, north, up = self._axes() @ _from_centre(latitude, longitude)
        scale = EARTH_RADIUS / np.sinc(np.arctan2(np.hypot(east, north), up) / np.pi)
        return self.x + scale * east, self.y + scale * north

    def degrees(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        east, north = (x - self.x) / EARTH_RADIUS, (y - self.y) / EARTH_RADIUS
        angle = np.hypot(east, north)
        scale = np.sinc(angle / np.pi)
        one, two, polar = self._axes().T @ np.array([scale * east, scale * north, np.cos(angle)])
        latitude, longitude = np.arctan2(polar, np.hypot(one, two)), np.arctan2(two, one)
        return np.degrees(latitude).round(9), np.degrees(longitude).round(9)

    def _axes(self) -> Floats:
        """East, north and up."""
        latitudes = np.array([0, self.latitude + 90, self.latitude])
        return _from_centre(latitudes, self.longitude + np.array([90, 0, 0])).T


def _from_centre(latitude: Floats, longitude: Floats) -> Floats:
    """Unit vectors from the Earth's centre, as columns."""
    latitude, longitude = np.radians(latitude), np.radians(longitude)
    ring = np.cos(latitude)
    return np.array([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
