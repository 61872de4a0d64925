"""The links job for one site."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.links import accounting, upgrade
from motewatch.links.counting import blindness, counter
from motewatch.links.counting.packets import AT_ONCE, Sighting, pack
from motewatch.links.efdtr import tree
from motewatch.links.estimators import RULES, OwnModels
from motewatch.links.messages import Link
from motewatch.links.network import Network
from motewatch.links.publishing import summary
from motewatch.links.publishing.publisher import Publisher
from motewatch.links.records import LinkReport, Step
from motewatch.links.settings import LinkSettings
from motewatch.messages import limits
from motewatch.stream.clock import Clock
from motewatch.stream.processor import Outputs, Processor, State
from motewatch.stream.records import Records
from motewatch.stream.table import Rows

_NO_SIGHTINGS, _NO_STREAMS = Sighting.blank(0), np.zeros(0, np.int64)


class LinkProcessor(Processor):
    """Takes `packets`, `devices` and `away`; gives `links`, `nodes`, `curves` and `blind`.

    With `recording` it keeps a row for every step of every link, for `steps` to hand over, and
    takes any number of links.
    """

    def __init__(self, settings: LinkSettings, *, recording: bool = False) -> None:
        self._own = None if settings.method in RULES else OwnModels(settings.method)
        self._recording = recording
        most_links = 2**62 if recording else limits.LINKS
        self._network = Network(settings, most_links)
        self._clock = Clock()
        self._names: dict[str, str] = {}
        self._reason: str | None = None
        self._publisher = Publisher(self._network, self._names)
        self._steps: list[dict[str, NDArray[Any]]] = []

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        if rows.is_empty():
            return {}
        if kind == "away":
            blindness.away(self._network.site[0])
            self._reason = rows["reason"][-1]
            return {}
        return self._devices(rows) if kind == "devices" else self._packets(rows)

    def tick(self, idle: float) -> Outputs:
        self._clock.tick(idle)
        closing = np.empty(len(self._network.tables.streams), np.int64)
        count, stale = summary.patrol(self._network.tables, closing, self._now, float(idle))
        if count:
            self._account(_NO_SIGHTINGS, closing[:count])
        return self._forget() if stale else {}

    def changes(self, now: float) -> Outputs:
        return self._publisher.due(now, self._now)

    def steps(self) -> pl.DataFrame | None:
        """The link rows recorded since the last call, if any."""
        steps, self._steps = self._steps, []
        if not steps:
            return None
        columns = {name: np.concatenate([some[name] for some in steps]) for name in steps[0]}
        return self._publisher.link_columns(columns)

    def conclude(self) -> pl.DataFrame:
        """Close every frame, as the input has ended; return each link's last row."""
        streams = self._network.tables.streams
        self._account(_NO_SIGHTINGS, np.flatnonzero(streams["closed"] < streams["frame"]))
        reports = self._publisher.describe(self._network.live_links(), self._now)
        return self._publisher.link_columns(reports)

    def snapshot(self) -> State:
        return {
            "format": 2,
            **self._network.snapshot(),
            "clock": self._clock.snapshot(),
            "names": self._names,
            "reason": self._reason,
        }

    def restore(self, state: State) -> None:
        if "format" not in state:
            state = upgrade.from_format_1(state)
        self._network.restore(state)
        self._clock.restore(state["clock"])
        self._names, self._reason = dict(state["names"]), state["reason"]
        self._publisher = Publisher(self._network, self._names)

    @property
    def _now(self) -> float:
        return self._clock.elapsed - float(self._network.site["paused"][0])

    def _packets(self, rows: pl.DataFrame) -> Outputs:
        network, outputs = self._network, {}
        links = network.find(rows["src"], rows["dst"])
        if links.min() < 0:
            reason = f"a site holds at most {limits.LINKS:,} links"
            outputs["rejected"] = rows.filter(links < 0).select("row", reason=pl.lit(reason))
            rows, links = rows.filter(links >= 0), links[links >= 0]
        site = network.site[0]
        blind: list[tuple[float, float]] = []
        for some in pack(rows, links, counted=network.settings.counter != "none"):
            sightings = Sighting.blank(2 * len(some) + int(network.site["holders"][0]))
            count = counter.number(
                some, site, network.counters.rows, network.tables.links, sightings
            )
            sightings = sightings[:count]
            self._stamp(sightings)
            self._account(sightings, _NO_STREAMS)
            proofs = sightings[np.flatnonzero(sightings["blind_for"])]
            blind += zip(proofs["blind_from"].tolist(), proofs["blind_for"].tolist(), strict=True)
        if blind:
            events = [(f"blind-{at:.3f}", at, at + length, self._reason) for at, length in blind]
            schema = {"id": pl.String, "time": pl.Float64, "until": pl.Float64, "reason": pl.String}
            outputs["blind"] = pl.DataFrame(events, schema, orient="row")
        return outputs

    def _stamp(self, sightings: Records[Sighting]) -> None:
        """Give each sighting the site's elapsed time. Only news moves the clock."""
        fresh, before = sightings["fresh"], self._clock.elapsed
        elapsed = self._clock.observe(sightings["sender"][fresh], sightings["time"][fresh])
        sightings["elapsed"][:] = np.concatenate([[before], elapsed])[fresh.cumsum()]

    def _account(self, sightings: Records[Sighting], closing: Rows) -> None:
        network = self._network
        while len(sightings) or len(closing):
            done = accounting.account(network.tables, sightings, closing, self._now)
            sightings, closing = sightings[done:], closing[max(done - len(sightings), 0) :]
            if count := int(network.site["steps"][0]):
                network.site["steps"][0] = 0
                self._estimate(network.steps[:count], network.reports[:count])
            elif not done:
                room = 2 * len(network.steps) + AT_ONCE
                network.steps = Step.blank(room)
                network.reports = LinkReport.blank(room * self._recording)
                network.refresh()

    def _estimate(self, steps: Records[Step], reports: Records[LinkReport]) -> None:
        network, asked = self._network, steps["has_signal"]
        links, x, y = steps["link"][asked], steps["signal"][asked], steps["prr"][asked]
        if self._own:
            self._own.run(links, x, y)
        else:
            trees, histograms = network.pools["trees"], network.pools["histograms"]
            tree.run(trees, histograms, RULES[network.settings.method], links, x, y)
        estimates = np.full(len(steps), np.nan)
        estimates[asked] = y.round(4)
        network.tables.links["estimate"][steps["link"]] = estimates
        if self._recording:
            reports["prr_estimated"][:] = estimates
            self._steps.append({name: reports[name].copy() for name in Link.model_fields})

    def _devices(self, rows: pl.DataFrame) -> Outputs:
        network, refused = self._network, []
        fields = rows.select("row", "node", "time", "name", "joined", "online")
        for number, node, time, name, joined, online in fields.iter_rows():
            if node not in network.nodes.index and len(network.nodes.index) >= limits.LINKS:
                refused.append((number, f"a site describes at most {limits.LINKS:,} nodes"))
                continue
            row = network.nodes.row(node)
            if row >= len(network.tables.nodes):
                network.refresh()
            nodes = network.tables.nodes
            if not nodes["known"][row]:
                nodes["known"][row], nodes["seen"][row] = True, self._now
            if name is not None:
                self._names[node] = name
            if online is not None:
                nodes["online"][row] = 1 if online else -1
            if joined:
                counter.join(network.tables, network.counters.rows, row, time)
            network.changed_nodes[row] = True
        return (
            {"rejected": pl.DataFrame(refused, ["row", "reason"], orient="row")} if refused else {}
        )

    def _forget(self) -> Outputs:
        network, state = self._network, self._network.tables
        stale = state.nodes["known"] & (self._now - state.nodes["seen"] > limits.FORGET_SECONDS)
        nodes, links = np.flatnonzero(stale), network.live_links()
        links = links[stale[state.links["src"][links]] | stale[state.links["dst"][links]]]
        outputs = self._publisher.retire(nodes, links, self._now)
        network.changed_nodes[state.links["src"][links]] = True
        for node in network.nodes.names(nodes):
            self._names.pop(str(node), None)
        if self._own:
            self._own.forget(links.tolist())
        self._clock.forget(nodes)
        network.forget(nodes, links)
        return outputs
