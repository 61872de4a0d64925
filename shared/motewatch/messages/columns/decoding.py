"""Well-formed payloads straight to columns, without a dict for each row.

This decides nothing about what is valid. It gives the columns that `motewatch.parsing` would make
row by row, or gives up and leaves the payloads to it.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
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
_SAMPLED_BYTES = 1000
"""Of the first payload, to see which fields its sender uses."""

Decoded = tuple[pl.DataFrame, list[int]]
"""The columns, and each payload's count of rows."""


def decode(kind: str, payloads: Sequence[bytes]) -> Decoded | None:
    """None if anything is out of the ordinary."""
    spec = INPUTS[kind]
    flat = not spec.long and all(dtype in _SPELLINGS for dtype in spec.columns.values())
    if not (flat and payloads) or max(map(len, payloads)) > limits.PAYLOAD_BYTES:
        return None
    # Every field costs time in every row, and most senders use the same few throughout.
    sample = payloads[0][:_SAMPLED_BYTES]
    used = [name for name in spec.columns if name in spec.required or name.encode() in sample]
    for names in dict.fromkeys([tuple(used), tuple(spec.columns)]):
        with suppress(msgspec.DecodeError, ValidationError, UnicodeDecodeError, RecursionError):
            return _decode_fields(kind, names, payloads)
    return None


def nulls(name: str, dtype: Any, length: int) -> pl.Series:
    return _one_null(name, dtype).new_from_index(0, length)


def _decode_fields(kind: str, names: tuple[str, ...], payloads: Sequence[bytes]) -> Decoded | None:
    cells: list[Any] = []
    counts = []
    # A payload at a time, so that its rows are freed while they are in the CPU's cache.
    for content in map(_decoder(kind, names).decode, payloads):
        rows = content if isinstance(content, list) else (content,)
        counts.append(len(rows))
        for row in map(astuple, rows):
            cells += row
    if max(counts) > limits.PAYLOAD_ROWS:
        return None
    read = {name: _column(kind, name, cells[at :: len(names)]) for at, name in enumerate(names)}
    length = sum(counts)
    columns = [
        read[name] if name in read else nulls(name, dtype, length)
        for name, dtype in INPUTS[kind].columns.items()
    ]
    return pl.DataFrame(columns), counts


def _column(kind: str, name: str, values: list[Any]) -> pl.Series:
    dtype = INPUTS[kind].columns[name]
    try:
        return pl.Series(name, values, dtype)
    except (TypeError, OverflowError):
        return pl.Series(name, _validator(kind, name).validate_python(values), dtype)


@cache
def _one_null(name: str, dtype: Any) -> pl.Series:
    return pl.Series(name, [None], dtype)


@lru_cache(256)
def _decoder(kind: str, names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """A decoder for only some of the fields fails on any other, so that none is overlooked."""
    spec = INPUTS[kind]
    fields: list[Any] = [
        (name, _SPELLINGS[spec.columns[name]])
        if name in spec.required
        else (name, _SPELLINGS[spec.columns[name]] | None, None)
        for name in names
    ]
    partial = len(names) < len(spec.columns)
    row: Any = msgspec.defstruct(
        kind, fields, kw_only=True, gc=False, forbid_unknown_fields=partial
    )
    return msgspec.json.Decoder(list[row] | row)


@cache
def _validator(kind: str, name: str) -> TypeAdapter[list[Any]]:
    """The row's own rule for one field, on a whole column."""
    field: Any = INPUTS[kind].types[name]
    return TypeAdapter(list[field], config=INPUTS[kind].row.__pydantic_config__)
