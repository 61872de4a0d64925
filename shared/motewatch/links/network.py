"""A site's links, streams and nodes: finding their rows, forgetting them, and saving them."""

import sys
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.links.accounting.nodes import list_links
from motewatch.links.accounting.rollups import Buffer, LinkSums, NodeSums
from motewatch.links.counting.packets import FIGURES
from motewatch.links.counting.window import Window
from motewatch.links.efdtr.bins import Histogram
from motewatch.links.efdtr.estimators import FEATURES, TREE_NODES
from motewatch.links.efdtr.tree import TreeNode
from motewatch.links.forecast.prr import Forecast
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.nodes import NodeRecord
from motewatch.links.records.site import SiteRecord
from motewatch.links.records.tables import Config, LinkReport, Step, Tables
from motewatch.links.settings import LinkSettings
from motewatch.stream.clock import Clock
from motewatch.stream.processor import State
from motewatch.stream.table import SEPARATOR, PairIndex, Rows, Table, copy_fields, grown


class Network:
    """The tables of one site. `tables` is how kernels see them."""

    def __init__(self, settings: LinkSettings, most_links: int) -> None:
        self.settings = settings
        self.links, self.streams = Table(LinkRecord, most_links), Table(Stream, most_links)
        self.nodes = Table(NodeRecord, sys.maxsize)  # Bounded by the links, and by the processor.
        self.site, self.config = SiteRecord.blank(), Config.blank()
        self.configure(**settings.model_dump(include={"window", "step", "good", "poor"}))
        self.configure(paper=settings.method == "leil")
        self.clock = Clock()
        # A row for each link. They are no part of its record, which must not vary with the settings
        # or every kernel would compile anew.
        self.pools: dict[str, NDArray[Any]] = {
            "rings": np.zeros((0, settings.window, FIGURES), np.int16),
            "trees": np.zeros((0, TREE_NODES), TreeNode.dtype),
            "histograms": np.zeros((0, TREE_NODES, len(FEATURES)), Histogram.dtype),
        }
        self.changed_links, self.changed_nodes = np.zeros(0, np.bool_), np.zeros(0, np.bool_)
        self._index = PairIndex(self.links)
        self._latest_sums = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self.make_buffers(0)

    def configure(self, **values: float) -> None:
        for name, value in values.items():
            self.config[name][0] = value

    def make_buffers(self, room: int) -> None:
        """Replace the buffers that kernels leave their results in, which must be empty."""
        watching = bool(self.config["watching"][0])
        self.steps, self.reports = Step.blank(room), LinkReport.blank(room * (not watching))
        self._sums = [
            (kind.blank(1 + room * watching), np.ones(1, np.int64)) for kind in (LinkSums, NodeSums)
        ]
        self.refresh()

    def has_links(self, node: str) -> bool:
        """Whether it has sent or received a packet, or is in a neighbour table."""
        row, nodes = self.nodes.index.get(node), self.tables.nodes
        return row is not None and (
            nodes["first_link"][row] >= 0 or nodes["receiver"]["senders"][row] > 0
        )

    def dependants(self, receiver: int) -> Rows:
        links = self.links.rows
        return np.asarray(links["src"][(links["dst"] == receiver) & links["depends"]])

    def ends(self, links: Rows) -> list[pl.Series]:
        """The columns `src` and `dst` of these links."""
        return [self.nodes.column(end, self.links.rows[end][links]) for end in ("src", "dst")]

    def find(self, src: pl.Series, dst: pl.Series) -> Rows:
        """The rows of these links, which are made if new; -1 for those past the limit."""
        return self._index.find(src, dst, self._look_up)

    def _look_up(self, src: pl.Series, dst: pl.Series) -> Rows:
        known = len(self.links.index)
        ends = zip(src.to_list(), dst.to_list(), strict=True)
        rows = self.links.lookup(list(map(SEPARATOR.join, ends)))
        if added := len(self.links.index) - known:
            newest = reversed(self.links.index.items())
            self._connect([next(newest) for _ in range(added)][::-1])
        return rows

    def _stream_id(self, link: str) -> str:
        return link if self.settings.counter == "link" else link.partition(SEPARATOR)[0]

    def forget(self, nodes: Rows, links: Rows) -> None:
        """Drop these nodes, and these links, which are all of theirs."""
        self.links.forget(links)
        self.nodes.forget(nodes)
        self.clock.forget(nodes)
        for name in ("trees", "histograms"):
            self.pools[name][links] = 0
        self.changed_links[links] = self.changed_nodes[nodes] = False
        self._list_links()
        streams = np.fromiter(self.streams.index.values(), np.int64)
        self.streams.forget(streams[self.streams.rows["size"][streams] == 0])

    def live_links(self) -> Rows:
        return np.fromiter(self.links.index.values(), np.int64)

    def refresh(self) -> None:
        """Follow the tables after they have grown."""
        count = len(self.links.ids)
        self.pools = {name: grown(pool, count) for name, pool in self.pools.items()}
        self.changed_links = grown(self.changed_links, count)
        self.changed_nodes = grown(self.changed_nodes, len(self.nodes.ids))
        self.clock.make_room(np.array([len(self.nodes.ids)]))
        links, nodes = self._latest_sums
        self._latest_sums = grown(links, count), grown(nodes, len(self.nodes.ids))
        self.tables = Tables(
            *(self.site, self.config, self.clock.readings, self.clock.pulses),
            *(self.links.rows, self.streams.rows, self.nodes.rows, self.pools["rings"]),
            *(self.changed_links, self.changed_nodes, self.steps, self.reports),
            Buffer(*self._sums[0], self._latest_sums[0]),
            Buffer(*self._sums[1], self._latest_sums[1]),
        )

    def snapshot(self) -> State:
        return {
            "settings": self.settings.model_dump(include={"method", "counter", "window"}),
            "site": self.site,
            "clock": self.clock.snapshot(),
            **{name: getattr(self, name).snapshot() for name in _TABLES},
            **{name: pool[: len(self.links.ids)] for name, pool in self.pools.items()},
        }

    def restore(self, state: State) -> None:
        """Totals always carry on. What was learned under other settings is learned again."""
        then, now = state["settings"], self.settings
        for name in _TABLES:
            getattr(self, name).restore(state[name])
        copy_fields(self.site, state["site"])
        self.clock.restore(state["clock"])
        kept = ["rings"] * (then["window"] == now.window)
        kept += ["trees", "histograms"] * (bool(kept) and then["method"] == now.method)
        self.pools = {
            name: state[name].astype(pool.dtype) if name in kept else pool[:0]
            for name, pool in self.pools.items()
        }
        if not kept:
            links = self.links.rows
            links["window"][:], links["forecast"][:] = Window.blank(), Forecast.blank()
            links["since_step"][:] = links["losses"]["in_outage"] = 0
        if then["counter"] != now.counter:
            self._restart_streams()
        self.refresh()
        self.changed_links[self.live_links()] = True
        self.changed_nodes[: len(self.nodes.ids)] = True

    def _connect(self, added: list[tuple[str, int]]) -> None:
        ends = [name for link, _ in added for name in link.split(SEPARATOR)]
        streams = [self._stream_id(link) for link, _ in added]
        rows, nodes = [row for _, row in added], self.nodes.lookup(ends)
        self.links.rows["src"][rows], self.links.rows["dst"][rows] = nodes[::2], nodes[1::2]
        self.links.rows["stream"][rows] = self.streams.lookup(streams)
        self.refresh()

    def _restart_streams(self) -> None:
        self.streams = Table(Stream, self.streams.limit)
        for field in ("first", "heard", "newest", "newest_uncounted", "holds"):
            self.links.rows[field][:] = 0
        if self.settings.counter == "none":
            self.links.rows["counted"][:] = False
        self._connect(list(self.links.index.items()))
        self.streams.rows["seen"][:] = self.site["timeline"]["now"]
        self.site["first_queued"][0] = -1
        self._list_links()

    def _list_links(self) -> None:
        """Build the lists of links, and the counts that go with them, anew."""
        streams, nodes = self.streams.rows, self.nodes.rows
        streams["first_link"][:] = nodes["first_link"][:] = nodes["stream"][:] = -1
        streams["size"][:] = nodes["swinging_links"][:] = 0
        for count in ("senders", "reliable_senders", "weaker_links", "jammed_links"):
            nodes["receiver"][count] = 0
        self.site["holders"][0] = self.links.rows["holds"].sum()
        list_links(self.tables, self.live_links())


_TABLES = ("links", "streams", "nodes")
