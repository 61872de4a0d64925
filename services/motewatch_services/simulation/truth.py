"""The simulator's truth as retained messages, at a rate that leaves the broker to the inputs."""

from itertools import islice

import polars as pl

from motewatch.topics import Topics
from motewatch_services.runtime.mqtt import Connection
from motewatch_simulator.frames import Frames
from motewatch_simulator.messages import TRUTHS, TrueNode, TrueWorld

MOST_AT_ONCE = 50
"""Of each kind. The rest wait their turn, and only a topic's latest message waits."""


class TruthBoard:
    def __init__(self, topics: Topics, site: str) -> None:
        self._topics, self._site = topics, site
        self._latest: dict[str, dict[tuple[str, ...], bytes]] = {t.topic: {} for t in TRUTHS}
        self._due: dict[str, dict[tuple[str, ...], None]] = {t.topic: {} for t in TRUTHS}
        self._connection = 0

    def note(self, frames: Frames) -> None:
        for truth in TRUTHS:
            if (frame := frames.get(truth.topic)) is not None:
                last = (
                    frame.unique(truth.keys, keep="last", maintain_order=True)
                    if truth.keys
                    else frame.tail(1)
                )
                rows = last.select(*truth.keys, pl.struct(pl.all()).struct.json_encode().alias(""))
                latest = {row[:-1]: row[-1].encode() for row in rows.iter_rows()}
                self._latest[truth.topic] |= latest
                self._due[truth.topic] |= dict.fromkeys(latest)

    def repeat(self) -> None:
        """Tell the site and its nodes again, since they may not change for hours.

        The gateway subscribes once for all browsers, so only the first gets what is retained.
        """
        for kind in (TrueWorld.topic, TrueNode.topic):
            self._due[kind] |= dict.fromkeys(self._latest[kind])

    @property
    def waiting(self) -> bool:
        return any(self._due.values())

    def publish(self, broker: Connection) -> None:
        if not broker.ready or broker.congested:
            return
        if broker.connections != self._connection:
            # A broker that restarted may have lost what it retained.
            self._connection = broker.connections
            self._due = {kind: dict.fromkeys(latest) for kind, latest in self._latest.items()}
        for kind, due in self._due.items():
            for ids in list(islice(due, MOST_AT_ONCE)):
                del due[ids]
                topic = self._topics.of(self._site, kind, *ids)
                broker.publish(topic, self._latest[kind][ids], qos=0, retain=True)
