"""The checks that no frame of a node's own would start: those for silence, and for change."""

import numpy as np

from motewatch.links.conditions import airtime, flags, outages, reception
from motewatch.links.health import presence, timeline
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit

SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
"""Seconds between two patrols."""
NODES_PER_FRAME = 2
"""Between those limits, a patrol waits until it costs each frame no more than this many nodes."""


@jit(inline=True)
def when_due(tables: Tables) -> None:
    """Called for each new frame."""
    site, now = tables.site[0], tables.site[0].timeline.now
    site.frames_since_patrol += 1
    affordable = NODES_PER_FRAME * site.frames_since_patrol >= len(tables.nodes)
    if now - site.patrolled >= (SHORTEST_PAUSE if affordable else LONGEST_PAUSE):
        site.patrolled, site.frames_since_patrol = now, 0
        run(tables, now, False)


@jit()
def run(tables: Tables, now: float, site_is_quiet: bool) -> None:
    time, gateways, suspects = tables.site[0].timeline.time, 0, 0
    for row in range(len(tables.nodes)):
        node = tables.nodes[row]
        outages.watch_receiver(tables, row, now, site_is_quiet)
        if reception.is_gateway(node):
            gateways += 1
            suspects += node.receiver.weaker_share > reception.SUSPECT
    for row in range(len(tables.nodes)):
        if tables.nodes[row].receiver.senders:
            reception.watch(tables, row, gateways, suspects, time)
        airtime.watch_joins(tables, row, time)
        outages.watch_sender(tables, row, now)


@jit()
def when_idle(tables: Tables, idle: float) -> None:
    """Take wall time without input. Only a site that is wholly quiet is judged by it."""
    line = tables.site[0].timeline
    if timeline.wait(tables, idle):
        run(tables, line.now + line.idle, True)


@jit()
def before_online(tables: Tables, row: int, time: float) -> None:
    """Note an outage that a receiver is back from, if no frame has come to move the clock on."""
    node = tables.nodes[row]
    is_offline = node.receiver.disconnected < np.inf
    if is_offline and time - node.offline_time > presence.RECONNECT_SECONDS:
        flags.put(tables, row, flags.DOWN, True, node.offline_time)


@jit()
def take_online(tables: Tables, row: int, online: bool, is_receiver: bool, time: float) -> None:
    """Take what a node's network says of it."""
    node, line = tables.nodes[row], tables.site[0].timeline
    node.online = 1 if online else -1
    if online:
        node.receiver.disconnected = np.inf
        if not presence.is_down(node.receiver, line.now):
            flags.put(tables, row, flags.DOWN, False, time)
        if node.stream < 0 or not presence.is_silent(tables.streams[node.stream], line.now):
            flags.put(tables, row, flags.SILENT, False, time)
    elif is_receiver:
        if node.receiver.disconnected == np.inf:
            node.receiver.disconnected = line.now + max(line.idle, np.fmax(time - line.time, 0.0))
            node.offline_time = time
    elif node.stream < 0 or presence.is_watched(node):
        flags.put(tables, row, flags.SILENT, True, np.fmin(node.sent_time, time))


@jit()
def end_all(tables: Tables, row: int, time: float) -> None:
    """End the conditions of a node that is retired or forgotten."""
    for condition in range(len(flags.NAMES)):
        flags.put(tables, row, condition, False, time)
