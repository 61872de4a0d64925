"""The Things Stack v3. Its JSON leaves zeros out, so an absent counter or SNR is 0."""

from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from motewatch.messages import limits
from motewatch.messages.inputs import Measure
from motewatch_services.sources.fields import Counter, Format, Id, Moment, decode
from motewatch_services.sources.lorawan import Frame, Location, LoRaWAN, Reception, snr
from motewatch_services.sources.source import Rows

# Each of these ids stands for many receivers, so it has no one place.
_SHARED_IDS = ("packetbroker", "relay")


class _Antenna(Format):
    receiver: Id = Field(
        validation_alias=AliasChoices(
            AliasPath("packet_broker", "forwarder_gateway_id"),
            AliasPath("packet_broker", "forwarder_gateway_eui"),
            AliasPath("relay", "device_id"),
            AliasPath("gateway_ids", "gateway_id"),
        )
    )
    rssi: Measure = Field(None, validation_alias=AliasChoices("rssi", "channel_rssi"))
    snr: Measure = 0.0
    location: Location | None = None


class _Uplink(Format):
    session_key_id: Id | None = None
    f_cnt: Counter = 0
    decoded_payload: Any = None
    rx_metadata: list[_Antenna] = Field([], max_length=limits.PAYLOAD_ROWS, fail_fast=True)
    data_rate: dict[str, Any] = Field({}, validation_alias=AliasPath("settings", "data_rate"))
    sf: Measure = Field(
        None, validation_alias=AliasPath("settings", "data_rate", "lora", "spreading_factor")
    )


class _Ids(Format):
    device_id: Id
    dev_addr: Id | None = None


class _Event(Format):
    end_device_ids: _Ids
    received_at: Moment = None
    simulated: bool = False


class _Up(_Event):
    uplink_message: _Uplink


class ThingsStack(LoRaWAN):
    default_base = "v3"
    patterns = ("+/devices/+/up", "+/devices/+/join")

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        event = (_Up if topic.endswith("/up") else _Event).model_validate(decode(payload))
        ids, time = event.end_device_ids, event.received_at or arrival
        if event.simulated:
            return {}
        if not isinstance(event, _Up):
            return {"devices": [{"node": ids.device_id, "time": time, "joined": True}]}
        up = event.uplink_message
        heard = [
            Reception(
                antenna.receiver,
                antenna.rssi,
                snr(antenna.snr, up.data_rate),
                None if antenna.receiver in _SHARED_IDS else antenna.location,
            )
            for antenna in up.rx_metadata
        ]
        session = up.session_key_id or ids.dev_addr
        return self._uplink(
            Frame(ids.device_id, session, up.f_cnt, time, up.sf, up.decoded_payload, heard)
        )
