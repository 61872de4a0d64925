"""The links job for one site: packets go in, and PRRs, history and conditions come out."""

import sys
from collections.abc import Iterator
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl

from motewatch.alerts.settings import AlertSettings
from motewatch.links import upgrade
from motewatch.links.accounting.nodes import join
from motewatch.links.conditions import patrol
from motewatch.links.counting import blindness
from motewatch.links.monitor import Monitor
from motewatch.links.network import Network
from motewatch.links.publishing.publisher import DESCRIPTION, Publisher
from motewatch.links.settings import LinkSettings
from motewatch.messages import limits
from motewatch.messages.inputs import INPUTS
from motewatch.messages.outputs import Transition
from motewatch.stream.processor import Outputs, Processor, State
from motewatch.stream.transitions import as_outputs

NOBODY = ""
"""A reading is counted as a packet from its node to this made-up receiver. No node has this id."""


class LinkProcessor(Processor):
    """Takes `packets`, `devices`, `readings`, and `away`, which says that input may be missing.

    Sensor readings serve only to notice the silence of a node for which no packets are reported.
    They go to a second `Monitor` with a clock of its own, so that it does not matter how readings
    and packets are interleaved.

    `recording` is for analysing a file. The processor then keeps a row for each new estimate of
    each link, which `steps` returns, and takes any number of links. Packets then give no rollups
    or transitions, and their nodes are never forgotten.
    """

    def __init__(
        self,
        settings: LinkSettings,
        alerts: AlertSettings | None = None,
        *,
        recording: bool = False,
    ) -> None:
        alerts = alerts or AlertSettings()
        packets = Network(settings, sys.maxsize if recording else limits.LINKS)
        packets.configure(
            watching=not recording, least_delivery=alerts.delivery, by_forecast=alerts.forecast
        )
        readings = Network(LinkSettings(), limits.LINKS)
        readings.configure(watching=True)
        self._radio, self._readings = Monitor(packets), Monitor(readings)
        self._descriptions: dict[str, dict[str, str]] = {}
        self._reason: str | None = None
        self._make_publishers()

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        if rows.is_empty():
            return {}
        outputs = self._forget()
        if kind == "packets":
            outputs |= self._take_packets(rows)
        elif kind == "devices":
            outputs |= self._take_devices(rows)
        elif kind == "readings":
            self._take_readings(rows)
        elif kind == "away":
            self._reason = rows["reason"][-1]
            blindness.away(self._radio.network.site[0], bool(rows["exact"].fill_null(False).all()))
        return _joined(outputs, self._events())

    def tick(self, idle: float) -> Outputs:
        # A lack of readings means that the whole site is silent only if it has no packets at all.
        self._readings.network.configure(whole_site=not self._radio.network.links.index)
        for monitor in self._radio, self._readings:
            if monitor.network.nodes.index:
                monitor.tick(float(idle))
        # Rollups refer to links and nodes by table row, so they are collected before forgetting
        # frees any row.
        return _joined(self._events(), self._forget())

    def changes(self, now: float) -> Outputs:
        return _joined(self._publisher.due(now), _nodes_only(self._readings_publisher.due(now)))

    def steps(self) -> pl.DataFrame | None:
        """The link rows recorded since the last call, if any."""
        steps, self._radio.steps = self._radio.steps, []
        if not steps:
            return None
        columns = {name: np.concatenate([some[name] for some in steps]) for name in steps[0]}
        return self._publisher.link_columns(columns)

    def conclude(self) -> pl.DataFrame:
        """Close every frame, as the input has ended; return each link's last row."""
        self._radio.close(np.inf)
        self._radio.settle()
        self._publisher.reroute()
        reports = self._publisher.describe(self._radio.network.live_links())
        return self._publisher.link_columns(reports)

    def snapshot(self) -> State:
        return {
            "packets": self._radio.snapshot(),
            "readings": self._readings.snapshot(),
            "descriptions": self._descriptions,
            "reason": self._reason,
        }

    def restore(self, state: State) -> None:
        if "packets" not in state:
            state = upgrade.from_format_1(state) | {"readings": self._readings.snapshot()}
        self._radio.restore(state["packets"])
        self._readings.restore(state["readings"])
        self._descriptions = {node: dict(said) for node, said in state["descriptions"].items()}
        self._reason = state["reason"]
        self._make_publishers()

    def _make_publishers(self) -> None:
        said, reports = self._descriptions, self._only_reports
        self._publisher = Publisher(self._radio.network, said, lambda node: not reports(node))
        self._readings_publisher = Publisher(self._readings.network, said, reports)

    def _only_reports(self, node: str) -> bool:
        """Whether the node is known from its readings, and is at neither end of any radio link."""
        return node in self._readings.network.nodes.index and not self._radio.network.has_links(
            node
        )

    def _take_packets(self, rows: pl.DataFrame) -> Outputs:
        links, outputs = self._radio.network.find(rows["src"], rows["dst"]), {}
        if links.min() < 0:
            reason = f"a site holds at most {limits.LINKS:,} links"
            outputs["rejected"] = rows.filter(links < 0).select("row", reason=pl.lit(reason))
            rows, links = rows.filter(links >= 0), links[links >= 0]
        self._radio.take(rows, links)
        return outputs

    def _take_readings(self, lines: pl.DataFrame) -> None:
        """Count each reading of a node that has no radio links as one packet with no counter."""
        radio, network = self._radio.network, self._readings.network
        nodes = [node for node in lines["node"].unique().to_list() if not radio.has_links(node)]
        if not nodes:
            return
        rows = lines.filter(pl.col("row").is_first_distinct(), pl.col("node").is_in(nodes))
        packets = rows.select("row", "time", src="node", dst=pl.lit(NOBODY))
        packets = packets.match_to_schema(INPUTS["packets"].schema, missing_columns="insert")
        links = network.find(packets["src"], packets["dst"])
        # Past the limit on links a node is not watched. Its readings are not rejected, because
        # other jobs still use them.
        packets, links = packets.filter(links >= 0), links[links >= 0]
        network.nodes.rows["resident"][network.links.rows["src"][links]] = True
        network.configure(whole_site=not radio.links.index)
        self._readings.take(packets, links)

    def _take_devices(self, rows: pl.DataFrame) -> Outputs:
        refused, nodes = [], self._radio.network.nodes
        for device in rows.iter_rows(named=True):
            node = device["node"]
            is_new = node not in nodes.index and node not in self._descriptions
            if is_new and max(len(nodes.index), len(self._descriptions)) >= limits.LINKS:
                refused.append((device["row"], f"a site describes at most {limits.LINKS:,} nodes"))
                continue
            if said := {name: device[name] for name in DESCRIPTION if device[name] is not None}:
                self._descriptions.setdefault(node, {}).update(said)
            if self._only_reports(node):
                self._describe(self._readings, device)
                device["online"] = None  # one monitor tells of that, though packets may yet come
            self._describe(self._radio, device)
        return (
            {"rejected": pl.DataFrame(refused, ["row", "reason"], orient="row")} if refused else {}
        )

    def _describe(self, monitor: Monitor, device: dict[str, Any]) -> None:
        """Apply one `devices` row, which may say that its node is retired, online or has joined."""
        network, node, time = monitor.network, device["node"], device["time"]
        if (row := network.nodes.row(node)) >= len(network.tables.nodes):
            network.refresh()
        tables, said = network.tables, self._descriptions.get(node, {})
        record: Any = tables.nodes[row]
        if not record["known"]:
            record["known"] = True
            record["first_age"] = record["last_age"] = network.site["timeline"]["age"][0]
        record["described_time"], record["resident"] = time, record["resident"] or "name" in said
        record["conduct"]["profile"] = crc32(said.get("profile", "").encode())
        network.changed_nodes[row] = True
        if device["retired"] is not None:
            record["retired"] = device["retired"]
        if device["retired"]:
            patrol.end_all(tables, row, time)
        if device["online"]:
            patrol.before_online(tables, row, time)
            monitor.settle()
        if device["online"] is not None:
            # An offline gateway is `receiver_down`, and an offline device is `node_silent`. A node
            # that has sent nothing is taken for a gateway if it has received frames or has no
            # profile, since networks give profiles only to their devices.
            receives = record["receiver"]["frames"] > 0 or "profile" not in said
            patrol.take_online(
                tables, row, device["online"], bool(receives and record["stream"] < 0), time
            )
        if device["joined"]:
            join(tables, row, time)
        monitor.settle()

    def _forget(self) -> Outputs:
        outputs: Outputs = {}
        if stale := self._radio.stale():
            outputs = self._publisher.retire(*stale)
            for node in map(str, self._radio.network.nodes.names(stale[0])):
                # A name is the user's, and is kept for the node's return.
                if "name" not in self._descriptions.get(node, {}):
                    self._descriptions.pop(node, None)
            self._radio.forget(*stale)
        if stale := self._readings.stale():
            outputs = _joined(outputs, _nodes_only(self._readings_publisher.retire(*stale)))
            self._readings.forget(*stale)
        return outputs | self._events()

    def _events(self) -> Outputs:
        """Return and clear the rollups, transitions and blind periods that have been collected."""
        radio = self._radio
        outputs = radio.rollups() | as_outputs([*radio.transitions, *self._silences_of_readings()])
        if radio.blind_periods:
            events = [
                (f"blind-{at:.3f}", at, at + length, self._reason)
                for at, length in radio.blind_periods
            ]
            schema = {"id": pl.String, "time": pl.Float64, "until": pl.Float64, "reason": pl.String}
            outputs["blind"] = pl.DataFrame(events, schema, orient="row")
        radio.transitions, radio.blind_periods, self._readings.transitions = [], [], []
        self._readings.drop_rollups()
        return outputs

    def _silences_of_readings(self) -> Iterator[Transition]:
        for transition in self._readings.transitions:
            if transition.condition == "network_silent" or (
                transition.condition == "node_silent"
                and not self._radio.network.has_links(transition.subject)
            ):
                yield transition


def _nodes_only(outputs: Outputs) -> Outputs:
    """Keep only the `nodes` messages, and hide the made-up receiver of readings in them."""
    hidden = {"receivers": pl.lit(0, pl.Int64), "sole_receiver": pl.lit(None, pl.String)}
    return {"nodes": outputs["nodes"].with_columns(**hidden)} if "nodes" in outputs else {}


def _joined(first: Outputs, second: Outputs) -> Outputs:
    both = first.keys() & second.keys()
    return first | second | {topic: pl.concat([first[topic], second[topic]]) for topic in both}
