"""When each of a file's rows is due, if it is played at its own pace."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LONGEST_PAUSE = 86_400.0
"""A longer gap in a file is a clock being set or an outage, and nobody wants to sit through it."""


@dataclass
class Timeline:
    """A row is due at the earlier of its own time and the next row's, and never before the last.

    So one time that is far in the future does not make the replay wait for it.

    >>> Timeline().due(np.array([10.0, 11.0, 5000.0, 13.0])).tolist()
    [0.0, 1.0, 3.0, 3.0]
    """

    _elapsed: float = 0.0
    _latest: float | None = None

    def due(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Seconds from the file's first row, for its next rows."""
        confirmed = np.minimum(times, np.append(times[1:], times[-1]))
        before = confirmed[0] if self._latest is None else self._latest
        clock = np.maximum.accumulate(np.maximum(confirmed, before))
        steps = np.diff(clock, prepend=before)
        steps[steps > LONGEST_PAUSE] = 0
        due: NDArray[np.float64] = self._elapsed + steps.cumsum()
        self._latest, self._elapsed = clock[-1], due[-1]
        return due
