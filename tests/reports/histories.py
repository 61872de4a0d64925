"""Histories for tests: written by hand, worked out from inputs, or in a real store."""

import json

import polars as pl
import pytest

from motewatch.alerts.messages import Incident
from motewatch.links.messages import Node
from motewatch.messages.columns.wire import payloads
from motewatch.messages.outputs import Transition
from motewatch.reports.builder import build
from motewatch_services import workers
from motewatch_services.reporting.recorded import JOBS, RecordedHistory, process
from motewatch_services.runtime.store import queries
from motewatch_services.settings import SiteSettings
from motewatch_simulator.trace import MONDAY
from tests.runtime.rig import Worker

HOUR, DAY = 3600, 86_400


def day(number):
    return MONDAY + number * DAY


class Site:
    """Twenty days of hourly rollups. `report` covers the last ten unless it is told otherwise."""

    def __init__(self):
        self.outputs = []

    def add(self, topic, *rows):
        self.outputs.append({topic: pl.DataFrame(rows, infer_schema_length=None)})

    def node(self, node, **fields):
        self.add("nodes", Node(node=node, **{"time": day(20) - 1} | fields).model_dump())

    def receiver(self, node, frames=lambda at: 10, days=(0, 20), **fields):
        self.node(node, role="receiver", first_heard=day(days[0]), **fields)
        rows = ({"node": node, "time": time, "frames": frames(at)} for time, at in _hours(days))
        self.add("node-rollups", *rows)

    def device(self, node, received=lambda at: 100, sent=100, days=(0, 20), **fields):
        """It sends `sent` frames an hour. `received` takes the day, as a fraction."""
        last = day(days[1]) - 1
        self.node(node, **{"first_heard": day(days[0]), "last_heard": last, "time": last} | fields)
        rows = [{"time": time, "received": received(at)} for time, at in _hours(days)]
        self.add("node-rollups", *(row | {"node": node, "sent": sent} for row in rows))

    def link(self, src, dst, alone=0, rssi=lambda at: -90, frames=100):
        ends = {"src": src, "dst": dst, "received": frames, "alone": alone, "rssi_count": frames}
        rows = ({"time": time, "rssi_sum": rssi(at) * frames} for time, at in _hours((0, 20)))
        self.add("link-rollups", *(row | ends for row in rows))

    def incident(self, rule, subject, since, until=None, **fields):
        times = {"time": day(since), "since": day(since), "detected": day(since)}
        end = {"state": "open"} if until is None else {"state": "closed", "until": day(until)}
        names = {"id": f"{rule} {subject} {since}", "rule": rule, "subject": subject}
        incident = Incident(**times | end | names | {"message": rule} | fields)
        self.add("incidents", incident.model_dump())

    def battery(self, node, level, days_left):
        fields = {"attribute": "battery", "value": level, "unit": "%", "trend": None}
        state, priority = ("low", level / 100) if level < 15 else ("good", days_left or 1000)
        figures = {"level": level, "days_left": days_left, "state": state, "priority": priority}
        self.add("batteries", {"node": node, "time": day(19)} | fields | figures)

    def report(self, since=10, until=20, **options):
        span = [None if end is None else day(end) for end in (since, until)]
        history = RecordedHistory(*span)
        for outputs in self.outputs:
            history.take(outputs)
        return build(history, "farm", *span, **options)


def _hours(days):
    """The last second of each hour, and the hour's start in days."""
    hours = range(round(24 * days[0]), round(24 * days[1]))
    return [(MONDAY + (hour + 1) * HOUR - 1, hour / 24) for hour in hours]


def by_node(rows):
    return {row.node: row for row in rows}


def recorded(inputs, since=None, until=None):
    history, jobs = RecordedHistory(since, until), {name: workers.job(name) for name in JOBS}
    process(inputs, jobs, SiteSettings(), history, pytest.fail)
    return history


def store(inputs, site, data):
    """Give the inputs to real workers, and their transitions to the alerts worker."""
    running = {name: Worker(name, data) for name in JOBS}
    for kind, frame in inputs:
        bodies = [json.loads(payload) for payload in payloads(kind, frame, 1000)]
        for worker in running.values():
            if kind in (*worker.job.inputs, *worker.job.borrowed):
                worker.send(site, kind, *bodies)
                worker.turn()
    alerts = running.pop("alerts")
    for worker in running.values():
        worker.shard.close()
        query = queries.Query(sort="time", limit=10_000)
        if told := queries.page(worker.db, site, Transition, query)[0]:
            alerts.send(site, Transition.topic, *map(json.loads, told))
        worker.kill()
    alerts.stop()
    return alerts.settings
