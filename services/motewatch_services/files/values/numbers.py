"""A file's columns of numbers: which decimal mark the file has, and which unit each column."""

import re
from collections import Counter
from dataclasses import dataclass, field
from statistics import mode
from unicodedata import normalize

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.numbers import Decimal, Quantity, quantity_in
from motewatch_services.files.values import units

# What spreadsheets, R, pandas, databases, Home Assistant, Grafana and Meshtastic write for none.
_ABSENT = ["", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "nil", r"\n"]
_ABSENT += ["unavailable", "unknown", "undefined", "??:??:??"]
# A spreadsheet may write -5 as (5) or as 5-.
_NEGATIVE = re.compile(r"^\((.+)\)$|^(.+)-$")
SAMPLED_ROWS = 1000
"""Enough of a column to tell how it is written."""


def absent(cells: pl.Series) -> pl.Series:
    """Which cells say that there is no value."""
    return cells.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(_ABSENT).fill_null(True)


@dataclass
class Numbers:
    """Reads one file's numbers."""

    file: str
    decimal: Decimal | None = None
    units: dict[str, str] = field(default_factory=dict)
    """By column, the unit to which cells that name a unit are converted."""

    def learn(self, cells: pl.DataFrame, delimiter: str | None) -> None:
        """Settle the decimal mark, if these cells show it."""
        texts = [column for column in cells.head(SAMPLED_ROWS) if column.dtype == pl.String]
        if self.decimal or not texts:
            return
        sample = pl.concat(texts).unique()
        votes: Counter[Decimal] = Counter()
        for text in sample.filter(sample.str.contains("[.,]")):
            try:
                if (found := _quantity(text, None)) and found.decimal:
                    votes[found.decimal] += 1
            except ValueError:
                # It is like 1,234. Spreadsheets write semicolons where the comma marks decimals.
                self.decimal = "comma" if delimiter == ";" else None
        if votes:
            self.decimal = "point" if votes["point"] > votes["comma"] else "comma"

    def read(self, cells: pl.Series) -> pl.Series:
        """The cells as floats; null where they are not numbers."""
        if cells.dtype != pl.String:
            cells = cells if cells.dtype.is_numeric() else cells.clear(len(cells))
            return cells.cast(pl.Float64).fill_nan(None)
        plain = cells.str.replace_many({",": ".", ".": ","}) if self.decimal == "comma" else cells
        values = plain.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            others = cells.filter(values.is_null()).drop_nulls().unique(maintain_order=True)
            read = self._with_units(others, beside_plain=values.count() > 0)
            values = values.fill_null(cells.replace_strict(others, read, default=None))
        return values.fill_nan(None)

    def read_whole(self, cells: pl.Series) -> pl.Series:
        """The cells as integers; null where they are not whole numbers."""
        if cells.dtype == pl.String or cells.dtype.is_integer():
            exact = cells.cast(pl.Int64, strict=False)
            if exact.null_count() == cells.null_count():
                return exact
        values = self.read(cells)
        return values.set(values != values.floor(), None).cast(pl.Int64, strict=False)

    def _with_units(self, cells: pl.Series, beside_plain: bool) -> pl.Series:
        """A column in one unit keeps it. One that mixes 1.15 V and 960 mV is given in volts."""
        try:
            found = [_quantity(text, self.decimal) for text in cells]
        except ValueError as ambiguity:
            flags = "--decimal comma or --decimal point"
            raise Refusal(f"{self.file}: {cells.name}: {ambiguity}; add {flags}") from None
        if named := [quantity.unit for quantity in found if quantity and quantity.unit]:
            base, _ = units.size(mode(named))
            # Beside 950, 1.2 K is 1,200. Alone, it may be in kelvins.
            mixed = len(set(named)) > 1 or (base == "" and beside_plain)
            self.units.setdefault(cells.name, base if mixed else mode(named))
        wanted = self.units.get(cells.name, "")
        return pl.Series([q and units.converted(q, wanted) for q in found], dtype=pl.Float64)


def _quantity(cell: str, decimal: Decimal | None) -> Quantity | None:
    """A unit that we do not know must follow a space: `12 mph` is a number, and `12x` is not."""
    text = normalize("NFKC", cell).strip().lstrip("'")  # An apostrophe marks a cell as text.
    found = quantity_in(_NEGATIVE.sub(r"-\1\2", text), decimal)
    return found if found and (units.is_known(found.unit) or f" {found.unit}" in text) else None
