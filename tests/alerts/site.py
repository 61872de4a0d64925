"""The alerts job for one site, fed with JSON as a broker would give it."""

import json

from motewatch.alerts.parsing import parse
from motewatch.alerts.processor import AlertProcessor
from motewatch.alerts.settings import AlertSettings
from motewatch_services.runtime.store import codec

NOW = 1_800_000_000.0


def begins(subject, time, condition="node_silent", active=True, **fields):
    body = {"time": time, "since": time, "subject": subject, "condition": condition}
    return "transitions", body | {"active": active} | fields


def ends(subject, time, condition="node_silent", **fields):
    return begins(subject, time, condition, active=False, **fields)


def progress(time, arrival, job="links"):
    return "progress", {"job": job, "time": time, "arrival": arrival}


def status(service, state):
    return "status", {"service": service, "state": state}


def device(node, **fields):
    return "devices", {"node": node, **fields}


class Site:
    """`send` and `wait` return the `state, rule, subject` of the alerts that they caused."""

    def __init__(self, **settings):
        self.processor, self.now = AlertProcessor(AlertSettings(**settings)), NOW
        self.alerts, self.incidents, self.rejected = [], {}, []
        self.retained = {"open-alerts": {}, "muted": {}, "maintenance-windows": {}}

    @property
    def open(self):
        return list(self.retained["open-alerts"].values())

    @property
    def incident(self):
        (only,) = self.incidents.values()
        return only

    def send(self, *messages):
        told = []
        for kind, body in messages:
            told += self.send_together(kind, [body])
        return told + self.keep(self.processor.tick(0.0))

    def send_together(self, kind, bodies):
        payloads = [json.dumps(body).encode() for body in bodies]
        parsed = parse(kind, payloads, [self.now] * len(payloads))
        self.rejected += [reason for _, reason in parsed.rejected]
        return self.keep(self.processor.process(kind, parsed.rows))

    def wait(self, seconds):
        self.now += seconds
        return self.keep(self.processor.tick(seconds))

    def restart(self, **settings):
        state = codec.decode(codec.encode(self.processor.snapshot()))
        before, self.retained = self.retained, {topic: {} for topic in self.retained}
        self.processor = AlertProcessor(AlertSettings(**settings))
        self.processor.restore(state)
        self.keep(self.processor.changes(0.0))
        assert self.retained == before

    def keep(self, outputs):
        rows = {topic: frame.to_dicts() for topic, frame in outputs.items()}
        self.rejected += [row["reason"] for row in rows.get("rejected", [])]
        self.incidents |= {row["id"]: row for row in rows.get("incidents", [])}
        for topic, shown in self.retained.items():
            for row in rows.get(topic, []):
                key = tuple(map(row.get, ("subject", "rule", "detail", "node", "scope", "target")))
                shown[key] = row
                if row.pop("gone"):
                    del shown[key]
        self.alerts += (alerts := rows.get("alerts", []))
        return [(alert["state"], alert["rule"], alert["subject"]) for alert in alerts]
