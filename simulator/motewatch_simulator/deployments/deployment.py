"""What the town and the home have in common: nodes, a script, controls and the truth."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, get_args

import numpy as np
import polars as pl

from motewatch.errors import Refusal
from motewatch.positions.geodesy import Origin
from motewatch_simulator.deployments.dice import Dice
from motewatch_simulator.deployments.incidents import NETWORK, RULES, Incident, Incidents, Round
from motewatch_simulator.deployments.sensors import Profile, Sensors
from motewatch_simulator.deployments.weather import DAY
from motewatch_simulator.frames import Columns, Frames, Indexed, Tables, texts
from motewatch_simulator.messages import Action, Control, FaultKind, IncidentKind, Role
from motewatch_simulator.randomness import Flags, Floats, Ints, Seed
from motewatch_simulator.scenario import Deployed

ACTIONS: list[Action] = ["move", "stop", "start", "fault", "clear"]
FAULTS: tuple[FaultKind, ...] = get_args(FaultKind)
STOPS: tuple[IncidentKind, ...] = "dead", "gateway_outage"
FAULT_STEPS = 50
"""A fault with no size is this many steps of its sensor's resolution: 5 °C on a thermometer."""
MOST_INCIDENTS = 1_000
"""Every report is checked against each incident, so controls cannot add them without bound."""


@dataclass(frozen=True, slots=True)
class Node:
    id: str
    name: str
    group: str | None
    role: Role
    x: float
    y: float
    profile: Profile | None = None


class Deployment(ABC):
    """Nodes are numbered in the order of `nodes`. Its times are Unix seconds."""

    size: ClassVar[tuple[float, float]]
    """The width and the depth, in metres."""
    origin: ClassVar[Origin | None] = None
    """Where x and y are 0, if the site is on a map."""
    round_days: ClassVar[float]
    """The usual length of one round of the script."""
    attributes: ClassVar[tuple[str, ...]]
    """Every name that its readings can have."""
    stride = DAY
    """The most seconds that are worked out in one go."""

    def __init__(self, name: str, plan: Deployed, nodes: list[Node], seed: int, start: float):
        self._name, self._plan, self._seed, self.nodes = name, plan, Seed(seed), nodes
        self.start = self._now = start
        self.ids = texts([node.id for node in nodes])
        self.places = np.array([(node.x, node.y) for node in nodes])
        self.gateways = np.flatnonzero([node.role == "gateway" for node in nodes])
        self.dice, self.incidents = Dice(seed), Incidents()
        self.sensors = Sensors(len(nodes), self.dice, self.incidents, start)
        self._rounds = 0
        self._pending = [*self.references(), self._world()]
        self._pending.append(self.true_nodes(np.arange(len(nodes)), np.full(len(nodes), start)))

    @abstractmethod
    def messages(self, frames: Frames) -> pl.DataFrame:
        """What `run` gave, as the network's own server publishes it: `topic, time, payload`."""

    @abstractmethod
    def _traffic(self, begin: float, end: float) -> Iterator[Tables]:
        """What is sent from `begin` until before `end`."""

    @abstractmethod
    def _script(self, plan: Round) -> None:
        """Plant one round's incidents."""

    def references(self) -> list[Tables]:
        """What an operator enters by hand: the receivers' places and names."""
        return [self._anchors(self.gateways), self.describe(self.gateways, self._now)]

    def run(self, elapsed: float) -> Iterator[Tables]:
        pending, self._pending = self._pending, []
        yield from pending
        while (begin := self._now) < self.start + elapsed:
            end = min(self.start + elapsed, begin + self.stride)
            self._plan_until(end)
            yield from self._traffic(begin, end)
            yield from self._incident_truth(begin, end)
            self._now = end

    def control(self, control: Control) -> None:
        if control.action not in ACTIONS:
            raise Refusal(f"action: this scenario takes only {', '.join(ACTIONS)}")
        node, now = self.ids.index_of(control.node), self._now
        if node is None:
            raise Refusal(f"node: the scenario has none named {control.node!r:.60}")
        if control.action in ("stop", "fault") and len(self.incidents.all) >= MOST_INCIDENTS:
            raise Refusal(f"there are at most {MOST_INCIDENTS:,} incidents at a time")
        match control:
            case Control(action="move", x=float(x), y=float(y)):
                self._move(node, x, y)
            case Control(action="stop"):
                until = now + (control.duration or math.inf)
                stop: IncidentKind = "gateway_outage" if node in self.gateways else "dead"
                self.incidents.add(Incident(stop, node, now, until))
            case Control(action="start"):
                self.incidents.end(node, now, *STOPS, "battery")
            case Control(action="fault", kind=kind) if kind:
                fault = self._fault(node, kind, control)
                self.incidents.end(node, now, *FAULTS)
                self.incidents.add(fault)
            case Control(action="clear"):
                self.incidents.end(node, now, *FAULTS)

    def catalogue(self) -> pl.DataFrame:
        """A row for each node, with its present place."""
        rows = [
            {"node": node.id, "name": node.name, "group": node.group, "role": node.role}
            | {"profile": node.profile and node.profile.name}
            | {"period": node.profile and node.profile.period}
            for node in self.nodes
        ]
        places = pl.DataFrame(self.coordinates(self.places))
        return pl.DataFrame(rows, infer_schema_length=None).hstack(places)

    def having(self, *profiles: Profile) -> Ints:
        return np.flatnonzero([node.profile in profiles for node in self.nodes])

    def named(self, nodes: Ints) -> Indexed:
        return Indexed(self.ids, nodes)

    def coordinates(self, places: Floats) -> dict[str, Floats]:
        """Rows of x and y as columns, with their degrees if the site is on a map."""
        x, y = places.T.round(2)
        if not self.origin:
            return {"x": x, "y": y}
        latitude, longitude = np.round(self.origin.degrees(x, y), 6)
        return {"x": x, "y": y, "latitude": latitude, "longitude": longitude}

    def describe(self, nodes: Ints, times: Floats | float, joined: Flags | bool = False) -> Tables:
        """Rows of `devices`. Where `joined` is true, the node has also just joined."""
        described = [self.nodes[node] for node in nodes]
        devices: Columns = {
            "node": self.named(nodes),
            "time": np.broadcast_to(times, len(nodes)).round(3),
            "name": [node.name for node in described],
            "group": [node.group for node in described],
            "profile": [node.profile and node.profile.name for node in described],
            "joined": [True if each else None for each in np.broadcast_to(joined, len(nodes))],
            "online": [None] * len(nodes),
        }
        return {"devices": devices}

    def true_nodes(self, nodes: Ints, times: Floats, places: Floats | None = None) -> Tables:
        x, y = (self.places[nodes] if places is None else places).T.round(2)
        faults = np.full(len(nodes), None)
        for fault, rows in self.incidents.affecting(nodes, times, *FAULTS):
            faults[rows] = fault.kind
        truth: Columns = {
            "node": self.named(nodes),
            "time": times.round(3),
            "x": x,
            "y": y,
            "z": np.zeros(len(nodes)),
            "role": [self.nodes[node].role for node in nodes],
            "anchor": np.isin(nodes, self.gateways),
            "stopped": self.incidents.during(nodes, times, *STOPS),
            "fault": faults.tolist(),
        }
        return {"truth/nodes": truth}

    def _move(self, node: int, x: float, y: float) -> None:
        if self.nodes[node].role == "tag":
            raise Refusal(f"node: {self.ids[node]!r} follows its own route")
        self.places[node], nodes = (x, y), np.array([node])
        self._pending.append(self.true_nodes(nodes, np.array([self._now])))
        self._pending.append(self._anchors(np.intersect1d(nodes, self.gateways)))

    def _fault(self, node: int, kind: FaultKind, asked: Control) -> Incident:
        profile, now = self.nodes[node].profile, self._now
        if not profile or not profile.sensors:
            raise Refusal(f"node: {asked.node!r} has no sensors")
        if kind == "battery":
            return Incident(kind, node, now, math.inf, size=asked.duration or DAY)
        attribute: str = asked.attribute or profile.attributes[0]
        if attribute not in profile.sensors:
            raise Refusal(f"attribute: {asked.node!r} does not measure {attribute}")
        size = FAULT_STEPS * profile.sensors[attribute].step if asked.size is None else asked.size
        lasts = profile.period if kind == "spike" else asked.duration or math.inf
        return Incident(kind, node, now, now + lasts, attribute, size)

    def _plan_until(self, end: float) -> None:
        """Plan each round as it begins, and forget the incidents that are long over."""
        length = (self._plan.round_days or self.round_days) * DAY
        while self._plan.incidents and (begin := self.start + self._rounds * length) < end:
            plan = Round(begin, length, self._seed(f"round {self._rounds}"))
            self._script(plan)
            for incident in plan.planned:
                self.incidents.add(incident)
            self._rounds += 1
        self.incidents.all = [each for each in self.incidents.all if each.until > self._now - DAY]

    def _incident_truth(self, begin: float, end: float) -> Iterator[Tables]:
        """Each incident, and the state of its node, as it begins and as it ends."""
        real = [each for each in self.incidents.all if each.since < each.until]
        edges = [(time, each) for each in real for time in (each.since, each.until)]
        for time, incident in sorted(edges, key=lambda edge: edge[0]):
            if begin <= time < end:
                truth = {
                    "subject": "network" if incident.node == NETWORK else self.ids[incident.node],
                    "kind": incident.kind,
                    "time": float(time),
                    "since": float(incident.since),
                    "until": float(time) if time == incident.until else None,
                    "rule": RULES[incident.kind],
                    "attribute": incident.attribute,
                    "size": float(incident.size) or None,
                }
                yield {"truth/incidents": {name: [value] for name, value in truth.items()}}
                if incident.node != NETWORK:
                    yield self.true_nodes(np.array([incident.node]), np.array([float(time)]))

    def _anchors(self, nodes: Ints) -> Tables:
        return {"anchors": {"node": self.named(nodes), **self.coordinates(self.places[nodes])}}

    def _world(self) -> Tables:
        width, depth = self.size
        world = {"time": self.start, "scenario": self._name, "width": width, "depth": depth}
        lists = {"jammers": [], "wifi": [], "actions": ACTIONS}
        return {"truth/world": {name: [value] for name, value in {**world, **lists}.items()}}
