"""What the default method remembers, as the records that its kernels update."""

import numpy as np

from motewatch.stream.compiling import record

WARM_UP = 16
"""Values before a channel is judged: enough for medians that a few wild ones cannot move."""
MEMORY = 512
"""Values over which a channel's scales adapt. Rare things are remembered for a multiple of it."""
NEIGHBOURS = 8
"""Enough for a median that a few faulty ones cannot move."""
KIN = 3
"""Other attributes of its node that a channel tries as its witness. Most motes have no more."""
MOVERS = 16
"""The channels of an attribute that began to move last: more than a shared change needs."""
TRACE = 32
"""Levels by which channels are compared, spread over the last `MEMORY` values."""
FAULTS = 6
"""Runs of outliers that an operator can still mark."""
NEVER = -MEMORY
"""A `count` long before the first value."""

FIT = record(
    mean="f8",
    variance="f8",
    other_mean="f8",
    other_variance="f8",
    covariance="f8",
    error="f8",
    count="i4",
    other="i4",
)
"""A running regression of a channel on the `other` channel of the same node (-1 for none)."""

FAULT = record(since="f8", until="f8", odds="f8")
"""A run of outliers and its highest odds, kept for an operator to mark."""

SENSOR = record(
    attribute="i8",  # its row of POOL, or -1 before its first value
    count="i8",  # values since it was last learned from scratch
    seen="f8",  # the site's elapsed time at its last value
    time="f8",  # its own time then
    pace="f8",
    tolerance="f8",  # what an operator's marks have multiplied its thresholds by
    # The latest value.
    last="f8",
    change="f8",  # the step that led to it
    away="f8",  # its distance from `level`
    before="f8",  # that of the value before
    surprise="f8",  # `away`, where 1 is the largest natural step
    kind="i8",
    age="i8",  # values since its fault began or last grew
    shift="f8",  # the size of its fault
    accepted="f8",  # that of the last jump or fault that was taken as real
    drifted="f8",  # that of its last drift, fading, until a jump undoes it
    faults=(FAULT, FAULTS),  # the latest first
    # Its own history.
    level="f8",  # the last trusted value, carried by the neighbours during a fault
    smooth="f8",  # the mean of the last few
    trend="f8",  # of the last few dozen
    mean="f8",  # of the last few thousand
    swing="f8",  # the mean distance from `trend`
    spread="f8",  # from `mean`
    low="f8",
    high="f8",
    steps="i8",  # how many it has taken, repeats aside
    step="f8",  # their median size
    quick="f8",  # that of the last few
    stride="f8",  # the last trusted one
    peak="f8",  # the largest that was not undone at once, fading
    direction="f8",  # their mean sign
    relapses="f8",  # biases that came and went, fading
    rough="f8",  # accumulated evidence of noise
    repeats="f8",  # the share of values that repeat the last
    run="i8",  # repeats in a row
    runs="f8",  # the mean of the last few natural runs
    longest="f8",
    tried="f8",  # the last other value of a channel that has never changed for good
    woke="i8",  # `count` at its first step
    rebased="i8",  # and when `smooth` last started anew
    jumped="i8",  # whether the present run began with a jump
    # Its neighbours.
    near=("i4", NEIGHBOURS),  # their rows, or -1
    trace=("f4", TRACE),  # its level at moments common to the site
    field="f8",  # the median of their levels, offsets removed
    dissent="f8",  # how far they differ from each other
    their_peak="f8",
    their_longest="f8",
    lively="i8",  # whether nearly all of them keep changing
    offset="f8",  # its usual difference from `field`
    residual="f8",  # its present one, smoothed, less `offset`
    misfit="f8",  # the mean size of `residual`
    apart="f8",  # `residual` in such sizes
    moving="i8",  # the sign of an unusually fast change that is under way
    began="f8",
    excused="i8",  # values for which a real event may still explain `residual`
    # Its node's other attributes.
    fits=(FIT, KIN),
    witness="i8",  # the row of the one that predicts it best, or -1
    slope="f8",
    vouched="i8",  # whether the witness has just moved likewise
    error="f8",  # of that prediction
    loose="f8",  # its mean size
    unexplained="f8",  # `error`, less the neighbours' median error
    parted="f8",  # the same, in usual sizes
    early=("f8", WARM_UP),
)
"""One attribute of one node."""

BLANK_SENSOR = np.zeros(1, SENSOR)
BLANK_SENSOR[["attribute", "near", "witness"]] = -1
BLANK_SENSOR[["trace", "field", "offset", "error"]] = np.nan
BLANK_SENSOR[["woke", "rebased"]] = NEVER
BLANK_SENSOR["tolerance"], BLANK_SENSOR["fits"]["other"] = 1, -1

POOL = record(
    members="i8",
    rounds="f8",  # values per member so far
    latest="i8",  # the last member to seek a neighbour
    roster=("i4", 64),  # a random sample of those that did so lately
    movers=("i4", MOVERS),  # a ring of the last to start moving
    next="i8",
)
"""One attribute across the site."""

BLANK_POOL = np.zeros(1, POOL)
BLANK_POOL[["latest", "roster", "movers"]] = -1

LINE = record(
    row="i8",
    channel="i8",
    attribute="i8",
    kind="i8",
    value="f8",
    time="f8",
    elapsed="f8",
    pace="f8",
    score="f8",
    expected="f8",
    strength="f8",
)
"""A value to judge, and room for the verdict."""

OPTIONS = record(tolerance="f8", patience="i8", stuck="?")
"""The settings that the kernels read."""
