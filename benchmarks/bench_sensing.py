"""Sensor and battery faults planted in `town` and `home`, on seeds that were not tuned on."""

from collections import Counter
from collections.abc import Iterator

from benchmarks.harness import Figure
from tests.outliers.trial import planted

SEEDS = range(15, 20)
SENSOR_MONTHS = len(SEEDS) * (300 + 15 * 7 / 30)


def measure() -> Iterator[Figure]:
    counts: Counter[str] = Counter()
    for seed in SEEDS:
        counts += planted("town", seed, days=30) + planted("home", seed, days=7)
    for name, found, of in (
        ("Sensor faults found and held open", "held", "faults"),
        ("Batteries told of", "batteries told", "batteries"),
    ):
        detail = f"{counts[found]} of {counts[of]}"
        yield Figure(name, counts[found] / counts[of], at_least=1, detail=detail)
    false = 100 * counts["false"] / SENSOR_MONTHS
    yield Figure("False ones in 100 sensor-months", false, at_most=1, detail=f"{counts['false']}")
