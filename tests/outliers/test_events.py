import numpy as np
import pytest

from tests.outliers.streams import between, outliers, processor, readings, reported, room

STEPS = 900


def pulse(start, ramp=10, stay=STEPS):
    corners = np.cumsum([start - 1, ramp, stay, ramp])
    return np.interp(np.arange(STEPS), corners, (0, 6, 6, 0))[:, None]


def told(reports):
    return [(each["kind"], {int(node[1:]) for node in each["nodes"] or ()}) for each in reports]


@pytest.mark.parametrize(("ramp", "stay"), [(1, 10), (1, STEPS), (20, STEPS), (10, 150)])
@pytest.mark.parametrize(("nodes", "felt"), [(2, 2), (8, 3), (8, 8), (10, 4)])
def test_a_shared_change_and_its_end_come_as_one_event(nodes, felt, ramp, stay):
    values, humidity = room(STEPS, nodes), 70 - 1.5 * room(STEPS, nodes, seed=1)
    values[:, :felt] += pulse(300, ramp, stay)
    humidity[:, :felt] -= 1.5 * pulse(300, ramp, stay)
    assert told(reported(readings(values, humidity=humidity))) == [("event", set(range(felt)))]


def test_a_few_nodes_of_a_large_site_can_jump_together():
    values = room(STEPS, 40)
    values[:, :6] += pulse(300, ramp=1)
    assert told(reported(readings(values))) == [("event", set(range(6)))]


def test_an_attribute_that_follows_late_is_part_of_the_event_even_across_a_restart():
    rows = readings(room(STEPS) + pulse(300), humidity=room(STEPS, seed=1) - pulse(330))
    running, restored = processor(), processor()
    assert len(outliers(running.process("readings", between(rows, 0, 325)))) == 1
    restored.restore(running.snapshot())
    assert outliers(restored.process("readings", between(rows, 325))) == []


def test_an_event_is_named_after_its_strongest_attribute_and_not_its_widest():
    values, voltage = room(STEPS, 8), room(STEPS, 8, seed=1)
    values[:, :3] += pulse(300) * (1, 2, 1)
    voltage[:, :5] += pulse(300) / 8
    [event] = reported(readings(values, voltage=voltage))
    assert (event["attribute"], event["node"]) == ("temperature", "n1")
    assert event["value"] - event["expected"] > 9
    assert told([event]) == [("event", set(range(5)))]


def test_a_second_change_is_a_second_event():
    values = room(STEPS) + pulse(300, stay=100) + pulse(560)
    assert told(reported(readings(values))) == [("event", set(range(6)))] * 2


def test_changes_in_other_attributes_elsewhere_are_other_events():
    values, gas = room(STEPS, 8), room(STEPS, 8, seed=1)
    values[:, :4] += pulse(300)
    gas[:, 4:] += pulse(303)
    expected = [("event", {0, 1, 2, 3}), ("event", {4, 5, 6, 7})]
    assert told(reported(readings(values, gas=gas))) == expected
