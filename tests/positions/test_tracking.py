"""Following nodes from fix to fix, and telling when one has moved."""

import numpy as np
import pytest

from motewatch.positions.tracking.movement import OpenMoves, Thresholds
from motewatch.positions.tracking.nodes import Nodes, Report, Source
from tests.positions.site import Site, anchors, frame, ranges

SETTLED = 40
HOME = {"a": (0, 0), "b": (7, 0), "c": (0, 6), "d": (7, 6), "e": (3.5, 8)}


class Node:
    """One node that is given made-up fixes along x."""

    def __init__(self, error, step=1):
        self.nodes, self.moves = Nodes(1.5, Thresholds(2.0, 3600.0)), OpenMoves(600)
        self.row, self.error, self.step, self.time = self.nodes.row("a"), error, step, 0
        self.random, self.moving = np.random.default_rng(0), []

    def go(self, path):
        """Whether each transition on the way was a start."""
        told = []
        for x in path:
            self.time += self.step
            reports = Report.blank()
            reports["source"], fix = Source.SOLVER, reports["fix"]
            fix["place"][0, :2] = self.random.normal([x, 0], 0.06 * self.error)
            fix["error"], fix["time"], fix["at"] = self.error, self.time, self.time
            self.nodes.take(reports)
            self.moving.append(self.nodes.rows["track"]["moving"][0])
            if (report := reports.view(np.recarray)[0]).move.metres:
                told += self.moves.take("a", report.fix, report.move)
            told += self.moves.lapse(self.time)
        return [transition.active for transition in told]


def moving(*later):
    node = Node(error=5)
    node.go([0] * SETTLED + list(later))
    return node.moving[SETTLED:]


def test_one_fix_beyond_the_error_circle_is_no_move():
    assert not any(moving(4, 7, 0, 0, 0))


@pytest.mark.parametrize("path", [range(1, 12), [20, 20]])
def test_a_walk_or_a_leap_out_of_the_error_circle_is_a_move(path):
    assert moving(*path)[-1]


def test_a_still_node_that_moves_is_told_of_once_until_it_has_rested():
    node = Node(error=0.3)
    assert node.go([0] * 30 + [9, 0, 0]) == []
    assert node.go([1, 2, 3, 4, 5, 6, 7, 10, 15, 20, 20]) == [True]
    assert node.go([20] * 590) == []
    assert node.go([20] * 20) == [False]
    assert node.go([20] * 3600 + [30] * 12) == [True]


def test_a_tag_that_pauses_and_an_uncertain_node_raise_nothing():
    assert Node(error=0.3).go([*range(20), *[20] * 100, *range(20, 40)]) == []
    assert Node(error=6).go([0] * 30 + [9] * 30) == []


def test_an_estimate_that_strays_for_a_few_fixes_is_no_move_and_one_that_stays_is():
    node = Node(error=3)
    assert node.go([0] * 30 + [9] * 5 + [0] * 10) == []
    assert node.go([9] * 12) == [True]


def test_a_phone_that_rests_each_night_raises_nothing_after_its_first_morning():
    node, day = Node(error=1, step=120), [0] * 240 + [0, 10, 20, 10] * 120
    node.go(day)
    assert not any(node.go(day * 3))


def test_a_move_gives_a_transition_with_its_distance_and_a_corrected_anchor_none():
    site = Site(alerts={"notice": 60})
    site.step(anchors=anchors(HOME))
    shifted = {name: (x + 9, y) for name, (x, y) in HOME.items()}
    for time in range(80):
        site.step(ranges=ranges("tag", (2, 2), time, HOME))
        if time == 40:
            site.step(anchors=anchors(shifted))
    assert site.told["transitions"] == []
    for time in range(80, 95):
        site.step(ranges=ranges("tag", (5, 6), time, HOME))
    site.step(idle=60)
    start, end = site.told["transitions"]
    assert (start["subject"], start["condition"], start["active"]) == ("tag", "node_moved", True)
    assert start["figures"]["metres"] == pytest.approx(5, abs=0.2)
    assert (end["active"], end["time"]) == (False, start["time"] + 60)


@pytest.mark.parametrize(("bias", "radius"), [(0, 1.2), (0.15, 1.8)])
def test_a_still_phone_with_noisy_ranges_is_not_moving_and_is_inside_its_radius(bias, radius):
    held, moving, radii = [], [], []
    for seed in range(8):
        site, random = Site(), np.random.default_rng(seed)
        site.processor.process("anchors", anchors(HOME))
        place, walls = random.uniform(1, 6, 2), random.normal(1, bias, 5)
        for time in range(40):
            exact = ranges("phone", place, time, HOME)
            site.step(ranges=exact.with_columns(exact["range"] * random.normal(walls, 0.15)))
            held.append(
                np.linalg.norm(site.place("phone") - place) <= site.latest["phone"]["error_m"]
            )
            radii.append(site.latest["phone"]["error_m"])
            moving.append(site.latest["phone"]["moving"])
    assert not any(moving)
    assert np.mean(held) > (0.83 if bias else 0.85)
    assert np.mean(radii) < radius


def test_rows_that_share_a_stamp_all_count():
    site = Site()
    site.step(anchors=anchors(HOME))
    exact = ranges("tag", (2, 2), 0, HOME).to_dicts()
    rows = [row | {"range": row["range"] + off} for off in (1, -0.5, -0.5) for row in exact]
    site.step(idle=1, ranges=frame("ranges", rows))
    assert site.place("tag") == pytest.approx((2, 2), abs=0.01)
