"""From JSON payloads to checked columns. A bad row never costs the rows around it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain, repeat
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from motewatch.errors import Refusal, explain
from motewatch.messages import limits
from motewatch.messages.columns import rules
from motewatch.messages.columns.decoding import decode, nulls
from motewatch.messages.inputs import INPUTS
from motewatch.messages.values import Measurements

Row = dict[str, Any]
_ROWS_AT_ONCE = 2000
"""Rows become columns in lots of this size, while they are still in the CPU's cache."""
_SHOWN_CHARACTERS = 120
"""Of a bad row, in the reason for rejecting it."""


@dataclass(slots=True)
class Parsed:
    rows: pl.DataFrame
    """The good rows of all the payloads."""
    rejected: list[tuple[int, str]]
    """For each row or value that was left out, the index of its payload and the reason."""
    ends: list[int]
    """For each payload, the `row` at which the next one starts."""

    def blame(self, refused: pl.DataFrame) -> None:
        """Add rows that were refused later on, given as `row, reason`."""
        self.rejected.extend((bisect_right(self.ends, row), why) for row, why in refused.rows())


def parse(kind: str, payloads: Sequence[bytes], arrivals: Sequence[float]) -> Parsed:
    """Read payloads of one kind. A row with no time takes its payload's time of arrival."""
    if decoded := decode(kind, payloads):
        frame, counts = decoded
        frame.insert_column(0, _row_numbers(0, len(frame)))
        parsed = Parsed(frame, [], list(accumulate(counts)))
    else:
        parsed = _row_by_row(kind, payloads)
    frame = as_sent = parsed.rows
    if "time" in frame and frame["time"].has_nulls():
        arrived = np.repeat(arrivals, np.diff(parsed.ends, prepend=0))[frame["row"].to_numpy()]
        frame = frame.with_columns(frame["time"].fill_null(pl.Series(arrived, dtype=pl.Float64)))
    parsed.rows, refused = rules.check(kind, frame)
    if refused.height:
        parsed.blame(_with_rows_shown(kind, refused, as_sent))
    if INPUTS[kind].long:
        _drop_rows_with_too_many_values(kind, parsed, as_sent)
    return parsed


def validate(kind: str, candidates: Sequence[object]) -> tuple[list[Row], list[str]]:
    """The candidates that have the shape of a `kind`, and a reason for all that is left out."""
    one, _ = _validators(kind)
    rows, reasons = [], []
    for at, candidate in enumerate(candidates):
        problems: list[str] = []
        try:
            if not isinstance(candidate, dict):
                raise Refusal("a row must be a JSON object")
            row = _flat_reading(candidate, problems) if kind == "readings" else candidate
            rows.append(one.validate_python(row))
        except ValidationError as error:
            problems.append(explain(error))
        except Refusal as refusal:
            problems.append(str(refusal))
        place = f"row {at + 1}: " if len(candidates) > 1 else ""
        reasons += [_showing(place + problem, candidate) for problem in problems]
    return rows, reasons


def to_columns(kind: str, rows: Sequence[Row], first: int = 0) -> pl.DataFrame:
    """Validated rows as the columns of their kind, numbered from `first`."""
    spec = INPUTS[kind]
    used = set().union(*rows)
    columns = [_row_numbers(first, len(rows))]
    for name, dtype in spec.fields.items():
        if name in used:
            columns.append(pl.Series(name, list(map(dict.get, rows, repeat(name))), dtype))
        else:
            columns.append(nulls(name, dtype, len(rows)))
    frame = pl.DataFrame(columns)
    if not spec.long:
        return frame
    sources = [row.get(spec.values_in) or {} for row in rows] if spec.values_in else rows
    fields = () if spec.values_in else spec.fields
    # A row with no values still gets one line, whose name and value are null.
    named: list[dict[Any, Any]] = [
        {name: value for name, value in source.items() if name not in fields and value is not None}
        or {None: None}
        for source in sources
    ]
    return frame[np.repeat(np.arange(len(rows)), list(map(len, named)))].with_columns(
        pl.Series("name", list(chain.from_iterable(named)), pl.String),
        pl.Series("value", list(chain.from_iterable(map(dict.values, named))), pl.Float64),
    )[spec.schema.names()]


def load(payload: bytes, limit: int = limits.PAYLOAD_BYTES, hint: str = "") -> Any:
    """The JSON in a payload. `hint` says what to do if it is none."""
    check_size(payload, limit)
    try:
        return from_json(payload)
    except ValueError as error:
        raise Refusal(f"not JSON: {hint or error}") from None


def split(payload: bytes) -> list[object]:
    """The rows of a payload, not yet validated."""
    content = load(payload)
    candidates = content if isinstance(content, list) else [content]
    check_count(candidates)
    return candidates


def check_size(payload: bytes, limit: int = limits.PAYLOAD_BYTES) -> None:
    if len(payload) > limit:
        raise Refusal(f"a payload is at most {limit >> 20} MiB (got {len(payload):,} bytes)")


def check_count(rows: Sequence[object]) -> None:
    if len(rows) > limits.PAYLOAD_ROWS:
        raise Refusal(f"a payload is at most {limits.PAYLOAD_ROWS:,} rows (got {len(rows):,})")


def _row_by_row(kind: str, payloads: Sequence[bytes]) -> Parsed:
    rows: list[Row] = []
    rejected: list[tuple[int, str]] = []
    ends: list[int] = []
    parts, done = [], 0
    for at, payload in enumerate(payloads):
        try:
            good, reasons = _read(kind, payload)
        except Refusal as refusal:
            good, reasons = [], [str(refusal)]
        rows += good
        rejected += [(at, reason) for reason in reasons]
        ends.append(done + len(rows))
        if len(rows) >= _ROWS_AT_ONCE:
            parts.append(to_columns(kind, rows, done))
            rows, done = [], ends[-1]
    frame = to_columns(kind, rows, done)
    return Parsed(pl.concat([*parts, frame], rechunk=True) if parts else frame, rejected, ends)


def _read(kind: str, payload: bytes) -> tuple[list[Row], list[str]]:
    check_size(payload)
    one, many = _validators(kind)
    try:
        if payload.startswith(b"["):
            return many.validate_json(payload), []
        return [one.validate_json(payload)], []
    except ValidationError:
        return validate(kind, split(payload))


def _flat_reading(reading: Row, problems: list[str]) -> Row:
    """The reading with a plain number for each measurement. Adds to `problems`."""
    fields = {name: reading[name] for name in INPUTS["readings"].fields if name in reading}
    rest = {name: v for name, v in reading.items() if name not in fields and v is not None}
    found = Measurements(rest, booleans=True)
    if rest and not found.values:
        raise Refusal(found.problems[0] if found.problems else "none of its values is a number")
    problems += found.problems
    return found.values | fields


def _drop_rows_with_too_many_values(kind: str, parsed: Parsed, as_sent: pl.DataFrame) -> None:
    limit, what = limits.ACCESS_POINTS, "access points"
    if kind == "readings":
        limit, what = limits.ATTRIBUTES, "attributes"
    row = parsed.rows["row"].to_numpy()
    if (over := np.bincount(row) > limit).any():
        reason = f"a row has at most {limit:,} {what}"
        refused = pl.DataFrame({"row": np.flatnonzero(over), "reason": reason})
        parsed.blame(_with_rows_shown(kind, refused, as_sent))
        parsed.rows = parsed.rows.filter(~over[row])


def _with_rows_shown(kind: str, refused: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    bad = refused.join(rows.unique("row"), on="row", how="left", maintain_order="left")
    fields = INPUTS[kind].fields
    reasons = [
        _showing(row["reason"], {name: row[name] for name in fields if row[name] is not None})
        for row in bad.iter_rows(named=True)
    ]
    return refused.with_columns(reason=pl.Series(reasons))


def _showing(reason: str, row: object) -> str:
    text = to_json(row, serialize_unknown=True).decode()
    return f"{reason}, in {text[:_SHOWN_CHARACTERS]}{'…' * (len(text) > _SHOWN_CHARACTERS)}"


def _row_numbers(first: int, count: int) -> pl.Series:
    return pl.Series("row", np.arange(first, first + count))


def _scanned_or_removed(point: Row) -> Row:
    if "rssi" not in point and not point.get("remove"):
        raise ValueError("rssi: missing")
    return point


@cache
def _validators(kind: str) -> tuple[Any, Any]:
    """For one row, and for an array of them."""
    row = INPUTS[kind].row
    if kind == "survey":
        row = Annotated[row, AfterValidator(_scanned_or_removed)]
    many = Annotated[list[row], Field(max_length=limits.PAYLOAD_ROWS, fail_fast=True)]  # type: ignore[valid-type]
    return TypeAdapter(row).validator, TypeAdapter(many).validator
