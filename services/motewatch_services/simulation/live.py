"""A scenario played to the broker as a real network would send it, obeying `control`."""

import time
from collections import deque
from collections.abc import Callable

from motewatch.messages.columns import wire
from motewatch.messages.inputs import INPUTS
from motewatch_services.runtime.service import Service, stop_signal
from motewatch_services.settings import Settings
from motewatch_services.simulation import references
from motewatch_services.simulation.controls import Controls
from motewatch_services.simulation.truth import TruthPublisher
from motewatch_services.workers.backlog import Backlog
from motewatch_simulator.frames import Frames, in_order
from motewatch_simulator.simulator import Simulator

TICK = 0.2
"""Seconds of wall time between batches."""
REPEAT_REFERENCES = 15.0
"""Seconds between repeats of the anchors and the survey, for a worker that starts later."""
REPEAT_TRUTH = 2.0
"""Seconds between repeats of the true places, for a browser that opens later."""
ROWS_PER_MESSAGE = 2_000
"""Enough to make the cost of a message small beside that of its rows."""
MOST_UNCONFIRMED = 50
"""With more messages than this on their way, the simulation waits; later it catches up."""


class Player:
    """Publishes motewatch's own inputs, or with `network_format` the network's own messages."""

    def __init__(
        self, simulator: Simulator, settings: Settings, site: str, network_format: bool = False
    ) -> None:
        self._simulator, self._network_format = simulator, network_format
        self._topics = topics = settings.topics
        self._site = site
        filters = {topics.of(site, "control/#"): 1, topics.every("status"): 0}
        filters |= {topics.of(site, f"{kind}/#"): 1 for kind in references.KINDS}
        self._service = Service("simulator", settings, filters)
        self._broker = self._service.broker
        self._controls = Controls(simulator, self._broker, topics.of(site, "rejected"))
        self._truth = TruthPublisher(topics, site)
        self._backlog, self._references = Backlog(), references.References()
        self._unsent: deque[tuple[str | None, str, bytes]] = deque()
        """The kind of input, the topic and the payload of each message that waits its turn."""
        self._references_at = self._truth_at = self._places_at = time.monotonic()

    def play(
        self, past: float, seconds: float, speed: float, progress: Callable[[float], None]
    ) -> None:
        """Send the `past` as fast as the workers take it, and then `seconds` more at `speed`.

        It returns when the broker has them all, or at SIGINT or SIGTERM.
        """
        simulator, broker, end = self._simulator, self._broker, past + seconds
        stop = stop_signal(broker.wake)
        with broker:
            began = next_step = time.monotonic()
            while not stop.is_set() and (
                simulator.elapsed < end or self._unsent or broker.unconfirmed or self._truth.waiting
            ):
                self._listen(max(0, next_step - time.monotonic()))
                if (now := time.monotonic()) >= next_step:
                    hurry = self._step(now, min(past + (now - began) * speed, end))
                    next_step = now if hurry else now + TICK
                    self._service.report(**self._controls.counts)
                    progress(simulator.elapsed)

    def _listen(self, timeout: float) -> None:
        for delivery in self._broker.receive(timeout):
            match self._topics.split(delivery.topic):
                case "status", _:
                    self._backlog.hear(delivery.payload)
                case _, "control":
                    self._controls.obey(delivery)
                case _, kind:
                    self._references.hear(kind, delivery.payload)
        self._broker.acknowledge()

    def _step(self, now: float, due: float) -> bool:
        """Go towards `due` simulated seconds. True if there is more to do at once."""
        simulator, broker = self._simulator, self._broker
        if not (broker.ready and broker.flush(TICK, leave=MOST_UNCONFIRMED)):
            return False
        behind = max(0, due - simulator.elapsed)
        if not self._unsent:
            self._queue(simulator.advance(min(behind, simulator.stride)))
            if now - self._references_at >= REPEAT_REFERENCES:
                self._references_at = now
                self._queue_inputs(self._references.to_repeat(simulator.references()))
        while self._unsent and not self._backlog.full:
            kind, topic, payload = self._unsent.popleft()
            publish = broker.publish_input if kind else broker.publish
            publish(topic, payload)
            self._backlog.sent(kind, payload)
        if behind and now - self._places_at >= REPEAT_TRUTH:
            self._places_at = now
            self._truth.repeat()
        hurry = behind > simulator.stride and not self._unsent
        # While the inputs are catching up, the truth is published only once a tick.
        if not hurry or now - self._truth_at >= TICK:
            self._truth_at = now
            self._truth.publish(broker)
        return hurry or (not behind and self._truth.waiting)

    def _queue(self, frames: Frames) -> None:
        self._truth.add(frames)
        kinds = references.KINDS if self._network_format else INPUTS
        self._queue_inputs({kind: frame for kind, frame in frames.items() if kind in kinds})
        if self._network_format:
            messages = self._simulator.messages(frames).select("topic", "payload").iter_rows()
            self._unsent += ((None, topic, payload.encode()) for topic, payload in messages)

    def _queue_inputs(self, inputs: Frames) -> None:
        for kind, frame in in_order(inputs):
            for payload in wire.payloads(kind, frame, ROWS_PER_MESSAGE):
                self._references.sent(kind, payload)
                self._unsent.append((kind, self._topics.of(self._site, kind), payload))
