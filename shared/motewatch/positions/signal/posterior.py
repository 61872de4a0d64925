"""Maps of the nodes, drawn from their posterior given the signals by Markov chain Monte Carlo."""

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import MILLIMETRE, Floats, Ints
from motewatch.positions.network import Links
from motewatch.positions.signal import path_loss
from motewatch.positions.signal.evidence import gather
from motewatch.positions.signal.metropolis import Chain, advance
from motewatch.positions.signal.place_prior import PlacePrior

ROUNDS, BURN_IN = 24, 7
"""A chain yields a map in each round. The first `BURN_IN` are dropped, as too near its start."""
FEWEST_CHAINS, LINK_BUDGET = 3, 400_000
"""A large network gets fewer chains: as many as make this many links in all."""
SLOW_TO_SETTLE = 500
"""In a mesh of so many nodes each chain carries on from the last, or none would settle."""
OUTSKIRTS_PER_SPREAD, OUTSKIRTS_PER_REACH = 0.15, 0.6
"""Nodes are expected to lie beyond the anchors by a share of the anchors' RMS distance from their
centre, or by a share of the usual distance to the nearest anchor, whichever is more."""
MOST_REACH = 1.25
"""The *reach* is the usual distance from a node to its nearest anchor. It rests on a guess of the
signal at one metre, so it is capped at this multiple of the anchors' RMS distance."""
ONE_MAST = 0.03
"""Anchors whose RMS distance from their centre is under this share of the reach count as one."""
SHARED_NODES = 0.2
"""The path-loss model is learned only if at least this share of the unknown nodes has two or more
links, and there are three anchors that are not on one mast. Otherwise its first guess is kept."""


def sample(
    signals: Links, heard: Links, known: Floats, rough: Floats, role: Ints, most_chains: int
) -> Floats:
    """Return the sampled places, as an array with the axes chain, map, node and (x, y, z).

    The chains start from the `rough` places. `heard` is `signals` with one link for each pair.

    Moving the nodes alternates with learning the path loss and the prior from the present map. A
    mesh can get stuck in a fold, so the nodes go back to their start for each of several chains.
    What was learned carries over, and the first chain serves only for learning.
    """
    anchor = ~np.isnan(known[:, 0])
    free, anchors = ~anchor & (heard.degree > 0), infrastructure(known, role)
    # The seed comes from the signals. So the same input gives the same answer, while successive
    # live solves get different random numbers, whose errors average out.
    random = np.random.default_rng(int(abs(heard.value.sum()) * 1000))
    evidence = gather(signals, heard, anchor, rough)

    spread = np.sqrt(anchors[:, :2].var(axis=0).sum())
    level = path_loss.usual_level(heard, spread)
    reach = _reach(path_loss.lengths(heard, level), anchor)
    shows_scale = len(anchors) >= 3 and spread > ONE_MAST * reach
    shows_scale &= (heard.degree[free] > 1).mean() >= SHARED_NODES
    reach = min(reach, MOST_REACH * spread) if shows_scale else reach
    outskirts = max(OUTSKIRTS_PER_SPREAD * spread, OUTSKIRTS_PER_REACH * reach)
    prior = PlacePrior(anchors[:, :2], rough[free, :2], outskirts)
    apart = np.linalg.norm(rough[heard.src] - rough[heard.dst], axis=1)
    if shows_scale:
        lengths = np.maximum(apart, apart.mean() / 4 + MILLIMETRE)
        level = float(np.median(heard.value + path_loss.EXPONENT * 10 * np.log10(lengths)))
    model = path_loss.first_guess(level, heard.count)

    maps, links = [], len(evidence.src)
    chains = min(max(LINK_BUDGET // links, FEWEST_CHAINS), most_chains)
    for number in range(chains):
        if number == 0 or not settles_slowly(role):
            chain = _start(rough, free, anchors, max(apart.mean(), reach) / 4, links, random)
        for turn in range(ROUNDS):
            advance(chain, model, evidence, prior.grid(), int(random.integers(2**31)))
            if shows_scale:
                model = path_loss.learn_gains(model, role, random)
                model = path_loss.learn_law(model, evidence, chain.log_distance[0], random)
            prior.learn(chain.place[free & (role != path_loss.TRACKER), :2], random)
            if number > 0 and turn >= BURN_IN:
                maps.append(chain.place.copy())
    return np.array(maps).reshape(-1, ROUNDS - BURN_IN, heard.count, 3)


def _start(
    rough: Floats,
    free: NDArray[np.bool_],
    anchors: Floats,
    stride: float,
    links: int,
    random: np.random.Generator,
) -> Chain:
    # A node that one anchor hears would otherwise start right on it, and hardly get away.
    place = rough + random.normal(0, stride / 2, rough.shape) * free[:, None] * [1, 1, 0]
    strides, heights = np.full(len(rough), stride), anchors[:, 2].copy()
    return Chain(place, strides, free, heights, *np.zeros((2, 2, links)))


def settles_slowly(role: Ints) -> bool:
    return bool((role == path_loss.BOTH).sum() >= SLOW_TO_SETTLE)


def infrastructure(known: Floats, role: Ints) -> Floats:
    """The places of the anchors that the network is built round, as opposed to known devices."""
    anchor = ~np.isnan(known[:, 0]) & (role > 0)
    listening = anchor & np.isin(role, (path_loss.LISTENER, path_loss.BOTH))
    return known[listening if listening.sum() >= 3 else anchor]


def _reach(lengths: Links, anchor: NDArray[np.bool_]) -> float:
    """The median distance from a node to its nearest anchor."""
    lengths = lengths.where(anchor[lengths.src] != anchor[lengths.dst])
    nearest = np.full(lengths.count, np.inf)
    np.minimum.at(nearest, np.where(anchor[lengths.src], lengths.dst, lengths.src), lengths.value)
    return float(np.median(nearest[np.isfinite(nearest)]))
