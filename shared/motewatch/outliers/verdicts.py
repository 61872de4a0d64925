"""What a detector says about each value."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers.channels import Lines

KINDS = (None, "event", "spike", "noise", "stuck", "bias", "drift", "anomaly")
NORMAL, EVENT, SPIKE, NOISE, STUCK, BIAS, DRIFT, ANOMALY = range(len(KINDS))


@dataclass(frozen=True, slots=True)
class Verdicts:
    """Arrays with an item for each line of the frame that was judged."""

    score: NDArray[np.float64]
    """From 0 to 1."""
    expected: NDArray[np.float64]
    """NaN where nothing is known yet."""
    kind: NDArray[np.int64]
    """An index into `KINDS`."""
    strength: NDArray[np.float64]
    """For a sound value in a new, fast change, its size in ordinary steps; otherwise 0."""
    lines: Lines

    @property
    def faulty(self) -> NDArray[np.bool_]:
        """A value that takes part in a real event is not faulty."""
        return self.kind > EVENT
