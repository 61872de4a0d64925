"""A way out of local minima: trying each node at the points where two of its ranges cross."""

import math

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import Floats, Ints
from motewatch.positions.ranging.least_squares import DEGREES_OF_FREEDOM
from motewatch.stream.compiling import jit

MOST_PAIRS = 8
"""The pairs of ranges that are tried for each node. With so many, some pair has no false link."""
CLEARLY_BETTER = 3.0
"""A place whose loss is lower by this much is 20 times as likely."""
ABOUT_AS_GOOD = 1.0
"""A place whose loss is higher by less than this is at least a third as likely."""


@jit(allocates=True, nogil=True)
def relocate(
    place: Floats,
    free: NDArray[np.bool_],
    first: Ints,
    other: Ints,
    link: Ints,
    length: Floats,
    variance: Floats,
) -> Floats:
    """Move each free node to a crossing point where all of its ranges fit clearly better.

    Descent alone would not free a node that is mirrored or was carried off. Returns each node's
    squared distance to the farthest point that fits about as well as its place.
    """
    rival = np.zeros(len(place))
    for node in np.flatnonzero(free):
        ends, links = other[first[node] : first[node + 1]], link[first[node] : first[node + 1]]
        degree, z = len(ends), place[node, 2]
        least = _loss(place[node, 0], place[node, 1], z, place, ends, links, length, variance)
        for pair in range(min(MOST_PAIRS, degree * (degree - 1) // 2)):
            # The pairs are spread over the node's links, a third of the list apart.
            one = pair * max(degree // MOST_PAIRS, 1) % degree
            two = (one + max(degree // 3, 1) + pair // degree) % degree
            for side in (1.0, -1.0):
                a, b = place[ends[one]], place[ends[two]]
                x, y = _crossing(a, length[links[one]], b, length[links[two]], z, side)
                loss = _loss(x, y, z, place, ends, links, length, variance, least + ABOUT_AS_GOOD)
                if loss < least - CLEARLY_BETTER:
                    place[node, 0], place[node, 1], least, rival[node] = x, y, loss, 0.0
                elif loss < least + ABOUT_AS_GOOD:
                    away = (x - place[node, 0]) ** 2 + (y - place[node, 1]) ** 2
                    rival[node] = max(rival[node], away)
    return rival


@jit(inline=True)
def _crossing(
    a: Floats, range_a: float, b: Floats, range_b: float, z: float, side: float
) -> tuple[float, float]:
    """Where the spheres round `a` and `b` meet at the height `z`, left (1) or right (−1) of a→b."""
    east, north = b[0] - a[0], b[1] - a[1]
    base = east**2 + north**2 + 1e-12
    square_a, square_b = range_a**2 - (z - a[2]) ** 2, range_b**2 - (z - b[2]) ** 2
    along = (base + square_a - square_b) / (2 * base)
    across = side * math.sqrt(max(square_a / base - along**2, 0.0))
    return a[0] + along * east - across * north, a[1] + along * north + across * east


@jit(inline=True)
def _loss(
    x: float,
    y: float,
    z: float,
    place: Floats,
    ends: Ints,
    links: Ints,
    length: Floats,
    variance: Floats,
    enough: float = math.inf,
) -> float:
    """The Student-t loss of a node's links if it were at x, y, z. The sum stops at `enough`."""
    loss = 0.0
    for at in range(len(ends)):
        end, link = ends[at], links[at]
        square = (x - place[end, 0]) ** 2 + (y - place[end, 1]) ** 2 + (z - place[end, 2]) ** 2
        deviation = (length[link] - math.sqrt(square)) ** 2 / variance[link]
        loss += (DEGREES_OF_FREEDOM + 1) / 2 * math.log(1 + deviation / DEGREES_OF_FREEDOM)
        if loss > enough:
            break
    return loss
