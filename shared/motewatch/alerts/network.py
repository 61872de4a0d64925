"""The rules on `nodes`. Links are not looked at: only what a node loses in all matters."""

import math
from dataclasses import astuple, dataclass

from motewatch.alerts.ledger import Ledger, Trouble
from motewatch.alerts.settings import AlertSettings
from motewatch.alerts.timeline import Timeline
from motewatch.links.messages import Node
from motewatch.stream.processor import State

NETWORK = "network"
"""The subject of `network_silent`."""
CROWD = 3
"""Nodes that are less likely to have stopped one by one than for a common reason."""
GATHER = 3.0
"""Seconds within which the results on one failure arrive, each node's at most once a second."""
PERIODS = 10
"""Its own periods that a node is given to be heard again once its receiver is back."""
LEAST_FRAMES = 50
"""With fewer, chance alone takes a delivery of 0.9 below 0.8 more than once in a hundred."""

_CAUSES = {"weak_signal": ": weak signal", "interference": ": interference"}


@dataclass(slots=True)
class Stranded:
    """A node that fell silent with its receivers, and may itself be in order."""

    time: float
    """A receiver that has failed since then accounts for it."""
    pace: float
    due: float
    """The `Timeline.elapsed` until which such a receiver's result may still come."""
    excused: float = 0.0
    """The site's time until which it is waited for."""


class NetworkRules:
    """One failure is one alert: nodes that only lost their receiver raise none of their own."""

    def __init__(self, settings: AlertSettings, timeline: Timeline, ledger: Ledger) -> None:
        self._settings, self._timeline, self._ledger = settings, timeline, ledger
        self._stranded: dict[str, Stranded] = {}
        self._deaf: dict[str, float] = {}
        """Senders that have stopped hearing, and when they had then last been heard."""
        self._failed: dict[str, float] = {}
        """Receivers that are down or silent, and since when."""
        self._hanging: dict[str, float] = {}
        """Nodes whose poor delivery is put down to a receiver's failure, and its time."""
        self._failure = 0.0
        """The time of the latest failure, even if it is over."""
        self._returned = False
        """Whether a stranded node has been heard since the last tick."""

    def judge(self, node: Node) -> None:
        stopped = node.state in ("silent", "down")
        if not stopped:
            self._failed.pop(node.node, None)
        self._presence(node)
        self._hearing(node)
        if not stopped and not self._timeline.is_past("nodes", node.node):
            self._delivery(node)

    def tick(self) -> None:
        """Tell of the stranded nodes that no receiver's alert accounts for."""
        ledger, nodes = self._ledger, self._unaccounted()
        if len(nodes) >= CROWD:
            message = f"{len(nodes)} nodes have fallen silent, and so have their receivers"
            ledger.report(Trouble("network_silent", NETWORK, message, "receiver_down", nodes=nodes))
            return
        ledger.end("network_silent", NETWORK, "The network is no longer silent")
        for node in nodes:
            message = f"{node} has fallen silent, and so have its receivers"
            ledger.report(Trouble("node_silent", node, message, "receiver_down"))

    def forget(self, node: str) -> None:
        for table in self._deaf, self._stranded, self._failed, self._hanging:
            table.pop(node, None)

    def snapshot(self) -> State:
        return {
            "stranded": {node: astuple(own) for node, own in self._stranded.items()},
            "times": [self._deaf, self._failed, self._hanging, self._failure],
            "returned": self._returned,
        }

    def restore(self, state: State) -> None:
        self._stranded = {node: Stranded(*own) for node, own in state["stranded"].items()}
        self._deaf, self._failed, self._hanging, self._failure = state["times"]
        self._returned = state["returned"]

    def _unaccounted(self) -> list[str]:
        returned, self._returned = self._returned, False
        if not self._stranded:
            return []
        ledger, time = self._ledger, self._timeline.time
        failures = (at for receiver, at in self._failed.items() if not ledger.is_retired(receiver))
        latest, waited = max(failures, default=-math.inf), {}
        for node, own in self._stranded.items():
            if returned or latest >= own.time:
                own.excused = time + max(PERIODS * own.pace, GATHER)
            elif own.excused <= time and not ledger.is_muted(node):
                waited[node] = own.due <= self._timeline.elapsed
        return sorted(waited) if any(waited.values()) else []

    def _presence(self, node: Node) -> None:
        name, silent, pace = node.node, node.state == "silent", node.pace or 0.0
        if silent and (node.cause == "receiver_down" or name in self._hanging):
            # Clocks differ a little, and a receiver's last frame may be the node's last but one.
            time = min(node.time - pace - GATHER, self._hanging.get(name, math.inf))
            self._stranded.setdefault(name, Stranded(time, pace, self._timeline.elapsed + GATHER))
            return
        if self._stranded.pop(name, None) and not silent:
            self._returned = True
        if silent:
            usually = f"; it sent every {round(pace, 2):g} s" if pace else ""
            self._fail(node, Trouble("node_silent", name, f"{_called(node)} is silent{usually}"))
        elif node.online is False and node.role != "receiver":
            message = f"{_called(node)} is offline, says its network"
            self._ledger.report(Trouble("node_silent", name, message, "sender_down"))
        else:
            self._ledger.end("node_silent", name, f"{_called(node)} is heard again")

    def _hearing(self, node: Node) -> None:
        name = node.node
        if node.state != "down":
            self._deaf.pop(name, None)
            if node.state != "silent":
                self._ledger.end("receiver_down", name, f"{_called(node)} is receiving again")
            return
        if node.last_heard is not None:
            # A mote that stops is missed as a receiver first. Only one that sends on is just deaf.
            first = self._deaf.setdefault(name, node.last_heard)
            if node.last_heard - first <= 2 * (node.pace or 0):
                return
        message = f"{_called(node)} has stopped receiving; it heard {node.senders} senders"
        self._fail(node, Trouble("receiver_down", name, message))

    def _fail(self, node: Node, trouble: Trouble) -> None:
        trouble.cause = node.cause
        self._ledger.report(trouble)
        if node.senders and node.node not in self._failed:
            # A receiver with a wrong clock must not account for all that is yet to happen.
            self._failed[node.node] = time = min(node.time, self._timeline.time)
            self._failure = max(self._failure, time)
            # The forecasts that it pulled down may have come just before it.
            for (rule, name, _), found in list(self._ledger.troubles.items()):
                forecast = rule == "delivery_degraded" and found.cause is None
                if forecast and self._ledger.withdraw(rule, name):
                    self._hanging[name] = time

    def _delivery(self, node: Node) -> None:
        if node.delivery is None:
            return
        least, name, now = self._settings.delivery, node.node, node.delivery
        ahead = node.delivery_forecast if self._settings.forecast else None
        worst = now if ahead is None else min(now, ahead)
        # A forecast has no cause yet. One that falls within a window of a failure is taken for its
        # effect, as is a poor delivery that began so.
        recent = node.time - self._failure < node.frames * (node.pace or 0)
        follows = node.cause is None or (name in self._hanging and node.cause != "interference")
        if worst < least and (node.cause == "receiver_down" or (recent and follows)):
            self._hanging.setdefault(name, self._failure)
            return
        if worst >= least + (1 - least) / 4:
            self._ledger.end("delivery_degraded", name, f"{_called(node)} delivers {now:.0%} again")
        elif worst >= least:
            self._ledger.withdraw("delivery_degraded", name)
            return
        elif node.frames >= LEAST_FRAMES:
            verb = f"delivers {now:.0%}" if now < least else f"is forecast to deliver {worst:.0%}"
            message = f"{_called(node)} {verb} of its frames{_CAUSES.get(node.cause or '', '')}"
            trouble = Trouble("delivery_degraded", name, message, node.cause)
            trouble.due = self._timeline.elapsed + GATHER * (node.cause is None)
            self._ledger.report(trouble)
        self._hanging.pop(name, None)


def _called(node: Node) -> str:
    return f"{node.name} ({node.node})" if node.name not in (None, node.node) else node.node
