"""Each channel's reference: its profile over the day and week, its peers, and its band.

A channel's anomaly is its distance from its profile. Its peers are the channels, of any node and
name, whose anomalies predict its own. All are fitted on samples of the site's trusted values.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.outliers.default.quantities import BURSTY, SMOOTH
from motewatch.outliers.default.records import PEERS, TERMS, Peer, Sensor
from motewatch.outliers.default.thresholds import DAY, HOUR, Thresholds
from motewatch.outliers.verdicts import DRIFT
from motewatch.stream.records import Records

Floats = NDArray[np.float64]

WEEK, PHASE_SECONDS = 7 * DAY, 300.0
_ANGLES = 2 * np.pi * np.arange(0, WEEK, PHASE_SECONDS) / WEEK
_WAVES = [wave(cycles * _ANGLES) for cycles in (7, 14, 1) for wave in (np.sin, np.cos)]
CYCLES = np.column_stack([np.ones(len(_ANGLES)), *_WAVES])  # A profile's terms through the week.
_PERIODS = np.array([0, DAY, DAY, DAY, DAY, WEEK, WEEK])  # A term needs two of these to be fitted.

FEWEST_SAMPLES = 24  # With fewer, any two channels may seem to agree.
BLOCK = 512  # Peers are sought among this many channels, so that cost does not grow with the site.


def fit(
    sensors: Records[Sensor], samples: NDArray[Any], ages: Floats, dates: Floats, rules: Thresholds
) -> None:
    """Renew the references from `samples`: a row for each channel, and a column for each moment.

    `ages` are those moments, oldest first, in the site's elapsed time, and `dates` in Unix time.
    """
    varying, references = np.isin(sensors["quantity"], (SMOOTH, BURSTY)), sensors["reference"]
    rows = np.flatnonzero(varying & (np.isfinite(samples).sum(axis=1) >= FEWEST_SAMPLES))
    seasoned = rows[sensors["seen"][rows] - sensors["born"][rows] >= rules.seasoned]
    references["bursty"][seasoned] = _is_bursty(
        samples[seasoned], sensors["usual"][seasoned], rules
    )
    references["shaped"][seasoned] = True
    rows = rows[~references["bursty"][rows]]
    for block in np.array_split(rows, -(-len(rows) // BLOCK)) if len(rows) else ():
        _fit_block(sensors, block, samples[block].astype(np.float64), ages, _cycles(dates), rules)


def _cycles(times: Floats) -> Floats:
    return CYCLES[(times / PHASE_SECONDS).astype(np.int64) % len(CYCLES)]


def _is_bursty(values: NDArray[Any], usual: NDArray[Any], rules: Thresholds) -> NDArray[np.bool_]:
    """Whether each rises in leaps from a floor to a multiple of it, as light, power and CO₂ do."""
    low, quartile, median, high = _quantiles(values, 0.02, 0.25, 0.5, 0.98)
    skewed = np.maximum(high - median, (usual["highest"] - median) / 2)
    rests = (skewed > rules.burst_skew * (median - low)) | (
        quartile - low < rules.rest_share * (high - low)
    )
    leaps = (usual["largest_step"] > rules.leap * median) & (
        usual["highest"] > rules.burst_ratio * abs(low)
    )
    clamped = (quartile == low) & (usual["highest"] - low > rules.jump_steps * usual["step"])
    turbulent = (low >= 0) & (usual["step"] > rules.turbulent * median)
    return np.asarray((rests & leaps) | clamped | turbulent)


def _fit_block(
    sensors: Records[Sensor],
    rows: NDArray[np.intp],
    values: Floats,
    ages: Floats,
    cycles: Floats,
    rules: Thresholds,
) -> None:
    first = ages[np.isfinite(values).argmax(axis=1)]
    span = (1 - rules.withheld) * (ages[-1] - first)
    learned = np.isfinite(values) & (ages <= (first + span)[:, None])
    profiles = _profiles(values, learned, cycles, span)
    anomalies = values - profiles @ cycles.T
    own = np.where(learned, anomalies, np.nan)
    peers = _peers(own, anomalies, rules)
    votes = peers["intercept"][..., None] + peers["slope"][..., None] * anomalies[peers["channel"]]
    votes[peers["channel"] < 0] = np.nan
    (predicted,) = _quantiles(votes.transpose(0, 2, 1), 0.5)
    errors = anomalies - np.nan_to_num(predicted)
    (error,) = _quantiles(np.where(learned, np.abs(errors), np.nan), rules.error_quantile)
    spread = np.std(values, axis=1, where=learned)
    least = np.maximum(rules.band * sensors["usual"]["step"][rows], rules.band_spread * spread)
    band = _allow_for_youth(np.maximum(rules.band * error, least), profiles[:, 0], span, rules)
    tight = _is_tight(errors, learned, spread, peers, rules)
    band = np.where(tight, np.clip(rules.tight_band * error, least, band), band)

    references = sensors["reference"]
    # The start of a drift is among the samples, and must not loosen the band that found it.
    frozen = references["tight"][rows] & (sensors["state"][rows] == DRIFT)
    band = np.where(frozen, references["band"][rows], band)
    references["tight"][rows] = tight | frozen
    peers["channel"] = np.where(peers["channel"] < 0, -1, rows[peers["channel"]])
    references["profile"][rows], references["peers"][rows] = profiles, peers
    references["spread"][rows], references["anomaly_spread"][rows] = spread, np.nanstd(own, axis=1)
    references["agreed"][rows] = np.abs(sensors["outside"][rows]) < rules.away
    references["band"][rows] = band
    # Its peers read the anomaly before the channel's next value renews it.
    profile_now = (profiles * _cycles(sensors["time"][rows])).sum(axis=1)
    sensors["anomaly"][rows] = sensors["last"][rows] - sensors["offset"][rows] - profile_now
    sensors["peer_anomaly"][rows[peers["channel"][:, 0] < 0]] = 0


def _is_tight(
    errors: Floats,
    learned: NDArray[np.bool_],
    spread: Floats,
    peers: NDArray[Any],
    rules: Thresholds,
) -> NDArray[np.bool_]:
    """Whether each has followed its peers through a wide swing, to within its own noise.

    Such sensors measure one and the same thing, so new weather will not part them. Its peers
    must also have kept their fit over the latest samples, in which it may itself be drifting.
    """
    fitted, later = np.where(learned, errors, 0), np.isfinite(errors) & ~learned
    squares = np.square(fitted).sum(axis=1)
    white = (fitted[:, 1:] * fitted[:, :-1]).sum(axis=1) < rules.tight_white * squares
    variance = squares / learned.sum(axis=1)
    later_squares = np.sum(np.square(errors), axis=1, where=later)
    still_agrees = later_squares < rules.tight_growth**2 * variance * later.sum(axis=1)
    close = variance < (rules.tight_spread * spread) ** 2
    agreeing = (white & close & still_agrees)[peers["channel"]] & (peers["channel"] >= 0)
    return np.asarray(white & close & (agreeing.sum(axis=1) >= rules.tight_peers))


def _allow_for_youth(band: Floats, level: Floats, span: Floats, rules: Thresholds) -> Floats:
    """Widen bands that were learned from a `span` of under a week, which has not shown all that
    is natural. They are widest after a few hours, since little new can happen in a few minutes."""
    widened = band * np.sqrt(1 + np.minimum(rules.novice / span, span / rules.steady))
    inexperience = np.maximum(1 - span / (1 - rules.withheld) / rules.novice, 0) ** 2
    stray = rules.novice_band * np.abs(level) * np.sqrt(np.minimum(span, DAY) / HOUR)
    return np.asarray(np.maximum(widened, stray * inexperience))


def _profiles(values: Floats, learned: NDArray[np.bool_], cycles: Floats, span: Floats) -> Floats:
    """Least squares for each channel on its own samples."""
    mean = np.mean(values, axis=1, where=learned)
    products = (cycles[:, :, None] * cycles[:, None, :]).reshape(len(cycles), -1)
    gram = (learned @ products).reshape(-1, TERMS, TERMS)
    # A huge ridge switches a term off, and a small one keeps the equations solvable.
    ridge = np.where(span[:, None] < 2 * _PERIODS, 1e12, 1.0)
    moments = np.where(learned, values - mean[:, None], 0) @ cycles
    profiles = np.linalg.solve(gram + ridge[:, None] * np.eye(TERMS), moments[..., None])[..., 0]
    profiles[:, 0] += mean
    return np.asarray(profiles, np.float64)


def _peers(own: Floats, anomalies: Floats, rules: Thresholds) -> NDArray[Any]:
    """The best predictors of each row of `own` among the rows of `anomalies`, best first."""
    ours, theirs = np.nan_to_num(own), np.nan_to_num(anomalies)
    with np.errstate(invalid="ignore", divide="ignore"):
        scale = np.square(ours).sum(axis=1)[:, None] * (np.isfinite(own) @ np.square(theirs).T)
        explained = np.nan_to_num(np.square(ours @ theirs.T) / scale)
        np.fill_diagonal(explained, 0)
        best = np.argsort(-explained, axis=1)[:, :PEERS]
        explained = np.take_along_axis(explained, best, axis=1)
        both = np.isfinite(own[:, None]) & np.isfinite(anomalies[best])
        x, y, count = theirs[best] * both, ours[:, None] * both, both.sum(axis=2)
        x_mean, y_mean = x.sum(axis=2) / count, y.sum(axis=2) / count
        covariance = (x * y).sum(axis=2) / count - x_mean * y_mean
        slope = covariance / ((x * x).sum(axis=2) / count - x_mean**2)
    second = 1 - explained[:, :2].min(axis=1, keepdims=True)
    good = (explained > rules.correlation**2) & (1 - explained <= rules.worse_peer**2 * second)
    good &= np.isfinite(slope)
    peers: NDArray[Any] = Peer.blank(len(own) * PEERS).reshape(-1, PEERS)
    found = peers[:, : best.shape[1]]
    found["channel"], found["slope"] = np.where(good, best, -1), np.where(good, slope, 0)
    found["intercept"] = np.where(good, y_mean - found["slope"] * x_mean, 0)
    return peers


def _quantiles(values: NDArray[Any], *shares: float) -> list[Floats]:
    """Along the last axis, ignoring NaN. It is many times faster than `np.nanquantile`."""
    ordered, last = np.sort(values), np.isfinite(values).sum(axis=-1, keepdims=True) - 1

    def at(places: Floats) -> Floats:
        return np.take_along_axis(ordered, places.astype(np.intp), axis=-1)[..., 0]

    return [(at(np.floor(share * last)) + at(np.ceil(share * last))) / 2 for share in shares]
