"""The `positions` table of the settings."""

from typing import Literal

from pydantic import Field

from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.messages import limits
from motewatch.settings import Section

OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"


class PositionSettings(Section):
    """How nodes are placed and followed."""

    method: str = "default"
    """`default`, `pls-kisomap`, `kisomap`, `isomap`, `mds`, or `module:Class`."""
    dimensions: int = Field(3, ge=2, le=3)
    """2 ignores heights. With 3, `z` is estimated if the anchors have one."""
    pruning: Literal["shared-neighbours", "f-test", "none"] = "shared-neighbours"
    """How every method but `default` finds false links. `f-test` is the paper's test."""
    neighbours: int = Field(20, ge=3, le=1000)
    """The nearest neighbours that each node keeps in the graph of the Isomap methods."""
    interval: float = Field(1.0, ge=0, le=86_400)
    """The least seconds between two live solves. Large sites wait longer."""
    max_age: float = Field(86_400.0, gt=0, le=limits.FORGET_SECONDS)
    """The most seconds for which a measurement counts. It ages out sooner if its pair of nodes
    usually reports more often."""
    tracking: bool = True
    """False publishes every fix unfiltered."""
    speed: float = Field(1.5, gt=0, le=100)
    """How fast moving nodes usually go, in metres a second."""
    tile_url: str = Field(OPENSTREETMAP, pattern=r"^(https?://\S*\{[xyz]\}\S*)?$")
    """Where the dashboard gets its street map, with `{z}`, `{x}` and `{y}`. No tile is fetched
    until a user turns the map on, and if this is empty none is offered."""
    tile_credit: str = "© OpenStreetMap contributors"
    """The credit that the tiles' provider asks for. It is shown on the street map."""
    fingerprints: FingerprintSettings = FingerprintSettings()
    """How scans are matched with the survey."""
