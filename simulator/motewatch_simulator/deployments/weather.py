"""The calendar and the weather of a temperate northern place whose local time is UTC."""

import numpy as np

from motewatch_simulator.deployments.dice import Dice
from motewatch_simulator.randomness import Flags, Floats

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
YEAR = 365.25 * DAY


def between_hours(times: Floats, first: Floats | float, last: Floats | float) -> Flags:
    hour = times / HOUR % 24
    return (first <= hour) & (hour < last)


def is_weekday(times: Floats) -> Flags:
    # Unix time begins on a Thursday.
    return (times // DAY + 3) % 7 < 5


def relative_humidity(temperature: Floats, dew_point: Floats) -> Floats:
    """Per cent, by the Magnus formula."""
    actual, saturated = (17.62 * each / (243.12 + each) for each in (dew_point, temperature))
    return 100 * np.exp(np.minimum(actual - saturated, 0))


class Weather:
    """Seasons and days, and fronts that take a few days to pass. It is the same all over a site."""

    def __init__(self, dice: Dice) -> None:
        self._dice = dice

    def mean_temperature(self, times: Floats) -> Floats:
        """°C, without the day's cycle. The seasons follow the sun by a month."""
        fronts = 3 * self._dice.smooth("air mass", times / (2.5 * DAY))
        return 10.5 + 7 * _summer(times - 30 * DAY) + fronts

    def temperature(self, times: Floats) -> Floats:
        """°C. It is warmest at 15:00, and clear skies widen the day's range."""
        cycle = np.cos(2 * np.pi * (times - 15 * HOUR) / DAY) * (5 - 3.5 * self.cloud(times))
        passing = 0.5 * self._dice.smooth("passing air", times / HOUR)
        return self.mean_temperature(times) + cycle + passing - 1.5 * self.rain(times)

    def dew_point(self, times: Floats) -> Floats:
        return self.mean_temperature(times) - 5.5 + 3 * self.cloud(times) + self.rain(times)

    def pressure(self, times: Floats) -> Floats:
        """hPa."""
        return 1014 + 9 * self._high_pressure(times)

    def cloud(self, times: Floats) -> Floats:
        """The share of the sky that is covered."""
        passing = self._dice.smooth("cloud", times / (4 * HOUR))
        return np.clip(0.6 - 0.25 * self._high_pressure(times) + 0.25 * passing, 0, 1)

    def rain(self, times: Floats) -> Floats:
        """From 0 when it is dry to 1 in a downpour."""
        showers = self._dice.smooth("showers", times / (2 * HOUR))
        return np.clip(showers - 0.6 * self._high_pressure(times) - 1.4, 0, 1)

    def sunshine(self, times: Floats) -> Floats:
        """From 0 at night to about 1 at a clear summer's noon."""
        height = 0.32 * _summer(times) - 0.6 * np.cos(2 * np.pi * times / DAY)
        return np.asarray(height.clip(0) * (1 - 0.8 * self.cloud(times)))

    def wind_speed(self, times: Floats) -> Floats:
        """Metres a second."""
        passing = self._dice.smooth("wind", times / (3 * HOUR))
        breeze: Floats = 3 * np.exp(0.35 * (passing - self._high_pressure(times)))
        return breeze + 2 * self.sunshine(times)

    def wind_direction(self, times: Floats) -> Floats:
        """Degrees, not yet wrapped. It is mostly north-west, so it often passes north."""
        return 315 + 80 * self._dice.smooth("wind direction", times / DAY)

    def _high_pressure(self, times: Floats) -> Floats:
        return self._dice.smooth("pressure", times / (2 * DAY))


def _summer(times: Floats) -> Floats:
    """1 at the summer solstice, and −1 at the winter's, which is ten days before New Year."""
    return -np.cos(2 * np.pi * (times + 10 * DAY) / YEAR)
