"""One AMQP connection, for as long as it lasts. pika's own thread keeps up its heartbeat."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pika
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError, ChannelClosedByBroker

from motewatch.errors import Refusal
from motewatch_services.runtime.cluster.layout import Kind
from motewatch_services.runtime.mqtt.client import tls_context
from motewatch_services.settings.rabbit import Rabbit

logging.getLogger("pika").setLevel(logging.CRITICAL)  # it logs a traceback for each failed attempt

TIMEOUT_SECONDS = 20.0
PREFETCH = 32
"""Bundles per queue that a worker holds before it has journalled them."""
NO_DELIVERY_LIMIT = 2**30
NOT_FOUND, NOT_AS_DECLARED = 404, 406


class AmqpFailure(Refusal):
    """The connection is of no more use. Another may do better."""


class AmqpMessage(NamedTuple):
    tag: int
    kind: str | None
    body: bytes


class Depth(NamedTuple):
    waiting: int
    consumers: int


class Amqp:
    """Any method may raise `AmqpFailure`. What was not acknowledged then goes to another."""

    def __init__(self, rabbit: Rabbit, name: str) -> None:
        self._rabbit, self._trouble = rabbit, ""
        self._published, self._unconfirmed = 0, set[int]()
        self._confirmation = threading.Condition()
        with self._guard():
            self._connection = pika.Connection(_parameters(rabbit, name))
        try:
            with self._guard():
                self._channel, self._passive = (
                    self._connection.channel(),
                    self._connection.channel(),
                )
                self._channel.confirm_delivery(self._on_confirm)
                self._channel.basic_qos(prefetch_count=PREFETCH)
                self._channel.add_on_cancel_callback(self._on_cancel)
        except AmqpFailure:
            self.close()
            raise

    def declare(self, queue: str, queues: int) -> None:
        """A quorum queue with a single active consumer, in a cluster of `queues` to a job."""
        # By default a message is dropped at its 20th redelivery. RabbitMQ checks this limit at
        # every declaration, so it also carries the number of queues, on which all must agree.
        arguments = {"x-queue-type": "quorum", "x-single-active-consumer": True}
        arguments["x-delivery-limit"] = NO_DELIVERY_LIMIT + queues
        with self._guard():
            try:
                self._channel.queue_declare(
                    queue, durable=True, arguments=arguments, timeout=TIMEOUT_SECONDS
                )
            except ChannelClosedByBroker as error:
                if error.reply_code != NOT_AS_DECLARED:
                    raise
                raise Refusal(
                    f"the queue {queue} was made with other settings: "
                    f"cluster.queues is {queues} here, and must be the same everywhere"
                ) from None

    def depth(self, queue: str) -> Depth | None:
        """None if there is no such queue."""
        with self._guard():
            if not self._passive.is_open:
                self._passive = self._connection.channel()
            try:
                found = self._passive.queue_declare(
                    queue, passive=True, timeout=TIMEOUT_SECONDS
                ).method
            except ChannelClosedByBroker as error:
                if error.reply_code != NOT_FOUND:
                    raise
                return None
        return Depth(found.message_count or 0, found.consumer_count or 0)

    def consume(self, queue: str, take: Callable[[AmqpMessage], None], priority: int = 0) -> None:
        """`take` is called in another thread."""

        def on_message(_: Any, method: Any, properties: Any, body: bytes) -> None:
            take(AmqpMessage(method.delivery_tag, properties.type, body))

        with self._guard():
            arguments = {"x-priority": priority}
            self._channel.basic_consume(
                queue, on_message, arguments=arguments, timeout=TIMEOUT_SECONDS
            )

    def acknowledge(self, message: AmqpMessage) -> None:
        with self._guard():
            self._channel.basic_ack(message.tag)

    def publish(self, queue: str, kind: Kind, body: bytes = b"") -> None:
        """It is dropped if there is no such queue: nothing piles up for a job that nobody runs."""
        with self._confirmation:
            self._published += 1
            self._unconfirmed.add(self._published)
        properties = pika.BasicProperties(type=kind.value, delivery_mode=2)
        with self._guard():
            self._channel.basic_publish("", queue, body, properties)

    @property
    def confirmed(self) -> bool:
        """Whether all that was published is on RabbitMQ's disks."""
        return not self._unconfirmed

    def confirm(self) -> None:
        """Wait until it is."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with self._confirmation:
            while not self._confirmation.wait_for(lambda: self.confirmed, 0.1):
                if time.monotonic() > deadline:
                    self._trouble = "it does not confirm what it is sent"
                self.check()

    def check(self) -> None:
        if self._trouble or not (self._connection.is_open and self._channel.is_open):
            raise self._failure(self._trouble or "the connection was lost")

    def check_still_ours(self) -> None:
        """Raise if RabbitMQ has by now given our unacknowledged messages to another."""
        with self._guard():
            self._channel.basic_qos(prefetch_count=PREFETCH, timeout=TIMEOUT_SECONDS)
        self.check()

    def close(self) -> None:
        self._connection.abort(2.0)

    def _on_confirm(self, frame: Any) -> None:
        method, tag = frame.method, frame.method.delivery_tag
        if not isinstance(method, pika.spec.Basic.Ack):
            self._trouble = "it refused a message"
            return
        with self._confirmation:
            covered = {t for t in self._unconfirmed if t <= tag} if method.multiple else {tag}
            self._unconfirmed -= covered
            self._confirmation.notify()

    def _on_cancel(self, *_: Any) -> None:
        self._trouble = "a queue was deleted"

    def _failure(self, cause: str) -> AmqpFailure:
        return AmqpFailure(f"cannot use RabbitMQ at {self._rabbit}: {cause}")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (AMQPError, AMQPConnectorException, OSError) as error:
            raise self._failure(_cause(error)) from None


def _cause(error: BaseException) -> str:
    """pika wraps a socket's error several times over."""
    inner = [*error.args, getattr(error, "exception", None), *getattr(error, "exceptions", ())]
    for wrapped in reversed(inner):
        if isinstance(wrapped, BaseException):
            return _cause(wrapped)
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _parameters(rabbit: Rabbit, name: str) -> pika.ConnectionParameters:
    address = rabbit.amqp
    return pika.ConnectionParameters(
        address.host,
        address.port,
        rabbit.virtual_host,
        pika.PlainCredentials(address.user or "", address.password or ""),
        heartbeat=rabbit.heartbeat,
        ssl_options=pika.SSLOptions(tls_context(address), address.host) if address.tls else None,
        blocked_connection_timeout=TIMEOUT_SECONDS,
        client_properties={"connection_name": name},
    )
