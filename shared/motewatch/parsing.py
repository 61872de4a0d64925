"""From JSON payloads to checked columns. A bad row never costs the rows around it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from motewatch.errors import Refusal, explain
from motewatch.messages import limits, rules
from motewatch.messages.decoding import decode
from motewatch.messages.inputs import INPUTS

Row = dict[str, Any]
_AT_ONCE = 2000
"""Rows that become columns together, while they are still in the processor's cache."""


@dataclass(slots=True)
class Parsed:
    """The good rows of some payloads, and for each bad one its payload's index and the reason."""

    rows: pl.DataFrame
    rejected: list[tuple[int, str]]
    ends: list[int]

    def blame(self, refused: pl.DataFrame) -> None:
        """Add rows that were refused later on, given as `row, reason`."""
        self.rejected.extend((bisect_right(self.ends, row), why) for row, why in refused.rows())


def parse(kind: str, payloads: Sequence[bytes], arrivals: Sequence[float]) -> Parsed:
    """Read payloads of one kind. A row with no time takes its payload's time of arrival."""
    if decoded := decode(kind, payloads):
        frame, counts = decoded
        frame.insert_column(0, _numbers(0, len(frame)))
        parsed = Parsed(frame, [], list(accumulate(counts)))
    else:
        parsed = _row_by_row(kind, payloads)
    frame, ends = parsed.rows, parsed.ends
    if "time" in frame and frame["time"].has_nulls():
        arrived = np.repeat(arrivals, np.diff(ends, prepend=0))[frame["row"].to_numpy()]
        frame = frame.with_columns(frame["time"].fill_null(pl.Series(arrived, dtype=pl.Float64)))
    parsed.rows, refused = rules.check(kind, frame)
    parsed.blame(refused)
    if INPUTS[kind].long:
        _drop_crowded(kind, parsed)
    return parsed


def validate(kind: str, candidates: Sequence[object]) -> tuple[list[Row], list[str]]:
    """The candidates that have the shape of a `kind`, and the reason for each of the others."""
    one, _ = _validators(kind)
    rows, reasons = [], []
    for at, candidate in enumerate(candidates):
        try:
            rows.append(one.validate_python(candidate))
        except ValidationError as error:
            reasons.append(f"row {at + 1}: " * (len(candidates) > 1) + explain(error))
    return rows, reasons


def to_columns(kind: str, rows: Sequence[Row], first: int = 0) -> pl.DataFrame:
    """Validated rows as the columns of their kind, numbered from `first`."""
    spec = INPUTS[kind]
    shared = {n: t for n, t in spec.columns.items() if not (spec.long and n in ("name", "value"))}
    frame = pl.from_dicts(rows, shared).insert_column(0, _numbers(first, len(rows)))
    if not spec.long:
        return frame
    values = [_values(kind, row) or {None: None} for row in rows]
    return frame[np.repeat(np.arange(len(rows)), [len(named) for named in values])].with_columns(
        pl.Series("name", list(chain.from_iterable(values)), pl.String),
        pl.Series("value", list(chain.from_iterable(map(dict.values, values))), pl.Float64),
    )[spec.schema.names()]


def split(payload: bytes) -> list[object]:
    """The rows of a payload, not yet validated."""
    check_size(payload)
    try:
        content = from_json(payload)
    except ValueError as error:
        raise Refusal(f"not JSON: {error}") from error
    candidates = content if isinstance(content, list) else [content]
    if len(candidates) > limits.PAYLOAD_ROWS:
        raise Refusal(f"a payload is at most {limits.PAYLOAD_ROWS:,} rows (got {len(content):,})")
    return candidates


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
        if len(rows) >= _AT_ONCE:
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


def _numbers(first: int, count: int) -> pl.Series:
    return pl.Series("row", np.arange(first, first + count))


def _values(kind: str, row: Row) -> dict[str | None, float | None]:
    named, fields = (row, ("node", "time")) if kind == "readings" else (row["rssi"], ())
    return {n: value for n, value in named.items() if value is not None and n not in fields}


def check_size(payload: bytes) -> None:
    if len(payload) > limits.PAYLOAD_BYTES:
        raise Refusal("a payload is at most 1 MiB")


def _drop_crowded(kind: str, parsed: Parsed) -> None:
    limit, what = (limits.ACCESS_POINTS, "access points")
    if kind == "readings":
        limit, what = (limits.ATTRIBUTES, "attributes")
    row = parsed.rows["row"].to_numpy()
    if (over := np.bincount(row) > limit).any():
        reason = f"a row has at most {limit:,} {what}"
        parsed.blame(pl.DataFrame({"row": np.flatnonzero(over), "reason": reason}))
        parsed.rows = parsed.rows.filter(~over[row])


@cache
def _validators(kind: str) -> tuple[Any, Any]:
    row = INPUTS[kind].row
    many = Annotated[list[row], Field(max_length=limits.PAYLOAD_ROWS, fail_fast=True)]  # type: ignore[valid-type]
    return TypeAdapter(row).validator, TypeAdapter(many).validator
