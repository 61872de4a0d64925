"""Opening a file or standard input, and cutting its text into blocks of whole lines."""

import codecs
import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from motewatch.errors import Refusal
from motewatch_services.files.report import Report

STDIN = Path("-")
# Large enough that the cost per block vanishes, and small enough that its cells fit any laptop.
BLOCK_BYTES = 2**22
LONGEST_LINE = 2**26
"""Characters. A line is held whole, so this bounds the memory that a file can take."""
_GZIP_SIGNATURE = b"\x1f\x8b"

Lines = list[tuple[int, str]]
"""Pieces of text, each with the number of its line."""


@dataclass(frozen=True)
class Block:
    """Whole lines, each ending in a newline, and the number of the first."""

    line: int
    text: str

    @cached_property
    def data(self) -> bytes:
        return self.text.encode()

    @cached_property
    def height(self) -> int:
        """Its number of lines. This way is five times as fast as `str.count`."""
        return int(np.count_nonzero(np.frombuffer(self.data, np.uint8) == ord("\n")))

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that hold anything, with their numbers."""
        return (
            (n, text) for n, text in enumerate(self.text.split("\n"), self.line) if text.strip()
        )


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    """The bytes of `path`, unpacked if they are gzip."""
    try:
        with ExitStack() as stack:
            stream = (
                cast(io.BufferedReader, sys.stdin.buffer)
                if path == STDIN
                else stack.enter_context(path.open("rb"))
            )
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
            if stream.peek().startswith(_GZIP_SIGNATURE):
                stream = io.BufferedReader(stack.enter_context(gzip.open(stream)))
            yield stream
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise Refusal(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def blocks(path: Path, encoding: str | None, report: Report, line: int = 1) -> Iterator[Block]:
    """The text in blocks of whole lines, the first of which has the number `line`."""
    unfinished = ""
    for piece in _decoded(path, encoding, report):
        if (at := piece.find("\N{REPLACEMENT CHARACTER}")) >= 0:
            bad = line + piece.count("\n", 0, at)
            report.mention([bad], "not UTF-8; name the encoding, as in --encoding cp1252")
        text = unfinished + piece
        end = text.rfind("\n") + 1
        if len(unfinished := text[end:]) > LONGEST_LINE:
            raise Refusal(f"{report.name}: a line is at most {LONGEST_LINE:,} characters")
        if end:
            yield (block := Block(line, text[:end]))
            line += block.height


def _decoded(path: Path, encoding: str | None, report: Report) -> Iterator[str]:
    """A file in large pieces, and a pipe in whatever has arrived. The last ends in a newline.

    `io.TextIOWrapper` cannot give what has arrived: it waits for a whole piece, or gives one line.
    """
    with opened(path) as stream:
        decoder = _decoder(encoding or json.detect_encoding(stream.peek()[:4]))
        size = path.stat().st_size if path.is_file() else 0
        while data := stream.read(BLOCK_BYTES) if size else stream.read1(BLOCK_BYTES):
            if size:
                report.done = os.lseek(stream.fileno(), 0, os.SEEK_CUR) / size
                if len(data) < BLOCK_BYTES:
                    break  # A last line with no newline belongs in the block of those above it.
            yield decoder.decode(data)
        yield decoder.decode(data, final=True) + "\n"


def _decoder(encoding: str) -> io.IncrementalNewlineDecoder:
    try:
        b"a".decode(encoding, "replace")  # refuses the codecs that are not for text
        decoder = codecs.getincrementaldecoder(encoding)("replace")
    except LookupError as error:
        raise Refusal(f"--encoding: {error}") from error
    return io.IncrementalNewlineDecoder(decoder, translate=True)
