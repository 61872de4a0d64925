"""`/metrics`, for Prometheus. The number of series is bounded."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from motewatch.links.messages import Link, Node
from motewatch.messages.outputs import Message
from motewatch_services.gateway.catalog import Catalog
from motewatch_services.gateway.hub import Hub
from motewatch_services.runtime.store.queries import Query

Row = dict[str, Any]
Figure = tuple[type[Counter | Gauge], str, str, str | Callable[[Row], float | None]]


def _expected(link: Row) -> float | None:
    # A late frame lowers `lost`, and a counter must never fall.
    return None if link["lost"] is None else link["received"] + link["lost"]


FIGURES: dict[type[Message], list[Figure]] = {
    Link: [
        (Counter, "link_received", "Frames received.", "received"),
        (Counter, "link_expected", "Frames known to have been sent.", _expected),
        (Gauge, "link_prr_ratio", "Counted PRR.", "prr_counted"),
        (Gauge, "link_prr_estimated_ratio", "PRR estimated from the signal.", "prr_estimated"),
        (Gauge, "link_prr_forecast_ratio", "PRR of the next window.", "prr_forecast"),
        (Gauge, "link_rssi_dbm", "Mean RSSI.", "rssi"),
        (Gauge, "link_frame_timestamp_seconds", "The time of the last closed frame.", "time"),
    ],
    Node: [
        (Gauge, "node_delivery_ratio", "Share of frames that any receiver heard.", "delivery"),
        (Gauge, "node_heard_timestamp_seconds", "When it was last heard.", "last_heard"),
    ],
}


@dataclass
class Figures(Collector):
    catalog: Catalog
    hub: Hub
    most: int

    def collect(self) -> Iterator[Metric]:
        yield Gauge("motewatch_broker_up", "1 while connected.", self.hub.broker.ready)
        yield from self._services()
        sites = self.catalog.sites()
        counts = Gauge("motewatch_site_states", "Retained messages.", labels=["site", "topic"])
        for site, topics in sites.items():
            for topic, total in topics.items():
                counts.add_metric([site, topic], total)
        yield counts
        omitted = Gauge("motewatch_omitted", "Left out by `metrics_limit`.", labels=["topic"])
        for kind, figures in FIGURES.items():
            rows = list(self._rows(kind, list(sites)))
            total = sum(topics.get(kind.topic, 0) for topics in sites.values())
            omitted.add_metric([kind.topic], max(0, total - len(rows)))
            for family, name, meaning, source in figures:
                metric = family(f"motewatch_{name}", meaning, labels=["site", *kind.keys])
                for site, row in rows:
                    if (value := source(row) if callable(source) else row[source]) is not None:
                        metric.add_metric([site, *(row[key] for key in kind.keys)], value)
                yield metric
        yield omitted

    def _rows(self, kind: type[Message], sites: list[str]) -> Iterator[tuple[str, Row]]:
        """In the order of their ids, so that the same series come at every scrape."""
        room = self.most
        for site in sites:
            bodies, _ = self.catalog.stored(site, kind, Query(sort=kind.keys[0], limit=room))
            yield from ((site, json.loads(body)) for body in bodies)
            if not (room := room - len(bodies)):
                return

    def _services(self) -> Iterator[Metric]:
        up = Gauge("motewatch_service_up", "1 while online.", labels=["service"])
        lag = Gauge("motewatch_service_lag_seconds", "Behind its input.", labels=["service"])
        rows = Counter("motewatch_service_rows", "Rows taken.", labels=["service"])
        rejected = Counter("motewatch_service_rejected", "Rows refused.", labels=["service"])
        metrics: list[Gauge | Counter] = [up, lag, rows, rejected]
        for name, status in self.hub.statuses().items():
            values = status.state == "online", status.lag, status.rows, status.rejected
            for metric, value in zip(metrics, values, strict=True):
                if value is not None:
                    metric.add_metric([name], value)
        yield from metrics


def router(figures: Figures) -> APIRouter:
    api = APIRouter(tags=["live"])

    @api.get("/metrics", response_class=Response)
    def metrics() -> Response:
        return Response(generate_latest(figures), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return api
