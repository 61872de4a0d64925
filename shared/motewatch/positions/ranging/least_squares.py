"""The linear algebra of the fit to ranges: residuals, weights and the normal equations."""

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import Floats, Ints
from motewatch.positions.network import Links
from motewatch.stream.compiling import jit

DEGREES_OF_FREEDOM = 4.0
"""Of the Student-t loss. Four is the usual choice for data with some gross errors."""
MOST_ITERATIONS = 60
"""Of conjugate gradients. The next Gauss-Newton step makes up for an unfinished one."""
TOLERANCE = 1e-4
"""Conjugate gradients stop when the squared residual has fallen to this share."""


def robust_weights(residual: Floats, variance: Floats) -> Floats:
    """The weights with which least squares minimises the Student-t loss."""
    return (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM * variance + residual**2)


class NormalEquations:
    """JᵀWJ + P for the coordinates of the `free` nodes.

    A link's row of J is its unit `direction`, W holds the links' weights, and P is the `prior`
    precision of each coordinate. The matrix is never formed, so the cost grows only with the links.
    """

    def __init__(
        self,
        links: Links,
        free: NDArray[np.bool_],
        direction: Floats,
        weight: Floats,
        prior: Floats,
    ) -> None:
        self._jacobian = links.src, links.dst, direction
        self._weight, self._prior = weight, prior
        blocks = _diagonal_blocks(*self._jacobian, weight, prior)[free]
        # Wild ranges can make a node's 3 × 3 block singular in floating point.
        blocks += 1e-12 * np.einsum("nii->n", blocks)[:, None, None] * np.eye(3)
        self._inverses = np.zeros((len(free), 3, 3))
        self._inverses[free] = np.linalg.inv(blocks)

    def gradient(self, weighted_residual: Floats) -> Floats:
        """Jᵀ times a value for each link."""
        return _gradient(*self._jacobian, weighted_residual, len(self._prior))

    def solve(self, gradient: Floats) -> Floats:
        """The step that each node takes."""
        matrix = *self._jacobian, self._weight, self._prior
        return _conjugate_gradients(*matrix, self._inverses, gradient)

    def variance(self, samples: int) -> Floats:
        """The variance of each node's place.

        The part that remains with its neighbours held still is exact. The part that comes from
        their own errors is estimated by solving for `samples` of random noise.
        """
        random = np.random.default_rng(0)
        variance = np.einsum("nii->n", self._inverses).copy()
        for _ in range(samples):
            noise = self.gradient(random.normal(0, np.sqrt(self._weight)))
            noise += random.normal(0, np.sqrt(self._prior))
            inherited = self.solve(noise) - np.einsum("nij,nj->ni", self._inverses, noise)
            variance += (inherited**2).sum(axis=1) / samples
        return np.asarray(variance)


def residuals(place: Floats, links: Links) -> tuple[Floats, Floats]:
    """Each link's measured minus its fitted length, and the unit vector from `dst` to `src`."""
    apart = place.take(links.src, axis=0) - place.take(links.dst, axis=0)
    fitted = np.sqrt(np.einsum("la,la->l", apart, apart) + 1e-12)
    return links.value - fitted, apart / fitted[:, None]


@jit(allocates=True, nogil=True)
def _gradient(src: Ints, dst: Ints, direction: Floats, values: Floats, count: int) -> Floats:
    gradient = np.zeros((count, 3))
    for link in range(len(src)):
        for axis in range(3):
            gradient[src[link], axis] += values[link] * direction[link, axis]
            gradient[dst[link], axis] -= values[link] * direction[link, axis]
    return gradient


@jit(allocates=True, nogil=True)
def _diagonal_blocks(
    src: Ints, dst: Ints, direction: Floats, weight: Floats, prior: Floats
) -> Floats:
    blocks = np.zeros((len(prior), 3, 3))
    for link in range(len(src)):
        for row in range(3):
            for column in range(3):
                entry = weight[link] * direction[link, row] * direction[link, column]
                blocks[src[link], row, column] += entry
                blocks[dst[link], row, column] += entry
    for node in range(len(prior)):
        for axis in range(3):
            blocks[node, axis, axis] += prior[node, axis]
    return blocks


@jit(allocates=True, nogil=True)
def _conjugate_gradients(
    src: Ints,
    dst: Ints,
    direction: Floats,
    weight: Floats,
    prior: Floats,
    inverses: Floats,
    gradient: Floats,
) -> Floats:
    """Preconditioned by the `inverses` of the diagonal blocks, whose zeros hold anchors still."""
    count = len(gradient)
    step, search, residual = np.zeros((count, 3)), np.zeros((count, 3)), gradient.copy()
    scaled, product = np.zeros((count, 3)), np.zeros((count, 3))
    size, enough = np.inf, 0.0
    for iteration in range(MOST_ITERATIONS):
        last_size, size = size, 0.0
        for node in range(count):
            for row in range(3):
                scaled[node, row] = 0.0
                for column in range(3):
                    scaled[node, row] += inverses[node, row, column] * residual[node, column]
                size += scaled[node, row] * residual[node, row]
        if iteration == 0:
            enough = TOLERANCE * size
        if size <= enough:
            break
        # The next search direction, and its product with the matrix.
        curvature, carried = 0.0, size / last_size
        for node in range(count):
            for axis in range(3):
                search[node, axis] = scaled[node, axis] + carried * search[node, axis]
                product[node, axis] = prior[node, axis] * search[node, axis]
                curvature += product[node, axis] * search[node, axis]
        for link in range(len(src)):
            one, other, along = np.uint64(src[link]), np.uint64(dst[link]), 0.0
            for axis in range(3):
                along += direction[link, axis] * (search[one, axis] - search[other, axis])
            weighted = weight[link] * along
            curvature += weighted * along
            for axis in range(3):
                product[one, axis] += weighted * direction[link, axis]
                product[other, axis] -= weighted * direction[link, axis]
        for node in range(count):
            for axis in range(3):
                step[node, axis] += size / curvature * search[node, axis]
                residual[node, axis] -= size / curvature * product[node, axis]
    return step
