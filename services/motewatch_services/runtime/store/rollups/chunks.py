"""Rows of rollups as the bytes of a chunk, and back.

A chunk names each *run* of rows that have the same key once, so that one key's rows are found
without decoding the others. Its numbers are stored as *planes*: a column's first bytes together,
then its second, and so on, which compresses far better.
"""

from collections.abc import Mapping, Sequence
from itertools import chain, compress

import lz4.frame
import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.messages.rollups import Rollup
from motewatch.stream.processor import State
from motewatch.stream.rollups import no_rows, schema
from motewatch_services.runtime.store import codec


def encode(kind: type[Rollup], rows: pl.DataFrame, rows_each: int) -> list[bytes]:
    """Increments or merged rollups, in chunks of `rows_each`."""
    given = [name for name in schema(kind) if name in rows and name not in kind.keys]
    columns = {name: rows[name].cast(pl.Float64).to_numpy() for name in given}
    fields = [name for name, values in columns.items() if not np.isnan(values).all()]

    new_key = np.any([rows[name].ne_missing(rows[name].shift()) for name in kind.keys], axis=0)
    new_key[::rows_each] = True
    starts = np.flatnonzero(new_key)
    keys = {name: rows[name].gather(starts).to_list() for name in kind.keys}
    lengths = np.diff(starts, append=len(rows)).astype("<u4")
    chunks = []
    for start in range(0, len(rows), rows_each):
        runs = slice(*np.searchsorted(starts, [start, start + rows_each]))
        numbers = np.array([columns[name][start : start + rows_each] for name in fields], "<f8")
        content = {
            "keys": {name: ids[runs] for name, ids in keys.items()},
            "lengths": lengths[runs],
            "fields": fields,
            "planes": _bytes_of(numbers).transpose(0, 2, 1),
        }
        chunks.append(lz4.frame.compress(codec.encode(content), block_checksum=True))
    return chunks


def decode(
    kind: type[Rollup], chunks: Sequence[bytes], ids: Mapping[str, str] | None = None
) -> pl.DataFrame:
    """The rows of all `chunks` in order, or those that have `ids`, with the columns of `schema`."""
    wanted = schema(kind)
    if not chunks:
        return no_rows(kind)
    unpacked = (codec.decode(lz4.frame.decompress(chunk)) for chunk in chunks)
    contents = [_only(content, ids) if ids else content for content in unpacked]
    ends = np.cumsum([content["planes"].shape[-1] for content in contents]).tolist()
    numbers = {name: np.full(ends[-1], np.nan, "<f8") for name in wanted if name not in kind.keys}
    for content, end in zip(contents, ends, strict=True):
        for name, planes in zip(content["fields"], content["planes"], strict=True):
            if name in numbers:
                _bytes_of(numbers[name])[end - planes.shape[-1] : end] = planes.T
    lengths = np.concatenate([content["lengths"] for content in contents])
    run_of_row = np.arange(len(lengths), dtype=np.uint32).repeat(lengths)
    keys = (
        pl.Series(name, [*chain(*(c["keys"][name] for c in contents))], pl.String)[run_of_row]
        for name in kind.keys
    )
    figures = (pl.Series(n, values, wanted[n], nan_to_null=True) for n, values in numbers.items())
    return pl.DataFrame([*keys, *figures])


def _only(content: State, ids: Mapping[str, str]) -> State:
    """A chunk's content with only the runs that have these `ids`."""
    own = tuple(ids.values())
    kept = [key == own for key in zip(*(content["keys"][name] for name in ids), strict=True)]
    return content | {
        "keys": {name: list(compress(runs, kept)) for name, runs in content["keys"].items()},
        "lengths": content["lengths"].compress(kept),
        "planes": content["planes"].compress(np.repeat(kept, content["lengths"]), axis=-1),
    }


def _bytes_of(numbers: NDArray[np.float64]) -> NDArray[np.uint8]:
    """A view with one more axis: the eight bytes of each number."""
    return numbers[..., None].view(np.uint8)
