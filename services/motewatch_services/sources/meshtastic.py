"""Meshtastic's JSON uplink. Its packet ids are mostly random, so there is no PRR."""

from typing import Any

from pydantic import Field

from motewatch.messages import limits
from motewatch.messages.inputs import Measure
from motewatch_services.sources.fields import Counter, Format, Id, Moment, Name, decode, numbers
from motewatch_services.sources.source import Rows, Source, reading

# A gateway that has not been told the time counts from 1970 or from its own start.
EARLIEST_REAL_TIME = 1.5e9
FULL_PRECISION = 32
"""Bits of a coordinate."""
UNITS_PER_DEGREE = 1e7


class _Packet(Format):
    origin: Counter = Field(alias="from")
    sender: Id
    id: Counter
    timestamp: Moment = None
    type: str = ""
    payload: Any = None
    hops_away: int | None = None
    rssi: Measure = None
    snr: Measure = None


class _User(Format):
    longname: Name | None = None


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
    # The root topic has any number of levels for the region.
    patterns = ("#",)

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        # The channel `mqtt` carries commands to the mesh.
        if "/2/json/" not in f"/{topic}" or "/2/json/mqtt/" in f"/{topic}/" or not payload:
            return {}
        packet = _Packet.model_validate(decode(payload))
        node, time = _id(packet.origin), packet.timestamp or 0
        time = time if time >= EARLIEST_REAL_TIME else arrival
        rows = self._content(packet, node, time) if packet.payload else {}
        # The signal figures are the last hop's, and a gateway does not hear its own packets.
        direct = packet.hops_away == 0 and node != packet.sender and (packet.rssi or packet.snr)
        if direct and self._is_news(("heard", node, packet.sender, str(packet.id)), True, arrival):
            link = {
                "src": node,
                "dst": packet.sender,
                "time": time,
                "rssi": packet.rssi,
                "snr": packet.snr,
            }
            rows.setdefault("packets", []).append(link)
        return rows

    def _content(self, packet: _Packet, node: str, time: float) -> Rows:
        if packet.type == "position":
            place = _Position.model_validate(packet.payload)
            # Only gateways are anchors, and by default a channel blurs positions by kilometres.
            exact = place.precision_bits >= FULL_PRECISION
            if node != packet.sender or not exact or place.expire is not None:
                return {}
            degrees = place.latitude_i / UNITS_PER_DEGREE, place.longitude_i / UNITS_PER_DEGREE
            return {"anchors": self._placed(node, *degrees, time)}
        # Every gateway that gets a packet publishes it.
        if not self._is_news(("packet", node, str(packet.id)), True, time):
            return {}
        match packet.type:
            case "telemetry":
                attributes = numbers(packet.payload)
                attributes.pop("uptime_seconds", None)
                if attributes.get("battery_level", 0) > 100:  # on external power
                    del attributes["battery_level"]
                return {"readings": reading(node, time, attributes)}
            case "nodeinfo":
                name = _User.model_validate(packet.payload).longname
                return {"devices": self._named(node, name, time)}
            case "neighborinfo":
                heard = _Neighbours.model_validate(packet.payload).neighbors
                return {
                    "packets": [
                        {"src": _id(n.node_id), "dst": node, "time": time, "snr": n.snr}
                        for n in heard
                    ]
                }
        return {}


def _id(number: int) -> str:
    return f"!{number:08x}"
