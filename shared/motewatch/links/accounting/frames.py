"""The hot loop: credit each frame to its link, its sender and its receiver."""

from motewatch.links.accounting import closing, nodes, opening, summing
from motewatch.links.conditions import airtime, patrol, reception
from motewatch.links.counting import bitmap, blindness, window
from motewatch.links.counting.packets import NEIGHBOUR, UNCOUNTED, Sighting, copy_signal
from motewatch.links.forecast import prr as forecasting
from motewatch.links.health import timeline
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records

NEW, TIMED, PATROLLED = range(3)
"""The stages of a sighting. Each is done once, though `account` may stop and take it up again."""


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
            nodes.list_link(tables, sighting.link)
        distance = abs(sighting.frame - stream.closed) if sighting.frame > 0 and stream.frame else 0
        if (site.has_news and watching) or not closing.has_room(tables, stream, distance):
            return at
        _take(tables, link, stream, sighting)
        if site.has_news and watching:
            return at + 1
    return len(sightings)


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
        opening.open_frame(tables, link, stream, sighting, now)
    elif sighting.fresh:
        nodes.note_sender(tables, link, stream, sighting, now)
    if unheard or sighting.fresh:
        nodes.note_receiver(tables, link, sighting, now)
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
