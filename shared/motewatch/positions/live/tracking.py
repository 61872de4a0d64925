"""Following a node from fix to fix: an interacting multiple model filter (Blom and Bar-Shalom).

Three Kalman filters run side by side, for a node that is still, goes straight, or turns, and are
mixed by how well each foresaw the fixes. So a still node's fixes are averaged, and a walker's are
smoothed without lagging at corners. Errors are taken as round, so all axes share one covariance.
"""

import math

import numpy as np
from numpy.typing import NDArray

from motewatch.positions.fixes import MILLIMETRE, RADIUS_90, Floats, Ints
from motewatch.stream.compiling import jit

STILL, STRAIGHT, TURNING = range(3)
# A model's state is a place, a velocity, and their covariance.
VELOCITY, PLACE_VARIANCE, COVARIANCE, VELOCITY_VARIANCE, SIZE = 3, 6, 7, 8, 9

TRACK = np.dtype(
    [
        ("models", "f8", (3, SIZE)),
        ("odds", "f8", 3),
        ("place", "f8", 3),
        *((name, "f8") for name in ("error", "fix_error", "jitter", "time", "at", "step")),
        ("recent", "f8", (2, 2)),
        ("home", "f8", 2),
        ("fixes", "i8"),
        ("doubted", "?"),
        ("moving", "?"),
    ]
)
"""`place`, `error` and `moving` are the answer; `at` is when the last fix was, `step` after the one
before, and `home` where the node rests. Setting `fixes` to 0 starts the track anew."""

SWITCHES = ((0.997, 0.0, 0.003), (0.01, 0.93, 0.06), (0.05, 0.75, 0.2))
"""The chance of going from each model to each, per fix."""
SWERVE = (0.0, 0.02, 0.8)
"""Each model's change of velocity per fix, as a share of the usual speed."""
CREEP = 1 / 400
"""Of a fix's variance, what a still node gains per fix. It averages about 20 of them."""
JITTER_MARGIN = 2.0
"""Fading lasts for several fixes, so second differences show only some of it."""
GATE = 16.0
"""A fix four deviations off is believed only when the next is too."""
PATIENCE = 10.0
"""Seconds. Where fixes are further apart, the next is not waited for."""
SETTLING = 3
"""A network's first fixes rest on some of its measurements only, so each replaces the last."""
HOLD = 0.25
"""A still node's published place stays until it is off by this share of its error."""
SURE = 0.9
"""The odds at which a node is taken to be still, or not to be."""
FAR = 2.0
"""Error radii from home at which a single fix shows that a node moves."""
HOMING = 64
"""The fixes over which a still node's home follows it, as fading shifts them."""


@jit(allocates=True)
def follow(nodes: NDArray[np.void], rows: Ints, fixes: Floats, speed: float) -> None:
    """Take fixes into the field `track` of `nodes`. With a `speed` of 0 they are not filtered.

    A fix is x, y, z, its error radius, its event time, and the site's `elapsed` then.
    """
    mixed, place = np.zeros((3, SIZE)), np.zeros(3)
    for number in range(len(rows)):
        track, fix = nodes[rows[number]]["track"], fixes[number]
        for axis in range(3):
            place[axis] = 0.0 if math.isnan(fix[axis]) else fix[axis]
        error, time, at = fix[3], fix[4], fix[5]
        noise, step = max(error / RADIUS_90, MILLIMETRE) ** 2 / 2, at - track["at"]
        # The node's own clock is the finer, unless it has jumped.
        if time > track["time"] and abs(time - track["time"] - step) < PATIENCE:
            step = time - track["time"]
        off = (place[0] - track["place"][0]) ** 2 + (place[1] - track["place"][1]) ** 2
        usual = 2 * noise + (HOLD * track["error"]) ** 2
        reach = usual + (speed * step) ** 2
        # A fix that is far finer than those before it, as from a new range, replaces them.
        anew = speed == 0 or track["fixes"] < SETTLING or error < track["fix_error"] / 4
        odd = not anew and off > GATE * (reach if track["moving"] else usual / 2)
        track["doubted"] = odd and not track["doubted"] and 0 < step < PATIENCE
        if track["doubted"]:
            continue
        if anew or off > GATE * reach:
            track["moving"], track["fix_error"] = not anew, error
            _start(track, place, noise, speed)
        else:
            track["fix_error"] += (error - track["fix_error"]) / 4
            noise = _jitter(track, place, noise)
            _mix(track, mixed)
            _update(track, mixed, place, noise, step, speed)
        _answer(track, noise, anew)
        if math.isnan(fix[2]) or math.isnan(track["place"][2]):
            track["place"][2] = fix[2]
        track["time"], track["at"], track["step"] = time, at, step
        track["fixes"] += 1


@jit(allocates=True)
def _start(track: np.void, place: Floats, noise: float, speed: float) -> None:
    models, track["jitter"] = track["models"], noise / JITTER_MARGIN
    for axis in range(2):
        track["recent"][0, axis] = track["recent"][1, axis] = track["home"][axis] = place[axis]
    for model in range(3):
        for axis in range(3):
            models[model, axis], models[model, VELOCITY + axis] = place[axis], 0.0
        models[model, PLACE_VARIANCE], models[model, COVARIANCE] = noise, 0.0
        models[model, VELOCITY_VARIANCE] = 0.0 if model == STILL else speed**2 / 2
        likeliest = STRAIGHT if track["moving"] else STILL
        track["odds"][model] = 0.998 if model == likeliest else 0.001


@jit(allocates=True)
def _jitter(track: np.void, place: Floats, noise: float) -> float:
    """The part of a fix's variance that is new each time, which alone a filter can remove.

    Second differences show it whether or not the node moves: on two axes together, they have 12
    times its variance. The rest is the walls' bias.
    """
    recent, square = track["recent"], 0.0
    for axis in range(2):
        square += (place[axis] - 2 * recent[0, axis] + recent[1, axis]) ** 2 / 12
        recent[0, axis], recent[1, axis] = place[axis], recent[0, axis]
    track["jitter"] += (min(square, noise) - track["jitter"]) / min(track["fixes"], 16)
    return float(min(max(JITTER_MARGIN * track["jitter"], noise / 25), noise))


@jit(allocates=True)
def _mix(track: np.void, mixed: Floats) -> None:
    """Each model's start for this step: all three, by the chance that it follows them."""
    models, odds = track["models"], track["odds"]
    before = odds[0], odds[1], odds[2]
    for model in range(3):
        odds[model] = 0.0
        for last in range(3):
            odds[model] += before[last] * SWITCHES[last][model]
        for part in range(SIZE):
            mixed[model, part] = 0.0
            for last in range(3):
                share = before[last] * SWITCHES[last][model] / odds[model]
                mixed[model, part] += share * models[last, part]
        for last in range(3):
            share = before[last] * SWITCHES[last][model] / odds[model] / 2
            for axis in range(2):
                place = models[last, axis] - mixed[model, axis]
                velocity = models[last, VELOCITY + axis] - mixed[model, VELOCITY + axis]
                mixed[model, PLACE_VARIANCE] += share * place**2
                mixed[model, COVARIANCE] += share * place * velocity
                mixed[model, VELOCITY_VARIANCE] += share * velocity**2


@jit(allocates=True)
def _update(
    track: np.void, mixed: Floats, place: Floats, noise: float, step: float, speed: float
) -> None:
    models, odds, total = track["models"], track["odds"], 0.0
    for model in range(3):
        state, going = mixed[model], 0.0 if model == STILL else 1.0
        swing = going * state[VELOCITY_VARIANCE] + (SWERVE[model] * speed) ** 2 / 2
        both = going * state[COVARIANCE] + step * swing
        spread = state[PLACE_VARIANCE] + step * (going * state[COVARIANCE] + both) + CREEP * noise
        expected, off = spread + noise, 0.0
        for axis in range(3):
            velocity = going * state[VELOCITY + axis]
            miss = place[axis] - state[axis] - step * velocity
            models[model, axis] = place[axis] - noise / expected * miss
            models[model, VELOCITY + axis] = velocity + both / expected * miss
            off += miss**2 if axis < 2 else 0.0
        models[model, PLACE_VARIANCE] = spread * noise / expected
        models[model, COVARIANCE] = both * noise / expected
        models[model, VELOCITY_VARIANCE] = swing - both**2 / expected
        odds[model] *= (math.exp(-off / expected / 2) + 1e-100) / expected
        total += odds[model]
    for model in range(3):
        odds[model] /= total


@jit(allocates=True)
def _answer(track: np.void, noise: float, anew: bool) -> None:
    models, odds, place = track["models"], track["odds"], track["place"]
    x = y = z = variance = 0.0
    for model in range(3):
        x += odds[model] * models[model, 0]
        y += odds[model] * models[model, 1]
        z += odds[model] * models[model, 2]
        variance += odds[model] * models[model, PLACE_VARIANCE]
    error, home, was_moving = track["fix_error"], track["home"], track["moving"]
    # It takes leaving the error circle to start moving, and the still model's lead to stop. One
    # fix may stray a little beyond the circle, so the last place must be out too, or this one far.
    away = math.hypot(x - home[0], y - home[1])
    was_away = math.hypot(place[0] - home[0], place[1] - home[1])
    left = min(away, was_away) > error or away > FAR * error
    track["moving"] = odds[STILL] < SURE and (was_moving or (left and odds[STILL] < 1 - SURE))
    if not track["moving"]:
        share = 1.0 if was_moving else 1 / HOMING
        home[0] += share * (x - home[0])
        home[1] += share * (y - home[1])
    # Walls bias all fixes at one place alike, so only a node that moves averages its error down.
    if track["moving"]:
        error *= math.sqrt(0.5 + 0.5 * min(variance / noise, 1.0))
    off = math.hypot(x - place[0], y - place[1])
    if (
        anew
        or track["moving"]
        or odds[STILL] < 1 - SURE
        or off > HOLD * error
        or abs(z - place[2]) > HOLD * error
    ):
        place[0], place[1], place[2], track["error"] = x, y, z, error
    elif abs(error - track["error"]) > HOLD * error:
        track["error"] = error
