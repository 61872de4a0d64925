"""A scenario played to the broker as a real network would send it, obeying `control`."""

import time
from collections.abc import Callable

from motewatch.messages import wire
from motewatch.messages.inputs import INPUTS
from motewatch_services.runtime.service import Service, stop_signal
from motewatch_services.settings import Settings
from motewatch_services.simulation.controls import Controls
from motewatch_services.simulation.truth import TruthBoard
from motewatch_simulator.frames import Frames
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
    """`speed` is simulated seconds per second; at infinity, as many as the broker takes."""

    def __init__(self, simulator: Simulator, settings: Settings, site: str, speed: float) -> None:
        self._simulator, self._speed = simulator, speed
        self._topics, self._site = settings.topics, site
        self._service = Service("simulator", settings, {self._topics.of(site, "control/#"): 1})
        self._broker = self._service.broker
        self._controls = Controls(simulator, self._broker, self._topics.of(site, "rejected"))
        self._truth = TruthBoard(self._topics, site)
        self._repeated = self._told = self._retold = 0.0

    def play(self, seconds: float, progress: Callable[[float], None]) -> None:
        """Until the broker has all of `seconds`, or until SIGINT or SIGTERM."""
        simulator, broker = self._simulator, self._broker
        stop = stop_signal(broker.wake)
        with broker:
            began = self._repeated = self._told = self._retold = tick = time.monotonic()
            while not stop.is_set() and (
                simulator.elapsed < seconds or broker.unconfirmed or self._truth.waiting
            ):
                self._controls.obey(broker.receive(max(0, tick - time.monotonic())))
                broker.acknowledge()
                if (now := time.monotonic()) >= tick:
                    hurry = self._step(now, min((now - began) * self._speed, seconds))
                    tick = now if hurry else now + TICK
                    self._service.report(**self._controls.counts)
                    progress(simulator.elapsed)

    def _step(self, now: float, due: float) -> bool:
        """Go towards `due` simulated seconds. True if there is more to do at once."""
        simulator, broker = self._simulator, self._broker
        if not (broker.ready and broker.flush(TICK, leave=MOST_UNCONFIRMED)):
            return False
        behind = max(0, due - simulator.elapsed)
        self._send(simulator.advance(min(behind, simulator.stride)))
        if now - self._repeated >= REPEAT_REFERENCES:
            self._repeated = now
            self._send(simulator.references())
        if behind and now - self._retold >= REPEAT_TRUTH:
            self._retold = now
            self._truth.repeat()
        hurry = behind > simulator.stride
        # Hurrying is for the inputs: the truth keeps its pace until there is nothing else to send.
        if not hurry or now - self._told >= TICK:
            self._told = now
            self._truth.publish(broker)
        return hurry or (not behind and self._truth.waiting)

    def _send(self, frames: Frames) -> None:
        self._truth.note(frames)
        for kind, frame in frames.items():
            if kind in INPUTS:
                for payload in wire.payloads(kind, frame, ROWS_PER_MESSAGE):
                    self._broker.publish(self._topics.of(self._site, kind), payload)
