"""The default method for signal strength: the mean of all the maps that could explain it.

The model is rssi = level + gain of each end − 10 n log₁₀(distance) + shadowing, and all of it is
learned from the network. Shadowing is so large that the single best map fits mostly noise, so maps
are sampled (Metropolis within Gibbs) and averaged.
"""

import math

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import RADIUS_90, Floats, Ints
from motewatch.positions.manifold.scaling import landmark_mds
from motewatch.positions.network import Links
from motewatch.stream.compiling import jit

EXPONENT, EXPONENT_SPREAD = 2.8, 0.3
"""The prior on n, between free space (2) and a cluttered building (4)."""
SHADOWING, SHADOWING_LINKS = 5.0, 4.0
"""The prior on shadowing in dB, and how many links it is worth."""
GAIN_SPREAD = 2.0
"""Between radios of one kind and their antennas, in dB."""
NEAR_FIELD = 0.5
"""Metres within which the signal grows no stronger."""
STRONG_LINKS = 12
"""A node's further links cross the same walls as these, so they count less and less."""
UNHEARD_WEIGHT = 0.5
"""Silence has other causes than distance, so it counts for less than a signal."""
WILD = 20.0
"""The most that a link's squared residual, in deviations, can cost: it may be false or blocked."""
OUTSKIRTS = 0.15
"""How far beyond the anchors nodes tend to lie, in the anchors' RMS distances from their centre."""
OVERHANG = 0.5
"""In the same unit, how far beyond the anchors that prior still draws a node in."""
SWEEPS, BURN_IN = 200, 60
"""Passes over the nodes in a chain, and how many of the first are left out of the mean."""
CHAINS, CHAINED_LINKS = 8, 100_000
"""The most chains, and the most links in all of them together."""
CENTROID_SHARE = 0.3
"""Nodes that place one another can all go astray together where the model is wrong. The weighted
centroid needs no model, so up to this much of it is the hedge: less, the surer the fit."""
CORRELATION = 0.125
"""Between the shadowing of one node's links. The sampler takes them as independent, so its variance
is too small by the design effect. The distance to the centroid adds the doubt about the model."""


def lengths(signals: Links) -> Links:
    """Distances under the prior's path loss, up to a common factor."""
    return signals.valued(10 ** ((signals.value.max() - signals.value) / (10 * EXPONENT)))


def locate(signals: Links, known: Floats, thorough: bool) -> tuple[Floats, Floats]:
    """Places and error radii. Only a `thorough` solve runs several chains; live, a filter does the
    averaging, for which each solve needs its own random numbers. So the data is the seed."""
    heard = signals.merged()
    random = np.random.default_rng(int(abs(heard.value.sum()) * 1000))
    anchor = ~np.isnan(known[:, 0])
    free, anchors = ~anchor & (heard.degree > 0), known[anchor & (heard.degree > 0)]
    centroid, direct = _centroid(heard, known)
    start = centroid
    if not direct[free].all():
        start = np.where(direct[:, None], centroid, landmark_mds(lengths(heard), known))
    links, weight, bound = _evidence(signals, heard, random)
    # The anchors' convex hull, as how far they reach in each of some directions.
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    outward = np.column_stack([np.cos(angles), np.sin(angles)])
    spread = np.sqrt(anchors[:, :2].var(axis=0).sum())
    hull = np.column_stack([outward, (anchors[:, :2] @ outward.T).max(axis=0)])
    # Steps far longer than a link would melt a large mesh before they had shrunk.
    reach = np.linalg.norm(start[heard.src] - start[heard.dst], axis=1).mean()
    prior = anchors[:, 2].copy(), hull / (OUTSKIRTS * spread), float(reach) / 4
    evidence = links.src, links.dst, links.value, weight, bound, *links.adjacency
    chains = min(max(CHAINED_LINKS // len(links), 1), CHAINS) if thorough else 1
    seeds = random.integers(2**31, size=chains)
    model = (free, *prior, *evidence)
    runs = [_sample(seed, np.nan_to_num(start), *model) for seed in seeds]
    fitted, variance = (np.mean(part, axis=0) for part in zip(*runs, strict=True))
    doubt = ((start - fitted) ** 2).sum(axis=1)
    variance *= 1 + CORRELATION * heard.degree
    share = min(CENTROID_SHARE, variance[free].sum() / (variance + doubt)[free].sum())
    meshed = heard.among(free).degree / np.maximum(heard.degree, 1)
    place = fitted + share * meshed[:, None] * (start - fitted)
    # Signals give no scale of their own, so the prior draws the map in towards the anchors. What
    # overhangs them in spite of it is likely to lie as far out again, and takes its mesh along.
    overhang = (place[:, :2] @ outward.T - hull[:, 2]).max(axis=1).clip(0, OVERHANG * spread) ** 2
    variance += CORRELATION * doubt + overhang + meshed * overhang[free].mean()
    return place, RADIUS_90 * np.sqrt(variance)


def _centroid(heard: Links, known: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The mean of the anchors that each node hears, by their power; and whether it hears any."""
    anchor = ~np.isnan(known[:, 0])
    # A little flatter than the power itself, so that the nearest anchor does not take all.
    power = heard.valued(10 ** (heard.value / 12)).graph()
    sums = (power + power.T) @ np.column_stack([np.nan_to_num(known), anchor])
    direct = sums[:, 3] > 0
    mean = sums[:, :3] / np.where(direct, sums[:, 3], 1)[:, None]
    return np.where(anchor[:, None], known, mean), direct | anchor


def _evidence(
    signals: Links, heard: Links, random: np.random.Generator
) -> tuple[Links, Floats, NDArray[np.bool_]]:
    """Links heard and unheard, their weights, and which only bound the signal from above."""
    floor = np.quantile(heard.value, 0.01) + 1
    # Some radios report every weak signal as their lowest value.
    clipped = heard.value < floor
    clipped &= clipped.sum() > 10 + 0.05 * len(heard)
    src, dst = _unheard(signals, heard, random)
    bound = np.concatenate([clipped, np.ones(len(src), np.bool_)])
    value = np.where(bound, floor, np.pad(heard.value, (0, len(src))))
    links = Links(heard.count, np.append(heard.src, src), np.append(heard.dst, dst), value)
    weight = np.minimum(1, STRONG_LINKS / (1 + heard.valued(-heard.value).rank()))
    weight = np.append(weight, np.ones(len(src)))
    return links, np.where(bound, UNHEARD_WEIGHT * weight, weight), bound


def _unheard(signals: Links, heard: Links, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Some pairs two or three hops apart of which one sends and the other listens, in vain."""
    first, other, _ = heard.adjacency
    origin = np.tile(np.concatenate([heard.src, heard.dst]), 2)
    end, ends = np.tile(np.concatenate([heard.dst, heard.src]), 2), []
    for hop in range(2):
        end = other[first[end] + random.integers(heard.degree[end])]
        ends.append(end[: len(end) >> 2 * hop])
    origin, end = np.concatenate([origin[: len(some)] for some in ends]), np.concatenate(ends)
    sends = np.bincount(signals.src, minlength=heard.count) > 0
    listens = np.bincount(signals.dst, minlength=heard.count) > 0
    tried = (origin != end) & (sends[origin] & listens[end] | sends[end] & listens[origin])
    pairs = Links(heard.count, origin, end, np.zeros(len(end))).pairs()[tried]
    return np.divmod(np.setdiff1d(pairs, heard.pairs()), heard.count)


@jit(allocates=True, nogil=True)
def _sample(
    seed: int,
    place: Floats,
    free: NDArray[np.bool_],
    heights: Floats,
    hull: Floats,
    first_step: float,
    src: Ints,
    dst: Ints,
    rssi: Floats,
    weight: Floats,
    bound: NDArray[np.bool_],
    first: Ints,
    other: Ints,
    link: Ints,
) -> tuple[Floats, Floats]:
    """The mean of the sampled places, and their variance on the ground plan."""
    np.random.seed(seed)
    count = len(place)
    gain, stride = np.zeros(count), np.zeros(count)
    mean, variance = np.zeros((count, 3)), np.zeros(count)
    far, tried, trust = np.zeros(len(src)), np.zeros(len(src)), np.zeros(len(src))
    for at in range(len(src)):
        far[at] = _decibels(place, dst[at], place[src[at], 0], place[src[at], 1], place[src[at], 2])
        trust[at] = 0.0 if bound[at] else weight[at]
    shadowing = SHADOWING
    for sweep in range(SWEEPS):
        level, exponent, shadowing = _regress(src, dst, rssi, bound, far, trust, gain, shadowing)
        for node in range(count):
            if free[node]:
                step = first_step * math.exp(stride[node])
                x = place[node, 0] + step * np.random.standard_normal()
                y = place[node, 1] + step * np.random.standard_normal()
                z = place[node, 2]
                # Now and then it also tries the height of an anchor.
                if np.random.random() < 0.3:
                    z = heights[int(np.random.random() * len(heights))]
                worse = _remoteness(hull, x, y) - _remoteness(hull, place[node, 0], place[node, 1])
                for at in range(first[node], first[node + 1]):
                    one = link[at]
                    tried[one] = _decibels(place, other[at], x, y, z)
                    excess = rssi[one] - level - gain[node] - gain[other[at]]
                    new = _surprise(excess + exponent * tried[one], shadowing, bound[one]) ** 2
                    old = _surprise(excess + exponent * far[one], shadowing, bound[one]) ** 2
                    worse += weight[one] / 2 * (new - old) / ((1 + new / WILD) * (1 + old / WILD))
                # The step settles where a third of the moves are accepted.
                stride[node] -= 0.05
                if np.random.random() < math.exp(-worse):
                    stride[node] += 0.15
                    place[node, 0], place[node, 1], place[node, 2] = x, y, z
                    for at in range(first[node], first[node + 1]):
                        far[link[at]] = tried[link[at]]
            precision = (shadowing / GAIN_SPREAD) ** 2
            pull = -precision * gain[node] / shadowing
            for at in range(first[node], first[node + 1]):
                one = link[at]
                residual = rssi[one] - level - gain[node] - gain[other[at]] + exponent * far[one]
                off = _surprise(residual, shadowing, bound[one])
                trust[one] = weight[one] / (1 + off**2 / WILD) ** 2 if off != 0 else 0.0
                precision += trust[one]
                pull += trust[one] * off
            noise = np.random.standard_normal() / math.sqrt(precision)
            gain[node] += shadowing * (pull / precision + noise)
            if sweep >= BURN_IN:
                for axis in range(3):
                    change = place[node, axis] - mean[node, axis]
                    mean[node, axis] += change / (sweep - BURN_IN + 1)
                    if axis < 2:
                        square = change * (place[node, axis] - mean[node, axis])
                        variance[node] += square / (SWEEPS - BURN_IN)
    return mean, variance


@jit(allocates=True)
def _regress(
    src: Ints,
    dst: Ints,
    rssi: Floats,
    bound: NDArray[np.bool_],
    far: Floats,
    trust: Floats,
    gain: Floats,
    shadowing: float,
) -> tuple[float, float, float]:
    """The level, exponent and shadowing that suit the present map, under their priors."""
    total, x, y, xx, xy, yy = 1e-9, 0.0, 0.0, 0.0, 0.0, 0.0
    for at in range(len(src)):
        signal = rssi[at] - gain[src[at]] - gain[dst[at]] - bound[at] * shadowing
        total += trust[at]
        x += trust[at] * far[at]
        y += trust[at] * signal
        xx += trust[at] * far[at] ** 2
        xy += trust[at] * far[at] * signal
        yy += trust[at] * signal**2
    xx, xy, yy = xx - x * x / total, xy - x * y / total, yy - y * y / total
    prior = (shadowing / EXPONENT_SPREAD) ** 2
    exponent = (prior * EXPONENT - xy) / (prior + xx)
    squares = yy + 2 * exponent * xy + exponent**2 * xx + SHADOWING_LINKS * SHADOWING**2
    return (y + exponent * x) / total, exponent, math.sqrt(squares / (total + SHADOWING_LINKS))


@jit(allocates=True)
def _decibels(place: Floats, node: int, x: float, y: float, z: float) -> float:
    """10 log₁₀ of the distance from `node`."""
    square = (place[node, 0] - x) ** 2 + (place[node, 1] - y) ** 2 + (place[node, 2] - z) ** 2
    return 5 / math.log(10) * math.log(square + NEAR_FIELD**2)


@jit(allocates=True)
def _surprise(residual: float, shadowing: float, bound: bool) -> float:
    """In deviations. Silence surprises only where the model expects a signal near the floor."""
    return min(residual / shadowing - 1, 0.0) if bound else residual / shadowing


@jit(allocates=True)
def _remoteness(hull: Floats, x: float, y: float) -> float:
    """The prior's cost of a place: none among the anchors, and slowly rising beyond them."""
    beyond = 0.0
    for side in range(len(hull)):
        beyond = max(beyond, x * hull[side, 0] + y * hull[side, 1] - hull[side, 2])
    return 2 * math.log(1 + beyond**2)
