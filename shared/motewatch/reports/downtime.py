"""When each device was silent and each receiver down, within a span."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from motewatch.alerts.messages import NETWORK, Incident
from motewatch.links.messages import Node
from motewatch.reports.model import Interval


@dataclass(frozen=True)
class Downtime:
    intervals: list[Interval]
    """In order, without overlap, and cut to the time in service."""
    uptime: float | None
    """None if the node was not in service at all."""
    since: float | None
    """The start of the node's own trouble, if that still lasts at the end."""


class Outages:
    """Takes them from the incidents, and for what has none of its own, from the nodes' states."""

    def __init__(self, incidents: Sequence[Incident], nodes: Mapping[str, Node]) -> None:
        self._intervals: dict[tuple[str, str], list[Interval]] = defaultdict(list)
        cut_off: set[str] = set()
        for incident in incidents:
            until = inf if incident.until is None else incident.until
            self._intervals[incident.rule, incident.subject].append((incident.since, until))
            if incident.rule == "receiver_down" and incident.until is None:
                cut_off.update(incident.nodes or ())
        self._network = self._intervals["network_silent", NETWORK]
        self.network_is_silent = any(until == inf for _, until in self._network)
        # While the whole network is silent, a node's state says nothing about the node itself.
        for node in nodes.values():
            if node.node in cut_off or not self.network_is_silent:
                if node.state == "silent" and node.last_heard is not None:
                    self._intervals["node_silent", node.node].append((node.last_heard, inf))
                elif node.state == "down":
                    self._intervals["receiver_down", node.node].append((node.time, inf))

    def of_device(self, node: str, service: Interval, counted: bool) -> Downtime:
        """An outage of the network counts too, unless a frame counter has since shown its cost."""
        shared = [(since, until) for since, until in self._network if until == inf or not counted]
        return _downtime(self._intervals["node_silent", node], shared, service)

    def of_receiver(self, node: str, service: Interval) -> Downtime:
        return _downtime(self._intervals["receiver_down", node], [], service)


def _downtime(own: list[Interval], shared: list[Interval], service: Interval) -> Downtime:
    start, end = service
    if end <= start:
        return Downtime([], None, None)
    intervals = _united((max(since, start), min(until, end)) for since, until in own + shared)
    down = sum(until - since for since, until in intervals)
    lasting = min((since for since, until in own if since < end < until), default=None)
    return Downtime(intervals, round(1 - down / (end - start), 4), lasting)


def _united(intervals: Iterable[Interval]) -> list[Interval]:
    """
    >>> _united([(5, 9), (1, 2), (4, 6), (12, 10)])
    [(1, 2), (4, 9)]
    """
    united: list[Interval] = []
    for since, until in sorted(intervals):
        if united and since <= united[-1][1]:
            united[-1] = united[-1][0], max(united[-1][1], until)
        elif since < until:
            united.append((since, until))
    return united
