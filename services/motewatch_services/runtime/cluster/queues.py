"""A worker's hold on every queue of its job, for as long as its AMQP connections last."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial

from motewatch_services.runtime.cluster.amqp import PREFETCH, Amqp, AmqpMessage, Depth
from motewatch_services.runtime.cluster.layout import Kind, Layout, priority, unbundle
from motewatch_services.runtime.mqtt import gap
from motewatch_services.runtime.transport import Parcel
from motewatch_services.settings.rabbit import Rabbit

PARCEL_BYTES = 2**22


class Queues:
    """RabbitMQ gives each queue to one worker only. Any method may raise `AmqpFailure`."""

    def __init__(
        self, rabbit: Rabbit, layout: Layout, job: str, worker: str, wake: Callable[[], None]
    ) -> None:
        self._layout, self._wake = layout, wake
        self._names = [layout.queue(job, number) for number in range(layout.queues)]
        self._received = [deque[AmqpMessage]() for _ in self._names]
        self.drained = True
        with ExitStack() as stack:
            # Short of disk or memory, RabbitMQ stops reading from whoever publishes. So probes
            # have a connection of their own, and acknowledgements can still make room.
            self._prober = stack.enter_context(closing(Amqp(rabbit, f"{worker} probes")))
            self._amqp = stack.enter_context(closing(Amqp(rabbit, f"{worker} {job}")))
            for name in layout.election, *self._names:
                self._amqp.declare(name, layout.queues)
            for name, messages in zip(self._names, self._received, strict=True):
                self._amqp.consume(name, partial(self._keep, messages), priority(worker, name))
            self.close = stack.pop_all().close
        self.check_still_ours = self._amqp.check_still_ours

    @property
    def waiting(self) -> bool:
        return any(self._received)

    def parcels(self) -> list[Parcel]:
        """The oldest messages of each queue that have not been acknowledged."""
        self._amqp.check()
        self.drained = True
        return [self._parcel(queue) for queue, messages in enumerate(self._received) if messages]

    def probe(self, kinds: Iterable[tuple[int, Kind]]) -> bool:
        """False, and nothing is sent, while the previous probes are held up."""
        self._prober.check()
        if free := self._prober.confirmed:
            for queue, kind in kinds:
                self._prober.publish(self._names[queue], kind)
        return free

    def inbox(self) -> Depth:
        """What waits for the router, and whether one is reading."""
        return self._amqp.depth(self._layout.inbox) or Depth(0, 0)

    def _keep(self, messages: deque[AmqpMessage], message: AmqpMessage) -> None:
        messages.append(message)
        self._wake()

    def _parcel(self, queue: int) -> Parcel:
        messages, taken, size = self._received[queue], 0, 0

        def acknowledge() -> None:
            for _ in range(taken):
                self._amqp.acknowledge(messages.popleft())

        arrivals: list[float] = []
        parcel, held = Parcel(queue, [], acknowledge, arrivals), list(messages.copy())
        for message in held:
            if size > PARCEL_BYTES:
                break
            if message.kind == Kind.BUNDLE:
                deliveries, times = unbundle(message.body)
                parcel.deliveries += deliveries
                arrivals += times
            elif message.kind == Kind.AWAY:
                parcel.deliveries.append(gap("no router was connected to the broker", exact=False))
                arrivals.append(time.time())
            parcel.republish |= message.kind == Kind.REPUBLISH
            taken, size = taken + 1, size + len(message.body)
        self.drained &= taken == len(held) < PREFETCH // 2
        return parcel
