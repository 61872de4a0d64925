"""Whether results tell of the present or of the past, from their own times and their arrivals.

A date alone cannot say: a replay and a wrong clock both give old ones. But a wrong clock stays
behind by the same amount, whereas a replay or a backlog catches up.
"""

from dataclasses import astuple, dataclass

from motewatch.messages.limits import FORGET_SECONDS
from motewatch.stream.processor import State

VOTERS = 9
"""The nodes heard last, which decide for the site. One with a wrong clock is outvoted."""
STEADY = 10.0
"""Seconds for which an old date must keep pace with ours to be taken for a wrong clock."""
WOBBLE, DRIFT = 3.0, 0.1
"""How far a steady lag may move: seconds of throttling and batching, and a share of the span."""
HEARTBEAT = 15.0
"""Statuses come more often than this, so a longer gap means that we were not listening."""


@dataclass(slots=True)
class Track:
    """One node's results of one kind."""

    time: float
    lag: float
    """Arrival less own time, as it was at the arrival `since`; it has been steady from then on."""
    since: float
    past: bool = False


class Timeline:
    """One site's clocks, as far as results show them."""

    def __init__(self, max_age: float) -> None:
        self._max_age = max_age
        self.elapsed = 0.0
        """Wall seconds spent listening. Timeouts run on this, so a restart runs none out."""
        self.wall = 0.0
        self.heard: dict[str, float] = {}
        """For each node, `elapsed` at its latest news; the longest quiet comes first."""
        self._ticked = 0.0
        self._tracks: dict[str, dict[str, Track]] = {}
        self._votes: dict[str, tuple[float, bool]] = {}  # lag, and whether it is current

    @property
    def live(self) -> bool:
        """False while the site's results are history, and after history has ended."""
        return 2 * sum(current for _, current in self._votes.values()) >= max(len(self._votes), 1)

    @property
    def time(self) -> float:
        """The present by the site's clock."""
        lags = sorted(lag for lag, _ in self._votes.values()) or [0.0]
        return self.wall - min(lags[len(lags) // 2], lags[(len(lags) - 1) // 2], key=abs)

    def arrive(self, wall: float, own: bool) -> None:
        """A message came, of the site's `own` or a status, which does not end its idleness."""
        if 0 < wall - self.wall <= HEARTBEAT:
            self.elapsed += wall - self.wall
        if not 0 < self.wall - wall <= HEARTBEAT:  # only a clock that was set goes far back
            self.wall = wall
        if own or not 0 <= self.wall - self._ticked <= 4 * HEARTBEAT:
            self._ticked = wall

    def tick(self, idle: float) -> None:
        # Statuses may already have told of a part of this time.
        self._ticked += idle
        if self._ticked > self.wall:
            self.elapsed, self.wall = self.elapsed + self._ticked - self.wall, self._ticked

    def observe(self, kind: str, node: str, time: float) -> bool:
        """Take the time of a result on a node's latest message; return whether that is news."""
        lag, tracks = self.wall - time, self._tracks.setdefault(node, {})
        track = tracks.get(kind)
        if track and track.time == time:
            return False
        if not track or abs(lag - track.lag) > WOBBLE + DRIFT * (self.wall - track.since):
            track = tracks[kind] = Track(time, lag, self.wall)
        recent, steady = lag <= self._max_age, self.wall - track.since
        track.time, track.past = time, not recent and steady < STEADY
        self.heard.pop(node, None)
        self.heard[node] = self.elapsed
        # A whole site with old dates may be a replay at the recorded pace, so it needs longer.
        self._votes.pop(node, None)
        self._votes[node] = lag, recent or steady >= self._max_age
        if len(self._votes) > VOTERS:
            del self._votes[next(iter(self._votes))]
        return True

    def mention(self, node: str, time: float) -> None:
        """A result on a node that has stopped. Its time is old, however live the site is."""
        self.heard.setdefault(node, self.elapsed)
        if not self._votes and self.wall - time <= self._max_age:
            self._votes[node] = 0.0, True

    def is_past(self, kind: str, node: str) -> bool:
        """Whether the node's latest result of this kind is history."""
        track = self._tracks.get(node, {}).get(kind)
        return track is not None and track.past

    def age(self, node: str, time: float) -> float:
        """How long before the node's latest result `time` was, or else before the present."""
        return max((t.time for t in self._tracks.get(node, {}).values()), default=self.time) - time

    def forget(self) -> list[str]:
        """Drop and return the nodes of which there has long been no news."""
        gone = []
        for node, heard in self.heard.items():
            if self.elapsed - heard <= FORGET_SECONDS:
                break
            gone.append(node)
        for node in gone:
            del self.heard[node]
            self._tracks.pop(node, None)
        return gone

    def snapshot(self) -> State:
        return {
            "clocks": [self.elapsed, self.wall, self._ticked],
            "heard": dict(self.heard),
            "tracks": [
                [node, kind, *astuple(track)]
                for node, tracks in self._tracks.items()
                for kind, track in tracks.items()
            ],
            "votes": dict(self._votes),
        }

    def restore(self, state: State) -> None:
        self.elapsed, self.wall, self._ticked = state["clocks"]
        self.heard, self._votes = dict(state["heard"]), dict(state["votes"])
        for node, kind, *fields in state["tracks"]:
            self._tracks.setdefault(node, {})[kind] = Track(*fields)
