"""From the conditions that kernels have found to `Transition` messages, with their figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from motewatch.alerts.messages import NETWORK
from motewatch.links.accounting.rollups import LOWEST_SF
from motewatch.links.conditions import flags
from motewatch.links.counting.packets import spreading_factor
from motewatch.links.health import causes
from motewatch.links.health.presence import CROWD
from motewatch.links.network import Network
from motewatch.links.publishing import summary
from motewatch.links.records.nodes import Delivery, NodeRecord
from motewatch.messages.outputs import Transition
from motewatch.stream.processor import State
from motewatch.stream.table import Rows

DAY = 86_400.0
MOST_NODES = 1_000
"""A transition names at most this many of the nodes affected. Its figures count them all."""
LOUDEST_SHARE = 0.1
"""A receiver's loss is measured on this share of its weaker links. Fewer show their own fading."""

Details = dict[str, Any]


class Teller:
    """Tells of each change since it was last asked."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._silence = NETWORK, "network_silent"
        """The subject and condition under which the site's latest silence was told."""
        self._area: list[str] = []
        """The nodes that have been jammed since `area_degraded` began."""

    def news(self) -> list[Transition]:
        site = self._network.site.view(np.recarray)[0]
        site.has_news, transitions = False, list(self._site_changes(site.timeline))
        changed = []
        while site.first_changed >= 0:
            changed.append(int(site.first_changed))
            own = self._node(changed[-1]).conditions
            own.listed, site.first_changed = False, own.next_changed
        for row in sorted(changed):
            transitions += self._node_changes(row)
        return transitions

    def snapshot(self) -> State:
        return {"silence": self._silence, "area": self._area}

    def restore(self, state: State) -> None:
        self._silence, self._area = tuple(state["silence"]), list(state["area"])

    def _site_changes(self, line: Any) -> Iterator[Transition]:
        while line.told < line.changes:
            line.told += 1
            if active := bool(line.told % 2):
                self._silence = self._culprit_of_silence()
            nodes = self._network.nodes.rows
            watched = (nodes["stream"] >= 0) & nodes["resident"] & ~nodes["retired"]
            details = self._affected(np.flatnonzero(watched)) if active else {}
            since = line.silent_since if active else line.silent_until
            yield self._transition(*self._silence, active, since, details)

    def _culprit_of_silence(self) -> tuple[str, str]:
        """The site's only working gateway, if it has one. A mesh's coordinator is the network."""
        network = self._network
        nodes, links = network.nodes.rows, network.links.rows
        working = (nodes["conditions"]["found"] >> flags.DOWN & 1 == 0) & ~nodes["retired"]
        receivers = np.flatnonzero((nodes["receiver"]["frames"] > 0) & working)
        gateway = network.nodes.ids[receivers[0]] if len(receivers) == 1 else None
        if gateway and not links["last_hop"].any():
            return gateway, "receiver_down"
        return NETWORK, "network_silent"

    def _node_changes(self, row: int) -> Iterator[Transition]:
        node, name = self._node(row), str(self._network.nodes.ids[row])
        own = node.conditions
        changed, own.told = own.found ^ own.told, own.found
        for condition, rule in enumerate(flags.NAMES):
            if not changed >> condition & 1:
                continue
            active, since = bool(own.found >> condition & 1), own.since[condition]
            if condition == flags.JAMMED:
                yield from self._area_change(name, active, since)
            else:
                details = self._details(row, node, condition) if active else {}
                yield self._transition(name, rule, active, since, details)

    def _area_change(self, name: str, active: bool, since: float) -> Iterator[Transition]:
        """All jammed receivers are one condition, which is told again as it spreads."""
        nodes, links = self._network.nodes.rows, self._network.links.rows
        jammed = np.flatnonzero(nodes["conditions"]["found"] >> flags.JAMMED & 1)
        if active and name not in self._area:
            self._area.append(name)
            into = np.isin(links["dst"], jammed) & links["jammed"]
            figures = {"delivery": np.mean(links["usual"][into]), "receivers": len(self._area)}
            details = {"cause": "interference", "nodes": sorted(self._area)[:MOST_NODES]}
            began = nodes["conditions"]["since"][jammed, flags.JAMMED].min()
            yield self._transition(
                NETWORK, "area_degraded", True, began, details | {"figures": figures}
            )
        elif self._area and not len(jammed):
            self._area = []
            yield self._transition(NETWORK, "area_degraded", False, since, {})

    def _details(self, row: int, node: NodeRecord, condition: int) -> Details:
        network, own = self._network, node.conduct
        stream = network.streams.rows.view(np.recarray)[node.stream] if node.stream >= 0 else None
        pace = stream.pace if stream and stream.pace else np.nan
        match condition:
            case flags.SILENT:
                cause = "offline" if node.online < 0 else "sender_down"
                period = stream.habit.period if stream and stream.habit.period else np.nan
                return {"cause": cause, "figures": {"pace": period}}
            case flags.DOWN:
                details = self._affected(network.dependants(row))
                details["figures"]["senders"] = node.receiver.senders
                return details | {"cause": "offline" if node.online < 0 else "receiver_down"}
            case flags.LOSSY:
                return self._delivery(row)
            case flags.WEAKENED:
                links = network.links.rows
                weaker = links[(links["dst"] == row) & links["weaker"]]
                # Of a faint sender only the lucky frames still arrive, which hides the loss.
                enough = max(CROWD, round(LOUDEST_SHARE * len(weaker)))
                loudest = weaker[np.argsort(-weaker["usual_rssi"])[:enough]]
                drop = np.mean(loudest["usual_rssi"] - loudest["recent_rssi"])
                details = self._affected(network.dependants(row))
                details["figures"] |= {"drop_db": drop, "senders": node.receiver.senders}
                return details
            case flags.REJOINING:
                daily = DAY * (own.joins - 1) / (own.join_time - own.first_join_time)
                figures = {"joins_per_day": daily, "wasted_airtime": daily * own.airtime}
            case flags.TOO_OFTEN:
                wasted = (DAY / pace - DAY / own.usual_pace) * own.airtime
                figures = {"pace": pace, "usual_pace": own.usual_pace, "wasted_airtime": wasted}
            case _:
                sf = spreading_factor(own.floor)
                # Each step of the spreading factor about doubles a frame's airtime.
                wasted = DAY / pace * own.airtime * (1 - 2.0 ** min(LOWEST_SF - sf, 0))
                figures = {"sf": sf, "sf_enough": LOWEST_SF, "rssi": own.wasteful_rssi}
                figures["wasted_airtime"] = wasted
        return {"figures": figures}

    def _delivery(self, row: int) -> Details:
        results = Delivery.blank()
        summary.describe_nodes(
            self._network.tables, np.array([row]), summary.NodeReport.blank(), results
        )
        result = results.view(np.recarray)[0]
        share = result.heard / max(result.frames - result.excused, 1)
        known = result.cause in (causes.WEAK_SIGNAL, causes.INTERFERENCE)
        cause = causes.CAUSES[result.cause] if known else None
        return {"cause": cause, "figures": {"delivery": share, "forecast": result.forecast}}

    def _affected(self, rows: Rows) -> Details:
        names = sorted(map(str, self._network.nodes.names(rows)))
        return {"nodes": names[:MOST_NODES], "figures": {"nodes": len(names)}}

    def _node(self, row: int) -> NodeRecord:
        node: NodeRecord = self._network.nodes.rows.view(np.recarray)[row]
        return node

    def _transition(
        self, subject: str, condition: str, active: bool, since: float, details: Details
    ) -> Transition:
        line = self._network.site["timeline"][0]
        figures = details.get("figures", {}).items()
        rounded = {name: round(float(x), 3) if np.isfinite(x) else None for name, x in figures}
        return Transition(
            time=float(np.fmax(line["time"] + line["idle"], since)),
            since=float(since),
            subject=subject,
            condition=condition,
            active=active,
            **details | {"figures": rounded},
        )
