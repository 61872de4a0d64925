"""A network's measurements as arrays, and what its graph alone can tell."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import Floats, Ints, Reason
from motewatch.stream.compiling import jit

THIN = 0.02
"""Anchors whose spread across their line is under this share of that along it are in a line."""
SHARED = 0.2
"""A link is false if its ends share less than this of their neighbours. Those of a true link share
40 % or more on average."""


class Adjacency(NamedTuple):
    """Node `i` has the links `link[first[i]:first[i + 1]]`, which lead to `other[…]`."""

    first: Ints
    other: Ints
    link: Ints


@dataclass(frozen=True)
class Links:
    """Measurements of one kind among `count` nodes. A pair may have one in each direction."""

    count: int
    src: Ints
    dst: Ints
    value: Floats
    """Metres or dBm."""
    slack: Floats | None = None
    """For ranges, the metres that an end may have moved since."""
    snr: Floats | None = None
    """For signals, in dB. This and `sf` are NaN where they are not known."""
    sf: Floats | None = None
    """For signals, LoRa's spreading factor."""
    frames: Floats | None = None
    """For signals, how many frames each value stands for."""

    def __len__(self) -> int:
        return len(self.value)

    def where(self, keep: NDArray[np.bool_]) -> "Links":
        return Links(self.count, **{name: part[keep] for name, part in self._columns().items()})

    def joined(self, more: "Links") -> "Links":
        """These links and `more`, which have the same columns and may add nodes."""
        theirs = more._columns()
        both = {name: np.append(part, theirs[name]) for name, part in self._columns().items()}
        return Links(more.count, **both)

    def among(self, nodes: NDArray[np.bool_]) -> "Links":
        return self.where(nodes[self.src] & nodes[self.dst])

    def valued(self, value: Floats) -> "Links":
        return Links(self.count, self.src, self.dst, value)

    def merged(self) -> "Links":
        """One link per pair, with the mean of its directions."""
        pairs, pair = np.unique(self.pairs(), return_inverse=True)
        src, dst = np.divmod(pairs, self.count)
        return Links(self.count, src, dst, np.bincount(pair, self.value) / np.bincount(pair))

    def pairs(self) -> Ints:
        """A number for each link's pair of nodes, whichever its direction."""
        low, high = np.minimum(self.src, self.dst), np.maximum(self.src, self.dst)
        return np.asarray(low * self.count + high)

    def parts(self) -> Ints:
        """The connected part that each node is in, named by its first node."""
        return _connected_parts(self.adjacency.first, self.adjacency.other)

    def shortest_paths(self, sources: Ints) -> Floats:
        """The length of the shortest path from each of the `sources` to every node."""
        # scipy takes over 20 MB, and a network of gateways and their devices never needs it.
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        graph = csr_array((self.value, (self.src, self.dst)), (self.count, self.count))
        return np.asarray(dijkstra(graph, directed=False, indices=sources))

    def total(self, values: Floats) -> Floats:
        """Each node's sum of `values` over its links."""
        ends = np.concatenate([self.src, self.dst])
        return np.bincount(ends, np.concatenate([values, values]), self.count).astype(float)

    def mean_of_neighbours(self, rows: Floats) -> Floats:
        """Each node's mean of its neighbours' `rows`, weighted by the links' values.

        Rows that start with NaN are left out, and a node with no other neighbour gets NaN.
        """
        node, other = np.append(self.src, self.dst), np.append(self.dst, self.src)
        given = ~np.isnan(rows[other, 0])
        node, other, weight = node[given], other[given], np.tile(self.value, 2)[given]
        weight = weight / np.bincount(node, weight)[node]
        means = np.column_stack([np.bincount(node, weight * x[other], self.count) for x in rows.T])
        return np.where(np.bincount(node, minlength=self.count)[:, None] > 0, means, np.nan)

    @cached_property
    def degree(self) -> Ints:
        return np.bincount(np.concatenate([self.src, self.dst]), minlength=self.count)

    @cached_property
    def adjacency(self) -> Adjacency:
        order = np.argsort(np.concatenate([self.src, self.dst]), kind="stable")
        first = np.concatenate([[0], np.cumsum(self.degree)])
        return Adjacency(first, np.concatenate([self.dst, self.src])[order], order % len(self))

    def rank(self) -> Ints:
        """Each link's rank by value among a node's links, from 0. The lower of its ends' counts."""
        ends = np.concatenate([self.src, self.dst])
        order = np.lexsort((np.tile(self.value, 2), ends))
        places = np.empty(len(ends), np.int64)
        places[order] = np.arange(len(ends)) - self.adjacency.first[ends[order]]
        return np.minimum(places[: len(self)], places[len(self) :])

    def thinned(self, keep: NDArray[np.bool_]) -> "Links":
        """The links in `keep`, and those without which the network would fall apart."""
        part = self.where(keep).parts()
        return self.where(keep | (part[self.src] != part[self.dst]))

    def _columns(self) -> dict[str, Any]:
        names = "src", "dst", "value", "slack", "snr", "sf", "frames"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


@jit(allocates=True, nogil=True)
def _connected_parts(first: Ints, other: Ints) -> Ints:
    part = np.full(len(first) - 1, -1)
    for start in range(len(part)):
        if part[start] >= 0:
            continue
        part[start], waiting = start, [start]
        while waiting:
            node = waiting.pop()
            for end in other[first[node] : first[node + 1]]:
                if part[end] < 0:
                    part[end] = start
                    waiting.append(end)
    return part


def without_short_circuits(links: Links) -> Links:
    """Merged `links`, less those whose ends share few neighbours.

    Where that is the rule, as when tags hear only anchors, it tells nothing and all links stay.
    """
    shared = _shared_neighbours(*links.adjacency, len(links))
    others = np.minimum(links.degree[links.src], links.degree[links.dst]) - 1
    likely = shared >= SHARED * others
    return links.thinned(likely) if likely.mean() > 0.5 else links


@jit(allocates=True, nogil=True)
def _shared_neighbours(first: Ints, other: Ints, link: Ints, links: int) -> Ints:
    shared, near = np.zeros(links, np.int64), np.zeros(len(first), np.int64)
    for node in range(len(first) - 1):
        for at in range(first[node], first[node + 1]):
            near[other[at]] = node + 1
        for at in range(first[node], first[node + 1]):
            end = other[at]
            # Counting from the busier end keeps a gateway of thousands of tags cheap.
            if first[end + 1] - first[end] <= first[node + 1] - first[node]:
                shared[link[at]] = 0
                for beyond in range(first[end], first[end + 1]):
                    shared[link[at]] += near[other[beyond]] == node + 1
    return shared


def unsolvable(links: Links, known: Floats) -> Ints:
    """Each node's `Reason` for having no answer. `known` is NaN except for anchors.

    Unknown nodes that are linked form a group, which has all the anchors that any of them reaches.
    """
    anchor = ~np.isnan(known[:, 0])
    group = links.among(~anchor).parts()
    edge = links.where(anchor[links.src] != anchor[links.dst])
    end = np.where(anchor[edge.src], edge.src, edge.dst)
    touching = np.unique(group[edge.src + edge.dst - end] * links.count + end)
    owner, end = np.divmod(touching, links.count)
    anchors = np.bincount(owner, minlength=links.count)

    def mean(values: Floats) -> Floats:
        return np.bincount(owner, values, links.count) / np.maximum(anchors, 1)

    x, y = (axis - mean(axis)[owner] for axis in known[end, :2].T)
    xx, yy, xy = mean(x * x), mean(y * y), mean(x * y)
    reason = np.select(
        [anchors == 0, anchors < 3, xx * yy - xy**2 <= (THIN * (xx + yy)) ** 2],
        [Reason.NO_PATH, Reason.FEW_ANCHORS, Reason.IN_LINE],
        Reason.NONE,
    )
    return np.where(anchor, Reason.NONE, reason[group])
