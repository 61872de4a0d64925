"""What goes wrong with one node's sensor."""

from dataclasses import dataclass

import numpy as np

from motewatch_simulator.mesh.sensors.climate import ATTRIBUTES
from motewatch_simulator.messages import Attribute, Control, FaultKind
from motewatch_simulator.randomness import Floats

HOUR = 3600.0
USUAL: dict[FaultKind, tuple[float, float, float]] = {
    "spike": (3, 15, 0),
    "noise": (1, 1, HOUR),
    "stuck": (0, 0, HOUR),
    "bias": (2, 5, HOUR),
    "drift": (0.2, 0.2, 12 * HOUR),
    "battery": (0, 0, 2 * HOUR),
}
"""For each kind of fault: its least and greatest size in °C, and the seconds that it lasts."""
UNITS_PER_DEGREE: dict[Attribute, float] = {
    "temperature": 1,
    "humidity": 2.5,
    "light": 40,
    "voltage": 0.02,
}
"""For each attribute, the size of fault that stands out as much as 1 °C does."""
FLAT, RAILS = 2.3, (122.15, -3.92)
"""The volts below which an SHT11 sensor runs to its rails, and the °C and % that it then reads."""


@dataclass(frozen=True, slots=True)
class Fault:
    kind: FaultKind
    attribute: Attribute
    size: float
    since: float
    until: float
    random: np.random.Generator

    @property
    def column(self) -> int:
        return ATTRIBUTES.index(self.attribute)

    def distort(self, values: Floats, times: Floats, last: Floats) -> Floats:
        """The node's sound readings as it reports them; `last` is the one before the fault."""
        values = values.copy()
        faulty = values[:, self.column]
        match self.kind:
            case "spike" | "bias":
                faulty += self.size
            case "noise":
                faulty += self.size * self.random.standard_normal(len(times))
            case "stuck":
                faulty[:] = last[self.column]
            case "drift":
                faulty += self.size * (times - self.since) / HOUR
            case "battery":
                # The voltage sags to flat in the first 30 % of the time. Then the sensor runs away.
                progress = (times - self.since) / (self.until - self.since)
                sag = np.interp(progress, (0, 0.3, 1), (0, 1, 1.2))
                faulty += sag * (FLAT - faulty)
                runaway = np.interp(progress, (0.3, 0.8), (0, 1))[:, None] ** 2
                values[:, :2] += runaway * (RAILS - values[:, :2])
        return values


def draw(
    kind: FaultKind, asked: Control, now: float, period: float, random: np.random.Generator
) -> Fault:
    """A fault as asked for, and of the usual size and length where that is left open."""
    attribute = "voltage" if kind == "battery" else asked.attribute or "temperature"
    least, most, duration = USUAL[kind]
    usual = random.uniform(least, most) * random.choice([-1, 1]) * UNITS_PER_DEGREE[attribute]
    # One period holds exactly one reading.
    duration = period if kind == "spike" else asked.duration or duration
    size = usual if asked.size is None else asked.size
    return Fault(kind, attribute, size, now, now + duration, random.spawn(1)[0])
