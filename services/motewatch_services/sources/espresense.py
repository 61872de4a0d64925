"""ESPresense: distances from Bluetooth devices to rooms' base stations."""

from hashlib import sha256

from motewatch.messages.inputs import Measure
from motewatch_services.sources.bluetooth import Bluetooth
from motewatch_services.sources.fields import Format, Name, decode, numbers
from motewatch_services.sources.source import Rows

_ATTRIBUTES = ("temp", "rh", "batt", "mV")


class _Report(Format):
    distance: Measure = None
    rssi: Measure = None
    name: Name | None = None


class ESPresense(Bluetooth):
    default_base = "espresense"
    patterns = ("devices/+/+",)

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        if not payload:
            return {}
        _, device, room = topic.split("/")
        if device.startswith("irk:"):
            # A phone with no alias goes by its identity key, with which anyone could follow it.
            device = f"irk-{sha256(device.encode()).hexdigest()[:12]}"
        content = decode(payload)
        report = _Report.model_validate(content)
        node = device.removeprefix("node:")  # one base station, as another hears it
        heard = {
            "src": node,
            "dst": room,
            "time": arrival,
            "range": report.distance,
            "rssi": report.rssi,
        }
        attributes = numbers({name: content.get(name) for name in _ATTRIBUTES})
        return self._advertisement(heard, report.name, attributes)
