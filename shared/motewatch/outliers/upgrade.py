"""Reading snapshots of format 1. Its default model is learned again, and its marks are kept."""

from ast import literal_eval
from math import isfinite

import numpy as np

from motewatch.outliers.reporting.reports import Episode
from motewatch.stream.processor import State
from motewatch.stream.table import SEPARATOR

_JUMP_STEPS = 8.0
"""Format 1 flagged a jump of this many median steps, times the `tolerance` that marks had set."""


def detector(state: State) -> State:
    if "models" in state:
        return state
    table, method = state["channels"]["table"], state["method"]
    marks = []
    for node, attribute, time, label, _ in map(literal_eval, state["marks"]):
        sizes, latest = {}, 0.0
        for row, channel in enumerate(table["ids"]):
            owner, _, name = (channel or "").partition(SEPARATOR)
            if owner == node and attribute in (None, name):
                latest = max(latest, float(table["rows"]["time"][row]))
                if (size := _pardoned(state, row)) is not None:
                    sizes[name] = size
        time = time if time is not None and isfinite(time) else latest
        marks.append(
            {"node": node, "attribute": attribute, "time": time, "label": label, "sizes": sizes}
        )
    return {
        "channels": state["channels"] | {"named": []},
        "marks": {"marks": marks, "spikes": np.zeros(0, [("channel", "i8")])},
        "models": {} if method == "default" else {method: state["model"]},
    }


def _pardoned(state: State, row: int) -> float | None:
    """The size of the spikes that marks let pass on a channel; None if they left it as it was."""
    sensors = state["model"]["sensors"] if state["method"] == "default" else ()
    if row >= len(sensors) or sensors[row]["tolerance"] == 1:
        return None
    sensor = sensors[row]
    limit = max(_JUMP_STEPS * sensor["step"], 2 * sensor["peak"])
    return float(limit * sensor["tolerance"]) if sensor["tolerance"] > 1 else 0.0


def processor(state: State) -> State:
    """Open episodes carry on, so that the end of each is told."""
    if "batteries" in state:
        return state
    old, ids = state["reporter"], state["detector"]["channels"]["table"]["ids"]
    faulty = {}
    for channel, fields in old["episodes"]:
        if Episode(**fields).faulty:
            node, _, attribute = ids[channel].partition(SEPARATOR)
            faulty[node] = [attribute, fields["kind"]]
    held = [
        [channel, held["reports"][0], [held["due"], held["idle_due"]]]
        for channel, held in old["held"]
        if channel >= 0
    ]
    return state | {
        "reporter": {"episodes": old["episodes"], "held": held, "faulty": faulty},
        "events": {"gathered": [], "due": None, "changes": old["events"], "notices": []},
        "limits": {"open": []},
        "batteries": {"looked": [], "gauges": [], "followed": {}, "low": {}},
    }
