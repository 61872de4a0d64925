"""One client's server-sent events, bounded however slowly it reads."""

import asyncio
import itertools
import json
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import unquote

from motewatch_services.gateway.stored.catalog import KINDS

MOST_BYTES = 2**23
"""Room for an update of every link of a site of 10,000."""
KEEP_ALIVE = 15.0
"""Seconds. Proxies commonly close a reply that has been idle for 30 or 60."""
_EVENTS = {kind.topic for kind in KINDS if kind.nature == "event"}


class Stream:
    """A newer state replaces an unsent one. A client too far behind is told to `resync`."""

    def __init__(self, site: str, kinds: frozenset[str]) -> None:
        self.site, self.kinds = site, kinds
        self._loop, self._news = asyncio.get_running_loop(), asyncio.Event()
        self._lock, self._numbers = threading.Lock(), itertools.count()
        self._waiting: dict[str | int, bytes] = {}
        self._bytes, self._closed = 0, False

    def offer(self, path: str, payload: bytes) -> None:
        """Take a message published on `path` below the site. For the hub's thread."""
        levels = path.split("/")
        depth = 2 if levels[0] == "truth" else 1
        name = "/".join(levels[:depth])
        if not payload:
            gone = {"topic": name, "ids": [unquote(level) for level in levels[depth:]]}
            name, payload = "gone", json.dumps(gone).encode()
        # Anyone may publish here, and a line break would start an event of their making.
        lines = (b"event: " + name.encode(), b"data: " + payload, b"", b"")
        event = b"\n".join(line.translate(None, b"\r\n") for line in lines)
        key = next(self._numbers) if name in _EVENTS else path
        with self._lock:
            self._bytes += len(event) - len(self._waiting.get(key, b""))
            self._waiting[key] = event
            if self._bytes > MOST_BYTES:
                self._waiting, self._bytes = {"": b"event: resync\ndata: {}\n\n"}, 0

    def alert(self) -> None:
        """Send what has been offered. For the hub's thread."""
        if (self._waiting or self._closed) and not self._news.is_set():
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._news.set)

    def close(self) -> None:
        self._closed = True
        self.alert()

    async def chunks(self) -> AsyncIterator[bytes]:
        yield b"retry: 1000\n\n"
        while not self._closed:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), KEEP_ALIVE)
            self._news.clear()
            with self._lock:
                waiting, self._waiting, self._bytes = self._waiting, {}, 0
            yield b"".join(waiting.values()) or b": quiet\n\n"
