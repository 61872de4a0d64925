"""One solve: every node's place from the measurements and the anchors, by the chosen method."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motewatch.methods import choose
from motewatch.positions.fixes import FIRM, MILLIMETRE, Fixes, Floats, Noise, Reason
from motewatch.positions.manifold import custom
from motewatch.positions.manifold.kisomap import Isomap, Kisomap, Mds, PlsKisomap
from motewatch.positions.network import Links, unsolvable
from motewatch.positions.ranging import bounds, fit
from motewatch.positions.settings import PositionSettings
from motewatch.positions.signal import estimate, path_loss
from motewatch.positions.signal.evidence import corrected
from motewatch.positions.solving import consistency

PAPER = {"pls-kisomap": PlsKisomap, "kisomap": Kisomap, "isomap": Isomap, "mds": Mds}
METHODS: dict[str, Callable[..., Any]] = {"default": lambda settings: None, **PAPER}

Locate = Callable[[Links, Floats], tuple[Floats, Floats]]
"""From links and the known places to all places and their error radii."""


class Earlier(NamedTuple):
    """What a live solve takes over from those before it."""

    places: Floats
    noise: Noise | None
    from_scratch: bool
    """Whether to try without the earlier places as well."""


class Solution(NamedTuple):
    fixes: Fixes
    left_out: NDArray[np.bool_]
    """The known nodes whose places contradict the measurements. They were placed like any other."""
    noise: Noise | None = None
    """That of the ranges."""


def embedding(settings: PositionSettings) -> Mds | None:
    """The method that `settings` names, or None for the default. Refuses an unknown one."""
    factory = choose(settings.method, METHODS)
    return factory(settings) if settings.method in METHODS else custom.adapt(factory, settings)


def solve(
    ranges: Links,
    signals: Links,
    known: Floats,
    settings: PositionSettings,
    earlier: Earlier | None = None,
    trackers: int = 0,
) -> Solution:
    """Place the nodes that `known`, a row of x, y, z per node, has as NaN.

    Ranges go first. The nodes that they fix then serve as anchors for signal strength, which
    places the rest. The last so many nodes are single uplinks of `trackers`, at known places.
    """
    method, left_out = embedding(settings), np.zeros(len(known), np.bool_)
    if np.isnan(known[:, 0]).all():
        nowhere = np.full(len(known), np.nan)
        return Solution(Fixes(known, nowhere, np.full(len(known), Reason.NO_ANCHORS)), left_out)
    ranges, signals = replace(ranges, value=ranges.value.clip(MILLIMETRE)), corrected(signals)
    if method is None:
        left_out = consistency.contradictions(ranges, signals, known)
        known = np.where(left_out[:, None], np.nan, known)

    anchor = ~np.isnan(known[:, 0])
    heights = known[~np.isnan(known[:, 2]) & (settings.dimensions == 3), 2]
    # Sums of squares lose their precision far from the origin, as on a national grid.
    origin = np.append(known[anchor, :2].mean(axis=0), 0)
    local = known - origin
    no_height = anchor & (np.isnan(known[:, 2]) | (len(heights) == 0))
    local[no_height, 2] = heights.mean() if len(heights) else 0

    if earlier:
        start = np.column_stack([earlier.places[:, :2] - origin[:2], earlier.places[:, 2]])
        start[:, 2] = np.nan_to_num(start[:, 2])
        fitter = fit.Fitter(start, earlier.noise, earlier.from_scratch)
    else:
        fitter = fit.Fitter()
    fixes = _stage(ranges, local, partial(_embed, method) if method else fitter.locate)
    firm = anchor | (fixes.reason == Reason.NONE) & (ranges.merged().degree >= FIRM)
    if method is None:
        bounds.place_roughly(ranges, fixes)
    if signals.degree[~firm].any():
        fixed = np.where(firm[:, None], fixes.place, np.nan)
        if method:
            rough = _stage(path_loss.lengths(signals), fixed, partial(_embed, method))
        else:
            by_signal = partial(estimate.locate, live=earlier is not None, trackers=trackers)
            rough = _stage(signals, fixed, by_signal, any_anchor=True)
        unplaced = (fixes.reason != Reason.NONE) & (rough.reason != Reason.NO_PATH)
        better = ~firm & (unplaced | (rough.error < fixes.error))
        for column, other in zip(fixes, rough, strict=True):
            column[better] = other[better]

    place = np.where(anchor[:, None], known, fixes.place + origin)
    if not len(heights):
        place[:, 2] = np.nan
    return Solution(fixes._replace(place=place), left_out, fitter.noise)


def _stage(links: Links, known: Floats, locate: Locate, any_anchor: bool = False) -> Fixes:
    """Locate the nodes that reach three anchors off a line, or with `any_anchor` just one."""
    anchor = ~np.isnan(known[:, 0])
    reason = unsolvable(links, known)
    if any_anchor:
        reason[reason != Reason.NO_PATH] = Reason.NONE
    fixes = Fixes(known.copy(), np.where(anchor, 0.0, np.nan), reason)
    if (wanted := ~anchor & (reason == Reason.NONE)).any():
        place, error = locate(links.among(reason == Reason.NONE), known)
        fixes.place[wanted], fixes.error[wanted] = place[wanted], error[wanted]
    return fixes


def _embed(method: Mds, links: Links, known: Floats) -> tuple[Floats, Floats]:
    """Run `method` on each connected part."""
    place, error, part = known.copy(), np.zeros(len(known)), links.parts()
    for label in np.unique(part[np.isnan(known[:, 0]) & (links.degree > 0)]):
        inside = part == label
        own, number = links.among(inside), np.cumsum(inside) - 1
        own = Links(int(inside.sum()), number[own.src], number[own.dst], own.value)
        method.fit(own, known[inside])
        place[inside], error[inside] = method.places, method.radius
    return place, error
