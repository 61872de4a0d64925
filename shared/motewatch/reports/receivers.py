"""Each receiver's uptime, its load and signal against its own past, and who depends on it."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from motewatch.reports.evidence import SIGNAL_SHARE, Evidence
from motewatch.reports.model import Dependant, Device, Receiver

LEAST_FRAMES = 10
"""A link's mean RSSI counts from this many frames, when fading moves it by only a dB or two."""
LEAST_SENDERS, STRONGEST_SENDERS = 3, 5
"""With fewer than 3, a change of signal may be one sender's own. Among 5, two may have moved."""


def receivers(
    evidence: Evidence, listed: Sequence[Device], target: float, whole_site: bool
) -> list[Receiver]:
    """Those that heard the listed devices. For the `whole_site`, also those that heard nobody."""
    nodes = pl.Series([device.node for device in listed], dtype=pl.String)
    heard = evidence.link_sums.filter(pl.col("received") > 0, pl.col("src").is_in(nodes.implode()))
    senders: dict[str, int] = dict(heard["dst"].value_counts().rows())
    for node in _known_receivers(evidence) if whole_site else ():
        start, end = evidence.service(node)
        if start < end:
            senders.setdefault(node, 0)
    signal_changes, dependants = _signal_changes(evidence), _dependants(listed, target)
    found = []
    for receiver, count in senders.items():
        downtime = evidence.outages.of_receiver(receiver, evidence.service(receiver))
        frames = evidence.node_sums.get(receiver, {}).get("frames") or 0
        before = evidence.node_sums_before.get(receiver, {}).get("frames")
        found.append(
            Receiver(
                node=receiver,
                name=evidence.name(receiver),
                uptime=downtime.uptime,
                down_since=downtime.since,
                outages=downtime.intervals,
                frames=frames,
                frames_before=before,
                load_change=_load_change(evidence, receiver, frames, before),
                senders=count,
                signal_change=signal_changes.get(receiver),
                dependants=dependants[receiver],
            )
        )
    return sorted(found, key=lambda one: (one.uptime is None, one.uptime, -one.frames, one.node))


def _known_receivers(evidence: Evidence) -> set[str]:
    """A station that only measures ranges has no frames, so it is known by its outages alone."""
    heard = {node.node for node in evidence.nodes.values() if node.role in ("receiver", "both")}
    return heard | {one.subject for one in evidence.incidents if one.rule == "receiver_down"}


def _load_change(evidence: Evidence, node: str, frames: int, before: int | None) -> float | None:
    """It compares rates, since the history may cover only a part of either span."""
    start, end = evidence.service(node)
    seconds_before = start - max(evidence.span.earlier(1), evidence.first_heard(node))
    if not before or seconds_before <= 0 or end <= start:
        return None
    return round(frames / (end - start) / (before / seconds_before) - 1, 3)


def _signal_changes(evidence: Evidence) -> dict[str, float]:
    """By receiver, the median change of signal over its strongest senders.

    A receiver that grows deaf loses the faintest frames of its weak senders, so their mean hardly
    falls. And one mean over all frames would change with who happens to send.
    """
    start = max(evidence.span.since, evidence.first)
    part, period = SIGNAL_SHARE * (evidence.end - start), evidence.span.period
    rows = pl.concat([evidence.links_before, evidence.link_periods])
    middle = (pl.col("time") // period + 0.5) * period
    past = _signals(rows.filter(middle < start + part))
    recent = _signals(rows.filter(middle > evidence.end - part))
    change = (pl.col("signal_recent") - pl.col("signal")).head(STRONGEST_SENDERS)
    changes = (
        past.join(recent, ["src", "dst"], suffix="_recent")
        .sort("signal", "src", descending=True)
        .filter(pl.len().over("dst") >= LEAST_SENDERS)
        .group_by("dst")
        .agg(change.median().round(1))
    )
    return dict(changes.rows())


def _signals(rollups: pl.DataFrame) -> pl.DataFrame:
    """Each link's mean signal in dBm. RSSI includes the noise, which the SNR takes out again."""
    rssi, snr = (pl.col(f"{name}_sum") / pl.col(f"{name}_count") for name in ("rssi", "snr"))
    noise = (10 * (1 + 10 ** (-snr / 10)).log10()).fill_nan(0)
    sums = rollups.drop("time").group_by("src", "dst").sum()
    enough = sums.filter(pl.col("rssi_count") >= LEAST_FRAMES)
    return enough.select("src", "dst", signal=(rssi - noise).round(2))


def _dependants(listed: Sequence[Device], target: float) -> dict[str, list[Dependant]]:
    """By receiver, the devices that it keeps at the target.

    One that misses the target anyway counts if the receiver's loss alone would make it miss.
    """
    found: dict[str, list[Dependant]] = defaultdict(list)
    for device in listed:
        delivery = device.delivery or 0.0
        for receiver, without in device.delivery_without.items():
            if without < target <= delivery or delivery - without > 1 - target:
                figures = {"delivery": delivery, "delivery_without": without}
                found[receiver].append(Dependant(node=device.node, name=device.name, **figures))
    for own in found.values():
        own.sort(key=lambda dependant: (dependant.delivery_without, dependant.node))
    return found
