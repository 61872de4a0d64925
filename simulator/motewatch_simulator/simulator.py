"""Runs a scenario through time."""

import math

import polars as pl
from pydantic import ValidationError

from motewatch.errors import Refusal, explain
from motewatch_simulator.deployments.deployment import Deployment
from motewatch_simulator.deployments.home.home import Home
from motewatch_simulator.deployments.town.town import Town
from motewatch_simulator.frames import Frames, assemble
from motewatch_simulator.mesh.engine import Mesh
from motewatch_simulator.messages import Control
from motewatch_simulator.scenario import Scenario

START = 1_767_258_000.0
"""2026-01-01, 09:00 UTC."""


class Simulator:
    """A scenario in progress, from the Unix time `start`. See the package for an example."""

    def __init__(self, scenario: Scenario, seed: int = 0, start: float = START) -> None:
        if seed < 0:
            raise Refusal(f"seed: must not be negative (got {seed})")
        self.scenario, self.start, self.elapsed = scenario, start, 0.0
        self._site: Mesh | Deployment
        if plan := scenario.deployment:
            self._site = (Town if plan.kind == "town" else Home)(scenario.name, plan, seed, start)
        else:
            self._site = Mesh(scenario, seed, start)
        self.stride = self._site.stride
        """Seconds that are worked out in one go: a good step for `advance` over a long run."""
        self.attributes: tuple[str, ...] = self._site.attributes
        """Every name that its readings can have."""

    @property
    def time(self) -> float:
        """The present, in Unix seconds."""
        return self.start + self.elapsed

    def references(self) -> Frames:
        """The anchors as they stand and the survey. The first `advance` returns them too."""
        return assemble(self._site.references())

    def advance(self, seconds: float) -> Frames:
        """The next `seconds`: a frame, in order of time, for each kind that has rows."""
        if not 0 <= seconds < math.inf:
            raise Refusal(f"time goes forward by a finite number of seconds (got {seconds})")
        self.elapsed += seconds
        frames = assemble(self._site.run(self.elapsed))
        if "truth/nodes" in frames:
            frames["truth/nodes"] = frames["truth/nodes"].sort("time", maintain_order=True)
        return frames

    def control(self, message: object) -> None:
        """Apply a `Control`, or a dict of its fields, now. A `Refusal` changes nothing."""
        try:
            control = Control.model_validate(message)
        except ValidationError as error:
            raise Refusal(explain(error)) from error
        self._site.control(control)

    def messages(self, frames: Frames) -> pl.DataFrame:
        """What `advance` gave, in the network's own format: `topic, time, payload`."""
        return self._deployment().messages(frames)

    def catalogue(self) -> pl.DataFrame:
        """The nodes of the town or the home, with their names, groups and places."""
        return self._deployment().catalogue()

    def _deployment(self) -> Deployment:
        if isinstance(self._site, Mesh):
            raise Refusal(f"{self.scenario.name} imitates no real network: try town or home")
        return self._site
