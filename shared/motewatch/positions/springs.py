"""The linear algebra of the fit to ranges, in which each link acts as a spring."""

import math

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import Floats, Ints
from motewatch.positions.network import Links
from motewatch.stream.compiling import jit

TAILS = 4.0
"""The degrees of freedom of the Student-t loss."""
ITERATIONS = 60
TOLERANCE = 1e-4
"""Conjugate gradients stop when the squared residual has fallen to this share."""
CROSSINGS = 8
"""Pairs of ranges whose crossing points are tried as a node's place."""
CLEARLY = 3.0
"""A place whose loss is lower by this much is 20 times as likely."""


def weights(residual: Floats, variance: Floats) -> Floats:
    """The spring constants with which least squares descends the Student-t loss."""
    return (TAILS + 1) / (TAILS * variance + residual**2)


class Stiffness:
    """The Gauss-Newton matrix: links as springs along `direction`, and each node's coordinates
    tied to the `ground`. It is never formed, so time and memory grow only with the links."""

    def __init__(
        self,
        links: Links,
        free: NDArray[np.bool_],
        direction: Floats,
        weight: Floats,
        ground: Floats,
    ) -> None:
        self._springs = links.src, links.dst, direction
        self._weight, self._ground = weight, ground
        blocks = _blocks(*self._springs, weight, ground)[free]
        # Wild ranges can make a node's own 3 × 3 block singular in floating point.
        blocks += 1e-12 * np.einsum("nii->n", blocks)[:, None, None] * np.eye(3)
        self._own = np.zeros((len(free), 3, 3))
        self._own[free] = np.linalg.inv(blocks)

    def forces(self, tension: Floats) -> Floats:
        """On each node, when each link pushes its ends apart with its `tension`."""
        return _forces(*self._springs, tension, len(self._ground))

    def solve(self, force: Floats) -> Floats:
        """How far the free nodes give way."""
        return _conjugate_gradients(*self._springs, self._weight, self._ground, self._own, force)

    def variance(self, samples: int) -> Floats:
        """Of each node's place: exact with its neighbours held, plus their sway, by sampling."""
        random = np.random.default_rng(0)
        variance = np.einsum("nii->n", self._own).copy()
        for _ in range(samples):
            force = self.forces(random.normal(0, np.sqrt(self._weight)))
            force += random.normal(0, np.sqrt(self._ground))
            sway = self.solve(force) - np.einsum("nij,nj->ni", self._own, force)
            variance += (sway**2).sum(axis=1) / samples
        return np.asarray(variance)


@jit(allocates=True, nogil=True)
def stretch(place: Floats, src: Ints, dst: Ints, length: Floats) -> tuple[Floats, Floats]:
    """Each link's measured less its fitted length, and the unit vector from `dst` to `src`."""
    residual, direction = np.zeros(len(src)), np.zeros((len(src), 3))
    for link in range(len(src)):
        square = 1e-12
        for axis in range(3):
            direction[link, axis] = place[src[link], axis] - place[dst[link], axis]
            square += direction[link, axis] ** 2
        fitted = math.sqrt(square)
        residual[link] = length[link] - fitted
        for axis in range(3):
            direction[link, axis] /= fitted
    return residual, direction


@jit(allocates=True, nogil=True)
def _forces(src: Ints, dst: Ints, direction: Floats, tension: Floats, count: int) -> Floats:
    force = np.zeros((count, 3))
    for link in range(len(src)):
        for axis in range(3):
            force[src[link], axis] += tension[link] * direction[link, axis]
            force[dst[link], axis] -= tension[link] * direction[link, axis]
    return force


@jit(allocates=True, nogil=True)
def _blocks(src: Ints, dst: Ints, direction: Floats, weight: Floats, ground: Floats) -> Floats:
    blocks = np.zeros((len(ground), 3, 3))
    for link in range(len(src)):
        for row in range(3):
            for column in range(3):
                entry = weight[link] * direction[link, row] * direction[link, column]
                blocks[src[link], row, column] += entry
                blocks[dst[link], row, column] += entry
    for node in range(len(ground)):
        for axis in range(3):
            blocks[node, axis, axis] += ground[node, axis]
    return blocks


@jit(allocates=True, nogil=True)
def _conjugate_gradients(
    src: Ints,
    dst: Ints,
    direction: Floats,
    weight: Floats,
    ground: Floats,
    own: Floats,
    force: Floats,
) -> Floats:
    """Preconditioned by `own`, whose zeros also keep the fixed nodes still."""
    count = len(force)
    shift, search = np.zeros((count, 3)), np.zeros((count, 3))
    eased, pushed, resisted = np.zeros((count, 3)), np.zeros((count, 3)), np.zeros((count, 3))
    size, enough = math.inf, 0.0
    for iteration in range(ITERATIONS):
        before, size = size, 0.0
        for node in range(count):
            for row in range(3):
                eased[node, row] = 0.0
                for column in range(3):
                    left = force[node, column] - resisted[node, column]
                    eased[node, row] += own[node, row, column] * left
                size += eased[node, row] * (force[node, row] - resisted[node, row])
        if iteration == 0:
            enough = TOLERANCE * size
        if size <= enough:
            break
        curvature = 0.0
        for node in range(count):
            for axis in range(3):
                search[node, axis] = eased[node, axis] + size / before * search[node, axis]
                pushed[node, axis] = ground[node, axis] * search[node, axis]
                curvature += pushed[node, axis] * search[node, axis]
        for link in range(len(src)):
            one, other, along = np.uint64(src[link]), np.uint64(dst[link]), 0.0
            for axis in range(3):
                along += direction[link, axis] * (search[one, axis] - search[other, axis])
            tension = weight[link] * along
            curvature += tension * along
            for axis in range(3):
                push = tension * direction[link, axis]
                pushed[one, axis] += push
                pushed[other, axis] -= push
        for node in range(count):
            for axis in range(3):
                shift[node, axis] += size / curvature * search[node, axis]
                resisted[node, axis] += size / curvature * pushed[node, axis]
    return shift


@jit(allocates=True, nogil=True)
def reseat(
    place: Floats,
    free: NDArray[np.bool_],
    first: Ints,
    other: Ints,
    link: Ints,
    length: Floats,
    variance: Floats,
) -> Floats:
    """Move each node to where two of its ranges cross, if all of them fit clearly better there.

    Descent alone would not free a node that is mirrored or was carried off. Returns the squared
    distance to the farthest place that fits about as well as the node's own.
    """
    rival = np.zeros(len(place))
    for node in range(len(place)):
        if not free[node]:
            continue
        start, degree = first[node], first[node + 1] - first[node]
        x, y, z, least = place[node, 0], place[node, 1], place[node, 2], math.inf
        for trial in range(-1, 2 * min(CROSSINGS, degree * (degree - 1) // 2)):
            if trial >= 0:
                one = start + trial // 2 * max(degree // CROSSINGS, 1) % degree
                two = start + (one - start + max(degree // 3, 1) + trial // 2 // degree) % degree
                a, b = other[one], other[two]
                east, north = place[b, 0] - place[a, 0], place[b, 1] - place[a, 1]
                base = east**2 + north**2 + 1e-12
                near = length[link[one]] ** 2 - (z - place[a, 2]) ** 2
                far = length[link[two]] ** 2 - (z - place[b, 2]) ** 2
                along = (base + near - far) / (2 * base)
                across = math.sqrt(max(near / base - along**2, 0.0)) * (1 - trial % 2 * 2)
                x = place[a, 0] + along * east - across * north
                y = place[a, 1] + along * north + across * east
            loss = 0.0
            for at in range(start, start + degree):
                end = other[at]
                square = (x - place[end, 0]) ** 2 + (y - place[end, 1]) ** 2
                residual = length[link[at]] - math.sqrt(square + (z - place[end, 2]) ** 2)
                loss += (TAILS + 1) / 2 * math.log(1 + residual**2 / (TAILS * variance[link[at]]))
                if loss > least + 1:
                    break
            if loss < least - CLEARLY:
                place[node, 0], place[node, 1], least, rival[node] = x, y, loss, 0.0
            elif loss < least + 1:
                away = (x - place[node, 0]) ** 2 + (y - place[node, 1]) ** 2
                rival[node] = max(rival[node], away)
    return rival
