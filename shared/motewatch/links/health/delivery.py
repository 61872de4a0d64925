"""A sender as a whole: what any receiver hears of it, what it will, and on whom it depends."""

import numpy as np

from motewatch.links.conditions import flags
from motewatch.links.counting import bitmap, window
from motewatch.links.health import causes, presence, verdict
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.nodes import Delivery, NodeRecord
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit

TARGET = 0.95
"""A sender depends on a receiver if it would fall below this without it."""
BEST_PRR = 0.999
"""No link is taken to be better, so that its share of losses has a logarithm."""


@jit()
def assess(tables: Tables, node: NodeRecord, result: Delivery, now: float, keep: bool) -> None:
    """Fill in `result`. With `keep`, also note in each link whether the sender depends on it."""
    result.frames = result.heard = result.excused = result.receivers = 0
    result.stopped = result.warming = True
    result.cause, result.best = verdict.NONE, node.first_link
    size, best, deafened, witnessed = tables.config[0].window, -np.inf, False, False
    # Each of these sums the logarithms of the links' shares of losses.
    past = ahead = working = 0.0
    top = total = count = links = 0.0
    row = node.first_link
    while row >= 0:
        link = tables.links[row]
        stream = tables.streams[link.stream]
        stopped = presence.is_silent(stream, now) or (stream.shown_silent and not keep)
        state, cause = verdict.judge(tables, link, now, stopped)
        judged = link.counted and link.window.frames > 0
        prr = window.prr(link.window, size) if judged else 0.0
        standing = -1.0 if state == verdict.SILENT else prr
        if standing > best:
            best, result.best, result.cause = standing, row, cause
        links += 1
        result.stopped &= stopped
        result.warming &= link.window.frames < verdict.WARMING_FRAMES
        deafened |= cause == causes.RECEIVER_DOWN
        witnessed |= link.reliable and cause != causes.RECEIVER_DOWN
        past += _log_loss(prr)
        if state != verdict.SILENT:
            result.receivers += 1
            working += _log_loss(prr)
            if judged:
                ahead += _log_loss(link.forecast.prr)
                top = max(top, link.forecast.prr)
                total += link.forecast.prr
                count += 1
        if stream.first_link == row and (not stopped or link.stream == node.stream):
            _count(tables, stream, result, now, keep)
        row = link.next_of_sender

    if result.stopped:
        is_to_blame = witnessed or not deafened or flags.holds(node, flags.SILENT)
        result.cause = causes.SENDER_DOWN if is_to_blame else causes.RECEIVER_DOWN
    elif deafened:
        result.cause = causes.RECEIVER_DOWN
    result.forecast = np.nan
    if count and tables.streams[tables.links[result.best].stream].size < links:
        # Each frame goes to one destination, so the links do not back each other up.
        result.forecast = total / count
    elif count:
        result.forecast = max(_combined(ahead, past, result.heard / result.frames), top)
    others = 1 - np.exp(working - _log_loss(best))
    result.hangs_on_best = result.receivers == 1 or (result.receivers > 1 and others < best / 2)


@jit(inline=True)
def _log_loss(prr: float) -> float:
    return float(np.log(1 - min(prr, BEST_PRR)))


@jit(inline=True)
def _combined(ahead: float, past: float, delivery: float) -> float:
    """The links' forecasts together, if their losses coincide as much as they have so far."""
    independence = min(np.log(1 - delivery) / past, 1.0) if past < 0 and delivery < 1 else 1.0
    return float(1 - np.exp(independence * ahead))


@jit(inline=True)
def _count(tables: Tables, stream: Stream, result: Delivery, now: float, keep: bool) -> None:
    """Add the stream's last closed frames to `result`."""
    oldest, frames, heard = _oldest(stream, tables.config[0].window), 0, 0
    for word in range(oldest >> 6, (stream.closed >> 6) + 1 if stream.first else 0):
        at = word & (bitmap.WORDS - 1)
        sent = bitmap.between(word, oldest, stream.closed) & ~stream.blind[at]
        once, twice, row = 0, 0, stream.first_link
        while row >= 0:
            twice |= once & tables.links[row].heard[at]
            once |= tables.links[row].heard[at]
            row = tables.links[row].next_of_stream
        frames, heard = frames + bitmap.count(sent), heard + bitmap.count(sent & once)
        result.excused += bitmap.count(sent & ~once & stream.excused[at])
        row = stream.first_link if keep and sent & once & ~twice else -1
        while row >= 0:
            tables.links[row].alone += bitmap.count(sent & ~twice & tables.links[row].heard[at])
            row = tables.links[row].next_of_stream
    result.frames, result.heard = result.frames + frames, result.heard + heard
    row = stream.first_link if keep else -1
    while row >= 0:
        _note_dependence(tables, row, frames, heard, now)
        row = tables.links[row].next_of_stream


@jit(inline=True)
def _note_dependence(tables: Tables, row: int, frames: int, heard: int, now: float) -> None:
    link: LinkRecord = tables.links[row]
    alone, link.alone = link.alone, 0
    if link.counted:
        # One that is below the target anyway depends on those that bring it a like share.
        matters = heard >= TARGET * frames or alone >= (1 - TARGET) * frames
        depends = matters and heard - alone < TARGET * frames
    else:
        depends = link.received > 0 and link.reliable and tables.streams[link.stream].hearers == 1
        depends &= tables.streams[link.stream].hearer == row
    # A receiver's failure empties the window, and who depends on it matters most just then.
    dst = tables.nodes[link.dst]
    failed = presence.is_down(dst.receiver, now) or flags.holds(dst, flags.WEAKENED)
    if depends != link.depends and not failed:
        link.depends, tables.changed_nodes[link.dst] = depends, True


@jit(inline=True)
def _oldest(stream: Stream, size: int) -> int:
    """The first frame of the window, which leaves out those that we were blind to."""
    earliest, oldest = max(stream.closed - bitmap.DEPTH + 1, stream.first), stream.closed - size + 1
    if stream.last_blind >= oldest:
        oldest, frames = stream.closed + 1, 0
        while frames < size and oldest > earliest:
            oldest -= 1
            frames += not bitmap.has(stream.blind, oldest)
    return max(oldest, earliest)
