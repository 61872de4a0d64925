"""Closing frames: passing each through its links' windows and models, as received or as lost.

A stream's newest frame stays *open* while other receivers may still report it.
"""

import numpy as np

from motewatch.links.accounting import rollups
from motewatch.links.conditions import outages, reception
from motewatch.links.counting import bitmap, window
from motewatch.links.counting.packets import FLOOR, RSSI
from motewatch.links.forecast import prr as forecasting
from motewatch.links.health import causes, presence, verdict
from motewatch.links.records.links import CLOSES_AFTER, LinkRecord, Stream
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit

GAP_WINDOWS = 2
"""Only this many windows of a gap pass frame by frame. The rest would change only the totals."""
ROWS_PER_FRAME = 4
"""The most rows of a buffer that a link takes for a frame. Each frame of a gap takes two more."""
RELIABLE_PRR, RELIABLE_FRAMES = 0.5, 3
"""A link that delivers this share of at least this many frames is expected to go on being heard."""


@jit(inline=True)
def has_room(tables: Tables, stream: Stream, frames: int) -> bool:
    """Whether the buffers can take all that may come of moving a stream on by so many frames."""
    each = min(frames, max(GAP_WINDOWS * tables.config[0].window, rollups.MOST_PARTS))
    used: int = max(tables.site[0].steps, tables.link_sums.used[0], tables.node_sums.used[0])
    return used + stream.size * (2 * each + ROWS_PER_FRAME) <= len(tables.steps)


@jit(inline=True)
def enqueue(tables: Tables, row: int) -> None:
    """Have a stream's open frame closed when its time comes."""
    site, stream = tables.site[0], tables.streams[row]
    if np.isnan(stream.queued):
        stream.queued, stream.next_queued = stream.opened, -1
        if site.first_queued < 0:
            site.first_queued = row
        else:
            tables.streams[site.last_queued].next_queued = row
        site.last_queued = row


@jit(inline=True)
def is_due(tables: Tables) -> bool:
    site = tables.site[0]
    return (
        site.first_queued >= 0
        and site.timeline.now - tables.streams[site.first_queued].queued >= CLOSES_AFTER
    )


@jit()
def close_due(tables: Tables, now: float) -> bool:
    """Close the frames that have been open for long enough; return False if room ran out first."""
    site = tables.site[0]
    while site.first_queued >= 0:
        row = site.first_queued
        stream = tables.streams[row]
        if now - stream.queued < CLOSES_AFTER:
            break
        if not has_room(tables, stream, 1):
            return False
        site.first_queued, stream.queued = stream.next_queued, np.nan
        if now - stream.opened < CLOSES_AFTER:
            enqueue(tables, row)
        else:
            close(tables, stream, 0, 0.0, stream.seq, stream.opened + CLOSES_AFTER)
    return True


@jit()
def close(tables: Tables, stream: Stream, lost: int, span: float, seq: int, now: float) -> None:
    """Close a stream's newest frame, and the `lost` ones between it and the next one heard.

    That one came `span` seconds later, with the counter `seq`.
    """
    first = max(lost - GAP_WINDOWS * tables.config[0].window, 0) + 1
    row = stream.first_link
    while row >= 0:
        link = tables.links[row]
        if link.first:
            if stream.closed < stream.frame:
                link.time, link.seq = stream.time, stream.seq
                pass_frame(tables, row, stream, bitmap.has(link.heard, stream.frame), now)
            link.lost += first - 1
            for skipped in range(first, lost + 1):
                link.time = stream.time + span * skipped / (lost + 1)
                wrapped = seq - (lost + 1 - skipped)
                link.seq = wrapped if 0 <= wrapped < stream.seq else stream.seq + skipped
                pass_frame(tables, row, stream, False, now)
            tables.changed_links[row] = tables.changed_nodes[link.src] = True
        row = link.next_of_stream
    stream.closed = stream.frame


@jit(inline=True)
def pass_frame(tables: Tables, row: int, stream: Stream, heard: bool, now: float) -> None:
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
        rate(tables, link, prr)
        verdict.follow_swing(tables, link)
    else:
        link.lost += 1
        link.lost_in_a_row += 1
        causes.lost(link.losses, frames, stream.floor, size)
        receiver = tables.nodes[link.dst].receiver
        if link.reliable and receiver.heard <= stream.opened:
            receiver.missed += link.usual
        line = tables.site[0].timeline
        if line.unsure or presence.was_down(line, receiver, stream, now):
            causes.lost_in_outage(link.losses, frames, link.lost_in_a_row, size)
    reception.follow_losses(tables, link)
    # The paper's receiver waits for a packet before it moves its window.
    if (link.since_step >= config.step and (heard or not config.paper)) or frames.frames == 1:
        step(tables, row, now)


@jit(inline=True)
def rate(tables: Tables, link: LinkRecord, prr: float) -> None:
    reliable = prr >= RELIABLE_PRR and link.window.frames >= RELIABLE_FRAMES
    outages.set_reliable(tables, link, reliable and presence.is_watched(tables.nodes[link.src]))


@jit(inline=True)
def step(tables: Tables, row: int, now: float) -> None:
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
    waiting = tables.steps[site.steps]
    enough = frames.frames >= (config.window if config.paper else verdict.WARMING_FRAMES)
    waiting.link, waiting.prr = row, prr if link.heard_since_step and enough else np.nan
    waiting.has_signal = link.counted and window.received(frames) > 0
    for figure in range(FLOOR):
        level = window.mean(frames, figure) if config.paper else window.level(frames, figure)
        waiting.signal[figure] = np.nan if config.paper and figure == RSSI else level
    waiting.sums = 0
    if config.watching and link.counted:
        waiting.sums = rollups.place(tables.link_sums, row, link.time)
        sums, forecast = tables.link_sums.sums[waiting.sums], link.forecast
        sums.prr_counted, sums.prr_forecast = verdict.rounded(prr), forecast.prr
        sums.forecast_low, sums.forecast_high = forecast.low, forecast.high
    if len(tables.reports):
        verdict.describe(tables, link, tables.reports[site.steps], now, False)
    site.steps += 1
    link.since_step, link.heard_since_step = 0, False
