"""The hot loop: credit each frame to its links, close frames, and step the models."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.links import blindness, causes, forecast, history, presence, verdict, window
from motewatch.links.records import FLOOR, RSSI, UNCOUNTED
from motewatch.stream.compiling import Record, Records, jit

CLOSES_AFTER = 1.0
"""Seconds in which all of a frame's receivers have reported."""


class Arrays(NamedTuple):
    """A site's state as kernels take it. The first two have one row."""

    site: Records
    config: Records
    links: Records
    streams: Records
    nodes: Records
    rings: NDArray[np.int16]
    changed_links: NDArray[np.bool_]
    changed_nodes: NDArray[np.bool_]
    steps: Records
    reports: Records
    """A row for each of `steps`, or none where only the latest state is wanted."""


@jit()
def account(state: Arrays, sightings: Records, closing: NDArray[np.int64], now: float) -> int:
    """Take sightings, then close the newest frame of some streams at `now`.

    Return how many of both were dealt with: it stops early when `steps` might overflow.
    """
    site, config = state.site[0], state.config[0]
    for at in range(len(sightings)):
        sighting = sightings[at]
        link = state.links[sighting.link]
        stream = state.streams[link.stream]
        if not link.chained:
            link.time, link.seq, link.heard_time = sighting.time, sighting.seq, -np.inf
            link.estimate = np.nan
            _chain(state.links, state.streams, state.nodes, sighting.link)
            state.nodes[link.dst].seen = sighting.elapsed - site.paused
        distance = abs(sighting.frame - stream.closed) if sighting.frame > 0 else 0
        if not _has_room(state, stream, distance):
            return at
        _take(state, site, config, link, stream, sighting)
    for at in range(len(closing)):
        stream = state.streams[closing[at]]
        if not _has_room(state, stream, 1):
            return len(sightings) + at
        _close(state, stream, 0, stream.time, stream.seq, now)
    return len(sightings) + len(closing)


@jit()
def rechain(links: Records, streams: Records, nodes: Records, rows: NDArray[np.int64]) -> None:
    for at in range(len(rows)):
        _chain(links, streams, nodes, rows[at])


@jit(inline=True)
def _chain(links: Records, streams: Records, nodes: Records, row: int) -> None:
    link = links[row]
    stream, sender, receiver = streams[link.stream], nodes[link.src], nodes[link.dst]
    link.chained = sender.known = receiver.known = True
    link.next, stream.links, stream.size = stream.links, row + 1, stream.size + 1
    link.sibling, sender.links = sender.links, row + 1
    sender.stream = sender.stream or link.stream + 1
    receiver.senders += 1
    receiver.decent += link.decent


@jit(inline=True)
def _has_room(state: Arrays, stream: Record, frames: int) -> bool:
    most = stream.size * (min(frames, 2 * state.config[0].window) + 2)
    return bool(state.site[0].steps + most <= len(state.steps))


@jit(inline=True)
def _take(
    state: Arrays, site: Record, config: Record, link: Record, stream: Record, sighting: Record
) -> None:
    frame, row = sighting.frame, sighting.link
    new = frame > stream.frame
    missed = blindness.missed(site, stream, sighting) + sighting.spare if new else 0
    now = sighting.elapsed - site.paused
    if frame == UNCOUNTED:
        unheard = not link.counted and _is_another(link, sighting)
    else:
        recent = frame > max(stream.frame - history.DEPTH, 0)
        unheard = new or (recent and not history.has(link.heard, frame))
    if unheard or sighting.fresh:
        presence.heard(state.nodes[link.dst], sighting.time, now)
        state.changed_links[row] = state.changed_nodes[link.src] = True
        state.changed_nodes[link.dst] = True

    lost = frame - stream.frame - 1 - missed if new and stream.frame else 0
    if new and stream.frame:
        # Frames that nobody heard may have had either neighbour's spreading factor.
        stream.floor = max(stream.floor, sighting.signal[FLOOR]) if lost else stream.floor
        _close(state, stream, lost, sighting.time, sighting.seq, now)
        _skip(state.links, stream, frame, missed)
    if new or sighting.fresh:
        if new:
            stream.frames += 1
            stream.stride += (min(lost + 1, 16) - stream.stride) / min(stream.frames, 64)
            stream.gap = max(stream.gap * (1 - 1 / 1024), lost)
        presence.spoke(stream, sighting, now, config.window)
        _note_sender(state, link, stream, sighting.time, now)
    if new:
        stream.frame, stream.closed, stream.opened = frame, frame - 1, now
        stream.seq, stream.time = sighting.seq, sighting.time
        stream.first, stream.floor = stream.first or frame, sighting.signal[FLOOR]
    elif sighting.fresh and not stream.frame:
        stream.time, stream.opened = sighting.time, now
    if unheard:
        _credit(state, link, stream, sighting, now)


@jit(inline=True)
def _is_another(link: Record, sighting: Record) -> bool:
    """With no counter, packets that bear one time are told apart by a hash of what they hold."""
    mark = sighting.seq
    for figure in range(4):
        mark = (mark * 31 + sighting.signal[figure]) % 509
    if sighting.fresh or sighting.time > link.heard_time:
        for word in range(len(link.marks)):
            link.marks[word] = 0
    elif sighting.time < link.heard_time or history.has(link.marks, mark):
        return False
    history.add(link.marks, mark)
    return True


@jit(inline=True)
def _note_sender(state: Arrays, link: Record, stream: Record, time: float, now: float) -> None:
    sender = state.nodes[link.src]
    other = state.streams[sender.stream - 1] if sender.stream else stream
    if other.seen + other.patience <= stream.seen + stream.patience:
        sender.stream = link.stream + 1
    sender.sent_time, sender.seen = time, now


@jit(inline=True)
def _credit(state: Arrays, link: Record, stream: Record, sighting: Record, now: float) -> None:
    frame, row, ring = sighting.frame, sighting.link, state.rings[sighting.link]
    link.received += 1
    link.heard_time = sighting.time
    if frame == UNCOUNTED or frame > stream.closed or not link.first:
        for figure in range(4):
            link.signal[figure] = sighting.signal[figure]
    if frame == UNCOUNTED:
        window.push(link, ring, True)
        link.time, link.seq, link.decent = sighting.time, -1, _rate(state, link, 1.0)
        link.due += 1
        _step(state, row, stream, now)
        return

    history.add(link.heard, frame)
    if not link.first:
        link.first = frame
        if not link.counted:
            link.counted = True
            window.clear(link)
        # A receiver's first frame may have closed already. Only two windows need pass one by one.
        last = min(stream.closed, frame + 2 * len(ring))
        link.lost += stream.closed - last
        for late in range(frame, last + 1):
            if late == frame or not history.has(stream.blind, late):
                _pass(state, row, stream, late == frame, now)
    elif frame < link.first:
        for earlier in range(frame + 1, link.first):
            link.lost += not history.has(stream.blind, earlier)
        link.first = frame
    elif frame <= stream.closed and not history.has(stream.blind, frame):
        link.lost -= 1
        age = stream.closed - frame
        link.missed = min(link.missed, age)
        if age < min(link.frames, len(ring)) and frame > stream.blind_until:
            window.fill(link, ring, (link.slot - 1 - age) % len(ring), sighting.signal)
            forecast.amend(link, age, len(ring))


@jit(inline=True)
def _close(state: Arrays, stream: Record, lost: int, time: float, seq: int, now: float) -> None:
    """Close a stream's newest frame, and the `lost` frames between it and the next one heard."""
    # Beyond two windows a gap changes nothing but the total.
    first = max(lost - 2 * state.config[0].window, 0) + 1
    row = stream.links - 1
    while row >= 0:
        link = state.links[row]
        if link.first:
            if stream.closed < stream.frame:
                link.time, link.seq = stream.time, stream.seq
                _pass(state, row, stream, history.has(link.heard, stream.frame), now)
            link.lost += first - 1
            for skipped in range(first, lost + 1):
                link.time = stream.time + (time - stream.time) * skipped / (lost + 1)
                wrapped = seq - (lost + 1 - skipped)
                link.seq = wrapped if 0 <= wrapped < stream.seq else stream.seq + skipped
                _pass(state, row, stream, False, now)
            state.changed_links[row] = state.changed_nodes[link.src] = True
        row = link.next - 1
    stream.closed = stream.frame


@jit(inline=True)
def _skip(links: Records, stream: Record, frame: int, missed: int) -> None:
    """Move the histories on to `frame`; the last few before it are not loss."""
    if frame >> 6 != stream.frame >> 6:
        history.make_room(stream.blind, stream.frame, frame)
        row = stream.links - 1
        while row >= 0:
            history.make_room(links[row].heard, stream.frame, frame)
            row = links[row].next - 1
    for blind in range(frame - min(missed, history.DEPTH), frame):
        history.add(stream.blind, blind)
        stream.blind_until = blind


@jit(inline=True)
def _pass(state: Arrays, row: int, stream: Record, heard: bool, now: float) -> None:
    """Pass one closed frame through a link's window."""
    link, config = state.links[row], state.config[0]
    window.push(link, state.rings[row], heard)
    prr, level = window.prr(link, config.window), np.nan
    if heard:
        level = causes.heard(link)
    forecast.observe(link, state.site[0], heard, level, prr, config.window)
    link.due += 1
    if heard:
        link.missed, link.news, link.usual = 0, True, prr
        link.decent = _rate(state, link, link.usual)
    else:
        link.lost += 1
        link.missed += 1
        causes.lost(link, stream, config.window)
        receiver = state.nodes[link.dst]
        if link.decent and receiver.heard <= stream.opened:
            receiver.missed += link.usual
        if presence.was_down(receiver, stream, now):
            ongoing = link.frames - link.outage_end < config.window
            link.outage = max(link.outage * ongoing + 1, link.missed)
            link.outage_end = link.frames
    # The paper's receiver waits for a packet before it moves its window.
    if (link.due >= config.step and (heard or not config.paper)) or link.frames == 1:
        _step(state, row, stream, now)


@jit(inline=True)
def _rate(state: Arrays, link: Record, prr: float) -> bool:
    decent = prr >= 0.5 and link.frames > 2
    state.nodes[link.dst].decent += int(decent) - int(link.decent)
    return bool(decent)


@jit(inline=True)
def _step(state: Arrays, row: int, stream: Record, now: float) -> None:
    """Forecast, and leave the window's signal and PRR for the estimator."""
    link, site, config = state.links[row], state.site[0], state.config[0]
    prr = window.prr(link, config.window) if link.counted else np.nan
    if link.counted:
        forecast.predict(link, site, config.window)
        if link.news and 2 * link.frames >= config.window:
            causes.learn(site, link, prr)
    if link.due < config.step:
        return
    step = state.steps[site.steps]
    step.row, step.target = row, np.nan
    step.asked = link.counted and link.counts[FLOOR] > 0
    if link.news and link.frames >= (config.window if config.paper else verdict.WARMING_FRAMES):
        step.target = prr
    for figure in range(3):
        step.x[figure] = window.mean(link, figure) if config.paper else window.level(link, figure)
    if config.paper:
        step.x[RSSI] = np.nan
    if len(state.reports):
        report = state.reports[site.steps]
        verdict.describe(report, link, stream, state.nodes[link.dst], site, config, now, False)
    site.steps += 1
    link.due, link.news = 0, False
