"""What LoRaWAN servers have in common: one frame, and the gateways that heard it.

A month of a town is half a million uplinks, so these adapters decode straight into typed structs,
and look at a device's or a gateway's description only when it changes.
"""

import re
from abc import abstractmethod
from collections.abc import Iterable
from functools import lru_cache
from math import ceil, inf
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.messages.values import Measurements
from motewatch.parsing import check_size, load
from motewatch_services.settings.adapters import AdapterSettings
from motewatch_services.sources.source import Memory, Row, Rows, Source, place

RETRANSMISSION_SECONDS = 300.0
"""At the slowest data rate, a 1 % duty cycle puts up to five minutes between two tries."""
BATTERY = "battery_level"
"""The attribute for the per cent that a device reports to its server."""
CODECS_BATTERY = "codec.battery_level"
"""Stands for a codec's field of the same name, which may be in volts."""
_LONGEST_PLAIN_SYMBOL = 0.016
"""Seconds. With longer symbols, low data rate optimisation puts two bits fewer in each."""

# SenseCAP's codecs number their measurements: 4198 is the latitude, and 4197 the longitude.
_LATITUDE = re.compile(r"(.*[._]|gps|gnss)?(lat|latitude|4198)(_?deg)?", re.IGNORECASE)
_LONGITUDE = re.compile(r"(.*[._]|gps|gnss)?(lon|lng|long|longitude|4197)(_?deg)?", re.IGNORECASE)

Id = Annotated[str, Meta(min_length=1, max_length=limits.ID_CHARACTERS)]
Counter = Annotated[int, Meta(ge=0, lt=2**32)]
SpreadingFactor = Annotated[int, Meta(ge=0, le=12)]
Event = TypeVar("Event")


class Location(Struct, frozen=True, gc=False):
    latitude: float | None = None
    longitude: float | None = None


Reception = tuple[str, float | None, float | None, Location | None]
"""A receiver, its RSSI, its SNR and its place."""


class LoRaWAN(Source):
    def __init__(self, base: str | None = None, settings: AdapterSettings | None = None) -> None:
        super().__init__(base, settings)
        self._last_frames: Memory[tuple[object, float]] = Memory()

    def translate_event(self, payload: bytes, arrival: float) -> Rows:
        self.remarks, self._arrival_is_guessed = [], True
        return {kind: rows for kind, rows in self._read("", payload, arrival).items() if rows}

    @abstractmethod
    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        """`topic` is empty for a saved event."""

    def _uplink(self, frame: Row, receptions: Iterable[Reception], found: Measurements) -> Rows:
        """`frame` has the fields that its packets share, and `found` is its decoded payload."""
        device, values = frame["src"], found.values
        if gps := _gps_names(tuple(values)):
            frame |= place(values.pop(gps[0]), values.pop(gps[1]))
        if BATTERY in values:
            values[CODECS_BATTERY] = values.pop(BATTERY)

        # A device that reboots before every frame repeats its counter too, but not its readings.
        identity = frame["session"], frame["seq"], hash(frozenset(values.items()))
        last = self._last_frames.get(device)
        if last and last[0] == identity and abs(frame["time"] - last[1]) <= RETRANSMISSION_SECONDS:
            # A retransmission gets the time of the first try. So it counts once for each gateway,
            # whichever of the tries that gateway heard.
            frame["time"], readings = last[1], []
        else:
            self._last_frames.put(device, (identity, frame["time"]))
            readings = self._readings(device, frame["time"], found)

        packets: dict[str, Row] = {}
        anchors = []
        for receiver, rssi, snr, location in receptions:
            other_antenna = packets.get(receiver)
            if other_antenna is None or (rssi or -inf) > (other_antenna["rssi"] or -inf):
                packets[receiver] = {**frame, "dst": receiver, "rssi": rssi, "snr": snr}
            if self._is_news(("receiver", receiver), location, frame["time"]) and location:
                anchors += self._catalogued(receiver, location, frame["time"])
        if not packets:
            self.remarks.append(f"{device}: the uplink lists no gateway, so it gives no link")
        return {"packets": list(packets.values()), "readings": readings, "anchors": anchors}

    def _catalogued(self, gateway: str, location: Location, time: float) -> list[Row]:
        """Its row of `anchors`. Exactly 0°, 0° is how a server says that no place was given."""
        north, east = location.latitude or 0.0, location.longitude or 0.0
        if not (where := place(north, east)) and (north or east):
            self.remarks.append(
                f"{gateway}: {north:.4f}°, {east:.4f}° is no real place, so it is not an anchor; "
                "set the gateway's location in the network server"
            )
        return self._anchored(gateway, where, time)

    def _has_received(self, gateway: str) -> bool:
        return ("receiver", gateway) in self._facts


def decode(decoder: msgspec.json.Decoder[Event], payload: bytes, hint: str = "") -> Event:
    check_size(payload)
    try:
        return decoder.decode(payload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        # A codec's NaN is not strict JSON, and must not cost the frame.
        content: Any = load(bytes(payload), hint=hint)
    try:
        event: Event = msgspec.convert(content, decoder.type, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(f"{str(error).replace('`', '').replace('$.', ''):.200}") from None
    return event


@lru_cache(4096)
def airtime(payload_bytes: int, sf: int, bandwidth: int) -> float | None:
    """Seconds on the air for an uplink with no MAC commands, by Semtech's formula (AN1200.13).

    >>> airtime(6, 9, 125_000)
    0.185344
    """
    if sf < 7 or bandwidth <= 0:
        return None
    frame_bytes = 12 + (1 + payload_bytes if payload_bytes else 0)  # Header, MIC and port.
    symbol = 2**sf / bandwidth
    low_data_rate = symbol > _LONGEST_PLAIN_SYMBOL
    blocks = ceil((8 * frame_bytes - 4 * sf + 44) / (4 * (sf - 2 * low_data_rate)))
    preamble, header, symbols_per_block = 12.25, 8, 5
    return float(round((preamble + header + blocks * symbols_per_block) * symbol, 6))


@lru_cache(256)
def _gps_names(names: tuple[str, ...]) -> tuple[str, str] | None:
    """Which of a codec's attributes are the latitude and the longitude."""
    latitude = next(filter(_LATITUDE.fullmatch, names), None)
    longitude = next(filter(_LONGITUDE.fullmatch, names), None)
    return (latitude, longitude) if latitude and longitude else None
