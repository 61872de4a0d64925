"""What is read off the state between batches: the messages of links and nodes."""

from typing import Annotated

import numpy as np

from motewatch.links.conditions import flags
from motewatch.links.counting import bitmap
from motewatch.links.counting.packets import spreading_factor
from motewatch.links.health import causes, delivery, presence, verdict
from motewatch.links.records.nodes import Delivery, NodeRecord
from motewatch.links.records.tables import LinkReport, Tables
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record, Records
from motewatch.stream.table import Rows

ROLES = ("sender", "receiver", "both")
SENDER, RECEIVER, BOTH = range(len(ROLES))


class NodeReport(Record):
    """A node's message. An integer that is unknown is -1."""

    time: float
    first_heard: float
    last_heard: float
    pace: float = np.nan
    received: int
    lost: int = -1
    frames: int
    delivery: float = np.nan
    delivery_forecast: float = np.nan
    receivers: int
    sole_receiver: int = -1
    senders: int
    quality: float = 1.0
    sf: Annotated[int, "i1"]
    online: Annotated[int, "i1"]
    retired: Annotated[int, "i1"]
    passer_by: Annotated[int, "i1"]
    role: Annotated[int, "i1"] = -1
    state: Annotated[int, "i1"] = -1
    cause: Annotated[int, "i1"] = -1


@jit(inline=True)
def _present(tables: Tables) -> float:
    """States go by the wall clock too, while there is no input."""
    return tables.site[0].timeline.now + tables.site[0].timeline.idle


@jit()
def mark_timeouts(tables: Tables) -> None:
    """Mark the messages that time alone has changed."""
    links, nodes, now = tables.links, tables.nodes, _present(tables)
    for row in range(len(tables.streams)):
        stream = tables.streams[row]
        if not stream.shown_silent and presence.is_silent(stream, now):
            stream.shown_silent, link = True, stream.first_link
            while link >= 0:
                tables.changed_links[link] = tables.changed_nodes[links[link].src] = True
                link = links[link].next_of_stream
    any_flipped = False
    for row in range(len(nodes)):
        any_flipped |= _has_flipped(nodes[row], now)
    if any_flipped:
        for row in range(len(links)):
            if links[row].listed and _has_flipped(nodes[links[row].dst], now):
                tables.changed_links[row] = tables.changed_nodes[links[row].src] = True
        for row in range(len(nodes)):
            if _has_flipped(nodes[row], now):
                nodes[row].receiver.shown_down ^= True
                tables.changed_nodes[row] = True


@jit(inline=True)
def _has_flipped(node: NodeRecord, now: float) -> bool:
    return node.receiver.shown_down != presence.is_down(node.receiver, now)


@jit()
def describe_links(tables: Tables, rows: Rows, reports: Records[LinkReport]) -> None:
    now = _present(tables)
    for at, row in enumerate(rows):
        link, report = tables.links[int(row)], reports[at]
        stream = tables.streams[link.stream]
        report.link = row
        silent = stream.shown_silent or presence.is_silent(stream, now)
        verdict.describe(tables, link, report, now, silent)
        # The totals cannot wait for the frame that will settle a plausible jump: it may never come.
        step = stream.counter.likely_step
        frame = stream.frame + step
        if stream.counter.holder >= 0 and step > 0:
            report.received += link.holds
            report.lost = link.lost + (step - link.holds if link.first else 0)
        elif link.holds and step < 0 and not bitmap.has(link.heard, frame):
            report.received += 1
            report.lost -= 0 < link.first < frame and not bitmap.has(stream.blind, frame)


@jit()
def describe_nodes(
    tables: Tables, rows: Rows, reports: Records[NodeReport], room: Records[Delivery]
) -> None:
    """`reports` must be blank. `room` holds the delivery of the last of them afterwards."""
    now = _present(tables)
    for at, row in enumerate(rows):
        node, report = tables.nodes[int(row)], reports[at]
        receiver = node.receiver
        last = np.fmax(node.sent_time, receiver.time)
        report.time = node.described_time if np.isnan(last) else last
        report.first_heard, report.last_heard = node.first_time, node.sent_time
        report.senders, report.sf = receiver.senders, spreading_factor(node.conduct.floor)
        report.online = verdict.NONE if node.online == 0 else node.online > 0
        report.retired, report.passer_by = node.retired, presence.is_passer_by(node)
        if node.first_link >= 0:
            report.role = BOTH if receiver.senders else SENDER
        elif receiver.senders:
            report.role = RECEIVER
        if not np.isnan(node.sent_time):
            delivery.assess(tables, node, room[0], now, False)
            _as_sender(tables, node, room[0], report)
        elif receiver.frames:
            report.pace = receiver.gaps.mean or np.nan
            report.state = (
                verdict.GOOD if receiver.frames >= verdict.WARMING_FRAMES else verdict.WARMING
            )
        elif flags.holds(node, flags.SILENT):
            report.state, report.cause = verdict.SILENT, causes.SENDER_DOWN
        if presence.is_down(receiver, now) and report.state != verdict.SILENT:
            report.state, report.cause = verdict.DOWN, causes.RECEIVER_DOWN
        if node.retired:
            report.state = report.cause = verdict.NONE
        elif report.state >= verdict.SILENT:
            report.quality = -1.0
        elif report.state > verdict.WARMING and report.frames:
            report.quality = report.delivery


@jit(inline=True)
def _as_sender(tables: Tables, node: NodeRecord, result: Delivery, report: NodeReport) -> None:
    report.pace = tables.streams[node.stream].pace or np.nan
    report.frames, report.receivers = result.frames, result.receivers
    report.received = node.received
    if tables.streams[node.stream].frame:
        report.lost = node.lost
    if result.stopped:
        # How many frames it has sent since is unknown, and so is the share that arrived.
        report.state, report.cause = verdict.SILENT, result.cause
        return
    report.delivery = verdict.rounded(result.heard / result.frames)
    report.delivery_forecast = verdict.rounded(result.forecast)
    if result.hangs_on_best:
        report.sole_receiver = tables.links[result.best].dst
    if result.warming:
        report.state = verdict.WARMING
    elif result.frames:
        report.state = verdict.grade(report.delivery, tables.config[0])
    if report.state > verdict.GOOD:
        report.cause = causes.UNKNOWN if result.cause == verdict.NONE else result.cause
