"""The hot loop: credit each frame to its link, its sender and its receiver."""

from motewatch.links.accounting import closing, rollups, summing
from motewatch.links.conditions import airtime, flags, outages, patrol, reception
from motewatch.links.counting import bitmap, blindness, calendar, counter, window
from motewatch.links.counting.jumps import Counter
from motewatch.links.counting.packets import (
    FLOOR,
    NEIGHBOUR,
    UNCOUNTED,
    Sighting,
    copy_signal,
)
from motewatch.links.forecast import prr as forecasting
from motewatch.links.health import delivery, presence, timeline, verdict
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.nodes import NodeRecord
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records
from motewatch.stream.table import Rows

NEW, TIMED, PATROLLED = range(3)
"""The stages of a sighting."""
ASSESSED_EVERY = 32
"""A sender's delivery is assessed once in each period of the rollups, or after this many frames."""


@jit()
def account(tables: Tables, sightings: Records[Sighting]) -> int:
    """Take sightings; return how many. It stops when a buffer is full or there is news to tell."""
    site, watching = tables.site[0], tables.config[0].watching
    for at in range(len(sightings)):
        sighting = sightings[at]
        link = tables.links[sighting.link]
        stream = tables.streams[link.stream]
        if sighting.stage == NEW:
            sighting.stage = TIMED
            if sighting.frame > stream.frame:
                sighting.missed = blindness.missed(site, stream, sighting)
            if sighting.fresh:
                sighting.ahead = timeline.advance(tables, link.src, sighting.time)
        if sighting.stage == TIMED and sighting.fresh and watching:
            if closing.is_due(tables) and not closing.close_due(tables, site.timeline.now):
                return at
            sighting.stage = PATROLLED
            patrol.when_due(tables)
        if not link.listed:
            link.time, link.seq = sighting.time, max(sighting.seq, -1)
            _list(tables, sighting.link)
        distance = abs(sighting.frame - stream.closed) if sighting.frame > 0 and stream.frame else 0
        if (site.has_news and watching) or not closing.has_room(tables, stream, distance):
            return at
        _take(tables, link, stream, sighting)
        if site.has_news and watching:
            return at + 1
    return len(sightings)


@jit()
def join(tables: Tables, counters: Records[Counter], row: int, time: float) -> None:
    """Take a node's joining its network."""
    counter.join(tables, counters, row, time)
    airtime.joined(tables, row, time)
    node, line = tables.nodes[row], tables.site[0].timeline
    if flags.holds(node, flags.REJOINING) and node.stream >= 0:
        # A device that does nothing but join is in a loop, and not silent.
        tables.streams[node.stream].seen = line.now
    if tables.config[0].watching:
        rollups.sums_at(tables.node_sums, row, time).joins += 1


@jit(inline=True)
def meet(tables: Tables, node: NodeRecord) -> None:
    if not node.known:
        node.known = True
        node.first_age = node.last_age = tables.site[0].timeline.age


@jit()
def list_links(tables: Tables, rows: Rows) -> None:
    """Put links into the lists of their streams and senders."""
    for row in rows:
        _list(tables, row)


@jit(inline=True)
def _list(tables: Tables, row: int) -> None:
    link = tables.links[row]
    stream, src, dst = tables.streams[link.stream], tables.nodes[link.src], tables.nodes[link.dst]
    link.listed = dst.resident = True
    meet(tables, src)
    meet(tables, dst)
    link.next_of_stream, stream.first_link, stream.size = stream.first_link, row, stream.size + 1
    link.next_of_sender, src.first_link = src.first_link, row
    if src.stream < 0:
        src.stream = link.stream
    dst.receiver.senders += 1
    dst.receiver.reliable_senders += link.reliable
    dst.receiver.weaker_links += link.weaker
    dst.receiver.jammed_links += link.jammed
    src.swinging_links += link.swings


@jit(inline=True)
def _take(tables: Tables, link: LinkRecord, stream: Stream, sighting: Sighting) -> None:
    frame, now = sighting.frame, tables.site[0].timeline.now
    if frame == NEIGHBOUR:
        _take_neighbour(tables, link, sighting)
        return
    if frame == UNCOUNTED:
        opens, unheard = sighting.fresh and not stream.frame, not link.counted
    else:
        opens, recent = frame > stream.frame, frame > max(stream.frame - bitmap.DEPTH, 0)
        unheard = opens or (recent and not bitmap.has(link.heard, frame))
    if opens:
        _open(tables, link, stream, sighting, now)
    elif sighting.fresh:
        _note_sender(tables, link, stream, sighting, now)
    if unheard or sighting.fresh:
        _note_receiver(tables, link, sighting, now)
    if not unheard:
        return
    sent = summing.sent(link, stream)
    _credit(tables, link, stream, sighting, now)
    if tables.config[0].watching:
        summing.add_reception(tables, link, stream, sighting, summing.sent(link, stream) - sent)
        if frame == stream.frame:
            airtime.heard_again(tables.nodes[link.src].conduct, sighting)
            reception.follow_signal(tables, link, sighting)


@jit(inline=True)
def _take_neighbour(tables: Tables, link: LinkRecord, sighting: Sighting) -> None:
    """A neighbour table gives a link's signal, but shows no frame and no sign of life."""
    if not link.counted:
        window.push(link.window, tables.rings[sighting.link], True, sighting.signal)
        link.time = max(link.time, sighting.time)
    for end in link.src, link.dst:
        node = tables.nodes[end]
        node.described_time, node.resident = max(node.described_time, sighting.time), True
        tables.changed_nodes[end] = True
    tables.changed_links[sighting.link] = True


@jit(inline=True)
def _note_receiver(tables: Tables, link: LinkRecord, sighting: Sighting, now: float) -> None:
    presence.heard(tables.nodes[link.dst].receiver, sighting.time, now)
    flags.put(tables, link.dst, flags.DOWN, False, sighting.time)
    _note_alive(tables, link.dst, sighting.time)
    tables.changed_links[sighting.link] = tables.changed_nodes[link.src] = True


@jit(inline=True)
def _note_sender(
    tables: Tables, link: LinkRecord, stream: Stream, sighting: Sighting, now: float
) -> None:
    node = tables.nodes[link.src]
    size = tables.config[0].window
    presence.spoke(stream, sighting, now + sighting.ahead, node.conduct.usual_pace, size)
    other = tables.streams[node.stream]
    if other.seen + other.patience <= stream.seen + stream.patience or other.frames == 0:
        node.stream = link.stream
    node.sent_time = sighting.time
    node.resident |= sighting.seq >= 0 or link.last_hop
    flags.put(tables, link.src, flags.SILENT, False, sighting.time)
    _note_alive(tables, link.src, sighting.time)


@jit(inline=True)
def _note_alive(tables: Tables, row: int, time: float) -> None:
    node = tables.nodes[row]
    node.last_age, tables.changed_nodes[row] = tables.site[0].timeline.age, True
    if not time - node.first_time < calendar.ERA:
        node.first_time = time


@jit(inline=True)
def _open(tables: Tables, link: LinkRecord, stream: Stream, sighting: Sighting, now: float) -> None:
    """Take a stream's next frame, after closing the one before and those lost in between."""
    frame, time, line = sighting.frame, sighting.time, tables.site[0].timeline
    # If its clock was set meanwhile, the time between the two frames is unknown.
    span = time - stream.time if stream.frames and 0 < time - stream.time < calendar.ERA else 0.0
    skipped = frame - stream.frame - 1 - sighting.unused if stream.frame else 0
    lost = skipped - sighting.missed
    interrupted = line.unsure or stream.site_changes != line.changes
    if tables.config[0].watching:
        _assess(tables, link.src, time, now)
        summing.add_frame(tables, link.src, stream, sighting, span, lost)
    if stream.frame:
        excused = lost > 0 and outages.explains_gap(tables, stream, span, now)
        # Frames that nobody heard may have had either neighbour's spreading factor.
        stream.floor = max(stream.floor, sighting.signal[FLOOR]) if lost else stream.floor
        if lost or stream.closed < stream.frame:
            closing.close(tables, stream, lost, span, sighting.seq, now)
        _skip(tables, stream, sighting, lost * excused)

    # A gap shows the sender's habit unless it holds a restart or an outage of the whole site.
    gap = 0.0 if sighting.unused or interrupted else span / (skipped + 1)
    presence.learn_habit(stream.habit, gap, stream.patience)
    presence.count_frame(stream, lost * (not interrupted))
    _note_sender(tables, link, stream, sighting, now)
    stream.time, stream.opened, stream.hearers, stream.site_changes = time, now, 0, line.changes
    if frame > 0:
        tables.nodes[link.src].lost += lost
        stream.frame, stream.closed, stream.seq = frame, frame - 1, sighting.seq
        stream.first, stream.floor = stream.first or frame, sighting.signal[FLOOR]
        closing.enqueue(tables, link.stream)
        airtime.sent(tables, link.src, sighting, gap)


@jit(inline=True)
def _assess(tables: Tables, row: int, time: float, now: float) -> None:
    """Assess a sender's delivery up to its previous frame, if that is due."""
    node, result = tables.nodes[row], tables.site[0].delivery
    node.unassessed += 1
    new_period = rollups.period_of(time) > rollups.period_of(node.sent_time)
    if node.unassessed >= (tables.config[0].step if new_period else ASSESSED_EVERY):
        delivery.assess(tables, node, result, now, True)
        outages.judge_delivery(tables, row, result, time)
        node.unassessed = 0
        if result.frames:
            sums = rollups.sums_at(tables.node_sums, row, node.sent_time)
            sums.delivery = verdict.rounded(result.heard / result.frames)
            sums.delivery_forecast = verdict.rounded(result.forecast)


@jit(inline=True)
def _skip(tables: Tables, stream: Stream, sighting: Sighting, excused: int) -> None:
    """Move the bitmaps on to a new frame, and mark those before it that are not plain loss."""
    frame = sighting.frame
    if frame >> 6 != stream.frame >> 6:
        bitmap.make_room(stream.blind, stream.frame, frame)
        bitmap.make_room(stream.excused, stream.frame, frame)
        row = stream.first_link
        while row >= 0:
            bitmap.make_room(tables.links[row].heard, stream.frame, frame)
            row = tables.links[row].next_of_stream
    first_blind, oldest = frame - sighting.missed - sighting.unused, frame - bitmap.DEPTH
    for lost in range(max(first_blind - excused, oldest), first_blind):
        bitmap.add(stream.excused, lost)
    for blind in range(max(first_blind, oldest), frame):
        bitmap.add(stream.blind, blind)
        stream.first_missed, stream.last_blind = frame - sighting.missed, blind


@jit(inline=True)
def _credit(
    tables: Tables, link: LinkRecord, stream: Stream, sighting: Sighting, now: float
) -> None:
    """Count a frame that this link had not heard before."""
    frame, row, ring = sighting.frame, sighting.link, tables.rings[sighting.link]
    link.received += 1
    if frame == UNCOUNTED or frame > stream.closed or not link.first:
        copy_signal(sighting.signal, link.signal)
    if frame == UNCOUNTED:
        window.push(link.window, ring, True, link.signal)
        link.time, link.seq = sighting.time, -1
        link.since_step += 1
        closing.rate(tables, link, 1.0)
        closing.step(tables, row, now)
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
    last = min(stream.closed, frame + closing.GAP_WINDOWS * tables.config[0].window)
    link.lost += stream.closed - last
    for closed in range(frame, last + 1):
        if closed == frame or not bitmap.has(stream.blind, closed):
            closing.pass_frame(tables, row, stream, closed == frame, now)
