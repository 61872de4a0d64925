"""A site's survey, and the matcher that was last trained on it."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from motewatch.fingerprints import training
from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fingerprints.survey import Survey
from motewatch.positions.fixes import Fixes, Floats, Reason
from motewatch.stream.processor import State

if TYPE_CHECKING:
    from motewatch.fingerprints.matcher import Matcher

QUIET_TICKS, MOST_TICKS = 2, 120
"""A survey comes in many messages. Training waits for a pause, but not for ever."""


class Scans:
    """The part of the processor that turns scans into fixes."""

    def __init__(self, settings: FingerprintSettings) -> None:
        if settings.method != "default":
            # A misspelt method is refused now, not when the first survey comes.
            from motewatch.fingerprints.baselines import factory

            factory(settings.method)
        self._settings = settings
        self._survey = Survey(settings)
        self._trained: State = {"version": 0, "method": settings.method, "model": None}
        self._matcher: Matcher | None = None
        self._quiet = self._waited = 0

    def add(self, survey: pl.DataFrame) -> pl.DataFrame:
        """Take checked `survey` rows; return `row, reason` of those that were refused."""
        version, refused = self._survey.version, self._survey.add(survey)
        if self._survey.version != version:
            self._quiet = 0
        return refused

    def tick(self) -> None:
        if self._outdated():
            self._quiet += 1
            self._waited += 1

    def task(self) -> Callable[[], State] | None:
        if not self._outdated() or (self._quiet < QUIET_TICKS and self._waited < MOST_TICKS):
            return None
        survey, settings = self._survey.snapshot(), self._settings
        result = {"version": self._survey.version, "method": settings.method}
        return lambda: result | {"model": training.train(survey, settings)}

    def finish(self, result: State) -> None:
        self._trained, self._waited = result, 0
        self._matcher = result["model"] and training.load(result["model"], self._settings)

    def locate(self, scans: pl.DataFrame, count: int) -> tuple[Fixes, Floats]:
        """A fix and a floor for each of the `count` scans in these lines."""
        found, reason = np.full((count, 4), math.nan), Reason.NO_SURVEY
        if self._matcher:
            found = self._matcher.locate(scans).to_numpy()[:, 1:]
            reason = Reason.UNKNOWN_ACCESS_POINTS
        x, y, floor, error = found.T
        place = np.column_stack([x, y, np.full(count, math.nan)])
        return Fixes(place, error, np.where(np.isnan(x), reason, Reason.NONE)), floor

    def snapshot(self) -> State:
        ticks = [self._quiet, self._waited]
        return {"survey": self._survey.snapshot(), "trained": self._trained, "ticks": ticks}

    def restore(self, state: State) -> None:
        self._survey.restore(state["survey"])
        self.finish(state["trained"])
        self._quiet, self._waited = state["ticks"]

    def _outdated(self) -> bool:
        wanted, trained = (self._survey.version, self._settings.method), self._trained
        return self._survey.version > 0 and wanted != (trained["version"], trained["method"])
