"""Frames that we missed, as opposed to frames that the radio lost.

Being away proves nothing: a broker usually keeps what was sent meanwhile. So a reconnect only makes
us wary. We were blind if, while wary, there is a hole in which *no* sender was heard, and the
site's own traffic makes that hole too long for chance. A broker whose queue overflowed delivers
the queue first, so the hole may come some way after the reconnect.
"""

import numpy as np

from motewatch.stream.compiling import Record, jit

WARY_TICKS = 600
"""About five minutes, which is time to drain any broker's queue."""
PAUSE = 2.0
"""Seconds without input that show that the broker has no more in its queue."""
EVIDENCE = 20.0
"""The -ln of the chance that the radio alone made a hole: once in 500 million frames."""
EVIDENCE_WHERE_EXPECTED = 7.0
"""The same for the one frame that follows a reconnect or the end of the queue."""


def away(site: Record) -> None:
    site["aways"] += 1
    site["wary"], site["expectant"], site["drained"] = WARY_TICKS, True, False


@jit(inline=True)
def tick(site: Record, idle: float) -> None:
    site.idle = site.idle + idle if idle else 0.0
    if site.wary and site.drained:
        site.wary = 1 if site.idle >= PAUSE else max(site.wary - 1, 1)
        site.expectant |= site.idle > 0


@jit(inline=True)
def missed(site: Record, stream: Record, sighting: Record) -> int:
    """How many of the frames that a stream has just skipped were sent while we were blind."""
    step = sighting.frame - sighting.spare - stream.frame
    span = sighting.time - stream.time
    # Where the time does not bear the counter out, the sender paused or was stamped on arrival.
    if not 0.5 <= span / (step * stream.pace) <= 1.25:
        span = step * stream.pace
    # The site's clock starts to follow a sender at its third frame.
    if stream.frames > 2:
        covered = site.heard - stream.opened + site.blind_time - stream.blind_time
        _weigh(site, sighting, min(max(span - covered, 0.0), span), step)
    site.heard = sighting.elapsed - site.paused
    site.expectant, site.drained = False, True
    if site.wary == 1:
        site.wary = 0

    blind, stream.blind_time = site.blind_time - stream.blind_time, site.blind_time
    if blind == 0 or step == 1 or stream.frame == 0:
        return 0
    if site.blind_for:
        sighting.blind_from, sighting.blind_for = site.blind_from, site.blind_for
        site.blind_for = 0.0
    # Senders are cut off and taken up again at different moments, so a gap outlasts the hole.
    return int(min(np.ceil(2 * step * blind / span), step - 1)) if span > 0 else step - 1


@jit(inline=True)
def _weigh(site: Record, sighting: Record, hole: float, step: int) -> None:
    """Judge the time for which nobody was heard before this frame, or learn from it."""
    if site.wary and site.interval > 0:
        lost_all = -np.log(site.loss + 1 / min(site.frames, 4096))
        evidence = (hole / site.interval - 1) * max(lost_all, 1.0)
        least, unusual = (EVIDENCE_WHERE_EXPECTED, 1.5) if site.expectant else (EVIDENCE, 2.0)
        if evidence > least and hole > unusual * site.longest:
            site.blind_time += hole
            site.blind_from, site.blind_for = sighting.time - hole, hole
            # Nobody falls silent for the time that we did not listen.
            site.paused = sighting.elapsed - site.heard
            return
    site.frames += 1
    if site.frames > 32 and site.longest > 0:
        hole = min(hole, 2 * site.longest)
    rate = 1 / min(site.frames, 4096)
    site.interval += (hole - site.interval) * rate
    site.loss += ((step > 1) - site.loss) * rate
    site.longest = max(site.longest * (1 - 1 / 16_384), hole)
