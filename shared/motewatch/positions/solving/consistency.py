"""Finding anchors whose given place contradicts the measurements."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.positions.fixes import MILLIMETRE, Floats
from motewatch.positions.network import Links
from motewatch.positions.signal import path_loss

WITNESSES = 3
"""An anchor is compared with this many of the nearest anchors of each node that it hears."""
TOO_FAR_BY_RANGE, TOO_FAR_BY_SIGNAL = 4.0, 12.0
"""How many times further from the others than is usual an anchor may seem. For signals this is
30 dB, since a gateway on a mast does hear 20 dB better than the rest."""
FEWEST_ANCHORS, MOST_ANCHORS, FEWEST_LINKS = 6, 64, 20
"""Moves are sought among the busiest anchors. With fewer, or fewer links, chance looks like one."""
MISFIT = 3.5
"""How many times worse than the others a moved anchor fits. Sound ones were seen to reach 2.6."""
LEAST_SCATTER = 0.05
"""Of the logarithm of distance. Anchors in a regular pattern can fit better by their symmetry."""


def contradictions(ranges: Links, signals: Links, known: Floats) -> NDArray[np.bool_]:
    """Which of the known nodes are to be left out. Only a minority can contradict the rest."""
    wrong = np.zeros(len(known), np.bool_)
    if len(ranges):
        wrong |= _too_far(ranges.merged(), known, TOO_FAR_BY_RANGE)
    if len(signals):
        heard = signals.merged()
        wrong |= _too_far(path_loss.lengths(heard), known, TOO_FAR_BY_SIGNAL)
        wrong |= _moved(heard, np.where(wrong[:, None], np.nan, known))
    return wrong & bool(wrong.sum() < (~np.isnan(known[:, 0])).sum() / 2)


def _too_far(lengths: Links, known: Floats, factor: float) -> NDArray[np.bool_]:
    """The anchors that are much further from others than the nodes that they share allow.

    Two anchors that hear the same node are at most the sum of its distances apart. Each anchor's
    ratio of the two is compared with the usual one, so the `lengths` may be out by any one factor.
    """
    anchor = ~np.isnan(known[:, 0])
    links = _to_anchors(lengths, anchor)
    # A known node is also a witness itself, at no distance.
    itself = pl.DataFrame({"node": np.flatnonzero(anchor)}).with_columns(anchor="node", value=0.0)
    witnesses = pl.concat([links, itself]).sort("value", "anchor").group_by("node").head(WITNESSES)
    pairs = links.join(witnesses, "node").filter(pl.col("anchor") != pl.col("anchor_right"))
    one, other = (known[pairs[end].to_numpy(), :2] for end in ("anchor", "anchor_right"))
    allowed = (pairs["value"] + pairs["value_right"]).clip(MILLIMETRE)
    pairs = pairs.with_columns(ratio=np.linalg.norm(one - other, axis=1) / allowed)
    # A low quantile, since a good anchor's ratio is large too where its witness is a bad one.
    tested, ratio = pairs.group_by("anchor").agg(pl.col("ratio").quantile(0.25, "lower"))
    wrong = np.zeros(len(known), np.bool_)
    apart = ratio.to_numpy()[ratio.to_numpy() > 0]
    if len(apart) >= 3:
        wrong[tested.to_numpy()] = ratio.to_numpy() > factor * np.median(apart)
    return wrong


def _moved(signals: Links, known: Floats) -> NDArray[np.bool_]:
    """The anchor, if any, whose place does not go with what it hears. `signals` are merged.

    Anchors that are near each other hear the same nodes well. So distance is regressed on the
    correlation between two anchors' signals, leaving out each anchor in turn to test it.
    """
    anchor, wrong = ~np.isnan(known[:, 0]), np.zeros(len(known), np.bool_)
    busiest = np.argsort(-signals.degree * anchor, kind="stable")[:MOST_ANCHORS]
    tested = busiest[anchor[busiest] & (signals.degree[busiest] >= FEWEST_LINKS)]
    if len(tested) < FEWEST_ANCHORS:
        return wrong
    # Silence counts as a signal a little below the weakest.
    above = (signals.value - np.quantile(signals.value, 0.01)).clip(0) + 3
    row, heard = np.full(len(known), -1), np.zeros((len(tested), len(known)))
    row[tested] = np.arange(len(tested))
    for end, node in (signals.src, signals.dst), (signals.dst, signals.src):
        own = row[end] >= 0
        heard[row[end[own]], node[own]] = above[own]
    heard = heard[:, signals.degree > 0]
    distance = np.linalg.norm(known[tested, None, :2] - known[tested, :2], axis=2)
    spacing = np.median(np.sort(distance)[:, 1])
    correlation, apart = np.corrcoef(heard), np.log(distance + spacing / 2 + MILLIMETRE)
    terms = np.stack([correlation, np.ones_like(correlation)], axis=2)
    misfit = np.zeros(len(tested))
    for number, others in enumerate(~np.eye(len(tested), dtype=np.bool_)):
        pairs = np.triu(others[:, None] & others, 1)
        residual = apart - terms @ np.linalg.lstsq(terms[pairs], apart[pairs])[0]
        usual = np.mean(residual[pairs] ** 2) + LEAST_SCATTER**2
        misfit[number] = np.sqrt(np.mean(residual[number, others] ** 2) / usual)
    wrong[tested[misfit.argmax()]] = misfit.max() > MISFIT
    return wrong


def _to_anchors(links: Links, anchor: NDArray[np.bool_]) -> pl.DataFrame:
    """`node, anchor, value` for each link and each of its ends that is an anchor."""
    node, end = np.append(links.src, links.dst), np.append(links.dst, links.src)
    both = pl.DataFrame({"node": node, "anchor": end, "value": np.tile(links.value, 2)})
    return both.filter(anchor[end])
