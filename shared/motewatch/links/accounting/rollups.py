"""The increments of `link-rollups` and `node-rollups`, as kernels hold them.

Every field is a float, so that a whole buffer becomes a data frame in one call.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.messages.rollups import LinkRollup
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record, Records

PERIOD = float(LinkRollup.finest)
MOST_PARTS = 1024
"""A gap's lost frames are spread over at most this many times: hourly, for a gap of six weeks."""
SPREADING_FACTORS = range(7, 13)
LOWEST_SF, HIGHEST_SF = SPREADING_FACTORS[0], SPREADING_FACTORS[-1]


class LinkSums(Record):
    """One link's frames in one period. The fields are those of `LinkRollup`."""

    row: float
    period: float
    time: float
    sent: float = np.nan
    missed: float
    received: float
    alone: float
    rssi_count: float
    rssi_sum: float
    rssi_least: float = np.nan
    rssi_most: float = np.nan
    snr_count: float
    snr_sum: float
    snr_least: float = np.nan
    snr_most: float = np.nan
    lqi_count: float
    lqi_sum: float
    prr_counted: float = np.nan
    prr_estimated: float = np.nan
    prr_forecast: float = np.nan
    forecast_low: float = np.nan
    forecast_high: float = np.nan


class NodeSums(Record):
    """One node's frames in one period. The fields are those of `NodeRollup`."""

    row: float
    period: float
    time: float
    sent: float = np.nan
    missed: float
    received: float
    frames: float
    joins: float
    airtime: float = np.nan
    sf: Annotated[NDArray[np.float64], "f8", len(SPREADING_FACTORS)]
    delivery: float = np.nan
    delivery_forecast: float = np.nan


class Buffer(NamedTuple):
    """The sums made since they were last handed over. The first row of `sums` stays blank."""

    sums: Records[Any]
    used: NDArray[np.int64]
    """Its one element is how many rows of `sums` are in use, the blank one included."""
    latest: NDArray[np.int64]
    """For each link or node, where its latest sums were put."""


def as_frame(sums: NDArray[Any], keys: list[pl.Series]) -> pl.DataFrame:
    """The increments, with `keys` in place of `row` and `period`."""
    factors = [f"sf{sf}" for sf in SPREADING_FACTORS]
    names = [n for field in sums.dtype.names or () for n in (factors if field == "sf" else [field])]
    # One copy makes every column contiguous, and polars then takes each as it is.
    columns = zip(names, sums.view(np.float64).reshape(len(sums), -1).T.copy(), strict=True)
    numbers = [pl.Series(name, values) for name, values in columns if name not in ("row", "period")]
    return pl.DataFrame(keys + numbers)


@jit(inline=True)
def period_of(time: float) -> float:
    return float(np.floor(time / PERIOD))


@jit(inline=True)
def place(buffer: Buffer, row: int, time: float) -> int:
    """Where to add to the sums of this link or node at this time."""
    at: int = buffer.latest[row]
    period = period_of(time)
    if not (
        0 < at < buffer.used[0] and buffer.sums[at].row == row and buffer.sums[at].period == period
    ):
        at = buffer.latest[row] = buffer.used[0]
        buffer.used[0] += 1
        buffer.sums[at] = buffer.sums[0]
        buffer.sums[at].row, buffer.sums[at].period, buffer.sums[at].time = row, period, time
    buffer.sums[at].time = max(buffer.sums[at].time, time)
    return at


@jit(inline=True)
def sums_at(buffer: Buffer, row: int, time: float) -> Any:
    return buffer.sums[place(buffer, row, time)]


@jit(inline=True)
def add_sent(sums: LinkSums | NodeSums, frames: int) -> None:
    sums.sent = frames if np.isnan(sums.sent) else sums.sent + frames
