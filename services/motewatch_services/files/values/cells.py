"""Cells as they are in a file, before they are given a meaning."""

from collections.abc import Collection

import polars as pl

from motewatch_services.files.columns.header import LINE
from motewatch_services.files.values.numbers import SAMPLED_ROWS, Numbers, absent

_INVISIBLE = r"[\u200b\u200e\u200f\u2060\ufeff\u00ad]"
_MORE_THAN_DASHES = r"[^-–—=+:\[\]() ]"
# A sign, digits with any marks among them, an exponent, and a short unit.
_LIKE_A_NUMBER = r"^[\s'(+\-−–]*[.,]?\d[\d\s.,'’]*([eE][-+]?\d+)?\D{0,5}$"


def ids(cells: pl.Series) -> pl.Series:
    """Cells as trimmed text, so that leading zeros stay; null where empty.

    Ids that look the same become the same, whichever space or form of an accent they use.
    """
    if cells.dtype.is_float():
        cells = cells.cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String)
    # Ids repeat, so it is much quicker to tidy each spelling than each cell.
    spellings = text.drop_nulls().unique()
    tidy = spellings.str.normalize("NFC").str.replace_all(_INVISIBLE, "")
    tidy = tidy.str.replace_all(r"\s", " ").str.strip_chars(" \0").replace("", None)
    return text if tidy.equals(spellings) else text.replace(spellings, tidy)


def holds_text(cells: pl.Series) -> bool:
    """Whether most of the first cells that hold anything are not numbers."""
    given = cells.head(SAMPLED_ROWS)
    given = given.filter(~absent(given)).cast(pl.String)
    return given.str.contains(_LIKE_A_NUMBER).sum() < len(given) / 2


def without_padding(cells: pl.DataFrame) -> pl.DataFrame:
    """The rows that have something in a cell. A row of dashes is a rule, or says "no units"."""
    columns = [column for column in cells if column.name != LINE]
    if any(column.dtype.is_numeric() and not column.has_nulls() for column in columns):
        return cells  # That column alone fills every row.
    filled = pl.repeat(False, cells.height, eager=True)
    for column in columns:
        filled |= ids(column).str.contains(_MORE_THAN_DASHES).fill_null(False)
        if filled.all():
            return cells
    return cells.filter(filled)


def misread(cells: pl.Series, values: pl.Series) -> pl.Series | None:
    """Which cells held something that gave no value, if any did."""
    if values.null_count() == cells.null_count():
        return None
    wrong = values.is_null() & ~absent(cells)
    return wrong if wrong.any() else None


def typed(cells: pl.DataFrame, numbers: Numbers, texts: Collection[str]) -> pl.DataFrame:
    """Cells for passing on to a result: a column becomes numbers if that loses nothing."""

    def convert(column: pl.Series) -> pl.Series:
        if column.dtype != pl.String:
            return column
        if column.name in texts:
            return ids(column)
        # Leading zeros show a code, such as 007.
        is_text = holds_text(column) or column.str.contains(r"^\s*0\d").any()
        if is_text or misread(column, values := numbers.read(column)) is not None:
            return column.str.strip_chars().replace("", None)
        if (values != values.floor()).any():
            return values
        whole = numbers.read_whole(column)
        return whole if whole.null_count() == values.null_count() else values

    return pl.DataFrame([convert(column) for column in cells])
