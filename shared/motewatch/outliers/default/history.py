"""Samples of every channel's trusted value, taken at moments common to the site."""

import numpy as np

from motewatch.outliers.default.evidence import is_heard
from motewatch.outliers.default.records import SAMPLES, History, Sensor
from motewatch.outliers.default.thresholds import DAY, Thresholds
from motewatch.outliers.verdicts import DRIFT, EVENT, Line
from motewatch.stream.compiling import jit
from motewatch.stream.records import Records

SPAN = 60 * DAY  # Samples spread over the site's life, until it is this old.


@jit(inline=True)
def sample(sensors: Records[Sensor], history: History, line: Line, rules: Thresholds) -> None:
    """Count a value, and take a sample if one is due: each round at first, and four a day later."""
    history.awaited -= 1
    if history.awaited > 0 or line.elapsed < history.due:
        return
    if history.count == SAMPLES:
        _thin(sensors, history)
    history.awaited, history.due = 0, line.elapsed + min(line.elapsed, SPAN) / SAMPLES
    for row in range(len(sensors)):
        sensor, value = sensors[row], np.nan
        heard = sensor.count > 0 and is_heard(sensor, line.elapsed, rules)
        if heard and sensor.count >= rules.warm_up and (sensor.state <= EVENT or sensor.compared):
            # What was expected stands in for a faulty value, so that a long fault keeps its peers.
            value = sensor.last if sensor.state <= EVENT else sensor.predicted
        if (
            sensor.tight
            and sensor.state == DRIFT
            and history.dates[history.count - 1] < sensor.since
        ):
            # The drift began before it showed, and its start must not be learned.
            sensor.samples[int((1 - rules.withheld) * history.count) :] = np.nan
        sensor.samples[history.count] = value - sensor.offset
        history.awaited += heard
    history.ages[history.count], history.dates[history.count] = line.elapsed, line.time
    history.count += 1


@jit(inline=True)
def _thin(sensors: Records[Sensor], history: History) -> None:
    """Drop every other sample, so that the older a time is, the less it counts."""
    history.count = SAMPLES // 2
    for at in range(history.count):
        history.ages[at], history.dates[at] = history.ages[2 * at + 1], history.dates[2 * at + 1]
    for row in range(len(sensors)):
        for at in range(history.count):
            sensors[row].samples[at] = sensors[row].samples[2 * at + 1]
