"""From a site's records to the columns of its messages, and which of them are due."""

from collections.abc import Callable, Mapping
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
from motewatch.links.records.nodes import Delivery
from motewatch.links.records.tables import LinkReport
from motewatch.stream.changes import Changes
from motewatch.stream.processor import Outputs
from motewatch.stream.records import Records
from motewatch.stream.table import Rows, grown

REROUTE_SECONDS = 2.0
"""The least wall time between two searches for routes."""
LINKS_ROUTED_PER_SECOND = 5_000
"""A large site is routed less often, so that routing takes under a hundredth of its time."""

_WORDS = {"state": verdict.STATES, "cause": causes.CAUSES, "role": summary.ROLES}
MOST_DEPENDANTS = 1_000
"""A node's message names at most this many."""
DESCRIPTION = ("name", "group", "profile")

_FLAGS = ("last_hop", "used", "online", "retired", "passer_by")
_LINK_FIGURES = list(Link.model_fields)[2:]


class Publisher:
    """Builds messages when they are wanted. Nothing here is part of a snapshot.

    `descriptions` holds what `devices` rows have said of each node. A node is published only if
    `shows` its id.
    """

    def __init__(
        self,
        network: Network,
        descriptions: Mapping[str, Mapping[str, str]],
        shows: Callable[[str], bool],
    ) -> None:
        self._network, self._descriptions, self._shows = network, descriptions, shows
        self._links, self._nodes, self._curves = Changes(), Changes(), Curves(network)
        self._routes = routes.Routes(np.zeros(0), np.zeros(0, np.int64))
        self._routed, self._stale_routes = -np.inf, False
        self._used = np.zeros(0, np.bool_)
        self._dependants: dict[int, list[str]] = {}

    def due(self, wall: float) -> Outputs:
        network, outputs = self._network, {}
        if network.changed_links.any() or network.changed_nodes.any():
            self._links.mark(np.flatnonzero(network.changed_links))
            self._nodes.mark(np.flatnonzero(network.changed_nodes))
            network.changed_links[:] = network.changed_nodes[:] = False
            self._stale_routes = True
        pause = max(REROUTE_SECONDS, len(network.links.ids) / LINKS_ROUTED_PER_SECOND)
        if self._stale_routes and wall >= self._routed + pause:
            self._routed, self._stale_routes = wall, False
            self.reroute()
        if len(links := self._links.due(wall)):
            outputs["links"] = self.link_columns(self.describe(links))
        return outputs | self._node_messages(self._nodes.due(wall)) | self._curves.due(links, wall)

    def retire(self, nodes: Rows, links: Rows) -> Outputs:
        """The last messages of what is about to be forgotten."""
        tables, outputs = self._network.tables, self._curves.retire(links)
        if len(links):
            passing = ~tables.nodes["resident"][tables.links["src"][links]]
            last = self.link_columns(self.describe(links))
            outputs["links"] = last.with_columns(passer_by=passing)
        outputs |= self._node_messages(nodes)
        self._links.drop(links)
        self._nodes.drop(nodes)
        self._used[links] = False
        self._routed, self._stale_routes = -np.inf, True
        return {topic: frame.with_columns(gone=True) for topic, frame in outputs.items()}

    def describe(self, links: Rows) -> Records[LinkReport]:
        network, reports = self._network, LinkReport.blank(len(links))
        summary.describe_links(network.tables, links, reports)
        self._used = grown(self._used, len(network.links.ids))
        reports["used"][:] = self._used[links]
        return reports

    def link_columns(self, reports: NDArray[Any] | Mapping[str, NDArray[Any]]) -> pl.DataFrame:
        ends = [self._network.nodes.column(end, reports[end]) for end in ("src", "dst")]
        return pl.DataFrame(ends + [_column(name, reports[name]) for name in _LINK_FIGURES])

    def reroute(self) -> None:
        """Renew what depends on the whole site: routes, the links in use, and dependants."""
        network = self._network
        nodes, links = network.tables.nodes, self.describe(network.live_links())
        sinks = (nodes["receiver"]["senders"] > 0) & (nodes["first_link"] < 0)
        if chosen := network.settings.sinks:
            sinks[:] = False
            sinks[[network.nodes.index[sink] for sink in chosen if sink in network.nodes.index]] = 1
        # The cheapest-looking of many paths is apt to be an overrated one, so doubt counts against.
        cautious = (links["prr_forecast"] + links["forecast_low"]) / 2
        prr = np.where(links["state"] == verdict.SILENT, 0.0, cautious)
        before, self._routes = self._routes, routes.find(links["src"], links["dst"], prr, sinks)
        self._nodes.mark(self._routes.changed_since(before))
        depends = network.tables.links["depends"][links["link"]]
        self._find_used(links, depends)
        self._find_dependants(links[depends])

    def _find_used(self, links: Records[LinkReport], depends: NDArray[np.bool_]) -> None:
        # A sender with no route uses its best link: by PRR, and among equals by signal.
        working = (links["state"] != verdict.SILENT) & (links["received"] > 0)
        merits = (np.nan_to_num(links[name]) for name in ("lqi", "rssi", "prr_counted"))
        order = np.lexsort((*merits, working))
        best = np.full(len(self._routes.hop), -1)
        best[links["src"][order]] = links["dst"][order]
        hop = np.where(self._routes.hop < 0, best, self._routes.hop)
        was_used = links["used"] > 0
        failed = np.isin(links["cause"], (causes.SENDER_DOWN, causes.RECEIVER_DOWN)) & ~working
        used = (hop[links["src"]] == links["dst"]) | depends | (was_used & failed)
        self._used[links["link"]] = used
        self._links.mark(links["link"][used != was_used])

    def _find_dependants(self, links: Records[LinkReport]) -> None:
        before, self._dependants, ids = self._dependants, {}, self._network.nodes.ids
        for src, dst in zip(links["src"].tolist(), links["dst"].tolist(), strict=True):
            self._dependants.setdefault(dst, []).append(ids[src] or "")
        changed = [
            row for row in before | self._dependants if before.get(row) != self._dependants.get(row)
        ]
        self._nodes.mark(np.array([row for row in changed if ids[row]], np.int64))

    def _node_messages(self, nodes: Rows) -> Outputs:
        table = self._network.nodes
        nodes = nodes[[bool(node and self._shows(node)) for node in table.names(nodes)]]
        if not len(nodes):
            return {}
        reports, rows = summary.NodeReport.blank(len(nodes)), nodes.tolist()
        summary.describe_nodes(self._network.tables, nodes, reports, Delivery.blank())
        ids = table.names(nodes)
        said = [self._descriptions.get(node or "", {}) for node in ids]
        paths = [self._routes.path(row) for row in rows]
        costs = [path and round(float(self._routes.etx[path[0]]), 2) for path in paths]
        named = ([table.ids[hop] for hop in path] if path else None for path in paths)
        dependants = (
            sorted(self._dependants.get(row, ()))[:MOST_DEPENDANTS] if senders else None
            for row, senders in zip(rows, reports["senders"].tolist(), strict=True)
        )
        special = [
            pl.Series("node", ids, pl.String),
            *(pl.Series(name, [own.get(name) for own in said], pl.String) for name in DESCRIPTION),
            pl.Series("route", np.fromiter(named, object, len(rows)), pl.Object),
            pl.Series("dependants", np.fromiter(dependants, object, len(rows)), pl.Object),
            pl.Series("etx", costs, pl.Float64),
            table.column("sole_receiver", reports["sole_receiver"]),
        ]
        columns = {column.name: column for column in special}
        fields = (columns[n] if n in columns else _column(n, reports[n]) for n in Node.model_fields)
        return {"nodes": pl.DataFrame(list(fields))}


def _column(name: str, values: NDArray[Any]) -> pl.Series:
    """A field of a report, in which NaN or -1 stands for null."""
    if name in _WORDS:
        return pl.Series(name, [None, *_WORDS[name]], pl.String).gather(values + 1)
    if values.dtype.kind == "f":
        return pl.Series(name, values, nan_to_null=True)
    column = pl.Series(name, values.astype(np.bool_ if name in _FLAGS else np.int64))
    return column.scatter(np.flatnonzero(values < 0), None) if (values < 0).any() else column
