"""One report for each spike and each lasting fault, and the `sensor_faulty` transitions."""

from dataclasses import asdict, dataclass, field

from motewatch.messages.outputs import Transition
from motewatch.outliers.channels import Channels
from motewatch.outliers.reporting.values import Deadline, Report, Value, deadline, known, reason
from motewatch.outliers.verdicts import BIAS, EVENT, KINDS, SPIKE
from motewatch.stream.processor import State

UNDECIDED = 4
"""Outliers in a row after which a jump is neither a spike nor the start of a shared event."""
REPEATED = 3
"""Outliers of another kind than a jump that make a sensor faulty."""
CALM = 8
"""Sound values in a row that end an episode."""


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
    reason: str | None = None

    @property
    def faulty(self) -> bool:
        return self.count >= (UNDECIDED if self.kind in (SPIKE, BIAS) else REPEATED)


class Reporter:
    """A jump's report is held back until later readings tell a spike from a bias or an event."""

    def __init__(self, hold: float, channels: Channels) -> None:
        self._hold, self._channels = hold, channels
        self.episodes: dict[int, Episode] = {}
        self._held: dict[int, tuple[Report, Deadline]] = {}
        self._faulty: dict[str, tuple[str, int]] = {}
        """By node, the attribute and kind of its open `sensor_faulty`."""
        self.reports: list[Report] = []
        self.transitions: list[Transition] = []

    def take(self, value: Value) -> None:
        """Take a value that is faulty, or whose channel has an episode."""
        if value.channel in self._held and self._held[value.channel][1].elapsed < value.elapsed:
            self._release(value.channel)
        if value.kind > EVENT:
            self._take_fault(value)
        else:
            self._take_sound(value)

    def advance(self) -> None:
        """Release the reports that have waited long enough."""
        for channel, (_, due) in list(self._held.items()):
            if due.has_passed(self._channels.clock.elapsed, self._channels.idle):
                self._release(channel)

    def close(self, channel: int, time: float) -> None:
        """End a channel's episode, and its node's `sensor_faulty` if no other is faulty."""
        self._held.pop(channel, None)
        self.episodes.pop(channel, None)
        node = self._channels.name(channel)[0]
        others = (self.episodes.get(other) for other in self._channels.of[node].values())
        if node in self._faulty and not any(other and other.faulty for other in others):
            attribute, kind = self._faulty.pop(node)
            self._tell(node, attribute, kind, time=time, since=time, active=False)

    def snapshot(self) -> State:
        return {
            "episodes": [[channel, asdict(episode)] for channel, episode in self.episodes.items()],
            "held": [[channel, report, list(due)] for channel, (report, due) in self._held.items()],
            "faulty": {node: list(fault) for node, fault in self._faulty.items()},
        }

    def restore(self, state: State) -> None:
        self.episodes = {channel: Episode(**fields) for channel, fields in state["episodes"]}
        self._held = {channel: (report, Deadline(*due)) for channel, report, due in state["held"]}
        self._faulty = {node: (name, kind) for node, (name, kind) in state["faulty"].items()}

    def _take_fault(self, value: Value) -> None:
        episode = self.episodes.setdefault(value.channel, Episode(value.time))
        episode.count, episode.run = episode.count + 1, max(episode.run, 0) + 1
        held, jump = self._held.get(value.channel), value.kind in (SPIKE, BIAS)
        if not (jump and episode.told):
            episode.kind = value.kind
        new = not episode.told if jump else value.kind not in episode.told
        if held or (new and (value.kind != SPIKE or episode.run == 1)):
            report = (held[0] if held else value.report()) | {"kind": KINDS[value.kind]}
            due = deadline(value, UNDECIDED, self._hold, self._channels.idle)
            self._held[value.channel], episode.reason = (report, due), reason(report)
            if not jump or episode.run >= UNDECIDED:
                self._release(value.channel)
        # One node's faults are one condition, which is named after the first of them.
        attribute, told = self._faulty.get(value.node, (value.attribute, None))
        if episode.faulty and attribute == value.attribute and told != episode.kind:
            self._faulty[value.node] = attribute, episode.kind
            figures = {"value": value.value, "expected": known(value.expected)}
            times = {"time": value.time, "since": episode.since}
            self._tell(value.node, attribute, episode.kind, active=True, figures=figures, **times)

    def _take_sound(self, value: Value) -> None:
        episode = self.episodes[value.channel]
        if value.channel in self._held:
            report = self._held[value.channel][0]
            if abs(value.value - report["value"]) < abs(value.value - report["expected"]):
                # It stayed, and the detector now trusts it: the jump was real.
                episode.count -= episode.run
                # A fall to zero is a lost measurement even if it stays.
                if report["value"] == 0:
                    self._release(value.channel)
                self._held.pop(value.channel, None)
            else:
                report["kind"], episode.kind = KINDS[SPIKE], SPIKE
                self._release(value.channel)
        episode.run = min(episode.run, 0) - 1
        if episode.run <= -CALM or episode.count <= 0:
            self.close(value.channel, value.time)

    def _release(self, channel: int) -> None:
        report, _ = self._held.pop(channel)
        self.reports.append(report | {"reason": reason(report)})
        if report["kind"] != KINDS[SPIKE]:
            self.episodes[channel].told.append(KINDS.index(report["kind"]))

    def _tell(self, node: str, attribute: str, kind: int, **fields: object) -> None:
        named = {"subject": node, "condition": "sensor_faulty", "detail": attribute}
        self.transitions.append(Transition.model_validate(named | {"cause": KINDS[kind]} | fields))
