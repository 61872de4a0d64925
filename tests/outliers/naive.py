"""Slow, obvious twins of the default method's kernels and of its reference."""

from statistics import median

import numpy as np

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
        noise_limit = max(RULES.noise_steps * usual, novice / 4)
        recent = np.diff(values[at - RULES.calm - 1 : at + 1])
        turns = np.minimum(np.abs(recent[1:]), np.abs(np.diff(recent)))
        was = found[-1]
        if was == "noise" and (turns < RULES.release * noise_limit).all():
            roughness = 0.0
        roughness += (min(turns[-1], 2 * noise_limit) - roughness) / 8
        run = next(back for back in range(at) if values[at - back - 1] != value)
        repeats = max(np.mean(steps == 0), 1 / 32)
        jumps = abs(value - trusted[-1]) > jump_limit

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
    """For each row of complete samples: its profile, and its peers with slope and intercept."""
    span = (1 - RULES.withheld) * (times[-1] - times[0])
    assert span >= 14 * DAY, "a shorter history leaves terms out of the profile"
    learned = times <= times[0] + span
    terms = np.array([CYCLES[int(time / PHASE_SECONDS) % len(CYCLES)] for time in times[learned]])
    profiles = [np.linalg.lstsq(terms, row[learned])[0] for row in samples]
    anomalies = [row[learned] - terms @ p for row, p in zip(samples, profiles, strict=True)]
    for row, own in enumerate(anomalies):
        close = {other: np.corrcoef(own, theirs)[0, 1] for other, theirs in enumerate(anomalies)}
        best = sorted(set(close) - {row}, key=lambda other: -abs(close[other]))[:5]
        errors = {other: (1 - close[other] ** 2) ** 0.5 for other in best}
        peers = {
            other: np.polyfit(anomalies[other], own, 1)
            for other in best
            if abs(close[other]) > RULES.correlation
            and errors[other] <= RULES.worse_peer * errors[best[1]]
        }
        yield profiles[row], peers
