"""The positions job for one site."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Protocol

import numpy as np
import polars as pl

from motewatch.alerts.settings import AlertSettings
from motewatch.messages import limits
from motewatch.messages.outputs import Transition
from motewatch.messages.rollups import PositionRollup
from motewatch.positions import upgrade
from motewatch.positions.fixes import OWN_PLACE_ERROR, Floats, Ints, Noise, Reason
from motewatch.positions.live import publishing, schedule
from motewatch.positions.live.given import NODES_FULL as TOO_MANY_NODES
from motewatch.positions.live.given import GivenPlaces
from motewatch.positions.live.matchers import Matchers
from motewatch.positions.live.movement import OpenMoves, Thresholds
from motewatch.positions.live.nodes import Nodes, Report, Source
from motewatch.positions.live.pairs import MOST_PAIRS, NODES_FULL, PAIRS_FULL, Kind, Pairs
from motewatch.positions.live.schedule import Progress
from motewatch.positions.live.solving import Solve
from motewatch.positions.messages import Area, Coverage, Position, SurveyPoint
from motewatch.positions.settings import PositionSettings
from motewatch.positions.site.coordinates import Coordinates
from motewatch.positions.site.rooms import Rooms
from motewatch.positions.site.rows import NUMBERS, direct_signals
from motewatch.positions.solver import embedding
from motewatch.stream.changes import AT_ONCE, Changes
from motewatch.stream.processor import Outputs, Processor, State
from motewatch.stream.records import Records
from motewatch.stream.table import copy_fields
from motewatch.stream.transitions import as_outputs

KINDS = ("packets", "ranges", "scans", "anchors", "survey", "rooms", "devices")

SWEEP = 5.0
"""The least seconds between two searches for what to forget."""
FULL = {
    PAIRS_FULL: f"a site holds at most {MOST_PAIRS:,} measured pairs",
    NODES_FULL: TOO_MANY_NODES.format(limits.POSITIONED_NODES),
}
Take = Callable[[Ints, Ints, Floats], None]
"""Is told which rows of the input were admitted, with their senders and the elapsed times."""


class Stored(Protocol):
    def snapshot(self) -> State: ...
    def restore(self, state: State) -> None: ...


class PositionProcessor(Processor):
    """Takes `KINDS` and publishes `Position`s. Solves and trainings are its tasks."""

    def __init__(self, settings: PositionSettings, alerts: AlertSettings | None = None) -> None:
        embedding(settings)  # A misspelt method is refused now, not at the first solve.
        self.settings, alerts = settings, alerts or AlertSettings()
        speed = settings.speed if settings.tracking else 0.0
        self._nodes = Nodes(speed, Thresholds(float(alerts.moved_m), float(alerts.still)))
        self._pairs, self._moves = Pairs(self._nodes, settings), OpenMoves(alerts.notice)
        self._coordinates, self._rooms = Coordinates(), Rooms()
        self._given = GivenPlaces(self._nodes, self._coordinates)
        self._matchers = Matchers(settings.fingerprints, self._coordinates)
        self._solved = {"ranges": Progress(), "all": Progress()}
        self._noise: Noise | None = None
        self._solves, self._swept, self._squares = 0, 0.0, Changes()
        self._frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._transitions: list[Transition] = []

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        if rows.is_empty():
            return {}
        before = self._coordinates.snapshot()
        match kind:
            case "packets" | "ranges":
                self._measure(direct_signals(rows))
            case "scans":
                self._scan(rows)
            case "anchors":
                self._anchor(rows)
            case "devices":
                self._given.take_devices(rows, self._pairs.clock.elapsed)
                self._given.pin()
            case "survey":
                self._frames["rejected"].append(self._matchers.add(rows))
            case "rooms":
                self._frames["rejected"].append(self._rooms.update(rows))
                self._republish_nodes()
        if self._coordinates.snapshot() != before:
            self._reproject()
        return self._outputs()

    def tick(self, idle: float) -> Outputs:
        clock = self._pairs.clock
        clock.tick(idle)
        self._matchers.tick()
        self._transitions += self._moves.lapse(clock.elapsed)
        if len(former := self._given.match_anchors()):
            self._anchors_changed(former)
        if clock.elapsed - self._swept >= SWEEP:
            self._sweep(crowded=False)
        return self._outputs()

    def changes(self, now: float) -> Outputs:
        outputs, survey, coordinates = {}, self._matchers.survey, self._coordinates
        if len(rows := self._nodes.changes.due(now)):
            outputs[Position.topic] = self._positions(rows)
        if len(rows := self._squares.due(now)):
            outputs[Coverage.topic] = publishing.coverage(self._matchers.drive, rows, coordinates)
        if points := _drained(survey.changed):
            outputs[SurveyPoint.topic] = publishing.survey_points(survey, points, coordinates)
        if rooms := _drained(self._rooms.changed):
            outputs[Area.topic] = publishing.areas(self._rooms, rooms)
        return outputs

    def task(self) -> Callable[[], State] | None:
        now, pace = self._progress(), (len(self._pairs.table.index), self.settings.interval)
        if training := self._matchers.task():
            return training
        if self._can_solve():
            with_signals = schedule.all_due(now, self._solved["all"], *pace)
            if with_signals or schedule.ranges_due(now, self._solved["ranges"], *pace):
                return self._solve(now, with_signals)
        return None

    def finish(self, result: State) -> Outputs:
        # A journal of format 1 may hold results with no `task`. That work is simply done again.
        if result.get("task") == "training":
            self._matchers.finish(result)
            # The signals are due again, since some nodes may now be matched.
            self._solved["all"] = replace(self._solved["all"], signals=0, nodes=0)
        elif result.get("task") == "solve":
            self._take_solution(result)
        return self._outputs()

    def snapshot(self) -> State:
        return {name: part.snapshot() for name, part in self._parts().items()} | {
            "format": 2,
            "created": self._nodes.created,
            "solved": {name: asdict(progress) for name, progress in self._solved.items()},
            "solves": self._solves,
            "noise": self._noise and list(self._noise),
            "swept": self._swept,
            "settings": self._solver_settings(),
        }

    def restore(self, state: State) -> None:
        state = state if "format" in state else upgrade.from_format_1(state)
        for name, part in self._parts().items():
            part.restore(state[name])
        self._solved = {name: Progress(**progress) for name, progress in state["solved"].items()}
        self._noise = Noise(*state["noise"]) if state["noise"] else None
        self._nodes.created, self._solves = state["created"], state["solves"]
        self._swept = state["swept"]
        self._given.layout += state["settings"] != self._solver_settings()
        self._republish()

    def _parts(self) -> dict[str, Stored]:
        return {
            "coordinates": self._coordinates,
            "nodes": self._nodes,
            "pairs": self._pairs,
            "given": self._given,
            "matchers": self._matchers,
            "rooms": self._rooms,
            "moves": self._moves,
        }

    def _solver_settings(self) -> State:
        return self.settings.model_dump(include={"method", "dimensions", "pruning", "neighbours"})

    def _outputs(self) -> Outputs:
        """What has been gathered since the last call."""
        frames, transitions = self._frames, self._transitions
        self._frames, self._transitions = defaultdict(list), []
        joined = {topic: pl.concat(parts) for topic, parts in frames.items()}
        return {topic: rows for topic, rows in joined.items() if len(rows)} | as_outputs(
            transitions
        )

    def _measure(self, rows: pl.DataFrame) -> None:
        time, length, rssi, snr, sf, latitude, _ = (
            rows[name].to_numpy() if name in rows else np.full(len(rows), np.nan)
            for name in NUMBERS
        )
        kinds = np.select(
            [~np.isnan(latitude), ~np.isnan(length)], [Kind.GPS, Kind.RANGE], Kind.SIGNAL
        )
        values = np.choose(kinds, [length, rssi, 0.0, 0.0])
        measured = np.column_stack([time, values, snr, sf])
        usable = np.flatnonzero(~np.isnan(values) & (rows["src"] != rows["dst"]).to_numpy())
        counted = (
            rows["seq"].is_not_null().to_numpy() if "seq" in rows else np.zeros(len(rows), bool)
        )

        def take(some: Ints, senders: Ints, elapsed: Floats) -> None:
            some = usable[some]
            self._nodes.rows["resident"][senders[counted[some]]] = True
            if (tagged := kinds[some] == Kind.GPS).any():
                self._follow_gps(rows[some[tagged]], senders[tagged], elapsed[tagged])

        created, chosen = self._nodes.created, rows if len(usable) == len(rows) else rows[usable]
        self._admit(
            chosen["row"], chosen["src"], chosen["dst"], kinds[usable], measured[usable], take
        )
        if self._nodes.created > created and not self._can_solve():
            self._say_no_anchors(Source.NOTHING)

    def _scan(self, lines: pl.DataFrame) -> None:
        scans = lines.filter(lines["row"].is_first_distinct())
        reports, measured = self._matchers.locate(lines, len(scans)), np.zeros((len(scans), 4))
        reports["fix"]["time"] = measured[:, 0] = scans["time"].to_numpy()

        def take(some: Ints, senders: Ints, elapsed: Floats) -> None:
            taken = reports[some]
            taken["row"], taken["fix"]["at"] = senders, elapsed
            self._report(taken)

        kinds = np.full(len(scans), Kind.SCAN)
        self._admit(scans["row"], scans["node"], scans["node"], kinds, measured, take)

    def _admit(
        self,
        numbers: pl.Series,
        src: pl.Series,
        dst: pl.Series,
        kinds: Ints,
        measured: Floats,
        take: Take,
    ) -> None:
        """Add measurements to their pairs. Where a table is full, make room or refuse the row."""
        start, can_make_room = 0, True
        while start < len(kinds):
            ends = src[start:].to_list(), dst[start:].to_list()
            pairs = self._pairs.find(kinds[start:], *ends, until_full=can_make_room)
            some, fits = start + np.arange(len(pairs)), pairs >= 0
            elapsed = self._pairs.take(pairs[fits], measured[some[fits]])
            take(some[fits], self._pairs.table.rows["src"][pairs[fits]], elapsed)
            if not fits.all():
                reasons = [FULL[code] for code in pairs[~fits].tolist()]
                self._refuse(list(zip(numbers[some[~fits]], reasons, strict=True)))
            start += len(pairs)
            can_make_room = start < len(kinds) and self._sweep(crowded=True)

    def _follow_gps(self, rows: pl.DataFrame, senders: Ints, elapsed: Floats) -> None:
        degrees, reports = rows["latitude", "longitude"].to_numpy(), Report.blank(len(rows))
        self._coordinates.take_report(*degrees[0].tolist())
        reports["row"], reports["source"] = senders, Source.GPS
        reports["latitude"], reports["longitude"] = degrees.T
        fix = reports["fix"]
        fix["place"][:, :2], fix["error"] = self._coordinates.metres(degrees), OWN_PLACE_ERROR
        fix["time"], fix["at"] = rows["time"].to_numpy(), elapsed
        self._report(reports)
        self._squares.mark(self._matchers.drive.add(rows.drop_nulls("rssi")))

    def _report(self, reports: Records[Report]) -> None:
        """Move the nodes by these reports, and tell of their tracks and their moves."""
        nodes = self._nodes
        nodes.take(reports)
        if len(placed := reports[reports["changed"] & (reports["reason"] == Reason.NONE)]):
            points = publishing.track_points(nodes, placed, self._coordinates)
            self._frames[PositionRollup.topic].append(points)
        moves = reports[(reports["move"]["metres"] > 0) | (reports["move"]["floors"] != 0)]
        for node, report in zip(nodes.names(moves["row"]), moves.view(np.recarray), strict=True):
            self._transitions += self._moves.take(str(node), report.fix, report.move)

    def _refuse(self, refused: list[tuple[int, str]]) -> None:
        schema = {"row": pl.Int64, "reason": pl.String}
        self._frames["rejected"].append(pl.DataFrame(refused, schema, orient="row"))

    def _anchor(self, rows: pl.DataFrame) -> None:
        layout, (refused, former) = self._given.layout, self._given.take_anchors(rows)
        self._refuse(refused)
        if self._given.layout != layout:
            self._anchors_changed(former)

    def _anchors_changed(self, former: Ints) -> None:
        """A former anchor that was never in a measurement leaves no trace."""
        unheard = np.isnan(self._nodes.rows["heard"]["time"][former])
        self._forget(former[unheard & ~self._nodes.rows["resident"][former]])
        if not (self._given.anchors.given or len(self._matchers.survey)):
            self._coordinates.release()
        self._given.pin()
        if not self._can_solve():
            self._say_no_anchors(Source.SOLVER)

    def _say_no_anchors(self, source: Source) -> None:
        nodes = self._nodes.rows
        heard = ~np.isnan(nodes["heard"]["time"]) & (nodes["reason"] != Reason.NO_ANCHORS)
        rows = np.flatnonzero(heard & (nodes["source"] == source))
        self._nodes.reset(rows, Source.SOLVER, Reason.NO_ANCHORS)

    def _sweep(self, crowded: bool) -> bool:
        """Forget what has aged out. Returns whether there was anything."""
        self._swept, old = self._pairs.clock.elapsed, self._pairs.by_age()[1]
        self._pairs.forget(old)
        anchors = self._nodes.lookup(list(self._given.anchors.given))
        gone = np.setdiff1d(self._nodes.expired(self._swept, crowded), anchors)
        self._forget(gone)
        return len(old) + len(gone) > 0

    def _forget(self, rows: Ints) -> None:
        if not len(rows):
            return
        nodes, names = self._nodes, self._nodes.names(rows)
        passing = pl.Series(nodes.passers_by()[rows])
        gone = self._positions(rows).with_columns(gone=True, passer_by=passing)
        self._frames[Position.topic].append(
            gone.filter(nodes.rows["source"][rows] != Source.NOTHING)
        )
        self._transitions += self._moves.forget(names)
        self._pairs.forget(self._pairs.of(rows))
        self._given.forget(names)
        nodes.changes.drop(rows)
        nodes.forget(rows)

    def _positions(self, rows: Ints) -> pl.DataFrame:
        method = self.settings.method
        return publishing.positions(self._nodes, rows, self._coordinates, self._rooms, method)

    def _reproject(self) -> None:
        """The origin has changed, and with it the metres of all that came in degrees."""
        nodes = self._nodes.rows
        gps = nodes["source"] == Source.GPS
        place = self._coordinates.metres(
            np.column_stack([nodes["latitude"], nodes["longitude"]])[gps]
        )
        if (place != nodes["track"]["place"][gps, :2]).any():
            nodes["track"]["place"][gps, :2], nodes["home"]["fixes"][gps] = place, 0
        self._given.pin()
        self._given.layout += 1
        self._republish()

    def _republish(self) -> None:
        self._republish_nodes()
        self._squares.mark(np.arange(len(self._matchers.drive.cells.ids)))
        self._matchers.survey.changed.update(self._matchers.survey.points)

    def _republish_nodes(self) -> None:
        self._nodes.changes.mark(np.flatnonzero(self._nodes.rows["source"] != Source.NOTHING))

    def _progress(self) -> Progress:
        taken, at = self._pairs.taken, self._pairs.clock.elapsed
        measured = taken[Kind.RANGE], taken[Kind.SIGNAL]
        return Progress(at, *measured, self._nodes.created, self._given.layout)

    def _can_solve(self) -> bool:
        """Whether there is any known place to find the others from."""
        driven = self._matchers.drive.uplinks and self._coordinates.mapped
        return bool(self._given or driven or self._matchers.both[0])

    def _solve(self, now: Progress, with_signals: bool) -> Callable[[], State]:
        pairs, matchers, coordinates = self._pairs, self._matchers, self._coordinates
        live = pairs.by_age()[0]
        solve = Solve(
            self.settings,
            list(self._nodes.ids),
            self._nodes.rows.copy(),
            pairs.table.rows[live],
            pairs.clock.pulses["seen"][live],
            pairs.frames(live),
            self._given.known(),
            coordinates.origin if coordinates.mapped else None,
            matchers.drive.receptions(),
            matchers.survey.snapshot(),
            matchers.both,
            self._noise,
            with_signals,
            rearranged=with_signals and now.layout != self._solved["all"].layout,
            from_scratch=(self._solves + 1) % schedule.FROM_SCRATCH_EVERY == 0,
        )
        about = {"task": "solve", "progress": asdict(now), "with_signals": with_signals}
        return lambda: about | solve()

    def _take_solution(self, result: State) -> None:
        progress, nodes = Progress(**result["progress"]), self._nodes.rows
        rearranged = result["with_signals"] and progress.layout != self._solved["all"].layout
        self._solved["ranges"], self._solves = progress, self._solves + 1
        if result["with_signals"]:
            self._solved["all"] = progress
        if not self._can_solve():
            return
        self._noise = Noise(*result["noise"]) if result["noise"] else self._noise
        self._matchers.drive_wanted |= result["wants_drive"]
        # While the task ran, a row may have been given to another node, or an anchor corrected.
        same = (nodes["serial"] > 0) & (nodes["serial"] <= progress.nodes)
        if progress.layout == self._given.layout:
            judged = result["judged"]
            rearranged |= self._given.leave_out(
                judged[same[judged]], result["left_out"][same[judged]]
            )
        reports = Report.blank(len(result["reports"]))
        copy_fields(reports, result["reports"])
        reports = reports[same[reports["row"]]]
        nodes["fix"][reports["row"]] = reports["fix"]["place"]
        if rearranged:
            self._nodes.rearrange(reports)
        self._report(reports)


def _drained(changed: set[str]) -> list[str]:
    """Take as many of these as may be published at once."""
    some = sorted(changed)[:AT_ONCE]
    changed.difference_update(some)
    return some
