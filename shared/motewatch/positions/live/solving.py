"""One live solve: a task that works on copies of the processor's state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.fingerprints.matcher import Matcher
from motewatch.positions.fixes import FIRM, Floats, Noise
from motewatch.positions.geodesy import Origin
from motewatch.positions.layout import Layout
from motewatch.positions.live.nodes import Node, Report, Source
from motewatch.positions.live.pairs import Kind, Pair
from motewatch.positions.live.tracking import SETTLING
from motewatch.positions.network import Links
from motewatch.positions.settings import PositionSettings
from motewatch.positions.site.drive import as_survey
from motewatch.positions.solver import Earlier
from motewatch.stream.processor import State
from motewatch.stream.records import Records


@dataclass(frozen=True)
class Solve:
    settings: PositionSettings
    names: Sequence[str | None]
    nodes: Records[Node]
    pairs: Records[Pair]
    seen: Floats
    """The site's elapsed time at each pair's last measurement."""
    frames: Floats
    known: Floats
    origin: Origin | None
    receptions: pl.DataFrame
    survey: State
    matchers: tuple[Matcher | None, Matcher | None]
    """Those trained on the `survey` and on the `receptions`."""
    noise: Noise | None
    with_signals: bool
    rearranged: bool
    """Whether the anchors or the method have changed, which is news for every node."""
    from_scratch: bool

    def __call__(self) -> State:
        """`Report`s of the nodes that have news, and what else was found."""
        pairs, nodes = self.pairs, self.nodes
        links = Links(len(nodes), *(pairs[name].copy() for name in ("src", "dst", "value")))
        ranged = pairs["kind"] == Kind.RANGE
        ranges = links.where(ranged)
        signals = replace(links, snr=pairs["snr"], sf=pairs["sf"], frames=self.frames)
        signals = signals.where(pairs["kind"] == Kind.SIGNAL)

        # Packets say nothing new about a node that its ranges hold in place.
        time, at = nodes["heard"]["time"].copy(), nodes["heard"]["seen"].copy()
        last, firm = _latest(ranges, self.seen[ranged]), ranges.degree >= FIRM
        at[firm] = last[firm]
        time[firm] = np.fmin(time, _latest(ranges, pairs["time"][ranged]))[firm]
        moving = nodes["track"]["moving"]
        ages = [moving[end] * (last[end] - self.seen[ranged]) for end in (ranges.src, ranges.dst)]
        ranges = replace(ranges, slack=self.settings.speed * np.maximum(*ages))

        skipped = (signals.degree > 0) & (not self.with_signals)
        signals = signals.where(np.full(len(signals), self.with_signals))
        solved = (ranges.degree + signals.degree > 0) & (firm | ~skipped)
        layout = Layout(self.names, ranges, signals, self.known, self.receptions, self.origin)
        earlier = Earlier(nodes["fix"], self.noise, self.from_scratch or self.rearranged)
        fixes, left_out, noise = layout.solve(self.settings, earlier)

        reports = Report.blank(len(nodes))
        reports["row"], reports["source"] = np.arange(len(nodes)), Source.SOLVER
        alike = self._resembling(layout)
        for chosen, matcher in zip(alike, self.matchers, strict=True):
            if matcher and chosen.any():
                rows, floor = layout.match(chosen, matcher, fixes)
                reports["source"][rows], reports["fix"]["floor"][rows] = Source.SCAN, floor
        fix = reports["fix"]
        fix["place"], fix["error"], reports["reason"] = fixes
        fix["time"], fix["at"] = time, at

        news = self.rearranged | (at > nodes["track"]["at"]) | (nodes["track"]["fixes"] < SETTLING)
        wanted = solved & news & (np.isnan(self.known[:, 0]) | left_out)
        # An anchor is judged only by a solve that has seen all of its measurements.
        judged = np.flatnonzero(solved & ~np.isnan(self.known[:, 0]) & ~skipped)
        return {
            "reports": reports[wanted],
            "judged": judged,
            "left_out": left_out[judged],
            "noise": noise and list(noise),
            "wants_drive": bool(alike[1].any()),
        }

    def _resembling(self, layout: Layout) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The nodes to match with the survey, and those to match with what trackers measured."""
        nobody = np.zeros(len(self.nodes), np.bool_)
        if self.settings.method != "default" or not len(layout.signals):
            return nobody, nobody
        surveyed = layout.resembling(self.survey) if self.matchers[0] else nobody
        if not (self.origin and len(self.receptions)):
            return surveyed, nobody
        return surveyed, layout.resembling(as_survey(self.receptions)) & ~surveyed


def _latest(links: Links, moments: Floats) -> Floats:
    latest = np.full(links.count, -math.inf)
    np.maximum.at(latest, links.src, moments)
    np.maximum.at(latest, links.dst, moments)
    return latest
