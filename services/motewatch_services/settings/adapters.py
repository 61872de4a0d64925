"""The settings of the adapters."""

import re
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from motewatch.settings import Section

Kind = Literal[
    "chirpstack", "tts", "zigbee2mqtt", "espresense", "meshtastic", "openmqttgateway", "json"
]
PLACEHOLDER = re.compile(r"\{(\w+)\}")

_LEVEL = r"(\{\w+\}|\+|[^/+#{}\x00]*)"


class JsonSourceSettings(Section):
    """Where native fields are in messages of any other format.

    Each table maps our field to a path such as `radio.rssi` or `hops.0.id`, to a level of the
    topic such as `{device}`, or to fixed text such as `=gateway`.
    """

    topic: str = Field(pattern=rf"^({_LEVEL}/)*({_LEVEL}|#)$", min_length=1)
    """A topic filter, in which `{name}` is a `+` whose level the tables can use."""
    each: str | None = None
    """The path of a list with an item per receiver. Packets and ranges look in the item first."""
    packets: dict[str, str] = Field({})
    """Where each field of a packet is. It needs `src` and `dst`."""
    ranges: dict[str, str] = Field({})
    """Where each field of a range is. It needs `src` and `dst`."""
    readings: dict[str, str] = Field({})
    """Needs `node`. Other keys but `time` are attributes; `"*"` takes every number under a path."""

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        # This loads Polars, which most readers of the settings never need.
        from motewatch.messages.inputs import INPUTS

        if not self.tables:
            raise ValueError("needs a table of packets, ranges or readings")
        for kind, table in self.tables.items():
            spec = INPUTS[kind]
            if not spec.long and (unknown := sorted(table.keys() - spec.fields)):
                raise ValueError(f"{kind} has no field {unknown[0]}: use {', '.join(spec.fields)}")
            for name in spec.required:
                if name not in table:
                    raise ValueError(f"{kind} needs {name}")
            for path in table.values():
                if PLACEHOLDER.fullmatch(path) and path not in self.topic.split("/"):
                    raise ValueError(f"the topic has no level {path}")
        return self

    @property
    def tables(self) -> dict[str, dict[str, str]]:
        tables = self.model_dump(include={"packets", "ranges", "readings"})
        return {kind: table for kind, table in tables.items() if table}


class AdapterSettings(Section):
    """The `[adapters]` table."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    base: dict[Kind, Annotated[str, Field(pattern=r"^[^+#\x00]*[^+#/\x00]$")]] = Field({})
    """By source, what its topics start with, if not the network's default."""
    group_tag: str = "group"
    """The tag of a LoRaWAN device that names its group. Without it, its application does."""
    mapping: JsonSourceSettings | None = Field(None, alias="json")
    """The format of the source `json`."""
