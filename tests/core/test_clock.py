import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.stream.clock import Clock

YEAR = 3e7


def after(offsets, seconds=100, clock=None):
    """A clock that has heard each node once a second, with its own offset from the true time."""
    clock = clock or Clock()
    nodes = np.tile(np.arange(len(offsets)), seconds)
    clock.observe(nodes, (1e9 + np.arange(seconds)[:, None] + offsets).ravel())
    return clock


@pytest.mark.parametrize("offsets", [[YEAR, 0, 0], [0, 0, YEAR], [0, -1e9, 0], [0, 3600, 0, 0]])
def test_one_wrong_clock_moves_neither_reading(offsets):
    clock = after(offsets)
    assert clock.time == pytest.approx(1e9 + 99, abs=1)
    assert clock.elapsed == pytest.approx(99, abs=2)


def test_a_jump_that_every_node_shares_changes_the_date_and_times_nothing_out():
    clock = after([YEAR] * 3, clock=after([0] * 3))
    assert clock.time == 1e9 + YEAR + 99
    assert clock.elapsed < 210


def test_a_pause_is_counted_once():
    clock = after([0, 0])
    clock.tick(3.0)
    assert clock.quiet(np.array([0, 1])).tolist() == [3, 3]
    before = clock.elapsed
    clock.observe(np.array([0, 1]), np.full(2, 1e9 + 102))
    assert (clock.time, clock.elapsed) == (1e9 + 102, before)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 1e9)), min_size=1), st.integers(0, 50))
def test_elapsed_never_goes_back_and_ignores_the_cut(messages, cut):
    nodes, times = (np.array(column) for column in zip(*messages, strict=True))
    whole, parts = Clock().observe(nodes, times), Clock()
    halves = [parts.observe(nodes[part], times[part]) for part in (slice(cut), slice(cut, None))]
    assert (np.diff(whole) >= 0).all()
    assert np.concatenate(halves).tolist() == whole.tolist()
