"""The log-distance model, and how it is learned from a map of the nodes.

    signal = level + gain of each end − exponent × 10 log₁₀(metres) + shadowing

Shadowing follows a logistic distribution. That is much like a Gaussian with longer tails, and the
chance that a signal lies between two bounds has a closed form.
"""

from typing import NamedTuple

import numpy as np

from motewatch.positions.fixes import Floats, Ints
from motewatch.positions.network import Links
from motewatch.positions.signal.evidence import Evidence

EXPONENT, EXPONENT_SPREAD = 2.8, 0.3
"""The mean and standard deviation of the prior on the path-loss exponent, which is 2 in free space
and 4 in a cluttered building."""
SHADOWING = 6.0
"""The standard deviation of the shadowing that is expected before any is measured, in dB."""
DEVIATIONS_PER_SCALE = 1.8
"""A logistic distribution's standard deviation over its scale."""
GAIN_SPREAD = 2.0
"""The standard deviation in dB between radios of one kind, with their antennas."""
PRIOR_WEIGHT = 4
"""How many links or radios the priors on shadowing and on the spread of gains are worth."""
FALSE_LINK = 0.003
"""The least likelihood of a link, however badly it fits, since it may be false or blocked."""
LARGEST_RESCALING = 0.3
"""One update changes the logarithm of the shadowing's scale by at most this much, because its
Newton step is only approximate."""
LORA_BELOW = -108.0
"""Only long-range radios hear signals below this many dBm."""
BUILDING = 5.0, 50.0
"""Anchors whose RMS distance from their centre is between these, in metres, are taken to be in one
building. Walls make any radio's signals weak there, so a weak signal is no sign of LoRa."""
LORA_LEVEL, SHORT_RANGE_LEVEL = -23.0, -50.0
"""The usual dBm at one metre: for LoRa at 14 dBm, and for BLE or Zigbee at 0 dBm."""

SENDER, LISTENER, BOTH, TRACKER = 1, 2, 3, 4
"""A node's role. Trackers are out in the street, and so are heard better than other senders."""


class PathLoss(NamedTuple):
    level: float
    """dBm at one metre, between radios of no gain."""
    exponent: float
    scale: float
    """The scale of the shadowing's logistic distribution, in dB."""
    gain: Floats
    """Each node's gain in dB, for sending and receiving alike. It includes the walls round it."""
    gain_mean: Floats
    """For each node, the mean of the gains in its role."""
    gain_spread: Floats
    """For each node, the standard deviation of the gains in its role."""


def usual_level(signals: Links, spread: float) -> float:
    """The level to assume at first. `spread` is the anchors' RMS distance from their centre."""
    indoors = BUILDING[0] < spread < BUILDING[1]
    return LORA_LEVEL if signals.value.min() < LORA_BELOW and not indoors else SHORT_RANGE_LEVEL


def lengths(signals: Links, level: float = SHORT_RANGE_LEVEL) -> Links:
    """The distances that the signals suggest: in metres if `level` is right, or else to scale."""
    return signals.valued(10 ** ((level - signals.value) / (10 * EXPONENT)))


def roles(signals: Links) -> Ints:
    """Whether each node is a `SENDER`, a `LISTENER` or `BOTH`; 0 if it has no link."""
    role = np.zeros(signals.count, np.int64)
    role[signals.src] |= SENDER
    role[signals.dst] |= LISTENER
    return role


def first_guess(level: float, count: int) -> PathLoss:
    scale, spread = SHADOWING / DEVIATIONS_PER_SCALE, np.full(count, GAIN_SPREAD)
    return PathLoss(level, EXPONENT, scale, np.zeros(count), np.zeros(count), spread)


def learn_gains(model: PathLoss, role: Ints, random: np.random.Generator) -> PathLoss:
    """Learn the mean gain in each role, and how much the gains vary.

    Devices sit in anything from fields to cellars, and gateways on anything from desks to masts.
    The nodes of a mesh, which both send and listen, are taken to be alike.
    """
    mean, spread = model.gain_mean.copy(), model.gain_spread.copy()
    for kind in np.unique(role[role > 0]):
        members = role == kind
        gains = model.gain[members]
        mean[members] = random.normal(gains.mean(), spread[members][0] / np.sqrt(len(gains)))
        if kind != BOTH:
            squares = ((gains - mean[members]) ** 2).sum() + PRIOR_WEIGHT * GAIN_SPREAD**2
            spread[members] = np.sqrt(squares / (len(gains) + PRIOR_WEIGHT))
    return model._replace(gain_mean=mean, gain_spread=spread)


def learn_slope(
    model: PathLoss, evidence: Evidence, log_distance: Floats, random: np.random.Generator
) -> PathLoss:
    """One Newton step on the level and the exponent, with the exponent drawn round the result."""
    low, high, weight = _standardised(model, evidence, log_distance)
    below_low, below_high = _logistic(low), _logistic(high)
    # The log-likelihood's first and second derivatives by each link's expected signal.
    pull = weight * (below_low + below_high - 1) / model.scale
    curvature = weight * (below_low * (1 - below_low) + below_high * (1 - below_high))
    curvature = np.maximum(curvature / model.scale**2, 0.3 * abs(pull) / model.scale) + 1e-12
    centre = np.average(log_distance, weights=curvature)
    centred, prior = log_distance - centre, EXPONENT_SPREAD**-2
    precision = curvature @ centred**2 + prior
    newton = (prior * (EXPONENT - model.exponent) - pull @ centred) / precision
    step = float(random.normal(newton, precision**-0.5))
    level = model.level + pull.sum() / curvature.sum() + step * centre
    return model._replace(level=level, exponent=model.exponent + step)


def learn_shadowing(model: PathLoss, evidence: Evidence, log_distance: Floats) -> PathLoss:
    """One step towards the likeliest scale of the shadowing."""
    low, high, weight = _standardised(model, evidence, log_distance)
    heard = evidence.heard
    width = (high - low)[heard]
    # The derivative by the logarithm of the scale: misses widen it, and each heard link narrows it.
    slope = weight[heard] @ (low[heard] * _logistic(low[heard]) - width / np.expm1(width))
    slope -= weight @ (high * _logistic(-high))
    slope += PRIOR_WEIGHT * ((SHADOWING / DEVIATIONS_PER_SCALE / model.scale) ** 2 - 1)
    step = slope / (1.5 * (weight[heard].sum() + PRIOR_WEIGHT))
    factor = np.exp(np.clip(step, -LARGEST_RESCALING, LARGEST_RESCALING))
    return model._replace(scale=model.scale * factor)


def _logistic(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)


def _standardised(
    model: PathLoss, evidence: Evidence, log_distance: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each link's two bounds as (bound − expected signal) / scale, and its weight.

    The weight is multiplied by the probability that the link is neither false nor blocked, so that
    a link which fits very badly teaches the model little.
    """
    gains = model.gain[evidence.src] + model.gain[evidence.dst]
    expected = model.level + gains - model.exponent * log_distance
    low, high = (evidence.low - expected) / model.scale, (evidence.high - expected) / model.scale
    likelihood = _logistic(high) * _logistic(-low)
    return low, high, evidence.weight * likelihood / (likelihood + FALSE_LINK)
