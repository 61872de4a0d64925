"""Senders that waste airtime: by joining in a loop, sending too often, or at too high an SF."""

import numpy as np

from motewatch.links.conditions import flags
from motewatch.links.counting.packets import (
    ABSENT,
    FLOOR,
    RSSI,
    SF7_FLOOR,
    SNR,
    Sighting,
    spreading_factor,
)
from motewatch.links.records.nodes import Conduct, NodeRecord
from motewatch.links.records.tables import Tables
from motewatch.stream.clock import HOUR
from motewatch.stream.compiling import jit

JOIN_MEMORY = 24 * HOUR
"""A join counts for less as it ages, by a factor of e in this time."""
LOOP_JOINS = 5.0
"""This many recent joins are a loop. Installing a device or changing its battery takes a few."""
LOOP_ENDS = 12.0
"""A loop has ended when this many of its usual intervals pass without a join."""

USUAL_FRAMES = 16
"""The frames on a timer that establish a sender's usual pace."""
TOO_OFTEN, FASTER = 5.0, 2.0
"""How many times its usual rate is too often, and how many times is no longer its usual rate."""
TOO_OFTEN_SECONDS = HOUR
"""A shorter burst may be an alarm or a firmware update."""
RAPID = 240.0
"""Few sensors are meant to send more often than every five minutes, so one whose pace is under this
is compared with its peers, the senders of the same profile."""
COMPARED_EVERY = 64
"""Its frames between two comparisons, of which the first may come before its peers have a pace."""
FEWEST_PEERS, MOST_PEERS, SLOWER_PEERS = 3, 16, 0.75
"""How many peers it takes, how many are enough, and the share of them that must be far slower."""

HIGH_SF = 11
"""From here on a frame takes ten times as long as at SF7. Moving devices are often set to SF10."""
ADR_MARGIN = 1000
"""The hundredths of a dB that LoRaWAN's adaptive data rate keeps above the floor by default."""
STRONG_RSSI = -10_000
"""Hundredths of a dBm that stand in for that margin where no SNR is reported."""
FADE, WEAK_FRAME = 500, 3
"""A frame that is this many hundredths of a dB short of that makes up for this many strong ones."""
WASTEFUL_FRAMES, WASTEFUL_SECONDS = 8, 6 * HOUR
"""The network is given this long to lower the spreading factor after a join."""


@jit(inline=True)
def joined(tables: Tables, row: int, time: float) -> None:
    own = tables.nodes[row].conduct
    if time <= own.join_time:
        return
    own.recent_joins = own.recent_joins * np.exp((own.join_time - time) / JOIN_MEMORY) + 1
    if own.recent_joins < 1.5:
        own.first_join_time, own.joins = time, 0
    own.join_time, own.joins = time, own.joins + 1
    if own.recent_joins >= LOOP_JOINS:
        flags.put(tables, row, flags.REJOINING, True, own.first_join_time)


@jit(inline=True)
def watch_joins(tables: Tables, row: int, time: float) -> None:
    node = tables.nodes[row]
    own = node.conduct
    if flags.holds(node, flags.REJOINING):
        interval = (own.join_time - own.first_join_time) / (own.joins - 1)
        # While it is not heard at all, its gateway or the network may be down.
        known_until = np.fmax(node.sent_time, time - JOIN_MEMORY)
        if known_until - own.join_time > max(LOOP_ENDS * interval, HOUR):
            flags.put(tables, row, flags.REJOINING, False, own.join_time)
            own.recent_joins = 0.0


@jit(inline=True)
def sent(tables: Tables, row: int, sighting: Sighting, gap: float, span: float) -> None:
    """Take a sender's new frame, `gap` seconds after its last and `span` after the last heard."""
    own = tables.nodes[row].conduct
    # Where only uplinks are reported, a LoRa sender's joins show as restarts of its counter.
    if sighting.unused and sighting.signal[FLOOR] and own.join_time < sighting.time - span:
        joined(tables, row, sighting.time)
    _judge_spreading_factor(tables, row, own, sighting.time)
    own.airtime, own.floor = sighting.airtime, sighting.signal[FLOOR]
    own.snr, own.rssi = sighting.signal[SNR], sighting.signal[RSSI]
    if gap > 0:
        _judge_pace(tables, row, sighting, gap)


@jit(inline=True)
def heard_again(own: Conduct, sighting: Sighting) -> None:
    """Take another receiver's copy of the newest frame. The best receiver decides."""
    own.snr, own.rssi = max(own.snr, sighting.signal[SNR]), max(own.rssi, sighting.signal[RSSI])


@jit(inline=True)
def _judge_pace(tables: Tables, row: int, sighting: Sighting, gap: float) -> None:
    own, time = tables.nodes[row].conduct, sighting.time
    if FASTER * gap > own.usual_pace:
        own.usual_pace_time = time
    if FASTER * sighting.pace > own.usual_pace:
        flags.put(tables, row, flags.TOO_OFTEN, False, own.fast_time)
        own.steady_frames = own.steady_frames + 1 if sighting.steady else 0
        if own.steady_frames >= USUAL_FRAMES:
            own.usual_pace = max(sighting.pace, own.usual_pace if own.usual_pace_time < time else 0)
            if own.profile and sighting.pace < RAPID and own.steady_frames % COMPARED_EVERY == 0:
                _compare_with_peers(tables, tables.nodes[row], sighting.pace)
    elif own.usual_pace_time < time:
        own.fast_time = time
        too_often = sighting.steady and TOO_OFTEN * sighting.pace < own.usual_pace
        if too_often and time - own.usual_pace_time > TOO_OFTEN_SECONDS:
            flags.put(tables, row, flags.TOO_OFTEN, True, own.usual_pace_time)


@jit(inline=True)
def _compare_with_peers(tables: Tables, node: NodeRecord, pace: float) -> None:
    """A sender that has always been too fast takes the pace of its peers as its usual one."""
    peers, slower, logarithms = 0, 0, 0.0
    for row in range(len(tables.nodes)):
        peer = tables.nodes[row]
        is_peer = peer.conduct.profile == node.conduct.profile and peer.stream != node.stream
        if is_peer and peer.stream >= 0 and tables.streams[peer.stream].steady:
            peers += 1
            its_pace = tables.streams[peer.stream].pace
            if its_pace > TOO_OFTEN * pace:
                slower += 1
                logarithms += np.log(its_pace)
            if peers == MOST_PEERS:
                break
    if peers >= FEWEST_PEERS and slower >= SLOWER_PEERS * peers:
        node.conduct.usual_pace = np.exp(logarithms / slower)
        node.conduct.usual_pace_time = node.first_time


@jit(inline=True)
def _judge_spreading_factor(tables: Tables, row: int, own: Conduct, time: float) -> None:
    """Judge the previous frame, which all of its receivers have now reported."""
    high = spreading_factor(own.floor) >= HIGH_SF
    spare = own.rssi - STRONG_RSSI if own.snr == ABSENT else own.snr - SF7_FLOOR - ADR_MARGIN
    if high and spare >= 0:
        own.wasteful_rssi = np.nan if own.rssi == ABSENT else own.rssi / 100
        if not own.wasteful_frames:
            own.wasteful_time = time
        own.wasteful_frames = min(own.wasteful_frames + 1, WASTEFUL_FRAMES)
    elif not high or spare < -FADE:
        own.wasteful_frames = max(own.wasteful_frames - WEAK_FRAME, 0) if high else 0
    if own.wasteful_frames == WASTEFUL_FRAMES and time - own.wasteful_time > WASTEFUL_SECONDS:
        # Every join starts at a high spreading factor, so a loop of them is the culprit.
        if not flags.holds(tables.nodes[row], flags.REJOINING):
            flags.put(tables, row, flags.HIGH_SF, True, own.wasteful_time)
    elif not high:
        flags.put(tables, row, flags.HIGH_SF, False, time)
