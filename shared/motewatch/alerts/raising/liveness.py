"""Whether a site's results tell of the present or of the past.

A date alone cannot say, because a replay and a wrong clock both give old dates. But a wrong clock
stays behind by the same amount, whereas a replay or a backlog catches up.
"""

from dataclasses import dataclass, field

from motewatch.messages.outputs import Progress

LAG_JITTER, LAG_DRIFT = 3.0, 0.1
"""How far a steady lag may move: seconds of batching, and a share of the time that it has held."""
END_FOLLOWS_WITHIN = 10.0
"""Seconds after a late transition by which any transition that ends it has arrived too."""
LONGEST_GAP = 15.0
"""Statuses come more often than this, so a longer gap between messages may be our own downtime."""
LONGEST_TICK = 60.0
"""Even a quiet site gets a tick this often, so ticks that are further behind missed some time."""
SENSOR_RULES = ("sensor_faulty", "shared_event", "value_limit", "battery_low")
"""These come from the outliers job. The other rules follow the packets, as the links job does."""


@dataclass
class WallClock:
    """The time of day, which a processor knows only from arrivals and from idle ticks.

    Both can tell of the same seconds: a status arrives 10 s into a quiet spell, and a tick then
    reports 12 s of idleness. The clock moves on by 10 s and then by 2 s.
    """

    now: float = 0.0
    listened: float = 0.0
    """Seconds spent listening. Timeouts run on this, so that a restart runs none out."""
    ticked: float = 0.0
    """The arrival of the site's latest message, plus the idle seconds of the ticks since."""

    def arrive(self, arrival: float, ends_idleness: bool) -> None:
        """A message came. A service's status belongs to no site, and so ends no idleness."""
        step = arrival - self.now
        if 0 < step <= LONGEST_GAP:
            self.listened += step
        out_of_order = -LONGEST_GAP <= step < 0  # any further back, the machine's clock was set
        if not out_of_order:
            self.now = arrival
        ticks_keep_up = 0 <= self.now - self.ticked <= LONGEST_TICK
        if ends_idleness or not ticks_keep_up:
            self.ticked = arrival

    def tick(self, idle: float) -> None:
        self.ticked += idle
        if self.ticked > self.now:
            self.listened, self.now = self.listened + self.ticked - self.now, self.ticked


@dataclass
class Liveness:
    """Follows how far each job's input is behind the time of day."""

    lags: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By job, the lag of its input, and the arrival since which that lag has been steady."""
    live_at: dict[str, float] = field(default_factory=dict)
    """By job, when it last took input that was current."""
    clock_error: float = 0.0
    """The seconds by which all of the site's clocks are behind."""

    def observe(self, progress: Progress, max_age: float) -> None:
        arrival, lag = progress.arrival, progress.arrival - progress.time
        steady_lag, since = self.lags.get(progress.job, (lag, arrival))
        if abs(lag - steady_lag) > LAG_JITTER + LAG_DRIFT * (arrival - since):
            steady_lag, since = lag, arrival
        self.lags[progress.job] = steady_lag, since
        if lag <= max_age or arrival - since >= max_age:
            self.live_at[progress.job] = arrival
            self.clock_error = lag if lag > max_age else 0.0

    def is_current(self, time: float, arrival: float, max_age: float) -> bool:
        return arrival - time <= max_age + self.clock_error

    def has_caught_up(self, rule: str, arrived_late: float | None) -> bool:
        """Whether the rule's job has been live since a transition arrived late, if it did.

        The links job reports no progress at a site without packets, and then any job's will do.
        """
        if arrived_late is None:
            return True
        job = "outliers" if rule in SENSOR_RULES else "links"
        jobs = [job] if job in self.lags else self.lags
        return any(self.live_at.get(job, 0) >= arrived_late + END_FOLLOWS_WITHIN for job in jobs)
