"""The positions job for one site."""

from collections.abc import Callable
from typing import Any

import polars as pl

from motewatch.alerts.settings import AlertSettings
from motewatch.positions import upgrade
from motewatch.positions.live import intake, publishing
from motewatch.positions.live.schedule import Schedule
from motewatch.positions.live.state import SiteState
from motewatch.positions.messages import Area, Coverage, Position, SurveyPoint
from motewatch.positions.settings import PositionSettings
from motewatch.positions.site.rows import direct_signals
from motewatch.positions.solving.solver import embedding
from motewatch.stream.changes import AT_ONCE
from motewatch.stream.processor import Outputs, Processor, State

SWEEP = 5.0
"""The least seconds between two searches for what to forget."""
PARTS = "coordinates", "nodes", "pairs", "given", "matchers", "rooms", "moves"
"""Those of the site's state that make their own snapshots."""


class PositionProcessor(Processor):
    """Takes measurements and given places, and publishes `Position`s. Its tasks solve and train."""

    def __init__(self, settings: PositionSettings, alerts: AlertSettings | None = None) -> None:
        embedding(settings)  # A misspelt method is refused now, not at the first solve.
        self.settings, self._site = settings, SiteState(settings, alerts or AlertSettings())
        self._schedule = Schedule(self._site)

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        if rows.is_empty():
            return {}
        site = self._site
        coordinates, layout = site.coordinates.snapshot(), site.given.layout
        match kind:
            case "packets" | "ranges":
                intake.take_measurements(site, direct_signals(rows))
            case "scans":
                intake.take_scans(site, rows)
            case "anchors":
                refused, former = site.given.take_anchors(rows)
                site.refuse(refused)
                if site.given.layout != layout:
                    site.anchors_changed(former)
            case "devices":
                site.given.take_devices(rows, site.pairs.clock.elapsed)
            case "survey":
                site.refuse(site.matchers.add(rows))
            case "rooms":
                site.refuse(site.rooms.update(rows))
                site.nodes.republish()
        if site.coordinates.snapshot() != coordinates:
            site.reproject()
        return site.outputs()

    def tick(self, idle: float) -> Outputs:
        site, clock = self._site, self._site.pairs.clock
        clock.tick(idle)
        site.matchers.tick()
        site.transitions += site.moves.lapse(clock.elapsed)
        if len(former := site.given.match_anchors()):
            site.anchors_changed(former)
        if clock.elapsed - site.swept >= SWEEP:
            site.sweep(crowded=False)
        return site.outputs()

    def changes(self, now: float) -> Outputs:
        outputs, site = {}, self._site
        survey, drive, coordinates = site.matchers.survey, site.matchers.drive, site.coordinates
        if len(rows := site.nodes.changes.due(now)):
            outputs[Position.topic] = site.positions(rows)
        if len(rows := site.changed_squares.due(now)):
            outputs[Coverage.topic] = publishing.coverage(drive, rows, coordinates)
        if points := _drained(survey.changed):
            outputs[SurveyPoint.topic] = publishing.survey_points(survey, points, coordinates)
        if rooms := _drained(site.rooms.changed):
            outputs[Area.topic] = publishing.areas(site.rooms, rooms)
        return outputs

    def task(self) -> Callable[[], State] | None:
        return self._site.matchers.task() or self._schedule.task()

    def finish(self, result: State) -> Outputs:
        # A journal of format 1 may hold results with no `task`. That work is simply done again.
        if result.get("task") == "training":
            self._site.matchers.finish(result)
            self._schedule.make_signals_due()
        elif result.get("task") == "solve":
            self._schedule.finish(result)
        return self._site.outputs()

    def snapshot(self) -> State:
        site = self._site
        parts = {name: getattr(site, name).snapshot() for name in PARTS}
        counts = {"format": 2, "created": site.nodes.created, "swept": site.swept}
        return parts | counts | self._schedule.snapshot() | {"settings": self._solver_settings()}

    def restore(self, state: State) -> None:
        site, state = self._site, state if "format" in state else upgrade.from_format_1(state)
        for name in PARTS:
            getattr(site, name).restore(state[name])
        self._schedule.restore(state)
        site.nodes.created, site.swept = state["created"], state["swept"]
        if state["settings"] != self._solver_settings():
            site.given.layout += 1  # A new version of the layout has the site solved again.
        site.republish()

    def _solver_settings(self) -> dict[str, Any]:
        return self.settings.model_dump(include={"method", "dimensions", "pruning", "neighbours"})


def _drained(changed: set[str]) -> list[str]:
    """Take as many of these as may be published at once."""
    some = sorted(changed)[:AT_ONCE]
    changed.difference_update(some)
    return some
