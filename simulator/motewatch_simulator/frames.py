"""From the simulator's arrays to frames in the columns that processors take.

A busy scenario changes every few seconds, and making a frame costs more than working those seconds
out. So the parts give plain columns, and each kind becomes a frame once per call of `advance`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from motewatch.messages.inputs import INPUTS
from motewatch_simulator.messages import TRUTHS


class Indexed(NamedTuple):
    """A column of text, as indices into `names`.

    For the `value` of readings and scans, `numbers` is instead a matrix of the values. It has a
    column for each of `names`, and NaN where a row has no such value.
    """

    names: pl.Series
    numbers: NDArray[Any]


Columns = dict[str, NDArray[Any] | list[Any] | Indexed]
"""Rows of one kind. A column that is left out is null, and so is NaN."""
Tables = dict[str, Columns]
"""Rows by their kind, which is their topic below the site."""
Frames = dict[str, pl.DataFrame]
"""The same rows as polars frames."""


def assemble(parts: Iterable[Tables]) -> Frames:
    """The parts end to end, with no kind that has no rows."""
    kinds: dict[str, list[Columns]] = defaultdict(list)
    for tables in parts:
        for kind, columns in tables.items():
            kinds[kind].append(columns)
    frames = {kind: _frame(kind, own) for kind, own in kinds.items()}
    return {kind: frame for kind, frame in frames.items() if len(frame)}


def empty(kind: str) -> pl.DataFrame:
    return _SCHEMAS[kind].to_frame()


def in_order(inputs: Frames, cuts: Iterable[float] = ()) -> Iterator[tuple[str, pl.DataFrame]]:
    """The inputs as `kind, frame`, cut at these times. Kinds that have no time come first.

    They are also cut at each join, which must stay between the frames that it came between.
    """
    timed = {kind: inputs[kind] for kind in ("devices", *inputs) if "time" in inputs.get(kind, ())}
    yield from ((kind, frame) for kind, frame in inputs.items() if kind not in timed)
    joins = inputs["devices"].filter("joined")["time"] if "devices" in inputs else ()
    times = [-np.inf, *sorted({*cuts, *joins}), np.inf]
    edges = {
        kind: np.searchsorted(frame["time"].to_numpy(), times) for kind, frame in timed.items()
    }
    for span in range(len(times) - 1):
        for kind, frame in timed.items():
            if len(rows := frame[edges[kind][span] : edges[kind][span + 1]]):
                yield kind, rows.with_columns(pl.col("row") - rows["row"][0])


def texts(values: Sequence[str | None]) -> pl.Series:
    return pl.Series(values, dtype=pl.String)


def _frame(kind: str, parts: list[Columns]) -> pl.DataFrame:
    given = {name: _concatenated([part[name] for part in parts]) for name in parts[0]}
    if kind in INPUTS and INPUTS[kind].long:
        given = _unpivot(given.pop("value"), given)
    columns = {
        name: column.names[column.numbers] if isinstance(column, Indexed) else column
        for name, column in given.items()
    }
    height = len(next(iter(columns.values())))
    columns.setdefault("row", np.arange(height))
    return pl.DataFrame(
        [
            pl.Series(name, columns[name], dtype, nan_to_null=True)
            if name in columns
            else pl.Series(name, [None], dtype).new_from_index(0, height)
            for name, dtype in _SCHEMAS[kind].items()
        ]
    )


def _concatenated(parts: list[Any]) -> Any:
    match parts[0]:
        case Indexed(names):
            return Indexed(names, np.concatenate([part.numbers for part in parts]))
        case list():
            return list(chain.from_iterable(parts))
    return np.concatenate(parts)


def _unpivot(values: Indexed, shared: dict[str, Any]) -> dict[str, Any]:
    """A line for each value, with the `shared` columns of its row. A row with none is left out."""
    present = ~np.isnan(values.numbers)
    rows, names = np.nonzero(present)
    return {
        "row": np.cumsum(present.any(axis=1))[rows] - 1,
        "name": Indexed(values.names, names),
        "value": values.numbers[present],
    } | {
        name: Indexed(each.names, each.numbers[rows]) if isinstance(each, Indexed) else each[rows]
        for name, each in shared.items()
    }


def _schema(model: type[BaseModel]) -> pl.Schema:
    return pl.Schema({name: _dtype(each.annotation) for name, each in model.model_fields.items()})


def _dtype(annotation: Any) -> Any:
    origin = get_origin(annotation)
    if origin is Literal:
        return pl.String
    if origin in (Union, UnionType):
        return _dtype(get_args(annotation)[0])
    if origin is list:
        return pl.List(_dtype(get_args(annotation)[0]))
    return pl.Struct(_schema(annotation)) if issubclass(annotation, BaseModel) else annotation


_SCHEMAS = {kind: spec.schema for kind, spec in INPUTS.items()} | {
    truth.topic: _schema(truth) for truth in TRUTHS
}
