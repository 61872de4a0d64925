"""All that a kernel is handed: the state, the settings, and the buffers for its results."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.links.accounting.rollups import Buffer
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.nodes import NodeRecord
from motewatch.links.records.site import SiteRecord
from motewatch.stream.clock import Pulse, Readings
from motewatch.stream.compiling import briefly_named
from motewatch.stream.records import Record, Records


class Config(Record):
    """The settings that kernels need."""

    window: int
    step: int
    good: float
    poor: float
    paper: bool
    """Whether to follow the paper's method to the letter."""
    watching: bool
    """Whether rollups and conditions are wanted."""
    least_delivery: float
    by_forecast: bool
    whole_site: bool = True
    """False where these tables hold only some of the site's senders."""


class Step(Record):
    """A link's window, as the estimator takes it."""

    link: int
    signal: Annotated[NDArray[np.float64], "f8", 3]
    prr: float
    """NaN if it is not to be learned."""
    has_signal: bool
    sums: int
    """The place of the rollup that its estimate goes into."""


class LinkReport(Record):
    """A link's message. An integer that is unknown is -1."""

    link: int
    src: int
    dst: int
    time: float
    seq: int
    received: int
    lost: int
    prr_counted: float
    prr_estimated: float
    prr_forecast: float
    forecast_low: float
    forecast_high: float
    rssi: float
    snr: float
    lqi: float
    quality: float
    sf: Annotated[int, "i1"]
    state: Annotated[int, "i1"]
    cause: Annotated[int, "i1"]
    last_hop: Annotated[int, "i1"]
    used: Annotated[int, "i1"]


@briefly_named
class Tables(NamedTuple):
    """A site's state as kernels take it. The first three have one row."""

    site: Records[SiteRecord]
    config: Records[Config]
    clock: Records[Readings]
    pulses: Records[Pulse]
    links: Records[LinkRecord]
    streams: Records[Stream]
    nodes: Records[NodeRecord]
    rings: NDArray[np.int16]
    changed_links: NDArray[np.bool_]
    changed_nodes: NDArray[np.bool_]
    steps: Records[Step]
    reports: Records[LinkReport]
    """A row for each of `steps`, or none where only the latest state is wanted."""
    link_sums: Buffer
    node_sums: Buffer
