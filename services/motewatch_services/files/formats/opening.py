"""Telling what a file or a folder holds by its content, since a name may say nothing."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from operator import methodcaller
from pathlib import Path

from motewatch.errors import Refusal
from motewatch_services.files.columns.header import SEARCHED_ROWS, key
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.formats import delimited, documents, tables, text
from motewatch_services.files.formats.tables import Table
from motewatch_services.files.recordings import messages
from motewatch_services.files.recordings.messages import Message, Recording
from motewatch_services.files.report import Report

_SIGNATURE_LENGTH = 32
_PREAMBLE_LENGTH = 10_000
"""A device may print this many characters as it starts, before its first line of JSON."""
_MESSAGES_AT_ONCE = 4000
"""Of a folder: about as many as a block of text holds."""
_PARQUET, _XLSX, _XLS = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# An array of objects, or an object that goes on in the next line.
_JSON_DOCUMENT = re.compile(r'\s*(\[[\s\[]*[{\]]|\{ *\n|\{ *".*[,{\[] *\n\s*")')
_JSON_LINE = re.compile(r'(?m)^\s*\{\s*"')
# Flaws that a tool puts in every line: a pattern, what replaces it, and what to tell the user.
_REPAIRS = (
    # The Arduino IDE stamps each line.
    (r"(?m)^\d\d:\d\d:\d\d\.\d{3} -> ", "", "left out the serial monitor's time before each line"),
    # Meshtastic 2.7 ends a range test's line before it writes the RSSI.
    (r'(,"seq \d+")\n(-\d+),', r"\1,\2\n", "took each row's RSSI from the start of the next line"),
)


def load(
    path: Path, expected: Collection[str], dialect: Dialect, report: Report, first_line: int = 1
) -> Table | Recording:
    """`expected` are the names, as `header.key` gives them, by which to find a table's header."""
    if path.is_dir():
        return _folder(path, dialect, report)
    signature = b""
    if path.is_file():  # A pipe cannot be read twice. An error shows when it is read as text.
        with suppress(OSError), path.open("rb") as stream:
            signature = stream.read(len(_PARQUET))
    if signature == _PARQUET:
        return Table(tables.parquet(path, report))
    if signature in (_XLSX, _XLS):
        return Table(tables.workbook(path, expected, dialect, report))
    blocks = text.blocks(path, dialect.encoding, report, first_line)
    first = next((block for block in blocks if not block.text.isspace()), None)
    if first is None:
        raise Refusal(f"{report.name} is empty")
    # Two NULs in a row, so early, are the mark of a binary format.
    if path.is_file() and "\0\0" in first.text[:_SIGNATURE_LENGTH]:
        raise Refusal(f"{report.name} is not CSV, JSON Lines, Parquet or a workbook")
    blocks, start = chain([first], blocks), first.text[:_PREAMBLE_LENGTH]
    for flaw, replacement, note in _REPAIRS:
        if re.search(flaw, start):
            report.note(note)
            blocks = map(methodcaller("replaced", flaw, replacement), blocks)
            start = re.sub(flaw, replacement, start)
    if _JSON_DOCUMENT.match(start):
        return _json(documents.in_any_layout(blocks, report), report)
    if messages.LOG_LINE.search(start):
        return messages.from_log((list(block.lines()) for block in blocks), report)
    if _JSON_LINE.search(start):
        return _json(documents.one_per_line(blocks), report)
    types: tables.Types = {}
    delimiter, names, chunks = delimited.read(blocks, expected, types, report)
    keys = {key(name) for name in names if name}
    # ChirpStack v3's `device_up` has these columns too, but its gateways are read as any table's.
    if keys.issuperset(messages.EVENT_TABLE) and "gatewayID" not in start:
        return messages.from_event_table(chunks, dialect, report)
    if keys.issuperset(messages.MESSAGE_TABLE) and "{" in start:
        return messages.from_message_table(chunks, dialect, report)
    return Table(chunks, delimiter, types)


def _json(chunks: Iterator[text.Lines], report: Report) -> Table | Recording:
    first = next(filter(None, chunks), [])
    chunks = chain([first := documents.unwrapped(first)], chunks)
    recording = messages.from_json_lines(first[:SEARCHED_ROWS], chunks, report)
    return recording or Table(documents.cells(chunk, report) for chunk in chunks)


def _folder(folder: Path, dialect: Dialect, report: Report) -> Recording:
    """The messages of all the files below `folder`. Their lines are numbered on through them."""
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]

    def recordings() -> Iterator[Recording]:
        for at, name in enumerate(names):
            first_line = report.start_file(str(name))
            try:
                content = load(folder / name, {"deveui"}, dialect, report, first_line)
            except Refusal:
                content = None
            if isinstance(content, Recording):
                yield content
            else:
                report.mention(
                    [first_line], "the file holds no messages or events, and is not used"
                )
            report.done = at / len(names)

    found = recordings()
    if (first := next(found, None)) is None:
        raise Refusal(f"the folder {report.name} holds no saved messages or events")
    every: Iterator[Message] = (m for r in chain([first], found) for c in r.chunks for m in c)
    chunks = iter(lambda: list(islice(every, _MESSAGES_AT_ONCE)), [])
    return replace(first, chunks=chunks, form=f"{first.form}, in {len(names):,} files")
