"""The rules on input values. They run once, on columns, for messages and files alike."""

from functools import cache
from typing import TypeVar

import polars as pl

from motewatch.messages import limits
from motewatch.messages.inputs import INPUTS
from motewatch.messages.limits import LARGEST_VALUE
from motewatch.messages.moments import MILLISECONDS_FROM

FARTHEST = 1e9
"""Metres: far more than the way round the Earth."""
# Radios write "unknown" as 127 or as 252 to 255. Raw RSSI registers read up to about 100.
POSSIBLE: dict[str, tuple[float, float]] = {
    "rssi": (-200, 126),
    "snr": (-64, 126),
    "lqi": (0, 255),
    "sf": (5, 12),
    "range": (0, FARTHEST),
    "airtime": (0, 60),
}
"""A measurement outside its bounds becomes null."""
HEARD = (-200, 0)
"""No access point is heard above 0 dBm. Surveys write "not heard" as +100."""
_UNIX_SECONDS = (0, MILLISECONDS_FROM - 1)

# LoRa radios report SNR as a signed byte of quarter decibels, so from -32 to 32 dB. Firmware that
# reads the byte as unsigned reports a negative SNR 64 dB too high.
_HIGHEST_LORA_SNR, _SNR_WRAP = 32, 64
_LOWEST_NOISE = -140
"""dBm: the thermal noise in a channel of a few kilohertz. No radio measures less."""

_Column = TypeVar("_Column", pl.Expr, pl.Series)
Fault = tuple[pl.Expr, pl.Expr]
"""A test that a bad row meets, and the reason to give."""
_NOTHING_REJECTED = pl.DataFrame(schema={"row": pl.Int64, "reason": pl.String})


def check(kind: str, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The usable rows, with impossible measurements made null; and `row, reason` of the others.

    Columns that `rows` lacks are added as nulls.
    """
    spec = INPUTS[kind]
    if absent := spec.columns.keys() - rows.columns:
        rows = rows.with_columns(pl.lit(None, spec.columns[name]).alias(name) for name in absent)
        rows = rows.select(*spec.schema, pl.exclude(spec.schema.names()))
    if "snr" in spec.columns and (rows["snr"] >= _HIGHEST_LORA_SNR).any():
        rows = rows.with_columns(snr=_signed_snr())
    given = tuple(name for name in spec.columns if _needs_rules(kind, rows[name]))
    rows, faults = rows.with_columns(_corrections(kind, given)), _faults(kind, given)
    faulty = rows.select(pl.any_horizontal(False, *(test for test, _ in faults))).to_series()
    if not faulty.any():
        return rows, _NOTHING_REJECTED
    reason = pl.coalesce(pl.when(test).then(why) for test, why in faults)
    rejected = rows.filter(faulty).select("row", reason=reason)
    rejected = rejected.unique("row", keep="first", maintain_order=True)
    return rows.filter(~pl.col("row").is_in(rejected["row"].implode())), rejected


def in_seconds(counts: _Column, a_second: int) -> _Column:
    """Divides exactly. Unrounded, Polars makes 1800000001.1000001 of 1800000001100 ms."""
    return (counts / a_second).round(6)


def _needs_rules(kind: str, column: pl.Series) -> bool:
    """Most columns need none, since they are all null or lie wholly within their bounds."""
    if column.null_count() == len(column):
        return False
    if bounds := _UNIX_SECONDS if column.name == "time" else _possible(kind).get(column.name):
        values = column.to_numpy()
        return not bounds[0] <= values.min() <= values.max() <= bounds[1]
    return True


def _possible(kind: str) -> dict[str, tuple[float, float]]:
    """A `value` is a sensor's reading, or else an access point's RSSI."""
    return POSSIBLE | {"value": (-LARGEST_VALUE, LARGEST_VALUE) if kind == "readings" else HEARD}


@cache
def _corrections(kind: str, given: tuple[str, ...]) -> list[pl.Expr]:
    """The new value of each `given` column that may need one."""
    possible = _possible(kind)
    corrected: dict[str, pl.Expr] = {}
    for name in given:
        column = pl.col(name)
        if name in possible:
            corrected[name] = pl.when(column.is_between(*possible[name])).then(column)
        elif name in ("time", "until"):
            seconds = in_seconds(column, 1000)
            corrected[name] = pl.when(column >= MILLISECONDS_FROM).then(seconds).otherwise(column)
        elif name in ("latitude", "longitude") and name in INPUTS[kind].measures:
            corrected[name] = pl.when(_is_place(kind)).then(column)
    return [value.alias(name) for name, value in corrected.items()]


def _signed_snr() -> pl.Expr:
    """An SNR that LoRa cannot have, or that implies impossibly little noise, has lost its sign."""
    snr = pl.col("snr")
    impossible = pl.col("sf").is_between(*POSSIBLE["sf"]) | (pl.col("rssi") - snr < _LOWEST_NOISE)
    wrapped = pl.when(snr < _SNR_WRAP).then(snr - _SNR_WRAP)
    return pl.when((snr >= _HIGHEST_LORA_SNR) & impossible).then(wrapped).otherwise(snr)


def _is_place(kind: str) -> pl.Expr:
    north, east = pl.col("latitude").abs(), pl.col("longitude").abs()
    on_earth = (north <= 90) & (east <= 180)
    if kind == "devices":  # There, 0°, 0° takes back the place that was given before.
        return on_earth
    return on_earth & (pl.max_horizontal(north, east) > limits.UNSET_DEGREES)


@cache
def _faults(kind: str, given: tuple[str, ...]) -> list[Fault]:
    faults = [(pl.col(n).is_null(), pl.lit(f"{n}: missing")) for n in INPUTS[kind].required]
    for name in given:
        column = pl.col(name)
        if name in ("time", "until"):
            faults.append(_outside(name, MILLISECONDS_FROM, "not a Unix time"))
        elif name in ("x", "y", "z", "floor"):
            faults.append(_outside(name, FARTHEST, "not a coordinate"))
        elif INPUTS[kind].columns[name] == pl.String and name != "reason":
            why = f"{name}: must have 1 to {limits.ID_CHARACTERS} characters, none of them NUL"
            fits = column.str.len_chars().is_between(1, limits.ID_CHARACTERS)
            faults.append((~fits | column.cast(pl.Binary).bin.contains(b"\0"), pl.lit(why)))
    return faults + _faults_of_kind(kind)


def _faults_of_kind(kind: str) -> list[Fault]:
    def lacking(*names: str) -> pl.Expr:
        return pl.all_horizontal(pl.col(names).is_null())

    kept = ~pl.col("remove").fill_null(False)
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
            if kind == "anchors":  # An anchor is removed by its name, and a survey point by place.
                unplaced &= kept
            return [
                _outside("latitude", 90, "not within ±90°"),
                _outside("longitude", 180, "not within ±180°"),
                (unplaced, pl.lit("needs x and y, or latitude and longitude")),
            ]
        case "rooms":
            return [(lacking("corners") & kept, pl.lit("corners: missing"))]
        case "labels":
            marks = ["normal", "faulty", "new-normal"]
            unknown = pl.col("node").is_not_null() & ~pl.col("label").is_in(marks)
            why = "label: a reading is normal, faulty or new-normal (got {})"
            return [
                (lacking("node", "group"), pl.lit("needs a node or a group")),
                (unknown, pl.format(why, "label")),
            ]
        case _:
            return []


def _outside(name: str, bound: float, why: str) -> Fault:
    column = pl.col(name)
    return ~column.is_between(-bound, bound), pl.format(f"{name}: {why} (got {{}})", column)
