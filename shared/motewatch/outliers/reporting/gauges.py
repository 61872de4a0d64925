"""One attribute that shows a battery: its level in per cent, and how fast that is falling.

The level of a voltage is rough. The kind of battery is guessed from its highest voltage, and all
kinds are taken to be empty at the same share of that. So a lead-acid battery reads too full, as
does a lithium-ion cell that is first seen nearly flat. The `battery` setting gives a true limit.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import correlation, linear_regression
from typing import NamedTuple

DAY = 86_400.0

CELLS = ((1.8, 1.5), (3.35, 3.0), (3.8, 3.6), (4.4, 4.2), (5.5, 4.5), (7.0, 6.0), (10.0, 9.0))
"""A battery that has never been above the first voltage is taken to be full at the second."""
LEAD_ACID = 12.6
EMPTY = 0.765
"""The share of its full voltage at which a battery is empty. So 2.4 V is 15 % of a 3 V one."""

SAMPLE_SECONDS, SAMPLES, THINNED = DAY / 4, 48, 12
"""The least time between two samples, the most that are kept, and the oldest that are thinned."""
REPLACED = 30.0
"""A rise of this many per cent between two readings is a new battery, which has no past."""

SHORTEST_PAST, PAST = 2 * DAY, 14 * DAY
"""A battery's usual range is that of its last two weeks, once two days and nights are known."""
SUDDEN_FALL, SUDDEN_RANGES = 3.0, 1.5
"""A sudden fall is of at least this many per cent, and this many times as deep as that range."""
SUDDEN_DAYS = 60.0
"""A sudden fall is urgent if it would empty the battery within this many days."""
FULL_RANGE = 6.0
"""The range in per cent that is assumed for a battery at 100 %, where its own cannot be seen."""

STEADY_SPANS = (3 * DAY, PAST, float("inf"))
"""A steady fall is looked for over the shortest of these first, as a battery's end comes fast."""
STEADY_FALL, STEADY_CORRELATION = 5.0, -0.8
"""It is of this many per cent, and this straight. Day and night move a voltage by less."""
FEWEST_DAYS, MOST_DAYS = 7.0, 28.0
"""A steady fall is trusted twice as far ahead as it has lasted, within these bounds. So after ten
days of it, a battery that will be flat within twenty is urgent."""


class Trend(NamedTuple):
    slope: float
    """Per cent a day."""
    days_left: float
    is_urgent: bool


@dataclass
class Gauge:
    attribute: str
    unit: str
    highest: float = 0.0
    time: float = 0.0
    value: float = 0.0
    samples: list[list[float]] = field(default_factory=list)
    """Times and values in the order of arrival, since a device's clock may be set back."""

    @property
    def level(self) -> float:
        return min(max(self.percent(self.value), 0.0), 100.0)

    def percent(self, value: float) -> float:
        """A fresh cell's voltage may be above 100 %, and a flat one's below 0."""
        if self.unit == "%":
            return value
        scale = 1000 if self.unit == "mV" else 1
        full = next((full for most, full in CELLS if self.highest / scale <= most), LEAD_ACID)
        return 100 * (value / scale / full - EMPTY) / (1 - EMPTY)

    def take(self, time: float, value: float, highest: float) -> None:
        self.highest = highest
        if self.percent(value) > self.percent(self.value) + REPLACED:
            self.samples = []
        self.time, self.value = time, value
        if not self.samples or abs(time - self.samples[-1][0]) >= SAMPLE_SECONDS:
            self.samples.append([time, value])
        if len(self.samples) > SAMPLES:
            del self.samples[1:THINNED:2]

    def is_running_down(self) -> bool:
        trend = self.trend()
        return trend is not None and trend.is_urgent

    def trend(self) -> Trend | None:
        """The first that is urgent, or else the first. None unless it is clearly falling."""
        # Most batteries are at rest, and are spared the work below.
        highest = max(value for _, value in self.samples)
        if self.percent(highest) - self.percent(self.value) < SUDDEN_FALL:
            return None
        earlier = [sample for sample in self.samples if sample[0] < self.time]
        ages = [self.time - time for time, _ in earlier] + [0.0]
        levels = [self.percent(value) for _, value in earlier] + [self.percent(self.value)]
        trends = [*self._steady(ages, levels), *self._sudden(ages, levels)]
        return max(trends, key=lambda trend: trend.is_urgent, default=None)

    def _sudden(self, ages: list[float], levels: list[float]) -> Iterator[Trend]:
        """A battery that has left its usual range, and has since gone on falling.

        The step out of the range does not count, as a coarse scale or a cold night explains one.
        Nor may the fall be longer than the past that it is held against, or any wear would pass.
        """
        for start in range(1, len(levels) - 1):
            lasted, fall = ages[start], levels[start] - levels[-1]
            if fall < SUDDEN_FALL or lasted < SAMPLE_SECONDS:
                continue
            first = _first_within(ages, lasted + PAST)
            if ages[first] - lasted < max(lasted, SHORTEST_PAST):
                continue
            past = levels[first:start]
            was_full = self.unit == "%" and max(past) >= 100
            usual_range = max(max(past) - min(past), FULL_RANGE if was_full else 0)
            if max(levels[start:]) < min(past) and fall >= SUDDEN_RANGES * usual_range:
                yield self._falling(-fall / (lasted / DAY), SUDDEN_DAYS)

    def _steady(self, ages: list[float], levels: list[float]) -> Iterator[Trend]:
        for span in STEADY_SPANS:
            start = _first_within(ages, span)
            days, recent = [-age / DAY for age in ages[start:]], levels[start:]
            fallen = len(days) > 2 and days[0] < -1.5 and recent[0] - recent[-1] >= STEADY_FALL
            if fallen and correlation(days, recent) < STEADY_CORRELATION:
                urgent_days = min(max(2 * -days[0], FEWEST_DAYS), MOST_DAYS)
                yield self._falling(linear_regression(days, recent).slope, urgent_days)

    def _falling(self, slope: float, urgent_days: float) -> Trend:
        days_left = self.level / -slope
        return Trend(slope, days_left, days_left < urgent_days)


def _first_within(ages: list[float], span: float) -> int:
    return next(at for at, age in enumerate(ages) if age <= span)
