"""What happened while a file was read: how far it has got, and which rows were bad."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

SHOWN_CAUSES = 10
SHOWN_LINES = 5


@dataclass
class _Cause:
    example: str
    count: int = 0
    lines: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        lines = ", ".join(map(str, self.lines))
        more = self.count - len(self.lines)
        lines += f" and {more:,} more" if more else ""
        return f"line{'s' * (self.count > 1)} {lines}: {self.example}"


@dataclass
class Report:
    """Bad rows are all counted, but only the first few lines of the first few causes are kept."""

    name: str
    done: float = 0.0
    """The share of the file that has been read."""
    rows: int = 0
    skipped: int = 0
    _notes: dict[str, None] = field(default_factory=dict)
    _causes: dict[str, _Cause] = field(default_factory=dict)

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
        key = reason.partition(" (got")[0]
        if key in self._causes or len(self._causes) < SHOWN_CAUSES:
            cause = self._causes.setdefault(key, _Cause(reason))
            cause.count += len(lines)
            cause.lines += lines[: SHOWN_LINES - len(cause.lines)]

    def first_flaw(self) -> str | None:
        return next(map(str, self._causes.values()), None)

    def remarks(self) -> Iterator[str]:
        """The lines to show the user."""
        skipped = [f"skipped {self.skipped:,} bad row{'s' * (self.skipped > 1)}"]
        for remark in (*self._notes, *skipped * (self.skipped > 0), *self._causes.values()):
            yield printable(f"{self.name}: {remark}")


def printable(text: str) -> str:
    r"""Text from a file must not be able to steer the terminal.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
