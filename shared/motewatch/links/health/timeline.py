"""The site's own clock, `now`, and the times at which the whole site was silent.

`now` moves only with the frames' own times, so whatever is decided by it is the same whether the
frames come live or from a file. It stands still while nobody at all is heard, so that an outage of
the network, or of motewatch, is not held against each node.
"""

import numpy as np

from motewatch.links.counting.calendar import ERA
from motewatch.links.health import presence
from motewatch.links.records.site import Timeline
from motewatch.links.records.tables import Tables
from motewatch.messages.limits import FORGET_SECONDS
from motewatch.stream import clock
from motewatch.stream.compiling import jit

BORNE_OUT = 0.9
"""A jump of the date is real only if the sender has itself been unheard for this share of it."""
ALONE_AFTER = 4
"""After this many frames in a row from one sender, the wall clock may stand in for a second."""
DISPUTED_FRAMES = 16
"""When this many frames in a row agree on another date, it is adopted without any time passing."""
FIRST_GAPS = 86_400.0
"""Until the site's usual gaps are known, any gap up to this long is taken for one of them."""
MISSED_EACH = 4.0
"""A site is silent when `CROWD` senders each miss this many frames, or more senders fewer."""
LATENESS = 0.1
"""A frame is missed once it is late by this share of its sender's period."""


@jit(inline=True)
def advance(tables: Tables, sender: int, time: float) -> float:
    """Take a sender's new frame; return how far its time is believably ahead of `now`."""
    line, node = tables.site[0].timeline, tables.nodes[sender]
    readings, pulse = tables.clock[0], tables.pulses[sender]
    unheard = max(time - pulse.time, 0.0) if pulse.beats else 0.0
    line.in_a_row = line.in_a_row + 1 if sender == readings.by else 1
    before = readings.elapsed
    clock.advance(readings, pulse, sender, time)
    gained = readings.elapsed - before
    line.age += max(gained - line.idle_credit, 0.0)
    line.idle_credit = max(line.idle_credit - gained, 0.0)
    if not abs(time - line.time) < ERA:
        line.time = time

    # A long gap is believed only when a second node shows it too.
    agreed = time if np.isnan(readings.other) else min(readings.last, readings.other)
    if line.in_a_row >= ALONE_AFTER:
        agreed = max(agreed, min(time, line.time + line.idle))
    usual = min(presence.longest_usual(line.gaps), FIRST_GAPS)
    jump, lead = agreed - line.time, time - line.time
    is_gap = usual < jump <= FORGET_SECONDS and unheard >= BORNE_OUT * jump
    line.unsure = not is_gap and lead > usual and unheard >= BORNE_OUT * lead
    # A frame with an old time may be from a backlog, or from a clock that is always behind. Only
    # in the second case do the sender's own steps add up to the present.
    behind = lead < -usual
    reached = node.reached + unheard if behind and unheard else line.now + max(lead, 0.0)
    if is_gap:
        _pass(tables, jump, True)
    elif not line.unsure:
        gained = min(gained, usual, reached - line.now)
        _pass(tables, max(gained, jump if jump <= usual else 0.0, 0.0), False)
    node.reached = min(reached, line.now)

    if reached > line.now - usual and not abs(readings.last - readings.other) > usual:
        _check_date(line, agreed, usual)
    line.idle = 0.0
    return min(max(time - line.time, 0.0), unheard, FORGET_SECONDS)


@jit(inline=True)
def _check_date(line: Timeline, agreed: float, usual: float) -> None:
    """Take a date that the last two senders agree on."""
    line.disputed = line.disputed + 1 if abs(agreed - line.time) > usual else 0
    if line.disputed >= DISPUTED_FRAMES:
        line.time, line.disputed = agreed, 0


@jit(inline=True)
def wait(tables: Tables, idle: float) -> bool:
    """Take wall time without input; return whether the site is now quiet for unusually long."""
    line = tables.site[0].timeline
    tables.site[0].counted_time += idle
    line.idle += idle
    line.age += idle
    line.idle_credit += idle
    usual = presence.longest_usual(line.gaps)
    if not is_silent(line) and line.idle > usual and _crowd_is_missing(tables, line.idle):
        _fall_silent(tables)
    patience = usual if usual < np.inf else presence.LEAST_PATIENCE
    return not is_silent(line) and line.idle > patience


@jit(inline=True)
def is_silent(line: Timeline) -> bool:
    return line.changes % 2 == 1


@jit(inline=True)
def _pass(tables: Tables, seconds: float, unusual: bool) -> None:
    """Move on to a later frame."""
    site, line = tables.site[0], tables.site[0].timeline
    blind = site.blindness.total > line.blind_time
    if unusual and not blind and not is_silent(line) and _crowd_is_missing(tables, seconds):
        _fall_silent(tables)
    line.time += seconds
    outage = blind or is_silent(line)
    if is_silent(line):
        line.changes += 1
        line.returned, line.silent_until, site.has_news = line.now, line.time, True
        line.silent_time += seconds * (not blind)
    elif not blind:
        line.now += seconds
    if seconds > 0:
        line.blind_time = site.blindness.total
    if line.now > 0:
        presence.learn_gap(line.gaps, seconds, outage)


@jit(inline=True)
def _fall_silent(tables: Tables) -> None:
    site, line = tables.site[0], tables.site[0].timeline
    line.changes += 1
    line.silent_since, site.has_news = line.time, True


@jit(inline=True)
def _crowd_is_missing(tables: Tables, seconds: float) -> bool:
    """Whether too many senders should have been heard in this time for it to be their own doing."""
    missed, now = 0.0, tables.site[0].timeline.now
    for row in range(len(tables.nodes)):
        node = tables.nodes[row]
        if presence.is_watched(node):
            stream = tables.streams[node.stream]
            if stream.habit.period > 0 and not presence.is_silent(stream, now):
                before = max((now - stream.seen) / stream.habit.period, 0.0) - LATENESS
                after = before + seconds / stream.habit.period
                missed += min(max(np.floor(after), 0.0) - max(np.floor(before), 0.0), MISSED_EACH)
    return tables.config[0].whole_site and missed >= presence.CROWD * MISSED_EACH
