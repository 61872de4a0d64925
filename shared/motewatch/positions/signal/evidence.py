"""What the measurements say about each link's true signal: that it lies between two bounds.

A measured signal is known to a dB. A weak one, whose RSSI is mostly noise, is only known to be near
the floor. A listener that stayed silent shows that the signal was below its sensitivity. The
more frames it missed, the lower that bound.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.positions.fixes import Floats, Ints
from motewatch.positions.network import Adjacency, Links
from motewatch.stream.compiling import jit

NOISE_QUANTILE = 0.1
"""RSSI − SNR is a receiver's noise floor, except that RSSI levels off on weak links and SNR on
strong ones. Both make the difference larger, so this low quantile of it is taken."""
FLOOR_QUANTILE = 0.01
"""The weakest signals, less a few that may be errors, show the receivers' sensitivity."""
DB_PER_FACTOR, HIGHEST_FACTOR = 2.5, 12
"""Each LoRa spreading factor below the highest needs a signal that is 2.5 dB stronger."""
WEAK_BAND, WEAK_SHARE = 6.0, 0.25
"""If a quarter of the signals lie within 6 dB of the floor, which is the receivers' sensitivity,
RSSI is taken to level off there. Those signals are then only known to be weak."""
WEAK_DEPTH = 5.0
"""How many dB below the floor such a signal may really be."""
FADING = 1.3
"""The scale in dB of a link's fading from frame to frame, as a logistic distribution."""
MARGINAL = 9.0
"""A link within this many dB of the floor loses frames to fading. A stronger one loses them for
reasons that say nothing about distance, such as collisions or a receiver that was off."""
FEWEST_LISTENERS, MOST_LISTENERS, PAIR_BUDGET = 16, 28, 150_000
"""That a listener did not hear a sender is informative only if it is near. So only each sender's 16
to 28 nearest listeners are looked at: as many as keep the pairs within the budget."""
MESH_SILENCE = 0.5
"""The weight of silence between two unknown nodes. Meshes often report only their best links."""
STRONG_LINKS = 12
"""A node's strongest links, up to this many, have full weight. Its weaker links cross the same
walls and so add little that is new: the 24th counts half."""


class Evidence(NamedTuple):
    """A row for each pair of nodes, heard or silent."""

    src: Ints
    dst: Ints
    low: Floats
    """The least that the true signal can be, in dBm."""
    high: Floats
    """The most that it can be."""
    weight: Floats
    heard: NDArray[np.bool_]
    adjacency: Adjacency


def corrected(signals: Links) -> Links:
    """Each link's usual signal, without the two biases that make a weak link look stronger."""
    if not len(signals):
        return signals
    signals = _below_noise(signals)
    margin = signals.value - _factor_handicap(signals)[signals.src]
    marginal = margin < np.quantile(margin, FLOOR_QUANTILE) + MARGINAL
    share = 1.0 if signals.frames is None else signals.frames / _frames_sent(signals)[signals.src]
    return replace(signals, value=signals.value - marginal * _lucky_margin(share))


def gather(signals: Links, heard: Links, anchor: NDArray[np.bool_], rough: Floats) -> Evidence:
    """Put bounds on the signal of each pair that was heard, and of nearby pairs that were not.

    The `corrected` `signals` have a link for each direction, and `heard` has the same merged into
    one for each pair. The `rough` places serve to find each sender's nearest listeners.
    """
    # How many dB above the floor a sender's usual signal must be for any of its frames to be heard.
    handicap = _factor_handicap(signals) - _lucky_margin(1 / _frames_sent(signals))
    floor = np.quantile(signals.value - handicap[signals.src], FLOOR_QUANTILE)
    weak = heard.value < floor + WEAK_BAND
    from_snr = signals.snr is not None and (signals.snr < 0).any()
    weak &= weak.mean() >= WEAK_SHARE and not from_snr
    low = np.where(weak, np.minimum(floor - WEAK_DEPTH, heard.value), heard.value - 0.5)
    high = np.where(weak, floor + WEAK_BAND, heard.value + 0.5)
    weight = np.minimum(1, STRONG_LINKS / (1 + heard.valued(-heard.value).rank()))

    one, other = _silent_pairs(signals, heard, rough)
    src, dst = np.append(heard.src, one), np.append(heard.dst, other)
    # Not hearing a node that never sends, such as a gateway, gives no bound.
    handicap[np.bincount(signals.src, minlength=signals.count) == 0] = -np.inf
    return Evidence(
        src,
        dst,
        low=np.append(low, np.full(len(one), -np.inf)),
        high=np.append(high, floor + np.maximum(handicap[one], handicap[other])),
        weight=np.append(weight, np.where(anchor[one] | anchor[other], 1, MESH_SILENCE)),
        heard=np.arange(len(src)) < len(heard),
        adjacency=Links(heard.count, src, dst, np.zeros(len(src))).adjacency,
    )


def _below_noise(signals: Links) -> Links:
    """Where SNR is negative, RSSI measures the noise. The signal is then that noise plus SNR."""
    if signals.snr is None or not (signals.snr < 0).any():
        return signals
    links = pl.DataFrame({"dst": signals.dst, "noise": signals.value - signals.snr})
    noise = pl.col("noise").fill_nan(None).quantile(NOISE_QUANTILE, "lower").over("dst")
    from_snr = links.select(noise).to_series().to_numpy() + signals.snr
    return replace(signals, value=np.where(signals.snr < 0, from_snr, signals.value))


def _lucky_margin(share: Floats | float) -> Floats:
    """How many dB too strong a link looks if only the strongest `share` of its frames is heard.

    The median of those frames is the quantile 1 − share / 2 of all its frames.
    """
    return np.asarray(FADING * np.log(2 / share - 1))


def _frames_sent(signals: Links) -> Floats:
    """Each sender's frames, as far as its best link shows them."""
    sent = np.ones(signals.count)
    if signals.frames is not None:
        np.maximum.at(sent, signals.src, signals.frames)
    return sent


def _factor_handicap(signals: Links) -> Floats:
    """How many dB stronger each sender's signal must be to be heard than it would at SF12."""
    handicap = np.zeros(signals.count)
    if signals.sf is not None:
        handicap[signals.src] = np.nan_to_num(DB_PER_FACTOR * (HIGHEST_FACTOR - signals.sf))
    return handicap


def _silent_pairs(signals: Links, heard: Links, rough: Floats) -> tuple[Ints, Ints]:
    """Each sender with those of its nearest listeners that did not hear it."""
    senders, listeners = np.unique(signals.src), np.unique(signals.dst)
    most = min(max(PAIR_BUDGET // len(senders), FEWEST_LISTENERS), MOST_LISTENERS)
    nearest = _nearest(rough[senders], rough[listeners], min(most, len(listeners)))
    src, dst = senders.repeat(nearest.shape[1]), listeners[nearest.ravel()]
    pairs = Links(heard.count, src, dst, np.zeros(len(src))).where(src != dst).pairs()
    return np.divmod(np.setdiff1d(pairs, heard.pairs()), heard.count)


@jit(allocates=True, nogil=True)
def _nearest(places: Floats, others: Floats, count: int) -> Ints:
    """For each place, the `count` nearest of the `others` on the ground plan."""
    nearest, squares = np.zeros((len(places), count), np.int64), np.empty(count)
    for row in range(len(places)):
        x, y, farthest = places[row, 0], places[row, 1], 0
        squares[:] = np.inf
        for other in range(len(others)):
            square = (others[other, 0] - x) ** 2 + (others[other, 1] - y) ** 2
            if square < squares[farthest]:
                nearest[row, farthest], squares[farthest] = other, square
                farthest = int(squares.argmax())
    return nearest
