"""The default matcher: how well a scan fits each surveyed place, and the position that follows.

Two measures are multiplied, as they err in different ways. The Sørensen distance between signal
strengths favours the strong access points; the likelihood of the scan under each place's own
histograms knows how each signal varies there, and how often it is heard at all.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.compiling import jit

BIN = 2.0
"""The histograms' step, in dB."""
NATS = 0.05
"""The unit in which log-likelihoods are stored, so that each is a byte."""
NEGLIGIBLE = 5.0
"""Places that score this much below the best are left out, or a thousand poor fits all over the
site would outweigh a few good ones."""
MEDIAN_STEPS = 3
"""Steps of Weiszfeld's method. More hardly move the answer."""

Floats = NDArray[np.float64]


def silence(rssi: NDArray[np.float32]) -> float:
    """The dBm that stands for "not heard": just under what WiFi and BLE receivers hear, or lower
    if the survey's radios hear less."""
    return min(-105.0, float(np.floor(np.quantile(rssi[~np.isnan(rssi)], 0.001))) - 2)


@dataclass
class RadioMap:
    """What each place hears. A cell is one access point at one place where it may be heard."""

    places: Floats
    """`x, y, floor`; the floor may be NaN."""
    spacing: float
    """The usual distance from a place to the next, in metres."""
    silence: float
    """The dBm at which a strength is zero."""
    starts: NDArray[np.int64]
    """Where each access point's cells start."""
    cell_places: NDArray[np.int32]
    strengths: NDArray[np.float32]
    """Each cell's mean of (dBm − `silence`) ** `exponent`."""
    exponent: float
    evidence: NDArray[np.uint8]
    """By bin and cell: how much likelier that signal makes the place, in `NATS`."""
    all_silent: Floats
    """Each place's log-likelihood of hearing nothing."""
    log_prior: Floats
    """The logarithm of how likely each place is before the scan is looked at."""
    distance_weight: float = 7.0
    """The weight of the logarithm of the Sørensen distance."""
    likelihood_weight: float = 1.0
    """The weight of the log-likelihood."""
    margin: float = 10.0
    """The radius that holds nine fixes in ten, as a multiple of their doubt (see `place`)."""
    _totals: Floats = field(init=False, repr=False)
    _floors: Floats = field(init=False, repr=False)
    _levels: NDArray[np.intp] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._totals = np.bincount(self.cell_places, self.strengths, len(self.places)).astype(float)
        self._floors, self._levels = np.unique(self.places[:, 2], return_inverse=True)

    def compare(self, rssi: NDArray[np.float32]) -> Floats:
        """By scan and place: −log Sørensen distance, and log-likelihood. NaN is not heard."""
        cells = self.starts, self.cell_places, self.strengths, self.evidence
        return _compare(rssi, *cells, self._totals, self.all_silent, self.silence, self.exponent)

    def place(self, fits: Floats) -> Floats:
        """`x, y, floor, doubt` of each scan, from its `compare`. Doubt grows with the spread of
        the places that fit, and with the Sørensen distance to the closest."""
        weights = self.distance_weight, self.likelihood_weight, self.log_prior
        return _place(fits, *weights, self.places, self._levels, self._floors, self.spacing)

    def __call__(self, rssi: NDArray[np.float32]) -> Floats:
        """`x, y, floor, error_m` of each scan."""
        fixes = self.place(self.compare(rssi))
        # Even a perfect fit names only the nearest surveyed place.
        fixes[:, 3] = np.maximum(fixes[:, 3] * self.margin, self.spacing / 2)
        return fixes


@jit(allocates=True, nogil=True)
def _compare(
    rssi: NDArray[np.float32],
    starts: NDArray[np.int64],
    cell_places: NDArray[np.int32],
    strengths: NDArray[np.float32],
    evidence: NDArray[np.uint8],
    totals: Floats,
    all_silent: Floats,
    silence: float,
    exponent: float,
) -> Floats:
    fits = np.zeros((len(rssi), 2, len(totals)))
    for scan in range(len(rssi)):
        shared, likelihood = fits[scan, 0], fits[scan, 1]
        total, heard = 1e-9, 0
        for point in range(rssi.shape[1]):
            if np.isnan(rssi[scan, point]) or starts[point] == starts[point + 1]:
                continue
            above = max(0.0, min(rssi[scan, point], 0.0) - silence)
            strength, signal = above**exponent, evidence[int(above / BIN + 0.5)]
            total, heard = total + strength, heard + 1
            # Unsigned, so that no index is checked for counting from the end.
            for cell in range(np.uint64(starts[point]), np.uint64(starts[point + 1])):
                own = np.uint32(cell_places[cell])
                shared[own] += min(strength, strengths[cell])
                likelihood[own] += signal[cell]
        # Access points fade together, so n of them tell only about as much as √n independent ones.
        discount = 1 / np.sqrt(heard + 1)
        for place in range(len(totals)):
            shared[place] = -np.log(max(1e-3, 1 - 2 * shared[place] / (total + totals[place])))
            likelihood[place] = (NATS * likelihood[place] + all_silent[place]) * discount
    return fits


@jit(allocates=True, nogil=True)
def _place(
    fits: Floats,
    distance_weight: float,
    likelihood_weight: float,
    log_prior: Floats,
    places: Floats,
    levels: NDArray[np.intp],
    floors: Floats,
    spacing: float,
) -> Floats:
    fixes, scores, votes = np.empty((len(fits), 4)), np.empty(len(places)), np.empty(len(floors))
    fitting = np.empty((len(places), 3))
    for scan in range(len(fits)):
        best, closest = 0, 0.0
        for place in range(len(places)):
            nearness, likelihood = fits[scan, 0, place], fits[scan, 1, place]
            score = distance_weight * nearness + likelihood_weight * likelihood + log_prior[place]
            scores[place], closest = score, max(closest, nearness)
            if score > scores[best]:
                best = place
        votes[:], level, count = 0.0, levels[best], 0
        for place in range(len(places)):
            if scores[place] > scores[best] - NEGLIGIBLE:
                weight = np.exp(scores[place] - scores[best])
                # Measured from the best place, since map coordinates can be in the millions.
                x, y = places[place, 0] - places[best, 0], places[place, 1] - places[best, 1]
                fitting[count, 0], fitting[count, 1], fitting[count, 2] = x, y, weight
                count += 1
                votes[levels[place]] += weight
                if votes[levels[place]] > votes[level]:
                    level = levels[place]
        east, north, spread = _middle(fitting[:count], spacing)
        fixes[scan, 0], fixes[scan, 1] = places[best, 0] + east, places[best, 1] + north
        fixes[scan, 2], fixes[scan, 3] = floors[level], (spread + spacing) * np.exp(-closest)
    return fixes


@jit(inline=True)
def _middle(fitting: Floats, spacing: float) -> tuple[float, float, float]:
    """The middle of rows of `x, y, weight`, and their RMS distance from their mean.

    It starts as their mean and steps towards their geometric median, so that a few far places that
    happen to fit do not pull it off the street.
    """
    east = north = spread = 0.0
    for step in range(1 + MEDIAN_STEPS):
        total = sum_x = sum_y = square = 0.0
        for row in range(len(fitting)):
            x, y, weight = fitting[row, 0], fitting[row, 1], fitting[row, 2]
            if step > 0:
                weight /= np.sqrt((x - east) ** 2 + (y - north) ** 2) + spread + spacing
            total, sum_x, sum_y = total + weight, sum_x + weight * x, sum_y + weight * y
            square += weight * (x * x + y * y)
        east, north = sum_x / total, sum_y / total
        if step == 0:
            spread = np.sqrt(max(0.0, square / total - east**2 - north**2))
    return east, north, spread
