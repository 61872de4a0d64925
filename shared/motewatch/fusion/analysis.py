"""Classifying a table of features, given a table of labelled ones."""

import logging

import numpy as np
import polars as pl

from motewatch.errors import Refusal
from motewatch.fusion import classifiers
from motewatch.fusion.dag import Floats
from motewatch.fusion.dag_svm import thinned
from motewatch.fusion.settings import FusionSettings
from motewatch.messages.limits import LARGEST_VALUE

log = logging.getLogger(__name__)

SVM_STATES = 64
"""The most labels for an SVM, which trains a machine for every pair of them."""
SVM_ROWS = 10_000
"""An SVM learns from about this many rows at most, since its time grows with their square."""


def analyze(features: pl.DataFrame, train: pl.DataFrame, settings: FusionSettings) -> pl.DataFrame:
    """A `label` for each row of `features`, of the same type as the labels in `train`.

    The features are the columns that have numbers in both. Anything but a finite number is a
    missing value. A row with no value gets null, and a training row with no label is left out.
    """
    if "label" not in train:
        raise Refusal("the training table needs a column named label")
    labels = train["label"]
    train = train.filter(
        (labels.fill_nan(None) if labels.dtype.is_float() else labels).is_not_null()
    )
    names = train["label"].unique().sort()
    if len(names) < 2:
        raise Refusal(f"the training table needs at least two different labels (got {len(names)})")
    is_svm = settings.method in classifiers.KNOWN
    if is_svm and len(names) > SVM_STATES:
        raise Refusal(
            f"the training table has {len(names):,} different labels, and {settings.method} "
            f"takes at most {SVM_STATES}: merge some, or name another classifier as module:Class"
        )
    if features.is_empty():
        return names.clear().to_frame()
    wanted = settings.features or train.columns
    shared = [name for name in wanted if name != "label" and name in train and name in features]
    known, asked = numbers(train, shared), numbers(features, shared)
    usable = ~np.isnan(known).all(axis=0) & ~np.isnan(asked).all(axis=0)
    if not usable.any():
        raise Refusal("no column has numbers both in the input and in the training table")
    known, asked = known[:, usable], asked[:, usable]
    classes = train["label"].rank("dense").to_numpy().astype(np.intp) - 1
    if is_svm and len(classes) > SVM_ROWS:
        kept = thinned(classes, SVM_ROWS)
        log.warning("learning from %d of %d rows, evenly spread", kept.sum(), len(kept))
        known, classes = known[kept], classes[kept]
    found = pl.Series(classifiers.fit(settings.method, known, classes).predict(asked))
    return names.gather(found.scatter(np.flatnonzero(np.isnan(asked).all(axis=1)), None)).to_frame()


def numbers(frame: pl.DataFrame, names: list[str]) -> Floats:
    """These columns as a matrix, with NaN for whatever is no usable number."""
    matrix = np.empty((len(frame), len(names)))
    for at, name in enumerate(names):
        matrix[:, at] = frame[name].cast(pl.Float64, strict=False).to_numpy()
    matrix[np.abs(matrix) > LARGEST_VALUE] = np.nan
    return matrix
