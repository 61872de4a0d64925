"""Finding a table's header under its titles, and what each of its names says."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from statistics import median_low
from unicodedata import normalize

LINE = "\0line"
"""The column of line numbers, under a name that no file uses."""
SEARCHED_ROWS = 50
TELLING_NAMES = 3
"""A row that starts with this many of the header's names is a header too."""

Cells = Sequence[str | None]

# A name, and then a unit or zone: in brackets, like `, GMT+01:00`, or like `_mm`.
_QUALIFIED = re.compile(
    r"(.+?)(?:\s*[(\[]([^()\[\]]*)[)\]]|[\s,_]+((?:GMT|UTC)\s?[-+][\d:]+|UTC|GMT)"
    r"|[\s_]+(dbm?|[mck]?m|ft|[munμ]?s|sec|deg))",
    re.IGNORECASE,
)


@lru_cache(2**12)
def split(name: str) -> tuple[str, str]:
    """A name without its case and punctuation, and the unit or time zone after it.

    >>> split("f_cnt"), split(" Range (mm)"), split("Date Time, GMT+01:00")
    (('fcnt', ''), ('range', 'mm'), ('datetime', 'GMT+01:00'))
    """
    name = normalize("NFKC", name).strip()
    found = _QUALIFIED.fullmatch(name[:200])
    name, qualifier = (found[1], found[2] or found[3] or found[4] or "") if found else (name, "")
    return re.sub(r"[\W_]+", "", name.casefold()) or name, qualifier.strip()


def key(name: str) -> str:
    """What two spellings of one name have in common."""
    return split(name)[0]


def words(name: str) -> set[str]:
    """The words in a name, in lower case.

    >>> sorted(words("gwRSSI_2"))
    ['gw', 'rssi']
    """
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def find(rows: Sequence[Cells], expected: Collection[str]) -> tuple[int, int]:
    """Which row is the header, and how many of the expected names it has.

    Of the rows that are about as full as the data, it is the first with most of those names.
    """
    filled = [[key(cell) for cell in row if cell and cell.strip()] for row in rows]
    usual = median_low([len(row) for row in filled if row] or [1])
    # An index column has no name, so a header may be one cell short.
    enough = max(usual - 1, min(usual, 2))

    def score(row: list[str]) -> tuple[bool, int, bool]:
        """In order of weight: it is full enough, its expected names, and it holds no number."""
        known = len(set(row).intersection(expected))
        # A title such as "Date, 2026-03-09" has an expected name too, but beside a number.
        numbers = any(cell[0].isdigit() for cell in row)
        return len(row) >= enough or known > 1, known, known > 0 and not numbers

    scores = list(map(score, filled))
    best = scores.index(max(scores))
    # A file may have several headers, and the first need not have most of the names.
    if len(filled[best]) > TELLING_NAMES:
        best = [row[:TELLING_NAMES] for row in filled].index(filled[best][:TELLING_NAMES])
    return best, scores[best][1]


def is_data(names: Sequence[str]) -> bool:
    """Whether a supposed header is a row of numbers and dates. 0, 1, 2 may well be names.

    >>> is_data(["2026-03-09T14:30:00Z", "20.5"]), is_data(["0", "1", "2"])
    (True, False)
    """
    numbers = all(re.fullmatch(r"-?\d[-+\d.,:/ TZ]*", name) for name in names)
    return numbers and not all(map(str.isdigit, names))


def names(header: Cells) -> list[str | None]:
    """The header's names, trimmed; None for a column that has none, such as a saved index."""
    trimmed = [(cell or "").strip() for cell in header]
    return [name if name and name != "Unnamed: 0" else None for name in trimmed]
