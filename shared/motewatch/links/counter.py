"""From counters to frame numbers, which neither wrap nor restart."""

import numpy as np

from motewatch.links import history, jumps, pace
from motewatch.links.jumps import FIRST_FRAME, FORWARD, JUMP, RESTART, SAME, SPARE
from motewatch.links.records import ABSENT, FLOOR, UNCOUNTED
from motewatch.stream.compiling import Record, Records, jit

BLANK = dict.fromkeys(("refused_time", "joined", "latest", "earlier"), -np.inf)
"""A new counter's times. They cannot be 0, which is a time like any other."""


@jit()
def number(
    packets: Records, site: Record, counters: Records, links: Records, sightings: Records
) -> int:
    """Write a sighting for each packet, and another for each held one that is released.

    A counter that jumps is held until the sender's next frame confirms or contradicts it.
    """
    count = 0
    for at in range(len(packets)):
        packet = packets[at]
        link = links[packet.link]
        counter = counters[link.stream]
        frame, verdict = UNCOUNTED, SAME
        while packet.seq >= 0:
            verdict, frame = jumps.judge(counter, site, packet)
            again = verdict == JUMP and packet.seq == counter.held_seq
            if not counter.held or verdict < FORWARD or again:
                break
            confirmed = verdict != RESTART and jumps.confirms(counter, packet)
            count = _release(counter, site, packet, confirmed, links, sightings, count)
        moved = verdict in (FORWARD, RESTART)
        if moved:
            step = frame - counter.frame if verdict == FORWARD else 0
            frame = _advance(counter, site, step, packet.seq, packet.time)
            counter.session = packet.session or counter.session
        sighting = sightings[count]
        count += 1
        fresh = moved or _is_news(counter, packet)
        _write(sighting, counter, packet.link, link, frame, packet.seq, packet.time)
        sighting.fresh = fresh
        for figure in range(4):
            value = packet.signal[figure]
            sighting.signal[figure] = ABSENT if np.isnan(value) else np.rint(100 * value)
        sighting.signal[FLOOR] = _floor(packet.signal[FLOOR])
        if verdict == JUMP and not link.held:
            if not counter.held:
                counter.held_seq, counter.held_time = packet.seq, packet.time
                counter.likely = jumps.likely_step(counter)
            link.held, link.next_held, counter.held = True, counter.held, packet.link + 1
            site.held += 1
            for figure in range(4):
                link.held_signal[figure] = sighting.signal[figure]
    return count


def join(counters: Records, links: Records, node: Record, time: float) -> None:
    """A node has joined its network: its first frame from then on restarts its counter."""
    row = node["links"] - 1
    while row >= 0:
        counter = counters[links[row]["stream"]]
        if time > counter["time"]:
            counter["joined"] = time
        row = links[row]["sibling"] - 1


@jit(inline=True)
def _floor(spreading_factor: float) -> int:
    """In hundredths of a dB: each factor gains 2.5 dB, from -7.5 dB at SF7."""
    return 0 if np.isnan(spreading_factor) else 250 * (4 - int(spreading_factor))


@jit(inline=True)
def _release(
    counter: Record,
    site: Record,
    packet: Record,
    confirmed: bool,
    links: Records,
    sightings: Records,
    count: int,
) -> int:
    seq, time, step = counter.held_seq, counter.held_time, jumps.confirmed_step(counter)
    if not confirmed:
        frame = jumps.contradicted_frame(counter)
        counter.refused_seq, counter.refused_time = seq, time
    else:
        if jumps.began_corrupt(counter, step, packet):
            # That frame has been counted, so this one takes its number.
            counter.refused_seq, counter.refused_time = counter.seq, counter.time
            counter.frame = step = 0
        frame = _advance(counter, site, step, seq, time)
    while counter.held:
        row = counter.held - 1
        link, sighting = links[row], sightings[count]
        _write(sighting, counter, row, link, frame, seq, time)
        for figure in range(4):
            sighting.signal[figure] = link.held_signal[figure]
        link.held, counter.held = False, link.next_held
        site.held -= 1
        count += 1
    return count


@jit(inline=True)
def _advance(counter: Record, site: Record, step: int, seq: int, time: float) -> int:
    """Move on by `step` frames, or restart if that is 0; return the frame's number."""
    counter.spare = 0 if step or not counter.frame else 2 * SPARE
    frame = counter.frame + (step or counter.spare + 1) if counter.frame else FIRST_FRAME
    if counter.frame == 0:
        counter.first = counter.start = time
        counter.former_time, counter.floor, counter.opening = -np.inf, 1, seq
    elif not step or seq < counter.seq:
        counter.former_frame, counter.former_seq = counter.frame, counter.seq
        counter.former_time, counter.former_start = min(counter.time, time), counter.start
        counter.start, counter.floor, counter.opening = time, frame - (seq if step else SPARE), seq
    due = (step or 1) * counter.pace
    leap = 0 < 1000 * max(due, counter.grain) < time - counter.time
    counter.trusted = counter.time + due if leap else time
    if step and time > counter.time:
        pace.learn(counter, time - counter.time, step, counter.frame - counter.stamped)
    if not step:
        counter.joined = -np.inf
    if not step or time != counter.time:
        counter.stamped = frame
    history.make_room(counter.taken, counter.frame, frame)
    history.add(counter.taken, frame)
    counter.frame, counter.seq, counter.time, counter.aways = frame, seq, time, site.aways
    # A start that lies in the future came from a wrong clock, and would hide all frames until then.
    if time < counter.former_time or counter.former_time < time < counter.start:
        counter.start, counter.former_time = time, min(counter.former_time, time)
    counter.earlier, counter.latest = counter.latest, time
    return int(frame)


@jit(inline=True)
def _is_news(counter: Record, packet: Record) -> bool:
    """Whether a packet that moved no counter still shows that its sender has spoken again."""
    since = packet.time - counter.latest
    if packet.seq >= 0:
        news = since > counter.grain / 2
    else:
        # Receivers stamp one frame up to a second apart.
        news = since >= 1 or (since > 0 and packet.link == counter.opener)
        put_right = packet.time > counter.earlier and -since > 100 * counter.pace > 0
        if news and since < np.inf and counter.frame == 0:
            pace.learn(counter, since, 1, 0)
        news = news or put_right
    if news:
        counter.earlier = min(counter.latest, packet.time)
        counter.latest, counter.opener = packet.time, packet.link
    return bool(news)


@jit(inline=True)
def _write(
    sighting: Record, counter: Record, row: int, link: Record, frame: int, seq: int, time: float
) -> None:
    sighting.link, sighting.sender, sighting.frame = row, link.src, frame
    sighting.seq, sighting.time, sighting.fresh = seq, time, False
    sighting.pace, sighting.spare, sighting.blind_for = counter.pace, counter.spare, 0.0
    # Frames that share a time are heard no more often than the time moves on.
    sighting.jitter = counter.jitter + max(counter.grain - counter.pace, 0.0) / 2
