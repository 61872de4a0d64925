"""Networks with known places, and a runner for the processor."""

from collections import defaultdict

import numpy as np
import polars as pl

from motewatch.alerts.settings import AlertSettings
from motewatch.messages.columns.rules import check
from motewatch.messages.inputs import INPUTS
from motewatch.positions.processor import PositionProcessor
from motewatch.positions.settings import PositionSettings
from motewatch_services.runtime.store.codec import decode, encode
from motewatch_services.workers.positions import JOB

KINDS = {*JOB.inputs, *JOB.borrowed}
CORNERS = {"a": (0, 0), "b": (20, 0), "c": (20, 20), "d": (0, 20)}


def frame(kind, rows):
    """Checked columns from dicts."""
    rows = [{"row": number, **row} for number, row in enumerate(rows)]
    return check(kind, pl.DataFrame(rows, INPUTS[kind].schema))[0]


def anchors(places=CORNERS):
    rows = [{"node": node, **dict(zip("xyz", at, strict=False))} for node, at in places.items()]
    return frame("anchors", rows)


def ranges(node, place, time=None, to=CORNERS):
    """Exact ranges from one node."""
    lengths = {name: np.linalg.norm(np.subtract(at, place)) for name, at in to.items()}
    rows = [{"src": node, "dst": dst, "time": time, "range": far} for dst, far in lengths.items()]
    return frame("ranges", rows)


class Site:
    """Runs a processor as the worker does, and keeps each node's latest message."""

    def __init__(self, alerts=None, **settings):
        alerts = AlertSettings(**alerts or {})
        self.processor = PositionProcessor(PositionSettings(**settings), alerts)
        self.latest, self.now, self.tasks = {}, 0, 0
        self.told = defaultdict(list)

    def step(self, idle=0.0, **frames):
        """Take the frames, tick, do the tasks that are due, and return the messages."""
        kinds = sorted(frames.keys() & KINDS)
        outputs = [self.processor.process(kind, frames[kind]) for kind in kinds]
        assert not any("rejected" in found for found in outputs)
        outputs.append(self.processor.tick(idle))
        while task := self.processor.task():
            outputs.append(self.processor.finish(task()))
            self.tasks += 1
        self.now += 1
        outputs.append(self.processor.changes(self.now))
        before = len(self.told["positions"])
        for topic, rows in (pair for found in outputs for pair in found.items()):
            self.told[topic] += rows.to_dicts()
        messages = self.told["positions"][before:]
        self.latest |= {message["node"]: message for message in messages}
        return messages

    def restarted(self, **settings):
        """A site that carries on from this one's snapshot, as the store would give it back."""
        site = Site(**settings)
        site.processor.restore(decode(encode(self.processor.snapshot())))
        return site

    def place(self, node):
        return np.array([self.latest[node]["x"], self.latest[node]["y"]], float)
