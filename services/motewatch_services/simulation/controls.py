"""Messages on `control`: each is obeyed, or refused on `rejected` with the reason."""

import logging
import time

from motewatch import parsing
from motewatch.errors import Refusal
from motewatch.messages.rejections import Rejections
from motewatch_services.runtime.mqtt import Connection, Delivery
from motewatch_simulator.simulator import Simulator

log = logging.getLogger(__name__)

MOST_AT_ONCE = 1_000


class Controls:
    def __init__(self, simulator: Simulator, broker: Connection, rejected_topic: str) -> None:
        self._simulator, self._broker, self._topic = simulator, broker, rejected_topic
        self.counts = {"messages": 0, "rows": 0, "rejected": 0}
        self._rejections = Rejections()

    def obey(self, delivery: Delivery) -> None:
        if not delivery.payload:  # It only clears a retained message.
            return
        self.counts["messages"] += 1
        try:
            rows = _rows(delivery)
        except Refusal as refusal:
            self._refuse(delivery, str(refusal))
            return
        for number, row in enumerate(rows, 1):
            try:
                self._simulator.control(row)
                self.counts["rows"] += 1
            except Refusal as refusal:
                self._refuse(delivery, f"row {number}: " * (len(rows) > 1) + str(refusal))

    def _refuse(self, delivery: Delivery, reason: str) -> None:
        rejected = self._rejections.add(time.time(), delivery.topic, reason, delivery.payload)
        self.counts["rejected"] = self._rejections.count
        if rejected:
            log.warning("refused a control: %.200r", reason)
            self._broker.publish(self._topic, rejected.model_dump_json(by_alias=True).encode())


def _rows(delivery: Delivery) -> list[object]:
    if delivery.retained:
        raise Refusal("a retained control would apply again at every connect: send it unretained")
    rows = parsing.split(delivery.payload)
    if len(rows) > MOST_AT_ONCE:
        raise Refusal(f"a message holds at most {MOST_AT_ONCE:,} controls")
    return rows
