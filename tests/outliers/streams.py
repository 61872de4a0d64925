"""Small made-up streams of readings."""

import numpy as np
import polars as pl

from motewatch.messages.columns.rules import check
from motewatch.messages.inputs import INPUTS
from motewatch.outliers.processor import OutlierProcessor
from motewatch.outliers.settings import OutlierSettings
from motewatch.parsing import to_columns

START, PACE = 1_700_000_000.0, 30.0


def room(steps=400, nodes=6, seed=0):
    """Temperatures by step and node: a slow swing, each node's offset, and noise."""
    random = np.random.default_rng(seed)
    swing = 21 + 2 * np.sin(np.arange(steps) / 450)[:, None]
    return (swing + random.normal(0, 1, nodes) + random.normal(0, 0.03, (steps, nodes))).round(2)


def time_of(step, node=0):
    return START + PACE * step + node


def frame(rows):
    return check("readings", to_columns("readings", rows))[0]


def readings(temperature, **others):
    """The checked frame of these arrays, whose columns are the nodes n0, n1, …"""
    named = {"temperature": temperature, **others}
    return frame(
        [
            {"node": f"n{node}", "time": time_of(step, node)}
            | {name: float(values[step, node]) for name, values in named.items()}
            for step, node in np.ndindex(temperature.shape)
        ]
    )


def mark(label, time, node="n0", **more):
    row = {"row": 0, "label": label, "node": node, "time": time, **more}
    return pl.DataFrame([row], INPUTS["labels"].schema)


def between(rows, first, last=10**6):
    return rows.filter(pl.col("time").is_between(time_of(first), time_of(last), closed="left"))


def processor(**settings):
    return OutlierProcessor(OutlierSettings(**settings))


def outliers(outputs):
    return outputs["outliers"].to_dicts() if "outliers" in outputs else []


def reported(rows, **settings):
    return outliers(processor(**settings).process("readings", rows))


def brief(reports):
    return [(each["node"], each["kind"], int((each["time"] - START) // PACE)) for each in reports]


def transitions(outputs, condition=None):
    told = outputs["transitions"].to_dicts() if "transitions" in outputs else []
    return [each for each in told if condition in (None, each["condition"])]


def days(count, nodes=4, seed=0, pace=600):
    """Times, and temperatures by step and node: a daily cycle, shared weather, and noise."""
    random, times = np.random.default_rng(seed), np.arange(0, count * 86_400, pace)
    weather = sum(
        np.sin(2 * np.pi * times / (period * 86_400) + random.uniform(0, 6)) * size
        for period, size in ((1, 2), (0.37, 0.3), (1.7, 1), (4.3, 1.5))
    )
    errors = random.normal(0, 0.5, nodes) + random.normal(0, 0.05, (len(times), nodes))
    return START + times, (20 + weather[:, None] + errors).round(2)


def timed(times, **named):
    """As `readings`, at these times. It is built as columns, which is far faster."""
    steps, nodes = next(iter(named.values())).shape
    step, node, name = np.indices((steps, nodes, len(named))).reshape(3, -1)
    return pl.DataFrame(
        {
            "row": step * nodes + node,
            "node": "n" + pl.Series(node).cast(pl.String),
            "name": pl.Series(list(named))[name],
            "time": np.asarray(times, float)[step] + node,
            "value": np.stack(list(named.values()), axis=2).ravel().astype(float),
        }
    )
