"""`/metrics`, for Prometheus. The number of series is bounded."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from motewatch.links.messages import Link, Node
from motewatch.messages.outputs import Message
from motewatch.outliers.messages import Battery
from motewatch_services.gateway.live.hub import Hub
from motewatch_services.gateway.stored.catalog import Catalog
from motewatch_services.runtime.store.queries import Query

Row = dict[str, Any]


class Figure(NamedTuple):
    family: type[Counter | Gauge]
    name: str
    meaning: str
    source: str | Callable[[Row], float | None]
    """A field of the message, or a function of them all. With None there is no series."""
    labels: tuple[str, ...] = ()
    """Fields that are labels too, beside the site and the message's ids."""


def _expected(row: Row) -> float | None:
    # A late frame lowers `lost`, and a counter must never fall.
    return None if row["lost"] is None else row["received"] + row["lost"]


def _is_up(row: Row) -> bool:
    return row["state"] not in ("silent", "down")


def _scaled(field: str, factor: float) -> Callable[[Row], float | None]:
    return lambda row: None if row[field] is None else row[field] * factor


FIGURES: dict[type[Message], list[Figure]] = {
    Link: [
        Figure(Gauge, "link_up", "0 while it is silent.", _is_up),
        Figure(Counter, "link_received", "Frames received.", "received"),
        Figure(Counter, "link_expected", "Frames known to have been sent.", _expected),
        Figure(Gauge, "link_prr_ratio", "Counted PRR.", "prr_counted"),
        Figure(
            Gauge, "link_prr_estimated_ratio", "PRR estimated from the signal.", "prr_estimated"
        ),
        Figure(Gauge, "link_prr_forecast_ratio", "PRR of the next window.", "prr_forecast"),
        Figure(Gauge, "link_rssi_dbm", "Mean RSSI.", "rssi"),
        Figure(Gauge, "link_snr_db", "Mean SNR.", "snr"),
        Figure(Gauge, "link_lqi", "Mean LQI.", "lqi"),
        Figure(Gauge, "link_spreading_factor", "Of the latest frame received.", "sf"),
        Figure(Gauge, "link_frame_counter", "The counter of the last closed frame.", "seq"),
        Figure(Gauge, "link_frame_timestamp_seconds", "The time of the last closed frame.", "time"),
    ],
    Node: [
        # As labels of the other series, a new name would start each of them afresh.
        Figure(Gauge, "node_info", "Always 1.", lambda _: 1, ("name", "group", "role")),
        Figure(Gauge, "node_up", "0 while it is silent, or as a receiver, down.", _is_up),
        Figure(Counter, "node_received", "Its frames that any receiver heard.", "received"),
        Figure(Counter, "node_expected", "Frames that it is known to have sent.", _expected),
        Figure(
            Gauge, "node_delivery_ratio", "Share of frames that any receiver heard.", "delivery"
        ),
        Figure(Gauge, "node_heard_timestamp_seconds", "When it was last heard.", "last_heard"),
    ],
    Battery: [
        Figure(Gauge, "node_battery_ratio", "The charge that is left.", _scaled("level", 0.01)),
        Figure(Gauge, "node_battery_left_seconds", "By its trend.", _scaled("days_left", 86_400)),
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
            yield from (_metric(figure, kind, rows) for figure in figures)
        yield omitted

    def _rows(self, kind: type[Message], sites: list[str]) -> Iterator[Row]:
        """In the order of their ids, so that the same series come at every scrape."""
        room = self.most
        for site in sites:
            bodies, _ = self.catalog.stored(site, kind, Query(sort=kind.keys[0], limit=room))
            for body in bodies:
                # A message that an earlier release stored lacks the newer fields.
                row: Row = defaultdict(lambda: None, json.loads(body), site=site)
                row["name"] = row["name"] or row["node"]
                yield row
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


def _metric(figure: Figure, kind: type[Message], rows: list[Row]) -> Metric:
    source, labels = figure.source, ["site", *kind.keys, *figure.labels]
    metric = figure.family(f"motewatch_{figure.name}", figure.meaning, labels=labels)
    for row in rows:
        if (value := source(row) if callable(source) else row[source]) is not None:
            metric.add_metric([row[label] or "" for label in labels], value)
    return metric


def router(figures: Figures) -> APIRouter:
    api = APIRouter(tags=["live"])

    @api.get("/metrics", response_class=Response)
    def metrics() -> Response:
        return Response(generate_latest(figures), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return api
