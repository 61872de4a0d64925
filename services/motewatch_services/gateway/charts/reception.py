"""A receiver's load and signal over time, from the rollups of all of its links."""

import polars as pl

from motewatch.messages.rollups import LinkRollup
from motewatch_services.gateway.charts import points as chart

FIELDS = ("time", "start", "period", "silent", "received", "alone")
EARLY_SHARE = 0.2
"""A link's level at the start of the span is its median over this share of its periods."""
LOUDEST_SHARE = 0.2
"""Only this share of the senders is followed. Of a faint one, a failing antenna passes just the
lucky frames or none, and so hides its own loss."""


def points(rows: pl.DataFrame, end: float, most: int) -> list[chart.Point]:
    """`rssi_change` is how much louder the loudest senders are than at the start of the span."""
    total, count, time = pl.col("rssi_sum"), pl.col("rssi_count"), pl.col("time")
    early = (time <= time.filter(count > 0).quantile(EARLY_SHARE)) & (count > 0)
    levels = rows.group_by("src").agg(level=(total / count).filter(early).median())
    loudest = levels.filter(pl.col("level") >= pl.col("level").quantile(1 - LOUDEST_SHARE))
    as_one_link = rows.join(loudest, "src", "left").with_columns(
        src=pl.lit(""),
        rssi_sum=total - count * pl.col("level"),
        rssi_count=pl.when(pl.col("level").is_not_null()).then(count),
    )
    return [
        {name: point[name] for name in FIELDS} | {"rssi_change": point["rssi"]}
        for point in chart.points(LinkRollup, as_one_link.drop("level"), end, most)
    ]
