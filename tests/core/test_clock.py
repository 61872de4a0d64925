import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.stream.clock import Clock, forgettable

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
    assert (clock.elapsed - clock.pulses["seen"][:2]).tolist() == [3, 3]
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


def beside_healthy_nodes(wrong, seconds=60):
    """`elapsed`, when nine nodes send each second and others then send the times in `wrong`."""
    clock = after([0] * 9, seconds)
    for node, time in wrong:
        clock.observe(np.array([9 + node]), np.array([float(time)]))
    return clock.elapsed


@pytest.mark.parametrize(
    "wrong",
    [
        [(0, 0), (0, 1e9 + 60), (0, 2**32)],
        [(node, time) for time in (0, 1e9 + 60, 1, 2, 3, 1e9 + 61) for node in range(12)],
        [(0, 1e9 + 60 + 86_400 * day) for day in range(100)],
        [(0, 1e9 + 60 + 600_000 * step) for step in range(100)],
        [(0, 1e9 + 60 + 600 * step) for step in range(5000)],
    ],
    ids=["1970 then 2106", "a fleet reboots", "days a message", "milliseconds", "fast and steady"],
)
def test_no_wrong_clock_makes_time_pass(wrong):
    assert beside_healthy_nodes(wrong) < 70


def test_nodes_that_each_count_from_their_own_start_still_make_time_pass():
    assert after([5000, 0, 90_000], seconds=1000).elapsed == pytest.approx(1000, rel=0.01)


def test_a_passer_by_goes_within_hours_and_a_device_known_for_days_stays_a_month():
    clock, nodes = Clock(), np.arange(3)
    for time in range(0, 3 * 86_400, 300):
        heard = nodes[: 1 + (time >= 3 * 86_400 - 1200) + (time == 3 * 86_400 - 300)]
        clock.observe(heard, np.full(len(heard), 1e9 + time))
    gone = {}
    for hour in range(1, 32 * 24):
        clock.tick(3600)
        spans = clock.known(nodes), clock.elapsed - clock.pulses["seen"][nodes]
        gone = dict.fromkeys(nodes[forgettable(*spans)].tolist(), hour) | gone
        assert forgettable(*spans, resident=True).all() == (hour > 30 * 24)
    assert gone == {0: 30 * 24 + 1, 1: 4, 2: 27}
