"""What Bluetooth scanners have in common: an advertisement, and a station that heard it."""

from motewatch.messages.values import Measurements
from motewatch_services.sources.source import Row, Rows, Source

SAME_ADVERTISEMENT_SECONDS = 5.0
"""Every station in earshot reports the same advertisement, each at its own pace of about 5 s."""


class Bluetooth(Source):
    def _advertisement(self, heard: Row, name: str | None, sensors: Row) -> Rows:
        """`heard` is a range, perhaps with nothing measured."""
        node, time = heard["src"], heard["time"]
        measured = heard.get("range") is not None or heard["rssi"] is not None
        found = Measurements(sensors)
        fresh = not found.values or self._is_news(
            ("values", node), found.values, time, SAME_ADVERTISEMENT_SECONDS
        )
        return {
            "ranges": [heard] if measured else [],
            "readings": self._readings(node, time, found) if fresh else [],
            "devices": self._described(node, time, name=name),
        }
