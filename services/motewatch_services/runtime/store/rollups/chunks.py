"""Rows of rollups as the bytes of a chunk, and back."""

from collections.abc import Sequence

import lz4.frame
import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.messages.rollups import Rollup
from motewatch.stream.rollups import schema
from motewatch_services.runtime.store import codec

SEPARATOR = "\0"  # no id holds one


def encode(kind: type[Rollup], rows: pl.DataFrame, rows_each: int) -> list[bytes]:
    """`rows`, which have the columns of their `schema`, in chunks of `rows_each`."""
    keys = {name: rows[name].to_list() for name in kind.keys}
    fields = [c.name for c in rows if c.name not in keys and c.null_count() < len(rows)]
    numbers = np.array([rows[name].to_numpy() for name in fields], "<f8")
    chunks = []
    for start in range(0, len(rows), rows_each):
        part = slice(start, start + rows_each)
        content = {
            "keys": {name: SEPARATOR.join(ids[part]) for name, ids in keys.items()},
            "fields": fields,
            # A column's first bytes together, then its second, and so on, compress far better.
            "planes": _bytes_of(numbers[:, part]).transpose(0, 2, 1),
        }
        chunks.append(lz4.frame.compress(codec.encode(content), block_checksum=True))
    return chunks


def decode(kind: type[Rollup], chunks: Sequence[bytes]) -> pl.DataFrame:
    """The rows of all `chunks` in order. A field that is newer than a chunk is null in its rows."""
    wanted = schema(kind)
    if not chunks:
        return wanted.to_frame()
    contents = [codec.decode(lz4.frame.decompress(chunk)) for chunk in chunks]
    ends = np.cumsum([content["planes"].shape[-1] for content in contents]).tolist()
    numbers = {name: np.full(ends[-1], np.nan, "<f8") for name in wanted if name not in kind.keys}
    for content, end in zip(contents, ends, strict=True):
        for name, planes in zip(content["fields"], content["planes"], strict=True):
            if name in numbers:
                _bytes_of(numbers[name])[end - planes.shape[-1] : end] = planes.T
    joined = {name: SEPARATOR.join(c["keys"][name] for c in contents) for name in kind.keys}
    keys = (
        pl.Series(name, [ids]).str.split(SEPARATOR)[0].alias(name) for name, ids in joined.items()
    )
    figures = (pl.Series(name, values, nan_to_null=True) for name, values in numbers.items())
    return pl.DataFrame([*keys, *figures]).cast(wanted)


def _bytes_of(numbers: NDArray[np.float64]) -> NDArray[np.uint8]:
    """A view with one more axis: the eight bytes of each number."""
    return numbers[..., None].view(np.uint8)
