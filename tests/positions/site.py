"""Networks with known places, and a runner for the processor."""

import numpy as np
import polars as pl

from motewatch.messages.inputs import INPUTS
from motewatch.messages.rules import check
from motewatch.positions.processor import KINDS, PositionProcessor
from motewatch.positions.settings import PositionSettings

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

    def __init__(self, **settings):
        self.processor = PositionProcessor(PositionSettings(**settings))
        self.latest, self.now, self.tasks = {}, 0, 0

    def step(self, idle=0.0, **frames):
        """Take the frames, tick, do the tasks that are due, and return the messages."""
        for kind in sorted(frames.keys() & KINDS):
            assert self.processor.process(kind, frames[kind]) == {}
        outputs = [self.processor.tick(idle)]
        while task := self.processor.task():
            self.processor.finish(task())
            self.tasks += 1
        self.now += 1
        outputs.append(self.processor.changes(self.now))
        messages = [row for found in outputs if found for row in found["positions"].to_dicts()]
        self.latest |= {message["node"]: message for message in messages}
        return messages

    def place(self, node):
        return np.array([self.latest[node]["x"], self.latest[node]["y"]], float)
