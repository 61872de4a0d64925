"""OpenMQTTGateway and Theengs Gateway: Bluetooth signal strengths, and decoded sensors."""

import re

from motewatch.errors import Refusal
from motewatch.messages.inputs import Measure
from motewatch_services.sources.bluetooth import Bluetooth
from motewatch_services.sources.fields import Format, Id, Name, decode, numbers
from motewatch_services.sources.memory import Memory
from motewatch_services.sources.source import Rows

# Every passing phone takes a new address each quarter of an hour, and each would be a node.
STRANGERS = 200
STRANGER_SECONDS = 86_400.0

_ADDRESS = re.compile(r"[0-9A-F]{12}")
_UUID = re.compile(r"[0-9a-f]{32}")
# Theengs Decoder's measurements. It also gives settings, ids and copies in other units.
_ATTRIBUTE = re.compile(
    r"(tempc|hum|pres|batt|volt|lux|moi|fer|co2|pm|for|tvoc|voc|noise|weight|power|energy|current)\d*"
)


class _Advertisement(Format):
    id: Id | None = None
    rssi: Measure = None
    name: Name | None = None


class OpenMQTTGateway(Bluetooth):
    default_base = "home"
    patterns = ("+/BTtoMQTT/+",)

    def __init__(self, base: str | None = None) -> None:
        super().__init__(base)
        self._strangers: Memory[float] = Memory(STRANGERS)

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        gateway, _, level = topic.split("/")
        if not payload:
            return {}
        content = decode(payload)
        heard = _Advertisement.model_validate(content)
        # A phone's address rotates, so the gateway can be set to publish under its iBeacon UUID.
        node = level if _UUID.fullmatch(level) else heard.id or level
        if _ADDRESS.fullmatch(digits := node.replace(":", "").upper()):
            node = bytes.fromhex(digits).hex(":").upper()
        measured = {name: value for name, value in content.items() if _ATTRIBUTE.fullmatch(name)}
        attributes = numbers(measured, spelled=True)
        if not (attributes or heard.name):
            self._admit(node, arrival)
        row = {"src": node, "dst": gateway, "time": arrival, "rssi": heard.rssi}
        return self._advertisement(row, heard.name, attributes)

    def _admit(self, address: str, time: float) -> None:
        oldest = self._strangers.next_to_go()
        crowded = oldest is not None and time - oldest < STRANGER_SECONDS
        if crowded and self._strangers.get(address) is None:
            raise Refusal(
                f"at most {STRANGERS} devices a day with neither name nor readings are followed; "
                "give the gateway a white-list"
            )
        self._strangers.put(address, time)
