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
LEAST_CURVATURE = 0.3
"""Far out in its tails the logistic loss is straight, and a Newton step would have no end. With
this much curvature for each unit of slope, a step is at most about three scales."""
SCALE_INFORMATION = 1.5
"""About the Fisher information that one link gives on the logarithm of a logistic scale."""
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


def learn_law(
    model: PathLoss, evidence: Evidence, log_distance: Floats, random: np.random.Generator
) -> PathLoss:
    """One Newton step on the level, the exponent and the scale of the shadowing.

    The exponent is drawn round the step's result, since the nodes' places depend most on it.
    """
    gains = model.gain[evidence.src] + model.gain[evidence.dst]
    expected = model.level + gains - model.exponent * log_distance
    low, high = (evidence.low - expected) / model.scale, (evidence.high - expected) / model.scale
    below, above = _logistic(low), _logistic(-high)
    # A link that fits very badly is probably false or blocked, and so teaches the model little.
    likelihood = (1 - below) * (1 - above)
    weight = evidence.weight * likelihood / (likelihood + FALSE_LINK)

    # The log-likelihood's first and second derivatives by each link's expected signal.
    pull = weight * (below - above) / model.scale
    curvature = weight * (below * (1 - below) + above * (1 - above)) / model.scale**2
    curvature = np.maximum(curvature, LEAST_CURVATURE * abs(pull) / model.scale) + 1e-12
    centre = np.average(log_distance, weights=curvature)
    centred, prior = log_distance - centre, EXPONENT_SPREAD**-2
    precision = curvature @ centred**2 + prior
    newton = (prior * (EXPONENT - model.exponent) - pull @ centred) / precision
    steeper = float(random.normal(newton, precision**-0.5))
    level = model.level + pull.sum() / curvature.sum() + steeper * centre

    # The derivative by the logarithm of the scale: misses widen it, and each heard link narrows it.
    heard = evidence.heard
    width = (high - low)[heard]
    wider = weight[heard] @ (low[heard] * below[heard] - width / np.expm1(width))
    wider -= weight @ (high * above)
    wider += PRIOR_WEIGHT * ((SHADOWING / DEVIATIONS_PER_SCALE / model.scale) ** 2 - 1)
    wider /= SCALE_INFORMATION * (weight[heard].sum() + PRIOR_WEIGHT)
    scale = model.scale * float(np.exp(np.clip(wider, -LARGEST_RESCALING, LARGEST_RESCALING)))
    return model._replace(level=level, exponent=model.exponent + steeper, scale=scale)


def _logistic(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)
