"""A site's two surveys, the operator's and the trackers', and the matchers trained on them."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from motewatch.fingerprints import training
from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fingerprints.survey import Survey, in_metres
from motewatch.positions.fixes import Reason
from motewatch.positions.site.coordinates import Coordinates
from motewatch.positions.site.drive import Drive, as_survey
from motewatch.positions.tracking.nodes import Report, Source
from motewatch.stream.processor import State
from motewatch.stream.records import Records

if TYPE_CHECKING:
    from motewatch.fingerprints.matcher import Matcher

QUIET_TICKS, MOST_TICKS = 2, 120
"""A survey comes in many messages. Training waits for a pause, but not for ever."""
FEWEST_UPLINKS, GROWTH, MOST_UPLINKS = 20, 0.25, 5_000
"""The trackers' survey is learned again when it has grown by a quarter, within these bounds."""


class Matchers:
    def __init__(self, settings: FingerprintSettings, coordinates: Coordinates) -> None:
        if settings.method != "default":
            # A misspelt method is refused now, not when the first survey comes.
            from motewatch.fingerprints.baselines import factory

            factory(settings.method)
        self.survey, self.drive = Survey(settings), Drive()
        self.drive_wanted = False
        """The trackers' survey is learned only once some node could be matched with it."""
        self._coordinates = coordinates
        self._settings = {"survey": settings, "drive": FingerprintSettings()}
        self._trained: State = dict.fromkeys(self._settings)
        self._matchers: dict[str, Matcher | None] = dict.fromkeys(self._settings)
        self._quiet = self._waited = 0

    @property
    def both(self) -> tuple["Matcher | None", "Matcher | None"]:
        return self._matchers["survey"], self._matchers["drive"]

    def add(self, rows: pl.DataFrame) -> list[tuple[int, str]]:
        """Take checked `survey` rows; return `row, reason` of those that were refused."""
        version, refused = self.survey.version, self.survey.add(rows)
        self._coordinates.take_places(rows)
        if self.survey.version != version:
            self._quiet = 0
        return refused

    def locate(self, lines: pl.DataFrame, count: int) -> Records[Report]:
        """A report for each of the `count` scans in these lines, but for its node and time."""
        found, reason = np.full((count, 4), math.nan), Reason.NO_SURVEY
        for matcher in self.both:
            if matcher and np.isnan(found[:, 0]).any():
                matched = matcher.locate(lines).to_numpy()[:, 1:]
                found = np.where(np.isnan(found[:, :1]), matched, found)
                reason = Reason.UNKNOWN_ACCESS_POINTS
        missed = np.isnan(found[:, 0])
        self.drive_wanted |= bool(missed.any())
        reports = Report.blank(count)
        fix = reports["fix"]
        fix["place"][:, :2], fix["floor"], fix["error"] = found[:, :2], found[:, 2], found[:, 3]
        reports["source"], reports["reason"] = Source.SCAN, np.where(missed, reason, Reason.NONE)
        return reports

    def tick(self) -> None:
        if self._survey_outdated():
            self._quiet += 1
            self._waited += 1

    def task(self) -> Callable[[], State] | None:
        if self._survey_outdated() and (self._quiet >= QUIET_TICKS or self._waited >= MOST_TICKS):
            return self._training("survey", self.survey.snapshot(), self.survey.version)
        if self._drive_outdated():
            return self._training("drive", as_survey(self.drive.receptions()), self.drive.uplinks)
        return None

    def finish(self, result: State) -> None:
        name, model = result["survey"], result["model"]
        self._trained[name], self._waited = result, 0
        self._matchers[name] = model and training.load(model, self._settings[name])

    def snapshot(self) -> State:
        surveys = {"survey": self.survey.snapshot(), "drive": self.drive.snapshot()}
        waits = {"ticks": [self._quiet, self._waited], "drive_wanted": self.drive_wanted}
        return surveys | waits | {"trained": dict(self._trained)}

    def restore(self, state: State) -> None:
        self.survey.restore(state["survey"])
        self.drive.restore(state["drive"])
        for result in filter(None, state["trained"].values()):
            self.finish(result)
        (self._quiet, self._waited), self.drive_wanted = state["ticks"], state["drive_wanted"]

    def _basis(self, name: str) -> State:
        """What a matcher depends on, beside its survey."""
        origin = self._coordinates.origin
        return {"method": self._settings[name].method, "origin": origin and list(origin)}

    def _survey_outdated(self) -> bool:
        trained = self._trained["survey"]
        if not trained:
            return self.survey.version > 0
        return (trained["version"], trained["basis"]) != (
            self.survey.version,
            self._basis("survey"),
        )

    def _drive_outdated(self) -> bool:
        trained, uplinks = self._trained["drive"], self.drive.uplinks
        learned = trained["version"] if trained and trained["basis"] == self._basis("drive") else 0
        grown = uplinks - learned >= min(max(GROWTH * learned, FEWEST_UPLINKS), MOST_UPLINKS)
        return grown and self.drive_wanted and self._coordinates.mapped

    def _training(self, name: str, survey: State, version: int) -> Callable[[], State]:
        about = {"task": "training", "survey": name, "version": version, "basis": self._basis(name)}
        scans, settings = in_metres(survey, self._coordinates.origin), self._settings[name]
        return lambda: (
            about | {"model": training.train(scans, settings) if len(scans["counts"]) else None}
        )
