"""What is read off the state between batches: timeouts, and the messages of links and nodes."""

import numpy as np
from numpy.typing import NDArray

from motewatch.links import blindness, causes, history, presence, verdict
from motewatch.links.accounting import CLOSES_AFTER
from motewatch.messages.limits import FORGET_SECONDS
from motewatch.stream.compiling import Record, Records, jit, record

NODE_REPORT = record(
    time="f8",
    last_heard="f8",
    pace="f8",
    frames="i8",
    delivery="f8",
    delivery_forecast="f8",
    receivers="i8",
    sole_receiver="i8",
    senders="i8",
    quality="f8",
    role="i1",
    state="i1",
    cause="i1",
)
ROLES = ("sender", "receiver", "both")


@jit()
def patrol(
    site: Record,
    links: Records,
    streams: Records,
    nodes: Records,
    changed_links: NDArray[np.bool_],
    changed_nodes: NDArray[np.bool_],
    closing: NDArray[np.int64],
    now: float,
    idle: float,
) -> tuple[int, bool]:
    """Mark what time alone has changed, and list the streams whose newest frame is due to close.

    Return how many those are, and whether there is a node to forget.
    """
    blindness.tick(site, idle)
    count, flipped, stale = 0, False, False
    for row in range(len(streams)):
        stream = streams[row]
        if stream.closed < stream.frame and now - stream.opened >= CLOSES_AFTER:
            closing[count] = row
            count += 1
        if stream.size and stream.silent != presence.is_silent(stream, now):
            stream.silent = not stream.silent
            link = stream.links - 1
            while link >= 0:
                changed_links[link] = changed_nodes[links[link].src] = True
                link = links[link].next - 1
    for row in range(len(nodes)):
        node = nodes[row]
        stale |= node.known and now - node.seen > FORGET_SECONDS
        if node.down != presence.is_down(node, now):
            node.down, flipped = -1, True
    if flipped:
        for row in range(len(links)):
            if links[row].chained and nodes[links[row].dst].down < 0:
                changed_links[row] = changed_nodes[links[row].src] = True
        for row in range(len(nodes)):
            if nodes[row].down < 0:
                nodes[row].down, changed_nodes[row] = presence.is_down(nodes[row], now), True
    return count, stale


@jit()
def describe_links(
    site: Record,
    config: Record,
    links: Records,
    streams: Records,
    counters: Records,
    nodes: Records,
    rows: NDArray[np.int64],
    reports: Records,
    now: float,
) -> None:
    for at in range(len(rows)):
        link, report = links[rows[at]], reports[at]
        stream, jump = streams[link.stream], counters[link.stream]
        report.link = rows[at]
        stopped = presence.is_silent(stream, now)
        verdict.describe(report, link, stream, nodes[link.dst], site, config, now, stopped)
        # The totals cannot wait for the frame that will settle a plausible jump: it may never come.
        frame = stream.frame + jump.likely
        if jump.held and jump.likely > 0:
            report.received += link.held
            report.lost = link.lost + (jump.likely - link.held if link.first else 0)
        elif link.held and jump.likely < 0 and not history.has(link.heard, frame):
            report.received += 1
            report.lost -= 0 < link.first < frame and not history.has(stream.blind, frame)


@jit()
def describe_nodes(
    config: Record,
    links: Records,
    streams: Records,
    nodes: Records,
    rows: NDArray[np.int64],
    own: Records,
    summaries: Records,
    now: float,
) -> None:
    """`own` holds the reports of these nodes' outgoing links, node by node."""
    end = 0
    for at in range(len(rows)):
        node, summary = nodes[rows[at]], summaries[at]
        start = end
        while end < len(own) and own[end].src == rows[at]:
            end += 1
        down = presence.is_down(node, now)
        summary.role = 1 if start == end else 2 if node.senders else 0
        summary.senders, summary.sole_receiver = node.senders, verdict.NONE
        summary.last_heard = summary.delivery = summary.delivery_forecast = np.nan
        summary.time, summary.pace = node.heard_time, node.interval or np.nan
        summary.state = verdict.GOOD if node.hearings >= verdict.WARMING_FRAMES else verdict.WARMING
        summary.cause = verdict.NONE
        if start < end:
            _as_sender(summary, config, links, streams, node, own[start:end], now)
        if down and summary.state != verdict.SILENT:
            summary.state, summary.cause = verdict.DOWN, causes.RECEIVER_DOWN
        judged = summary.state > verdict.WARMING and summary.frames > 0
        failed = summary.state >= verdict.SILENT
        summary.quality = -1.0 if failed else summary.delivery if judged else 1.0


@jit(inline=True)
def _as_sender(
    summary: Record,
    config: Record,
    links: Records,
    streams: Records,
    node: Record,
    own: Records,
    now: float,
) -> None:
    summary.last_heard, summary.pace = node.sent_time, streams[node.stream - 1].pace or np.nan
    if not node.senders or node.seen > node.heard:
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
        warming &= link.frames < verdict.WARMING_FRAMES
        deafened |= report.cause == causes.RECEIVER_DOWN
        if stream.links - 1 == report.link and (not silent or link.stream == node.stream - 1):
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
def _standing(report: Record) -> float:
    return -1.0 if report.state == verdict.SILENT else float(np.fmax(report.prr_counted, 0.0))


@jit(inline=True)
def _has_witness(own: Records, links: Records) -> bool:
    """Whether a receiver that still works would have heard the sender."""
    witness = False
    for at in range(len(own)):
        witness |= links[own[at].link].decent and own[at].cause != causes.RECEIVER_DOWN
    return witness


@jit(inline=True)
def _delivered(stream: Record, links: Records, window: int) -> tuple[int, int]:
    """Of a stream's last closed frames: how many any receiver heard, and how many there are."""
    heard = frames = 0
    for frame in range(stream.closed, max(stream.closed - history.DEPTH, stream.first - 1), -1):
        if frames < window and not history.has(stream.blind, frame):
            row = stream.links - 1
            while row >= 0 and not history.has(links[row].heard, frame):
                row = links[row].next - 1
            heard, frames = heard + (row >= 0), frames + 1
        if frames == window or not stream.first:
            break
    return heard, frames * (stream.first > 0)


@jit(inline=True)
def _look_ahead(summary: Record, own: Records, best: Record, unicast: bool) -> None:
    """Combine the links' forecasts, given how far their losses have coincided so far."""
    past = ahead = others = top = total = count = 0.0
    for at in range(len(own)):
        report = own[at]
        if report.prr_counted >= 0:
            past += np.log(1 - min(report.prr_counted, 0.999))
        if report.prr_forecast >= 0 and report.state != verdict.SILENT:
            ahead += np.log(1 - min(report.prr_forecast, 0.999))
            top, total, count = (
                max(top, report.prr_forecast),
                total + report.prr_forecast,
                count + 1,
            )
        if report.link != best.link and report.state != verdict.SILENT:
            others += np.log(1 - min(_standing(report), 0.999)) if summary.frames else -np.inf
    if count:
        independence = 1.0
        if past < 0 and summary.delivery < 1:
            independence = min(np.log(1 - summary.delivery) / past, 1.0)
        combined = max(1 - np.exp(independence * ahead), top)
        summary.delivery_forecast = verdict.rounded(total / count if unicast else combined)
    if summary.receivers == 1 or (summary.receivers and 1 - np.exp(others) < _standing(best) / 2):
        summary.sole_receiver = best.dst


@jit()
def outgoing(
    nodes: Records, links: Records, rows: NDArray[np.int64], own: NDArray[np.int64]
) -> int:
    """List the links from these nodes, node by node; return how many there are."""
    count = 0
    for at in range(len(rows)):
        link = nodes[rows[at]].links - 1
        while link >= 0:
            own[count] = link
            count, link = count + 1, links[link].sibling - 1
    return count
