"""Batteries that run down, told from those that only seem to."""

import numpy as np
import pytest

from motewatch.outliers.processor import OutlierProcessor
from motewatch.outliers.settings import OutlierSettings
from motewatch_services.runtime.store import codec
from tests.outliers.streams import START, timed, transitions

DAYS = np.arange(24 * 20) / 24
SWING = np.sin(2 * np.pi * DAYS)


def falling(per_day, since=10):
    return -per_day * np.maximum(DAYS - since, 0)


def told(every=1, **attributes):
    """The day of each `battery_low` of one device, and its fields. The job restarts on day 12."""
    times = START + 86_400 * DAYS[::every]
    rows = timed(times, **{name: values[::every, None] for name, values in attributes.items()})
    found, processor = [], OutlierProcessor(OutlierSettings())
    for part in rows.with_columns(late=rows["time"] > START + 12 * 86_400).partition_by("late"):
        found += transitions(processor.process("readings", part.drop("late")), "battery_low")
        state, processor = codec.encode(processor.snapshot()), OutlierProcessor(OutlierSettings())
        processor.restore(codec.decode(state))
    return [each | {"day": (each["time"] - START) / 86_400} for each in found]


@pytest.mark.parametrize(
    ("attributes", "every", "within"),
    [
        ({"batt": np.rint(96 + falling(8))}, 1, 1),
        ({"battery_level": 80 + falling(6)}, 24, 2),
        ({"BatV": 2.95 + 0.015 * SWING + falling(0.05)}, 1, 2),
        ({"battery_level": 87 + 0 * DAYS, "vdd": np.rint(3620 + falling(60))}, 1, 1),
        ({"battery_level": 87 + falling(7), "vdd": np.rint(3620 + falling(60))}, 1, 1),
    ],
    ids=["per cent", "daily", "outdoors", "beside a stuck status", "beside a falling status"],
)
def test_a_sudden_decline_is_one_incident_that_comes_early(attributes, every, within):
    first, *later = told(every, **attributes)
    assert 10 < first["day"] <= 10 + within
    assert 5 < first["figures"]["days_left"] < 25
    assert all(each["active"] and each["since"] == first["since"] for each in later)


def test_a_battery_that_runs_flat_is_told_of_a_few_times_and_to_its_end():
    *earlier, last = told(1, batt=np.maximum(np.rint(96 + falling(12)), 1))
    assert 3 < len(earlier) < 10
    assert last["figures"]["level"] <= 2 and (last["figures"]["days_left"] or 0) < 1


@pytest.mark.parametrize(
    "attributes",
    [
        {"BatV": 2.9 + 0.02 * SWING + np.maximum(falling(0.04), -0.05)},
        {"battery": np.where(DAYS < 10, 3.6, 3.5)},
        {"battery": np.where(DAYS < 10, 80.0, 70.0)},
        {"battery": np.maximum(100 + 3 * np.ceil(falling(1)), 91)},
        {"batt": 95 + falling(1, since=0)},
        {"voltage": np.where(DAYS == 10, 10.9, 3.32)},
    ],
    ids=["a cold week", "coarse volts", "coarse per cent", "leaving 100", "wear", "a wild value"],
)
def test_a_healthy_battery_is_left_alone(attributes):
    assert told(**attributes) == []


def test_a_battery_that_was_low_by_its_trend_is_good_once_it_is_replaced():
    *_, end = told(batt=np.where(DAYS < 14, np.rint(90 + falling(5)), 100))
    assert (end["active"], end["day"]) == (False, 14)
