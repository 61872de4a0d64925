"""Slow, obvious twins of the default method's kernels and of its reference."""

from statistics import median

import numpy as np

from motewatch.outliers.default.records import PEERS
from motewatch.outliers.default.reference import CYCLES, PHASE_SECONDS
from motewatch.outliers.default.thresholds import DAY, Thresholds

RULES = Thresholds


def kinds(values, pace):
    """The kind of fault of each value of a lone, smooth sensor with Gaussian noise, or None.

    It knows spikes, bias, noise and stuck values, and takes its limits from every trusted value.
    """
    trusted, found, shift, roughness = [], [], 0.0, 0.0
    for at, value in enumerate(values):
        if at < RULES.warm_up:
            trusted.append(value)
            found.append(None)
            continue
        steps = np.abs(np.diff(trusted))
        usual = median(steps[steps > 0]) * (1 + RULES.warm_up / np.count_nonzero(steps))
        inexperience = max(1 - at * pace / RULES.novice, 0) ** 2
        novice = RULES.novice_step * abs(trusted[-1]) * (pace / 3600) ** 0.5 * inexperience
        jump_limit = max(RULES.jump_steps * usual, novice)
        noise_limit = max(RULES.noise_steps * usual, RULES.noise_leeway * novice)
        recent = np.diff(values[at - RULES.calm - 1 : at + 1])
        turns = np.minimum(np.abs(recent[1:]), np.abs(np.diff(recent)))
        was = found[-1]
        if was == "noise" and (turns < RULES.release * noise_limit).all():
            roughness = 0.0
        jumps = abs(value - trusted[-1]) > jump_limit
        turn = 0.0 if was == "spike" and not jumps else turns[-1]
        roughness += (min(turn, 2 * noise_limit) - roughness) / 8
        run = next(back for back in range(at) if values[at - back - 1] != value)
        repeats = max(np.mean(steps == 0), 1 / 32)

        if run * -np.log(repeats) > RULES.improbable:
            kind = "stuck"
        elif roughness > noise_limit * (RULES.release if was == "noise" else 1):
            kind = "noise"
        elif was == "bias":
            kind = None if abs(recent[-1] + shift) < abs(shift) / 2 else "bias"
        elif was in ("noise", "stuck") or not jumps:
            kind = None
        else:
            kind = "bias" if found[-RULES.undecided :] == ["spike"] * RULES.undecided else "spike"
            shift = shift if was else recent[-1]
        found.append(kind)
        if kind is None:
            trusted.append(value)
    return found


def references(samples, times):
    """For each row of complete samples: its profile, and each peer's line and error."""
    learned = np.arange(len(times)) < len(times) - int(RULES.withheld * len(times))
    assert np.ptp(times[learned]) >= 14 * DAY, "a shorter history leaves terms out of the profile"
    terms = np.array([[*CYCLES[int(t / PHASE_SECONDS) % len(CYCLES)], 1] for t in times[learned]])
    profiles = [np.linalg.lstsq(terms, row[learned])[0] for row in samples]
    anomalies = [row[learned] - terms @ p for row, p in zip(samples, profiles, strict=True)]
    for row, own in enumerate(anomalies):
        close = {other: abs(np.corrcoef(own, x)[0, 1]) for other, x in enumerate(anomalies)}
        peers = {}
        for other in sorted(set(close) - {row}, key=close.get, reverse=True)[: PEERS - 1]:
            if close[other] > RULES.correlation:
                line = np.polyfit(anomalies[other], own, 1)
                peers[other] = *line, np.std(own - np.polyval(line, anomalies[other]))
        yield profiles[row], peers


def drifting(sensors, values, times, pace):
    """Whether each value is flagged as drift, by step and channel, under these fixed references.

    Each step's values come in the order of their channels, and none of them jumps.
    """
    anomalies, departures = sensors["anomaly"].copy(), sensors["departure"].copy()
    faulty, found = np.zeros(len(sensors), bool), np.zeros(values.shape, bool)
    for (step, row), value in np.ndenumerate(values):
        own, phase = sensors[row], int(times[step, row] / PHASE_SECONDS) % len(CYCLES)
        anomalies[row] = value - own["profile"] @ CYCLES[phase] - own["centre"]
        sound = [
            peer for peer in own["peers"] if peer["channel"] < 0 or not faulty[peer["channel"]]
        ]
        errors = [
            (anomalies[row] - p["intercept"] - p["slope"] * anomalies[p["channel"]])
            / sound[0]["band"]
            for p in sound[: RULES.witnesses]
        ]
        unanimous = min(errors) > 0 or max(errors) < 0
        outside = min(errors, key=abs) if unanimous else 0.0
        weight = max(1 / RULES.persistence, pace / RULES.lingering)
        departures[row] += (np.clip(outside, -2, 2) - departures[row]) * weight
        if faulty[row]:
            faulty[row] = abs(departures[row]) > RULES.release
            departures[row] *= faulty[row]
        else:
            faulty[row] = abs(departures[row]) > 1 and abs(outside) > RULES.release
        found[step, row] = faulty[row]
    return found
