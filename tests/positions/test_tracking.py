"""The filter alone, on made-up fixes with an error radius of 5 m."""

import numpy as np
import pytest

from motewatch.positions.live.tracking import TRACK, follow

SETTLED = 40


def moving(*later):
    """Whether a node that has long been at the origin moves, after each of these fixes of x."""
    nodes, flags = np.zeros(1, [("track", TRACK)]), []
    places = np.random.default_rng(0).normal(0, 0.3, (SETTLED + len(later), 2))
    places[SETTLED:, 0] += later
    for time, (x, y) in enumerate(places):
        follow(nodes, np.zeros(1, np.int64), np.array([[x, y, np.nan, 5, time, time]]), 1.5)
        flags.append(bool(nodes["track"]["moving"][0]))
    return flags[SETTLED:]


def test_one_fix_beyond_the_error_circle_is_no_move():
    assert not any(moving(4, 7, 0, 0, 0))


@pytest.mark.parametrize("path", [range(1, 12), [20, 20]])
def test_a_walk_or_a_leap_out_of_the_error_circle_is_a_move(path):
    assert moving(*path)[-1]
