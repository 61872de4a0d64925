"""Fingerprint matching on whole frames."""

import polars as pl

from motewatch.fingerprints import training
from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fingerprints.survey import Survey, in_metres
from motewatch.positions.site.coordinates import Coordinates


def analyze(
    scans: pl.DataFrame, survey: pl.DataFrame, settings: FingerprintSettings
) -> pl.DataFrame:
    """`row, x, y, floor, error_m` for each scan, from checked long `scans` and `survey` rows.

    A scan that hears no surveyed access point gets nulls, and `floor` is null if the survey has
    none. Survey points that hear nothing are left out. A survey in degrees adds `latitude` and
    `longitude`.
    """
    surveyed, coordinates = Survey(), Coordinates()
    surveyed.add(survey)
    coordinates.take_places(survey)
    trained = training.train(in_metres(surveyed.snapshot(), coordinates.origin), settings)
    found = training.load(trained, settings).locate(scans)
    if not coordinates.mapped:
        return found
    return found.with_columns(**coordinates.degrees(found["x", "y"].to_numpy())).fill_nan(None)
