"""Senders that fall silent or lose frames, and receivers that stop, with one culprit for each.

This module raises `node_silent`, `delivery_degraded` and `receiver_down`. A sender is not blamed
for what its receivers' faults explain, so a dead gateway raises one alert and its devices none.

`now` is in seconds on the site's own clock, which stands still while nobody is heard. `time` is a
date. A *stream* is the frames of one counter, usually all of one sender's. Its `patience` is how
many seconds it may go unheard before it counts as silent.
"""

import numpy as np

from motewatch.links.conditions import flags, reception
from motewatch.links.counting import window
from motewatch.links.health import causes, presence
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.nodes import Delivery, NodeRecord
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit

LEAST_FRAMES = 50
"""Delivery is judged on at least this many frames. With fewer, chance alone takes a delivery of 0.9
below 0.8 more than once in a hundred."""
SHORTFALL = 6.0
"""A delivery is degraded once it has been short of the limit by this much, summed over frames: 0.3
short for 20 frames, or 0.06 for 100. A short fade, or chance at the limit, does not get there."""
RECOVERY = 0.25
"""To recover, delivery must come this share of the way from the limit to 1: from 0.8 to 0.85."""
WITNESSES = 2
"""A receiver must lose this many reliable senders to be called down. One may just have moved."""
FAINT_PATIENCE = 4.0
"""A degraded receiver and its faint senders fade in and out, so get this many times as long."""


@jit(inline=True)
def watch_receiver(tables: Tables, row: int, now: float, site_is_quiet: bool) -> None:
    """Raise `receiver_down` if the node has been offline, or has heard nobody, for too long."""
    node = tables.nodes[row]
    receiver = node.receiver
    if receiver.disconnected < np.inf:
        # The site's clock may have stood still since the network called the receiver offline.
        # So that moment is worked out again from the dates, and the earlier answer is kept.
        ago = tables.site[0].timeline.time - node.offline_time
        receiver.disconnected = np.fmin(receiver.disconnected, now - ago)
    if now - receiver.disconnected > presence.RECONNECT_SECONDS:
        flags.put(tables, row, flags.DOWN, True, node.offline_time)
    elif (
        receiver.reliable_senders >= WITNESSES
        and not site_is_quiet
        and presence.is_down(receiver, now)
    ):
        # A mesh node that dies is missed as a receiver before it is missed as a sender, but should
        # raise only `node_silent`. So it is called down only if it went on sending while deaf.
        sent_for = tables.streams[node.stream].seen - receiver.heard if node.stream >= 0 else np.inf
        usual = presence.longest_usual(receiver.gaps)
        is_faint = reception.is_in_doubt(node) and now - receiver.heard < FAINT_PATIENCE * usual
        if sent_for > usual and not is_faint:
            flags.put(tables, row, flags.DOWN, True, receiver.time)


@jit(inline=True)
def watch_sender(tables: Tables, row: int, now: float) -> None:
    """Raise `node_silent` if the sender is overdue and its receivers are not the reason."""
    node = tables.nodes[row]
    if not presence.is_watched(node) or flags.holds(node, flags.SILENT):
        return
    if presence.is_silent(tables.streams[node.stream], now) and _is_to_blame(tables, node, now):
        flags.put(tables, row, flags.SILENT, True, node.sent_time)
        # Its receivers no longer expect to hear it.
        link = node.first_link
        while link >= 0:
            set_reliable(tables, tables.links[link], False)
            link = tables.links[link].next_of_sender


@jit(inline=True)
def set_reliable(tables: Tables, link: LinkRecord, reliable: bool) -> None:
    tables.nodes[link.dst].receiver.reliable_senders += int(reliable) - int(link.reliable)
    link.reliable = reliable


@jit(inline=True)
def _is_to_blame(tables: Tables, node: NodeRecord, now: float) -> bool:
    """Whether a sender's silence is its own fault, and not that of its receivers.

    It is if all of them worked throughout its patience, or if one has listened in vain for longer
    than chance explains at that link's PRR.
    """
    stream, size = tables.streams[node.stream], tables.config[0].window
    all_worked, row = True, node.first_link
    while row >= 0:
        link = tables.links[row]
        row = link.next_of_sender
        if tables.nodes[link.dst].retired or not link.received:
            continue
        listened = _listened(tables, link, stream, now)
        frames = presence.run_length(_chance_to_hear(link, stream, size), size)
        if listened > max(stream.patience, frames * stream.habit.period):
            return True
        all_worked &= listened > stream.patience
    return all_worked


@jit(inline=True)
def _chance_to_hear(link: LinkRecord, stream: Stream, size: int) -> float:
    """The share of the sender's last frames that this receiver heard, when it was working.

    A link's own window opens at its first frame, so by that one lucky frame would be a good link.
    """
    sent = min(max(link.window.frames, stream.frames), size)
    heard = window.received(link.window)
    return heard / max(sent - causes.in_outage(link.losses, link.window, size), heard, 1)


@jit(inline=True)
def _listened(tables: Tables, link: LinkRecord, stream: Stream, now: float) -> float:
    """The seconds since the sender's last frame for which this receiver is known to have worked."""
    dst = tables.nodes[link.dst]
    receiver = dst.receiver
    # A link shows as `weaker` only by frames that still arrive. If a degraded receiver's link does
    # not, the fault may have put this sender out of its range.
    has_lost_it = reception.is_in_doubt(dst) and not link.weaker
    if has_lost_it or flags.holds(dst, flags.JAMMED) or presence.is_down(receiver, now):
        return 0.0
    # A busy receiver is known to have worked up to the last frame that it heard from anyone. One
    # with few senders can give no such proof, so it is assumed to be working still.
    until = receiver.heard if receiver.reliable_senders >= presence.CROWD else now
    listened = until - max(stream.seen, receiver.returned)
    is_faint = reception.is_in_doubt(dst) and causes.is_near_floor(link.losses, link.signal)
    return listened / FAINT_PATIENCE if is_faint else listened


@jit(inline=True)
def was_unattended(tables: Tables, stream: Stream, now: float) -> bool:
    """Whether the whole site, or a receiver that it relies on, was down since its last frame.

    The frames lost meanwhile say nothing about the sender.
    """
    line = tables.site[0].timeline
    unattended, row = line.unsure or stream.site_changes != line.changes, stream.first_link
    while row >= 0:
        link = tables.links[row]
        if _is_relied_on(link):
            unattended |= presence.was_down(line, tables.nodes[link.dst].receiver, stream, now)
        row = link.next_of_stream
    return unattended


@jit(inline=True)
def explains_gap(tables: Tables, stream: Stream, span: float) -> bool:
    """Whether another condition explains the frames lost in the last `span` seconds.

    It does if the sender was silent, or if a receiver that it relies on is degraded or jammed. Such
    frames do not count towards `delivery_degraded`.
    """
    explained, row = span > stream.patience, stream.first_link
    while row >= 0:
        link = tables.links[row]
        dst = tables.nodes[link.dst]
        if _is_relied_on(link):
            explained |= flags.holds(dst, flags.WEAKENED) or flags.holds(dst, flags.JAMMED)
        row = link.next_of_stream
    return explained


@jit(inline=True)
def _is_relied_on(link: LinkRecord) -> bool:
    return link.reliable or link.depends or link.jammed


@jit(inline=True)
def judge_delivery(tables: Tables, row: int, result: Delivery, time: float) -> None:
    """Raise or end `delivery_degraded`, by a CUSUM of how far delivery is below its limit.

    Only the losses that no other condition explains count against a sender.
    """
    config, frames = tables.config[0], result.frames - result.excused
    if frames < min(LEAST_FRAMES, config.window):
        return
    worst = result.heard / frames
    # One failing link pulls the forecast down even where other receivers take over. So the forecast
    # is used only if the counted delivery is no longer good either.
    if config.by_forecast and not result.excused and worst < config.good:
        worst = np.fmin(worst, result.forecast)
    node = tables.nodes[row]
    shortfall = node.shortfall + (config.least_delivery - worst) * node.unassessed
    node.shortfall = min(max(shortfall, 0.0), SHORTFALL)
    if shortfall >= SHORTFALL:
        flags.put(tables, row, flags.LOSSY, True, time)
    elif shortfall <= 0 and worst >= config.least_delivery + RECOVERY * (1 - config.least_delivery):
        flags.put(tables, row, flags.LOSSY, False, time)
