"""Meshtastic's MQTT uplink. Its packet ids are mostly random, so there is no PRR."""

import re
from typing import Any

from pydantic import Field

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.messages.inputs import Measure
from motewatch.messages.values import Measurements
from motewatch.parsing import check_size, load
from motewatch_services.settings.adapters import AdapterSettings
from motewatch_services.sources.fields import Counter, Format, Id, Moment
from motewatch_services.sources.source import REPEAT_SECONDS, Memory, Row, Rows, Source, place

FULL_PRECISION = 32
"""Bits of a coordinate. By default a channel keeps 13, which blurs a position by kilometres."""
UNITS_PER_DEGREE = 1e7

# Uplinks end in the gateway's id. Commands to the mesh are on `2/json/mqtt/`, with none.
_UPLINK = re.compile(r"(?:.*/)?2/(?P<form>json|e|c)/(?P<channel>[^/]+)/(?P<gateway>[^/]+)")
_NEEDS_EXTRA = "this is Meshtastic's protobuf; to read it, pip install 'motewatch[meshtastic]'"
_OWN_METRICS = {"battery_level", "channel_utilization", "air_util_tx", "uptime_seconds"}


class _Packet(Format):
    origin: Counter = Field(alias="from")
    sender: Id
    """The gateway."""
    id: Counter
    timestamp: Moment = None
    type: str = ""
    payload: Any = None
    hops_away: int | None = None
    rssi: Measure = None
    snr: Measure = None


class _User(Format):
    longname: str | None = None


class _Position(Format):
    latitude_i: float = 0
    longitude_i: float = 0
    precision_bits: int = FULL_PRECISION
    expire: int | None = None
    """Only in a waypoint, a pin on the map that some firmware also calls a position."""


class _Neighbour(Format):
    node_id: Counter
    snr: Measure = None


class _Neighbours(Format):
    neighbors: list[_Neighbour] = Field([], max_length=limits.PAYLOAD_ROWS, fail_fast=True)


class Meshtastic(Source):
    default_base = "msh"
    patterns = ("#",)  # The root topic has any number of levels for the region.

    def __init__(self, base: str | None = None, settings: AdapterSettings | None = None) -> None:
        super().__init__(base, settings)
        self._last_json: Memory[float] = Memory()

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        uplink = _UPLINK.fullmatch(topic)
        if not uplink or not payload:
            return {}
        channel = uplink["gateway"], uplink["channel"]
        if uplink["form"] == "json":
            self._last_json.put(channel, arrival)
            return self._packet(_Packet.model_validate(load(payload)), arrival)
        # A gateway with JSON turned on sends protobuf as well. Then nothing is missed without it.
        needed = arrival - self._last_json.get(channel, -REPEAT_SECONDS) >= REPEAT_SECONDS
        try:
            from motewatch_services.sources.meshtastic.protobuf import as_json
        except ImportError:
            if needed:
                raise Refusal(_NEEDS_EXTRA) from None
            return {}
        check_size(payload)
        packet = _Packet.model_validate(as_json(payload))
        if needed and packet.type == "encrypted" and self._is_news(("key", channel), None, arrival):
            self.remarks.append(
                f"channel {uplink['channel']} does not use the default key, so only its signal is "
                "read; for readings, turn off encryption in the gateway's MQTT settings"
            )
        return self._packet(packet, arrival)

    def _packet(self, packet: _Packet, arrival: float) -> Rows:
        # Gateways publish at once, and their clocks are set by whichever phone or node is near.
        node, time = _id(packet.origin), self._device_time(packet.timestamp, arrival, arrival)
        links = self._link(packet, node, time)
        where = _exact_place(packet.payload) if packet.type == "position" else {}
        if node == packet.sender and where:
            return {"anchors": self._anchored(node, where, time)}
        if where and not links:
            return {"devices": self._located(node, where, time)}
        # Every gateway that gets a packet publishes it, perhaps in both forms.
        is_new = packet.payload and self._is_news(("packet", node, packet.id), None, time)
        rows = self._content(packet, node, time) if is_new else {}
        rows.setdefault("packets", []).extend(link | where for link in links)
        return rows

    def _link(self, packet: _Packet, node: str, time: float) -> list[Row]:
        """The signal figures are the last hop's, so they count only if that was the only hop."""
        if node == packet.sender or not (packet.rssi or packet.snr) or packet.hops_away:
            return []
        if packet.hops_away is None:
            self.remarks.append(
                "no link: the message lacks hops_away, so its signal may be a relay's; "
                "update the firmware of the node and the gateway"
            )
            return []
        if not self._is_news(("heard", node, packet.sender, packet.id), None, time):
            return []
        signal = {"rssi": packet.rssi, "snr": packet.snr}
        return [{"src": node, "dst": packet.sender, "time": time, **signal}]

    def _content(self, packet: _Packet, node: str, time: float) -> Rows:
        match packet.type:
            case "telemetry":
                return {"readings": self._readings(node, time, _telemetry(packet.payload))}
            case "nodeinfo":
                name = _User.model_validate(packet.payload).longname
                return {"devices": self._described(node, time, name=name)}
            case "neighborinfo":
                entry = {"dst": node, "time": time, "neighbour_table": True}
                heard = _Neighbours.model_validate(packet.payload).neighbors
                return {"packets": [entry | {"src": _id(n.node_id), "snr": n.snr} for n in heard]}
        return {}


def _telemetry(payload: object) -> Measurements:
    found = Measurements(payload)
    values = found.values
    # In a node's own metrics `voltage` is its battery's. In the others it is a sensor's.
    if "voltage" in values and _OWN_METRICS.isdisjoint(values):
        values["external_voltage"] = values.pop("voltage")
    values.pop("uptime_seconds", None)
    if values.get("battery_level", 0) > 100:  # It is on external power.
        del values["battery_level"]
    return found


def _exact_place(payload: object) -> Row:
    position = _Position.model_validate(payload or {})
    if position.precision_bits < FULL_PRECISION or position.expire is not None:
        return {}
    return place(position.latitude_i / UNITS_PER_DEGREE, position.longitude_i / UNITS_PER_DEGREE)


def _id(number: int) -> str:
    return f"!{number:08x}"
