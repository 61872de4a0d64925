"""Random steps through the maps that could explain the signals (Metropolis within Gibbs).

One node at a time tries a new place or a new gain, while all the others stay as they are. A *cost*
is a negative log-probability. A *free* node is one whose place is to be found.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import Floats
from motewatch.positions.signal.evidence import Evidence
from motewatch.positions.signal.path_loss import DEVIATIONS_PER_SCALE, FALSE_LINK, PathLoss
from motewatch.positions.signal.place_prior import Grid
from motewatch.stream.compiling import jit

MOVES = 3
"""In each call of `advance`, a free node tries this many places, and every node tries one gain."""
NEAR_FIELD = 0.5
"""Metres within which the signal grows no stronger."""
OTHER_HEIGHT = 0.3
"""The share of moves in which a node also tries the height of some anchor."""
LONGER, SHORTER = 1.1, 0.955
"""A node's stride is multiplied by the first when a move is accepted, and by the second when one is
refused. The two balance when a third of the moves are accepted."""


class Chain(NamedTuple):
    """One map, as it is changed step by step."""

    place: Floats
    stride: Floats
    """The usual length of each node's moves."""
    free: NDArray[np.bool_]
    heights: Floats
    """The heights that a node may have."""
    log_distance: Floats
    """10 log₁₀ of each link's length. Row 0 is for the map, and row 1 for the move being tried."""
    likelihood: Floats
    """That of each link, in the same two rows."""


@jit(nogil=True)
def advance(chain: Chain, model: PathLoss, evidence: Evidence, prior: Grid, seed: int) -> None:
    """Let each node try some other places and another gain. Changes `chain` and `model.gain`."""
    np.random.seed(seed)
    place, gain = chain.place, model.gain
    for link in range(len(evidence.src)):
        src, dst = evidence.src[link], evidence.dst[link]
        length = _log_distance(place, dst, place[src, 0], place[src, 1], place[src, 2])
        chain.log_distance[0, link] = length
        chain.likelihood[0, link] = _likelihood(
            model, evidence, link, gain[src] + gain[dst], length
        )
    for _ in range(MOVES):
        for node in range(len(place)):
            if chain.free[node]:
                _try_place(chain, model, evidence, prior, node)
    for node in range(len(place)):
        _try_gain(chain, model, evidence, node)


@jit(inline=True)
def _try_place(chain: Chain, model: PathLoss, evidence: Evidence, prior: Grid, node: int) -> None:
    place, (first, other, links) = chain.place, evidence.adjacency
    x = place[node, 0] + chain.stride[node] * np.random.standard_normal()
    y = place[node, 1] + chain.stride[node] * np.random.standard_normal()
    z = place[node, 2]
    if np.random.random() < OTHER_HEIGHT:
        z = chain.heights[int(np.random.random() * len(chain.heights))]
    # A node that is further away may just be louder, so its gain follows the move.
    further, weight = 0.0, _gain_prior_weight(model, node)
    for at in range(first[node], first[node + 1]):
        link = links[at]
        chain.log_distance[1, link] = _log_distance(place, other[at], x, y, z)
        if evidence.heard[link]:
            change = chain.log_distance[1, link] - chain.log_distance[0, link]
            further += evidence.weight[link] * change
            weight += evidence.weight[link]
    gain = model.gain[node] + model.exponent * further / weight
    worse = _place_cost(prior, x, y) - _place_cost(prior, place[node, 0], place[node, 1])
    if _accept(chain, model, evidence, node, gain, worse):
        place[node, 0], place[node, 1], place[node, 2] = x, y, z
        chain.stride[node] *= LONGER
    else:
        chain.stride[node] *= SHORTER


@jit(inline=True)
def _try_gain(chain: Chain, model: PathLoss, evidence: Evidence, node: int) -> None:
    first, _, links = evidence.adjacency
    weight = _gain_prior_weight(model, node)
    for at in range(first[node], first[node + 1]):
        link = links[at]
        chain.log_distance[1, link] = chain.log_distance[0, link]
        weight += evidence.weight[link] * evidence.heard[link]
    # Steps of about two standard errors explore fastest.
    stride = 2 * DEVIATIONS_PER_SCALE * model.scale / math.sqrt(weight)
    gain = model.gain[node] + stride * np.random.standard_normal()
    _accept(chain, model, evidence, node, gain, 0.0)


@jit(inline=True)
def _accept(
    chain: Chain, model: PathLoss, evidence: Evidence, node: int, gain: float, worse: float
) -> bool:
    """Accept or refuse a node's new `gain` and the link lengths in row 1, by Metropolis's rule.

    `worse` is how much more the tried place costs under the prior than the present one. If the move
    is accepted, the gain and the links are updated here, and the caller updates the place.
    """
    first, other, links = evidence.adjacency
    mean, variance = model.gain_mean[node], model.gain_spread[node] ** 2
    worse += ((gain - mean) ** 2 - (model.gain[node] - mean) ** 2) / (2 * variance)
    odds = 1.0
    for at in range(first[node], first[node + 1]):
        link, gains = links[at], gain + model.gain[other[at]]
        tried = _likelihood(model, evidence, link, gains, chain.log_distance[1, link])
        ratio, weight = tried / chain.likelihood[0, link], evidence.weight[link]
        # Most links have full weight, and a power takes as long as all the rest.
        odds *= ratio if weight == 1 else ratio**weight
        chain.likelihood[1, link] = tried
    if not np.random.random() < odds * math.exp(-worse):
        return False
    model.gain[node] = gain
    for at in range(first[node], first[node + 1]):
        link = links[at]
        chain.log_distance[0, link] = chain.log_distance[1, link]
        chain.likelihood[0, link] = chain.likelihood[1, link]
    return True


@jit(inline=True)
def _likelihood(
    model: PathLoss, evidence: Evidence, link: int, gains: float, log_distance: float
) -> float:
    """The chance that the signal lies between the link's bounds, up to a constant factor."""
    expected = model.level + gains - model.exponent * log_distance
    unlikely = 1 + math.exp((expected - evidence.high[link]) / model.scale)
    if evidence.heard[link]:
        unlikely *= 1 + math.exp((evidence.low[link] - expected) / model.scale)
    return 1 / unlikely + FALSE_LINK


@jit(inline=True)
def _place_cost(prior: Grid, x: float, y: float) -> float:
    """The prior's cost of a place. Beyond the grid, it rises by one for each cell's width."""
    column, row = (x - prior.west) / prior.cell, (y - prior.south) / prior.cell
    last = len(prior.cost) - 1.0
    on_column, on_row = min(max(column, 0.0), last), min(max(row, 0.0), last)
    return float(
        prior.cost[int(on_column), int(on_row)] + abs(column - on_column) + abs(row - on_row)
    )


@jit(inline=True)
def _gain_prior_weight(model: PathLoss, node: int) -> float:
    """How many links it takes to say as much about a node's gain as its prior does."""
    return float((DEVIATIONS_PER_SCALE * model.scale / model.gain_spread[node]) ** 2)


@jit(inline=True)
def _log_distance(place: Floats, node: int, x: float, y: float, z: float) -> float:
    square = (place[node, 0] - x) ** 2 + (place[node, 1] - y) ** 2 + (place[node, 2] - z) ** 2
    return 5 / math.log(10) * math.log(square + NEAR_FIELD**2)
