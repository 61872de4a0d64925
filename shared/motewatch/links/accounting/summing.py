"""Summing frames into rollups.

A frame counts as sent as soon as it opens, so the sums never wait for a frame to close.
"""

import numpy as np

from motewatch.links.accounting import rollups
from motewatch.links.accounting.rollups import Buffer, LinkSums, NodeSums, add_sent, sums_at
from motewatch.links.counting import bitmap, packets
from motewatch.links.counting.packets import ABSENT, FLOOR, LQI, RSSI, SNR, UNCOUNTED, Sighting
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit


@jit(inline=True)
def sent(link: LinkRecord, stream: Stream) -> int:
    """How many frames have been sent on a link, the open one included."""
    awaited = (
        link.first > 0 and stream.closed < stream.frame and not bitmap.has(link.heard, stream.frame)
    )
    return link.received + link.lost + awaited


@jit(inline=True)
def add_frame(
    tables: Tables, src: int, stream: Stream, sighting: Sighting, span: float, lost: int
) -> None:
    """Add a new frame, and those skipped in the `span` before it, to its sender and its links."""
    if sighting.frame == UNCOUNTED:
        return
    start, end = sighting.time - span, sighting.time
    _add_gap(tables.node_sums, src, start, end, lost, sighting.missed)
    row = stream.first_link
    while row >= 0:
        if tables.links[row].first:
            _add_gap(tables.link_sums, row, start, end, lost, sighting.missed)
        row = tables.links[row].next_of_stream


@jit(inline=True)
def add_reception(
    tables: Tables, link: LinkRecord, stream: Stream, sighting: Sighting, more_sent: int
) -> None:
    """Add a frame that a link has received. It may show that the link had `more_sent` frames."""
    frame = sighting.frame
    newest = frame == stream.frame or (frame == UNCOUNTED and not stream.frame)
    time = stream.time if newest else sighting.time
    if newest:
        others, other = stream.hearers, stream.hearer
        stream.hearers, stream.hearer = others + 1, other if others else sighting.link
    else:
        others, other = _other_hearers(tables, stream, sighting)
    was_missed = stream.first_missed <= frame <= stream.last_blind and frame > 0

    sums: LinkSums = sums_at(tables.link_sums, sighting.link, time)
    _add_signal(sums, sighting)
    sums.received += 1
    sums.alone += others == 0
    if frame > 0:
        add_sent(sums, more_sent)
        sums.missed -= was_missed and frame > link.first
    sums_at(tables.node_sums, link.dst, time).frames += 1
    if others == 1:
        sums_at(tables.link_sums, other, time).alone -= 1
    elif others == 0 and (newest or frame > 0):
        own: NodeSums = sums_at(tables.node_sums, link.src, time)
        _add_delivery(own, sighting)
        sender = tables.nodes[link.src]
        sender.received += 1
        if 0 < frame < stream.first:
            add_sent(own, stream.first - frame)
            sender.lost += stream.first - frame - 1
            stream.first = frame
        elif frame > 0 and bitmap.has(stream.blind, frame):
            add_sent(own, 1)
            own.missed -= was_missed
        elif not newest:
            sender.lost -= 1


@jit(inline=True)
def _other_hearers(tables: Tables, stream: Stream, sighting: Sighting) -> tuple[int, int]:
    """How many other links have heard a late frame, and one of them."""
    count, other, row = 0, -1, stream.first_link if sighting.frame > 0 else -1
    while row >= 0:
        if row != sighting.link and bitmap.has(tables.links[row].heard, sighting.frame):
            count, other = count + 1, row
        row = tables.links[row].next_of_stream
    return count, other


@jit(inline=True)
def _add_gap(buffer: Buffer, row: int, start: float, end: float, lost: int, missed: int) -> None:
    """Add a frame sent at `end`, and before it the lost and missed ones, evenly since `start`."""
    gap = lost + missed
    parts, done = min(gap, rollups.MOST_PARTS), 0
    for part in range(1, parts + 1):
        until = gap if part == parts else gap // parts * part + gap % parts * part // parts
        sums = sums_at(buffer, row, start + (end - start) * until / (gap + 1))
        sent = max(min(until, lost) - done, 0)
        add_sent(sums, sent)
        sums.missed += until - done - sent
        done = until
    add_sent(sums_at(buffer, row, end), 1)


@jit(inline=True)
def _add_signal(sums: LinkSums, sighting: Sighting) -> None:
    if sighting.signal[RSSI] != ABSENT:
        rssi = sighting.signal[RSSI] / 100
        sums.rssi_count, sums.rssi_sum = sums.rssi_count + 1, sums.rssi_sum + rssi
        sums.rssi_least = np.fmin(sums.rssi_least, rssi)
        sums.rssi_most = np.fmax(sums.rssi_most, rssi)
    if sighting.signal[SNR] != ABSENT:
        snr = sighting.signal[SNR] / 100
        sums.snr_count, sums.snr_sum = sums.snr_count + 1, sums.snr_sum + snr
        sums.snr_least, sums.snr_most = np.fmin(sums.snr_least, snr), np.fmax(sums.snr_most, snr)
    if sighting.signal[LQI] != ABSENT:
        sums.lqi_count, sums.lqi_sum = sums.lqi_count + 1, sums.lqi_sum + sighting.signal[LQI] / 100


@jit(inline=True)
def _add_delivery(sums: NodeSums, sighting: Sighting) -> None:
    """Add a frame that no receiver had reported before."""
    sums.received += 1
    if sighting.airtime > 0:
        sums.airtime = np.fmax(sums.airtime, 0.0) + sighting.airtime
    sf = packets.spreading_factor(sighting.signal[FLOOR])
    if rollups.LOWEST_SF <= sf <= rollups.HIGHEST_SF:
        sums.sf[sf - rollups.LOWEST_SF] += 1
