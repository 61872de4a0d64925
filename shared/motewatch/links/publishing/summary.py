"""What is read off the state between batches: timeouts, and the messages of links and nodes."""

from typing import Annotated

import numpy as np

from motewatch.links.counting import bitmap, blindness
from motewatch.links.counting.jumps import Counter
from motewatch.links.health import causes, presence, verdict
from motewatch.links.records import CLOSES_AFTER, LinkRecord, LinkReport, NodeRecord, Stream, Tables
from motewatch.messages.limits import FORGET_SECONDS
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record, Records
from motewatch.stream.table import Rows

BEST_PRR = 0.999
"""No link is taken to be better, so that its share of losses has a logarithm."""


class NodeReport(Record):
    """A node's message. An integer that is unknown is -1."""

    time: float
    last_heard: float = np.nan
    pace: float
    frames: int
    delivery: float = np.nan
    delivery_forecast: float = np.nan
    receivers: int
    sole_receiver: int = -1
    senders: int
    quality: float
    role: Annotated[int, "i1"]
    state: Annotated[int, "i1"]
    cause: Annotated[int, "i1"] = -1


ROLES = ("sender", "receiver", "both")


@jit()
def patrol(tables: Tables, closing: Rows, now: float, idle: float) -> tuple[int, bool]:
    """Mark what time alone has changed, and list the streams whose newest frame is due to close.

    Return how many those are, and whether there is a node to forget.
    """
    blindness.tick(tables.site[0].blindness, idle)
    links, streams, nodes = tables.links, tables.streams, tables.nodes
    changed_links, changed_nodes = tables.changed_links, tables.changed_nodes
    count, flipped, stale = 0, False, False
    for row in range(len(streams)):
        stream = streams[row]
        if stream.closed < stream.frame and now - stream.opened >= CLOSES_AFTER:
            closing[count] = row
            count += 1
        if stream.size and stream.silent != presence.is_silent(stream, now):
            stream.silent = not stream.silent
            link = stream.first_link
            while link >= 0:
                changed_links[link] = changed_nodes[links[link].src] = True
                link = links[link].next_of_stream
    for row in range(len(nodes)):
        node = nodes[row]
        stale |= node.known and now - node.seen > FORGET_SECONDS
        if node.receiver.down != presence.is_down(node.receiver, now):
            node.receiver.down, flipped = -1, True
    if flipped:
        for row in range(len(links)):
            if links[row].listed and nodes[links[row].dst].receiver.down < 0:
                changed_links[row] = changed_nodes[links[row].src] = True
        for row in range(len(nodes)):
            if nodes[row].receiver.down < 0:
                nodes[row].receiver.down, changed_nodes[row] = (
                    presence.is_down(nodes[row].receiver, now),
                    True,
                )
    return count, stale


@jit()
def describe_links(
    tables: Tables, counters: Records[Counter], rows: Rows, reports: Records[LinkReport], now: float
) -> None:
    for at in range(len(rows)):
        link, report = tables.links[int(rows[at])], reports[at]
        stream, jump = tables.streams[link.stream], counters[link.stream]
        report.link = rows[at]
        stopped = presence.is_silent(stream, now)
        verdict.describe(tables, link, report, now, stopped)
        # The totals cannot wait for the frame that will settle a plausible jump: it may never come.
        frame = stream.frame + jump.likely_step
        if jump.holder >= 0 and jump.likely_step > 0:
            report.received += link.holds
            report.lost = link.lost + (jump.likely_step - link.holds if link.first else 0)
        elif link.holds and jump.likely_step < 0 and not bitmap.has(link.heard, frame):
            report.received += 1
            report.lost -= 0 < link.first < frame and not bitmap.has(stream.blind, frame)


@jit()
def describe_nodes(
    tables: Tables, rows: Rows, own: Records[LinkReport], summaries: Records[NodeReport], now: float
) -> None:
    """`own` holds the reports of these nodes' outgoing links, node by node."""
    end = 0
    for at in range(len(rows)):
        node, summary = tables.nodes[int(rows[at])], summaries[at]
        start = end
        while end < len(own) and own[end].src == rows[at]:
            end += 1
        down = presence.is_down(node.receiver, now)
        summary.role = 1 if start == end else 2 if node.receiver.senders else 0
        summary.senders = node.receiver.senders
        summary.time, summary.pace = node.receiver.time, node.receiver.gaps.mean or np.nan
        summary.state = (
            verdict.GOOD if node.receiver.gaps.count >= verdict.WARMING_FRAMES else verdict.WARMING
        )
        if start < end:
            _as_sender(tables, summary, node, own[start:end], now)
        if down and summary.state != verdict.SILENT:
            summary.state, summary.cause = verdict.DOWN, causes.RECEIVER_DOWN
        judged = summary.state > verdict.WARMING and summary.frames > 0
        failed = summary.state >= verdict.SILENT
        summary.quality = -1.0 if failed else summary.delivery if judged else 1.0


@jit(inline=True)
def _as_sender(
    tables: Tables, summary: NodeReport, node: NodeRecord, own: Records[LinkReport], now: float
) -> None:
    config, links, streams = tables.config[0], tables.links, tables.streams
    summary.last_heard, summary.pace = node.sent_time, streams[node.stream].pace or np.nan
    if not node.receiver.senders or node.seen > node.receiver.heard:
        summary.time = node.sent_time
    best, stopped, warming = own[0], True, True
    heard = frames = 0
    deafened = False
    for at in range(len(own)):
        report, link = own[at], links[own[at].link]
        stream = streams[link.stream]
        if _standing(report) > _standing(best):
            best = report
        summary.receivers += report.state != verdict.SILENT
        silent = presence.is_silent(stream, now)
        stopped &= silent
        warming &= link.window.frames < verdict.WARMING_FRAMES
        deafened |= report.cause == causes.RECEIVER_DOWN
        if stream.first_link == report.link and (not silent or link.stream == node.stream):
            more_heard, more = _delivered(stream, links, config.window)
            heard, frames = heard + more_heard, frames + more
    summary.frames, summary.delivery = frames, verdict.rounded(heard / frames)
    if stopped:
        summary.state = verdict.SILENT
        summary.cause = causes.SENDER_DOWN
        if deafened and not _has_witness(own, links):
            summary.cause = causes.RECEIVER_DOWN
        return
    summary.state = verdict.grade(summary.delivery, config) if frames else verdict.NONE
    if warming:
        summary.state = verdict.WARMING
    if summary.state > verdict.GOOD:
        summary.cause = causes.RECEIVER_DOWN if deafened else best.cause
        if summary.cause == verdict.NONE:
            summary.cause = causes.UNKNOWN
    _look_ahead(summary, own, best, streams[links[best.link].stream].size < len(own))


@jit(inline=True)
def _standing(report: LinkReport) -> float:
    return -1.0 if report.state == verdict.SILENT else float(np.fmax(report.prr_counted, 0.0))


@jit(inline=True)
def _has_witness(own: Records[LinkReport], links: Records[LinkRecord]) -> bool:
    """Whether a receiver that still works would have heard the sender."""
    witness = False
    for at in range(len(own)):
        witness |= links[own[at].link].reliable and own[at].cause != causes.RECEIVER_DOWN
    return witness


@jit(inline=True)
def _delivered(stream: Stream, links: Records[LinkRecord], window: int) -> tuple[int, int]:
    """Of a stream's last closed frames: how many any receiver heard, and how many there are."""
    heard = frames = 0
    for frame in range(stream.closed, max(stream.closed - bitmap.DEPTH, stream.first - 1), -1):
        if frames < window and not bitmap.has(stream.blind, frame):
            row = stream.first_link
            while row >= 0 and not bitmap.has(links[row].heard, frame):
                row = links[row].next_of_stream
            heard, frames = heard + (row >= 0), frames + 1
        if frames == window or not stream.first:
            break
    return heard, frames * (stream.first > 0)


@jit(inline=True)
def _look_ahead(
    summary: NodeReport, own: Records[LinkReport], best: LinkReport, unicast: bool
) -> None:
    """Combine the links' forecasts, given how far their losses have coincided so far."""
    past = ahead = others = top = total = count = 0.0
    for at in range(len(own)):
        report = own[at]
        if report.prr_counted >= 0:
            past += np.log(1 - min(report.prr_counted, BEST_PRR))
        if report.prr_forecast >= 0 and report.state != verdict.SILENT:
            ahead += np.log(1 - min(report.prr_forecast, BEST_PRR))
            top, total, count = (
                max(top, report.prr_forecast),
                total + report.prr_forecast,
                count + 1,
            )
        if report.link != best.link and report.state != verdict.SILENT:
            others += np.log(1 - min(_standing(report), BEST_PRR)) if summary.frames else -np.inf
    if count:
        independence = 1.0
        if past < 0 and summary.delivery < 1:
            independence = min(np.log(1 - summary.delivery) / past, 1.0)
        combined = max(1 - np.exp(independence * ahead), top)
        summary.delivery_forecast = verdict.rounded(total / count if unicast else combined)
    if summary.receivers == 1 or (summary.receivers and 1 - np.exp(others) < _standing(best) / 2):
        summary.sole_receiver = best.dst


@jit()
def outgoing(tables: Tables, rows: Rows, own: Rows) -> int:
    """List the links from these nodes, node by node; return how many there are."""
    count = 0
    for at in range(len(rows)):
        link = tables.nodes[int(rows[at])].first_link
        while link >= 0:
            own[count] = link
            count, link = count + 1, tables.links[link].next_of_sender
    return count
