"""The outlier detector beside river's HalfSpaceTrees; its cost by site size; its memory."""

import time
from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl
from river import anomaly, preprocessing

from benchmarks.harness import Figure, cpu_seconds
from motewatch.outliers.detector import Detector
from motewatch.outliers.estimators import FaultDetector
from motewatch.outliers.processor import OutlierProcessor
from motewatch.outliers.settings import OutlierSettings

NAMES = ("temperature", "humidity", "light", "voltage")
BATCH = 1_000
"""Readings."""


def _batches(nodes: int, first: int, last: int) -> Iterator[pl.DataFrame]:
    """These rounds of readings, one from each node, with a spike in one reading of 500."""
    random = np.random.default_rng(first)
    for start in range(first * nodes, last * nodes, BATCH):
        row = np.arange(start, start + BATCH).repeat(len(NAMES))
        hours, noise = row / nodes / 120, random.normal(0, 0.03, len(row))
        spikes = 5 * (random.random(len(row)) < 1 / 2000)
        yield pl.DataFrame(
            {
                "row": row,
                "node": pl.Series(row % nodes).cast(pl.String),
                "name": NAMES * BATCH,
                "time": 3600 * hours,
                "value": 20 + np.sin(row % nodes) + 3 * np.sin(hours / 4) + noise + spikes,
            }
        )


def _detector_cost(nodes: int, rounds: int = 30) -> float:
    """CPU seconds per reading, once every node is past its warm-up and has its peers."""
    detectors, warm = [Detector() for _ in range(max(60_000 // (nodes * rounds), 1))], 40
    batches = list(_batches(nodes, warm, warm + rounds))
    for detector, batch in product(detectors, _batches(nodes, 0, warm)):
        detector.judge(batch)
    # Sites of every size are timed at the same age, since a young one is fitted more often.
    start = time.process_time()
    for detector, batch in product(detectors, batches):
        detector.judge(batch)
    return (time.process_time() - start) / (len(detectors) * nodes * rounds)


def _one_by_one(model: anomaly.HalfSpaceTrees | FaultDetector) -> float:
    values = np.random.default_rng(0).normal(20, 0.03, (2_000, len(NAMES))).tolist()
    readings = [dict(zip(NAMES, reading, strict=True)) for reading in values]

    def work() -> None:
        for reading in readings:
            model.score_one(reading)
            model.learn_one(reading)

    return cpu_seconds(work) / len(readings)


def _size(state: object) -> int:
    match state:
        case np.ndarray():
            return state.nbytes
        case dict():
            return sum(map(_size, state.values()))
        case _:
            return len(repr(state))


def measure() -> Iterator[Figure]:
    small, large, usual = _detector_cost(100), _detector_cost(10_000), _detector_cost(100, 1_200)
    peer = _one_by_one(preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0))
    rates = f"{1 / usual:,.0f} against {1 / peer:,.0f} readings/s, of 4 attributes"
    yield Figure("Detector, against HalfSpaceTrees", peer / usual, at_least=5, detail=rates)
    yield Figure("The same, one reading at a time", peer / _one_by_one(FaultDetector()), at_least=5)
    costs = f"{large * 1e6:.1f} against {small * 1e6:.1f} µs"
    yield Figure("Cost at 10,000 nodes, against 100", large / small, at_most=1.5, detail=costs)

    processor, sizes, spent = OutlierProcessor(OutlierSettings()), [], 0.0
    for batch in _batches(100, 0, 5_000):
        start = time.process_time()
        processor.process("readings", batch)
        spent += time.process_time() - start
        sizes.append(_size(processor.snapshot()))
    yield Figure("With messages and rollups, against it", peer * BATCH * len(sizes) / spent)
    per_node = f"{sizes[-1] / 100_000:.1f} kB a node"
    yield Figure(
        "State after 5,000 rounds, against 500", sizes[-1] / sizes[49], at_most=1.1, detail=per_node
    )
