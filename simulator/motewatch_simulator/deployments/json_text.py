"""Polars expressions that write JSON as the networks' servers do, with absent values left out."""

import polars as pl

MESSAGES = pl.Schema({"topic": pl.String, "time": pl.Float64, "payload": pl.String})


def members(**values: pl.Expr | str) -> pl.Expr:
    """The inside of an object. Each value is a number, a flag or JSON text."""
    pairs = [
        pl.concat_str(pl.lit(f'"{name}":'), pl.lit(value) if isinstance(value, str) else value)
        for name, value in values.items()
    ]
    return pl.concat_str(pairs, separator=",", ignore_nulls=True)


def an_object(*insides: pl.Expr) -> pl.Expr:
    return pl.lit("{") + pl.concat_str(insides, separator=",", ignore_nulls=True) + "}"


def quoted(text: pl.Expr) -> pl.Expr:
    """For the simulator's own names, which hold nothing that needs escaping."""
    return pl.lit('"') + text + '"'


def iso_time(suffix: str) -> pl.Expr:
    moment = (pl.col("time") * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    return quoted(moment.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.3f{suffix}"))


def by_report(lines: pl.DataFrame, value: pl.Expr) -> pl.DataFrame:
    """Readings as a row per `node` and `time`, whose `values` are the inside of an object."""
    pairs = lines.select("node", "time", values=pl.format('"{}":{}', "name", value))
    reports = pairs.group_by("node", "time", maintain_order=True).agg("values")
    return reports.with_columns(pl.col("values").list.join(","))


def in_order(messages: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([MESSAGES.to_frame(), *messages]).sort("time", maintain_order=True)
