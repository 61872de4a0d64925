"""Runs the kernels on one set of tables, and gathers what they leave behind."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.links import accounting, closing
from motewatch.links.conditions import patrol
from motewatch.links.conditions.transitions import Teller
from motewatch.links.counting import blindness, counter
from motewatch.links.counting.packets import AT_ONCE, Sighting, pack
from motewatch.links.efdtr import tree
from motewatch.links.estimators import RULES, OwnModels
from motewatch.links.messages import Link
from motewatch.links.network import Network
from motewatch.links.publishing import summary
from motewatch.links.publishing.publisher import rollup_columns, texts_at
from motewatch.messages.outputs import Transition
from motewatch.messages.rollups import LinkRollup, NodeRollup
from motewatch.stream.clock import forgettable
from motewatch.stream.processor import Outputs, State
from motewatch.stream.table import Rows

FIRST_ROOM = 256
"""The rows of the kernels' buffers at first. They grow with the batches."""
FORGET_EVERY = 600.0
"""Seconds between two searches for nodes to forget."""


class Monitor:
    """Its callers empty `transitions`, `blind_periods` and `steps`, and ask for `rollups`."""

    def __init__(self, network: Network) -> None:
        self.network, self._teller = network, Teller(network)
        method = network.settings.method
        self._own_models = None if method in RULES else OwnModels(method)
        self._watching = bool(network.config["watching"][0])
        self.transitions: list[Transition] = []
        self.blind_periods: list[tuple[float, float]] = []
        """The start and length of each."""
        self.steps: list[dict[str, NDArray[Any]]] = []
        """Where no rollups are wanted, the columns of a link's message at each of its steps."""
        self._sums: tuple[list[NDArray[Any]], list[NDArray[Any]]] = [], []
        self._sightings = Sighting.blank(0)
        network.make_buffers(FIRST_ROOM)

    def take(self, rows: pl.DataFrame, links: Rows) -> None:
        """Take packets, each with the row of its link."""
        network = self.network
        if rows["last_hop"].null_count() < len(rows):
            network.links.rows["last_hop"][links] = rows["last_hop"].fill_null(False).to_numpy()
        for packets in pack(rows, links, counted=network.settings.counter != "none"):
            if (most := 2 * len(packets) + network.site["holders"][0]) > len(self._sightings):
                self._sightings = Sighting.blank(2 * most)
            tables = network.site[0], network.counters.rows, network.tables.links
            sightings = self._sightings[: counter.number(packets, *tables, self._sightings)]
            done = 0
            while (done := done + accounting.account(network.tables, sightings[done:])) < len(
                sightings
            ):
                self._make_way()
            proofs = sightings[np.flatnonzero(sightings["blind_for"])]
            self.blind_periods += zip(
                proofs["blind_from"].tolist(), proofs["blind_for"].tolist(), strict=True
            )
        self.settle()

    def tick(self, idle: float) -> None:
        network = self.network
        blindness.tick(network.site[0], idle)
        line = network.site["timeline"][0]
        self.close(line["now"] + line["idle"] + idle)
        patrol.when_idle(network.tables, idle)
        summary.mark_timeouts(network.tables)
        self.settle()

    def close(self, now: float) -> None:
        """Close the frames that are due by `now`."""
        while not closing.close_due(self.network.tables, now):
            self._make_way()

    def settle(self) -> None:
        """Empty the kernels' buffers."""
        network = self.network
        if count := int(network.site["steps"][0]):
            network.site["steps"][0] = 0
            self._estimate(count)
        for buffer, gathered in zip(
            (network.tables.link_sums, network.tables.node_sums), self._sums, strict=True
        ):
            if buffer.used[0] > 1:
                gathered.append(buffer.sums[1 : buffer.used[0]].copy())
                buffer.used[0] = 1
        if self._watching and network.site["has_news"][0]:
            self.transitions += self._teller.news()

    def rollups(self) -> Outputs:
        """The increments since the last call."""
        network, outputs = self.network, {}
        (of_links, of_nodes), self._sums = self._sums, ([], [])
        if of_links:
            sums, links = _joined(of_links), network.links.rows
            rows = sums["row"].astype(np.int64)
            ends = [texts_at(end, network.nodes.ids, links[end][rows]) for end in ("src", "dst")]
            outputs[LinkRollup.topic] = rollup_columns(sums, ends)
        if of_nodes:
            sums = _joined(of_nodes)
            nodes = texts_at("node", network.nodes.ids, sums["row"].astype(np.int64))
            outputs[NodeRollup.topic] = rollup_columns(sums, [nodes])
        return outputs

    def drop_rollups(self) -> None:
        self._sums = [], []

    def stale(self) -> tuple[Rows, Rows] | None:
        """The nodes to forget and their links, if it is time to look and there are any.

        Their conditions end here. A node that has only a name stays, since that is all it shows.
        """
        network = self.network
        line = network.site["timeline"][0]
        if not self._watching or line["age"] < network.site["forgot"][0] + FORGET_EVERY:
            return None
        network.site["forgot"][0], nodes = line["age"], network.nodes.rows
        known, quiet = nodes["last_age"] - nodes["first_age"], line["age"] - nodes["last_age"]
        unlinked = (nodes["first_link"] < 0) & (nodes["receiver"]["senders"] == 0)
        only_named = (
            unlinked & np.isnan(nodes["first_time"]) & nodes["resident"] & ~nodes["retired"]
        )
        stale = nodes["known"] & ~only_named & forgettable(known, quiet, nodes["resident"])
        if not stale.any():
            return None
        # A receiver's links go on counting for as long as their senders are heard elsewhere.
        live, links = network.live_links(), network.links.rows
        counting = live[links["counted"][live] & ~stale[links["src"][live]]]
        receivers = links["dst"][counting]
        stale[receivers[(nodes["first_link"][receivers] < 0) & ~nodes["retired"][receivers]]] = (
            False
        )
        if not stale.any():
            return None
        for row in np.flatnonzero(stale & (nodes["conditions"]["found"] > 0)).tolist():
            patrol.end_all(network.tables, row, line["time"] + line["idle"])
        self.settle()
        return np.flatnonzero(stale), live[stale[links["src"][live]] | stale[links["dst"][live]]]

    def forget(self, nodes: Rows, links: Rows) -> None:
        network = self.network
        for end in ("src", "dst"):
            network.changed_nodes[network.links.rows[end][links]] = True
        if self._own_models:
            self._own_models.forget(links.tolist())
        network.forget(nodes, links)

    def snapshot(self) -> State:
        return self.network.snapshot() | {"told": self._teller.snapshot()}

    def restore(self, state: State) -> None:
        self.network.restore(state)
        if "told" in state:
            self._teller.restore(state["told"])

    def _make_way(self) -> None:
        """A kernel has stopped early: for news, or for want of room."""
        network = self.network
        was_empty = not network.site["steps"][0] and network.tables.link_sums.used[0] == 1
        has_news = self._watching and network.site["has_news"][0]
        self.settle()
        if not has_news and (was_empty or len(network.steps) < AT_ONCE):
            network.make_buffers(4 * len(network.steps))

    def _estimate(self, count: int) -> None:
        network = self.network
        steps = network.steps[:count]
        asked = steps["has_signal"]
        links, x, y = steps["link"][asked], steps["signal"][asked], steps["prr"][asked]
        if self._own_models:
            self._own_models.run(links, x, y)
        else:
            trees, histograms = network.pools["trees"], network.pools["histograms"]
            tree.run(trees, histograms, RULES[network.settings.method], links, x, y)
        estimates = np.full(count, np.nan)
        estimates[asked] = y.round(4)
        network.links.rows["estimate"][steps["link"]] = estimates
        if self._watching:
            # A step that is in no rollup has no estimate either, so the blank row stays blank.
            network.tables.link_sums.sums["prr_estimated"][steps["sums"]] = estimates
        else:
            reports = network.reports[:count]
            reports["prr_estimated"][:] = estimates
            self.steps.append({name: reports[name].copy() for name in Link.model_fields})


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
