"""Receivers that still work, but badly: a damaged antenna, or interference around them."""

import numpy as np

from motewatch.links.conditions import flags
from motewatch.links.counting import window
from motewatch.links.counting.packets import ABSENT, FLOOR, RSSI, SNR, Sighting
from motewatch.links.health import causes, presence, verdict
from motewatch.links.records.links import LinkRecord
from motewatch.links.records.nodes import NodeRecord
from motewatch.links.records.tables import Tables
from motewatch.stream.clock import HOUR
from motewatch.stream.compiling import jit

RECENT_FRAMES, USUAL_FRAMES, KNOWN_FRAMES = 4, 64, 12
"""A link's RSSI of late is compared with its usual one, once that rests on a dozen frames."""
WEAKER_DB, RECOVERED_DB = 4.5, 2.5
"""A link is weaker from a fall of the first until that is below the second. Fading seldom lasts."""
SHARE_MEMORY = 48
"""The frames over which a receiver's share of frames from weaker links is taken."""
WEAKENED, SUSPECT, CALM = 0.5, 0.25, 0.1
"""That share when its antenna is at fault, when it may be, and when it is not."""
RETOLD_AFTER = 6 * HOUR
"""A slow sender takes many hours to show the whole loss. So the condition is told again with a
new figure after this long, and then whenever its age has doubled."""

JAMMED_PRR, JAMMED_FRAMES = 0.75, 30
"""A link is jammed when interference takes it below this PRR, over at least this many frames."""
JAMMED_SHARE, CLEARED_SHARE = 0.5, 0.2
"""A receiver's jammed links, as a share of its reliable ones, when it is jammed and no longer."""


@jit(inline=True)
def follow_signal(tables: Tables, link: LinkRecord, sighting: Sighting) -> None:
    """Take the signal of a link's newest frame."""
    if sighting.signal[RSSI] == ABSENT:
        return
    rssi = sighting.signal[RSSI] / 100
    if sighting.signal[FLOOR] and sighting.signal[SNR] != ABSENT:
        # LoRa's RSSI includes the noise, which most frames are weaker than.
        rssi -= 10 * np.log10(1 + 10 ** (-sighting.signal[SNR] / 1000))
    dst = tables.nodes[link.dst]
    receiver = dst.receiver
    link.rssi_frames += 1
    link.recent_rssi += (rssi - link.recent_rssi) / min(link.rssi_frames, RECENT_FRAMES)
    # While the receiver is in doubt, the usual level must not follow the fault.
    if link.rssi_frames <= KNOWN_FRAMES or receiver.weaker_share < SUSPECT:
        link.usual_rssi += (rssi - link.usual_rssi) / min(link.rssi_frames, USUAL_FRAMES)
    if link.rssi_frames > KNOWN_FRAMES:
        weaker = link.usual_rssi - link.recent_rssi > (RECOVERED_DB if link.weaker else WEAKER_DB)
        receiver.weaker_links += int(weaker) - int(link.weaker)
        link.weaker = weaker
        receiver.weaker_share += (weaker - receiver.weaker_share) / SHARE_MEMORY
        if receiver.weaker_share < CALM:
            receiver.calm_time = sighting.time


@jit(inline=True)
def follow_losses(tables: Tables, link: LinkRecord) -> None:
    """Note whether a link suffers interference."""
    config, frames = tables.config[0], link.window
    limit = config.good if link.jammed else JAMMED_PRR
    jammed = frames.frames >= JAMMED_FRAMES and window.prr(frames, config.window) < limit
    receiver = tables.nodes[link.dst].receiver
    # A link that is on the move, or whose receiver hears everybody worse, has its explanation.
    jammed = jammed and receiver.weaker_share < SUSPECT and not verdict.is_moving(tables, link)
    jammed = jammed and verdict.cause_by_level(tables, link) == causes.INTERFERENCE
    receiver.jammed_links += int(jammed) - int(link.jammed)
    link.jammed = jammed


@jit(inline=True)
def is_gateway(node: NodeRecord) -> bool:
    """Unlike a mote that also sends, it is not carried about, so its signal should not change."""
    return node.stream < 0 and node.receiver.senders >= presence.CROWD


@jit(inline=True)
def is_in_doubt(node: NodeRecord) -> bool:
    """Whether it is a gateway that hears its senders worse than it used to, or may do."""
    suspect = is_gateway(node) and node.receiver.weaker_share > SUSPECT
    return suspect or flags.holds(node, flags.WEAKENED)


@jit(inline=True)
def watch(tables: Tables, row: int, gateways: int, suspects: int, time: float) -> None:
    """`suspects` of the site's `gateways` hear their senders worse than they used to."""
    node = tables.nodes[row]
    receiver = node.receiver
    is_weather = 2 * (suspects - 1) > gateways - 1
    weakened = receiver.weaker_share > WEAKENED and receiver.weaker_links >= presence.CROWD
    if weakened and is_gateway(node) and not is_weather:
        if not flags.holds(node, flags.WEAKENED):
            receiver.retell_time = time + RETOLD_AFTER
        flags.put(tables, row, flags.WEAKENED, True, receiver.calm_time)
        if 0 < receiver.retell_time < time:
            age = time - node.conditions.since[flags.WEAKENED]
            receiver.retell_time = time + age
            flags.retell(tables, row, flags.WEAKENED)
    elif receiver.weaker_share < CALM:
        flags.put(tables, row, flags.WEAKENED, False, time)

    share = receiver.jammed_links / max(receiver.reliable_senders, 1)
    if receiver.jammed_links >= presence.CROWD and share >= JAMMED_SHARE:
        flags.put(tables, row, flags.JAMMED, True, time)
    elif receiver.jammed_links <= 1 or share < CLEARED_SHARE:
        flags.put(tables, row, flags.JAMMED, False, time)
