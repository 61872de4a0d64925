"""The home's traffic and its script."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from motewatch_simulator.deployments.deployment import Deployment, Node
from motewatch_simulator.deployments.dice import Timers
from motewatch_simulator.deployments.home import servers
from motewatch_simulator.deployments.home.devices import DEVICES, POLL, SWITCHES
from motewatch_simulator.deployments.home.household import ROOMS, SIZE
from motewatch_simulator.deployments.home.presence import Presence
from motewatch_simulator.deployments.incidents import Round
from motewatch_simulator.deployments.sensors import Profile
from motewatch_simulator.deployments.weather import HOUR
from motewatch_simulator.frames import Columns, Frames, Indexed, Tables, texts
from motewatch_simulator.randomness import Floats, Ints, Seed
from motewatch_simulator.scenario import Deployed

STATIONS = {
    "living_room": (0.5, 0.5),
    "kitchen": (11.5, 0.5),
    "study": (11.5, 8.5),
    "bedroom": (0.5, 8.5),
}
PHONES = "phone:first", "phone:second"
LOST = 0.01
"""The share of reports that Zigbee's retries do not save."""
DIRECT_REACH = 4.5
"""Metres. A device that is farther from the coordinator goes through the nearest plug."""

WILL_SECONDS = 30.0
"""A broker takes about this long to notice that a client has gone."""

_PROFILES = [profile for _, profile in DEVICES.values()]
_ATTRIBUTES = list(dict.fromkeys(name for profile in _PROFILES for name in profile.attributes))
_NAMES, _IS_SWITCH = texts(_ATTRIBUTES), np.isin(_ATTRIBUTES, SWITCHES)
_COORDINATOR = len(DEVICES)


class Reporter:
    """One device's reporting on change. Zigbee2MQTT repeats the values that have not changed."""

    def __init__(self, profile: Profile) -> None:
        self._period = profile.period
        self._changes = [sensor.change for sensor in profile.sensors.values()]
        self._reported: list[float] = []
        self._heartbeat = 0.0

    def reports(self, times: Floats, values: Floats) -> Iterator[tuple[float, list[float]]]:
        """Batteries come after the sensors in `values`, and are told only with a heartbeat."""
        for time, row in zip(times.tolist(), values.tolist(), strict=True):
            if time >= self._heartbeat:
                self._heartbeat, self._reported = time + self._period - POLL / 2, row
                yield time, row.copy()
            elif changed := [
                column
                for column, change in enumerate(self._changes)
                if abs(row[column] - self._reported[column]) > change
            ]:
                for column in changed:
                    self._reported[column] = row[column]
                yield time, self._reported.copy()


class Home(Deployment):
    size, round_days = SIZE, 7
    attributes = tuple(name for name in _ATTRIBUTES if name not in SWITCHES)

    def __init__(self, name: str, plan: Deployed, seed: int, start: float) -> None:
        super().__init__(name, plan, _lay_out(Seed(seed)("layout")), seed, start)
        self._stations = self.gateways[self.gateways != _COORDINATOR]
        phones = np.flatnonzero([node.role == "tag" for node in self.nodes])
        self._presence = Presence(self, phones, self._stations)
        self._polls = Timers(np.full(len(DEVICES), POLL), self.dice, "polls", jitter=0)
        self._reporters = [Reporter(profile) for profile in _PROFILES]
        self._pending.append(self.describe(np.arange(len(DEVICES)), start))

    def messages(self, frames: Frames) -> pl.DataFrame:
        return servers.messages(frames)

    def _script(self, plan: Round) -> None:
        indoors = np.array([n for n in self._of_make("climate") if not _PROFILES[n].outdoors])
        plan.outage("server_outage", None, hours=2)
        plan.outage("gateway_outage", self._stations, hours=10)
        plan.plant("bias", indoors, "temperature", 6)
        plan.plant("stuck", indoors, "temperature")
        plan.plant("battery", self._of_make("climate", "motion"), "battery")
        plan.plant("dead", self._of_make("motion", "light"))
        plan.plant("unheard", self._of_make("plug"), lasts=0.2)

    def _of_make(self, *makes: str) -> Ints:
        return np.flatnonzero([profile.name in makes for profile in _PROFILES])

    def _traffic(self, begin: float, end: float) -> Iterator[Tables]:
        yield from self._presence.between(begin, end)
        yield from self._statuses(begin, end)
        nodes, times, values = self._reports(begin, end)
        if not len(nodes):
            return
        heard = self.dice.uniform("lost", nodes, times) >= LOST
        heard &= ~self.incidents.during(nodes, times, "unheard", "server_outage")
        heard &= ~self.incidents.during(np.array([_COORDINATOR]), times, "gateway_outage")
        yield {"truth/frames": {"node": self.named(nodes), "time": times, "receivers": 1 * heard}}
        nodes, times, values = nodes[heard], times[heard], values[heard]
        who: Columns = {"node": self.named(nodes), "time": times}
        packets: Columns = {
            "src": self.named(nodes),
            "dst": self.named(np.full(len(nodes), _COORDINATOR)),
            "time": times,
            "lqi": self._link_quality(nodes, times),
            "last_hop": np.ones(len(nodes), bool),
        }
        switches = {name: values[:, _ATTRIBUTES.index(name)] for name in SWITCHES}
        yield {
            "packets": packets,
            "readings": who | {"value": Indexed(_NAMES, np.where(_IS_SWITCH, np.nan, values))},
            "truth/switches": who | switches,
        }

    def _statuses(self, begin: float, end: float) -> Iterator[Tables]:
        """A station that stops leaves its MQTT will, and says that it is online on its return."""
        for outage in self.incidents.all:
            if outage.kind == "gateway_outage" and outage.node in self._stations:
                will = outage.since + WILL_SECONDS
                for time, online in (will, False), (outage.until, True):
                    if begin <= time < end and will < outage.until:
                        rows = self.describe(np.array([outage.node]), time)["devices"]
                        yield {"devices": {**rows, "online": [online]}}

    def _reports(self, begin: float, end: float) -> tuple[Ints, Floats, Floats]:
        """The sender and time of each report, and its row of `_ATTRIBUTES`, in order of time."""
        nodes, times = self._polls.between(begin, end)
        alive = ~self.incidents.during(nodes, times, "dead")
        values = np.full((len(nodes), len(_ATTRIBUTES)), np.nan)
        for node in np.unique(nodes[alive]):
            own, profile = np.flatnonzero(alive & (nodes == node)), _PROFILES[node]
            read = self.sensors.read(profile, nodes[own], times[own])
            columns = [_ATTRIBUTES.index(name) for name in read]
            rows = np.column_stack(list(read.values()))
            for time, row in self._reporters[node].reports(times[own], rows):
                values[own[np.searchsorted(times[own], time)], columns] = row
        sent = ~np.isnan(values).all(axis=1)
        return nodes[sent], times[sent], values[sent]

    def _link_quality(self, nodes: Ints, times: Floats) -> Floats:
        """The LQI of the last hop, which for a far device is a plug's."""
        plugs, places = self._of_make("plug"), self.places[: len(DEVICES)]
        metres = np.linalg.norm(places - self.places[_COORDINATOR], axis=1)
        nearest = plugs[np.linalg.norm(places[:, None] - places[plugs], axis=2).argmin(axis=1)]
        hops = np.where(metres <= DIRECT_REACH, np.arange(len(places)), nearest)[nodes]
        lqi: Floats = 220 - 18 * metres[hops] + 15 * self.dice.normal("antenna", hops)
        lqi += 12 * self.dice.smooth("lqi", times / (3 * HOUR), hops)
        lqi += 5 * self.dice.normal("lqi noise", nodes, times)
        return lqi.round().clip(1, 255)


def _lay_out(random: np.random.Generator) -> list[Node]:
    """The Zigbee devices, their coordinator, the base stations and the phones."""
    nodes = []
    for name, (room, profile) in DEVICES.items():
        x, y = random.normal((ROOMS[room].x, ROOMS[room].y), 0.7)
        title, group = _title(name), _title(name.partition("/")[0])
        nodes.append(Node(name, title, group, "sensor", x, -1 if profile.outdoors else y, profile))
    nodes.append(Node("Coordinator", "Coordinator", None, "gateway", 6, 4))
    for room_name, (x, y) in STATIONS.items():
        nodes.append(Node(room_name, f"{_title(room_name)} station", None, "gateway", x, y))
    return nodes + [Node(phone, phone, None, "tag", 2.5, 7) for phone in PHONES]


def _title(name: str) -> str:
    return name.replace("/", " ").replace("_", " ").capitalize()
