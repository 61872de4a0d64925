"""All that is known of a running site, and the messages that are due about it."""

from collections import defaultdict

import numpy as np
import polars as pl

from motewatch.alerts.settings import AlertSettings
from motewatch.messages.outputs import Transition
from motewatch.messages.rollups import PositionRollup
from motewatch.positions.fixes import Ints, Reason
from motewatch.positions.live import publishing
from motewatch.positions.live.given import GivenPlaces
from motewatch.positions.live.matchers import Matchers
from motewatch.positions.live.pairs import Pairs
from motewatch.positions.messages import Position
from motewatch.positions.settings import PositionSettings
from motewatch.positions.site.coordinates import Coordinates
from motewatch.positions.site.rooms import Rooms
from motewatch.positions.tracking.movement import OpenMoves, Thresholds
from motewatch.positions.tracking.nodes import Nodes, Report, Source
from motewatch.stream.changes import Changes
from motewatch.stream.processor import Outputs
from motewatch.stream.records import Records
from motewatch.stream.transitions import as_outputs


class SiteState:
    """The site's parts, and the changes that touch several of them."""

    def __init__(self, settings: PositionSettings, alerts: AlertSettings) -> None:
        speed = settings.speed if settings.tracking else 0.0
        self.settings, self.coordinates, self.rooms = settings, Coordinates(), Rooms()
        self.nodes = Nodes(speed, Thresholds(float(alerts.moved_m), float(alerts.still)))
        self.pairs, self.moves = Pairs(self.nodes, settings), OpenMoves(alerts.notice)
        self.given = GivenPlaces(self.nodes, self.coordinates)
        self.matchers = Matchers(settings.fingerprints, self.coordinates)
        self.changed_squares = Changes()
        self.swept = 0.0
        """The site's elapsed time at the last search for what to forget."""
        self.transitions: list[Transition] = []
        self._frames: dict[str, list[pl.DataFrame]] = defaultdict(list)

    @property
    def can_solve(self) -> bool:
        """Whether there is any known place to find the others from."""
        driven = self.matchers.drive.uplinks and self.coordinates.mapped
        return bool(self.given or driven or self.matchers.both[0])

    def outputs(self) -> Outputs:
        """The events and rollups that have been gathered since the last call."""
        joined = {topic: pl.concat(parts) for topic, parts in self._frames.items()}
        told = as_outputs(self.transitions)
        self._frames, self.transitions = defaultdict(list), []
        return {topic: rows for topic, rows in joined.items() if len(rows)} | told

    def refuse(self, refused: list[tuple[int, str]]) -> None:
        """Reject these rows of the input, each for its reason."""
        schema = {"row": pl.Int64, "reason": pl.String}
        self._frames["rejected"].append(pl.DataFrame(refused, schema, orient="row"))

    def positions(self, rows: Ints) -> pl.DataFrame:
        method = self.settings.method
        return publishing.positions(self.nodes, rows, self.coordinates, self.rooms, method)

    def report(self, reports: Records[Report]) -> None:
        """Move the nodes by these reports, and tell of their tracks and their moves."""
        nodes = self.nodes
        nodes.take(reports)
        if len(placed := reports[reports["changed"] & (reports["reason"] == Reason.NONE)]):
            points = publishing.track_points(nodes, placed, self.coordinates)
            self._frames[PositionRollup.topic].append(points)
        moves = reports[(reports["move"]["metres"] > 0) | (reports["move"]["floors"] != 0)]
        for node, report in zip(nodes.names(moves["row"]), moves.view(np.recarray), strict=True):
            self.transitions += self.moves.take(str(node), report.fix, report.move)

    def anchors_changed(self, former: Ints) -> None:
        """A `former` anchor that was never in a measurement leaves no trace."""
        unheard = np.isnan(self.nodes.rows["heard"]["time"][former])
        self._forget(former[unheard & ~self.nodes.rows["resident"][former]])
        if not (self.given.anchors.given or len(self.matchers.survey)):
            self.coordinates.release()
        self.given.pin()
        self.say_if_no_anchors(Source.SOLVER)

    def say_if_no_anchors(self, source: Source) -> None:
        """If nothing can be solved, give that as the reason to the nodes of this `source`."""
        if not self.can_solve:
            nodes = self.nodes.rows
            heard = ~np.isnan(nodes["heard"]["time"]) & (nodes["reason"] != Reason.NO_ANCHORS)
            rows = np.flatnonzero(heard & (nodes["source"] == source))
            self.nodes.reset(rows, Source.SOLVER, Reason.NO_ANCHORS)

    def sweep(self, crowded: bool) -> bool:
        """Forget what has aged out. Returns whether there was anything."""
        self.swept, old = self.pairs.clock.elapsed, self.pairs.by_age()[1]
        self.pairs.forget(old)
        anchors = self.nodes.lookup(list(self.given.anchors.given))
        gone = np.setdiff1d(self.nodes.expired(self.swept, crowded), anchors)
        self._forget(gone)
        return len(old) + len(gone) > 0

    def reproject(self) -> None:
        """The origin has changed, and with it the metres of all that came in degrees."""
        nodes = self.nodes.rows
        gps = nodes["source"] == Source.GPS
        degrees = np.column_stack([nodes["latitude"], nodes["longitude"]])
        place = self.coordinates.metres(degrees[gps])
        if (place != nodes["track"]["place"][gps, :2]).any():
            nodes["track"]["place"][gps, :2], nodes["home"]["fixes"][gps] = place, 0
        self.given.pin()
        self.given.layout += 1
        self.republish()

    def republish(self) -> None:
        self.nodes.republish()
        self.changed_squares.mark(np.arange(len(self.matchers.drive.cells.ids)))
        self.matchers.survey.changed.update(self.matchers.survey.points)

    def _forget(self, rows: Ints) -> None:
        if not len(rows):
            return
        nodes, names = self.nodes, self.nodes.names(rows)
        passing = pl.Series(nodes.passers_by()[rows])
        gone = self.positions(rows).with_columns(gone=True, passer_by=passing)
        published = nodes.rows["source"][rows] != Source.NOTHING
        self._frames[Position.topic].append(gone.filter(published))
        self.transitions += self.moves.forget(names)
        self.pairs.forget(self.pairs.of(rows))
        self.given.forget(names)
        nodes.changes.drop(rows)
        nodes.forget(rows)
