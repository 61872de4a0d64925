"""All that a report reads from a history, gathered once for its parts to share."""

from typing import Any

import polars as pl

from motewatch.alerts.messages import Incident, Muted
from motewatch.links.messages import Node
from motewatch.messages.rollups import LinkRollup, NodeRollup, ReadingRollup, Rollup
from motewatch.outliers.messages import Battery
from motewatch.reports.downtime import Outages
from motewatch.reports.history import HOUR, History, Span
from motewatch.reports.model import Interval

Row = dict[str, Any]

SIGNAL_SHARE = 0.25
"""A receiver's signal in this last share of the span is compared with that around the span's start.
The mean of the whole span would hide a fault that began late in it."""

_SIGNAL = ("rssi_count", "rssi_sum", "snr_count", "snr_sum")
NODES = NodeRollup.only("sent", "received", "frames", "airtime")
LINKS = LinkRollup.only("received", "alone", *_SIGNAL)
READINGS = ReadingRollup.only("count", "flags")
"""These three are all that a report takes of the rollups."""


class Evidence:
    def __init__(self, history: History, span: Span) -> None:
        self.span = span
        since, until, period = span.since, span.until, span.period
        self.nodes = {node.node: node for node in history.messages(Node)}
        self.incidents = history.messages(Incident)
        self.batteries = history.messages(Battery)
        self.retired = {mute.node: mute.time for mute in history.messages(Muted) if mute.retired}
        self.outages = Outages(self.incidents, self.nodes)

        # Stored rollups give the first time only to the hour.
        first, last = history.extent or (until, since)
        self.first = first // min(period, HOUR) * min(period, HOUR)
        self.latest = history.present if self.outages.network_is_silent else last
        """Up to when we know what each node did."""
        self.end = min(until, self.latest)

        self.node_periods = history.sums(NODES, since, until, period)
        self.node_sums = _by_node(NODES, self.node_periods)
        self.node_sums_before = _by_node(NODES, history.sums(NODES, span.earlier(1), since))
        self.reading_sums = _by_node(READINGS, history.sums(READINGS, since, until))

        links = history.sums(LINKS, since, until, period)
        self.link_sums = links.group_by("src", "dst").agg(pl.col("received", "alone").sum())
        self.link_periods = links.select("src", "dst", "time", *_SIGNAL)
        before = history.sums(LINKS, span.earlier(SIGNAL_SHARE), since)
        self.links_before = before.select(self.link_periods.columns)

    def name(self, node: str) -> str | None:
        return known.name if (known := self.nodes.get(node)) else None

    def group(self, node: str) -> str | None:
        return known.group if (known := self.nodes.get(node)) else None

    def first_heard(self, node: str) -> float:
        """A node that was forgotten and came back has rollups from before its `first_heard`."""
        known = self.nodes.get(node)
        if not known or known.first_heard is None:
            return self.first
        sums = self.node_sums_before.get(node) or self.node_sums.get(node)
        return max(self.first, min(known.first_heard, sums["time"] if sums else known.first_heard))

    def service(self, node: str) -> Interval:
        """The part of the span in which the node was meant to work."""
        start = max(self.span.since, self.first_heard(node))
        return start, min(self.end, self.retired.get(node, self.end))


def total(name: str) -> pl.Expr:
    """A column's sum, which is null if all of its values are."""
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum())


def share(part: float | None, whole: float | None) -> float | None:
    return min(1.0, (part or 0) / whole) if whole else None


def _by_node(kind: type[Rollup], rollups: pl.DataFrame) -> dict[str, Row]:
    """Each node's sums, with the `time` of its first row."""
    sums = rollups.group_by("node").agg(pl.col("time").min(), *map(total, kind.merges()))
    return {row["node"]: row for row in sums.iter_rows(named=True)}
