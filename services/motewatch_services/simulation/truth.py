"""The simulator's truth as retained messages, at a rate that leaves the broker to the inputs."""

from itertools import islice

import polars as pl

from motewatch.messages.topics import Topics
from motewatch_services.runtime.mqtt import Connection
from motewatch_simulator.frames import Frames
from motewatch_simulator.messages import TRUTHS, TrueNode, TrueWorld

MOST_AT_ONCE = 50
"""Of each kind. The rest wait, and a topic's newer message replaces the one that is waiting."""


class TruthPublisher:
    def __init__(self, topics: Topics, site: str) -> None:
        self._topics, self._site = topics, site
        self._latest: dict[str, dict[tuple[str, ...], bytes]] = {t.topic: {} for t in TRUTHS}
        self._due: dict[str, dict[tuple[str, ...], None]] = {t.topic: {} for t in TRUTHS}
        self._new: list[Frames] = []
        self._connection = 0

    def add(self, frames: Frames) -> None:
        self._new.append({kind: frames[kind] for kind in frames.keys() & self._latest.keys()})

    def repeat(self) -> None:
        """Publish the site and its nodes again, since they may not change for hours.

        The gateway subscribes once for all browsers, so only the first gets what is retained.
        """
        for kind in (TrueWorld.topic, TrueNode.topic):
            self._due[kind] |= dict.fromkeys(self._latest[kind])

    @property
    def waiting(self) -> bool:
        return any(self._new) or any(self._due.values())

    def publish(self, broker: Connection) -> None:
        self._encode()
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

    def _encode(self) -> None:
        """Of the new rows, only each topic's last becomes a message."""
        new, self._new = self._new, []
        for truth in TRUTHS:
            if frames := [each[truth.topic] for each in new if truth.topic in each]:
                rows = pl.concat(frames)
                rows = (
                    rows.unique(truth.keys, keep="last", maintain_order=True)
                    if truth.keys
                    else rows.tail(1)
                )
                payloads = rows.to_struct().struct.json_encode().cast(pl.Binary).to_list()
                ids = rows.select(truth.keys).rows() if truth.keys else [()]
                self._latest[truth.topic].update(zip(ids, payloads, strict=True))
                self._due[truth.topic].update(dict.fromkeys(ids))
