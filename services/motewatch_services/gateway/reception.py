"""A receiver's load and signal over time, from the rollups of all of its links."""

import polars as pl

from motewatch.messages.rollups import LinkRollup
from motewatch_services.gateway import history

FIELDS = ("time", "start", "period", "silent", "received", "alone")


def points(rows: pl.DataFrame, end: float, most: int) -> list[history.Point]:
    """`rssi_change` is the mean by which frames were louder than their own link's median.

    A plain mean of the RSSI would hide a failing antenna, since the weakest senders drop out.
    """
    total, count = pl.col("rssi_sum"), pl.col("rssi_count")
    usual = (total / count).fill_nan(None).median().over("src")
    as_one_link = rows.with_columns(rssi_sum=total - count * usual, src=pl.lit(""))
    return [
        {name: point[name] for name in FIELDS} | {"rssi_change": point["rssi"]}
        for point in history.points(LinkRollup, as_one_link, end, most)
    ]
