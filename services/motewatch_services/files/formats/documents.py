"""JSON, cut into the text of each object, and objects as a table."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl
from pydantic_core import from_json

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch_services.files.columns.exports import USUAL_NAMES
from motewatch_services.files.columns.header import LINE, SEARCHED_ROWS, key, words
from motewatch_services.files.formats.text import Block, Lines
from motewatch_services.files.report import Report

_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
_RECEIVERS = r'(?i)^\s*\[\s*\{.*"rssi"'
_RECEIVER_IDS = (*USUAL_NAMES["dst"], "name", "id", "mac")
_OWN_RECEIVER = {"dst", *map(key, USUAL_NAMES["dst"])}


def one_per_line(blocks: Iterable[Block]) -> Iterator[Lines]:
    for block in blocks:
        yield [(line, text.rstrip(", \t")) for line, text in block.lines()]


def in_any_layout(blocks: Iterable[Block], report: Report) -> Iterator[Lines]:
    """The objects of an array, or indented ones that follow each other. Each counts as a line."""
    decode, text, number = json.JSONDecoder().raw_decode, "", 0
    for block in blocks:
        number = number or block.line
        text, at, found = text + block.text, 0, []
        while (between := _BETWEEN_OBJECTS.match(text, at)) and (at := between.end()) < len(text):
            try:
                _, end = decode(text, at)
            except (ValueError, RecursionError) as error:
                if getattr(error, "pos", 0) >= len(text.rstrip()):
                    break  # The object goes on in the next block.
                cause = getattr(error, "msg", error)
                raise Refusal(f"{report.name}: not JSON in object {number}: {cause}") from None
            found.append((number, text[at:end]))
            at, number = end, number + 1
        text = text[at:]
        yield found
    if text:
        report.skip(number, "not JSON: the file ends in the middle of an object")


def unwrapped(objects: Lines) -> Lines:
    """ThingSpeak's JSON is one object, whose rows are in `feeds`."""
    if len(objects) == 1 and '"feeds"' in objects[0][1]:
        with suppress(ValueError, KeyError, TypeError):
            return list(enumerate(map(json.dumps, from_json(objects[0][1])["feeds"]), 1))
    return objects


def cells(lines: Lines, report: Report) -> pl.DataFrame:
    """A column of text for each field. Nested fields have dotted names."""
    numbers, rows = [], []
    for line, text in lines:
        try:
            content = from_json(text)
        except ValueError as error:
            report.skip(line, f"not JSON (got {str(error).partition(' at line')[0]})")
            continue
        if isinstance(content, dict):
            numbers.append(line)
            rows.append(_flatten(content))
        else:
            report.skip(line, "not a JSON object")
    columns = [pl.Series(LINE, numbers, pl.Int64)]
    for name in dict.fromkeys(chain.from_iterable(rows)):
        values = (row.get(name) for row in rows)
        columns.append(pl.Series(name, list(map(_as_text, values)), pl.String))
    return pl.DataFrame(columns)


def row_per_receiver(table: pl.DataFrame, report: Report) -> pl.DataFrame:
    """Where a column lists the gateways that heard each frame, a row for each of those.

    A gateway's id becomes `dst`, and its other fields get dotted names, such as `rxInfo.rssi`.
    A table that has a receiver or a signal of its own stays as it is.
    """
    texts = (
        column.drop_nulls() for column in table.head(SEARCHED_ROWS) if column.dtype == pl.String
    )
    name = next((text.name for text in texts if text.str.contains(_RECEIVERS).any()), None)
    if name is None or any(key(n) in _OWN_RECEIVER or "rssi" in words(n) for n in table.columns):
        return table
    receivers: Lines = []
    for line, text in table.select(LINE, name).drop_nulls().iter_rows():
        try:
            receivers += [(line, json.dumps(receiver)) for receiver in from_json(text)]
        except (ValueError, TypeError):
            report.mention([line], f"{name}: not a list of receivers (got {text:.40})")
    heard = cells(receivers, report)
    by_key = {key(field.rpartition(".")[2]): field for field in heard.columns}
    own_id = next((by_key[k] for k in map(key, _RECEIVER_IDS) if k in by_key), None)
    names = {
        field: "dst" if field == own_id else f"{name}.{field}" for field in heard.drop(LINE).columns
    }
    return table.drop(name).join(heard.rename(names), LINE, "left", maintain_order="left_right")


def _as_text(value: object) -> str | None:
    return json.dumps(value) if isinstance(value, list) else value if value is None else str(value)


def _flatten(content: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested objects' fields under dotted names, as far as such a name can be an id.

    >>> _flatten({"soil": {"moisture": 31}, "ok": True})
    {'soil.moisture': 31, 'ok': True}
    """
    flat = {}
    for name, value in content.items():
        if not isinstance(value, dict):
            flat[prefix + name] = value
        elif len(prefix) + len(name) < limits.ID_CHARACTERS:
            flat |= _flatten(value, f"{prefix}{name}.")
    return flat
