"""From columns to JSON payloads: the inverse of `motewatch.parsing`."""

from collections.abc import Iterator

import polars as pl

from motewatch.messages import limits
from motewatch.messages.inputs import INPUTS


def payloads(kind: str, frame: pl.DataFrame, rows_per_message: int) -> Iterator[bytes]:
    """The rows of one kind of input, in order, as JSON arrays within the limits on a payload.

    Columns that the frame lacks, or that are all null, are left out. Kinds with named values need
    `row`, which says what lines belong together.

    >>> frame = pl.DataFrame({"row": 0, "node": "n7", "name": ["t", "rh"], "value": [21.5, 40]})
    >>> list(payloads("readings", frame, 100))
    [b'[{"node":"n7","t":21.5,"rh":40.0}]']
    """
    rows = _objects(kind, frame)
    step = min(rows_per_message, limits.PAYLOAD_ROWS)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        # Joining in Polars is quicker. Only a payload that is too large needs its single rows.
        joined = some.str.join(",").cast(pl.Binary)
        fits = len(joined[0]) + 2 <= limits.PAYLOAD_BYTES
        yield from arrays((joined if fits else some.cast(pl.Binary)).to_list())


def _objects(kind: str, frame: pl.DataFrame) -> pl.Series:
    """Each row as a JSON object."""
    spec = INPUTS[kind]
    if frame.is_empty():
        return pl.Series(dtype=pl.String)
    given = {column.name for column in frame if column.null_count() < frame.height}
    fields = [name for name in spec.fields if name in given]
    text = pl.struct(fields).struct.json_encode() if fields else pl.lit("{}")
    if spec.long:
        lines = frame.with_columns(pairs=_PAIR).group_by("row", maintain_order=True)
        frame = lines.agg(*(pl.col(name).first() for name in fields), "pairs")
        pairs = pl.col("pairs").list.join(",")
        tail = f'"{spec.values_in}":{{' + pairs + "}" if spec.values_in else pairs
        text = pl.concat_str(text.str.head(-1), tail, separator=",").str.strip_suffix(",") + "}"
    return frame.with_columns(json=text)["json"]


def arrays(rows: list[bytes], most_bytes: int = limits.PAYLOAD_BYTES) -> Iterator[bytes]:
    """JSON objects joined into one array, or into several where one would pass a limit."""
    payload = b"[%b]" % b",".join(rows)
    if len(rows) == 1 or (len(payload) <= most_bytes and len(rows) <= limits.PAYLOAD_ROWS):
        yield payload
    else:
        yield from arrays(rows[: len(rows) // 2], most_bytes)
        yield from arrays(rows[len(rows) // 2 :], most_bytes)


# Polars escapes text only inside a struct, so the quoted name is cut out of one.
_NAME = pl.struct("name").struct.json_encode().str.strip_prefix('{"name":').str.head(-1)
_VALUE = pl.col("value").cast(pl.Float64)
_PAIR = pl.when(_VALUE.is_finite()).then(pl.concat_str(_NAME, _VALUE, separator=":"))
