"""One solve: every node's place from the measurements and the anchors, by the chosen method."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from motewatch.methods import choose
from motewatch.positions.fixes import MILLIMETRE, Fixes, Floats, Reason
from motewatch.positions.manifold import custom
from motewatch.positions.manifold.kisomap import Isomap, Kisomap, Mds, PlsKisomap
from motewatch.positions.network import Links, unsolvable
from motewatch.positions.ranging import fit
from motewatch.positions.settings import PositionSettings
from motewatch.positions.signal import pathloss

PAPER = {"pls-kisomap": PlsKisomap, "kisomap": Kisomap, "isomap": Isomap, "mds": Mds}
METHODS: dict[str, Callable[..., Any]] = {"default": lambda settings: None, **PAPER}
FIRM = 3
"""Ranges that hold a node in place."""

Locate = Callable[[Links, Floats], tuple[Floats, Floats]]


def embedding(settings: PositionSettings) -> Mds | None:
    """The method that `settings` names, or None for the default. Refuses an unknown one."""
    factory = choose(settings.method, METHODS)
    return factory(settings) if settings.method in METHODS else custom.adapt(factory, settings)


def solve(
    ranges: Links,
    signals: Links,
    known: Floats,
    settings: PositionSettings,
    start: Floats | None = None,
    from_scratch: bool = False,
) -> Fixes:
    """Place the nodes that `known`, a row of x, y, z per node, has as NaN.

    Ranges go first. The nodes that they fix then serve as anchors for signal strength, which
    places the rest. `start` holds earlier places to begin at; `from_scratch` also tries without.
    """
    anchor = ~np.isnan(known[:, 0])
    if not anchor.any():
        return Fixes(known, np.full(len(known), np.nan), np.full(len(known), Reason.NO_ANCHORS))
    heights = known[~np.isnan(known[:, 2]) & (settings.dimensions == 3), 2]
    # Sums of squares lose their precision far from the origin, as on a national grid.
    origin = np.append(known[anchor, :2].mean(axis=0), 0)
    local = known - origin
    unsaid = anchor & (np.isnan(known[:, 2]) | (len(heights) == 0))
    local[unsaid, 2] = heights.mean() if len(heights) else 0
    if start is not None:
        start = np.column_stack([start[:, :2] - origin[:2], np.nan_to_num(start[:, 2])])

    by_range, by_signal = _locators(embedding(settings), start, from_scratch)
    ranges = replace(ranges, value=ranges.value.clip(MILLIMETRE))
    fixes = _stage(ranges, local, by_range)
    firm = anchor | (fixes.reason == Reason.NONE) & (ranges.merged().degree >= FIRM)
    if signals.degree[~firm].any():
        rough = _stage(signals, np.where(firm[:, None], fixes.place, np.nan), by_signal)
        unplaced = (fixes.reason != Reason.NONE) & (rough.reason != Reason.NO_PATH)
        better = ~firm & (unplaced | (rough.error < fixes.error))
        for column, other in zip(fixes, rough, strict=True):
            column[better] = other[better]
    place = np.where(anchor[:, None], known, fixes.place + origin)
    if not len(heights):
        place[:, 2] = np.nan
    return Fixes(place, fixes.error, fixes.reason)


def _locators(
    method: Mds | None, start: Floats | None, from_scratch: bool
) -> tuple[Locate, Locate]:
    if method is None:
        return (
            lambda links, known: fit.locate(links, known, start, from_scratch),
            lambda links, known: pathloss.locate(links, known, thorough=start is None),
        )
    return (
        lambda links, known: _embed(method, links, known),
        lambda links, known: _embed(method, pathloss.lengths(links), known),
    )


def _stage(links: Links, known: Floats, locate: Locate) -> Fixes:
    anchor = ~np.isnan(known[:, 0])
    reason = unsolvable(links, known)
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
