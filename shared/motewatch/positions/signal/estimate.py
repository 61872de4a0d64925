"""The default method for signal strength: the middle of all the maps that could explain it.

A *map* is one guess at the places of all the nodes. Shadowing is so large that the single best map
fits mostly noise, so `posterior` draws many maps by Markov chain Monte Carlo. A node's geometric
median over them is its position, and their spread gives its error radius. The weighted centroid of
the anchors that a node hears needs no model, so some of it is mixed in, in case the model is wrong.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import MILLIMETRE, RADIUS_90, Floats, Ints
from motewatch.positions.manifold.scaling import landmark_mds
from motewatch.positions.network import Links
from motewatch.positions.signal import path_loss, posterior
from motewatch.positions.signal.place_prior import beyond_hull

CHAINS, LIVE_CHAINS = 14, 4
"""The most Markov chains in one solve, for a file and live. A live solve needs fewer, because the
tracking filter averages over solves as well."""
DB_PER_DECADE = 12.0
"""An anchor's weight in the centroid grows tenfold for so many dB. Received power would do so for
10 dB, which lets the strongest anchor take too much of the weight."""
CENTROID_SHARE = 0.3
"""The most of the centroid that is mixed in, unless there are too few anchors to test the model."""
PLAUSIBLE = 2.0
"""A mesh takes all of that share while the squared distance between the centroids and the fitted
places is at most this many times the variance of the maps."""
CORRELATION, MESH_CORRELATION, CORRELATED_LINKS = 0.13, 0.08, 48
"""The correlation between the shadowing on one node's links, to anchors and in a mesh. The sampler
takes links to be independent, so its variance is widened afterwards by Kish's design effect. That
stops at so many links, since the sampler gives the weaker ones little weight anyway."""
SMALL_MESH = 20
"""A mesh can be misplaced as a whole, for example folded over. Beyond this many nodes, that risk is
taken to be inversely proportional to their number."""
BETWEEN_CHAINS, OVERHANG, UNSETTLED = 3.0, 5.0, 5.0
"""Three signs of a misplaced mesh add to its variance with these weights: chains that differ, nodes
beyond the anchors' hull, and chains that differ although each carried on from the last. The weights
were calibrated on real and generated meshes."""
SOFTENING = 0.5
"""This many of a node's standard deviations are added to each distance in finding its median.
Without that, the median would settle on one of the few maps."""
MOST_TRIALS, FEWEST_TRIALS = 200, 20
"""Devices of known place are also placed as if they were unknown, as a trial of the method. It
takes 20 of them to choose the centroid's share, and to count for half in scaling the radius."""
UPLINKS_PER_TRIAL = 10
"""So many of a tracker's uplinks count as one trial. It is heard better than the other devices,
and on one frame at a time, so it says less about how they err."""
SHARES_TRIED = (0.0, 0.15, 0.3, 0.5, 0.75, 1.0)


def locate(
    signals: Links, known: Floats, live: bool = False, trackers: int = 0
) -> tuple[Floats, Floats]:
    """Return places and 90 % error radii for the nodes that `known` has as NaN.

    `known` has a row of x, y, z for each node. Its last `trackers` rows are not devices: each is
    one uplink of a GPS tracker, at the place from which it was sent.
    """
    count, role = signals.count, path_loss.roles(signals)
    signals, tried = _with_trials(signals, known, role == path_loss.SENDER)
    role[count - trackers :] = path_loss.TRACKER
    role = np.append(role, role[tried])
    truth, known = known[tried], np.pad(known, ((0, len(tried)), (0, 0)), constant_values=np.nan)
    heard = signals.merged()
    rough = _rough_places(heard, known)
    maps = posterior.sample(signals, heard, known, rough, role, LIVE_CHAINS if live else CHAINS)
    fitted, free = _middle(np.concatenate(maps)), np.isnan(known[:, 0]) & (heard.degree > 0)
    anchors = posterior.infrastructure(known, role)[:, :2]
    meshed = heard.among(free).degree / heard.degree.clip(1)
    variance = _variance(maps[..., :2], heard, meshed, anchors, posterior.settles_slowly(role))

    # The fewer links and anchors a node has, the more its fit rests on the model, so the more of
    # the centroid it takes. A mesh takes less, the further that lies outside the fit's own error.
    alone = np.minimum(1 / heard.degree.clip(1), CENTROID_SHARE).clip(1 / max(len(anchors) - 1, 1))
    scatter = maps[:, :, free, :2].var(axis=(0, 1)).sum() + MILLIMETRE**2
    plausible = min(PLAUSIBLE * scatter / (_misses(rough, fitted)[free] ** 2 + MILLIMETRE).sum(), 1)
    share = meshed * CENTROID_SHARE * plausible**4 + (1 - meshed) * alone
    trials = np.where(role[tried] == path_loss.TRACKER, 1 / UPLINKS_PER_TRIAL, 1).sum()
    if trials >= FEWEST_TRIALS:
        blends = [(fitted + part * (rough - fitted))[count:] for part in SHARES_TRIED]
        share[meshed < 0.5] = SHARES_TRIED[np.argmin([_misses(b, truth).mean() for b in blends])]
    place, radius = fitted + share[:, None] * (rough - fitted), RADIUS_90 * np.sqrt(variance)
    if len(tried):
        # The radii are scaled towards the size that would have held nine in ten of the trials.
        needed = np.quantile(_misses(place[count:], truth) / radius[count:], 0.9)
        radius *= max(needed, 0.1) ** (trials / (trials + FEWEST_TRIALS))
    return place[:count], radius[:count]


def _variance(maps: Floats, heard: Links, meshed: Floats, anchors: Floats, slow: bool) -> Floats:
    """The variance of each node's place in m², from its spread within and between the chains.

    `meshed` is the share of each node's links that join two nodes of unknown place. `slow` says
    that each chain carried on from the last.
    """
    within = maps.var(axis=1).mean(axis=0).sum(axis=1) + MILLIMETRE**2
    correlation = meshed * MESH_CORRELATION + (1 - meshed) * CORRELATION
    within *= 1 + correlation * (heard.degree.clip(1, CORRELATED_LINKS) - 1)
    between = maps.mean(axis=1).var(axis=0, ddof=1).sum(axis=1)
    if not (mesh := meshed > 0).any():
        return np.asarray(within + between)
    small = min(SMALL_MESH / mesh.sum(), 1)
    overhang = np.mean(beyond_hull(anchors, maps[:, -1, mesh].reshape(-1, 2)) ** 2)
    # The answer is the middle of all chains, so it errs less than each of them does.
    weight = UNSETTLED if slow else 1 / len(maps) + BETWEEN_CHAINS * small
    of_mesh = weight * between + OVERHANG * small**2 * overhang
    return np.asarray(within + (1 - meshed) * between + meshed * of_mesh)


def _with_trials(signals: Links, known: Floats, senders: NDArray[np.bool_]) -> tuple[Links, Ints]:
    """Add an unknown twin of each known device that anchors hear. Also returns those devices."""
    anchor = ~np.isnan(known[:, 0])
    links = signals.where((anchor & senders)[signals.src] & anchor[signals.dst])
    tried = np.sort(np.random.default_rng(0).permutation(np.unique(links.src))[:MOST_TRIALS])
    links = links.where(np.isin(links.src, tried))
    twins = signals.count + np.searchsorted(tried, links.src)
    return signals.joined(replace(links, count=signals.count + len(tried), src=twins)), tried


def _rough_places(heard: Links, known: Floats) -> Floats:
    """The weighted centroid of the anchors that each node hears.

    A node that hears none goes among its neighbours that do. In a deeper mesh, MDS places it.
    """
    power = heard.valued(10 ** (heard.value / DB_PER_DECADE))
    rough = np.where(np.isnan(known), power.mean_of_neighbours(known), known)
    second = power.mean_of_neighbours(rough)
    if np.isnan(second[np.isnan(rough[:, 0]) & (heard.degree > 0)]).any():
        second = landmark_mds(path_loss.lengths(heard), known)
    return np.nan_to_num(np.where(np.isnan(rough), second, rough))


def _middle(maps: Floats) -> Floats:
    """Each node's geometric median, the point with the least mean error (Weiszfeld's method)."""
    middle = maps.mean(axis=0)
    softening = np.sqrt(maps.var(axis=0).sum(axis=1)) * SOFTENING + MILLIMETRE
    for _ in range(4):
        weights = 1 / (np.linalg.norm(maps - middle, axis=2) + softening)
        middle = np.einsum("mn,mna->na", weights / weights.sum(axis=0), maps)
    return np.asarray(middle)


def _misses(place: Floats, truth: Floats) -> Floats:
    return np.asarray(np.linalg.norm((place - truth)[:, :2], axis=1))
