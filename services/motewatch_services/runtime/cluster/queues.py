"""A worker's hold on every queue of its job, for as long as its AMQP connections last."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial

from motewatch_services.runtime.cluster.amqp import PREFETCH, Amqp, Depth, Note
from motewatch_services.runtime.cluster.layout import Kind, Layout, priority, unbundle
from motewatch_services.runtime.mqtt import gap
from motewatch_services.runtime.transport import Parcel
from motewatch_services.settings.rabbit import Rabbit

PARCEL_BYTES = 2**22


class Queues:
    """RabbitMQ sends each queue's notes to one worker only. Any method may raise `Broken`."""

    def __init__(
        self, rabbit: Rabbit, layout: Layout, job: str, worker: str, wake: Callable[[], None]
    ) -> None:
        self._layout, self._wake = layout, wake
        self._names = [layout.queue(job, number) for number in range(layout.queues)]
        self._notes = [deque[Note]() for _ in self._names]
        self.drained = True
        with ExitStack() as stack:
            # Short of disk or memory, RabbitMQ stops reading from whoever publishes. So nudges
            # have a connection of their own, and acknowledgements can still make room.
            self._nudger = stack.enter_context(closing(Amqp(rabbit, f"{worker} nudges")))
            self._amqp = stack.enter_context(closing(Amqp(rabbit, f"{worker} {job}")))
            for name in layout.baton, *self._names:
                self._amqp.declare(name, layout.queues)
            for name, notes in zip(self._names, self._notes, strict=True):
                self._amqp.consume(name, partial(self._keep, notes), priority(worker, name))
            self.close = stack.pop_all().close
        self.vouch = self._amqp.vouch

    @property
    def waiting(self) -> bool:
        return any(self._notes)

    def parcels(self) -> list[Parcel]:
        """The oldest notes of each queue that have not been acknowledged."""
        self._amqp.check()
        self.drained = True
        return [self._parcel(queue) for queue, notes in enumerate(self._notes) if notes]

    def nudge(self, kinds: Iterable[tuple[int, Kind]]) -> bool:
        """False, and nothing is sent, while the previous nudges are held up."""
        self._nudger.check()
        if free := self._nudger.confirmed:
            for queue, kind in kinds:
                self._nudger.publish(self._names[queue], kind)
        return free

    def inbox(self) -> Depth:
        """What waits for the router, and whether one is reading."""
        return self._amqp.depth(self._layout.inbox) or Depth(0, 0)

    def _keep(self, notes: deque[Note], note: Note) -> None:
        notes.append(note)
        self._wake()

    def _parcel(self, queue: int) -> Parcel:
        notes, taken, size = self._notes[queue], 0, 0

        def acknowledge() -> None:
            for _ in range(taken):
                self._amqp.acknowledge(notes.popleft())

        arrivals: list[float] = []
        parcel, held = Parcel(queue, [], acknowledge, arrivals), list(notes.copy())
        for note in held:
            if size > PARCEL_BYTES:
                break
            if note.kind == Kind.BUNDLE:
                deliveries, times = unbundle(note.body)
                parcel.deliveries += deliveries
                arrivals += times
            elif note.kind == Kind.AWAY:
                parcel.deliveries.append(gap("no router was connected to the broker", exact=False))
                arrivals.append(time.time())
            parcel.republish |= note.kind == Kind.REPUBLISH
            taken, size = taken + 1, size + len(note.body)
        self.drained &= taken == len(held) < PREFETCH // 2
        return parcel
