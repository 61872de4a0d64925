"""Invented messages in each network's format."""

import json

from motewatch_services.settings.adapters import AdapterSettings
from motewatch_services.sources import registry

T0 = 1_800_000_000
MAPPING = {
    "topic": "lab/{device}/rx",
    "each": "heard",
    "packets": {"src": "{device}", "dst": "by", "seq": "count", "rssi": "radio.0", "time": "at"},
    "readings": {"node": "{device}", "time": "at", "*": "data"},
}


def iso(seconds):
    return f"2027-01-15T08:{seconds // 60:02}:{seconds % 60:02}.000000123Z"


def raw(payload):
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


class Feed:
    """One adapter, fed `(topic, payload)` pairs."""

    def __init__(self, kind, **settings):
        self.source = registry.create(kind, AdapterSettings(**{"json": MAPPING, **settings}))

    def __call__(self, message, retained=False, arrival=T0):
        found = self.source.translate(message[0], raw(message[1]), retained, arrival)
        return {
            kind: [{name: v for name, v in row.items() if v is not None} for row in rows]
            for kind, rows in found.items()
        }

    def values(self, message, **more):
        """The attributes of the message's latest reading."""
        reading = self(message, **more).get("readings", [{}])[-1]
        return {name: value for name, value in reading.items() if name not in ("node", "time")}


def chirpstack(event="up", at=0, **fields):
    payload = {"time": iso(at), "deviceInfo": {"devEui": "00AB00000000C0DE", "deviceName": "barn"}}
    if event == "up":
        modulation = {"lora": {"spreadingFactor": 11}}
        payload |= {"devAddr": "aa", "rxInfo": [gateway()], "txInfo": {"modulation": modulation}}
    return f"application/7/device/00ab00000000c0de/event/{event}", payload | fields


def gateway(name="g1", rssi=-90, **fields):
    return {"gatewayId": name, "rssi": rssi, **fields}


def tts(at=0, event="up", outer=(), **fields):
    payload = {"end_device_ids": {"device_id": "buoy", "dev_addr": "26"}, "received_at": iso(at)}
    if event == "up":
        settings = {"data_rate": {"lora": {"spreading_factor": 8}}}
        payload["uplink_message"] = {"rx_metadata": [antenna()], "settings": settings, **fields}
    return f"v3/bay@ttn/devices/buoy/{event}", payload | dict(outer)


def antenna(name="pier", rssi=-100, **fields):
    return {"gateway_ids": {"gateway_id": name}, "rssi": rssi, **fields}


def meshtastic(sender="!000000aa", **fields):
    payload = {"from": 0xBEEF, "sender": sender, "id": 991, "timestamp": T0 + 5}
    return f"msh/EU_868/alps/2/json/LongFast/{sender}", payload | {"rssi": -99, "snr": 4} | fields


ZIGBEE_DEVICES = [
    {"ieee_address": "0x1", "friendly_name": "stick", "type": "Coordinator"},
    {"ieee_address": "0x2", "friendly_name": "attic/lamp", "type": "Router"},
    {"ieee_address": "0x3", "friendly_name": "tv/set", "type": "EndDevice"},
]
ZIGBEE_MAP = {
    "nodes": [{"ieeeAddr": "0x2", "friendlyName": "attic/lamp"}],
    "links": [{"source": {"ieeeAddr": "0x3"}, "target": {"ieeeAddr": "0x2"}, "lqi": 33}],
}
PLACE = {"latitude": 47.1, "longitude": 8.2}

GOOD = {
    "chirpstack": [
        chirpstack(fCnt=3, object={"t": 1}, rxInfo=[gateway(location=PLACE, nsTime=iso(1))]),
        chirpstack("join"),
        chirpstack("status", batteryLevel=50),
    ],
    "tts": [tts(f_cnt=3, decoded_payload={"t": 1}), tts(event="join")],
    "zigbee2mqtt": [
        ("zigbee2mqtt/cellar", {"temperature": 9, "linkquality": 80, "last_seen": iso(0)}),
        ("zigbee2mqtt/cellar/availability", {"state": "online"}),
        ("zigbee2mqtt/bridge/devices", ZIGBEE_DEVICES),
        ("zigbee2mqtt/bridge/groups", [{"friendly_name": "all"}]),
        ("zigbee2mqtt/bridge/response/networkmap", {"data": {"type": "raw", "value": ZIGBEE_MAP}}),
    ],
    "espresense": [("espresense/devices/keys/hall", {"distance": 3, "temp": 20, "name": "Keys"})],
    "meshtastic": [
        meshtastic(hops_away=0, type="telemetry", payload={"voltage": 3.9}),
        meshtastic(type="nodeinfo", payload={"longname": "Summit"}),
        meshtastic("!0000beef", type="position", payload={"latitude_i": 5, "longitude_i": 5}),
        meshtastic(type="neighborinfo", payload={"neighbors": [{"node_id": 7, "snr": 2}]}),
    ],
    "openmqttgateway": [("home/shed/BTtoMQTT/A4C138000001", {"rssi": -70, "tempc": "7.5"})],
    "json": [("lab/m1/rx", {"count": 4, "data": {"t": 1}, "heard": [{"by": "a", "radio": [-60]}]})],
}
