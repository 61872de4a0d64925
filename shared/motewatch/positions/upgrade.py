"""Reading the snapshots of the store's format 1."""

from typing import Any

import numpy as np

from motewatch.positions.site.drive import Drive
from motewatch.positions.tracking.nodes import Node
from motewatch.stream.processor import State
from motewatch.stream.table import copy_fields

_RENAMED = {"deaf": "all_silent", "sharpness": "distance_weight", "trust": "likelihood_weight"}


def from_format_1(state: State) -> State:
    """Anchors, the survey and each node's last position carry over. Filters start again."""
    anchors, scans, pairs = state["anchors"], state["scans"], state["pairs"]
    nodes = Node.blank(len(state["nodes"]["rows"]))
    copy_fields(nodes, state["nodes"]["rows"])
    used = np.array([name is not None for name in state["nodes"]["ids"]], np.bool_)
    nodes["serial"], nodes["heard"]["first_seen"] = used * (np.arange(len(nodes)) + 1), 0
    nodes["track"]["fixes"] = nodes["track"]["fixes"].clip(0, 1)
    given = {node: [*place, None, None] for node, place in anchors["places"].items()}
    origin, survey = anchors["origin"], scans["survey"]
    degrees = np.full((len(survey["counts"]), 2), np.nan)
    return state | {
        "coordinates": {
            "origin": origin,
            "given": origin is not None,
            "has_metres": bool(given or len(degrees)),
        },
        "nodes": state["nodes"] | {"rows": nodes},
        "created": len(nodes),
        "pairs": pairs | {"taken": [*pairs["taken"], 0]},
        "given": {
            "anchors": {"given": given, "aliases": {}},
            "registry": {},
            "names": {},
            "layout": 1,
        },
        "matchers": {
            "survey": survey | {"degrees": degrees, "version": len(degrees)},
            "drive": Drive().snapshot(),
            "drive_wanted": False,
            "trained": {"survey": _trained(scans["trained"], origin)},
            "ticks": scans["ticks"],
        },
        "rooms": {},
        "moves": {},
        "solved": {"ranges": {}, "all": {}},
        "solves": 0,
        "noise": None,
    }


def _trained(old: State, origin: Any) -> State | None:
    if not (model := old["model"]):
        return None
    if "map" in model:
        fields = {_RENAMED.get(name, name): value for name, value in model["map"].items()}
        model = model | {"map": fields | {"log_prior": np.zeros(len(fields["places"]))}}
    basis = {"method": old["method"], "origin": origin}
    return {"survey": "survey", "version": old["version"], "basis": basis, "model": model}
