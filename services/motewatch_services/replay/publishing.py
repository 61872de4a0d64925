"""Publishing a file's rows: at their own pace, or as fast as the workers can take them."""

import time
from collections import Counter
from collections.abc import Iterator
from math import inf
from queue import Empty, Queue
from threading import Thread

import numpy as np
import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.columns import wire
from motewatch.messages.inputs import INPUTS
from motewatch.messages.topics import Topics
from motewatch_services.files.chronology import Part
from motewatch_services.files.contents import Files
from motewatch_services.files.reader import Reader
from motewatch_services.replay.timeline import Timeline
from motewatch_services.runtime.mqtt import SEND_WINDOW, Connection
from motewatch_services.workers.backlog import Backlog

# Enough that the cost per message vanishes, and far below the limits on a payload.
ROWS_PER_MESSAGE = 500
BROKER_TIMEOUT = 120.0
"""Seconds to wait for a broker that has gone."""
STEP = 0.05
"""Seconds. Rows that are due this close together go as one message."""
IDLE = 1.0
"""The most seconds to listen at a time, while waiting for rows or for a worker."""


class Replay:
    """`broker` is subscribed to the services' status, by which we keep from outrunning them."""

    def __init__(self, broker: Connection, topics: Topics, speed: float | None) -> None:
        self._broker, self._topics, self._speed = broker, topics, speed
        self._backlog = Backlog()
        self._start: float | None = None
        self._timeline = Timeline()

    def publish(self, files: Files, reader: Reader, default_site: str) -> Counter[str]:
        """Returns the count of rows by topic, once the broker has them all."""
        sent: Counter[str] = Counter()
        for own_site, kind, frame in self._read_ahead(
            files.parts(reader, STEP * (self._speed or inf))
        ):
            topic = self._topics.of(files.site or own_site or default_site, kind)
            sent[topic] += frame["row"].n_unique() if INPUTS[kind].long else frame.height
            for rows in self._paced(frame):
                for payload in wire.payloads(kind, rows, ROWS_PER_MESSAGE):
                    self._wait_for_workers()
                    self._broker.publish_input(topic, payload)
                    self._backlog.sent(kind, payload)
                    self._confirm(SEND_WINDOW // 2)
        self._confirm(0)
        return sent

    def _read_ahead(self, parts: Iterator[Part]) -> Iterator[Part]:
        """Read in a thread, so that the connection stays alive while a pipe is quiet."""
        queue: Queue[Part | Exception | None] = Queue(1)

        def read() -> None:
            ending = None
            try:
                for part in parts:
                    queue.put(part)
                    self._broker.wake()
            except Exception as error:
                ending = error
            queue.put(ending)
            self._broker.wake()

        Thread(target=read, daemon=True).start()
        while True:
            try:
                item = queue.get_nowait()
            except Empty:
                self._listen(IDLE)
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                self._confirm(0)
                raise item
            yield item

    def _paced(self, frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
        if self._speed is None or "time" not in frame or frame.is_empty():
            yield frame
            return
        due = self._timeline.due(frame["time"].to_numpy()) / self._speed
        self._start = self._start or time.monotonic()
        done = 0
        while done < frame.height:
            now = time.monotonic() - self._start
            if (ready := int(np.searchsorted(due, now, "right"))) > done:
                yield frame[done:ready]
                done = ready
            else:
                self._listen(max(due[done] - now, STEP))

    def _wait_for_workers(self) -> None:
        self._listen(0)
        while self._backlog.full:
            self._listen(IDLE)

    def _listen(self, timeout: float) -> None:
        for delivery in self._broker.receive(timeout):
            self._backlog.hear(delivery.payload)

    def _confirm(self, leave: int) -> None:
        """Wait until the broker has confirmed all but `leave` of our messages."""
        if not self._broker.flush(BROKER_TIMEOUT, leave):
            raise Refusal(self._broker.trouble or "the broker does not confirm what it is sent")
