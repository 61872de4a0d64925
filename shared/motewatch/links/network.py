"""A site's links, streams and nodes: finding their rows, forgetting them, and saving them."""

import sys
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.links import accounting
from motewatch.links.counting.jumps import Counter
from motewatch.links.counting.packets import FIGURES
from motewatch.links.counting.window import Window
from motewatch.links.efdtr.bins import Histogram
from motewatch.links.efdtr.tree import TreeNode
from motewatch.links.estimators import FEATURES, TREE_NODES
from motewatch.links.forecast.prr import Forecast
from motewatch.links.records import (
    Config,
    LinkRecord,
    LinkReport,
    NodeRecord,
    SiteRecord,
    Step,
    Stream,
    Tables,
)
from motewatch.links.settings import LinkSettings
from motewatch.stream.processor import State
from motewatch.stream.table import SEPARATOR, PairIndex, Rows, Table, copy_fields


class Network:
    """The tables of one site. `tables` is how kernels see them."""

    def __init__(self, settings: LinkSettings, most_links: int) -> None:
        self.settings = settings
        self.links = Table(LinkRecord, most_links)
        # A stream and its counter have the same row.
        self.streams, self.counters = Table(Stream, most_links), Table(Counter, most_links)
        self.nodes = Table(NodeRecord, sys.maxsize)  # Bounded by the links, and by the processor.
        self.site, self.config = SiteRecord.blank(), Config.blank()
        paper = settings.method == "leil"
        self.config[0] = settings.window, settings.step, settings.good, settings.poor, paper
        # A row for each link. They are no part of its record, which must not vary with the settings
        # or every kernel would compile anew.
        self.pools: dict[str, NDArray[Any]] = {
            "rings": np.zeros((0, settings.window, FIGURES), np.int16),
            "trees": np.zeros((0, TREE_NODES), TreeNode.dtype),
            "histograms": np.zeros((0, TREE_NODES, len(FEATURES)), Histogram.dtype),
        }
        self.changed_links, self.changed_nodes = np.zeros(0, np.bool_), np.zeros(0, np.bool_)
        self.steps, self.reports = Step.blank(0), LinkReport.blank(0)
        self._index = PairIndex(self.links)
        self.refresh()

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
        for name in ("trees", "histograms"):
            self.pools[name][links] = 0
        self.changed_links[links] = self.changed_nodes[nodes] = False
        self._list_links()
        unused = np.fromiter(self.streams.index.values(), np.int64)
        unused = unused[self.streams.rows["size"][unused] == 0]
        self.streams.forget(unused)
        self.counters.forget(unused)

    def live_links(self) -> Rows:
        return np.fromiter(self.links.index.values(), np.int64)

    def refresh(self) -> None:
        """Follow the tables after they have grown."""
        count = len(self.links.ids)
        self.pools = {name: _grown(pool, count) for name, pool in self.pools.items()}
        self.changed_links = _grown(self.changed_links, count)
        self.changed_nodes = _grown(self.changed_nodes, len(self.nodes.ids))
        self.tables = Tables(
            *(self.site, self.config, self.links.rows, self.streams.rows, self.nodes.rows),
            *(self.pools["rings"], self.changed_links, self.changed_nodes),
            *(self.steps, self.reports),
        )

    def snapshot(self) -> State:
        return {
            "settings": self.settings.model_dump(include={"method", "counter", "window"}),
            "site": self.site,
            **{name: getattr(self, name).snapshot() for name in _TABLES},
            **{name: pool[: len(self.links.ids)] for name, pool in self.pools.items()},
        }

    def restore(self, state: State) -> None:
        """Totals always carry on. What was learned under other settings is learned again."""
        then, now = state["settings"], self.settings
        for name in _TABLES:
            getattr(self, name).restore(state[name])
        copy_fields(self.site, state["site"])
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
        self.counters.lookup(streams)
        self.refresh()

    def _restart_streams(self) -> None:
        self.streams = Table(Stream, self.streams.limit)
        self.counters = Table(Counter, self.counters.limit)
        for field in ("first", "heard"):
            self.links.rows[field][:] = 0
        if self.settings.counter == "none":
            self.links.rows["counted"][:] = False
        self._connect(list(self.links.index.items()))
        self.streams.rows["seen"][:] = self.site["blindness"]["heard"]
        self._list_links()

    def _list_links(self) -> None:
        """Build the lists of links anew. A jump that was in doubt is dropped."""
        links, streams, nodes = self.links.rows, self.streams.rows, self.nodes.rows
        streams["first_link"][:] = nodes["first_link"][:] = nodes["stream"][:] = -1
        streams["size"][:] = nodes["receiver"]["senders"] = nodes["receiver"][
            "reliable_senders"
        ] = 0
        links["holds"][:], self.counters.rows["holder"][:], self.site["holders"][:] = False, -1, 0
        accounting.list_links(self.tables, self.live_links())


_TABLES = ("links", "streams", "counters", "nodes")


def _grown(pool: NDArray[Any], count: int) -> NDArray[Any]:
    if count <= len(pool):
        return pool
    # Zeroed pages cost no memory until they are written to.
    grown = np.zeros((2 * count, *pool.shape[1:]), pool.dtype)
    grown[: len(pool)] = pool
    return grown
