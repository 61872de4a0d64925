"""The alerts job for one site."""

from dataclasses import asdict
from typing import Any

import polars as pl

from motewatch.alerts.incidents import MOST_NODES, Directory, key_of
from motewatch.alerts.messages import MaintenanceWindow
from motewatch.alerts.raising.liveness import Liveness, WallClock
from motewatch.alerts.raising.open_incidents import Case, OpenIncidents
from motewatch.alerts.raising.pending import Pending
from motewatch.alerts.services import Absence, ServiceWatch
from motewatch.alerts.settings import AlertSettings
from motewatch.alerts.upgrade import from_format_1
from motewatch.errors import Refusal
from motewatch.messages.outputs import Progress, Status, Transition
from motewatch.stream.processor import Outputs, Processor, State

TRANSITIONS_REMEMBERED = 2000
"""A worker that has crashed sends its latest transitions again, but far fewer than this."""

Row = dict[str, Any]


class AlertProcessor(Processor):
    """Turns the other workers' transitions into incidents and alerts, under the operator's control.

    It takes the rows of `motewatch.alerts.parsing`.
    """

    def __init__(self, settings: AlertSettings) -> None:
        self._settings, self._pending = settings, Pending()
        self._open = OpenIncidents(settings, self._pending)
        self._taken: dict[str, None] = {}
        """The ids of the latest transitions, oldest first."""
        self._services = ServiceWatch(settings.offline, {})
        self._renamed: set[str] = set()

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        take = {
            "devices": self._take_device,
            "acknowledgements": self._take_acknowledgement,
            "maintenance": self._take_maintenance,
        }.get(kind, self._take_result)
        refused = []
        for row in rows.iter_rows(named=True):
            try:
                take(row)
            except Refusal as refusal:
                refused.append({"row": row["row"], "reason": str(refusal)})
        if self._renamed:
            self._open.rename(self._renamed)
            self._renamed.clear()
        return self._pending.take() | ({"rejected": pl.DataFrame(refused)} if refused else {})

    def tick(self, idle: float) -> Outputs:
        self._open.clock.tick(idle)
        for transition in self._services.tick(self._open.clock):
            self._open.take(transition)
        self._open.review()
        return self._pending.take()

    def changes(self, now: float) -> Outputs:
        """Changes are rare and go out with their events, so only a restore leaves any due."""
        return self._pending.take()

    def snapshot(self) -> State:
        return {
            "cases": [case.model_dump() for case in self._open.cases.values()],
            "directory": asdict(self._open.directory),
            "clock": asdict(self._open.clock),
            "liveness": asdict(self._open.liveness),
            "silencing": self._open.silencing.snapshot(),
            "taken": list(self._taken),
            "absences": {name: asdict(one) for name, one in self._services.absences.items()},
        }

    def restore(self, state: State) -> None:
        if "ledger" in state:
            state = self.snapshot() | from_format_1(state)
        for case in map(Case.model_validate, state["cases"]):
            self._open.cases[key_of(case.transition)] = case
            if case.alert:
                self._pending.add(case.alert)
        self._open.directory = Directory(**state["directory"])
        self._open.clock = WallClock(**state["clock"])
        self._open.liveness = Liveness(**state["liveness"])
        self._open.silencing.restore(state["silencing"])
        self._taken = dict.fromkeys(state["taken"])
        self._services.absences = {name: Absence(**one) for name, one in state["absences"].items()}

    def _take_result(self, row: Row) -> None:
        message = row["message"]
        self._open.clock.arrive(row["arrival"], ends_idleness=not isinstance(message, Status))
        match message:
            case Transition():
                self._take_transition(message)
            case Progress():
                self._open.liveness.observe(message, self._settings.max_age)
            case Status():
                for transition in self._services.hear(message, self._open.clock):
                    self._open.take(transition)

    def _take_transition(self, transition: Transition) -> None:
        if transition.id in self._taken:
            return
        if len(self._open.cases) >= MOST_NODES and key_of(transition) not in self._open.cases:
            raise Refusal(f"a site has at most {MOST_NODES:,} open incidents")
        self._taken[transition.id] = None
        if len(self._taken) > TRANSITIONS_REMEMBERED:
            del self._taken[next(iter(self._taken))]
        self._open.take(transition)

    def _take_device(self, row: Row) -> None:
        node, silencing = row["node"], self._open.silencing
        if (row["muted"] or row["retired"]) and len(silencing.mutes) >= MOST_NODES:
            raise Refusal(f"a site has at most {MOST_NODES:,} muted or retired nodes")
        silencing.mute(node, row["time"], row["muted"], row["retired"])
        if self._open.directory.update(node, row["name"], row["group"]):
            self._renamed.add(node)

    def _take_acknowledgement(self, row: Row) -> None:
        snooze = None if row["undo"] else row["snooze"]
        if snooze is not None and not 0 < snooze < float("inf"):
            raise Refusal(f"snooze: must be a positive number of seconds (got {snooze})")
        changes: Row = {"snoozed_until": row["time"] + snooze} if snooze else {"acknowledged": True}
        if row["undo"]:
            changes = {"acknowledged": False, "snoozed_until": None}
        if not self._open.amend(row["incident"], changes):
            raise Refusal(f"incident: none that is open has this id (got {row['incident']!r})")

    def _take_maintenance(self, row: Row) -> None:
        if row["node"] and row["group"]:
            raise Refusal("a maintenance window is for a node or for a group, not both")
        if not row["remove"] and (row["until"] or 0) <= row["time"]:
            raise Refusal("until: a maintenance window needs an end that is after its start")
        if not row["remove"] and len(self._open.silencing.windows) >= MOST_NODES:
            raise Refusal(f"a site has at most {MOST_NODES:,} maintenance windows")
        window = MaintenanceWindow(
            scope="node" if row["node"] else "group" if row["group"] else "site",
            target=row["node"] or row["group"],
            time=row["time"],
            until=0.0 if row["remove"] else row["until"],  # the next tick finds it expired
        )
        self._open.silencing.plan(window)
