"""What the reference at `/docs` cannot derive from the routes: inputs' bodies, and the token."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from motewatch_simulator.messages import Control

EXAMPLES: dict[str, dict[str, Any]] = {
    "packets": {"src": "node-1", "dst": "gateway", "seq": 1, "rssi": -71},
    "readings": {"node": "node-1", "temperature": 21.5},
    "ranges": {"src": "node-1", "dst": "gateway", "range": 7.2},
    "scans": {"node": "phone", "rssi": {"hall": -52, "kitchen": -70}},
    "anchors": {"node": "gateway", "x": 0, "y": 0},
    "survey": {"x": 2, "y": 5, "rssi": {"hall": -52, "kitchen": -70}},
    "rooms": {"room": "Kitchen", "corners": [[0, 0], [4, 0], [4, 3], [0, 3]]},
    "labels": {"node": "node-1", "attribute": "temperature", "label": "new-normal"},
    "devices": {"node": "node-1", "name": "Boiler room", "group": "Heating"},
    "away": {"reason": "the uplink to the network server was down"},
    "acknowledgements": {"incident": "3f9c2a7be0d14c55", "snooze": 3600},
    "maintenance": {"node": "node-1", "remove": True},
    "control": {"action": "unjam"},
}
"""A body for each input that can be posted."""


def describe(app: FastAPI, needs_token: bool) -> dict[str, Any]:
    """The OpenAPI document. It is made when first asked for, since the inputs load polars."""
    from motewatch.messages.inputs import INPUTS

    document = get_openapi(title=app.title, version=app.version, routes=app.routes)
    for kind, example in EXAMPLES.items():
        row = TypeAdapter(INPUTS[kind].row if kind in INPUTS else Control).json_schema()
        schema = {"oneOf": [row, {"type": "array", "items": row}]}
        document["paths"][f"/api/sites/{{site}}/{kind}"]["post"]["requestBody"] = {
            "description": row["description"],
            "required": True,
            "content": {"application/json": {"schema": schema, "example": example}},
        }
    if needs_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document
