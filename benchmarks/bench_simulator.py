"""`motewatch simulate` publishing to Mosquitto. It must keep ahead of the link worker.

The time is all of the process's but its start: it includes the other inputs, the truth and MQTT.
"""

import resource
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure
from motewatch_services.simulation.scenarios import load
from motewatch_simulator.simulator import Simulator
from tests.support.processes import MOTEWATCH, Mosquitto

LINK_WORKER = 450
"""The thousands of packets that the link worker takes in a CPU-second."""
MESHES = {
    "25 motes": "",
    "200 motes": "area = { width = 110, depth = 110 }\nnodes = [{ count = 200 }]",
}


def measure() -> Iterator[Figure]:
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
    simulator, packets = Simulator(load(scenario)), 0
    while (left := seconds - simulator.elapsed) > 0:
        packets += len(simulator.advance(min(left, simulator.stride)).get("packets", ()))
    spent = _spent(broker, scenario, seconds, speed=0)
    return Figure(
        f"Simulator to MQTT: {simulator.scenario.name}",
        packets / spent / 1000,
        "thousand packets per CPU-second",
        at_least=LINK_WORKER,
        detail=f"{packets:,} packets in {spent:.2f} s",
    )


def _spent(broker: str, scenario: str | Path, seconds: float, speed: float) -> float:
    """The CPU time of a run, less that of one that ends at once."""

    def run(duration: float) -> float:
        flags = "--broker", broker, "--speed", speed, "--duration", duration
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([*map(str, (*MOTEWATCH, "simulate", scenario, *flags))], check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return run(seconds) - run(0.001)
