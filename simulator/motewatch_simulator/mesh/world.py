"""Everything that can change, and the controls that change it."""

import math
from dataclasses import asdict

import numpy as np

from motewatch.errors import Refusal
from motewatch_simulator.frames import Columns, Tables
from motewatch_simulator.mesh.network import Network
from motewatch_simulator.mesh.radio.interference import Source
from motewatch_simulator.mesh.radio.traffic import Traffic
from motewatch_simulator.mesh.sensors import faults
from motewatch_simulator.mesh.sensors.climate import Climate, Event
from motewatch_simulator.mesh.sensors.sensing import Sensing
from motewatch_simulator.messages import Control, Interferer
from motewatch_simulator.randomness import Ints, Seed
from motewatch_simulator.scenario import Scenario

# A jammer drowns any link, but spares enough frames for their signal to be measured.
JAMMER_POWER, JAMMER_SHARE = -40.0, 0.7
EVENT_DEGREES, EVENT_RADIUS, EVENT_SECONDS = 4.0, 8.0, 1800.0
LEAST_EVENT_SHARE = 0.25
"""The share of an event that a node must feel to be listed in its truth."""
MOST_EVENTS = 100
SENSOR_ACTIONS = ("fault", "clear", "event")
"""The controls that change nothing for the radios."""


class World:
    """Between one change and the next, its parts can be run for any length of time at once."""

    def __init__(self, scenario: Scenario, seed: Seed, start: float) -> None:
        self.scenario = scenario
        self.network = Network(scenario, seed, start)
        self.traffic = Traffic(scenario.radio, self.network, seed)
        self.climate = Climate(scenario, seed, start)
        self.sensing = Sensing(scenario.sensors, self.network, self.climate, seed)
        self._faults, self._events = seed("faults"), seed("events")

    def subject(self, control: Control) -> int:
        """The number of the node that a control names, if the control can apply to it."""
        node = self.network.number(control.node or "")
        if control.action in ("fault", "clear") and node not in self.sensing.nodes:
            raise Refusal(f"node: {control.node!r} has no sensors")
        return node

    def apply(self, control: Control, now: float) -> Tables:
        """Carry out a control, and return any rows that announce it."""
        until = now + (control.duration or math.inf)
        match control:
            case Control(action="move", x=float(x), y=float(y)):
                node = self.subject(control)
                self.traffic.channel.moved(node, self.network.move(now, node, x, y, control.z))
                return self.anchors(np.array([node]))
            case Control(action="jam", x=float(x), y=float(y)):
                self._jam(control, x, y, until)
            case Control(action="unjam"):
                self.traffic.interference.unjam(control.id)
            case Control(action="stop"):
                self.network.stop(self.subject(control), until)
            case Control(action="start"):
                self.network.down_until[self.subject(control)] = 0
            case Control(action="power", power=float(power)):
                self.traffic.channel.power[self.subject(control)] = power
            case Control(action="fault", kind=kind) if kind:
                node, period = self.subject(control), self.scenario.sensors.period
                self.sensing.faults[node] = faults.draw(kind, control, now, period, self._faults)
            case Control(action="clear"):
                self.sensing.faults.pop(self.subject(control), None)
            case Control(action="event", x=float(x), y=float(y)):
                return self._begin_event(control, x, y, now)
        return {}

    def next_change(self, now: float) -> float:
        """When the next stop, fault, jammer, event or room state ends."""
        down = self.network.down_until
        temporary: list[faults.Fault | Source | Event] = [
            *self.sensing.faults.values(),
            *self.traffic.interference.jammers.values(),
            *self.climate.events,
        ]
        ends = (each.until for each in temporary)
        return float(min(self.climate.room.until, down[down > now].min(initial=math.inf), *ends))

    def expiry_concerns_radios(self, now: float) -> bool:
        """Whether `expire` would end a jammer, or stop a node whose battery is flat."""
        flat = (fault for fault in self.sensing.faults.values() if fault.kind == "battery")
        jammers = self.traffic.interference.jammers.values()
        return any(each.until <= now for each in flat) or any(each.until <= now for each in jammers)

    def expire(self, now: float) -> Tables:
        """End what is over. A room state is labelled as it ends, when its span is known."""
        self.traffic.interference.expire(now)
        self.climate.events = [event for event in self.climate.events if event.until > now]
        for node in [node for node, fault in self.sensing.faults.items() if fault.until <= now]:
            if self.sensing.faults.pop(node).kind == "battery":
                self.network.stop(node, math.inf)
        room = self.climate.room
        if room.until > now:
            return {}
        time, until = self.network.stamp(np.array([[room.settled], [room.until]]))
        label: Columns = {"label": [room.label], "group": ["site"], "time": time, "until": until}
        labelled = room.since < self.scenario.room.labelled
        room.change(now)
        return {"labels": label} if labelled else {}

    def anchors(self, among: Ints) -> Tables:
        nodes = among[self.network.anchor[among]]
        x, y, z = self.network.places[nodes].round(3).T
        return {"anchors": {"node": self.network.named(nodes), "x": x, "y": y, "z": z}}

    def _jam(self, control: Control, x: float, y: float, until: float) -> None:
        interference, area = self.traffic.interference, self.scenario.area
        radius = control.radius or max(area.width, area.depth) / 5
        reach = Interferer(id=control.id or interference.free_name(), x=x, y=y, radius=radius)
        power = JAMMER_POWER if control.power is None else control.power
        share = JAMMER_SHARE if control.share is None else control.share
        interference.jam(Source(reach, power, share, until))

    def _begin_event(self, control: Control, x: float, y: float, now: float) -> Tables:
        if len(self.climate.events) >= MOST_EVENTS:
            raise Refusal(f"there are at most {MOST_EVENTS} events at a time")
        network, nodes = self.network, self.sensing.nodes
        places = network.places[nodes]
        # By default it is wide enough for three nodes to feel most of it.
        nearest = np.sort(np.hypot(places[:, 0] - x, places[:, 1] - y))[:3]
        radius = control.radius or float(nearest.max(initial=EVENT_RADIUS))
        usual = EVENT_DEGREES * float(self._events.choice([-1, 1]))
        size = usual if control.size is None else control.size
        event = Event(now, now + (control.duration or EVENT_SECONDS), x, y, radius, size)
        self.climate.events.append(event)
        time, until = network.stamp(np.array([event.time, event.until])).tolist()
        felt = network.names.gather(nodes[event.reach(places) >= LEAST_EVENT_SHARE]).to_list()
        truth = asdict(event) | {"time": time, "until": until, "nodes": felt}
        return {"truth/events": {name: [value] for name, value in truth.items()}}
