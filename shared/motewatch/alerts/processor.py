"""The alerts job for one site."""

import polars as pl

from motewatch.alerts.ledger import Ledger, Trouble
from motewatch.alerts.movement import MovementRules
from motewatch.alerts.network import NetworkRules
from motewatch.alerts.reporting import ReportingRules
from motewatch.alerts.sensing import SensingRules
from motewatch.alerts.settings import AlertSettings
from motewatch.alerts.timeline import Timeline
from motewatch.links.messages import Node
from motewatch.messages import limits
from motewatch.messages.outputs import Status
from motewatch.outliers.messages import Outlier, Sensor
from motewatch.positions.messages import Position
from motewatch.stream.processor import Outputs, Processor, State

WATCHED = ("links", "outliers", "positions", "fusion", "bridge", "gateway", "homeassistant")
"""The services that are meant to stay. A simulation ends, and we cannot tell of our own end."""
NODES = 2 * limits.LINKS
"""Both ends of every link."""


class AlertProcessor(Processor):
    """Takes `nodes`, `sensors`, `outliers`, `positions`, `status` and `devices`, as
    `motewatch.alerts.parsing` reads them; gives `alerts`, `open-alerts` and `muted`.
    """

    def __init__(self, settings: AlertSettings) -> None:
        self._settings, self._timeline = settings, Timeline(settings.max_age)
        self._ledger = Ledger(settings, self._timeline)
        shared = settings, self._timeline, self._ledger
        self._network, self._sensing = NetworkRules(*shared), SensingRules(*shared)
        self._movement = MovementRules(*shared)
        self._reporting = ReportingRules(self._timeline, self._ledger)
        self._rules: list[NetworkRules | SensingRules | MovementRules | ReportingRules]
        self._rules = [self._network, self._sensing, self._movement, self._reporting]

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        refused = self._devices(rows) if kind == "devices" else self._results(rows)
        outputs = self._ledger.outputs()
        if refused:
            reason = f"alerts follow at most {NODES:,} nodes of a site"
            outputs["rejected"] = pl.DataFrame({"row": refused, "reason": reason})
        return outputs

    def tick(self, idle: float) -> Outputs:
        self._timeline.tick(idle)
        if gone := self._timeline.forget():
            self._ledger.forget(set(gone))
            for node in gone:
                for rules in self._rules:
                    rules.forget(node)
        self._network.tick()
        self._reporting.tick()
        self._ledger.review()
        return self._ledger.outputs()

    def changes(self, now: float) -> Outputs:
        """Changes are rare and go out with their events, so only a restore leaves any due."""
        return self._ledger.outputs()

    def snapshot(self) -> State:
        return {
            "timeline": self._timeline.snapshot(),
            "ledger": self._ledger.snapshot(),
            "rules": [rules.snapshot() for rules in self._rules],
        }

    def restore(self, state: State) -> None:
        self._timeline.restore(state["timeline"])
        self._ledger.restore(state["ledger"])
        for rules, own in zip(self._rules, state["rules"], strict=True):
            rules.restore(own)
        self._ledger.show_all()

    def _devices(self, rows: pl.DataFrame) -> list[int]:
        refused, mutes = [], self._ledger.mutes
        fields = rows["row", "node", "time", "muted", "retired"]
        for row, node, time, muted, retired in fields.iter_rows():
            if (muted or retired) and node not in mutes and len(mutes) >= NODES:
                refused.append(row)
            else:
                self._ledger.mute(node, time, muted, retired)
        return refused

    def _results(self, rows: pl.DataFrame) -> list[int]:
        refused, timeline = [], self._timeline
        columns = (rows[name].to_list() for name in ("row", "arrival", "message"))
        for row, arrival, message in zip(*columns, strict=True):
            timeline.arrive(arrival, own=not isinstance(message, Status))
            if isinstance(message, Status):
                self._service(message)
            elif message.node in timeline.heard or len(timeline.heard) < NODES:
                self._judge(message)
            else:
                refused.append(row)
        return refused

    def _judge(self, message: Node | Sensor | Position | Outlier) -> None:
        timeline, news = self._timeline, False
        stopped = isinstance(message, Node) and message.state in ("silent", "down")
        if stopped or isinstance(message, Outlier) or message.time is None:
            timeline.mention(message.node, message.time or 0.0)
        else:
            news = timeline.observe(message.topic, message.node, message.time)
        match message:
            case Node():
                self._reporting.link(message.node)
                self._network.judge(message)
            case Sensor():
                if news:
                    self._reporting.hear(message.node)
                self._sensing.judge(message, news)
            case Outlier():
                self._sensing.announce(message)
            case Position():
                self._movement.judge(message, news)

    def _service(self, status: Status) -> None:
        service = status.service
        if status.state == "online":
            self._ledger.end("worker_offline", service, f"The {service} service is online again")
        elif service in WATCHED:
            # Each of our reconnections brings the status again, which starts the wait anew: after
            # a restart of everything, or of the broker, the service is on its way back too.
            self._ledger.withdraw("worker_offline", service)
            due = self._timeline.elapsed + self._settings.offline
            message = f"The {service} service is offline"
            self._ledger.report(Trouble("worker_offline", service, message, due=due))
