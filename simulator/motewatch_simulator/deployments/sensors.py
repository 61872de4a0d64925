"""From what there is to measure to what a device reports: calibration, faults and batteries."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from motewatch_simulator.deployments.dice import Dice
from motewatch_simulator.deployments.incidents import Incidents
from motewatch_simulator.deployments.weather import HOUR, YEAR, Weather
from motewatch_simulator.randomness import Floats, Ints

Values = dict[str, Floats]
"""Columns by attribute."""

DISCHARGE_CURVE = (0, 0.1, 0.3, 0.5, 1), (0.72, 0.86, 0.95, 0.995, 1.01)
"""A lithium cell's charge, and its share of the nominal voltage: a plateau, then a knee."""
SAG_PER_DEGREE = 0.001
"""The share of its voltage that a cell out of doors loses with each degree below 20 °C."""
CHARGE_PER_YEAR, LOWEST_HEALTHY_CHARGE = 0.1, 0.45
"""A battery runs flat only as an incident, so that the truth lists every one that does."""


@dataclass(frozen=True, slots=True)
class Sensor:
    """How one attribute is measured."""

    step: float = 1
    """The resolution."""
    offset: float = 0
    """σ of the calibration error between devices."""
    noise: float = 0
    """σ from reading to reading."""
    limits: tuple[float, float] = (0, np.inf)
    cumulative: bool = False
    """Whether the device reports the running total of what is measured."""
    change: float = 0
    """A device that reports on change does so when the value has moved by more than this."""


THERMOMETER = Sensor(0.1, offset=0.3, noise=0.04, limits=(-40, 125))


@dataclass(frozen=True, slots=True)
class Battery:
    """One way in which a device reports its battery."""

    attribute: str
    nominal: float | Literal["%"]
    """The cell's voltage in the attribute's unit, unless it reports its charge in per cent."""
    step: float = 1


@dataclass(frozen=True, slots=True)
class Profile:
    """A make of device."""

    name: str
    period: float
    """The most seconds between its reports."""
    measure: Callable[[Dice, Weather, Ints, Floats], Values]
    """What perfect sensors on these nodes would read at these times."""
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    batteries: tuple[Battery, ...] = ()
    outdoors: bool = False

    @property
    def attributes(self) -> list[str]:
        return [*self.sensors, *(battery.attribute for battery in self.batteries)]


class Sensors:
    """The sensors of all devices. Each device's readings must be asked for in order of time."""

    def __init__(self, count: int, dice: Dice, incidents: Incidents, start: float) -> None:
        self._count, self._dice, self._incidents, self._start = count, dice, incidents, start
        self.weather = Weather(dice)
        self._totals: dict[str, Ints] = {}

    def read(self, profile: Profile, nodes: Ints, times: Floats) -> Values:
        dice, true = self._dice, profile.measure(self._dice, self.weather, nodes, times)
        values = {}
        for name, sensor in profile.sensors.items():
            value = true[name] + sensor.offset * dice.normal(f"{name} offset", nodes)
            value += sensor.noise * dice.normal(f"{name} noise", nodes, times)
            if sensor.cumulative:
                value = self._total(name, nodes, value)
            value = self._distort(name, nodes, times, value)
            values[name] = _quantise(np.clip(value, *sensor.limits), sensor.step)
        for battery in profile.batteries:
            value = self._battery(battery, profile.outdoors, nodes, times)
            values[battery.attribute] = _quantise(value, battery.step)
        return values

    def charge(self, nodes: Ints, times: Floats) -> Floats:
        """The share that is left in each battery."""
        at_start = 0.55 + 0.45 * self._dice.uniform("charge", nodes)
        used = CHARGE_PER_YEAR * (times - self._start) / YEAR
        charge = np.maximum(at_start - used, LOWEST_HEALTHY_CHARGE)
        for drain, rows in self._incidents.affecting(nodes, times, "battery"):
            charge[rows] *= np.maximum(1 - (times[rows] - drain.since) / drain.size, 0)
        return charge

    def _battery(self, battery: Battery, outdoors: bool, nodes: Ints, times: Floats) -> Floats:
        charge = self.charge(nodes, times)
        if battery.nominal == "%":
            return 100 * charge
        share = np.interp(charge, *DISCHARGE_CURVE)
        if outdoors:
            share += SAG_PER_DEGREE * (self.weather.temperature(times) - 20)
        return battery.nominal * share

    def _total(self, name: str, nodes: Ints, amounts: Floats) -> Floats:
        """Totals are kept in whole millionths, so that they add up alike however time is cut."""
        if name not in self._totals:
            so_far = 900e6 * self._dice.uniform(f"{name} so far", np.arange(self._count))
            self._totals[name] = so_far.astype(np.int64)
        return running_totals(self._totals[name], nodes, (amounts * 1e6).astype(np.int64)) / 1e6

    def _distort(self, name: str, nodes: Ints, times: Floats, values: Floats) -> Floats:
        kinds = "stuck", "bias", "spike", "drift", "noise"
        for fault, rows in self._incidents.affecting(nodes, times, *kinds):
            match fault.kind if fault.attribute == name else None:
                case "stuck":
                    fault.held = values[rows][0] if fault.held is None else fault.held
                    values[rows] = fault.held
                case "bias" | "spike":
                    values[rows] += fault.size
                case "drift":
                    values[rows] += fault.size * (times[rows] - fault.since) / HOUR
                case "noise":
                    values[rows] += fault.size * self._dice.normal("fault", fault.node, times[rows])
        return values


def running_totals(totals: Ints, nodes: Ints, amounts: Ints) -> Ints:
    """Add each amount to its node's place in `totals`, and return the total after each."""
    rows = pl.DataFrame({"node": nodes, "amount": amounts})
    running = (
        totals[nodes] + rows.select(pl.col("amount").cum_sum().over("node"))["amount"].to_numpy()
    )
    np.add.at(totals, nodes, amounts)
    return np.asarray(running)


def _quantise(values: Floats, step: float) -> Floats:
    return np.round(np.rint(values / step) * step, 6) + 0.0  # Adding zero turns -0.0 into 0.0.
