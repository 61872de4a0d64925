"""From counters to frame numbers, which neither wrap nor restart."""

import numpy as np

from motewatch.links.counting import bitmap, calendar, held, jumps, pace
from motewatch.links.counting.jumps import FIRST_FRAME, FORWARD, JUMP, OLD, RESTART, SAME, SPARE
from motewatch.links.counting.packets import NEIGHBOUR, Packet, Sighting, copy_signal, read_signal
from motewatch.links.records.counters import Counter
from motewatch.links.records.links import CLOSES_AFTER, LinkRecord
from motewatch.links.records.site import SiteRecord
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records

LEAP = 1000
"""A time this many periods further on than its counter suggests comes from a wrong clock."""
REPEATS = 3
"""This many old counters in a row, coming at the sender's own pace, are no duplicates."""


@jit()
def number(tables: Tables, packets: Records[Packet], sightings: Records[Sighting]) -> int:
    """Write a sighting for each packet and for each held one that it releases; return how many."""
    site, links, streams = tables.site[0], tables.links, tables.streams
    count, aways = 0, site.blindness.aways
    for at in range(len(packets)):
        packet = packets[at]
        link, counter = links[packet.link], streams[packet.stream].counter
        packet.time = calendar.believed(site.calendar, packet.time, _fits_its_time(counter, packet))
        frame, verdict = packet.seq, SAME
        while packet.seq >= 0:
            verdict, frame = jumps.judge(counter, packet, link.newest, aways)
            if not _settles_the_held_jump(counter, packet, verdict):
                break
            confirmed = verdict != RESTART and held.confirms(counter, packet)
            count += _release(tables, counter, packet, confirmed, sightings[count:])
        if verdict == OLD and frame <= link.newest and _repeats_live(counter, site, packet):
            verdict = RESTART
        moved = verdict in (FORWARD, RESTART)
        if moved:
            step = frame - counter.run.frame if verdict == FORWARD else 0
            frame = _advance(counter, step, packet.seq, packet.time, aways)
            counter.session = packet.session or counter.session
            site.counted_time += counter.pace.period / len(streams)
        sighting, fresh = sightings[count], moved or _shows_life(counter, link, packet)
        count += 1
        _write(sighting, counter, packet.link, frame, packet.seq, packet.time)
        link.newest = max(link.newest, frame)
        sighting.fresh, sighting.airtime = fresh, packet.airtime
        read_signal(packet, sighting.signal)
        if verdict == JUMP and not link.holds:
            _hold(counter, site, link, sighting)
    return count


@jit(inline=True)
def _fits_its_time(counter: Counter, packet: Packet) -> bool:
    """Whether the counter has moved on by as much as the time has."""
    due = (packet.seq - counter.run.seq) * counter.pace.period
    return abs(packet.time - counter.run.time - due) < jumps.TOLERANCE * due


@jit(inline=True)
def _settles_the_held_jump(counter: Counter, packet: Packet, verdict: int) -> bool:
    is_next_frame = packet.seq != counter.held_seq if verdict == JUMP else verdict >= FORWARD
    return counter.holder >= 0 and is_next_frame


@jit(inline=True)
def _hold(counter: Counter, site: SiteRecord, link: LinkRecord, sighting: Sighting) -> None:
    if counter.holder < 0:
        counter.held_seq, counter.held_time = sighting.seq, sighting.time
        counter.likely_step = held.likely_step(counter)
    link.holds, link.next_holder, counter.holder = True, counter.holder, sighting.link
    copy_signal(sighting.signal, link.held_signal)
    link.held_airtime = sighting.airtime
    site.holders += 1


@jit(inline=True)
def _release(
    tables: Tables, counter: Counter, packet: Packet, confirmed: bool, sightings: Records[Sighting]
) -> int:
    """Write a sighting of the held jump for each link that heard it; return how many."""
    site = tables.site[0]
    seq, time, step = counter.held_seq, counter.held_time, held.confirmed_step(counter)
    if confirmed:
        if held.began_corrupt(counter, step, packet):
            # The corrupt frame has been counted already, so this one takes over its number.
            counter.refused_seq, counter.refused_time = counter.run.seq, counter.run.time
            counter.run.frame = step = 0
        frame = _advance(counter, step, seq, time, site.blindness.aways)
    else:
        frame = held.contradicted_frame(counter)
        counter.refused_seq, counter.refused_time = seq, time
    count = 0
    while counter.holder >= 0:
        link = tables.links[counter.holder]
        _write(sightings[count], counter, counter.holder, frame, seq, time)
        link.newest = max(link.newest, frame)
        copy_signal(link.held_signal, sightings[count].signal)
        sightings[count].airtime = link.held_airtime
        link.holds, counter.holder = False, link.next_holder
        count += 1
    site.holders -= count
    return count


@jit(inline=True)
def _advance(counter: Counter, step: int, seq: int, time: float, aways: int) -> int:
    """Move on by `step` frames, or restart if that is 0; return the frame's number."""
    run, former = counter.run, counter.former
    counter.unused = 2 * SPARE if run.frame and not step else 0
    frame = run.frame + (step or counter.unused + 1) if run.frame else FIRST_FRAME
    if run.frame == 0:
        counter.first_time = run.start = time
        former.time, counter.lowest, counter.opening = -np.inf, 1, seq
    elif not step or seq < run.seq:
        former.frame, former.seq = run.frame, run.seq
        former.time, former.start = min(run.time, time), run.start
        run.start, counter.lowest, counter.opening = time, frame - (seq if step else SPARE), seq
    due = (step or 1) * counter.pace.period
    leapt = 0 < LEAP * max(due, counter.pace.resolution) < time - run.time
    counter.trusted_time = run.time + due if leapt else time
    if step and time > run.time:
        pace.learn(counter.pace, time - run.time, step, run.frame - counter.first_at_time)
    if not step:
        counter.joined = -np.inf
    if not step or time != run.time:
        counter.first_at_time = frame
    bitmap.make_room(counter.taken, run.frame, frame)
    bitmap.add(counter.taken, frame)
    run.frame, run.seq, run.time, counter.aways = frame, seq, time, aways
    # A start that lies in the future came from a wrong clock, and would hide all frames until then.
    if time < former.time or former.time < time < run.start:
        run.start, former.time = time, min(former.time, time)
    counter.spoke, counter.repeats = time, 0
    return frame


@jit(inline=True)
def _repeats_live(counter: Counter, site: SiteRecord, packet: Packet) -> bool:
    """Whether a sender has restarted together with its clock, as one that gives its uptime does.

    Its frames then look like duplicates, except that they come as slowly as they were first sent.
    """
    if not counter.repeats or packet.seq < counter.last_repeat:
        counter.repeats, counter.repeats_began = 1, site.counted_time
        counter.first_repeat = counter.last_repeat = packet.seq
    counter.repeats += packet.seq > counter.last_repeat
    counter.last_repeat = packet.seq
    if counter.repeats < REPEATS or counter.pace.period < jumps.TRUSTED_PACE:
        return False
    due = pace.frames_in(counter.pace, site.counted_time - counter.repeats_began)
    return packet.seq - counter.first_repeat <= jumps.AMPLE * due


@jit(inline=True)
def _shows_life(counter: Counter, link: LinkRecord, packet: Packet) -> bool:
    """Whether a packet that moved no counter still shows that its sender has spoken again."""
    since = packet.time - counter.spoke
    if packet.seq == NEIGHBOUR:
        return False
    if packet.seq >= 0 or counter.run.frame:
        spoke = since > counter.pace.resolution / 2
    else:
        # With no counter, it is a copy of the last frame only if another receiver reported that.
        spoke = since >= CLOSES_AFTER or link.newest_uncounted == counter.uncounted
        counter.uncounted += spoke
        link.newest_uncounted = counter.uncounted
        if spoke and since > 0:
            pace.learn(counter.pace, since, 1, 0)
    if spoke:
        counter.spoke = packet.time
    return spoke


@jit(inline=True)
def _write(
    sighting: Sighting, counter: Counter, row: int, frame: int, seq: int, time: float
) -> None:
    sighting.link, sighting.frame, sighting.seq, sighting.time = row, frame, seq, time
    sighting.pace, sighting.steady = counter.pace.period, pace.is_surely_steady(counter.pace)
    sighting.unused, sighting.fresh = counter.unused, False
    sighting.stage, sighting.missed, sighting.ahead, sighting.blind_for = 0, 0, 0.0, 0.0
