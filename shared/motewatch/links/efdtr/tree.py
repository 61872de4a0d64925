"""The Extremely Fast Decision Tree for regression (EFDTR), in arrays of a fixed size.

A tree is a row of nodes, the root first, and a histogram for each node and feature. All zeros is
an empty tree. `motewatch.links.regressor` describes the method.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from motewatch.links.efdtr import bins
from motewatch.links.efdtr.bins import BINS, Histogram
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record, Records

IDLE = 10
"""Grace periods without a sample, after which a leaf may have to make room for others."""
ROUNDING = 1e-5
"""Two features may part the samples alike, and then gains this close together are a tie."""


class TreeNode(Record):
    count: float
    """The count, sum, sum of squares and range of the targets that have come by."""
    total: float
    squares: float
    low: Annotated[float, "f4"]
    high: Annotated[float, "f4"]
    value: float
    """The prediction, and how many samples it stands for."""
    weight: Annotated[float, "f4"]
    waited: Annotated[int, "i4"]
    """The samples since it was last evaluated."""
    threshold: float
    left_count: float
    """The count and sum of the targets on the left of its own split."""
    left_total: float
    feature: Annotated[int, "i4"]
    left: Annotated[int, "i4"]
    """Its left child, or 0 in a leaf. The right child follows the left."""
    visited: int
    """How many samples the tree had learned when one last came by; 0 in a free node."""


class Rules(Record):
    """How a tree grows. The defaults are the paper's; `EFDTRegressor` describes each."""

    grace_period: int = 20
    delta: float = 0.05
    tau: float = 0.05
    scale_gain: bool = True
    revise: bool = True
    memory: float = np.inf
    leaf_memory: float = np.inf
    grace_share: float
    inertia: float
    resolution: float


def make_rules(**changes: float) -> Records[Rules]:
    rules = Rules.blank()
    for name, value in changes.items():
        rules[name][0] = value
    return rules


@jit()
def run(
    trees: NDArray[Any],
    histograms: NDArray[Any],
    rules: Records[Rules],
    which: NDArray[np.int64],
    x: NDArray[np.float64],
    y: NDArray[np.float64],
) -> None:
    """Give each row of `x` to its tree, and replace its `y` by the tree's prediction.

    The tree then learns that `y`, unless it was NaN. An empty tree predicts NaN.
    """
    for row in range(len(y)):
        nodes, sample, target = trees[which[row]], x[row], y[row]
        leaf = 0
        while nodes[leaf].left:
            leaf = _descend(nodes[leaf], sample)
        y[row] = nodes[leaf].value if nodes[0].visited else np.nan
        if np.isnan(target):
            continue
        nodes[0].visited += 1
        at = 0
        while at >= 0:
            node, own = nodes[at], histograms[which[row], at]
            node.visited = nodes[0].visited
            _add(node, target, rules[0])
            for feature in range(len(sample)):
                bins.add(own[feature], sample[feature], target, rules[0].resolution)
            child = _descend(node, sample) if node.left else -1
            if child == node.left:
                node.left_count += 1
                node.left_total += target
            if node.waited >= max(rules[0].grace_period, rules[0].grace_share * node.count):
                feature, edge = _evaluate(node, own, rules[0])
                if edge:
                    _prune(nodes, at)
                    left = _free_pair(nodes)
                    if left:
                        _split(nodes, histograms[which[row]], rules[0], at, left, feature, edge)
                    elif rules[0].revise:
                        _drop_stalest(nodes, histograms[which[row]], IDLE * rules[0].grace_period)
                    break
            at = child


@jit(inline=True)
def _descend(node: TreeNode, x: NDArray[np.float64]) -> int:
    """The child that `x` goes to. Without the feature, it follows the majority."""
    value = x[node.feature]
    right = 2 * node.left_count < node.count if np.isnan(value) else value >= node.threshold
    return int(node.left + right)


@jit(inline=True)
def _add(node: TreeNode, y: float, rules: Rules) -> None:
    node.low = min(node.low, y) if node.count else y
    node.high = max(node.high, y) if node.count else y
    node.count += 1
    node.total += y
    node.squares += y * y
    node.waited += 1
    node.weight = min(node.weight + 1, rules.leaf_memory)
    node.value += (y - node.value) / node.weight


@jit(inline=True)
def _evaluate(node: TreeNode, histograms: Records[Histogram], rules: Rules) -> tuple[int, int]:
    """The feature and bin edge at which to split a leaf, or split a node anew; edge 0 for none."""
    node.waited = 0
    if node.count >= rules.memory:
        _fade(node, histograms)
    variance = node.squares / node.count - (node.total / node.count) ** 2
    spread = np.float64(node.high - node.low)
    if spread == 0 or variance <= 0 or (node.left and not rules.revise):
        return 0, 0

    best = second = 0.0
    feature = edge = 0
    for candidate in range(len(histograms)):
        gain, cut = bins.best_cut(histograms[candidate])
        second = max(second, min(gain, best))
        if gain > best * (1 + ROUNDING):
            best, feature, edge = gain, candidate, cut
    rival = 0.0 if rules.revise else second
    if node.left:
        rival = bins.gain_of(node.left_count, node.left_total, node.count, node.total)
    lead = (best - rival) / node.count / (variance if rules.scale_gain else 1.0)
    bounded_by = 1.0 if rules.scale_gain else spread
    hoeffding_bound = bounded_by * np.sqrt(-np.log(rules.delta) / (2 * node.count))
    is_tie = hoeffding_bound < rules.tau and not node.left
    return feature, edge if lead > hoeffding_bound or is_tie else 0


@jit(inline=True)
def _fade(node: TreeNode, histograms: Records[Histogram]) -> None:
    node.count /= 2
    node.total /= 2
    node.squares /= 2
    node.left_count /= 2
    node.left_total /= 2
    for feature in range(len(histograms)):
        for at in range(BINS):
            histograms[feature].counts[at] /= 2
            histograms[feature].totals[at] /= 2


@jit(inline=True)
def _prune(nodes: Records[TreeNode], at: int) -> None:
    """Free all that lies below a node, a pair of leaves at a time."""
    while nodes[at].left:
        parent = at
        while True:
            left = nodes[parent].left
            if not (nodes[left].left or nodes[left + 1].left):
                break
            parent = left if nodes[left].left else left + 1
        nodes[left].visited = nodes[parent].left = 0


@jit(inline=True)
def _free_pair(nodes: Records[TreeNode]) -> int:
    """Room for two leaves, or 0."""
    for left in range(1, len(nodes) - 1, 2):
        if nodes[left].visited == 0:
            return left
    return 0


@jit(inline=True)
def _drop_stalest(nodes: Records[TreeNode], histograms: NDArray[Any], idle: int) -> None:
    """Make room in a full tree: the stalest leaf goes, and its sibling replaces their parent."""
    parent, stalest, oldest = 0, 0, nodes[0].visited - idle
    for at in range(len(nodes)):
        left = nodes[at].left
        for child in range(left, left + 2 if left else 0):
            if not nodes[child].left and nodes[child].visited < oldest:
                parent, stalest, oldest = at, child, nodes[child].visited
    if stalest:
        left, visited = nodes[parent].left, nodes[parent].visited
        sibling = 2 * left + 1 - stalest
        nodes[parent] = nodes[sibling]
        for feature in range(histograms.shape[1]):
            histograms[parent, feature] = histograms[sibling, feature]
        nodes[parent].visited = visited
        nodes[left].visited = nodes[sibling].left = 0


@jit(inline=True)
def _split(
    nodes: Records[TreeNode],
    histograms: NDArray[Any],
    rules: Rules,
    at: int,
    left: int,
    feature: int,
    edge: int,
) -> None:
    node, histogram = nodes[at], histograms[at, feature]
    node.feature, node.left = feature, left
    node.threshold = histogram.start + edge * histogram.width
    for child in range(left, left + 2):
        count = total = 0.0
        for source in range(edge) if child == left else range(edge, BINS):
            count += histogram.counts[source]
            total += histogram.totals[source]
        if child == left:
            node.left_count, node.left_total = count, total
        leaf = nodes[child]
        leaf.count = leaf.total = leaf.squares = 0.0
        leaf.left = leaf.waited = 0
        leaf.value = (total + rules.inertia * node.value) / (count + rules.inertia)
        leaf.weight, leaf.visited = 1 + rules.inertia, node.visited
        for other in range(histograms.shape[1]):
            blank = histograms[child, other]
            blank.width = blank.scale = 0.0
            for source in range(BINS):
                blank.counts[source] = blank.totals[source] = 0.0
