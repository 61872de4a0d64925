"""From verdicts on values to messages: one for each spike, lasting fault and shared event."""

from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from motewatch.outliers.events import GATHER, Events, Report
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.sharing import YOUNG
from motewatch.outliers.verdicts import BIAS, DRIFT, EVENT, KINDS, SPIKE
from motewatch.stream.processor import State

CALM = 8
"""Sound values in a row that end an episode."""
REPEATED = 3
"""Outliers in one episode that make a sensor faulty, even if each is only a spike."""
PAUSE = 2.0
"""Seconds of silence after which nothing waits, if the site sends faster than its clocks run."""

_GATHERING = -1
"""In place of a channel, for the changes that the next event will be made of."""
_REPORTED = ("node", "time", "score", "attribute", "value", "expected", "elapsed", "pace")


class Value(NamedTuple):
    """A value and the verdict on it."""

    channel: int
    node: str
    attribute: str
    time: float
    value: float
    expected: float
    score: float
    kind: int
    elapsed: float
    pace: float
    strength: float

    def report(self) -> Report:
        sound = self.kind <= EVENT
        content = f"{self.node}\0{self.attribute}\0{self.time!r}\0{self.value!r}\0{sound}"
        fields = {name: getattr(self, name) for name in _REPORTED}
        return {
            "id": xxh3_64_hexdigest(content.encode()),
            **fields,
            "kind": KINDS[self.kind],
            "nodes": None,
            "strength": self.strength,
        }


@dataclass
class Episode:
    """A channel's outliers, from the first until it has been calm for a while."""

    since: float
    kind: int = SPIKE
    count: int = 0
    run: int = 0
    """Outliers in a row if positive, sound values in a row if negative."""
    told: list[int] = field(default_factory=list)
    """The lasting kinds that have been reported."""

    @property
    def faulty(self) -> bool:
        return self.count >= YOUNG or (self.kind not in (SPIKE, BIAS) and self.count >= REPEATED)


@dataclass
class _Held:
    """Reports that wait for further readings, until either of the site's clocks says enough."""

    reports: list[Report]
    due: float
    idle_due: float


class Reporter:
    """A jump is held back for a reading or three: it may be a spike, a bias or a shared event."""

    def __init__(self, settings: OutlierSettings) -> None:
        self._hold, self._patience = settings.hold, settings.patience
        self.episodes: dict[int, Episode] = {}
        self._held: dict[int, _Held] = {}
        """By channel, or under `_GATHERING`."""
        self._events = Events(settings.patience)
        self._drifting: dict[int, float] = {}
        """Until when a channel's drift is the same one: it hovers at the threshold for long."""
        self._ready: list[Report] = []

    def take(self, value: Value, idle: float) -> None:
        """Every value that is not normal, has a `strength`, or whose channel has an episode."""
        for key in value.channel, _GATHERING:
            if key in self._held and self._held[key].due < value.elapsed:
                self._release(key)
        if value.kind > EVENT:
            self._fault(value, idle)
            return
        if value.channel in self.episodes:
            self._sound(value)
        self._gather(value, idle)

    def due(self, elapsed: float, idle: float) -> list[Report]:
        """The reports to publish now."""
        for key, held in list(self._held.items()):
            if held.due < elapsed or held.idle_due <= idle:
                self._release(key)
        ready, self._ready = self._ready, []
        return ready

    def forget(self, channel: int, node: str, attribute: str) -> None:
        self.episodes.pop(channel, None)
        self._drifting.pop(channel, None)
        self._events.forget(node, attribute)

    def snapshot(self) -> State:
        return {
            "episodes": [[key, asdict(episode)] for key, episode in self.episodes.items()],
            "held": [[key, asdict(held)] for key, held in self._held.items()],
            "drifting": [list(item) for item in self._drifting.items()],
            "events": self._events.snapshot(),
        }

    def restore(self, state: State) -> None:
        self.episodes = {key: Episode(**fields) for key, fields in state["episodes"]}
        self._held = {key: _Held(**fields) for key, fields in state["held"]}
        self._drifting = dict(state["drifting"])
        self._events.restore(state["events"])

    def _fault(self, value: Value, idle: float) -> None:
        episode = self.episodes.setdefault(value.channel, Episode(value.time))
        episode.count, episode.run = episode.count + 1, max(episode.run, 0) + 1
        held, unsure = self._held.get(value.channel), value.kind in (SPIKE, BIAS)
        if not (unsure and episode.told):
            episode.kind = value.kind
        if value.kind == DRIFT:
            if DRIFT not in episode.told and value.elapsed < self._drifting.get(value.channel, 0):
                episode.told.append(DRIFT)
            self._drifting[value.channel] = value.elapsed + self._patience * value.pace
        if held:
            held.reports[0]["kind"] = KINDS[value.kind]
        elif (
            value.kind in episode.told
            or (unsure and episode.told)
            or (value.kind == SPIKE and episode.run > 1)
        ):
            return
        reports = held.reports if held else [value.report()]
        self._held[value.channel] = self._waiting(reports, value, YOUNG, idle)
        if not unsure or episode.run >= YOUNG:
            self._release(value.channel)

    def _sound(self, value: Value) -> None:
        episode, held = self.episodes[value.channel], self._held.get(value.channel)
        if held:
            report = held.reports[0]
            if abs(value.value - report["value"]) < abs(value.value - report["expected"]):
                # It stayed, and the detector now trusts it: the jump was real.
                del self._held[value.channel]
                episode.count -= episode.run
            else:
                report["kind"], episode.kind = KINDS[SPIKE], SPIKE
                self._release(value.channel)
        episode.run = min(episode.run, 0) - 1
        if episode.run <= -CALM or episode.count <= 0:
            del self.episodes[value.channel]

    def _gather(self, value: Value, idle: float) -> None:
        """A newly shared change begins an event. Any other fast change may give it its name."""
        known = value.attribute, value.node, value.elapsed, value.pace
        if value.kind == EVENT and not self._events.absorbs(*known):
            if _GATHERING not in self._held:
                self._held[_GATHERING] = self._waiting([], value, GATHER, idle)
            self._held[_GATHERING].reports.append(value.report())
        elif value.strength and _GATHERING in self._held:
            self._held[_GATHERING].reports.append(value.report() | {"kind": None})

    def _waiting(self, reports: list[Report], value: Value, paces: float, idle: float) -> _Held:
        wait = min(paces * value.pace, self._hold)
        # A site that runs in real time is idle between its readings, and a replay is not.
        real = min(idle / max(value.elapsed, 1.0), 1.0)
        return _Held(reports, value.elapsed + wait, idle + min(PAUSE + wait * real, self._hold))

    def _release(self, key: int) -> None:
        reports = self._held.pop(key).reports
        if key == _GATHERING:
            self._ready += self._events.tell(reports)
            return
        self._ready += reports
        kind = KINDS.index(reports[0]["kind"])
        if kind != SPIKE:
            self.episodes[key].told.append(kind)
