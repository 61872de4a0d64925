"""A link processor, fed as the runner feeds it, and traffic to feed it with."""

import copy
import json

import numpy as np
import polars as pl

from motewatch.links.messages import Blind, Curve, Link, Node
from motewatch.links.processor import LinkProcessor
from motewatch.links.settings import LinkSettings
from motewatch.messages.columns import rules
from motewatch.messages.inputs import INPUTS
from motewatch.messages.outputs import Transition
from motewatch.messages.rollups import LinkRollup, NodeRollup
from motewatch.parsing import parse
from motewatch.stream.rollups import merge

START = 1_700_000_000.0
MESSAGES = {message.topic: message for message in (Link, Node, Curve, Blind, Transition)}


def frame(seq, at=None, src="a", dst="gw", **figures):
    """A packet, sent `at` seconds after the start: by default one frame a second."""
    time = START + (seq if at is None else at)
    return {"src": src, "dst": dst, "seq": seq, "time": time, "rssi": -70, **figures}


def run_of(counters, start=0, **fields):
    """Packets with these counters, a second apart."""
    return [frame(seq, start + at, **fields) for at, seq in enumerate(counters)]


def checked(columns):
    """Some columns of packets as a whole, checked frame."""
    given = pl.DataFrame(columns).drop("row", strict=False).with_row_index("row")
    whole = given.select(
        (pl.col(name) if name in given else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in INPUTS["packets"].schema.items()
    )
    return rules.check("packets", whole)[0]


def traffic(senders=10, receivers=2, frames=300, prr=0.8, seed=0, period=1.0, bits=32):
    """Evenly staggered senders with independent losses."""
    random = np.random.default_rng(seed)
    number, src, dst = (axis.ravel() for axis in np.indices((frames, senders, receivers)))
    columns = {
        "src": [f"n{at}" for at in src],
        "dst": [f"gw{at}" for at in dst],
        "seq": number % 2**bits,
        "time": START + period * (number + src / senders),
        "snr": random.normal(8, 2, len(src)).round(),
    }
    return checked(columns).filter(random.random(len(src)) < prr)


def between(start, end):
    return pl.col("time").is_between(START + start, START + end, closed="left")


class Site:
    """Holds what a subscriber would: each retained message, and the events."""

    def __init__(self, **settings):
        self.processor = LinkProcessor(LinkSettings(**settings))
        self.retained = {"links": {}, "nodes": {}, "curves": {}}
        self.events = {"blind": [], "rejected": [], "transitions": []}
        self.rollups = {LinkRollup.topic: [], NodeRollup.topic: []}
        self.published = dict.fromkeys(MESSAGES, 0)
        self.wall = 0.0

    def send(self, rows, kind="packets"):
        if not isinstance(rows, pl.DataFrame):
            parsed = parse(kind, [json.dumps(rows).encode()], [START])
            assert not parsed.rejected
            rows = parsed.rows
        self._take(self.processor.process(kind, rows))
        return self

    def away(self, exact=None):
        return self.send([{"reason": "reconnected", "exact": exact}], "away")

    def sums(self, kind, period=None):
        return merge(kind, self.rollups[kind.topic], period).sort(*kind.keys, "time")

    def told(self):
        """Each transition as its condition, subject and whether it is active."""
        return [(t.condition, t.subject, t.active) for t in self.events["transitions"]]

    def wait(self, seconds):
        self._take(self.processor.tick(seconds))
        return self

    def publish(self, wall=100.0):
        self.wall += wall
        self._take(self.processor.changes(self.wall))
        return self.retained

    def link(self, src="a", dst="gw"):
        return self.publish()["links"][src, dst]

    def node(self, node):
        return self.publish()["nodes"][node,]

    def totals(self, src="a", dst="gw"):
        link = self.wait(1.0).link(src, dst)
        return link.received, link.lost

    def all_totals(self):
        links = self.wait(1.0).publish()["links"]
        return {ends: (link.received, link.lost) for ends, link in links.items()}

    def restarted(self, **settings):
        site = Site(**settings)
        site.processor.restore(copy.deepcopy(self.processor.snapshot()))
        return site

    def _take(self, outputs):
        for topic, rows in outputs.items():
            assert len(rows)
            if topic in self.rollups:
                self.rollups[topic].append(rows)
                continue
            if topic == "rejected":
                self.events[topic] += rows.to_dicts()
                continue
            schema = MESSAGES[topic]
            assert set(rows.columns) - {"gone", "passer_by"} == set(schema.model_fields) - {
                "passer_by"
            }
            for row in rows.to_dicts():
                message = schema.model_validate(row)
                self.published[topic] += 1
                key = tuple(row[name] for name in schema.keys)
                if schema.nature == "event":
                    self.events[topic].append(message)
                elif row.get("gone"):
                    self.retained[topic].pop(key, None)
                else:
                    self.retained[topic][key] = message
