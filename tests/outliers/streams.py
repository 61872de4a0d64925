"""Small made-up streams of readings."""

import numpy as np
import polars as pl

from motewatch.messages.inputs import INPUTS
from motewatch.messages.rules import check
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
