"""Processors' slow work, run beside the stream."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue

from motewatch.stream.processor import Processor, State

log = logging.getLogger(__name__)

AT_ONCE = 2
"""So that one site's long training does not hold up every other site's solve."""
RETRY_SECONDS = 60.0


class Tasks:
    """At most one task per site. Threads are daemons, since a stop need not wait for a result."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._running: set[Processor] = set()
        self._to_consider: dict[str, None] = {}
        self._retry_at: dict[str, float] = {}
        self._done: SimpleQueue[tuple[str, Processor, State | None]] = SimpleQueue()

    def consider(self, site: str) -> None:
        self._to_consider[site] = None

    def start(self, processors: dict[str, Processor]) -> None:
        """Start the tasks that are due, first at the sites that have waited longest."""
        for site in list(self._to_consider):
            if len(self._running) >= AT_ONCE:
                return
            processor = processors.get(site)
            if processor in self._running:
                continue
            del self._to_consider[site]
            if processor is not None and time.monotonic() >= self._retry_at.get(site, 0):
                try:
                    task = processor.task()
                except Exception:
                    self._fail(site)
                    continue
                if task:
                    self._running.add(processor)
                    work = site, processor, task
                    threading.Thread(target=self._run, args=work, daemon=True).start()

    def results(self, processors: dict[str, Processor]) -> Iterator[tuple[str, State]]:
        while not self._done.empty():
            site, processor, result = self._done.get()
            self._running.discard(processor)
            if result is not None and processors.get(site) is processor:
                yield site, result

    def _run(self, site: str, processor: Processor, task: Callable[[], State]) -> None:
        result = None
        try:
            result = task()
        except Exception:
            self._fail(site)
        self._done.put((site, processor, result))
        self._wake()

    def _fail(self, site: str) -> None:
        log.exception("a task of site %r failed", site)
        self._retry_at[site] = time.monotonic() + RETRY_SECONDS
