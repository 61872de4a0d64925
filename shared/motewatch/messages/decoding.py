"""Well-formed payloads straight to columns, without a dict for each row.

This decides nothing about what is valid. It gives the columns that `motewatch.parsing` would make
row by row, or gives up and leaves the payloads to it.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import astuple
from pydantic import TypeAdapter, ValidationError

from motewatch.messages import limits
from motewatch.messages.inputs import INPUTS

_SPELLINGS: dict[Any, Any] = {
    pl.String: str | int,
    pl.Float64: float | str,
    pl.Int64: int,
    pl.Boolean: bool,
}
"""A column's own type, and the other that senders often write: a number as an id, a date."""


def decode(kind: str, payloads: Sequence[bytes]) -> tuple[pl.DataFrame, list[int]] | None:
    """The columns, and each payload's count of rows; None if anything is out of the ordinary."""
    flat = not INPUTS[kind].long and all(t in _SPELLINGS for t in INPUTS[kind].columns.values())
    if not flat or max(map(len, payloads), default=0) > limits.PAYLOAD_BYTES:
        return None
    names, read = INPUTS[kind].columns, _decoder(kind).decode
    cells: list[Any] = []
    counts = []
    try:
        # A payload at a time, so that its rows are freed while they are in the CPU's cache.
        for content in map(read, payloads):
            rows = content if isinstance(content, list) else (content,)
            counts.append(len(rows))
            for row in map(astuple, rows):
                cells += row
        if max(counts, default=0) > limits.PAYLOAD_ROWS:
            return None
        columns = [_column(kind, name, cells[at :: len(names)]) for at, name in enumerate(names)]
    except (msgspec.DecodeError, ValidationError, UnicodeDecodeError, RecursionError):
        return None
    return pl.DataFrame(columns), counts


def to_series(name: str, values: list[Any], dtype: Any, length: int) -> pl.Series:
    """`values` as a column. No values stand for `length` nulls, which are quick to make."""
    if values:
        return pl.Series(name, values, dtype)
    return pl.Series(name, [None], dtype).new_from_index(0, length)


def _column(kind: str, name: str, values: list[Any]) -> pl.Series:
    dtype = INPUTS[kind].columns[name]
    unused = values[:1] == [None] and values.count(None) == len(values)
    try:
        return to_series(name, [] if unused else values, dtype, len(values))
    except (TypeError, OverflowError):
        return pl.Series(name, _validator(kind, name).validate_python(values), dtype)


@cache
def _decoder(kind: str) -> msgspec.json.Decoder[Any]:
    spec = INPUTS[kind]
    fields: list[Any] = [
        (name, _SPELLINGS[dtype])
        if name in spec.required
        else (name, _SPELLINGS[dtype] | None, None)
        for name, dtype in spec.columns.items()
    ]
    row: Any = msgspec.defstruct(kind, fields, kw_only=True, gc=False)
    return msgspec.json.Decoder(list[row] | row)


@cache
def _validator(kind: str, name: str) -> TypeAdapter[list[Any]]:
    """The row's own rule for one field, on a whole column."""
    field: Any = INPUTS[kind].types[name]
    return TypeAdapter(list[field], config=INPUTS[kind].row.__pydantic_config__)
