"""Samples of every channel's trusted value, taken at moments common to the site."""

import numpy as np

from motewatch.outliers.default import reference
from motewatch.outliers.default.records import Sensor
from motewatch.outliers.default.thresholds import DAY, Thresholds
from motewatch.outliers.verdicts import EVENT
from motewatch.stream.processor import State
from motewatch.stream.records import Records

SAMPLES, SPAN = 256, 60 * DAY
"""They are spread evenly over the site's life, or over the last `SPAN` once it is older."""
SHORTEST = 0.5
"""The least seconds between samples. Nor are they taken much faster than readings come."""
REFIT_SHARE = 0.2
"""References are fitted again when the site has aged by this share, and at least once a day."""


class History:
    """A site that is a minute old has a sample a second, and an old one has four a day."""

    def __init__(self) -> None:
        self.due = 0.0
        """The elapsed time at which the next sample is to be taken."""
        self._refit_due = 0.0
        self._ages, self._dates = np.full(SAMPLES, -np.inf), np.zeros(SAMPLES)
        self._samples = np.empty((SAMPLES, 0), np.float32)

    def sample(self, sensors: Records[Sensor], now: float, rules: Thresholds) -> None:
        """Take the sample that is due, and fit the references if they are due too."""
        if (more := len(sensors) - self._samples.shape[1]) > 0:
            self._samples = np.pad(self._samples, ((0, 0), (0, more)), constant_values=np.nan)
        heard = now - sensors["seen"] <= rules.stale * sensors["pace"]
        heard &= sensors["count"] >= rules.warm_up
        if not heard.any():
            self.due = now + max(min(now, SPAN) / SAMPLES, SHORTEST)
            return
        # What was expected stands in for a faulty value, so that a long fault keeps its peers.
        faulty = np.where(sensors["sound_peers"] > 0, sensors["predicted"], np.nan)
        values = np.where(sensors["state"] <= EVENT, sensors["last"], faulty) - sensors["offset"]
        slot = self._least_needed(now)
        self._samples[slot] = np.where(heard, values, np.nan)
        self._ages[slot], self._dates[slot] = now, _middle(sensors["time"][heard])
        pace = _middle(sensors["pace"][heard])
        self.due = now + max(min(now, SPAN) / SAMPLES, 0.9 * pace, SHORTEST)
        if now >= self._refit_due:
            self._refit_due = now + min(REFIT_SHARE * now, DAY)
            slots = np.argsort(self._ages)[np.isinf(self._ages).sum() :]
            taken = self._samples[slots].T, self._ages[slots], self._dates[slots]
            reference.fit(sensors, *taken, rules)

    def forget(self, channels: list[int]) -> None:
        self._samples[:, [each for each in channels if each < self._samples.shape[1]]] = np.nan

    def snapshot(self) -> State:
        arrays = {"ages": self._ages, "dates": self._dates, "samples": self._samples}
        return arrays | {"due": [self.due, self._refit_due]}

    def restore(self, state: State) -> None:
        self.due, self._refit_due = state["due"]
        self._ages, self._dates = state["ages"].copy(), state["dates"].copy()
        self._samples = state["samples"].copy()

    def _least_needed(self, now: float) -> int:
        """A slot that is empty or too old, or else the one whose neighbours are closest."""
        order = np.argsort(self._ages)
        ages = self._ages[order]
        return int(order[0 if ages[0] < now - SPAN else 1 + np.argmin(ages[2:] - ages[:-2])])


def _middle(values: reference.Floats) -> float:
    """The upper median. On a small site, `np.median` would take most of a sample's time."""
    return float(np.sort(values)[len(values) // 2])
