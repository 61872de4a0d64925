"""The settings of the outliers job."""

from pydantic import Field

from motewatch.settings import Section


class OutlierSettings(Section):
    """How readings are judged. The defaults need no labels and suit any units."""

    method: str = "default"
    """`default`, the paper's `fusion-bayes`, or `module:Class` for a river anomaly detector."""
    tolerance: float = Field(1.0, ge=0.1, le=100)
    """Multiplies the default method's thresholds: at 2 a fault must be twice as large."""
    patience: int = Field(240, ge=10, le=1_000_000)
    """Readings, or at most a day, after which a fault that no other sensor contradicts is accepted
    as normal. A small shift is accepted sooner, and a gross fault up to three times as late."""
    hold: float = Field(1200, ge=0, le=86_400)
    """The most seconds for which a report waits for the readings that tell what kind it is."""
    stuck: bool = True
    """Whether a value that keeps repeating can be a fault."""
    attributes: tuple[str, ...] = ()
    """The attributes to judge; all of them if empty."""
    ignore: tuple[str, ...] = ()
    """Attributes that are recorded but never judged."""
