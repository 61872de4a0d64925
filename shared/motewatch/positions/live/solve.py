"""One live solve: a task that works on copies of the processor's state."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import FIRM, Floats, Noise
from motewatch.positions.live.pairs import Kind
from motewatch.positions.live.state import SiteState
from motewatch.positions.network import Links
from motewatch.positions.site.drive import as_survey
from motewatch.positions.solving.layout import Layout
from motewatch.positions.solving.solver import Earlier
from motewatch.positions.tracking.filters import SETTLING
from motewatch.positions.tracking.nodes import Report, Source
from motewatch.stream.processor import State


class Solve:
    """`rearranged` says that the anchors or the method have changed, which is news for all."""

    def __init__(self, site: SiteState, with_signals: bool, rearranged: bool) -> None:
        self._settings, self._rearranged = site.settings, rearranged
        self._survey, self._matchers = site.matchers.survey.snapshot(), site.matchers.both
        nodes, live = site.nodes.rows.copy(), site.pairs.by_age()[0]
        pairs, seen = site.pairs.table.rows[live], site.pairs.clock.pulses["seen"][live]
        links = Links(len(nodes), *(pairs[name].copy() for name in ("src", "dst", "value")))
        ranged = pairs["kind"] == Kind.RANGE
        ranges = links.where(ranged)
        signals = replace(links, snr=pairs["snr"], sf=pairs["sf"], frames=site.pairs.frames(live))
        signals = signals.where(pairs["kind"] == Kind.SIGNAL)

        # Packets say nothing new about a node that its ranges hold in place.
        heard, last, firm = nodes["heard"], _latest(ranges, seen[ranged]), ranges.degree >= FIRM
        heard["seen"][firm] = last[firm]
        heard["time"][firm] = np.fmin(heard["time"], _latest(ranges, pairs["time"][ranged]))[firm]
        moving = nodes["track"]["moving"]
        ages = [moving[end] * (last[end] - seen[ranged]) for end in (ranges.src, ranges.dst)]
        ranges = replace(ranges, slack=site.settings.speed * np.maximum(*ages))

        self._nodes, self._skipped = nodes, (signals.degree > 0) & (not with_signals)
        signals = signals.where(np.full(len(signals), with_signals))
        self._solved = (ranges.degree + signals.degree > 0) & (firm | ~self._skipped)
        names, receptions = list(site.nodes.ids), site.matchers.drive.receptions()
        origin = site.coordinates.origin if site.coordinates.mapped else None
        self._layout = Layout(names, ranges, signals, site.given.known(), receptions, origin)

    def run(self, noise: Noise | None, from_scratch: bool) -> State:
        """`Report`s of the nodes that have news, and what else was found."""
        layout, nodes = self._layout, self._nodes
        earlier = Earlier(nodes["fix"], noise, from_scratch)
        fixes, left_out, noise = layout.solve(self._settings, earlier)
        reports = Report.blank(len(nodes))
        reports["row"], reports["source"] = np.arange(len(nodes)), Source.SOLVER
        fix, alike = reports["fix"], self._resembling()
        for chosen, matcher in zip(alike, self._matchers, strict=True):
            if matcher and chosen.any():
                rows, floor = layout.match(chosen, matcher, fixes)
                reports["source"][rows], fix["floor"][rows] = Source.SCAN, floor
        fix["place"], fix["error"], reports["reason"] = fixes
        fix["time"], fix["at"] = nodes["heard"]["time"], nodes["heard"]["seen"]

        track, known = nodes["track"], ~np.isnan(layout.known[:, 0])
        news = self._rearranged | (fix["at"] > track["at"]) | (track["fixes"] < SETTLING)
        # An anchor is judged only by a solve that has seen all of its measurements.
        judged = np.flatnonzero(self._solved & known & ~self._skipped)
        return {
            "reports": reports[self._solved & news & (~known | left_out)],
            "judged": judged,
            "left_out": left_out[judged],
            "noise": noise and list(noise),
            "wants_drive": bool(alike[1].any()),
        }

    def _resembling(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The nodes to match with the survey, and those to match with what trackers measured."""
        layout, nobody = self._layout, np.zeros(len(self._nodes), np.bool_)
        if self._settings.method != "default" or not len(layout.signals):
            return nobody, nobody
        surveyed = layout.resembling(self._survey) if self._matchers[0] else nobody
        if not (layout.origin and len(layout.receptions)):
            return surveyed, nobody
        return surveyed, layout.resembling(as_survey(layout.receptions)) & ~surveyed


def _latest(links: Links, moments: Floats) -> Floats:
    latest = np.full(links.count, -math.inf)
    np.maximum.at(latest, links.src, moments)
    np.maximum.at(latest, links.dst, moments)
    return latest
