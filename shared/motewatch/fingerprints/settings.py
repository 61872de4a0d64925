"""The settings of fingerprint matching."""

from pydantic import Field

from motewatch.settings import Section


class FingerprintSettings(Section):
    """How scans are matched, and how large a survey may grow."""

    method: str = "default"
    """`default`, `i-adaboost`, `knn`, `svm`, `adaboost`, or `module:Class` for any scikit-learn
    classifier or regressor."""
    survey_scans: int = Field(50_000, ge=1, le=1_000_000)
    """The most scans in a site's survey. Lowering it refuses new scans and deletes none."""
    survey_access_points: int = Field(2_000, ge=1, le=100_000)
    """The most access points in a site's survey."""
