"""Finding a table's header under its titles, and our columns among its names."""

import re
from collections.abc import Collection, Sequence
from statistics import median_low

from motewatch.errors import Refusal
from motewatch_services.files.dialect import Dialect

LINE = "\0line"
"""The column of line numbers, under a name that no file uses."""
SEARCHED_ROWS = 50

Cells = Sequence[str | None]

# Only units that we use ourselves: `range (cm)` must not pass for metres.
_DECORATION = re.compile(r"^[#\ufeff]\s*|\s*[(\[](dbm|db|m|s|utc|°|deg)[)\]]$")
_SYNONYMS = {
    "time": ("timestamp", "datetime", "date time", "date"),
    "latitude": ("lat",),
    "longitude": ("lon", "lng"),
}


def plain(name: str) -> str:
    """
    >>> plain(" RSSI (dBm)")
    'rssi'
    """
    return " ".join(_DECORATION.sub("", name.strip().casefold()).split())


def find(rows: Sequence[Cells], expected: Collection[str]) -> tuple[int, int]:
    """Which row is the header, and how many of the expected names it has.

    It is the row with most of them; failing that, the first that is about as full as the data.
    """
    filled = [[plain(cell) for cell in row if cell and cell.strip()] for row in rows]
    usual = median_low([len(row) for row in filled if row] or [1])
    # An index column has no name, so a header may be one cell short.
    enough = max(usual - 1, min(usual, 2))
    scores = [(len(set(row).intersection(expected)), len(row) >= enough) for row in filled]
    best = scores.index(max(scores))
    return best, scores[best][0]


def names(header: Cells) -> list[str | None]:
    """The header's names, trimmed; None for a column that has none, such as a saved index."""
    trimmed = [(cell or "").strip() for cell in header]
    return [name if name and name != "Unnamed: 0" else None for name in trimmed]


def renaming(given: Sequence[str], known: Collection[str], dialect: Dialect) -> dict[str, str]:
    """The name under which to read each of the columns `given`."""
    found: dict[str, str] = {}
    for ours in (*known, *dialect.by):
        for wanted in (dialect.columns.get(ours, ours), ours, *_SYNONYMS.get(ours, ())):
            matches = [n for n in given if plain(n) == plain(wanted) and n not in found]
            if len(matches) > 1 and wanted not in matches:
                raise Refusal(f"{' and '.join(matches)} could each be {ours}: choose with --column")
            if matches:
                found[wanted if wanted in matches else matches[0]] = ours
                break
    taken = set(found.values())
    return {name: found.get(name, f"{name}_input" if name in taken else name) for name in given}
