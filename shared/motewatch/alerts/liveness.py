"""Whether a site's results tell of the present or of the past.

A date alone cannot say, because a replay and a wrong clock both give old dates. But a wrong clock
stays behind by the same amount, whereas a replay or a backlog catches up.
"""

from dataclasses import dataclass, field

from motewatch.messages.outputs import Progress

WOBBLE, DRIFT = 3.0, 0.1
"""How far a steady lag may move: seconds of batching, and a share of the time that it has held."""
SETTLING = 10.0
"""Seconds after a late transition by which any transition that ends it has arrived too."""
LONGEST_GAP = 15.0
"""A longer gap between messages may be our own downtime, so only ticks can vouch for it."""


@dataclass
class WallClock:
    """The time of day, from the arrivals of messages and from idle ticks."""

    now: float = 0.0
    listened: float = 0.0
    """Seconds spent listening. Timeouts run on this, so that a restart runs none out."""
    ticked: float = 0.0
    """The time up to which the site's own messages and the ticks have accounted."""

    def arrive(self, arrival: float, own: bool) -> None:
        """A message came: one of the site's `own`, or a status, which does not end its idleness."""
        if 0 < arrival - self.now <= LONGEST_GAP:
            self.listened += arrival - self.now
        if not 0 < self.now - arrival <= LONGEST_GAP:  # only a clock that was set goes far back
            self.now = arrival
        if own or not 0 <= self.now - self.ticked <= 4 * LONGEST_GAP:
            self.ticked = arrival

    def tick(self, idle: float) -> None:
        self.ticked += idle
        if self.ticked > self.now:
            self.listened, self.now = self.listened + self.ticked - self.now, self.ticked


@dataclass
class Liveness:
    """Follows how far the workers' input is behind the time of day."""

    lags: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By job, the lag of its input, and the arrival since which that lag has been steady."""
    clock_error: float = 0.0
    """The seconds by which all of the site's clocks are behind."""
    live_at: float = 0.0
    """When a worker last took input that was current."""

    def observe(self, progress: Progress, max_age: float) -> None:
        arrival, lag = progress.arrival, progress.arrival - progress.time
        steady_lag, since = self.lags.get(progress.job, (lag, arrival))
        if abs(lag - steady_lag) > WOBBLE + DRIFT * (arrival - since):
            steady_lag, since = lag, arrival
        self.lags[progress.job] = steady_lag, since
        if lag <= max_age or arrival - since >= max_age:
            self.clock_error, self.live_at = (lag if lag > max_age else 0.0), arrival

    def is_current(self, time: float, arrival: float, max_age: float) -> bool:
        return arrival - time <= max_age + self.clock_error

    def has_caught_up(self, arrived_late: float | None) -> bool:
        """Whether the site has been live since a transition arrived late, if it did."""
        return arrived_late is None or self.live_at >= arrived_late + SETTLING
