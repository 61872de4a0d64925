"""Every number that the default method decides by, with its reason."""

from motewatch.stream.records import Record

HOUR = 3600.0
DAY = 24 * HOUR


class Thresholds(Record):
    """The kernels and the reference read these at run time."""

    # Settings, which `OutlierSettings` describes.
    tolerance: float = 1.0
    patience: int = 240
    stuck: bool = True

    # Learning what is usual.
    warm_up: int = 16  # Readings: enough for a median step that a few wild values cannot move.
    seasoned: float = 2 * DAY  # By this age a channel has seen the daily cycle twice.
    novice: float = 7 * DAY  # Until it has seen a whole week, much that is new to it is natural.
    memory: float = 30 * DAY  # Its extremes fade over this time, so limits follow the seasons.
    probation: int = 24  # A large step is learned after this many readings show it was no fault.
    margin: float = 2.0  # A limit is this many times the largest natural step or roughness.
    release: float = 0.5  # A fault goes on down to this share of its limit, so it does not flap.

    # The kind of quantity.
    one_way: float = 0.9  # The mean sign of a meter's steps, allowing for a reset now and then.
    filling: float = 0.8  # A bin is above its trend this often, and weather half of the time.
    switch_ratio: float = 4.0  # A lamp or a pump multiplies a reading by more; a bias seldom does.
    rest_share: float = 0.05  # Values within this share of the range from its floor are at rest.
    burst_skew: float = 3.0  # Bursts reach this many times as far above the median as it is deep.
    burst_ratio: float = 2.5  # They also reach this multiple of the floor, as CO₂ does,
    leap: float = 0.15  # by steps of up to this share of the median, which no room's warmth takes.
    turbulent: float = 0.1  # Steps of this share of the level are wind or dust, not temperature.
    bursty_kin: float = 0.05  # A young channel is bursty if this share of its name's values are.

    # Spikes and bias. A limit is the largest natural step; a novice is a channel in its first week.
    jump_steps: float = 8.0  # The least jump, in median steps: 5.4 σ if steps are Gaussian.
    speeding: float = 4.0  # A change that is under way may speed up by this much in one step.
    novice_step: float = 0.45  # The share of its level by which a novice may move in an hour.
    gross_ranges: float = 6.0  # A quantity that is not smooth may outdo its whole range by this,
    gross_levels: float = 2.5  # or its level by this. A thermometer's 85 °C error code is more.
    undecided: int = 3  # Readings for which a jump may yet be a spike or a real change.
    glide: float = 0.2  # A real change goes on for two more steps of this share of its first.
    slight: float = 2.0  # In limits: a jump that is no bias unless its peers say so.
    gross: float = 7.0  # In limits: a jump too large for most real changes.
    habit: float = 6.0  # After more falls to exactly zero in a week, it is being switched off.
    suspicious: float = 0.7  # From this surprise, a jump counts against its reading's other values.

    # Noise.
    noise_steps: float = 4.0  # The least noise, in median steps. Ordinary white noise is about 1.
    noise_spread: float = 0.1  # The least noise that matters, in the quantity's own deviations.
    burst_noise: float = 0.15  # In a bursty quantity, as a share of its peak: more than flicker.
    calm: int = 4  # This many small steps in a row end noise at once.

    # Stuck values.
    improbable: float = 25.0  # Log-odds against a run of repeats: long ones, as repeats cluster.
    stuck_runs: float = 3.0  # A stuck run is also this many times the longest natural one.
    lively: float = 0.25  # A bursty quantity with more repeats than this may rest at any level.
    near_miss: float = 1.25  # Noise or a run that ends below this surprise was natural after all.

    # The expected value, and drift from it.
    withheld: float = 0.3  # The latest share of history is not fitted, so a drift is not learned.
    correlation: float = 0.35  # The least for a peer, after the time of day and week is removed.
    worse_peer: float = 2.0  # A peer with this many times the second best's error only adds doubt.
    error_quantile: float = 0.9  # Of past errors. A higher one would rest on very few samples.
    band: float = 3.0  # The band's half-width, in that quantile: about 5 σ.
    away: float = 0.2  # A sensor within this share of its band agrees with its peers.
    band_spread: float = 0.5  # The least half-width that matters, in the quantity's deviations.
    steady: float = 60.0  # Seconds of history over which the widening of a young band sets in.
    novice_band: float = 0.15  # The share of its level by which a novice may stray in an hour.
    persistence: float = 48.0  # Readings that a departure is averaged over, so a shower passes.
    stale: float = 4.0  # In its own paces: the age at which a peer's value says nothing.

    # A tight reference: one whose errors are only measurement noise, so that slight drift shows.
    tight_white: float = 0.2  # The most autocorrelation of its errors. Real differences persist.
    tight_spread: float = 0.2  # The most error, in the quantity's deviations: it has really moved.
    tight_peers: int = 3  # Peers that fit as well, so that the one which strays is outvoted.
    tight_growth: float = 1.3  # Their errors may have grown by this since the fit, by chance.
    tight_band: float = 10.0  # Its half-width, in `error_quantile`s, with no allowance for youth.

    # Shared changes.
    fast: float = 5.0  # A change is fast at this many times the usual distance from the trend.
    comparable: float = 3.0  # Others do not share a change that is this many times theirs.
    chance_share: float = 0.05  # This share of a large site may change at once by chance.
