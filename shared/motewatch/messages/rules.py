"""The rules on input values. They run once, on columns, for messages and files alike."""

from functools import cache
from typing import TypeVar

import polars as pl

from motewatch.messages import limits
from motewatch.messages.inputs import INPUTS

# Radios write "unknown" as 127 or as 252 to 255. Raw RSSI registers read up to about 100.
POSSIBLE = {"rssi": (-200, 126), "snr": (-64, 126), "lqi": (0, 255), "sf": (5, 12)}
# A survey writes "not heard" as +100, and no access point is heard above 0 dBm.
HEARD = (-200, 0)
# Squares of larger values would overflow the models' single-precision sums.
LARGEST_VALUE = 1e18
# Far more than the way round the Earth, in metres.
FARTHEST = 1e9
# As seconds this is the year 5138, and as milliseconds 1973.
MILLISECONDS_FROM = 1e11

REQUIRED = {kind: spec.required for kind, spec in INPUTS.items()}

_Column = TypeVar("_Column", pl.Expr, pl.Series)
Fault = tuple[pl.Expr, pl.Expr]
"""A test that a bad row meets, and the reason to give."""


def check(kind: str, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The usable rows, with impossible measurements made null; and `row, reason` of the others.

    Columns that `rows` lacks are added as nulls.
    """
    absent = INPUTS[kind].columns.keys() - rows.columns
    if absent:
        rows = rows.with_columns(pl.lit(None, INPUTS[kind].columns[n]).alias(n) for n in absent)
        rows = rows.select(*INPUTS[kind].schema, pl.exclude(INPUTS[kind].schema.names()))
    given = (name for name in INPUTS[kind].columns if rows[name].null_count() < len(rows))
    cleaned, faults = _rules(kind, tuple(given))
    rows = rows.with_columns(cleaned)
    faulty = rows.select(pl.any_horizontal(False, *(test for test, _ in faults))).to_series()
    if not faulty.any():
        return rows, _NOTHING_REJECTED
    reason = pl.coalesce(pl.when(test).then(why) for test, why in faults)
    rejected = rows.filter(faulty).select("row", reason=reason)
    rejected = rejected.unique("row", keep="first", maintain_order=True)
    return rows.filter(~pl.col("row").is_in(rejected["row"].implode())), rejected


def in_seconds(counts: _Column, a_second: int) -> _Column:
    """Polars multiplies by the reciprocal, which would make 1800000001.1000001 of 1800000001100."""
    return (counts / a_second).round(6)


_NOTHING_REJECTED = pl.DataFrame(schema={"row": pl.Int64, "reason": pl.String})


@cache
def _rules(kind: str, given: tuple[str, ...]) -> tuple[list[pl.Expr], list[Fault]]:
    """How to clean the columns that are `given` any value, and what to reject."""
    columns = {name: INPUTS[kind].columns[name] for name in given}
    possible = {
        **POSSIBLE,
        "range": (0, FARTHEST),
        "airtime": (0, 60),
        "value": (-LARGEST_VALUE, LARGEST_VALUE) if kind == "readings" else HEARD,
    }
    cleaned: list[pl.Expr] = [
        pl.when(pl.col(name).is_between(*bounds)).then(pl.col(name))
        for name, bounds in possible.items()
        if name in columns
    ]
    if "latitude" in INPUTS[kind].measures and {"latitude", "longitude"} & columns.keys():
        place = pl.col("latitude", "longitude")
        on_earth = (pl.col("latitude").abs() <= 90) & (pl.col("longitude").abs() <= 180)
        cleaned.append(pl.when(on_earth & pl.any_horizontal(place.abs() > 0.01)).then(place))
    faults = [(pl.col(n).is_null(), pl.lit(f"{n}: missing")) for n in REQUIRED.get(kind, ())]
    for name, dtype in columns.items():
        column = pl.col(name)
        if name in ("time", "until"):
            seconds = in_seconds(column, 1000)
            cleaned.append(pl.when(column >= MILLISECONDS_FROM).then(seconds).otherwise(column))
            faults.append(_outside(name, MILLISECONDS_FROM, "not a Unix time"))
        elif name in ("x", "y", "z", "floor"):
            faults.append(_outside(name, FARTHEST, "not a coordinate"))
        elif dtype is pl.String and name != "reason":
            why = f"{name}: must have 1 to {limits.ID_CHARACTERS} characters, none of them NUL"
            fits = column.str.len_chars().is_between(1, limits.ID_CHARACTERS)
            faults.append((~fits | column.cast(pl.Binary).bin.contains(b"\0"), pl.lit(why)))
    return cleaned, faults + _particular(kind)


def _particular(kind: str) -> list[Fault]:
    def lacking(*names: str) -> pl.Expr:
        return pl.all_horizontal(pl.col(names).is_null())

    match kind:
        case "packets":
            return [(pl.col("seq") < 0, pl.format("seq: must not be negative (got {})", "seq"))]
        case "ranges":
            return [
                (lacking("range", "rssi"), pl.lit("needs a possible range or rssi")),
                (pl.col("src") == pl.col("dst"), pl.lit("src and dst are the same node")),
            ]
        case "anchors" | "survey":
            metres, degrees = pl.col("x") + pl.col("y"), pl.col("latitude") + pl.col("longitude")
            unplaced = metres.is_null() & degrees.is_null()
            if kind == "anchors":
                unplaced &= ~pl.col("remove").fill_null(False)
            return [
                _outside("latitude", 90, "not within ±90°"),
                _outside("longitude", 180, "not within ±180°"),
                (unplaced, pl.lit("needs x and y, or latitude and longitude")),
            ]
        case "labels":
            unknown = pl.col("node").is_not_null() & ~pl.col("label").is_in(["normal", "faulty"])
            return [
                (lacking("node", "group"), pl.lit("needs a node or a group")),
                (unknown, pl.format("label: a reading is normal or faulty (got {})", "label")),
            ]
        case _:
            return []


def _outside(name: str, bound: float, why: str) -> Fault:
    column = pl.col(name)
    return ~column.is_between(-bound, bound), pl.format(f"{name}: {why} (got {{}})", column)
