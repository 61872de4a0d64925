"""The hot loop: credit each frame to its links, close frames, and step the models.

A stream's newest frame stays *open* while other receivers may still report it. When it closes, it
enters the window of each of the stream's links, as received or as lost.
"""

import numpy as np

from motewatch.links.counting import bitmap, blindness, window
from motewatch.links.counting.packets import FLOOR, RSSI, UNCOUNTED, Sighting, copy_signal
from motewatch.links.forecast import prr as forecasting
from motewatch.links.health import causes, presence, verdict
from motewatch.links.records import CLOSES_AFTER as CLOSES_AFTER
from motewatch.links.records import LinkRecord, Stream, Tables
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records
from motewatch.stream.table import Rows

GAP_WINDOWS = 2
"""Only this many windows of a gap pass frame by frame. The rest would change only the totals."""
RELIABLE_PRR, RELIABLE_FRAMES = 0.5, 3
"""A link that delivers this share of at least this many frames is expected to go on being heard."""


@jit()
def account(tables: Tables, sightings: Records[Sighting], closing: Rows, now: float) -> int:
    """Take sightings, then close the newest frame of some streams at `now`.

    Return how many of both were dealt with: it stops early when `steps` might overflow.
    """
    for at in range(len(sightings)):
        sighting = sightings[at]
        link = tables.links[sighting.link]
        stream = tables.streams[link.stream]
        if not link.listed:
            link.time, link.seq = sighting.time, sighting.seq
            _list(tables, sighting.link)
            tables.nodes[link.dst].seen = sighting.elapsed - tables.site[0].paused
        distance = abs(sighting.frame - stream.closed) if sighting.frame > 0 else 0
        if not _has_room(tables, stream, distance):
            return at
        _take(tables, link, stream, sighting)
    for at in range(len(closing)):
        stream = tables.streams[int(closing[at])]
        if not _has_room(tables, stream, 1):
            return len(sightings) + at
        _close(tables, stream, 0, stream.time, stream.seq, now)
    return len(sightings) + len(closing)


@jit()
def list_links(tables: Tables, rows: Rows) -> None:
    """Put links into the lists of their streams and senders."""
    for row in rows:
        _list(tables, row)


@jit(inline=True)
def _list(tables: Tables, row: int) -> None:
    link = tables.links[row]
    stream, src, dst = tables.streams[link.stream], tables.nodes[link.src], tables.nodes[link.dst]
    link.listed = src.known = dst.known = True
    link.next_of_stream, stream.first_link, stream.size = stream.first_link, row, stream.size + 1
    link.next_of_sender, src.first_link = src.first_link, row
    if src.stream < 0:
        src.stream = link.stream
    dst.receiver.senders += 1
    dst.receiver.reliable_senders += link.reliable


@jit(inline=True)
def _has_room(tables: Tables, stream: Stream, frames: int) -> bool:
    most = stream.size * (min(frames, GAP_WINDOWS * tables.config[0].window) + 2)
    return tables.site[0].steps + most <= len(tables.steps)


@jit(inline=True)
def _take(tables: Tables, link: LinkRecord, stream: Stream, sighting: Sighting) -> None:
    site, frame = tables.site[0], sighting.frame
    new = frame > stream.frame
    missed = blindness.missed(site, stream, sighting) + sighting.unused if new else 0
    now = sighting.elapsed - site.paused
    if frame == UNCOUNTED:
        unheard = not link.counted and _is_another(link, sighting)
    else:
        recent = frame > max(stream.frame - bitmap.DEPTH, 0)
        unheard = new or (recent and not bitmap.has(link.heard, frame))
    if unheard or sighting.fresh:
        presence.heard(tables.nodes[link.dst].receiver, sighting.time, now)
        tables.nodes[link.dst].seen = now
        tables.changed_links[sighting.link] = True
        tables.changed_nodes[link.src] = tables.changed_nodes[link.dst] = True

    lost = frame - stream.frame - 1 - missed if new and stream.frame else 0
    if new and stream.frame:
        # Frames that nobody heard may have had either neighbour's spreading factor.
        stream.floor = max(stream.floor, sighting.signal[FLOOR]) if lost else stream.floor
        _close(tables, stream, lost, sighting.time, sighting.seq, now)
        _skip(tables, stream, frame, missed)
    if new:
        presence.count_frame(stream, lost)
    if new or sighting.fresh:
        presence.spoke(stream, sighting, now, tables.config[0].window)
        _note_sender(tables, link, stream, sighting.time, now)
    if new:
        stream.frame, stream.closed, stream.opened = frame, frame - 1, now
        stream.seq, stream.time = sighting.seq, sighting.time
        stream.first, stream.floor = stream.first or frame, sighting.signal[FLOOR]
    elif sighting.fresh and not stream.frame:
        stream.time, stream.opened = sighting.time, now
    if unheard:
        _credit(tables, link, stream, sighting, now)


@jit(inline=True)
def _is_another(link: LinkRecord, sighting: Sighting) -> bool:
    mark = sighting.seq
    for figure in range(4):
        mark = (mark * 31 + sighting.signal[figure]) % 509
    if sighting.fresh or sighting.time > link.heard_time:
        for word in range(len(link.marks)):
            link.marks[word] = 0
    elif sighting.time < link.heard_time or bitmap.has(link.marks, mark):
        return False
    bitmap.add(link.marks, mark)
    return True


@jit(inline=True)
def _note_sender(tables: Tables, link: LinkRecord, stream: Stream, time: float, now: float) -> None:
    sender = tables.nodes[link.src]
    other = tables.streams[sender.stream]
    if other.seen + other.patience <= stream.seen + stream.patience:
        sender.stream = link.stream
    sender.sent_time, sender.seen = time, now


@jit(inline=True)
def _credit(
    tables: Tables, link: LinkRecord, stream: Stream, sighting: Sighting, now: float
) -> None:
    """Count a frame that this link had not heard before."""
    frame, row, ring = sighting.frame, sighting.link, tables.rings[sighting.link]
    link.received += 1
    link.heard_time = sighting.time
    if frame == UNCOUNTED or frame > stream.closed or not link.first:
        copy_signal(sighting.signal, link.signal)
    if frame == UNCOUNTED:
        window.push(link.window, ring, True, link.signal)
        link.time, link.seq = sighting.time, -1
        link.since_step += 1
        _rate(tables, link, 1.0)
        _step(tables, row, now)
        return

    bitmap.add(link.heard, frame)
    if not link.first:
        _begin(tables, row, stream, frame, now)
    elif frame < link.first:
        for earlier in range(frame + 1, link.first):
            link.lost += not bitmap.has(stream.blind, earlier)
        link.first = frame
    elif frame <= stream.closed and not bitmap.has(stream.blind, frame):
        # It had been counted as lost.
        link.lost -= 1
        age, frames = stream.closed - frame, link.window
        link.lost_in_a_row = min(link.lost_in_a_row, age)
        if age < min(frames.frames, len(ring)) and frame > stream.last_blind:
            window.fill(frames, ring, (frames.slot - 1 - age) % len(ring), sighting.signal)
            forecasting.amend(link.forecast, frames.frames, age, len(ring))


@jit(inline=True)
def _begin(tables: Tables, row: int, stream: Stream, frame: int, now: float) -> None:
    """Start counting at a link's first frame, which may have closed already."""
    link = tables.links[row]
    link.first = frame
    if not link.counted:
        link.counted = True
        window.clear(link.window)
    last = min(stream.closed, frame + GAP_WINDOWS * tables.config[0].window)
    link.lost += stream.closed - last
    for closed in range(frame, last + 1):
        if closed == frame or not bitmap.has(stream.blind, closed):
            _pass(tables, row, stream, closed == frame, now)


@jit(inline=True)
def _close(tables: Tables, stream: Stream, lost: int, time: float, seq: int, now: float) -> None:
    """Close a stream's newest frame, and the `lost` ones between it and the next one heard."""
    first = max(lost - GAP_WINDOWS * tables.config[0].window, 0) + 1
    row = stream.first_link
    while row >= 0:
        link = tables.links[row]
        if link.first:
            if stream.closed < stream.frame:
                link.time, link.seq = stream.time, stream.seq
                _pass(tables, row, stream, bitmap.has(link.heard, stream.frame), now)
            link.lost += first - 1
            for skipped in range(first, lost + 1):
                link.time = stream.time + (time - stream.time) * skipped / (lost + 1)
                wrapped = seq - (lost + 1 - skipped)
                link.seq = wrapped if 0 <= wrapped < stream.seq else stream.seq + skipped
                _pass(tables, row, stream, False, now)
            tables.changed_links[row] = tables.changed_nodes[link.src] = True
        row = link.next_of_stream
    stream.closed = stream.frame


@jit(inline=True)
def _skip(tables: Tables, stream: Stream, frame: int, missed: int) -> None:
    """Move the bitmaps on to `frame`. The last `missed` frames before it are not loss."""
    if frame >> 6 != stream.frame >> 6:
        bitmap.make_room(stream.blind, stream.frame, frame)
        row = stream.first_link
        while row >= 0:
            bitmap.make_room(tables.links[row].heard, stream.frame, frame)
            row = tables.links[row].next_of_stream
    for blind in range(frame - min(missed, bitmap.DEPTH), frame):
        bitmap.add(stream.blind, blind)
        stream.last_blind = blind


@jit(inline=True)
def _pass(tables: Tables, row: int, stream: Stream, heard: bool, now: float) -> None:
    """Pass one closed frame through a link's window."""
    link, config = tables.links[row], tables.config[0]
    frames, size = link.window, config.window
    window.push(frames, tables.rings[row], heard, link.signal)
    prr = window.prr(frames, size)
    level = causes.heard(link.losses, frames, link.signal) if heard else np.nan
    forecasting.observe(link.forecast, frames.frames, heard, level, size)
    forecasting.review(link.forecast, tables.site[0].model, frames.frames, prr, size)
    link.since_step += 1
    if heard:
        link.lost_in_a_row, link.heard_since_step, link.usual = 0, True, prr
        _rate(tables, link, prr)
    else:
        link.lost += 1
        link.lost_in_a_row += 1
        causes.lost(link.losses, frames, stream.floor, size)
        receiver = tables.nodes[link.dst].receiver
        if link.reliable and receiver.heard <= stream.opened:
            receiver.missed += link.usual
        if presence.was_down(receiver, stream, now):
            causes.lost_in_outage(link.losses, frames, link.lost_in_a_row, size)
    # The paper's receiver waits for a packet before it moves its window.
    if (link.since_step >= config.step and (heard or not config.paper)) or frames.frames == 1:
        _step(tables, row, now)


@jit(inline=True)
def _rate(tables: Tables, link: LinkRecord, prr: float) -> None:
    reliable = prr >= RELIABLE_PRR and link.window.frames >= RELIABLE_FRAMES
    tables.nodes[link.dst].receiver.reliable_senders += int(reliable) - int(link.reliable)
    link.reliable = reliable


@jit(inline=True)
def _step(tables: Tables, row: int, now: float) -> None:
    """Forecast, and leave the window's signal and PRR for the estimator."""
    link, site, config = tables.links[row], tables.site[0], tables.config[0]
    frames = link.window
    prr = window.prr(frames, config.window) if link.counted else np.nan
    if link.counted:
        forecasting.predict(link.forecast, site.model, frames.frames, config.window)
        if link.heard_since_step and 2 * frames.frames >= config.window:
            causes.learn(site.levels, frames, link.losses.figure, prr)
    if link.since_step < config.step:
        return
    step = tables.steps[site.steps]
    enough = frames.frames >= (config.window if config.paper else verdict.WARMING_FRAMES)
    step.link, step.prr = row, prr if link.heard_since_step and enough else np.nan
    step.has_signal = link.counted and window.received(frames) > 0
    for figure in range(FLOOR):
        level = window.mean(frames, figure) if config.paper else window.level(frames, figure)
        step.signal[figure] = np.nan if config.paper and figure == RSSI else level
    if len(tables.reports):
        verdict.describe(tables, link, tables.reports[site.steps], now, False)
    site.steps += 1
    link.since_step, link.heard_since_step = 0, False
