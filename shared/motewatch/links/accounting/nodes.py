"""What frames show of the nodes at their ends: that they exist, are alive, or have joined."""

from motewatch.links.accounting import rollups
from motewatch.links.conditions import airtime, flags
from motewatch.links.counting import calendar
from motewatch.links.counting.packets import Sighting
from motewatch.links.health import presence
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.nodes import NodeRecord
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit
from motewatch.stream.table import Rows


@jit()
def join(tables: Tables, row: int, time: float) -> None:
    """A node has joined its network, so its first frame from then on restarts its counter."""
    link = tables.nodes[row].first_link
    while link >= 0:
        counter = tables.streams[tables.links[link].stream].counter
        if time > counter.run.time:
            counter.joined = time
        link = tables.links[link].next_of_sender
    airtime.joined(tables, row, time)
    node, line = tables.nodes[row], tables.site[0].timeline
    if flags.holds(node, flags.REJOINING) and node.stream >= 0:
        # A device that does nothing but join is in a loop, and not silent.
        tables.streams[node.stream].seen = line.now
    if tables.config[0].watching:
        rollups.sums_at(tables.node_sums, row, time).joins += 1


@jit()
def list_links(tables: Tables, rows: Rows) -> None:
    """Put links into the lists of their streams and senders."""
    for row in rows:
        list_link(tables, row)


@jit(inline=True)
def list_link(tables: Tables, row: int) -> None:
    link = tables.links[row]
    stream, src, dst = tables.streams[link.stream], tables.nodes[link.src], tables.nodes[link.dst]
    link.listed = dst.resident = True
    _meet(tables, src)
    _meet(tables, dst)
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
def _meet(tables: Tables, node: NodeRecord) -> None:
    if not node.known:
        node.known = True
        node.first_age = node.last_age = tables.site[0].timeline.age


@jit(inline=True)
def note_receiver(tables: Tables, link: LinkRecord, sighting: Sighting, now: float) -> None:
    presence.heard(tables.nodes[link.dst].receiver, sighting.time, now)
    flags.put(tables, link.dst, flags.DOWN, False, sighting.time)
    _note_alive(tables, link.dst, sighting.time)
    tables.changed_links[sighting.link] = tables.changed_nodes[link.src] = True


@jit(inline=True)
def note_sender(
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
