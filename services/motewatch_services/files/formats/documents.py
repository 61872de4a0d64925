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
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.formats.text import Block, Lines
from motewatch_services.files.report import Report

_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")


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
    rows = {}
    for line, text in lines:
        try:
            content = from_json(text)
        except ValueError as error:
            report.skip(line, f"not JSON (got {str(error).partition(' at line')[0]})")
            continue
        if isinstance(content, dict):
            rows[line] = _flatten(content)
        else:
            report.skip(line, "not a JSON object")
    columns = [pl.Series(LINE, list(rows), pl.Int64)]
    for name in dict.fromkeys(chain.from_iterable(rows.values())):
        values = (row.get(name) for row in rows.values())
        columns.append(pl.Series(name, [v if v is None else str(v) for v in values], pl.String))
    return pl.DataFrame(columns)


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
