"""The link processor's cost per packet and memory per link, from 1,000 links to 100,000."""

import json
import time
from collections.abc import Iterator

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import Figure
from motewatch.links.processor import LinkProcessor
from motewatch.links.settings import LinkSettings
from motewatch.messages.inputs import INPUTS
from motewatch.parsing import parse

RECEIVERS, PRR = 4, 0.85
WARM_ROUNDS = 150
"""Frames per sender before timing: windows are full, trees have split and forecasts learn."""
ROWS, BATCH = 100, 50
"""Packets in a message, and messages taken at once."""


class Site:
    """Senders that take turns in an order unlike the one that they first appeared in."""

    def __init__(self, links: int) -> None:
        self.processor = LinkProcessor(LinkSettings())
        self._random, self._senders, self._seq = np.random.default_rng(0), links // RECEIVERS, 0
        self._names = pl.Series([f"sensor-{at:06}" for at in range(self._senders)])
        self._gateways = pl.Series([f"gateway-{at:03}" for at in range(100)])
        self._order = self._random.permutation(self._senders)

    def round(self) -> pl.DataFrame:
        """The packets of one frame from each sender."""
        src = (self._order if self._seq else np.arange(self._senders)).repeat(RECEIVERS)
        place, snr = np.arange(len(src)), self._random.normal(8, 3, len(src)).round()
        columns = {
            "row": place,
            "src": self._names.gather(src),
            "dst": self._gateways.gather((src + place % RECEIVERS) % 100),
            "seq": self._seq,
            "time": 1.8e9 + 60 * (self._seq + place // RECEIVERS / self._senders),
            "snr": snr,
            "rssi": snr - 98,
        }
        heard = self._random.random(len(src)) < (PRR if self._seq else 1)
        self._seq += 1
        rows = pl.DataFrame(columns).match_to_schema(
            INPUTS["packets"].schema, missing_columns="insert", integer_cast="upcast"
        )
        return rows.filter(heard)

    def run(self, rounds: int) -> None:
        for _ in range(rounds):
            self.processor.process("packets", self.round())

    def cost(self, packets: int = 250_000) -> np.ndarray:
        """CPU microseconds per packet: to parse and process, and to process alone."""
        rows = pl.concat(self.round() for _ in range(-(-packets // (self._senders * RECEIVERS))))
        wire = rows.select("src", "dst", "seq", "time", "rssi", "snr")
        payloads = [json.dumps(some.to_dicts()).encode() for some in wire.iter_slices(ROWS)]
        start, processing = time.process_time(), 0.0
        for at in range(0, len(payloads), BATCH):
            batch = payloads[at : at + BATCH]
            parsed = parse("packets", batch, [0.0] * len(batch)).rows
            processing -= time.process_time()
            self.processor.process("packets", parsed)
            processing += time.process_time()
        return np.array([time.process_time() - start, processing]) / len(rows) * 1e6


def resident() -> int:
    return int(psutil.Process().memory_info().rss)


def measure() -> Iterator[Figure]:
    small = Site(1_000)
    small.run(WARM_ROUNDS)
    small.cost()
    before, large = resident(), Site(100_000)
    large.run(WARM_ROUNDS)
    early = resident() - before
    large.run(WARM_ROUNDS // 2)
    late = resident() - before
    yield Figure("Memory per link", late / 1e8, "kB", at_most=20, detail="resident, 100,000 links")
    yield Figure("Memory after half as long again", late / early, at_most=1.05)

    few, many = np.min([(small.cost(), large.cost()) for _ in range(3)], axis=0)
    for at, (what, goal) in enumerate((("parsed and processed", 1.5), ("processed only", np.inf))):
        yield Figure(
            f"Cost per packet at 100,000 links against 1,000, {what}",
            many[at] / few[at],
            at_most=goal,
            detail=f"{many[at]:.2f} µs against {few[at]:.2f}",
        )
