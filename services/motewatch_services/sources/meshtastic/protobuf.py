"""Meshtastic's protobuf, rewritten as the JSON that its firmware published before 2.8.

A gateway may publish a packet in both forms, so the attributes must have the same names in each.
This needs the `meshtastic` extra.
"""

import re
import struct
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from meshtastic.protobuf import mesh_pb2, mqtt_pb2, portnums_pb2, telemetry_pb2
from meshtastic.util import DEFAULT_KEY, generate_channel_hash

from motewatch.errors import Refusal

_METRICS = ("device_metrics", "environment_metrics", "air_quality_metrics", "power_metrics")
_JSON_NAMES = {
    r"ch(\d)_(voltage|current)": r"\2_ch\1",
    r"(pm\d+)_standard": r"\1",
    r"(pm\d+)_environmental": r"\1_e",
}


def as_json(payload: bytes) -> dict[str, Any]:
    """A ServiceEnvelope as a JSON uplink. Its `type` is `encrypted` if we lack its key."""
    try:
        envelope = mqtt_pb2.ServiceEnvelope.FromString(payload)
        packet = envelope.packet
        data = packet.decoded if packet.HasField("decoded") else _decrypted(envelope)
        kind, content = ("encrypted", None) if data is None else _content(data)
    except DecodeError:
        raise Refusal("not a Meshtastic ServiceEnvelope in protobuf") from None
    uplink = {
        "from": getattr(packet, "from"),
        "sender": envelope.gateway_id,
        "id": packet.id,
        "timestamp": packet.rx_time,
        "type": kind,
        "payload": content,
    }
    if not packet.via_mqtt:
        uplink |= {"rssi": packet.rx_rssi or None, "snr": packet.rx_snr if packet.rx_rssi else None}
    # Old firmware leaves hop_start at 0. Firmware that sets `bitfield` means the 0.
    knows_hops = packet.hop_start or (data is not None and data.HasField("bitfield"))
    if knows_hops and packet.hop_limit <= packet.hop_start:
        uplink["hops_away"] = packet.hop_start - packet.hop_limit
    return uplink


def _decrypted(envelope: Any) -> Any:
    """The packet's Data if its channel has the default key, and otherwise None."""
    packet = envelope.packet
    if envelope.channel_id == "PKI":  # A direct message, which only its recipient can read.
        return mesh_pb2.Data()
    # An encrypted packet's `channel` is a hash of the channel's name and key.
    if packet.channel != generate_channel_hash(envelope.channel_id, DEFAULT_KEY):
        return None
    nonce = struct.pack("<QII", packet.id, getattr(packet, "from"), 0)
    decryptor = Cipher(algorithms.AES(DEFAULT_KEY), modes.CTR(nonce)).decryptor()
    try:
        return mesh_pb2.Data.FromString(decryptor.update(packet.encrypted))
    except DecodeError:  # The hash is one byte, so another key can share it.
        return None


def _content(data: Any) -> tuple[str, Any]:
    match data.portnum:
        case portnums_pb2.TELEMETRY_APP:
            telemetry = _fields(telemetry_pb2.Telemetry, data)
            metrics: Any = next((telemetry[n] for n in _METRICS if n in telemetry), {})
            return "telemetry", {_json_name(name): value for name, value in metrics.items()}
        case portnums_pb2.POSITION_APP:
            return "position", _fields(mesh_pb2.Position, data)
        case portnums_pb2.NODEINFO_APP:
            return "nodeinfo", {"longname": mesh_pb2.User.FromString(data.payload).long_name}
        case portnums_pb2.NEIGHBORINFO_APP:
            return "neighborinfo", _fields(mesh_pb2.NeighborInfo, data)
    return "", None


def _fields(message: Any, data: Any) -> dict[str, Any]:
    fields: dict[str, Any] = MessageToDict(
        message.FromString(data.payload), preserving_proto_field_name=True
    )
    return fields


def _json_name(name: str) -> str:
    for pattern, replacement in _JSON_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name
