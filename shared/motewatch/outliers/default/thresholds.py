"""Every number that the default method decides by, with its reason."""

from motewatch.stream.records import Record

HOUR = 3600.0
DAY = 24 * HOUR


class Thresholds(Record):
    """The kernels read these at run time. The first three are settings: see `OutlierSettings`."""

    tolerance: float = 1.0
    patience: int = 240
    stuck: bool = True

    # Learning what is usual. A novice is a channel in its first week.
    warm_up: int = 16  # Readings: enough for a median step that a few wild values cannot move.
    seasoned: float = 2 * DAY  # By this age a channel has seen the daily cycle twice.
    novice: float = 7 * DAY  # Until it has seen a whole week, much that is new to it is natural.
    memory: float = 30 * DAY  # Its extremes fade over this time, so limits follow the seasons.
    probation: int = 24  # Quieter readings after which a new extreme is taken to be natural.
    near_miss: float = 1.25  # In limits: an extreme that was flagged, and natural after all.
    release: float = 0.5  # A fault goes on down to this share of its limit, so it does not flap.

    # The kind of quantity.
    one_way: float = 0.9  # The mean sign of a meter's steps, allowing for a reset now and then.
    recent: float = 6 * HOUR  # In this time a bin fills by more than its sensor's noise.
    filling: float = 0.45  # The least size of a bin's `course`. A day of weather has little.
    drained: float = 1.5  # A night's cooling is as steady, but seldom by this factor.
    heading: float = 0.3  # A `course` that shows within hours of a sensor's start.
    reset_ratio: float = 2.0  # Emptying goes against it by this factor in one step,
    homeward: float = 0.2  # and at least this share of that step leads to the mean of its name.
    switch_ratio: float = 4.0  # A lamp or a pump multiplies a reading by more; a bias seldom does.
    burst_ratio: float = 1.6  # Bursts reach this multiple of their floor, as CO₂ does.
    skew: float = 0.25  # Their mean lies within this share of their range from that floor,
    burst_step: float = 0.1  # and they take steps of this share of their peak.
    leap: float = 0.45  # With steps of this share, as when a bin is emptied, they need no skew.
    clamped: float = 0.07  # A mean this near the floor shows a sensor that rests at its lowest.
    turbulent: float = 0.1  # Steps of this share of the level are wind or dust, not temperature.
    bursty_kin: float = 0.05  # A young channel is bursty if this share of its name's values are.

    # Spikes and bias.
    jump_steps: float = 8.0  # The least jump, in usual steps: 5.4 σ if steps are Gaussian.
    coarse: float = 0.45  # A usual step is at least this share of a coarse sensor's resolution.
    margin: float = 2.5  # A limit is this many times the largest natural step.
    leeway: float = 3.0  # In daily variations: about a day's range, which a shower or a storm
    sudden: float = HOUR / 6  # may cross in this time, unless peers have always foreseen it.
    novice_step: float = 0.45  # The share of its level by which a novice may move in an hour.
    speeding: float = 4.0  # A change that is under way may speed up by this much in one step.
    gross_ranges: float = 12.0  # A quantity that is not smooth may outdo its whole range by this,
    gross_levels: float = 2.5  # or its level by this. A thermometer's 85 °C error code is more.
    undecided: int = 3  # Readings for which a jump may yet be a spike or a real change.
    glide: float = 0.2  # A real change goes on, or ebbs, by steps of this share of its first.
    slight: float = 2.0  # In limits: a jump that is no bias unless its best peer objects,
    objection: float = 12.0  # as it does at half its band, or at this many of its deviations.
    gross: float = 7.0  # In limits: a jump too large for most real changes.
    habit: float = 6.0  # After more falls to exactly zero in a week, it is being switched off.
    suspicious: float = 0.9  # From this surprise, a jump counts against its reading's other values.

    # Noise and stuck values.
    noise_steps: float = 4.0  # The least noise, in usual steps. Ordinary white noise is about 1.
    noise_margin: float = 2.0  # It is also this many times the largest natural roughness,
    noise_leeway: float = 0.3  # and this share of the leeway for a jump.
    burst_noise: float = 0.15  # In a bursty quantity, as a share of its peak: more than flicker.
    calm: int = 4  # This many small steps in a row end noise at once.
    improbable: float = 35.0  # Log-odds against a run of repeats: long ones, as repeats cluster.
    stuck_runs: float = 3.0  # A stuck run is also this many times the longest natural one.
    lively: float = 0.25  # A bursty quantity with more repeats than this may rest at any level.
    other_order: float = 10.0  # Values this many times apart are in other units, or off and on.

    # The expected value, and drift from it.
    withheld: float = 0.4  # The latest share of history is not fitted, so a drift is not learned.
    correlation: float = 0.35  # The least for a peer, after the time of day and week is removed.
    kin: float = 0.5  # With this much, one of its node and one of its name are always witnesses.
    witnesses: int = 4  # When two sensors part, either may be wrong, and a node's err together.
    band: float = 4.75  # The band's half-width, in standard deviations of past errors.
    band_steps: float = 2.0  # The least half-width, in median steps: more than rounding.
    away: float = 0.2  # A sensor within this share of its band agrees with its peers.
    persistence: float = 60.0  # Readings that a departure is averaged over, so a shower passes,
    lingering: float = 8 * HOUR  # or at most this time.
    stale: float = 4.0  # In its own paces: the age at which a peer's value says nothing.

    # The allowance for a short history. Its `doubt` runs from 0 to 1.
    novice_band: float = 0.15  # The share of its level by which a novice may stray in an hour.
    briefest: float = HOUR / 4  # A room may change as much in seconds as in this time.
    steady: float = 60.0  # Seconds of history over which the allowance sets in.
    loose: float = 1 / 3  # Errors of this share of a channel's spread leave full doubt,
    swings: float = 4.0  # as do this few swings: any two sensors agree through one morning.
    least_doubt: float = 0.07  # Even a tight pair may be parted a little.
    white: float = 0.4  # The most autocorrelation of a tight pair's errors,
    close: float = 0.12  # their most size, as a share of the channel's spread,
    settled: float = 8 * HOUR  # and the least time over which they have shown that.
    sibling_settled: float = 13 * HOUR  # Longer for siblings: half a day moves them all alike.

    # Shared changes.
    fast: float = 5.0  # A change is fast at this many times the usual distance from the trend.
    comparable: float = 3.0  # Others do not share a change that is this many times theirs.
    chance_share: float = 0.05  # This share of a large site may change at once by chance.
