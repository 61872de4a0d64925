"""What LoRaWAN servers have in common: one frame, and the gateways that heard it."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from motewatch.messages.inputs import Measure
from motewatch_services.sources.fields import Format, numbers
from motewatch_services.sources.memory import Memory
from motewatch_services.sources.source import Rows, Source, reading

# At the slowest data rate, a 1 % duty cycle puts up to five minutes between two tries.
RETRANSMISSION_SECONDS = 300.0


class Location(Format):
    latitude: Measure = None
    longitude: Measure = None


@dataclass(frozen=True, slots=True)
class Reception:
    gateway: str
    rssi: float | None
    snr: float | None
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class Frame:
    device: str
    session: str | None
    seq: int
    time: float
    sf: float | None
    decoded: object
    receptions: list[Reception]


def snr(given: float | None, modulation: Mapping[str, Any]) -> float | None:
    """Only LoRa has an SNR, so under another modulation the 0 for an absent one means none."""
    return given if "lora" in modulation or not modulation else given or None


class LoRaWAN(Source):
    def __init__(self, base: str | None = None) -> None:
        super().__init__(base)
        self._latest: Memory[tuple[int, float]] = Memory()

    def _uplink(self, frame: Frame) -> Rows:
        attributes = numbers(frame.decoded)
        # A device that reboots before every frame repeats its counter too, but not its readings.
        identity = hash((frame.session, frame.seq, *sorted(attributes.items())))
        time = frame.time
        latest = self._latest.get(frame.device)
        if latest and latest[0] == identity and abs(time - latest[1]) <= RETRANSMISSION_SECONDS:
            # At the first try's time it is a duplicate, except to a gateway that missed that try.
            time, attributes = latest[1], {}
        self._latest.put(frame.device, (identity, time))

        weakest_first = sorted(frame.receptions, key=lambda heard: heard.rssi or -inf)
        strongest = {heard.gateway: heard for heard in weakest_first}
        heard = [strongest[name] for name in dict.fromkeys(r.gateway for r in frame.receptions)]
        sent = {
            "src": frame.device,
            "seq": frame.seq,
            "time": time,
            "sf": frame.sf,
            "session": frame.session,
        }
        return {
            "packets": [{**sent, "dst": r.gateway, "rssi": r.rssi, "snr": r.snr} for r in heard],
            "readings": reading(frame.device, time, attributes),
            "anchors": [
                anchor
                for r in heard
                if r.location
                for anchor in self._placed(
                    r.gateway, r.location.latitude, r.location.longitude, time
                )
            ],
        }
