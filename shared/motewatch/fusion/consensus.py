"""What several sensors of one attribute say together, and which of them measure the same thing."""

from dataclasses import dataclass, field
from statistics import median

MAD_TO_SIGMA = 1.4826
"""A Gaussian's standard deviation, in median deviations."""
FULL, NOTHING = 3.0, 6.0
"""Standard deviations up to which a value counts in full, and from which it counts for nothing.
Sound sensors differ by their calibration, and those errors cancel best with equal weights."""
MEMORY = 1024
"""Rounds of readings over which offsets and agreement are averaged."""
LARGEST_OFFSET = 0.25
"""A calibration error is at most this share of the value, or the quantity's own variation."""
SCATTER_OF_VARIATION, SCATTER_OF_VALUE = 0.2, 0.01
"""A redundant sensor keeps to its offset within these shares of the variation and of the value."""
TURN = 360.0


@dataclass
class Consensus:
    """With each sensor's offset removed, the mean does not jump when one of them drops out."""

    records: dict[str, list[float]] = field(default_factory=dict)
    """By node: its number of rounds, its offset, and its mean distance from that offset."""
    rounds: int = 0
    level: float = 0.0
    """The mean of the fused value over time."""
    variation: float = 0.0
    """The fused value's mean distance from `level`."""
    angle: bool = False
    """Whether its sensors have been seen on both sides of north."""

    def offset(self, node: str) -> float:
        return self.records[node][1] if node in self.records else 0.0

    def mean(self, values: dict[str, float]) -> float:
        numbers = _unwrapped(list(values.values()))
        pairs = zip(values, numbers, strict=True)
        mean = _robust_mean([value - self.offset(node) for node, value in pairs])[0]
        return mean % TURN if self._is_angle(values) else mean

    def learn(self, values: dict[str, float]) -> None:
        """Take one round of values."""
        self.angle |= _straddle_north(list(values.values()))
        mean, angle = self.mean(values), self._is_angle(values)
        self.rounds += 1
        self.level += (mean - self.level) / min(self.rounds, MEMORY)
        self.variation += (abs(mean - self.level) - self.variation) / min(self.rounds, MEMORY)
        for node, value in values.items():
            rounds, offset, scatter = self.records.get(node) or (0, 0.0, 0.0)
            error, weight = _difference(value - offset, mean, angle), 1 / min(rounds + 1, MEMORY)
            scatter += (abs(error) * (1 - weight) - scatter) * weight
            self.records[node] = [rounds + 1, offset + error * weight, scatter]
        # Only their differences can be learned, so the offsets are kept centred on zero.
        centre = _robust_mean([record[1] for record in self.records.values()])[0]
        for record in self.records.values():
            record[1] -= centre

    def agreeing(self, values: dict[str, float]) -> dict[str, float]:
        """The sensors that have been seen to measure the same thing, if they are a majority."""
        mean, angle = self.mean(values), self._is_angle(values)
        size = TURN / 2 if angle else abs(mean)
        largest_offset = max(LARGEST_OFFSET * size, self.variation)
        largest_scatter = SCATTER_OF_VARIATION * self.variation + SCATTER_OF_VALUE * size
        chosen = {}
        for node, value in values.items():
            _, offset, scatter = self.records.get(node) or (0, _difference(value, mean, angle), 0)
            if abs(offset) <= largest_offset and scatter <= largest_scatter:
                chosen[node] = value
        return chosen if 2 * len(chosen) > len(values) else {}

    def _is_angle(self, values: dict[str, float]) -> bool:
        numbers = list(values.values())
        return _straddle_north(numbers) or (
            self.angle and 0 <= min(numbers) <= max(numbers) <= TURN
        )


def average(values: list[float]) -> tuple[float, float]:
    """The mean, in which values far from the median count less; and the spread around that.

    >>> [round(number, 1) for number in average([20.0, 20.2, 20.4, 85.0])]
    [20.2, 0.3]
    >>> average([355.0, 5.0, 350.0, 10.0])[0]
    0.0
    """
    return _robust_mean(_unwrapped(values))


def _robust_mean(values: list[float]) -> tuple[float, float]:
    centre = median(values)
    spread = MAD_TO_SIGMA * median([abs(value - centre) for value in values])
    if not spread:
        return centre, 0.0
    shift = total = 0.0
    for value in values:
        if (distance := abs(value - centre) / spread) < NOTHING:
            weight = 1.0 if distance <= FULL else (NOTHING - distance) / (NOTHING - FULL)
            shift, total = shift + weight * (value - centre), total + weight
    return centre + shift / total, spread


def _straddle_north(values: list[float]) -> bool:
    """Whether these look like directions that lie to both sides of north, and near each other."""
    lowest, highest = min(values), max(values)
    within = lowest >= 0 and highest <= TURN and highest - lowest > TURN * 3 / 4
    return within and not any(TURN / 4 < value < TURN * 3 / 4 for value in values)


def _unwrapped(values: list[float]) -> list[float]:
    if not _straddle_north(values):
        return values
    return [value - TURN if value > TURN / 2 else value for value in values]


def _difference(value: float, other: float, angle: bool) -> float:
    """Between angles, it is taken the short way round."""
    return (value - other + TURN / 2) % TURN - TURN / 2 if angle else value - other
