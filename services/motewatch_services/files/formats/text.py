"""Opening a file or standard input, and cutting its text into blocks of whole lines."""

import codecs
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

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

    def replaced(self, pattern: str, replacement: str) -> "Block":
        return Block(self.line, re.sub(pattern, replacement, self.text))

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that hold anything, with their numbers."""
        return (
            (n, text) for n, text in enumerate(self.text.split("\n"), self.line) if text.strip()
        )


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
    size = path.stat().st_size if path.is_file() else 0
    source = sys.stdin.fileno() if path == STDIN else path
    try:
        with open(source, "rb", closefd=path != STDIN) as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(_GZIP_SIGNATURE) else raw
            encoding = encoding or json.detect_encoding(stream.peek(4)[:4])
            b"a".decode(encoding, "replace")  # refuses the codecs that are not for text
            codec = codecs.getincrementaldecoder(encoding)("replace")
            decode = io.IncrementalNewlineDecoder(codec, translate=True).decode
            while data := stream.read(BLOCK_BYTES) if size else stream.read1(BLOCK_BYTES):
                report.done = raw.tell() / size if size else 0
                if size and len(data) < BLOCK_BYTES:
                    break  # A last line with no newline belongs in the block of those above it.
                yield decode(data)
            yield decode(data, final=True) + "\n"
    except LookupError as error:
        raise Refusal(f"--encoding: {error}") from error
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise Refusal(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
