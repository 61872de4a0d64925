"""Following a node from fix to fix: an interacting multiple model filter (Blom and Bar-Shalom).

Three Kalman filters run side by side, for a node that is still, goes straight, or turns, and are
mixed by how well each foresaw the fixes. So a still node's fixes are averaged, and a walker's are
smoothed without lagging at corners. Errors are taken as round, so all axes share one covariance.
"""

import math
from typing import Annotated

import numpy as np

from motewatch.positions.fixes import MILLIMETRE, RADIUS_90, Floats
from motewatch.stream.compiling import jit
from motewatch.stream.records import Record

STILL, STRAIGHT, TURNING = range(3)

SWITCHES = ((0.997, 0.0, 0.003), (0.01, 0.93, 0.06), (0.05, 0.75, 0.2))
"""The chance of going from each model to each, per fix."""
SWERVE = (0.0, 0.02, 0.8)
"""Each model's change of velocity per fix, as a share of the usual speed."""
DRIFT = 1 / 400
"""The share of a fix's variance that a still node gains per fix, so that it averages about 20."""
JITTER_MARGIN, LEAST_JITTER, JITTER_MEMORY = 2.0, 1 / 25, 16
"""Fading lasts for several fixes, so the filter assumes twice the jitter that it sees, and at least
this share of a fix's variance. The jitter is averaged over so many fixes."""
AVERAGED_PER_JITTER, MOST_AVERAGED = 1.35, 0.88
"""Averaging removes the jitter, of which about three quarters is seen, but no more than this share
of a fix's variance. The rest may be the walls' bias, which is the same in every fix."""
GATE = 16.0
"""In variances. A fix four deviations off is believed only when the next is too."""
PATIENCE = 10.0
"""Seconds. Where fixes are further apart, the next is not waited for."""
SETTLING = 3
"""A network's first fixes rest on some of its measurements only, so each replaces the last."""
FAR_FINER = 4.0
"""A fix with an error so many times smaller than before, as from a new range, replaces the rest."""
HOLD = 0.25
"""A still node's published place stays until it is off by this share of a fix's error."""
SURE = 0.9
"""The odds at which a node is taken to be still, or not to be."""
FAR = 2.0
"""Error radii from its resting place at which a single fix shows that a node moves."""
SLOW, FAR_IF_SLOW = 300.0, 4.0
"""Fixes that are so many seconds apart stray together as weak links come and go, and need more."""
REST_MEMORY = 64
"""The fixes over which a still node's resting place follows it, as fading shifts them."""

Point = Annotated[Floats, "f8", 3]
Plan = Annotated[Floats, "f8", 2]
PerModel = Annotated[Floats, "f8", 3]


class Filters(Record):
    """The state of the three filters. The first index is the model."""

    place: Annotated[Floats, "f8", (3, 3)]
    velocity: Annotated[Floats, "f8", (3, 3)]
    place_variance: PerModel
    covariance: PerModel
    velocity_variance: PerModel
    odds: PerModel


class Track(Record):
    """`place`, `error` and `moving` are the answer. Setting `fixes` to 0 starts the track anew."""

    place: Point
    error: float
    moving: bool
    fixes: int
    filters: Filters
    fix_error: float
    """The recent fixes' mean error radius."""
    jitter: float
    """The variance by which fixes differ from one to the next."""
    time: float
    """The last fix's event time."""
    at: float
    """The site's elapsed time at the last fix."""
    step: float
    """Seconds between the last two fixes."""
    last_fix: Plan
    fix_before: Plan
    resting_place: Plan
    doubted: bool
    """Whether the last fix was set aside until the next confirms it."""


class Fix(Record):
    """One measurement of a node's place."""

    place: Point = np.full(3, np.nan)
    error: float
    floor: float = math.nan
    time: float
    at: float
    """The site's elapsed time when it was measured."""


@jit(inline=True)
def follow(track: Track, fix: Fix, speed: float, mixed: Filters) -> None:
    """Take a fix into the track; with a `speed` of 0, unfiltered. `mixed` is scratch space."""
    noise, step = max(fix.error / RADIUS_90, MILLIMETRE) ** 2 / 2, fix.at - track.at
    # The node's own clock is the finer, unless it has jumped.
    if fix.time > track.time and abs(fix.time - track.time - step) < PATIENCE:
        step = fix.time - track.time
    off = (fix.place[0] - track.place[0]) ** 2 + (fix.place[1] - track.place[1]) ** 2
    if_still = 2 * noise + (HOLD * track.fix_error) ** 2
    if_moving = if_still + (speed * step) ** 2
    anew = speed == 0 or track.fixes < SETTLING or fix.error < track.fix_error / FAR_FINER
    odd = not anew and off > GATE * (if_moving if track.moving else if_still / 2)
    track.doubted = odd and not track.doubted and 0 < step < PATIENCE
    if track.doubted:
        return
    fresh = noise
    if anew or off > GATE * if_moving:
        track.moving, track.fix_error = not anew, fix.error
        _start(track, fix, noise, speed)
    else:
        track.fix_error += (fix.error - track.fix_error) / 4
        fresh = _jitter(track, fix, noise)
        _mix(track.filters, mixed)
        _update(track.filters, mixed, fix, fresh, step, speed)
    _answer(track, noise, fresh, anew)
    if math.isnan(fix.place[2]) or math.isnan(track.place[2]):
        track.place[2] = fix.place[2]
    track.time, track.at, track.step = fix.time, fix.at, step
    track.fixes += 1


@jit(inline=True)
def _measured(fix: Fix, axis: int) -> float:
    return 0.0 if math.isnan(fix.place[axis]) else float(fix.place[axis])


@jit(inline=True)
def _start(track: Track, fix: Fix, noise: float, speed: float) -> None:
    filters, track.jitter = track.filters, noise / JITTER_MARGIN
    for axis in range(2):
        track.last_fix[axis] = track.fix_before[axis] = track.resting_place[axis] = fix.place[axis]
    for model in range(3):
        for axis in range(3):
            filters.place[model, axis], filters.velocity[model, axis] = _measured(fix, axis), 0.0
        filters.place_variance[model], filters.covariance[model] = noise, 0.0
        filters.velocity_variance[model] = 0.0 if model == STILL else speed**2 / 2
        filters.odds[model] = 0.998 if model == (STRAIGHT if track.moving else STILL) else 0.001


@jit(inline=True)
def _jitter(track: Track, fix: Fix, noise: float) -> float:
    """The part of a fix's variance that is new each time, which alone a filter can remove.

    Second differences show it whether or not the node moves: on two axes together, they have 12
    times its variance.
    """
    square = 0.0
    for axis in range(2):
        square += (fix.place[axis] - 2 * track.last_fix[axis] + track.fix_before[axis]) ** 2 / 12
        track.last_fix[axis], track.fix_before[axis] = fix.place[axis], track.last_fix[axis]
    track.jitter += (min(square, JITTER_MARGIN * noise) - track.jitter) / min(
        track.fixes, JITTER_MEMORY
    )
    return min(max(JITTER_MARGIN * track.jitter, LEAST_JITTER * noise), noise)


@jit(inline=True)
def _mix(filters: Filters, mixed: Filters) -> None:
    """Start each model's step from all three, weighted by the chance that it follows each."""
    for model in range(3):
        mixed.odds[model] = mixed.place_variance[model] = 0.0
        mixed.covariance[model] = mixed.velocity_variance[model] = 0.0
        for last in range(3):
            mixed.odds[model] += filters.odds[last] * SWITCHES[last][model]
        for axis in range(3):
            mixed.place[model, axis] = mixed.velocity[model, axis] = 0.0
            for last in range(3):
                share = filters.odds[last] * SWITCHES[last][model] / mixed.odds[model]
                mixed.place[model, axis] += share * filters.place[last, axis]
                mixed.velocity[model, axis] += share * filters.velocity[last, axis]
        for last in range(3):
            share = filters.odds[last] * SWITCHES[last][model] / mixed.odds[model]
            mixed.place_variance[model] += share * filters.place_variance[last]
            mixed.covariance[model] += share * filters.covariance[last]
            mixed.velocity_variance[model] += share * filters.velocity_variance[last]
            # The models' disagreement adds to the variance.
            for axis in range(2):
                place = filters.place[last, axis] - mixed.place[model, axis]
                velocity = filters.velocity[last, axis] - mixed.velocity[model, axis]
                mixed.place_variance[model] += share / 2 * place**2
                mixed.covariance[model] += share / 2 * place * velocity
                mixed.velocity_variance[model] += share / 2 * velocity**2


@jit(inline=True)
def _update(
    filters: Filters, mixed: Filters, fix: Fix, noise: float, step: float, speed: float
) -> None:
    """Each model's Kalman prediction and correction, and its odds given the fix."""
    total = 0.0
    for model in range(3):
        moves = 0.0 if model == STILL else 1.0
        of_velocity = moves * mixed.velocity_variance[model] + (SWERVE[model] * speed) ** 2 / 2
        covariance = moves * mixed.covariance[model] + step * of_velocity
        of_place = mixed.place_variance[model] + DRIFT * noise
        of_place += step * (moves * mixed.covariance[model] + covariance)
        of_miss, off = of_place + noise, 0.0
        for axis in range(3):
            velocity = moves * mixed.velocity[model, axis]
            miss = _measured(fix, axis) - mixed.place[model, axis] - step * velocity
            filters.place[model, axis] = _measured(fix, axis) - noise / of_miss * miss
            filters.velocity[model, axis] = velocity + covariance / of_miss * miss
            off += miss**2 if axis < 2 else 0.0
        filters.place_variance[model] = of_place * noise / of_miss
        filters.covariance[model] = covariance * noise / of_miss
        filters.velocity_variance[model] = of_velocity - covariance**2 / of_miss
        filters.odds[model] = mixed.odds[model] * (math.exp(-off / of_miss / 2) + 1e-100) / of_miss
        total += filters.odds[model]
    for model in range(3):
        filters.odds[model] /= total


@jit(inline=True)
def _answer(track: Track, noise: float, fresh: float, anew: bool) -> None:
    """Blend the models. Of a fix's variance `noise`, the filters took `fresh` to be new."""
    filters, place, rest = track.filters, track.place, track.resting_place
    x = y = z = variance = 0.0
    for model in range(3):
        x += filters.odds[model] * filters.place[model, 0]
        y += filters.odds[model] * filters.place[model, 1]
        z += filters.odds[model] * filters.place[model, 2]
        variance += filters.odds[model] * filters.place_variance[model]
    # It takes leaving the error circle to start moving, and the still model's lead to stop. One
    # fix may stray a little beyond the circle, so the last place must be out too, or this one far.
    circle, was_moving, still = track.fix_error, track.moving, filters.odds[STILL]
    away = math.hypot(x - rest[0], y - rest[1])
    was_away = math.hypot(place[0] - rest[0], place[1] - rest[1])
    slow = track.step > SLOW
    left = (
        away > FAR_IF_SLOW * circle if slow else min(away, was_away) > circle or away > FAR * circle
    )
    track.moving = still < SURE and (was_moving or (left and still < 1 - SURE))
    if not track.moving:
        share = 1.0 if was_moving else 1 / REST_MEMORY
        rest[0] += share * (x - rest[0])
        rest[1] += share * (y - rest[1])

    averaged = min(AVERAGED_PER_JITTER * track.jitter / noise, MOST_AVERAGED)
    averaged *= max(1 - variance / fresh, 0.0)
    error = circle * math.sqrt(1 - averaged)
    shifted = max(math.hypot(x - place[0], y - place[1]), abs(z - place[2])) > HOLD * circle
    if anew or track.moving or still < 1 - SURE or shifted:
        place[0], place[1], place[2], track.error = x, y, z, error
    elif error > (1 + HOLD) * track.error or error < track.error - HOLD * circle:
        track.error = error
