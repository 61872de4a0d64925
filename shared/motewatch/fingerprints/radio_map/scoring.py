"""The default matcher: how well a scan fits each surveyed place, and the position that follows.

Two measures are multiplied, as they err in different ways. The Sørensen distance between signal
strengths trusts the strong access points; the likelihood of the scan under each place's own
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
    deaf: Floats
    """Each place's log-likelihood of hearing nothing."""
    sharpness: float = 7.0
    """The weight of the logarithm of the Sørensen distance."""
    trust: float = 1.0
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
        return _compare(rssi, *cells, self._totals, self.deaf, self.silence, self.exponent)

    def place(self, fits: Floats) -> Floats:
        """`x, y, floor, doubt` of each scan, from its `compare`. Doubt grows with the spread of
        the places that fit, and with the Sørensen distance to the closest."""
        weights = self.sharpness, self.trust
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
    deaf: Floats,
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
        temper = 1 / np.sqrt(heard + 1)
        for place in range(len(totals)):
            shared[place] = -np.log(max(1e-3, 1 - 2 * shared[place] / (total + totals[place])))
            likelihood[place] = (NATS * likelihood[place] + deaf[place]) * temper
    return fits


@jit(allocates=True, nogil=True)
def _place(
    fits: Floats,
    sharpness: float,
    trust: float,
    places: Floats,
    levels: NDArray[np.intp],
    floors: Floats,
    spacing: float,
) -> Floats:
    fixes, scores, votes = np.empty((len(fits), 4)), np.empty(len(places)), np.empty(len(floors))
    for scan in range(len(fits)):
        best, closest = 0, 0.0
        for place in range(len(places)):
            scores[place] = sharpness * fits[scan, 0, place] + trust * fits[scan, 1, place]
            closest = max(closest, fits[scan, 0, place])
            if scores[place] > scores[best]:
                best = place
        votes[:] = 0.0
        total = east = north = square = 0.0
        level = levels[best]
        for place in range(len(places)):
            if scores[place] > scores[best] - NEGLIGIBLE:
                weight = np.exp(scores[place] - scores[best])
                # Measured from the best place, since map coordinates can be in the millions.
                x, y = places[place, 0] - places[best, 0], places[place, 1] - places[best, 1]
                total, east, north = total + weight, east + weight * x, north + weight * y
                square += weight * (x * x + y * y)
                votes[levels[place]] += weight
                if votes[levels[place]] > votes[level]:
                    level = levels[place]
        east, north = east / total, north / total
        spread = np.sqrt(max(0.0, square / total - east * east - north * north))
        fixes[scan, 0], fixes[scan, 1] = places[best, 0] + east, places[best, 1] + north
        fixes[scan, 2], fixes[scan, 3] = floors[level], (spread + spacing) * np.exp(-closest)
    return fixes
