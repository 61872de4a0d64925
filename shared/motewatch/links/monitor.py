"""Runs the compiled functions that count frames and watch nodes, and collects their results.

Those functions, the *kernels*, update a `Network`'s tables in place and write their results into
buffers of a fixed size. A kernel stops early when a buffer is full, or when a condition such as
`node_silent` has begun or ended. The monitor then empties the buffers and calls it again.

A link takes a *step* every few frames, at which its PRR is estimated anew. *Rollups* are the sums
for each period of time from which the history of a link or a node is made.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.links.accounting import closing, frames
from motewatch.links.accounting.rollups import as_frame
from motewatch.links.conditions import patrol
from motewatch.links.conditions.transitions import Teller
from motewatch.links.counting import blindness, counter
from motewatch.links.counting.packets import Sighting, pack
from motewatch.links.efdtr import tree
from motewatch.links.efdtr.estimators import RULES, OwnModels
from motewatch.links.messages import Link
from motewatch.links.network import Network
from motewatch.links.publishing import summary
from motewatch.messages.outputs import Transition
from motewatch.messages.rollups import LinkRollup, NodeRollup
from motewatch.stream.clock import forgettable
from motewatch.stream.processor import Outputs, State
from motewatch.stream.table import Rows

FIRST_ROOM, AMPLE_ROOM = 256, 16_384
"""The rows of the kernels' buffers. They grow with the batches, and shrink when input pauses."""
FORGET_EVERY = 600.0
"""Seconds between two searches for nodes to forget."""


class Monitor:
    """Feeds packets and idle time to one `Network`, and keeps the results until they are fetched.

    The caller must read and empty `transitions`, `blind_periods` and `steps`, and call `rollups`
    or `drop_rollups`. Otherwise they grow without limit.
    """

    def __init__(self, network: Network) -> None:
        self.network, self._teller = network, Teller(network)
        method = network.settings.method
        self._own_models = None if method in RULES else OwnModels(method)
        self._watching = bool(network.config["watching"][0])
        self.transitions: list[Transition] = []
        self.blind_periods: list[tuple[float, float]] = []
        """The start time and the length in seconds of each period in which motewatch was blind."""
        self.steps: list[dict[str, NDArray[Any]]] = []
        """When recording, these columns hold a row for every step of every link."""
        self._sums: tuple[list[NDArray[Any]], list[NDArray[Any]]] = [], []
        network.make_buffers(FIRST_ROOM)

    def take(self, rows: pl.DataFrame, links: Rows) -> None:
        """Count the packets in `rows`. `links` gives each packet's row in the table of links."""
        network = self.network
        if rows["last_hop"].null_count() < len(rows):
            network.links.rows["last_hop"][links] = rows["last_hop"].fill_null(False).to_numpy()
        streams = network.links.rows["stream"][links]
        for packets in pack(rows, links, streams, counted=network.settings.counter != "none"):
            # A sighting is a packet with its frame's number. Each packet gives one, and a packet
            # whose counter was held in doubt gives a second when that doubt is settled.
            room: Any = np.empty(2 * len(packets) + network.site["holders"][0], Sighting.dtype)
            sightings = waiting = room[: counter.number(network.tables, packets, room)]
            while len(waiting := waiting[frames.account(network.tables, waiting) :]):
                self._make_way()
            # The first frame that proves a blind period carries that period's start and length.
            proofs = sightings[np.flatnonzero(sightings["blind_for"])]
            self.blind_periods += proofs[["blind_from", "blind_for"]].tolist()
        self.settle()

    def tick(self, idle: float) -> None:
        """Let `idle` seconds of wall time pass without input, and look for silent nodes."""
        network = self.network
        blindness.tick(network.site[0], idle)
        line = network.site["timeline"][0]
        self.close(line["now"] + line["idle"] + idle)
        patrol.when_idle(network.tables, idle)
        summary.mark_timeouts(network.tables)
        self.settle()
        if idle and len(network.steps) > FIRST_ROOM:
            network.make_buffers(FIRST_ROOM)

    def close(self, now: float) -> None:
        """Count as received or lost each frame that its receivers have had time to report."""
        while not closing.close_due(self.network.tables, now):
            self._make_way()

    def settle(self) -> None:
        """Empty the kernels' buffers: estimate PRRs, and collect rollups and changed conditions."""
        network = self.network
        if count := int(network.site["steps"][0]):
            network.site["steps"][0] = 0
            self._estimate(count)
        buffers = network.tables.link_sums, network.tables.node_sums
        for buffer, gathered in zip(buffers, self._sums, strict=True):
            # Row 0 of a buffer is a blank that stands for no rollup, so the sums start at row 1.
            if buffer.used[0] > 1:
                gathered.append(buffer.sums[1 : buffer.used[0]].copy())
                buffer.used[0] = 1
        if self._watching and network.site["has_news"][0]:
            self.transitions += self._teller.news()

    def rollups(self) -> Outputs:
        """Return what is to be added to the history of links and nodes since the last call."""
        network, outputs = self.network, {}
        (of_links, of_nodes), self._sums = self._sums, ([], [])
        if of_links:
            sums = _joined(of_links)
            outputs[LinkRollup.topic] = as_frame(sums, network.ends(sums["row"].astype(np.int64)))
        if of_nodes:
            sums = _joined(of_nodes)
            nodes = network.nodes.column("node", sums["row"].astype(np.int64))
            outputs[NodeRollup.topic] = as_frame(sums, [nodes])
        return outputs

    def drop_rollups(self) -> None:
        self._sums = [], []

    def stale(self) -> tuple[Rows, Rows] | None:
        """Return the nodes to forget and their links, if it is time to look and there are any.

        This also ends those nodes' conditions. A node that was given a name but has no links and
        was never heard is kept, unless it is retired.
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
        # A dead gateway is kept until it is retired, for as long as its senders are heard
        # elsewhere, because its links go on counting their frames as lost.
        live, links = network.live_links(), network.links.rows
        counting = live[links["counted"][live] & ~stale[links["src"][live]]]
        receivers = links["dst"][counting]
        in_service = (nodes["first_link"][receivers] < 0) & ~nodes["retired"][receivers]
        stale[receivers[in_service]] = False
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
        """Empty the buffers after a kernel has stopped early, and enlarge them if need be.

        A kernel that stopped to report a changed condition needs no more room. Otherwise the
        buffers grow until they hold `AMPLE_ROOM`, and further if even empty ones were too small.
        """
        network = self.network
        was_empty = not network.site["steps"][0] and network.tables.link_sums.used[0] == 1
        has_news = self._watching and network.site["has_news"][0]
        self.settle()
        if not has_news and (was_empty or len(network.steps) < AMPLE_ROOM):
            network.make_buffers(4 * len(network.steps))

    def _estimate(self, count: int) -> None:
        """Estimate the PRR from the signal for the first `count` steps in the buffer."""
        network = self.network
        steps = network.steps[:count]
        asked = steps["has_signal"]
        links, x, y = steps["link"][asked], steps["signal"][asked], steps["prr"][asked]
        # Either model learns from the counted PRRs in `y`, and overwrites them with its estimates.
        if self._own_models:
            self._own_models.run(links, x, y)
        else:
            trees, histograms = network.pools["trees"], network.pools["histograms"]
            tree.run(trees, histograms, RULES[network.settings.method], links, x, y)
        estimates = np.full(count, np.nan)
        estimates[asked] = y.round(4)
        network.links.rows["estimate"][steps["link"]] = estimates
        if self._watching:
            # A step that is in no rollup points at the blank row 0. Its estimate is NaN, so that
            # row stays blank.
            network.tables.link_sums.sums["prr_estimated"][steps["sums"]] = estimates
        else:
            reports = network.reports[:count]
            reports["prr_estimated"][:] = estimates
            self.steps.append({name: reports[name].copy() for name in Link.model_fields})


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
