"""`worker outliers`: which readings are wrong, and which batteries are low."""

from motewatch.messages.rollups import ReadingRollup
from motewatch.outliers.messages import Battery, Mark, Outlier, Sensor
from motewatch_services.runtime.job import Job

JOB = Job(
    "outliers",
    "motewatch.outliers.processor:OutlierProcessor",
    inputs=("readings", "labels"),
    borrowed=("devices",),
    outputs=(Outlier, Sensor, Mark, Battery, ReadingRollup),
    also_takes=("alerts",),
)
