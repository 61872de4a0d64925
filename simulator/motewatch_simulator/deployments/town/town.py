"""The town's traffic and its script."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from motewatch.positions.geodesy import Origin
from motewatch_simulator.deployments.deployment import Deployment
from motewatch_simulator.deployments.dice import Timers
from motewatch_simulator.deployments.incidents import Round
from motewatch_simulator.deployments.sensors import running_totals
from motewatch_simulator.deployments.town import chirpstack, layout
from motewatch_simulator.deployments.town.devices import (
    BIN,
    MAKES,
    OUTDOOR,
    ROOM,
    TRACKER,
    WATER,
    Make,
)
from motewatch_simulator.deployments.town.radio import Radio, airtime
from motewatch_simulator.deployments.weather import DAY, MINUTE
from motewatch_simulator.frames import Columns, Frames, Indexed, Tables, texts
from motewatch_simulator.randomness import Flags, Floats, Ints, Seed
from motewatch_simulator.scenario import Deployed

CLOCK_ERROR = 0.002
"""σ of the share by which a device's period differs from its make's."""
TOO_OFTEN = 20
"""How many times as often as usual a device sends when it sends too often."""
LOOP_JOINS = 0.7
"""The share of its frames before which a device in a rejoin loop joins again."""
REJOIN_EVERY = 90 * DAY
"""The mean time between a healthy device's joins."""
JOIN_LEAD = 0.01
"""Seconds by which a join is reported before the first frame of its session."""
GPS_ERROR, GPS_MISSES = 8.0, 0.05
"""σ in metres, and the share of frames that have no fix."""
WELL_HEARD, STRONG = 0.0, 12.0
"""dB of SNR at the best gateway. On such devices an incident cannot be taken for a weak link."""
FEWEST_CANDIDATES = 5
"""Where fewer of a make are heard so well, this many of its best-heard are chosen from."""

_ATTRIBUTES = (*dict.fromkeys(name for make in MAKES for name in make.attributes), "battery_level")
_NAMES = texts(_ATTRIBUTES)
_ADDRESSES = 2**14
"""The size of the pool from which each session takes its device address."""


class Town(Deployment):
    size, origin, round_days = layout.SIZE, Origin(52.2, -1.0), 30
    attributes = _ATTRIBUTES

    def __init__(self, name: str, plan: Deployed, seed: int, start: float) -> None:
        nodes = layout.lay_out(plan.devices, Seed(seed)("layout"))
        super().__init__(name, plan, nodes, seed, start)
        self._makes = makes = [node.profile for node in nodes if isinstance(node.profile, Make)]
        self._radio, devices = Radio(self, makes, Seed(seed)), np.arange(len(makes))
        self._make = np.array([MAKES.index(make) for make in makes])
        self._payload_bytes = np.array([make.payload_bytes for make in makes])
        self._status = np.array([make.status for make in makes])
        self._periods = np.array([make.period for make in makes])
        self._periods *= 1 + CLOCK_ERROR * self.dice.normal("clock", devices)
        self._timers = Timers(self._periods, self.dice, "uplinks")
        self._polls = [
            (make.state, own, Timers(np.full(len(own), MINUTE), self.dice, make.name, jitter=0))
            for make in MAKES
            if make.state and len(own := self.having(make))
        ]
        # The network is not new, so the counters have been running for up to half a year.
        age = 180 * DAY * self.dice.uniform("age", devices)
        self._counters = (age / self._periods).astype(np.int64)
        self._joins = np.zeros(len(makes), np.int64)
        self._introduced = np.zeros(len(makes), bool)
        addresses = Seed(seed)("addresses").choice(2**25, _ADDRESSES, replace=False)
        self._addresses = texts([f"{address:08x}" for address in addresses.tolist()])

    def messages(self, frames: Frames) -> pl.DataFrame:
        return chirpstack.messages(self, frames)

    def _script(self, plan: Round) -> None:
        best = self._radio.mean_snr.max(axis=1)

        def heard(*makes: Make, snr: float = WELL_HEARD) -> Ints:
            """The devices of these makes that are heard so well, or else the best-heard few."""
            own = self.having(*makes)
            return own.compress(best[own] >= min(snr, np.sort(best[own])[-FEWEST_CANDIDATES:][0]))

        plan.outage("server_outage", None, hours=2)
        plan.outage("gateway_outage", self.gateways[:1], hours=6)
        plan.outage("gateway_outage", self.gateways, hours=1.5)
        plan.outage("gateway_outage", self.gateways, hours=14)
        plan.plant("antenna_loss", self.gateways, size=12)
        plan.plant("stuck_at_sf12", heard(ROOM, OUTDOOR, BIN, snr=STRONG))
        plan.plant("bias", heard(ROOM), "temperature", 8)
        plan.plant("bias", heard(OUTDOOR), "temperature", 5)
        plan.plant("stuck", heard(ROOM), "temperature")
        plan.plant("stuck", heard(OUTDOOR), "humidity", lasts=0.15)
        for make in ROOM, OUTDOOR, WATER, BIN:
            plan.plant("battery", heard(make), make.batteries[0].attribute)
        plan.plant("rejoin_loop", heard(ROOM, OUTDOOR), lasts=0.1)
        plan.plant("sends_too_often", heard(BIN), lasts=0.2)
        plan.plant("dead", heard(ROOM, OUTDOOR))
        plan.plant("dead", heard(WATER))
        plan.plant("unheard", heard(WATER, BIN), lasts=4 / 30)
        plan.plant("unheard", heard(ROOM, OUTDOOR), lasts=2 / 30)
        plan.plant("stuck", heard(ROOM), "co2", lasts=0.2)

    def _move(self, node: int, x: float, y: float) -> None:
        super()._move(node, x, y)
        self._radio.survey()

    def _traffic(self, begin: float, end: float) -> Iterator[Tables]:
        nodes, times, regular = self._uplinks(begin, end)
        if not len(nodes):
            return
        places, moving = self.places[nodes], self._make[nodes] == MAKES.index(TRACKER)
        places[moving] = layout.drive(self.dice, nodes[moving], times[moving], places[moving])
        yield self.true_nodes(nodes[moving], times[moving], places[moving])

        joined = self._joined(nodes, times, regular)
        seq, sessions = self._count(nodes, joined)
        sf, heard, rssi, snr = self._radio.receive(nodes, times, places)
        receivers = heard.sum(axis=1)
        delivered, seconds = receivers > 0, airtime(sf, self._payload_bytes[nodes])
        yield self._announce(nodes[delivered], times[delivered], joined[delivered])
        yield self._readings(nodes, times, delivered, regular)
        frame, gateway = np.nonzero(heard)
        packets: Columns = {
            "src": self.named(nodes[frame]),
            "dst": self.named(self.gateways[gateway]),
            "session": Indexed(self._addresses, sessions[frame]),
            "time": times[frame],
            "seq": seq[frame],
            "rssi": rssi[heard],
            "snr": snr[heard],
            "sf": sf[frame],
            "airtime": seconds[frame],
            **{name: fix[frame] for name, fix in self._fixes(nodes, times, places, moving).items()},
        }
        truth: Columns = {"node": self.named(nodes), "time": times, "seq": seq}
        yield {"packets": packets, "truth/frames": truth | {"receivers": receivers}}

    def _uplinks(self, begin: float, end: float) -> tuple[Ints, Floats, Flags]:
        """Each frame's sender and time, and whether the sender's regular timer caused it."""
        causes = [self._timers.between(begin, end)]
        for state, own, polls in self._polls:
            members, times = polls.between(begin, end)
            now, before = (state(self.dice, own[members], at) for at in (times, times - MINUTE))
            causes.append((own[members][now != before], times[now != before]))
        for incident in self.incidents.all:
            if incident.kind == "sends_too_often":
                period = self._periods[[incident.node]] / TOO_OFTEN
                times = Timers(period, self.dice, "too often").between(begin, end)[1]
                times = times[incident.covers(times)]
                causes.append((np.full(len(times), incident.node), times))
        nodes, times = (np.concatenate(column) for column in zip(*causes, strict=True))
        regular = np.arange(len(nodes)) < len(causes[0][0])
        silent = self.incidents.during(nodes, times, "dead")
        silent |= regular & self.incidents.during(nodes, times, "sends_too_often")
        order = np.argsort(times, kind="stable")
        order = order[~silent[order]]
        return nodes[order], times[order], regular[order]

    def _joined(self, nodes: Ints, times: Floats, regular: Flags) -> Flags:
        """Whether each frame is the first of a new session."""
        looping = self.incidents.during(nodes, times, "rejoin_loop")
        chance = np.where(looping, LOOP_JOINS, self._periods[nodes] / REJOIN_EVERY)
        revived = self.incidents.during(nodes, times - self._periods[nodes], "dead")
        return regular & (revived | (self.dice.uniform("join", nodes, times) < chance))

    def _count(self, nodes: Ints, joined: Flags) -> tuple[Ints, Ints]:
        """Each frame's counter, and the number of its session's address."""
        joins_before = self._joins[nodes]
        joins = running_totals(self._joins, nodes, joined.astype(np.int64))
        in_session = pl.int_range(pl.len()).over("node", "joins")
        seq = (
            pl.DataFrame({"node": nodes, "joins": joins}).select(in_session).to_series().to_numpy()
        )
        seq = seq + np.where(joins == joins_before, self._counters[nodes], 0)
        senders, last = np.unique(nodes[::-1], return_index=True)
        self._counters[senders] = seq[::-1][last] + 1
        # An odd step visits the whole pool before a device gets the same address again.
        return seq, (nodes + joins * (len(self._makes) | 1)) % _ADDRESSES

    def _announce(self, nodes: Ints, times: Floats, joined: Flags) -> Tables:
        """The server names a device with its first frame, and tells of each join."""
        first = np.zeros(len(nodes), bool)
        first[np.unique(nodes, return_index=True)[1]] = True
        news = joined | (first & ~self._introduced[nodes])
        self._introduced[nodes] = True
        return self.describe(nodes[news], times[news] - JOIN_LEAD, joined[news])

    def _readings(self, nodes: Ints, times: Floats, delivered: Flags, regular: Flags) -> Tables:
        """Each delivered frame's values. Once a day the server's battery level follows them."""
        # Each frame has two rows of values: its codec's, and the server's status.
        values = np.full((len(nodes), 2, len(_NAMES)), np.nan)
        for number in np.unique(self._make[nodes]):
            own = np.flatnonzero(self._make[nodes] == number)
            for name, column in self.sensors.read(MAKES[number], nodes[own], times[own]).items():
                values[own, 0, _ATTRIBUTES.index(name)] = column
        since_request = (times + DAY * self.dice.uniform("status request", nodes)) % DAY
        asked = regular & self._status[nodes] & (since_request < self._periods[nodes])
        # A device answers in 254ths.
        level = np.rint(254 * self.sensors.charge(nodes[asked], times[asked]))
        values[asked, 1, _ATTRIBUTES.index("battery_level")] = (level / 2.54).round(2)
        frame, part = np.nonzero(np.column_stack([delivered, delivered & asked]))
        who: Columns = {"node": self.named(nodes[frame]), "time": times[frame]}
        return {"readings": who | {"value": Indexed(_NAMES, values[frame, part])}}

    def _fixes(
        self, nodes: Ints, times: Floats, places: Floats, moving: Flags
    ) -> dict[str, Floats]:
        """Each frame's GPS position, or NaN."""
        fixed = moving & (self.dice.uniform("no fix", nodes, times) >= GPS_MISSES)
        error = self.dice.normal("gps", nodes[fixed, None], times[fixed, None], np.arange(2))
        found = self.coordinates(places[fixed] + GPS_ERROR * error)
        fixes = {name: np.full(len(nodes), np.nan) for name in ("latitude", "longitude")}
        for name, column in fixes.items():
            column[fixed] = found[name]
        return fixes
