"""Opening a stream's next frame, which settles what became of those before it."""

from motewatch.links.accounting import closing, nodes, rollups, summing
from motewatch.links.conditions import airtime, outages
from motewatch.links.counting import bitmap, calendar
from motewatch.links.counting.packets import FLOOR, Sighting
from motewatch.links.health import delivery, presence, verdict
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit

ASSESSED_EVERY = 32
"""A sender's delivery is assessed once in each period of the rollups, or after this many frames."""


@jit(inline=True)
def open_frame(
    tables: Tables, link: LinkRecord, stream: Stream, sighting: Sighting, now: float
) -> None:
    """Take a stream's next frame, after closing the one before and those lost in between."""
    frame, time, line = sighting.frame, sighting.time, tables.site[0].timeline
    # If its clock was set meanwhile, the time between the two frames is unknown.
    span = time - stream.time if stream.frames and 0 < time - stream.time < calendar.ERA else 0.0
    skipped = frame - stream.frame - 1 - sighting.unused if stream.frame else 0
    lost = skipped - sighting.missed
    interrupted = line.unsure or stream.site_changes != line.changes
    unattended = lost > 0 and outages.was_unattended(tables, stream, now)
    if tables.config[0].watching:
        _assess(tables, link.src, time, now)
        summing.add_frame(tables, link.src, stream, sighting, span, lost)
    if stream.frame:
        excused = unattended or (lost > 0 and outages.explains_gap(tables, stream, span))
        # Frames that nobody heard may have had either neighbour's spreading factor.
        stream.floor = max(stream.floor, sighting.signal[FLOOR]) if lost else stream.floor
        if lost or stream.closed < stream.frame:
            closing.close(tables, stream, lost, span, sighting.seq, now)
        _skip(tables, stream, sighting, lost * excused)

    # A gap shows the sender's habit unless it holds a restart or an outage of the whole site.
    gap = 0.0 if sighting.unused or interrupted else span / (skipped + 1)
    presence.learn_habit(stream.habit, gap, stream.patience)
    presence.count_frame(stream, lost * (not unattended))
    nodes.note_sender(tables, link, stream, sighting, now)
    stream.time, stream.opened, stream.hearers, stream.site_changes = time, now, 0, line.changes
    if frame > 0:
        tables.nodes[link.src].lost += lost
        stream.frame, stream.closed, stream.seq = frame, frame - 1, sighting.seq
        stream.first, stream.floor = stream.first or frame, sighting.signal[FLOOR]
        closing.enqueue(tables, link.stream)
        airtime.sent(tables, link.src, sighting, gap, span)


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
    if bitmap.word_of(frame) != bitmap.word_of(stream.frame):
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
