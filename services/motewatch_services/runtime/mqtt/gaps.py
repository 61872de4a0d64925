"""Noticing where a broker may have dropped messages, which MQTT itself never says.

Mosquitto gives a message its packet id before it finds that the queue is full. So ids that skip,
as in 7, 8, 1200, show exactly where messages were dropped. Our fallback broker does the same.
"""

from motewatch_services.runtime.mqtt.delivery import Delivery, gap

CONSECUTIVE_IDS = 20
"""So many ids in a row show that a broker counts upwards. Others reuse any id that is free."""
SMALLEST_QUEUE = 1000
"""Brokers keep this many messages by default, so a shorter backlog has not overflowed."""


def next_packet_id(packet_id: int) -> int:
    return packet_id % 65_535 + 1


class GapDetector:
    def __init__(self, supervised: bool) -> None:
        """A `supervised` broker keeps all our input while we are away, and marks its restarts."""
        self._supervised = self._counts_up = supervised
        self._last_id = self._consecutive = self._unnumbered_backlog = 0

    def at_login(self, resumed: bool) -> Delivery | None:
        self._last_id = 0
        if not resumed:
            return gap("the broker had kept nothing for us", exact=True)
        return None if self._supervised else gap("we were not connected to the broker", exact=False)

    def before(self, packet_id: int) -> Delivery | None:
        """The notice to put before a message. One at QoS 0 has the id 0."""
        if packet_id and self._skips(packet_id):
            return gap("the broker's queue overflowed", exact=True)
        if not (packet_id and self._counts_up) and not self._supervised:
            self._unnumbered_backlog += 1
            if self._unnumbered_backlog == SMALLEST_QUEUE:
                return gap("the broker's queue may have overflowed", exact=False)
        return None

    def drained(self) -> None:
        self._unnumbered_backlog = 0

    def _skips(self, packet_id: int) -> bool:
        last_id, self._last_id = self._last_id, packet_id
        if not last_id or packet_id == next_packet_id(last_id):
            self._consecutive += 1
            self._counts_up |= self._consecutive >= CONSECUTIVE_IDS
            return False
        self._consecutive = 0
        if packet_id == 1 and not self._supervised:  # it has gone back to its lowest free id
            self._counts_up = False
        return self._counts_up
