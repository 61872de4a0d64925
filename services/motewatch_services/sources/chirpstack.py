"""ChirpStack v4's MQTT integration. Its JSON leaves zeros out, so an absent counter or SNR is 0."""

from typing import Any

from pydantic import AliasPath, ConfigDict, Field
from pydantic.alias_generators import to_camel

from motewatch.messages import limits
from motewatch.messages.inputs import Measure
from motewatch_services.sources.fields import Counter, Format, Id, Moment, Name, decode
from motewatch_services.sources.lorawan import Frame, Location, LoRaWAN, Reception, snr
from motewatch_services.sources.source import Rows, reading

_PROTOBUF = "if it is protobuf, set json=true under [integration.mqtt] in chirpstack.toml"


class _Camel(Format):
    model_config = ConfigDict(alias_generator=to_camel)


class _Device(_Camel):
    dev_eui: Id
    device_name: Name | None = None


class _Gateway(_Camel):
    gateway_id: Id
    ns_time: Moment = None
    rssi: Measure = None
    snr: Measure = 0.0
    location: Location | None = None


class _Relay(_Camel):
    dev_eui: Id
    rssi: Measure = None
    snr: Measure = 0.0


class _Event(_Camel):
    device_info: _Device
    time: Moment = None


class _Status(_Event):
    battery_level: Measure = 0.0
    battery_level_unavailable: bool = False
    external_power_source: bool = False


class _Up(_Event):
    dev_addr: Id | None = None
    f_cnt: Counter = 0
    object: Any = None
    rx_info: list[_Gateway] = Field([], max_length=limits.PAYLOAD_ROWS, fail_fast=True)
    relay_rx_info: _Relay | None = None
    modulation: dict[str, Any] = Field({}, validation_alias=AliasPath("txInfo", "modulation"))
    sf: Measure = Field(
        None, validation_alias=AliasPath("txInfo", "modulation", "lora", "spreadingFactor")
    )


_EVENTS: dict[str, type[_Event]] = {"up": _Up, "join": _Event, "status": _Status}


class ChirpStack(LoRaWAN):
    default_base = "application"
    patterns = tuple(f"+/device/+/event/{event}" for event in _EVENTS)

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        form = _EVENTS[topic.rpartition("/")[2]]
        event = form.model_validate(decode(payload, hint=_PROTOBUF))
        device, time = event.device_info.dev_eui.lower(), event.time or arrival
        rows: Rows
        match event:
            case _Up():
                # `time` may come from a gateway's GPS, which can be decades off.
                time = min(
                    (heard.ns_time for heard in event.rx_info if heard.ns_time), default=time
                )
                rows = self._uplink(_frame(event, device, time))
            case _Status():
                void = event.battery_level_unavailable or event.external_power_source
                level = None if void else event.battery_level
                rows = {
                    "readings": reading(device, time, {} if level is None else {"battery": level})
                }
            case _:
                rows = {"devices": [{"node": device, "time": time, "joined": True}]}
        rows.setdefault("devices", []).extend(
            self._named(device, event.device_info.device_name, time)
        )
        return rows


def _frame(up: _Up, device: str, time: float) -> Frame:
    if relay := up.relay_rx_info:
        # The gateways heard the relay, at the relay's data rate. Only the relay heard the device.
        heard, sf = [Reception(relay.dev_eui.lower(), relay.rssi, relay.snr)], None
    else:
        heard = [
            Reception(g.gateway_id.lower(), g.rssi, snr(g.snr, up.modulation), g.location)
            for g in up.rx_info
        ]
        sf = up.sf
    return Frame(device, up.dev_addr, up.f_cnt, time, sf, up.object, heard)
