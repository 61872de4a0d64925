"""A whole run of the town or the home in memory, with its truth, for tests and benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from motewatch.messages.inputs import INPUTS
from motewatch_simulator.deployments.weather import DAY
from motewatch_simulator.frames import Frames, empty, in_order
from motewatch_simulator.scenario import SHORTEST_ROUND_DAYS, Deployed, Scenario
from motewatch_simulator.simulator import Simulator

MONDAY = 1_772_409_600.0
"""2026-03-02, 00:00 UTC."""


@dataclass(frozen=True, slots=True)
class Trace:
    simulator: Simulator
    frames: Frames
    """All the rows of each kind, inputs and `truth/…`, in order of time."""
    incidents: pl.DataFrame
    """A row of `TrueIncident` for each. `until` is null if it is still open at the end."""
    nodes: pl.DataFrame
    """`node, name, group, role, profile, period, x, y`, the town's `latitude, longitude`, and the
    frames `sent` and `delivered`. `sent_while_heard` counts only from the first that was delivered
    to the last, which is all that the frame counter can show."""

    def batches(self, seconds: float = DAY) -> Iterator[tuple[str, pl.DataFrame]]:
        """The inputs as `kind, frame` for `Processor.process`, so many `seconds` at a time."""
        inputs = {kind: frame for kind, frame in self.frames.items() if kind in INPUTS}
        return in_order(inputs, np.arange(self.simulator.start, self.simulator.time, seconds))

    def messages(self) -> pl.DataFrame:
        """The same traffic as the network's own server publishes it: `topic, time, payload`."""
        return self.simulator.messages(self.frames)


def simulate(
    kind: Literal["town", "home"],
    seed: int = 0,
    days: float = 7,
    devices: int = 300,
    incidents: bool = True,
) -> Trace:
    """Run from a Monday's midnight. In a week or more, every scripted incident happens once.

    A town of under 100 `devices` may have no device left for a few of them.

    >>> trace = simulate("town", seed=1, days=7, devices=40)
    >>> trace.incidents.filter(kind="server_outage").select("subject", "rule").rows()
    [('network', 'network_silent')]
    """
    round_days = max(days, SHORTEST_ROUND_DAYS)
    plan = Deployed(kind=kind, devices=devices, incidents=incidents, round_days=round_days)
    simulator = Simulator(Scenario(name=kind, deployment=plan), seed, MONDAY)
    frames = simulator.advance(days * DAY)
    told = frames.get("truth/incidents", empty("truth/incidents"))
    planted = told.unique(["subject", "kind", "since"], keep="last").sort("since", "subject")
    time, delivered = pl.col("time"), pl.col("receivers") > 0
    while_heard = time.is_between(time.filter(delivered).min(), time.filter(delivered).max())
    counts = (
        frames.get("truth/frames", empty("truth/frames"))
        .group_by("node")
        .agg(sent=pl.len(), delivered=delivered.sum(), sent_while_heard=while_heard.sum())
    )
    nodes = simulator.catalogue().join(counts, on="node", how="left", maintain_order="left")
    return Trace(simulator, frames, planted.drop("time"), nodes)
