"""Zigbee2MQTT: readings and bare LQI. It publishes no frame counter, so there is no PRR."""

import re
from math import inf

from pydantic import AliasChoices, AliasPath, Field, TypeAdapter

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.messages.inputs import Measure
from motewatch_services.sources.fields import Format, Id, Moment, decode, numbers
from motewatch_services.sources.source import Rows, Source, reading

# The list of devices describes each one's every feature, at some 10 kB a device.
LIST_BYTES = 16 * 2**20

_COMMAND = re.compile(r"/(set|get)(/[^/]*)?$")
_NOT_ATTRIBUTES = ("linkquality", "last_seen", "elapsed")


class _Entry(Format):
    name: str = Field(validation_alias=AliasChoices("friendly_name", "friendlyName"))
    address: str = Field("", validation_alias=AliasChoices("ieee_address", "ieeeAddr"))
    type: str | None = None


class _Hop(Format):
    source: Id = Field(validation_alias=AliasPath("source", "ieeeAddr"))
    target: Id = Field(validation_alias=AliasPath("target", "ieeeAddr"))
    lqi: Measure = Field(None, validation_alias=AliasChoices("lqi", "linkquality"))


class _Map(Format):
    nodes: list[_Entry] = Field(fail_fast=True)
    links: list[_Hop] = Field(fail_fast=True)


class _State(Format):
    last_seen: Moment = None
    linkquality: Measure = None


_ENTRIES = TypeAdapter(list[_Entry])


class Zigbee2MQTT(Source):
    default_base = "zigbee2mqtt"
    patterns = ("#",)

    def __init__(self, base: str | None = None) -> None:
        super().__init__(base)
        self._coordinator = "Coordinator"
        self._addresses: dict[str, str] = {}
        self._groups: set[str] = set()

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        if not payload.strip():
            return {}
        if topic.startswith("bridge/"):
            return self._bridge(topic.removeprefix("bridge/"), payload, arrival)
        name = topic if topic in self._addresses else topic.removesuffix("/availability")
        if name in self._groups or (name not in self._addresses and _COMMAND.search(topic)):
            return {}
        if name != topic:
            return {"devices": [{"node": name, "time": arrival, "online": _is_online(payload)}]}
        # With `output: attribute`, each value is also published bare, on a topic of its own.
        return self._state(name, payload, arrival) if payload.lstrip().startswith(b"{") else {}

    def _state(self, name: str, payload: bytes, arrival: float) -> Rows:
        content = decode(payload)
        state = _State.model_validate(content)
        flat = {
            k: v for k, v in content.items() if k not in _NOT_ATTRIBUTES and not isinstance(v, dict)
        }
        # The whole cache is published again when the bridge or Home Assistant starts.
        fresh = self._is_news(("state", name), state.last_seen or payload, arrival, within=inf)
        if state.last_seen and not fresh:
            return {}
        time = state.last_seen or arrival
        link = {"src": name, "dst": self._coordinator, "time": time, "lqi": state.linkquality}
        return {
            "packets": [] if state.linkquality is None else [link],
            "readings": reading(name, time, numbers(flat)) if fresh else [],
        }

    def _bridge(self, topic: str, payload: bytes, arrival: float) -> Rows:
        match topic:
            case "devices":
                return self._devices(_ENTRIES.validate_python(decode(payload, LIST_BYTES)), arrival)
            case "groups":
                self._groups = {group.name for group in _ENTRIES.validate_python(decode(payload))}
            case "response/networkmap":
                match decode(payload, LIST_BYTES):
                    case {"data": {"type": "raw", "value": value}}:
                        return _hops(_Map.model_validate(value), arrival)
        return {}

    def _devices(self, devices: list[_Entry], arrival: float) -> Rows:
        """A renamed device carries on under its new name, so the old one must not seem to fail."""
        before, self._addresses = self._addresses, {d.name: d.address for d in devices}
        self._coordinator = next(
            (d.name for d in devices if d.type == "Coordinator"), self._coordinator
        )
        present = set(self._addresses.values())
        renamed = [
            n for n, address in before.items() if n not in self._addresses and address in present
        ]
        return {"devices": [{"node": name, "time": arrival, "retired": True} for name in renamed]}


def _hops(scan: _Map, time: float) -> Rows:
    names = {
        node.address: node.name for node in scan.nodes if len(node.name) <= limits.ID_CHARACTERS
    }
    return {
        "packets": [
            {
                "src": names.get(hop.source, hop.source),
                "dst": names.get(hop.target, hop.target),
                "time": time,
                "lqi": hop.lqi,
            }
            for hop in scan.links
        ]
    }


def _is_online(payload: bytes) -> bool:
    """Older versions publish the bare word, which is not JSON."""
    word = payload.strip()
    match word if word.startswith(b"o") else decode(payload):
        case b"online" | "online" | {"state": "online"}:
            return True
        case b"offline" | "offline" | {"state": "offline"}:
            return False
    raise Refusal("availability is online or offline")
