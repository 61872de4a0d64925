"""The adapters, by the name that `--source` takes."""

from typing import cast, get_args

from motewatch.errors import Refusal
from motewatch_services.settings.adapters import AdapterSettings, Kind
from motewatch_services.sources.bluetooth.espresense import ESPresense
from motewatch_services.sources.bluetooth.openmqttgateway import OpenMQTTGateway
from motewatch_services.sources.chirpstack import ChirpStack
from motewatch_services.sources.mapped import Mapped
from motewatch_services.sources.meshtastic.adapter import Meshtastic
from motewatch_services.sources.source import Source
from motewatch_services.sources.tts import ThingsStack
from motewatch_services.sources.zigbee2mqtt import Zigbee2MQTT

_NETWORKS: dict[str, type[Source]] = {
    "chirpstack": ChirpStack,
    "tts": ThingsStack,
    "zigbee2mqtt": Zigbee2MQTT,
    "espresense": ESPresense,
    "meshtastic": Meshtastic,
    "openmqttgateway": OpenMQTTGateway,
}


def create(kind: str, settings: AdapterSettings) -> Source:
    """A new adapter, which has seen nothing yet."""
    if kind in _NETWORKS:
        return _NETWORKS[kind](settings.base.get(cast(Kind, kind)), settings)
    if kind != "json":
        raise Refusal(f"unknown source {kind!r}: use {', '.join(get_args(Kind))}")
    if settings.mapping is None:
        raise Refusal("the source json needs an [adapters.json] table in the settings (--config)")
    return Mapped(settings.mapping)


def every(settings: AdapterSettings) -> dict[str, Source]:
    """One of each adapter that can be used, for traffic of unknown origin."""
    kinds = ["json"] * (settings.mapping is not None) + list(_NETWORKS)
    return {kind: create(kind, settings) for kind in kinds}
