"""From a site's records to the columns of its messages, and which of them are due."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.links.forecast import routes
from motewatch.links.health import causes, verdict
from motewatch.links.messages import Link, Node
from motewatch.links.network import Network
from motewatch.links.publishing import summary
from motewatch.links.publishing.curves import Curves
from motewatch.links.records import LinkReport
from motewatch.stream.changes import Changes
from motewatch.stream.processor import Outputs
from motewatch.stream.records import Records
from motewatch.stream.table import Rows

REROUTE_SECONDS = 2.0
LINKS_ROUTED_PER_SECOND = 5_000
"""A large site is routed less often, so that routing takes under a hundredth of its time."""

_WORDS = {"state": verdict.STATES, "cause": causes.CAUSES, "role": summary.ROLES}
_LINK_FIGURES = list(Link.model_fields)[2:]
_FEW = 1_000
"""Below this many rows, a Python list is made sooner than polars has planned a query."""


class Publisher:
    """Builds messages when they are wanted. Nothing here is part of a snapshot."""

    def __init__(self, network: Network, names: dict[str, str]) -> None:
        self._network, self._names = network, names
        self._links, self._nodes, self._curves = Changes(), Changes(), Curves(network)
        self._routes = routes.Routes(np.zeros(0), np.zeros(0, np.int64))
        self._routed, self._stale_routes = -np.inf, False

    def due(self, wall: float, now: float) -> Outputs:
        network, outputs = self._network, {}
        for changed, changes in (
            (network.changed_links, self._links),
            (network.changed_nodes, self._nodes),
        ):
            if changed.any():
                changes.mark(np.flatnonzero(changed))
                changed[:], self._stale_routes = False, True
        pause = max(REROUTE_SECONDS, len(network.links.ids) / LINKS_ROUTED_PER_SECOND)
        if self._stale_routes and wall >= self._routed + pause:
            self._routed, self._stale_routes = wall, False
            self._reroute(now)
        if len(links := self._links.due(wall)):
            outputs["links"] = self.link_columns(self.describe(links, now))
        if len(nodes := self._nodes.due(wall)):
            nodes = nodes[self._is_active(nodes)]
        if len(nodes):
            outputs["nodes"] = self._node_columns(nodes, now)
        return outputs | self._curves.due(links, wall)

    def retire(self, nodes: Rows, links: Rows, now: float) -> Outputs:
        """The last messages of what is about to be forgotten."""
        outputs = self._curves.retire(links)
        if len(links):
            outputs["links"] = self.link_columns(self.describe(links, now))
        if len(active := nodes[self._is_active(nodes)]):
            outputs["nodes"] = self._node_columns(active, now)
        self._links.drop(links)
        self._nodes.drop(nodes)
        self._routed, self._stale_routes = -np.inf, True
        return {topic: frame.with_columns(gone=True) for topic, frame in outputs.items()}

    def describe(self, links: Rows, now: float) -> Records[LinkReport]:
        network, reports = self._network, LinkReport.blank(len(links))
        summary.describe_links(network.tables, network.counters.rows, links, reports, now)
        return reports

    def link_columns(self, reports: NDArray[Any] | Mapping[str, NDArray[Any]]) -> pl.DataFrame:
        ends = [_texts(end, self._network.nodes.ids, reports[end]) for end in ("src", "dst")]
        return pl.DataFrame(ends + [_column(name, reports[name]) for name in _LINK_FIGURES])

    def _is_active(self, nodes: Rows) -> NDArray[np.bool_]:
        """A node that is known only by name has nothing to show."""
        rows = self._network.tables.nodes
        return np.asarray(
            (rows["first_link"][nodes] >= 0) | (rows["receiver"]["senders"][nodes] > 0)
        )

    def _node_columns(self, nodes: Rows, now: float) -> pl.DataFrame:
        state, table = self._network.tables, self._network.nodes
        own = np.empty(len(state.links), np.int64)
        own = own[: summary.outgoing(state, nodes, own)]
        summaries = summary.NodeReport.blank(len(nodes))
        summary.describe_nodes(state, nodes, self.describe(own, now), summaries, now)
        ids = table.names(nodes)
        paths = [self._routes.path(node) for node in nodes.tolist()]
        costs = [path and round(float(self._routes.etx[path[0]]), 2) for path in paths]
        online = [(None, True, False)[flag] for flag in state.nodes["online"][nodes].tolist()]
        named = [[table.ids[hop] for hop in path] if path else None for path in paths]
        special = [
            pl.Series("node", ids, pl.String),
            pl.Series("name", [self._names.get(str(node)) for node in ids], pl.String),
            pl.Series("online", online, pl.Boolean),
            pl.Series("route", np.fromiter(named, object, len(named)), pl.Object),
            pl.Series("etx", costs, pl.Float64),
            _texts("sole_receiver", table.ids, summaries["sole_receiver"]),
        ]
        columns = {column.name: column for column in special}
        return pl.DataFrame(
            [columns[n] if n in columns else _column(n, summaries[n]) for n in Node.model_fields]
        )

    def _reroute(self, now: float) -> None:
        network = self._network
        nodes, links = network.tables.nodes, self.describe(network.live_links(), now)
        sinks = (nodes["receiver"]["senders"] > 0) & (nodes["first_link"] < 0)
        if chosen := network.settings.sinks:
            sinks[:] = False
            sinks[[network.nodes.index[sink] for sink in chosen if sink in network.nodes.index]] = 1
        # The cheapest-looking of many paths is apt to be an overrated one, so doubt counts against.
        cautious = (links["prr_forecast"] + links["forecast_low"]) / 2
        prr = np.where(links["state"] == verdict.SILENT, 0.0, cautious)
        before, self._routes = self._routes, routes.find(links["src"], links["dst"], prr, sinks)
        moved = np.ones(len(nodes), np.bool_)
        known = len(before.hop)
        moved[:known] = before.hop != self._routes.hop[:known]
        # A route changes with any of its later hops.
        hop = np.where(self._routes.hop < 0, np.arange(len(nodes)), self._routes.hop)
        while (moved[hop] > moved).any():
            moved |= moved[hop]
        self._nodes.mark(np.flatnonzero(moved))


def _column(name: str, values: NDArray[Any]) -> pl.Series:
    values = np.ascontiguousarray(values)
    if name in _WORDS:
        return _texts(name, _WORDS[name], values)
    if values.dtype.kind == "f":
        return pl.Series(name, values, nan_to_null=True)
    if len(values) < _FEW:
        return pl.Series(
            name, [None if value < 0 else value for value in values.tolist()], pl.Int64
        )
    column = pl.Series(name, values.astype(np.int64, copy=False))
    return column.set(column < 0, None) if values.min() < 0 else column


def _texts(name: str, texts: Sequence[str | None], places: NDArray[np.integer]) -> pl.Series:
    """The text at each place; null for -1."""
    if len(places) < _FEW + 2 * len(texts):
        return pl.Series(name, [None if at < 0 else texts[at] for at in places.tolist()], pl.String)
    unsigned = (places.astype(np.int32) + 1).view(np.uint32)
    return pl.Series(name, [None, *texts], pl.String)[unsigned]
