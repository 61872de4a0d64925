"""Each device's delivery, and that of several together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import fsum

import polars as pl

from motewatch.messages.limits import FORGET_SECONDS
from motewatch.reports.evidence import Evidence, Row, share, total
from motewatch.reports.history import HOUR
from motewatch.reports.model import Device, Group, Period, Status, Total

LONGEST_VISIT = 2 * HOUR
"""A phone or a car that goes by is heard for less, and a BLE address is changed sooner."""

_RANK = {"silent": 0, "missed": 0, "met": 1, "unknown": 2, "retired": 3}


def senders(evidence: Evidence) -> set[str]:
    """Those heard in the span, and those that should have been."""
    sums = evidence.node_sums
    heard = {node for node in sums if sums[node]["sent"] or sums[node]["received"]}
    missing = set()
    for node in evidence.nodes.values():
        start, end = evidence.service(node.node)
        remembered = node.last_heard is not None and node.last_heard > start - FORGET_SECONDS
        if remembered and start < end:
            missing.add(node.node)
    return heard | missing | evidence.reading_sums.keys()


def is_passer_by(evidence: Evidence, node: str) -> bool:
    """Whether it has no name, counter or readings, and did not stay."""
    sums, known = evidence.node_sums.get(node, {}), evidence.nodes.get(node)
    if sums.get("sent") or sums.get("frames") or node in evidence.reading_sums:
        return False
    if not known:
        return True
    if known.name or known.frames:
        return False
    stay = known.time - evidence.first_heard(node)
    return stay < min(LONGEST_VISIT, (evidence.latest - evidence.first) / 2)


def devices(evidence: Evidence, nodes: Iterable[str], target: float) -> list[Device]:
    """Worst first."""
    numbers, period = evidence.span.periods, evidence.span.period
    by_period: dict[str, list[float | None]] = defaultdict(lambda: [None] * len(numbers))
    counted = evidence.node_periods.filter(pl.col("sent") > 0)
    for node, time, sent, received in counted["node", "time", "sent", "received"].rows():
        by_period[node][int(time // period) - numbers[0]] = round(share(received, sent) or 0, 4)
    alone: dict[str, dict[str, int]] = defaultdict(dict)
    needed = evidence.link_sums.filter(pl.col("alone") > 0).sort("dst")
    for node, receiver, frames in needed["src", "dst", "alone"].rows():
        alone[node][receiver] = frames
    found = (_device(evidence, node, target, by_period[node], alone[node]) for node in nodes)
    return sorted(found, key=lambda one: (_RANK[one.status], one.availability or 0, one.node))


def _device(
    evidence: Evidence,
    node: str,
    target: float,
    by_period: list[float | None],
    alone: dict[str, int],
) -> Device:
    """`alone` has, by receiver, the device's frames that no other receiver heard."""
    sums, before = evidence.node_sums.get(node, {}), evidence.node_sums_before.get(node, {})
    readings, known = evidence.reading_sums.get(node, {}), evidence.nodes.get(node)
    sent, received = sums.get("sent"), sums.get("received") or 0
    delivery = share(received, sent)
    downtime = evidence.outages.of_device(node, evidence.service(node), counted=bool(sent))
    uptime = downtime.uptime if known and known.last_heard is not None else None
    availability = min(
        (figure for figure in (delivery, uptime) if figure is not None), default=None
    )
    status: Status
    if evidence.retired.get(node, evidence.end) < evidence.end:
        status = "retired"
    elif downtime.since is not None:
        status = "silent"
    elif availability is None:
        status = "unknown"
    else:
        status = "met" if availability >= target else "missed"
    return Device(
        node=node,
        name=evidence.name(node),
        group=evidence.group(node),
        status=status,
        availability=availability,
        sent=sent,
        received=received,
        delivery=delivery,
        delivery_before=share(before.get("received"), before.get("sent")),
        uptime=uptime,
        silent_since=downtime.since,
        airtime=sums.get("airtime") and round(sums["airtime"], 3),
        readings=readings.get("count") or 0,
        outliers=readings.get("flags") or 0,
        silences=downtime.intervals,
        delivery_by_period=by_period,
        delivery_without={
            receiver: share(received - frames, sent) or 0.0
            for receiver, frames in alone.items()
            if sent
        },
    )


def totals(evidence: Evidence, members: Sequence[Device]) -> Total:
    in_service = [device for device in members if device.status != "retired"]
    judged = [device.availability for device in in_service if device.availability is not None]
    sent, delivered = _counted(evidence.node_sums, members)
    sent_before, delivered_before = _counted(evidence.node_sums_before, members)
    return Total(
        devices=len(in_service),
        met=sum(device.status == "met" for device in members),
        silent=sum(device.status == "silent" for device in members),
        availability=share(fsum(judged), len(judged)),
        sent=sent or None,
        received=sum(device.received for device in members),
        delivery=share(delivered, sent),
        delivery_before=share(delivered_before, sent_before),
    )


def _counted(sums: dict[str, Row], members: Sequence[Device]) -> tuple[int, int]:
    """The frames sent and received, of the members that have a counter."""
    rows = [row for device in members if (row := sums.get(device.node)) and row["sent"]]
    return sum(row["sent"] for row in rows), sum(row["received"] or 0 for row in rows)


def groups(evidence: Evidence, listed: Sequence[Device]) -> list[Group]:
    """Worst first. There are none if no device is in one."""
    members: dict[str | None, list[Device]] = defaultdict(list)
    for device in listed:
        members[device.group].append(device)
    if not any(members):
        return []
    found = (Group(group=name, **dict(totals(evidence, own))) for name, own in members.items())
    return sorted(
        found, key=lambda one: (one.availability is None, one.availability or 0, one.group or "")
    )


def periods(evidence: Evidence, listed: Sequence[Device]) -> list[Period]:
    """Every period of the span, whether or not anything was heard in it."""
    span = evidence.span
    nodes = pl.Series([device.node for device in listed], dtype=pl.String)
    sums = (
        evidence.node_periods.filter(pl.col("node").is_in(nodes.implode()))
        .group_by(number=(pl.col("time") // span.period).cast(pl.Int64))
        .agg(
            total("sent"),
            pl.col("received").sum(),
            delivered=pl.col("received").filter(pl.col("sent") > 0).sum(),
        )
    )
    by_number = {number: counts for number, *counts in sums.rows()}
    found = []
    for number in span.periods:
        sent, received, delivered = by_number.get(number, (None, 0, 0))
        start, delivery = max(number * span.period, span.since), share(delivered, sent)
        found.append(Period(start=start, sent=sent, received=received, delivery=delivery))
    return found
