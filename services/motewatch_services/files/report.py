"""What happened while a file was read: how far it has got, and which rows were bad."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from motewatch.errors import Refusal

SHOWN_CAUSES = 10
SHOWN_LINES = 5
SHOWN_IN_ERROR = 3
# In a folder, each file's lines are numbered from a multiple of this.
LINES_PER_FILE = 10**9
# What follows these differs from row to row, while the cause is the same.
_EXAMPLE = re.compile(r" \(got|, in [{\[]")


@dataclass
class _Cause:
    example: str
    count: int = 0
    lines: list[int] = field(default_factory=list)


@dataclass
class Report:
    """Bad rows are all counted, but only the first few lines of the first few causes are kept."""

    name: str
    done: float = 0.0
    """The share of the file that has been read."""
    read_as: str = ""
    """What the file was taken for."""
    rows: int = 0
    skipped: int = 0
    _notes: dict[str, None] = field(default_factory=dict)
    _causes: dict[str, _Cause] = field(default_factory=dict)
    _files: list[str] = field(default_factory=list)

    def start_file(self, name: str) -> int:
        """The number to give the first line of a folder's next file."""
        self._files.append(name)
        return (len(self._files) - 1) * LINES_PER_FILE + 1

    def note(self, text: str) -> None:
        """Say once how something in the file was understood."""
        self._notes[text] = None

    def skip(self, line: int, reason: str) -> None:
        self.skipped += 1
        self.mention([line], reason)

    def skip_all(self, refused: pl.DataFrame) -> None:
        """Count rows that were left out, given as `row, reason`."""
        if refused.is_empty():
            return
        self.skipped += refused.height
        cause = pl.col("reason").str.split(" (got").list.first()
        for _, rows in refused.group_by(cause.alias("cause"), maintain_order=True):
            self.mention(rows["row"].to_list(), rows["reason"][0])

    def mention(self, lines: list[int], reason: str) -> None:
        """Record a flaw, whether or not it cost the rows."""
        key = _EXAMPLE.split(reason, 1)[0]
        if key not in self._causes and len(self._causes) >= SHOWN_CAUSES:
            key = reason = "further flaws"
        cause = self._causes.setdefault(key, _Cause(reason))
        cause.count += len(lines)
        cause.lines += lines[: SHOWN_LINES - len(cause.lines)]

    def refusal(self, what: str) -> Refusal:
        """The error for a file that gave nothing, with the most common causes."""
        causes = sorted(self._causes.values(), key=lambda cause: -cause.count)[:SHOWN_IN_ERROR]
        return Refusal(
            printable("; ".join([f"{self.name} {what}", *map(self._with_lines, causes)]))
        )

    def remarks(self) -> Iterator[str]:
        """The lines to show the user."""
        rows = "row" if self.skipped == 1 else "rows"
        skipped = [f"skipped {self.skipped:,} bad {rows}"] if self.skipped else []
        causes = map(self._with_lines, self._causes.values())
        for remark in (*self._notes, *skipped, *causes):
            yield printable(f"{self.name}: {remark}")

    def _with_lines(self, cause: _Cause) -> str:
        lines = ", ".join(map(self._place, cause.lines))
        if cause.count > len(cause.lines):
            lines += f", … ({cause.count:,} in all)"
        return f"line{'s' * (cause.count > 1)} {lines}: {cause.example}"

    def _place(self, line: int) -> str:
        file, within = divmod(line, LINES_PER_FILE)
        return f"{within} of {self._files[file]}" if self._files else str(line)


def printable(text: str) -> str:
    r"""Text from a file must not be able to steer the terminal.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
