"""`motewatch simulate` publishing to Mosquitto. It must keep ahead of the link worker.

The time is all of the process's but its start: it includes the other inputs, the truth and MQTT.
The worker is given the same packets, in arrays of 100. Each has the best of three turns.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.bench_workers import rate
from benchmarks.harness import Figure, child_seconds
from motewatch.messages.columns import wire
from motewatch_services.simulation.scenarios import load
from motewatch_simulator.simulator import Simulator
from motewatch_simulator.trace import simulate
from tests.support.processes import MOTEWATCH, Mosquitto

MOST_TAKEN = 1_000_000
MESHES = {
    "25 motes": "",
    "200 motes": "area = { width = 110, depth = 110 }\nnodes = [{ count = 200 }]",
}


def measure() -> Iterator[Figure]:
    began = time.process_time()
    simulate("town", days=30)
    yield Figure("A month of the town, as columns", time.process_time() - began, "CPU-seconds")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, text in MESHES.items():
            (folder / f"{name}.toml").write_text(text)
        broker = Mosquitto(folder / "broker")
        try:
            yield _full_speed(broker.url, folder / "25 motes.toml", 10_000)
            yield _full_speed(broker.url, folder / "200 motes.toml", 400)
            yield _full_speed(broker.url, "office", 5_000)
            yield _full_speed(broker.url, "farm", 20 * 86_400)
            share = _spent(broker.url, "office", 30, speed=1) / 30
            yield Figure("Simulator to MQTT: office in real time", 100 * share, "% of a core")
        finally:
            broker.kill()


def _full_speed(broker: str, scenario: str | Path, seconds: float) -> Figure:
    simulator, frames = Simulator(load(scenario)), []
    while (left := seconds - simulator.elapsed) > 0:
        frames.append(simulator.advance(min(left, simulator.stride)).get("packets"))
    packets = pl.concat(frame for frame in frames if frame is not None)
    arrays = wire.payloads("packets", packets.head(MOST_TAKEN), 10_000)
    rows = [row for array in arrays for row in json.loads(array)]
    ours = worker = 0.0
    for _ in range(3):
        ours = max(ours, len(packets) / _spent(broker, scenario, seconds, speed=0))
        worker = max(worker, rate("links", "packets", rows, 100))
    return Figure(
        f"Simulator to MQTT against the link worker: {simulator.scenario.name}",
        ours / worker,
        at_least=1,
        detail=f"{ours:,.0f} against {worker:,.0f} packets a second",
    )


def _spent(broker: str, scenario: str | Path, seconds: float, speed: float) -> float:
    """The CPU time of a run, less that of one that ends at once."""

    def run(duration: float) -> float:
        flags = "--broker", broker, "--speed", speed, "--duration", duration
        return child_seconds(*MOTEWATCH, "simulate", scenario, *flags)

    return run(seconds) - run(0.001)
