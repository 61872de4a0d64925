"""A site's links, streams and nodes: finding their rows, forgetting them, and saving them."""

import sys
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.links import accounting, counter, forecast, records, tree
from motewatch.links.bins import HISTOGRAM
from motewatch.links.estimators import TREE_NODES
from motewatch.links.settings import LinkSettings
from motewatch.stream.compiling import Records
from motewatch.stream.processor import State
from motewatch.stream.shortcuts import Shortcuts
from motewatch.stream.table import Rows, Table

SEPARATOR = "\0"
"""Between the ends of a link, in its id. No node's id contains it."""


class Network:
    """The tables of one site. `arrays` is how kernels see them."""

    def __init__(self, settings: LinkSettings, most_links: int) -> None:
        self.settings = settings
        self.links = Table(records.LINK, most_links)
        self.streams = Table(records.STREAM, most_links)
        self.counters = Table(records.COUNTER, most_links, **counter.BLANK)
        self.nodes = Table(records.NODE, sys.maxsize)  # Bounded by the links, and by the processor.
        self.site = np.zeros(1, records.SITE)
        self.config = np.zeros(1, records.CONFIG)
        paper = settings.method == "leil"
        self.config[0] = settings.window, settings.step, settings.good, settings.poor, paper
        # Their size follows the settings, which a record's must not: it would compile anew.
        self.pools: dict[str, NDArray[Any]] = {
            "rings": np.zeros((0, settings.window, 4), np.int16),
            "trees": np.zeros((0, TREE_NODES), tree.NODE),
            "histograms": np.zeros((0, TREE_NODES, 3), HISTOGRAM),
        }
        self.changed_links, self.changed_nodes = np.zeros(0, np.bool_), np.zeros(0, np.bool_)
        self.steps: Records = np.zeros(0, records.STEP)
        self.reports: Records = np.zeros(0, records.REPORT)
        self._shortcuts = Shortcuts()
        self.refresh()

    def find(self, src: pl.Series, dst: pl.Series) -> Rows:
        """The rows of these links, which are made if new; -1 for those past the limit."""
        return self._shortcuts.find(src, dst, self._look_up)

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
        self._shortcuts = Shortcuts()
        self.links.forget(links)
        self.nodes.forget(nodes)
        for name in ("trees", "histograms"):
            self.pools[name][links] = 0
        self.changed_links[links] = self.changed_nodes[nodes] = False
        self._rechain()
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
        self.arrays = accounting.Arrays(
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
        self._shortcuts = Shortcuts()
        for name in _TABLES:
            getattr(self, name).restore(state[name])
        for field in set(state["site"].dtype.names) & set(records.SITE.names or ()):
            self.site[field] = state["site"][field]
        kept = ["rings"] * (then["window"] == now.window)
        kept += ["trees", "histograms"] * (bool(kept) and then["method"] == now.method)
        self.pools = {
            name: state[name].astype(pool.dtype) if name in kept else pool[:0]
            for name, pool in self.pools.items()
        }
        if not kept:
            for field in ("frames", "slot", "due", "sums", "counts", *forecast.LINK_FIELDS):
                self.links.rows[field] = 0
            self.links.rows["outage"] = 0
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
        self.streams = Table(records.STREAM, self.streams.limit)
        self.counters = Table(records.COUNTER, self.counters.limit, **counter.BLANK)
        for field in ("first", "heard", "held"):
            self.links.rows[field] = 0
        if self.settings.counter == "none":
            self.links.rows["counted"] = False
        self.site["held"] = 0
        self._connect(list(self.links.index.items()))
        self.streams.rows["seen"] = self.site["heard"]
        self._rechain()

    def _rechain(self) -> None:
        """Build the lists of links anew. A jump that was in doubt is dropped."""
        links, streams, nodes = self.links.rows, self.streams.rows, self.nodes.rows
        streams["links"] = streams["size"] = 0
        nodes["links"] = nodes["senders"] = nodes["decent"] = nodes["stream"] = 0
        links["held"] = self.counters.rows["held"] = self.site["held"] = 0
        accounting.rechain(links, streams, nodes, self.live_links())


_TABLES = ("links", "streams", "counters", "nodes")


def _grown(pool: NDArray[Any], count: int) -> NDArray[Any]:
    if count <= len(pool):
        return pool
    # Zeroed pages cost no memory until they are written to.
    grown = np.zeros((2 * count, *pool.shape[1:]), pool.dtype)
    grown[: len(pool)] = pool
    return grown
