"""Making a radio map from surveyed scans, and tuning it on places that are left out."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from motewatch.fingerprints import places as geometry
from motewatch.fingerprints.radio_map.scoring import BIN, NATS, Floats, RadioMap, silence

FADING = 3.0
"""By how many dB a signal differs between a survey and a later visit."""
PROBES = 400
"""Scans tried in each fold."""
BLURRED = 16
"""The most places, itself among them, that a place borrows from."""
CELLS_AT_ONCE = 20_000
"""Bounds the memory that the evidence takes before it is rounded to bytes."""


class Tuning(NamedTuple):
    reach: float
    """How far a place borrows from its neighbours, in spacings."""
    exponent: float
    distance_weight: float
    likelihood_weight: float


class Search(NamedTuple):
    """The tunings that are tried on one kind of survey."""

    reaches: tuple[float, ...]
    exponents: tuple[float, ...]
    weights: tuple[tuple[float, float], ...]
    """Pairs of a distance weight and a likelihood weight."""
    coverage: float
    """The share of the trials that the radius must hold, to hold nine real visits in ten."""
    prior_weight: float
    """How far the number of scans at a place is taken to show how often devices are there."""


PLANNED = Search((0.5, 1), (2, 2.5, 3), tuple(product((4, 7, 10, 14), (0.5, 1, 2))), 0.8, 0)
"""Many scans at each of some chosen points. A point that is left out leaves a hole, in which a
scan is harder to place than a real visit between the points."""
WALKED = Search((0.5, 1.5, 4), (2,), tuple(product((1.5, 3, 6, 12), (0.5, 1.2, 2.5))), 0.9, 1)
"""One scan after another on the move. These are like real visits, but each says little alone."""
UNTUNED = Tuning(0.5, 2.5, RadioMap.distance_weight, RadioMap.likelihood_weight)
"""For a survey of one place, of which nothing can be left out."""


def fit(rssi: NDArray[np.float32], points: Floats) -> RadioMap:
    """The tuned map of scans (NaN is not heard) that were taken at `x, y, floor`."""
    places, place = geometry.distinct(points)
    repeats = np.unique(points[:, :2], axis=0, return_counts=True)[1]
    search = WALKED if np.median(repeats) == 1 else PLANNED
    survey = _Histograms(rssi, places, place, search)
    trials = defaultdict(list)
    fold = geometry.folds(places)[place]
    for out in np.unique(fold) if len(places) > 1 else ():
        probes = np.random.default_rng(0).permutation(np.flatnonzero(fold == out))[:PROBES]
        for tuning, fixes in _trials(survey, np.unique(place[fold != out]), rssi[probes]):
            trials[tuning].append([geometry.misses(fixes, points[probes]), fixes[:, 3]])
    results = {tuning: np.hstack(parts) for tuning, parts in trials.items()}
    best = min(results, key=lambda tuning: results[tuning][0].mean(), default=UNTUNED)
    (found,) = survey.maps(np.arange(len(places)), best.reach, (best.exponent,))
    found.distance_weight, found.likelihood_weight = best.distance_weight, best.likelihood_weight
    if results:
        errors, doubts = results[best]
        found.margin = float(np.quantile(errors / doubts, search.coverage, method="higher"))
    return found


class _Histograms:
    """Each place's share of scans that heard each access point at each whole dB."""

    def __init__(
        self, rssi: NDArray[np.float32], places: Floats, place: NDArray[np.intp], search: Search
    ) -> None:
        self.places, self.search, self.silence = places, search, silence(rssi)
        self.log_prior = search.prior_weight * np.log(np.bincount(place), dtype=float)
        self.spacing = geometry.spacing(places)
        self.levels = np.arange(1 - self.silence)
        scan, point = np.nonzero(~np.isnan(rssi))
        level = np.rint(rssi[scan, point].clip(self.silence, 0) - self.silence).astype(int)
        shares = (1 / np.bincount(place))[place[scan]]
        self.shares = csr_array(
            (shares, (place[scan], point * len(self.levels) + level)),
            (len(places), rssi.shape[1] * len(self.levels)),
        )

    def maps(
        self, kept: NDArray[np.intp], reach: float, exponents: tuple[float, ...]
    ) -> Iterator[RadioMap]:
        """A map of the `kept` places for each exponent."""
        places, width = self.places[kept], len(self.levels)
        smooth = (_blur(places, reach * self.spacing) @ self.shares[kept]).tocoo()
        point, level = np.divmod(smooth.col.astype(np.int64), width)
        keys, cell = np.unique(point * len(kept) + smooth.row, return_inverse=True)
        cells = csr_array((smooth.data, (cell, level)), (len(keys), width))
        points, cell_places = np.divmod(keys, len(kept))
        # An access point can be switched off, so its absence counts for half and is never proof.
        absent = 0.5 * np.log1p(-0.9 * cells.sum(axis=1))
        evidence = _evidence(cells, absent, self.levels)
        for exponent in exponents:
            yield RadioMap(
                places,
                self.spacing,
                self.silence,
                starts=np.searchsorted(points, np.arange(self.shares.shape[1] // width + 1)),
                cell_places=cell_places.astype(np.int32),
                strengths=(cells @ self.levels**exponent).astype(np.float32),
                exponent=float(exponent),
                evidence=evidence,
                all_silent=np.bincount(cell_places, absent, len(kept)).astype(float),
                log_prior=self.log_prior[kept],
            )


def _trials(
    survey: _Histograms, kept: NDArray[np.intp], probes: NDArray[np.float32]
) -> Iterator[tuple[Tuning, Floats]]:
    for reach in survey.search.reaches:
        for trial in survey.maps(kept, reach, survey.search.exponents):
            fits = trial.compare(probes)
            for weights in survey.search.weights:
                trial.distance_weight, trial.likelihood_weight = floats = [*map(float, weights)]
                yield Tuning(reach, trial.exponent, *floats), trial.place(fits)


def _blur(places: Floats, reach: float) -> csr_array:
    """Gaussian weights on each place's neighbours, which average multipath away."""
    distances, others = geometry.nearest(places, BLURRED)
    row, rank = np.nonzero(distances <= 3 * reach)
    weights = np.exp(-0.5 * (distances[row, rank] / reach) ** 2)
    weights /= np.bincount(row, weights)[row]
    return csr_array((weights, (row, others[row, rank])), (len(places),) * 2)


def _evidence(cells: csr_array, absent: Floats, levels: Floats) -> NDArray[np.uint8]:
    """The log-likelihood ratio of each signal in each cell, against a stray reception."""
    bins = np.arange(0, levels[-1] + BIN, BIN)
    # Student's t with four degrees of freedom: fades have long tails.
    fading = (1 + ((bins[:, None] - levels) / FADING) ** 2 / 4) ** -2.5
    fading /= fading.sum(axis=0)
    # One scan in twenty hears what the survey did not, mostly some 15 dB above silence.
    stray = 0.05 * fading[:, 15] + 1e-4
    evidence = np.empty((len(bins), cells.shape[0]), np.uint8)
    for start in range(0, cells.shape[0], CELLS_AT_ONCE):
        part = slice(start, start + CELLS_AT_ONCE)
        ratio = np.log1p(cells[part] @ (fading.T / stray)).T - absent[part]
        evidence[:, part] = np.rint(ratio / NATS)
    return evidence
