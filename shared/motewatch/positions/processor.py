"""The positions job for one site."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.messages import limits
from motewatch.positions.fixes import Fixes, Ints, Reason
from motewatch.positions.live.nodes import Nodes, Source
from motewatch.positions.live.pairs import MOST_PAIRS, NODES_FULL, PAIRS_FULL, Kind, Pairs
from motewatch.positions.live.scans import Scans
from motewatch.positions.settings import PositionSettings
from motewatch.positions.site.anchors import Anchors
from motewatch.stream.processor import Outputs, Processor, State

KINDS = ("packets", "ranges", "scans", "anchors", "survey")

PAIRS_A_SECOND = 5_000
"""A site with more pairs than this waits longer than a second between solves."""
SIGNAL_INTERVALS = 2
"""Signals are smoothed over seconds, so news of them alone waits this many intervals."""
ALMOST = 0.9
"""This share of a wait is enough, or rounds that come once an interval would miss every other turn
by their jitter."""
AFRESH = 32
"""Every so many solves also start from nothing, in case the map has folded."""
SWEEP = 5.0
"""The least seconds between two searches for what to forget."""
FULL = {
    PAIRS_FULL: f"a site holds at most {MOST_PAIRS:,} measured pairs",
    NODES_FULL: f"a site holds at most {limits.POSITIONED_NODES:,} positioned nodes",
}


@dataclass
class Progress:
    """What a solve has seen."""

    solves: int = 0
    at: float = -1e9
    """The site's `elapsed`. At first it is long ago, but finite, as a snapshot is JSON."""
    taken: list[int] = field(default_factory=lambda: [0] * len(Kind))
    layout: int = 0
    """Counts the changes of anchors and of method, which can move any node."""


class PositionProcessor(Processor):
    """Takes `KINDS` and publishes `Position`s. Solves and trainings are its tasks."""

    def __init__(self, settings: PositionSettings) -> None:
        if settings.method != "default":
            # The solver brings scipy, which a site without anchors never needs.
            from motewatch.positions.solver import embedding

            embedding(settings)
        self.settings = settings
        self._anchors, self._nodes = Anchors(), Nodes(settings)
        self._pairs, self._scans = Pairs(self._nodes, settings), Scans(settings.fingerprints)
        self._solved, self._layout, self._swept, self._forgotten = Progress(), 0, 0.0, 0

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        take = {"survey": self._scans.add, "anchors": self._anchor, "scans": self._scan}
        refused = take.get(kind, self._measure)(rows) if len(rows) else None
        return {} if refused is None or refused.is_empty() else {"rejected": refused}

    def tick(self, idle: float) -> Outputs:
        clock = self._pairs.clock
        clock.tick(idle)
        self._scans.tick()
        if clock.elapsed - self._swept < SWEEP:
            return {}
        self._swept = clock.elapsed
        self._pairs.forget(self._pairs.by_age()[1])
        return self._forget_nodes()

    def changes(self, now: float) -> Outputs:
        rows = self._nodes.changes.due(now)
        return {"positions": self._nodes.messages(rows, self._anchors)} if len(rows) else {}

    def task(self) -> Callable[[], State] | None:
        return self._solve() if self._solve_is_due() else self._scans.task()

    def finish(self, result: State) -> Outputs:
        if "model" in result:
            self._scans.finish(result)
            return {}
        # The rows may be other nodes' by now, or the last anchor may have gone.
        if result["forgotten"] != self._forgotten or not self._anchors.places:
            return {}
        before, self._solved = self._solved, Progress(**result["progress"])
        nodes, rows = self._nodes.rows, result["rows"].astype(np.int64)
        x, y, z, error, reason, times, ats = result["fixes"].T
        place = nodes["fix"][rows] = np.column_stack([x, y, z])
        if before.layout != self._solved.layout:
            track = nodes["track"][rows]
            shifted = ~(np.hypot(*(place - track["place"]).T[:2]) < track["error"] / 2)
            nodes["track"]["fixes"][rows[shifted & (nodes["source"][rows] == Source.SOLVER)]] = 0
        fixes = Fixes(place, error, reason.astype(np.int64))
        self._nodes.place(rows, Source.SOLVER, fixes, np.full(len(rows), math.nan), times, ats)
        return {}

    def snapshot(self) -> State:
        return {
            "anchors": self._anchors.snapshot(),
            "nodes": self._nodes.snapshot(),
            "pairs": self._pairs.snapshot(),
            "scans": self._scans.snapshot(),
            "solved": asdict(self._solved),
            "layout": self._layout,
            "swept": self._swept,
            "forgotten": self._forgotten,
            "settings": self._solver_settings(),
        }

    def restore(self, state: State) -> None:
        self._anchors.restore(state["anchors"])
        self._nodes.restore(state["nodes"])
        self._pairs.restore(state["pairs"])
        self._scans.restore(state["scans"])
        self._solved = Progress(**state["solved"])
        self._swept, self._forgotten = state["swept"], state["forgotten"]
        self._layout = state["layout"] + (state["settings"] != self._solver_settings())
        self._nodes.changes.mark(np.flatnonzero(self._nodes.rows["source"] != Source.NOTHING))

    def _solver_settings(self) -> State:
        return self.settings.model_dump(include={"method", "dimensions", "pruning", "neighbours"})

    def _measure(self, rows: pl.DataFrame) -> pl.DataFrame | None:
        values = rows.get_column("rssi").to_numpy()
        kinds = np.full(len(rows), Kind.SIGNAL)
        if "range" in rows.columns:
            ranges = rows.get_column("range").to_numpy()
            kinds[~np.isnan(ranges)] = Kind.RANGE
            values = np.where(kinds == Kind.RANGE, ranges, values)
        usable = ~np.isnan(values) & (rows.get_column("src") != rows.get_column("dst")).to_numpy()
        if not usable.all():
            rows, kinds, values = rows.filter(usable), kinds[usable], values[usable]
        known = len(self._nodes.index)
        src, dst = rows.get_column("src").to_list(), rows.get_column("dst").to_list()
        pairs = self._pairs.find(kinds, src, dst)
        fit = pairs >= 0
        self._pairs.take(pairs[fit], rows.get_column("time").to_numpy()[fit], values[fit])
        if len(self._nodes.index) > known and not self._anchors.places:
            self._say_no_anchors(self._nodes.rows["source"] == Source.NOTHING)
        return _refusals(rows, pairs)

    def _scan(self, lines: pl.DataFrame) -> pl.DataFrame | None:
        scans = lines.filter(lines.get_column("row").is_first_distinct())
        names, times = scans.get_column("node").to_list(), scans.get_column("time").to_numpy()
        pairs = self._pairs.find(np.full(len(scans), Kind.SCAN), names, names)
        fit = np.flatnonzero(pairs >= 0)
        new, ats = self._pairs.take(pairs[fit], times[fit], np.zeros(len(fit)))
        fixes, floors = self._scans.locate(lines, len(scans))
        new = fit[new]
        rows = self._pairs.table.rows["src"][pairs[new]]
        for turn in _turns(rows):
            at = new[turn]
            fix = Fixes(fixes.place[at], fixes.error[at], fixes.reason[at])
            self._nodes.place(rows[turn], Source.SCAN, fix, floors[at], times[at], ats[turn])
        return _refusals(scans, pairs)

    def _anchor(self, rows: pl.DataFrame) -> pl.DataFrame | None:
        nodes, origin, found = self._nodes, self._anchors.origin, []
        for anchor in rows.iter_rows(named=True):
            full = not anchor["remove"] and nodes.row(anchor["node"]) < 0
            found.append(NODES_FULL if full else 0)
            if not full and self._anchors.update(anchor):
                self._reanchor(anchor["node"])
        if self._anchors.origin != origin:
            nodes.changes.mark(np.flatnonzero(nodes.rows["source"] != Source.NOTHING))
        return _refusals(rows, np.array(found))

    def _reanchor(self, name: str) -> None:
        nodes, places, row = self._nodes, self._anchors.places, self._nodes.lookup([name])
        self._layout += 1
        if name in places:
            nodes.reset(row, Source.ANCHOR)
            nodes.rows["track"]["place"][row] = np.array(places[name], np.float64)
            return
        nodes.reset(row, Source.SOLVER, Reason.NO_PATH)
        nodes.rows["heard"]["seen"][row] = self._pairs.clock.elapsed
        if not places:
            self._say_no_anchors(np.isin(nodes.rows["source"], (Source.NOTHING, Source.SOLVER)))

    def _say_no_anchors(self, which: NDArray[np.bool_]) -> None:
        nodes = self._nodes.rows
        which &= ~np.isnan(nodes["heard"]["seen"]) & (nodes["reason"] != Reason.NO_ANCHORS)
        self._nodes.reset(np.flatnonzero(which), Source.SOLVER, Reason.NO_ANCHORS)

    def _forget_nodes(self) -> Outputs:
        """Their pairs have gone already, as `max_age` is no longer than this."""
        nodes = self._nodes
        silent = self._pairs.clock.elapsed - nodes.rows["heard"]["seen"] > limits.FORGET_SECONDS
        rows = np.flatnonzero(silent & (nodes.rows["source"] != Source.ANCHOR))
        if not len(rows):
            return {}
        gone = nodes.messages(rows, self._anchors).with_columns(gone=True)
        nodes.changes.drop(rows)
        nodes.forget(rows)
        self._forgotten += len(rows)
        return {"positions": gone}

    def _solve_is_due(self) -> bool:
        solved, taken = self._solved, self._pairs.taken
        interval = max(self.settings.interval, len(self._pairs.table.index) / PAIRS_A_SECOND)
        waited = (self._pairs.clock.elapsed - solved.at) / ALMOST
        urgent = self._layout != solved.layout or taken[Kind.RANGE] != solved.taken[Kind.RANGE]
        news = urgent or taken[Kind.SIGNAL] != solved.taken[Kind.SIGNAL]
        if not (news and self._anchors.places):
            return False
        return waited >= interval * (1 if urgent else SIGNAL_INTERVALS)

    def _solve(self) -> Callable[[], State]:
        pairs, nodes, solved = self._pairs, self._nodes, self._solved
        live, known = pairs.by_age()[0], self._anchors.known(nodes.index, len(nodes.ids))
        copies = nodes.rows.copy(), pairs.table.rows[live], pairs.clock.pulses["seen"][live], known
        now = Progress(solved.solves + 1, pairs.clock.elapsed, pairs.taken, self._layout)
        about = {"progress": asdict(now), "forgotten": self._forgotten}
        rearranged, afresh = now.layout != solved.layout, now.solves % AFRESH == 0

        def task() -> State:
            from motewatch.positions.live.rounds import fix_nodes

            return about | fix_nodes(*copies, self.settings, rearranged, afresh)

        return task


def _turns(rows: Ints) -> list[Ints]:
    """Indices of `rows`, in groups without a repeat: first appearances, second ones, and so on."""
    order = np.argsort(rows, kind="stable")
    turn = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    return np.split(order[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1])


def _refusals(rows: pl.DataFrame, found: Ints) -> pl.DataFrame | None:
    if (found >= 0).all():
        return None
    reasons = pl.Series([FULL[code] for code in found[found < 0].tolist()])
    return rows.filter(found < 0).select("row", reason=reasons)
