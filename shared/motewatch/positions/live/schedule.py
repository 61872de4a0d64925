"""When the next live solve is due, and what becomes of its result."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from motewatch.positions.fixes import Noise
from motewatch.positions.live.pairs import Kind
from motewatch.positions.live.solve import Solve
from motewatch.positions.live.state import SiteState
from motewatch.positions.tracking.nodes import Report
from motewatch.stream.processor import State
from motewatch.stream.table import copy_fields

PAIRS_A_SECOND = 5_000
"""A site with more pairs than this waits longer than a second between solves."""
SIGNAL_INTERVALS = 2
"""Signals are smoothed over seconds, so they wait at least this many intervals."""
NEWS_SHARE, LONGEST_WAIT = 0.5, 3600.0
"""Signals are also solved only once there is a new one for every second pair, or a new node, or
after an hour. So a town whose devices report every half hour is solved a few times an hour."""
ALMOST = 0.9
"""This share of a wait is enough. Otherwise measurements that come once an interval would miss
every other solve by their jitter."""
FROM_SCRATCH_EVERY = 32
"""Every so many solves also start from nothing, in case the map has folded."""


@dataclass(frozen=True)
class Progress:
    """How far a site had got, at some moment."""

    at: float = -1e9
    """The site's elapsed time. At first it is long ago, but finite, as a snapshot is JSON."""
    ranges: int = 0
    signals: int = 0
    nodes: int = 0
    """How many there have ever been."""
    layout: int = 0
    """Counts the changes of anchors and of method, which can move any node."""


class Schedule:
    """Ranges are solved often. Now and then a solve takes the signals as well."""

    def __init__(self, site: SiteState) -> None:
        self._site, self._solves = site, 0
        self._solved = {"ranges": Progress(), "all": Progress()}
        self._noise: Noise | None = None

    def task(self) -> Callable[[], State] | None:
        site, taken = self._site, self._site.pairs.taken
        measured = taken[Kind.RANGE], taken[Kind.SIGNAL]
        now = Progress(site.pairs.clock.elapsed, *measured, site.nodes.created, site.given.layout)
        with_signals = self._signals_due(now)
        if not (site.can_solve and (with_signals or self._ranges_due(now))):
            return None
        rearranged = with_signals and now.layout != self._solved["all"].layout
        from_scratch = rearranged or (self._solves + 1) % FROM_SCRATCH_EVERY == 0
        solve = Solve(site, with_signals, rearranged)
        about = {"task": "solve", "progress": asdict(now), "with_signals": with_signals}
        noise = self._noise
        return lambda: about | solve.run(noise, from_scratch)

    def finish(self, result: State) -> None:
        site, progress = self._site, Progress(**result["progress"])
        rearranged = result["with_signals"] and progress.layout != self._solved["all"].layout
        self._solved["ranges"], self._solves = progress, self._solves + 1
        if result["with_signals"]:
            self._solved["all"] = progress
        if not site.can_solve:
            return
        self._noise = Noise(*result["noise"]) if result["noise"] else self._noise
        site.matchers.drive_wanted |= result["wants_drive"]
        # While the task ran, a row may have been given to another node, or an anchor corrected.
        nodes, judged = site.nodes.rows, result["judged"]
        same = (nodes["serial"] > 0) & (nodes["serial"] <= progress.nodes)
        if progress.layout == site.given.layout:
            kept = same[judged]
            rearranged |= site.given.leave_out(judged[kept], result["left_out"][kept])
        reports = Report.blank(len(result["reports"]))
        copy_fields(reports, result["reports"])
        reports = reports[same[reports["row"]]]
        nodes["fix"][reports["row"]] = reports["fix"]["place"]
        if rearranged:
            site.nodes.rearrange(reports)
        site.report(reports)

    def make_signals_due(self) -> None:
        """After a training, since some nodes may now be matched with the survey."""
        self._solved["all"] = replace(self._solved["all"], signals=0, nodes=0)

    def snapshot(self) -> State:
        solved = {name: asdict(progress) for name, progress in self._solved.items()}
        return {"solved": solved, "solves": self._solves, "noise": self._noise and [*self._noise]}

    def restore(self, state: State) -> None:
        self._solved = {name: Progress(**progress) for name, progress in state["solved"].items()}
        self._solves, self._noise = state["solves"], state["noise"] and Noise(*state["noise"])

    def _ranges_due(self, now: Progress) -> bool:
        solved = self._solved["ranges"]
        return now.ranges != solved.ranges and now.at - solved.at >= self._wait()

    def _signals_due(self, now: Progress) -> bool:
        solved = self._solved["all"]
        waited, news = now.at - solved.at, now.signals - solved.signals
        if now.layout != solved.layout:
            return waited >= self._wait()
        enough = news >= NEWS_SHARE * len(self._site.pairs.table.index)
        enough |= now.nodes != solved.nodes or waited > LONGEST_WAIT
        return news > 0 and enough and waited >= SIGNAL_INTERVALS * self._wait()

    def _wait(self) -> float:
        """The least seconds between two solves."""
        pairs = len(self._site.pairs.table.index)
        return ALMOST * max(self._site.settings.interval, pairs / PAIRS_A_SECOND, 1e-9)
