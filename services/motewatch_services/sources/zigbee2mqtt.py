"""Zigbee2MQTT: readings and bare LQI. It publishes no frame counter, so there is no PRR."""

import re
from math import inf, isclose
from typing import NamedTuple

from pydantic import AliasChoices, AliasPath, Field, TypeAdapter

from motewatch.messages.inputs import Measure
from motewatch.messages.values import Measurements
from motewatch.parsing import load
from motewatch_services.settings.adapters import AdapterSettings
from motewatch_services.sources.fields import Format, Id, Moment, is_online
from motewatch_services.sources.source import Memory, Row, Rows, Source, server_time

LIST_BYTES = 16 * 2**20
"""The list of devices describes each one's every feature, at some 10 kB a device."""
HEARTBEAT_JITTER = 0.1
"""The share by which the gaps between a device's periodic reports may differ."""
LONGEST_HEARTBEAT = 6 * 3600.0
"""Devices report every few hours at the least. A daily repeat is a nightly restart."""

_COMMAND = re.compile(r"/(set|get)(/[^/]*)?$")
_NOT_ATTRIBUTES = ("linkquality", "last_seen", "elapsed")


class _Entry(Format):
    name: str = Field(validation_alias=AliasChoices("friendly_name", "friendlyName"))
    address: str = Field("", validation_alias=AliasChoices("ieee_address", "ieeeAddr"))
    type: str | None = None
    disabled: bool | None = None
    model: str | None = Field(None, validation_alias=AliasPath("definition", "model"))
    last_seen: Moment = Field(None, alias="lastSeen")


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


class _Published(NamedTuple):
    """What we remember of the last message about a device."""

    fields: frozenset[int]
    """A hash of each field with its value."""
    arrival: float
    gap: float
    """Seconds since the message before it."""
    heard: float
    """When the device itself last spoke."""


_ENTRIES = TypeAdapter(list[_Entry])


class Zigbee2MQTT(Source):
    default_base = "zigbee2mqtt"
    patterns = ("#",)

    def __init__(self, base: str | None = None, settings: AdapterSettings | None = None) -> None:
        super().__init__(base, settings)
        self._coordinator = "Coordinator"
        self._devices: dict[str, _Entry] | None = None
        self._groups: set[str] = set()
        self._published: Memory[_Published] = Memory()

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        if not payload.strip():
            return {}
        if topic.startswith("bridge/"):
            return self._bridge(topic.removeprefix("bridge/"), payload, arrival)
        devices = self._devices or {}
        name = topic if topic in devices else topic.removesuffix("/availability")
        if name not in devices:
            # An endpoint of a device or group, such as `dimmer/l1`, repeats part of its state.
            parent = name.rpartition("/")[0]
            if parent in devices or self._groups & {name, parent} or _COMMAND.search(topic):
                return {}
        elif devices[name].disabled:
            return {}
        if name != topic:
            return {"devices": [{"node": name, "time": arrival, "online": is_online(payload)}]}
        # With `output: attribute`, each value is also published bare, on a topic of its own.
        return self._state(name, payload, arrival) if payload.lstrip().startswith(b"{") else {}

    def _state(self, name: str, payload: bytes, arrival: float) -> Rows:
        content = load(payload)
        state = _State.model_validate(content)
        time = server_time(state.last_seen, arrival)
        # Objects and lists hold settings, and the state of firmware updates.
        flat = {k: v for k, v in content.items() if v != "" and isinstance(v, str | int | float)}
        if not self._is_from_device(name, flat, time, arrival):
            return {}
        link = {"src": name, "dst": self._coordinator, "time": time, "lqi": state.linkquality}
        found = Measurements({k: v for k, v in flat.items() if k not in _NOT_ATTRIBUTES})
        entry = (self._devices or {}).get(name)
        return {
            "packets": [] if state.linkquality is None else [link | {"last_hop": True}],
            "readings": self._readings(name, time, found),
            "devices": self._described(name, time, profile=entry.model if entry else None),
        }

    def _is_from_device(self, name: str, state: Row, time: float, arrival: float) -> bool:
        """False for the cache, which is published again when the bridge or Home Assistant starts.

        A message is the device's own if any field has changed, as `last_seen` always has. Without
        `last_seen`, an unchanged one is the device's too if it comes after the same gap as the one
        before, or tells of a button press, which is never cached.
        """
        fields = frozenset(map(hash, state.items()))
        last = self._published.get(name)
        if last is None:
            self._published.put(name, _Published(fields, arrival, inf, time))
            return True
        gap = arrival - last.arrival
        periodic = 0 < gap < LONGEST_HEARTBEAT and isclose(gap, last.gap, rel_tol=HEARTBEAT_JITTER)
        alive = not fields <= last.fields
        if "last_seen" not in state:
            alive = alive or periodic or "action" in state
        if alive:
            self._published.put(name, _Published(fields, arrival, gap, time))
        else:
            self._published.put(name, last._replace(arrival=arrival, gap=gap))
        return alive

    def _bridge(self, topic: str, payload: bytes, arrival: float) -> Rows:
        match topic:
            case "devices":
                listed = _ENTRIES.validate_python(load(payload, LIST_BYTES))
                return {"devices": self._relisted(listed, arrival)}
            case "groups":
                self._groups = {group.name for group in _ENTRIES.validate_python(load(payload))}
            case "state" if self._devices is not None:  # Only the list names the coordinator.
                online = is_online(payload)
                return {"devices": [{"node": self._coordinator, "time": arrival, "online": online}]}
            case "response/networkmap":
                match load(payload, LIST_BYTES):
                    case {"data": {"type": "raw", "value": value}}:
                        return {"packets": self._hops(_Map.model_validate(value), arrival)}
        return {}

    def _relisted(self, listed: list[_Entry], time: float) -> list[Row]:
        """A name that was removed, renamed or disabled is retired, until it is listed again."""
        before, self._devices = self._devices, {device.name: device for device in listed}
        coordinators = (device.name for device in listed if device.type == "Coordinator")
        self._coordinator = next(coordinators, self._coordinator)
        if before is None:
            return []
        was = {name for name, device in before.items() if not device.disabled}
        now = {device.name for device in listed if not device.disabled}
        return [{"node": name, "time": time, "retired": name in was} for name in sorted(was ^ now)]

    def _hops(self, scan: _Map, arrival: float) -> list[Row]:
        """Routers keep dead neighbours listed, so a hop is dated when its sender last spoke."""
        names = {node.address: node.name for node in scan.nodes}
        last_seen = {node.address: node.last_seen for node in scan.nodes}
        rows = []
        for hop in scan.links:
            src, dst = names.get(hop.source, hop.source), names.get(hop.target, hop.target)
            last = self._published.get(src)
            time = server_time(last_seen.get(hop.source), last.heard if last else arrival)
            rows.append(
                {"src": src, "dst": dst, "time": time, "lqi": hop.lqi, "neighbour_table": True}
            )
        return rows
