"""OpenMQTTGateway and Theengs Gateway: Bluetooth signal strengths, and decoded sensors."""

import re

from motewatch.messages.inputs import Measure
from motewatch.parsing import load
from motewatch_services.settings.adapters import AdapterSettings
from motewatch_services.sources.bluetooth.advertisements import Bluetooth
from motewatch_services.sources.fields import Format, Id
from motewatch_services.sources.source import Memory, Rows

DECODING_SECONDS = 5.0
"""How long Theengs may take to decode another gateway's message and publish it as its own."""

_ADDRESS = re.compile(r"[0-9A-F]{12}")
_UUID = re.compile(r"[0-9a-f]{32}")
# Theengs Decoder's measurements. It also gives settings, ids and copies in other units.
_ATTRIBUTE = re.compile(
    r"(tempc|hum|pres|batt|volt|lux|moi|fer|co2|pm|for|tvoc|voc|noise|weight|power|energy|current)\d*"
)


class _Advertisement(Format):
    id: Id | None = None
    rssi: Measure = None
    name: str | None = None


class OpenMQTTGateway(Bluetooth):
    default_base = "home"
    patterns = ("+/BTtoMQTT/+",)

    def __init__(self, base: str | None = None, settings: AdapterSettings | None = None) -> None:
        super().__init__(base, settings)
        self._undecoded: Memory[float] = Memory()

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        gateway, _, level = topic.split("/")
        if not payload:
            return {}
        content = load(payload)
        heard = _Advertisement.model_validate(content)
        # A phone's address rotates, so the gateway can be set to publish under its iBeacon UUID.
        node = level if _UUID.fullmatch(level) else heard.id or level
        if _ADDRESS.fullmatch(digits := node.replace(":", "").upper()):
            node = bytes.fromhex(digits).hex(":").upper()
        rssi, advertisement = heard.rssi, ((heard.id or node).upper(), heard.rssi)
        if level == "undecoded":
            self._undecoded.put(advertisement, arrival)
        elif arrival - self._undecoded.get(advertisement, -DECODING_SECONDS) < DECODING_SECONDS:
            rssi = None  # This gateway only decoded it. The signal is the other's.
        sensors = {name: value for name, value in content.items() if _ATTRIBUTE.fullmatch(name)}
        row = {"src": node, "dst": gateway, "time": arrival, "rssi": rssi}
        return self._advertisement(row, heard.name, sensors)
