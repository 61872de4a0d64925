"""Packets as kernels take them, before and after their counter has been understood."""

from collections.abc import Iterator
from typing import Annotated
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.stream.compiling import jit
from motewatch.stream.records import Record, Records
from motewatch.stream.table import Rows

AT_ONCE = 4096
"""Packets are handled this many at a time, so that their records stay in the CPU's cache."""

COLUMNS = ("rssi", "snr", "lqi", "sf")
FIGURES = len(COLUMNS)
RSSI, SNR, LQI, FLOOR = range(FIGURES)
"""Places in a `Signal`. `FLOOR` is the least SNR that LoRa's spreading factor decodes, or 0."""
Signal = Annotated[NDArray[np.int16], "i2", FIGURES]
"""A frame's signal figures in hundredths, so that running sums of them are exact."""
ABSENT = -(2**15)
"""In place of a figure that the radio did not report."""
SF7_FLOOR, FLOOR_STEP = -750, 250
"""LoRa decodes down to -7.5 dB at SF7, and 2.5 dB lower with each further spreading factor."""

UNCOUNTED = -1
"""In place of a frame number, for a packet that has no counter."""
DOUBTFUL = -2
"""In place of a frame number, for a packet that shows no more than that its sender is alive."""
NEIGHBOUR = -3
"""In place of a frame number or a counter, for an entry of a neighbour table."""


class Packet(Record):
    link: int
    stream: int
    seq: int
    """`UNCOUNTED` if it has none, or the settings say to ignore it."""
    session: int
    """A hash of the session's name, or 0."""
    time: float
    signal: Annotated[NDArray[np.float64], "f8", FIGURES] = np.full(FIGURES, np.nan)
    airtime: float = np.nan


class Sighting(Record):
    """A packet with its frame's number. Unlike counters, frame numbers never wrap or restart."""

    link: int
    frame: int
    seq: int
    time: float
    airtime: float
    pace: float
    """The sender's usual seconds between frames, and whether it is known to keep to them."""
    steady: bool
    unused: int
    """The frame numbers that were left unused before this one, at a restart."""
    signal: Signal
    fresh: bool
    """Whether it is the first packet to show that the sender has spoken again."""
    stage: int
    """How far `accounting` has got with it, since that may stop and go on again."""
    missed: int
    """How many of the frames before it were sent while motewatch was blind."""
    ahead: float
    """How far its time is ahead of the site's `now`."""
    blind_from: float
    """The start and length of a blind period that this frame was the first to prove."""
    blind_for: float


def pack(
    rows: pl.DataFrame, links: Rows, streams: Rows, counted: bool
) -> Iterator[Records[Packet]]:
    """The rows as packets, `AT_ONCE` at a time."""
    seq, session = rows["seq"], rows["session"]
    values = (seq.fill_null(UNCOUNTED) if seq.has_nulls() else seq).to_numpy()
    if not counted:
        values = np.full(len(rows), UNCOUNTED)
    if rows["neighbour_table"].any():
        values = np.where(rows["neighbour_table"].fill_null(False), NEIGHBOUR, values)
    columns = {"link": links, "stream": streams, "seq": values}
    if session.null_count() < len(rows):
        names = session.to_list()
        codes = {name: 1 + crc32(name.encode()) if name else 0 for name in set(names)}
        columns["session"] = np.fromiter(map(codes.__getitem__, names), np.int64, len(names))
    for name in ("time", "airtime", *COLUMNS):
        if (column := rows[name]).null_count() < len(rows):
            columns[name] = column.to_numpy()
    packets = Packet.blank(min(len(rows), AT_ONCE))
    for start in range(0, len(rows), AT_ONCE):
        some = packets[: len(rows) - start]
        for name, values in columns.items():
            field = some["signal"][:, COLUMNS.index(name)] if name in COLUMNS else some[name]
            field[:] = values[start : start + AT_ONCE]
        yield some


@jit(inline=True)
def read_signal(packet: Packet, signal: Signal) -> None:
    for figure in range(FLOOR):
        value = packet.signal[figure]
        signal[figure] = ABSENT if np.isnan(value) else np.rint(100 * value)
    sf = packet.signal[FLOOR]
    signal[FLOOR] = 0 if np.isnan(sf) else SF7_FLOOR - FLOOR_STEP * (int(sf) - 7)


@jit(inline=True)
def spreading_factor(floor: int) -> int:
    """-1 for a radio that is not LoRa."""
    return 7 + (SF7_FLOOR - floor) // FLOOR_STEP if floor else -1


@jit(inline=True)
def copy_signal(source: Signal, target: Signal) -> None:
    for figure in range(FIGURES):
        target[figure] = source[figure]
