"""`packets` and `ranges` as one kind of row."""

import polars as pl

NUMBERS = "time", "range", "rssi", "snr", "sf", "latitude", "longitude"


def with_all_columns(rows: pl.DataFrame) -> pl.DataFrame:
    """Either kind, with nulls in the columns that only the other has."""
    missing = [name for name in NUMBERS if name not in rows.columns]
    return rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in missing)


def direct_signals(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the RSSI of relayed packets, which says where the relay is and not the sender."""
    if "last_hop" not in rows.columns or not rows["last_hop"].any():
        return rows
    return rows.with_columns(rssi=pl.when(~pl.col("last_hop").fill_null(False)).then("rssi"))
