"""ChirpStack v4's MQTT integration. Its JSON leaves zeros out, so an absent counter or SNR is 0."""

import re
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.json import Decoder

from motewatch.messages import limits
from motewatch.messages.moments import timestamp
from motewatch.messages.values import Measurements
from motewatch_services.sources.lorawan import (
    BATTERY,
    Counter,
    Id,
    Location,
    LoRaWAN,
    Reception,
    SpreadingFactor,
    airtime,
    decode,
)
from motewatch_services.sources.source import Row, Rows, place, server_time

LONGEST_BACKLOG = 7 * 86_400.0
"""How old an event may seem, as long as we have not seen what the server's own clock says."""

_PROTOBUF = "if it is protobuf, set json=true under [integration.mqtt] in chirpstack.toml"
# A gateway's ConnState is protobuf by default: its id as bytes or as text, and a 1 in field 2 if
# it is online. In JSON too, "offline" may be left out.
_ONLINE = re.compile(rb'(\x0a\x08.{8}|\x1a\x10.{16})*\x10\x01|\s*\{.*"ONLINE"', re.DOTALL)
_LOG_CODES = {
    "UPLINK_CODEC": "its codec failed, so there is no reading; mend it in the device profile",
    "UPLINK_F_CNT_RESET": "its frame counter restarted, so ChirpStack drops its frames; "
    "activate it again, or disable frame-counter validation for it",
    "UPLINK_MIC": "ChirpStack drops its frames for a wrong MIC; check its keys",
    "OTAA": "it cannot join",
}


class _Device(Struct, rename="camel", gc=False):
    dev_eui: Id
    device_name: str = ""
    application_name: str = ""
    device_profile_name: str = ""
    tags: dict[str, str] | None = None


class _Mesh(Struct, gc=False):
    relay_id: Id | None = None


class _Gateway(Struct, rename="camel", gc=False):
    gateway_id: Id
    rssi: float | None = None
    snr: float | None = 0.0
    location: Location | None = None
    metadata: _Mesh | None = None
    ns_time: datetime | None = None
    # The gateway's own clock, in the three fields from which the server takes an event's time.
    time_since_gps_epoch: str | None = None
    gw_time: str | None = None
    time: str | None = None


class _Relay(Struct, rename="camel", gc=False):
    dev_eui: Id
    rssi: float | None = None
    snr: float | None = 0.0


class _LoRa(Struct, rename="camel", gc=False):
    spreading_factor: SpreadingFactor = 0
    bandwidth: Counter = 0


class _Modulation(Struct, gc=False):
    lora: _LoRa | None = None


class _Transmission(Struct, gc=False):
    modulation: _Modulation | None = None


class _Event(Struct, rename="camel", gc=False):
    """The fields of `up`, `join`, `status` and `log` together."""

    device_info: _Device
    time: datetime | None = None
    dev_addr: Id | None = None
    f_cnt: Counter = 0
    data: str | None = None
    object: Any = None
    rx_info: Annotated[list[_Gateway], Meta(max_length=limits.PAYLOAD_ROWS)] | None = None
    tx_info: _Transmission | None = None
    relay_rx_info: _Relay | None = None
    margin: int | None = None
    battery_level: float | None = None
    battery_level_unavailable: bool = False
    external_power_source: bool = False
    code: str | None = None
    description: str = ""

    @property
    def kind(self) -> str:
        """What its topic would have ended in."""
        if self.rx_info is not None or self.data is not None or self.f_cnt:
            return "up"
        if self.margin is not None or self.battery_level is not None:
            return "status"
        return "join" if self.dev_addr else "log"


_EVENT = Decoder(_Event, strict=False)


class ChirpStack(LoRaWAN):
    default_base = "application"
    patterns = tuple(f"+/device/+/event/{event}" for event in ("up", "join", "status", "log"))
    # The first level is the region, which older gateway bridges leave out.
    optional_filters = ("+/gateway/+/state/conn", "gateway/+/state/conn")
    _last_server_time = 0.0

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        if topic.endswith("/conn"):
            return {"devices": self._connection(topic.split("/")[-3].lower(), payload, arrival)}
        event = decode(_EVENT, payload, _PROTOBUF)
        device, time = event.device_info.dev_eui.lower(), self._time(event, arrival)
        rows: Rows = {}
        match topic.rpartition("/")[2] or event.kind:
            case "up":
                rows = self._frame(event, device, time)
            case "join":
                rows["devices"] = [{"node": device, "time": time, "joined": True}]
            case "status" if not (event.battery_level_unavailable or event.external_power_source):
                level = Measurements({BATTERY: event.battery_level or 0.0})
                rows["readings"] = self._readings(device, time, level)
            case "log":
                if advice := _LOG_CODES.get(event.code or ""):
                    name = event.device_info.device_name or device
                    self.remarks.append(f"{name:.128}: {advice} ({event.description!r:.200})")
                return {}
        if self._is_news(("device", device), event.device_info, time):
            rows.setdefault("devices", []).extend(self._registered(device, event.device_info, time))
        return rows

    def _time(self, event: _Event, arrival: float) -> float:
        """The server's time. An event's own `time` is a gateway's, if any gateway gave one."""
        gateways = event.rx_info
        stamp = gateways[0].ns_time if gateways else None
        if gateways and not stamp:  # Before version 4.6.
            by_gateway = any(g.time_since_gps_epoch or g.gw_time or g.time for g in gateways)
            stamp = None if by_gateway else event.time
        if stamp:
            self._last_server_time = server_time(timestamp(stamp), arrival)
            return self._last_server_time
        earliest = self._last_server_time or arrival - LONGEST_BACKLOG
        return self._device_time(timestamp(event.time) if event.time else None, arrival, earliest)

    def _frame(self, up: _Event, device: str, time: float) -> Rows:
        frame: Row = {"src": device, "seq": up.f_cnt, "time": time, "session": up.dev_addr}
        heard: list[Reception] = []
        if relay := up.relay_rx_info:
            # The gateways heard the relay, at its own data rate. Only the relay heard the device.
            heard.append((relay.dev_eui.lower(), relay.rssi, relay.snr, None))
            return self._uplink(frame, heard, Measurements(up.object, time))
        modulation = up.tx_info.modulation if up.tx_info else None
        lora = modulation.lora if modulation else None
        if lora:
            size = len((up.data or "").rstrip("=")) * 3 // 4  # It is in base64.
            frame["sf"] = lora.spreading_factor
            frame["airtime"] = airtime(size, lora.spreading_factor, lora.bandwidth)
        for gateway in up.rx_info or ():
            # Only LoRa has an SNR, so under another modulation an absent one is not 0.
            snr = gateway.snr if lora or not modulation else gateway.snr or None
            if gateway.metadata and gateway.metadata.relay_id:
                # In a gateway mesh the signal is the relay's, and the place the border gateway's.
                heard.append((gateway.metadata.relay_id.lower(), gateway.rssi, snr, None))
            else:
                heard.append((gateway.gateway_id.lower(), gateway.rssi, snr, gateway.location))
        return self._uplink(frame, heard, Measurements(up.object, time))

    def _registered(self, device: str, info: _Device, time: float) -> list[Row]:
        """ChirpStack has no field for a device's place, so users keep it in tags."""
        tags = {key.lower(): value for key, value in (info.tags or {}).items()}
        group = tags.get(self._settings.group_tag.lower()) or info.application_name
        numbers = Measurements(tags).values
        where = {}
        if "latitude" in numbers and "longitude" in numbers:
            where = place(numbers["latitude"], numbers["longitude"])
        return self._described(
            device, time, name=info.device_name, group=group, profile=info.device_profile_name
        ) + self._located(device, where, time)

    def _connection(self, gateway: str, payload: bytes, time: float) -> list[Row]:
        online = _ONLINE.match(payload) is not None
        # The broker also keeps "offline" for other tenants' gateways and for those long taken down,
        # so it counts only for a gateway that has received one of our frames.
        if not payload or not (online or self._has_received(gateway)):
            return []
        return [{"node": gateway, "time": time, "online": online}]
