"""An operator's marks: what they change, that they are kept, and that they can be undone."""

import copy

import numpy as np
import pytest

from motewatch.messages import limits
from tests.outliers.streams import (
    between,
    brief,
    days,
    mark,
    outliers,
    processor,
    readings,
    reported,
    room,
    time_of,
    timed,
    transitions,
)


def found(running, rows):
    return brief(outliers(running.process("readings", rows)))


def spiky():
    values = room(500, 1)
    values[[100, 200, 300], 0] += 2
    values[250, 0] += 30
    return readings(values)


def test_a_spike_marked_normal_is_not_raised_again_until_marked_faulty():
    rows, running = spiky(), processor()
    running.process("readings", between(rows, 0, 150))
    running.process("labels", mark("normal", time_of(100)))
    assert found(running, between(rows, 150, 280)) == [("n0", "spike", 250)]
    running.process("labels", mark("faulty", time_of(200), attribute="temperature"))
    assert found(running, between(rows, 280)) == [("n0", "spike", 300)]


def test_a_mark_is_shown_outlives_a_restart_and_is_undone():
    rows, first, running = spiky(), processor(), processor()
    first.process("readings", between(rows, 0, 150))
    first.process("labels", mark("normal", time_of(100)))
    running.restore(copy.deepcopy(first.snapshot()))
    [shown] = running.changes(0)["marks"].to_dicts()
    assert (shown["time"], shown["label"], shown["gone"]) == (time_of(100), "normal", False)
    assert found(running, between(rows, 150, 220)) == []
    assert running.process("labels", mark("normal", time_of(100), undo=True)) == {}
    assert running.changes(2)["marks"].to_dicts() == [shown | {"gone": True}]
    assert ("n0", "spike", 300) in found(running, between(rows, 220))


def test_a_mark_reaches_a_flag_that_many_others_have_followed():
    values = room(1000, 1)
    values[100::50, 0] += 2
    rows, running = readings(values), processor()
    assert len(found(running, between(rows, 0, 875))) == 16
    running.process("labels", mark("normal", time_of(100)))
    assert found(running, between(rows, 875)) == []


def test_a_mistaken_mark_on_a_huge_spike_hides_no_bias():
    values = room(400, 4)
    values[100, 0] += 60
    values[300:, 0] += 15
    rows, running = readings(values), processor()
    running.process("readings", between(rows, 0, 150))
    running.process("labels", mark("normal", time_of(100)))
    assert [each[:2] for each in found(running, between(rows, 150))] == [("n0", "bias")]


@pytest.mark.parametrize("label", ["normal", "new-normal"])
@pytest.mark.parametrize("fault", ["bias", "noise", "stuck"])
def test_the_new_normal_ends_a_fault_and_undoing_it_brings_it_back(fault, label):
    (times, values), random = days(14), np.random.default_rng(1)
    spoilt = {"bias": values[:, 0] + 8, "noise": values[:, 0] + random.normal(0, 2, len(times))}
    values[1400:, 0] = spoilt.get(fault, np.full(len(times), 20.5))[1400:]
    rows, running = timed(times, temperature=values), processor()
    running.process("readings", rows[: 4 * 1500])
    ended = running.process("labels", mark(label, times[1499]))
    assert [each["active"] for each in transitions(ended)] == [False]
    assert not running.process("readings", rows[4 * 1500 : 4 * 1700])["reading-rollups"][
        "flags"
    ].sum()
    running.process("labels", mark(label, times[1499], undo=True))
    again = running.process("readings", rows[4 * 1700 :])
    assert transitions(again)[-1]["active"]
    assert again["reading-rollups"]["flags"][-4] == 1


def test_a_missed_fault_marked_faulty_is_caught_next_time():
    values = room(400, 1)
    values[[200, 300], 0] = values[[199, 299], 0] + 0.75
    rows, running = readings(values), processor()
    assert reported(rows) == []
    running.process("readings", between(rows, 0, 250))
    running.process("labels", mark("faulty", time_of(200)))
    assert ("n0", "spike", 300) in found(running, between(rows, 250))


def test_a_mark_outlives_its_nodes_absence_and_another_method():
    rows, running, other = spiky(), processor(), processor(method="fusion-bayes")
    running.process("readings", between(rows, 0, 150))
    running.process("labels", mark("normal", time_of(100)))
    running.tick(limits.FORGET_SECONDS)
    other.restore(running.snapshot())
    (running := processor()).restore(other.snapshot())
    assert found(running, between(rows, 150)) == [("n0", "spike", 250)]


def test_marks_that_can_do_nothing_are_refused_and_those_on_groups_ignored():
    running = processor()
    running.process("readings", between(spiky(), 0, 150))
    assert running.process("labels", mark("normal", time_of(100), group="site")) == {}
    for label, why in (
        (mark("normal", time_of(100), node="nobody"), "no readings of node 'nobody'"),
        (mark("normal", time_of(100), undo=True), "no such mark"),
    ):
        assert why in running.process("labels", label)["rejected"]["reason"][0]
    assert "marks" not in running.changes(0)
