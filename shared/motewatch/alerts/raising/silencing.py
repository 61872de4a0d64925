"""What the operator has silenced: muted and retired nodes, and maintenance windows."""

from collections.abc import Callable, Iterable, Mapping

from motewatch.alerts.messages import NETWORK, Incident, MaintenanceWindow, Muted, Silenced
from motewatch.alerts.raising.pending import Pending
from motewatch.stream.processor import State


class Silencing:
    """It puts each change to its retained messages in `pending`."""

    def __init__(self, always_muted: Iterable[str], pending: Pending) -> None:
        self._always_muted, self._pending = set(always_muted), pending
        self.mutes: dict[str, Muted] = {}
        self.windows: dict[tuple[str, str | None], MaintenanceWindow] = {}

    def reason(
        self, incident: Incident, affected: list[str], groups: Mapping[str, str], now: float
    ) -> Silenced | None:
        """Why the incident raises no alert at this time of day, if it does not.

        An incident of the whole network is also silenced when all of the `affected` nodes are.
        """

        def is_muted(node: str) -> bool:
            return node in self.mutes or node in self._always_muted

        def is_in_maintenance(node: str) -> bool:
            scopes = ("site", None), ("group", groups.get(node)), ("node", node)
            windows = filter(None, map(self.windows.get, scopes))
            return any(window.time <= now < window.until for window in windows)

        def holds(test: Callable[[str], bool]) -> bool:
            of_network = incident.subject == NETWORK and bool(affected)
            return test(incident.subject) or (of_network and all(map(test, affected)))

        if holds(is_muted):
            return "muted"
        if holds(is_in_maintenance):
            return "maintenance"
        return "snoozed" if now < (incident.snoozed_until or 0) else None

    def retired_at(self, node: str) -> float | None:
        return mute.time if (mute := self.mutes.get(node)) and mute.retired else None

    def mute(self, node: str, time: float, muted: bool | None, retired: bool | None) -> None:
        """None leaves a flag as it was."""
        before = self.mutes.get(node) or Muted(node=node, time=time, muted=False, retired=False)
        muted = before.muted if muted is None else muted
        retired = before.retired if retired is None else retired
        if (muted, retired) != (before.muted, before.retired):
            self.mutes[node] = Muted(node=node, time=time, muted=muted, retired=retired)
            self._pending.add(self.mutes[node], gone=not (muted or retired))
            if not (muted or retired):
                del self.mutes[node]

    def plan(self, window: MaintenanceWindow) -> None:
        """It replaces an earlier window of the same node, group or site."""
        self.windows[window.scope, window.target] = window
        self._pending.add(window)

    def expire(self, now: float) -> None:
        for scope in [scope for scope, window in self.windows.items() if window.until <= now]:
            self._pending.add(self.windows.pop(scope), gone=True)

    def snapshot(self) -> State:
        return {
            "mutes": [mute.model_dump() for mute in self.mutes.values()],
            "windows": [window.model_dump() for window in self.windows.values()],
        }

    def restore(self, state: State) -> None:
        for fields in state["mutes"]:
            self.mute(**fields)
        for fields in state["windows"]:
            self.plan(MaintenanceWindow(**fields))
