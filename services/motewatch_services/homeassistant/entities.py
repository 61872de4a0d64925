"""The sensors that Home Assistant makes of our retained messages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from motewatch.messages.topics import Topics

WORKERS = {
    "links": "links",
    "nodes": "links",
    "sensors": "outliers",
    "positions": "positions",
    "problems": "alerts",
}
"""By subject, the worker without which its sensors are unavailable."""


@dataclass(frozen=True, slots=True)
class Sensor:
    field: str
    name: str
    unit: str | None = None
    device_class: str | None = None
    component: str = "sensor"

    @property
    def template(self) -> str:
        """Home Assistant shows the text `None` as unknown."""
        value = f"value_json.{self.field}"
        if self.component == "binary_sensor":
            return f"{{{{ 'ON' if {value} else 'OFF' }}}}"
        if self.unit is None:
            return f"{{{{ {value} }}}}"
        scaled = f"{value} * 100" if self.unit == "%" else value
        return f"{{{{ ({scaled}) | round(1) if {value} is number else None }}}}"


SENSORS = {
    "links": (
        Sensor("prr_counted", "PRR", "%"),
        Sensor("prr_forecast", "PRR forecast", "%"),
        Sensor("rssi", "RSSI", "dBm", "signal_strength"),
        Sensor("lqi", "LQI", "lqi"),
        Sensor("state", "Link"),
    ),
    "nodes": (Sensor("delivery", "Delivery", "%"), Sensor("state", "Radio")),
    "sensors": (Sensor("state", "Sensor health"),),
    "positions": (
        Sensor("x", "X", "m"),
        Sensor("y", "Y", "m"),
        Sensor("error_m", "Position error", "m", "distance"),
        Sensor("room", "Room"),
    ),
    "problems": (Sensor("problem", "Problem", None, "problem", "binary_sensor"),),
}


def object_id(*parts: str) -> str:
    """Of the characters that Home Assistant allows. The hash keeps `a/b` and `a_b` apart.

    >>> object_id("motewatch", "farm", "a/b")[:-13]
    'motewatch_farm_a_b'
    """
    plain = re.sub(r"[^a-zA-Z0-9_-]", "_", "_".join(parts))[:100]
    return f"{plain}_{sha256(repr(parts).encode()).hexdigest()[:12]}"


def config(
    topics: Topics, site: str, subject: str, ids: tuple[str, ...], sensor: Sensor, name: str | None
) -> Mapping[str, Any]:
    """The discovery message. A link's sensors belong to its sender, whom people call `name`."""
    node, receiver = ids[:1], ids[1:]
    state_topic = topics.of(site, subject, *ids)
    fields = {
        "name": " to ".join((sensor.name, *receiver)),
        "unique_id": object_id(topics.prefix, site, subject, *ids, sensor.field),
        "state_topic": state_topic,
        "json_attributes_topic": state_topic if subject == "problems" else None,
        "value_template": sensor.template,
        "unit_of_measurement": sensor.unit,
        "state_class": sensor.unit and "measurement",
        "device_class": sensor.device_class,
        "availability_topic": topics.status(WORKERS[subject]),
        "availability_template": "{{ 'online' if value_json.state == 'online' else 'offline' }}",
        "device": {
            "identifiers": [object_id(topics.prefix, site, *node)],
            "name": name or (node[0] if node else f"motewatch {site}"),
        },
        "origin": {"name": "motewatch"},
    }
    return {key: value for key, value in fields.items() if value is not None}
