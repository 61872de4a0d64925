"""Frames that motewatch missed, as opposed to frames that the radio lost.

Having been away proves nothing, since a broker usually keeps what was sent meanwhile. So an `away`
only starts a watch. Motewatch was blind if, during the watch, there is a hole in which *no* sender
was heard, and the site's own traffic makes that hole too long for chance. A broker whose queue
overflowed delivers the queue first, so the hole may come some way after the reconnect. An
`exact` notice says where the hole is, if there is one, so its watch lasts for just one frame.
"""

import numpy as np

from motewatch.links.counting.packets import Sighting
from motewatch.links.records.links import CLOSES_AFTER, Stream
from motewatch.links.records.site import Blindness, SiteRecord
from motewatch.stream.compiling import jit

WATCH_TICKS = 600
"""About five minutes, which is time to drain any broker's queue."""
DRAINED_AFTER = 2.0
"""Seconds without input that show that the broker has no more in its queue."""
EVIDENCE, UNUSUAL = 20.0, 2.0
"""A hole must be as unlikely as e⁻²⁰ (once in 500 million frames), and twice the longest so far."""
EVIDENCE_WHERE_LIKELY, UNUSUAL_WHERE_LIKELY = 7.0, 1.5
"""The same for the one frame that follows a reconnect or the end of the queue."""
SHORTEST_SPAN, LONGEST_SPAN = 0.5, 1.25
"""The time between two frames bears their counters out if it is within these shares of theirs."""
MEMORY, LONGEST_MEMORY = 4096, 16_384
"""The frames over which the mean hole and the longest one are remembered."""
FIRST_HOLES = 32
"""After this many, one long hole is no longer taken for the site's habit."""
KNOWN_FRAMES = 3
"""A sender's pace can show a hole once so many of its frames have been heard."""
GAP_PER_HOLE = 2
"""Senders are cut off and taken up again at different moments, so a gap outlasts the hole."""
LOSSLESS = 0.005
"""Where fewer frames than this share follow a loss, any gap across an exact notice is ours."""


@jit()
def away(site: SiteRecord, exact: bool) -> None:
    blindness = site.blindness
    blindness.aways += 1
    blindness.exact_aways += exact
    blindness.watching = max(blindness.watching, 1 if exact else WATCH_TICKS)
    blindness.hole_is_likely, blindness.resumed = True, False


@jit()
def tick(site: SiteRecord, idle: float) -> None:
    blindness = site.blindness
    blindness.idle = blindness.idle + idle if idle else 0.0
    if blindness.watching and blindness.resumed:
        # The last tick of a watch lasts until the next frame, which may yet show a hole.
        drained = blindness.idle >= DRAINED_AFTER
        blindness.watching = 1 if drained else max(blindness.watching - 1, 1)
        blindness.hole_is_likely |= blindness.idle > 0


@jit(inline=True)
def missed(site: SiteRecord, stream: Stream, sighting: Sighting) -> int:
    """How many of the frames that a stream has just skipped were sent while we were blind."""
    blindness, line = site.blindness, site.timeline
    step = sighting.frame - sighting.unused - stream.frame
    span = _span(stream, sighting, step)
    if stream.frames >= KNOWN_FRAMES:
        covered = line.now - stream.opened + line.silent_time - stream.silent_time
        hole = min(max(span - covered - (blindness.total - stream.blind_time), 0.0), span)
        if sighting.time < line.time - CLOSES_AFTER:
            # Others have been heard since, so it only came late.
            hole = 0.0
        if _is_our_doing(blindness, hole):
            blindness.total += hole
            blindness.start, blindness.length = sighting.time - hole, hole
        else:
            _learn(blindness, hole, step > 1 and stream.exact_aways == blindness.exact_aways)
        blindness.hole_is_likely = False
        blindness.watching *= blindness.watching > 1
    blindness.resumed = True

    blind, stream.blind_time = blindness.total - stream.blind_time, blindness.total
    across, stream.exact_aways = stream.exact_aways != blindness.exact_aways, blindness.exact_aways
    stream.silent_time = line.silent_time
    if step == 1 or stream.frame == 0:
        return 0
    if blind and blindness.length:
        sighting.blind_from, sighting.blind_for = blindness.start, blindness.length
        blindness.length, blindness.told_aways = 0.0, blindness.exact_aways
    if across and blindness.loss < LOSSLESS and blindness.holes.count > FIRST_HOLES:
        if blindness.told_aways != blindness.exact_aways:
            sighting.blind_from, sighting.blind_for = stream.time, max(span, CLOSES_AFTER)
            blindness.told_aways = blindness.exact_aways
        return step - 1
    if blind == 0:
        return 0
    return int(min(np.ceil(GAP_PER_HOLE * step * blind / span), step - 1)) if span > 0 else step - 1


@jit(inline=True)
def _span(stream: Stream, sighting: Sighting, step: int) -> float:
    """The seconds in which a stream sent these frames."""
    span, usual = sighting.time - stream.time, step * stream.pace
    # A longer span holds a pause. A shorter one, from a sender on a timer, was stamped on arrival.
    is_off = span > LONGEST_SPAN * usual or (span < SHORTEST_SPAN * usual and stream.steady)
    return usual if is_off else max(span, 0.0)


@jit(inline=True)
def _is_our_doing(blindness: Blindness, hole: float) -> bool:
    holes = blindness.holes
    if not blindness.watching or holes.mean <= 0:
        return False
    per_frame = max(-np.log(blindness.loss + 1 / min(holes.count, MEMORY)), 1.0)
    evidence: float = (hole / holes.mean - 1) * per_frame
    if blindness.hole_is_likely:
        return evidence > EVIDENCE_WHERE_LIKELY and hole > UNUSUAL_WHERE_LIKELY * holes.longest
    return evidence > EVIDENCE and hole > UNUSUAL * holes.longest


@jit(inline=True)
def _learn(blindness: Blindness, hole: float, follows_loss: bool) -> None:
    holes = blindness.holes
    holes.count += 1
    if holes.count > FIRST_HOLES and holes.longest > 0:
        hole = min(hole, UNUSUAL * holes.longest)
    rate = 1 / min(holes.count, MEMORY)
    holes.mean += (hole - holes.mean) * rate
    holes.longest = max(holes.longest * (1 - 1 / LONGEST_MEMORY), hole)
    blindness.loss += (follows_loss - blindness.loss) * rate
