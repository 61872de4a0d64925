"""The Things Stack v3. Its JSON leaves zeros out, so an absent counter or SNR is 0."""

from datetime import datetime
from math import inf
from typing import Annotated, Any, Optional

from msgspec import Meta, Struct, field
from msgspec.json import Decoder

from motewatch.errors import Refusal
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
    decode,
)
from motewatch_services.sources.source import Row, Rows, place, server_time

_SHARED_IDS = ("packetbroker", "relay")
"""Each of these gateway ids stands for many receivers, so it has no one place."""
_Duration = Annotated[str, Meta(pattern=r"^[0-9]{1,3}(\.[0-9]+)?s$")]


class _Receiver(Struct, frozen=True):
    """The ids in `gateway_ids`, `packet_broker` and `relay`."""

    gateway_id: Id | None = None
    forwarder_gateway_id: Id | None = None
    forwarder_gateway_eui: Id | None = None
    device_id: Id | None = None


class _Antenna(Struct):
    gateway_ids: _Receiver = _Receiver()
    packet_broker: _Receiver = _Receiver()
    relay: _Receiver = _Receiver()
    rssi: float | None = None
    channel_rssi: float | None = None
    snr: float | None = 0.0
    location: Location | None = None


class _LoRa(Struct):
    spreading_factor: SpreadingFactor | None = None


class _DataRate(Struct):
    lora: _LoRa | None = None


class _Settings(Struct, frozen=True):
    data_rate: _DataRate | None = None


class _Model(Struct, frozen=True):
    brand_id: str = ""
    model_id: str = ""


class _Locations(Struct, frozen=True):
    user: Location = Location()
    """The place in the device registry. The others are fixes from earlier frames."""


class _Battery(Struct):
    value: float = 0.0
    f_cnt: int = 0


class _Uplink(Struct):
    session_key_id: Id | None = None
    f_cnt: Counter = 0
    decoded_payload: Any = None
    normalized_payload: Any = None
    rx_metadata: Annotated[list[_Antenna], Meta(max_length=limits.PAYLOAD_ROWS)] = []
    settings: _Settings = _Settings()
    consumed_airtime: _Duration | None = None
    locations: _Locations = _Locations()
    version_ids: _Model = _Model()
    attributes: dict[str, str] = field(default_factory=dict)
    last_battery_percentage: _Battery | None = None


class _Application(Struct, frozen=True):
    application_id: str = ""


class _Ids(Struct):
    device_id: Id
    dev_addr: Id | None = None
    application_ids: _Application = _Application()


class _Event(Struct):
    end_device_ids: _Ids | None = None
    received_at: datetime | None = None
    simulated: bool = False
    uplink_message: _Uplink | None = None
    join_accept: Any = None
    result: Optional["_Event"] = None
    """The storage integration wraps each event in this."""


_EVENT = Decoder(_Event, strict=False)


class ThingsStack(LoRaWAN):
    default_base = "v3"
    patterns = ("+/devices/+/up", "+/devices/+/join")

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        event = decode(_EVENT, payload)
        event = event.result or event
        ids, up = event.end_device_ids, event.uplink_message
        if ids is None or (up is None and topic.endswith("/up")):
            raise Refusal(f"{'uplink_message' if ids else 'end_device_ids'}: missing")
        time = server_time(timestamp(event.received_at) if event.received_at else None, arrival)
        if event.simulated:
            return {}
        if up is None:
            joined = topic.endswith("/join") or event.join_accept is not None
            join = {"node": ids.device_id, "time": time, "joined": True}
            return {"devices": [join]} if joined else {}
        rows = self._frame(up, ids, time)
        rows["devices"] = self._registered(up, ids, time)
        # Every uplink repeats the answer to the server's last request for the device's status.
        battery = up.last_battery_percentage
        if battery and self._is_news(("battery", ids.device_id), battery, time, within=inf):
            level = Measurements({BATTERY: battery.value})
            rows["readings"] += self._readings(ids.device_id, time, level)
        return rows

    def _frame(self, up: _Uplink, ids: _Ids, time: float) -> Rows:
        rate = up.settings.data_rate
        frame = {
            "src": ids.device_id,
            "seq": up.f_cnt,
            "time": time,
            "session": up.session_key_id or ids.dev_addr,
            "sf": rate.lora.spreading_factor if rate and rate.lora else None,
            "airtime": float(up.consumed_airtime[:-1]) if up.consumed_airtime else None,
        }
        is_lora = rate is None or rate.lora is not None
        heard = [found for antenna in up.rx_metadata if (found := _reception(antenna, is_lora))]
        measured = Measurements(up.decoded_payload, time)
        if up.normalized_payload:
            normalized = Measurements(up.normalized_payload, time)
            # Where both use a name, such as `battery`, it keeps the codec's meaning and unit.
            measured.values = normalized.values | measured.values
            for when, values in normalized.earlier.items():
                measured.earlier[when] = values | measured.earlier[when]
        return self._uplink(frame, heard, measured)

    def _registered(self, up: _Uplink, ids: _Ids, time: float) -> list[Row]:
        group = up.attributes.get(self._settings.group_tag) or ids.application_ids.application_id
        profile = f"{up.version_ids.brand_id} {up.version_ids.model_id}".strip()
        where = place(up.locations.user.latitude, up.locations.user.longitude)
        described = self._described(ids.device_id, time, group=group, profile=profile)
        return described + self._located(ids.device_id, where, time)


def _reception(antenna: _Antenna, is_lora: bool) -> Reception | None:
    receiver = (
        antenna.packet_broker.forwarder_gateway_id
        or antenna.packet_broker.forwarder_gateway_eui
        or antenna.relay.device_id
        or antenna.gateway_ids.gateway_id
    )
    if receiver is None:
        return None
    rssi = antenna.channel_rssi if antenna.rssi is None else antenna.rssi
    # Only LoRa has an SNR, so under another modulation an absent one is not 0.
    snr = antenna.snr if is_lora else antenna.snr or None
    return receiver, rssi, snr, None if receiver in _SHARED_IDS else antenna.location
