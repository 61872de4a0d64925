"""ESPresense: distances from Bluetooth devices to rooms' base stations."""

from hashlib import sha256

from motewatch.messages.inputs import Measure
from motewatch.parsing import load
from motewatch_services.sources.bluetooth.advertisements import Bluetooth
from motewatch_services.sources.fields import Format, is_online
from motewatch_services.sources.source import Rows

_ATTRIBUTES = ("temp", "rh", "batt", "mV")


class _Report(Format):
    distance: Measure = None
    rssi: Measure = None
    name: str | None = None


class ESPresense(Bluetooth):
    default_base = "espresense"
    patterns = ("devices/+/+", "rooms/+/status", "rooms/+/name")

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        match topic.split("/") if payload else None:
            case "devices", device, room:
                return self._report(device, room, payload, arrival)
            case "rooms", room, "status":
                return {"devices": [{"node": room, "time": arrival, "online": is_online(payload)}]}
            case "rooms", room, "name":
                name = payload.decode(errors="replace")
                return {"devices": self._described(room, arrival, name=name)}
        return {}

    def _report(self, device: str, room: str, payload: bytes, time: float) -> Rows:
        if device.startswith("irk:"):
            # A phone with no alias goes by its identity key, with which anyone could follow it.
            device = f"irk-{sha256(device.encode()).hexdigest()[:12]}"
        content = load(payload)
        report = _Report.model_validate(content)
        heard = {
            "src": device.removeprefix("node:"),  # One base station, as another hears it.
            "dst": room,
            "time": time,
            "range": report.distance,
            "rssi": report.rssi,
        }
        return self._advertisement(heard, report.name, {k: content.get(k) for k in _ATTRIBUTES})
